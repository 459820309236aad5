"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class SkeloptError(Exception):
    """Bad input or a bad environment. The message names the cause and is shown without a traceback."""


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or else lists them all."""
    by_lower = {name.lower(): name for name in known}
    close = get_close_matches(str(word).lower(), by_lower, n=1, cutoff=0.7)
    return f"Did you mean '{by_lower[close[0]]}'?" if close else f"Choose from: {', '.join(by_lower.values())}."
