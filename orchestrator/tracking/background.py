"""The mirror on a thread of its own. Whatever goes wrong with MLflow, the sweep goes on."""

import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

from orchestrator.environment import redact
from orchestrator.store.files import Files
from orchestrator.store.manifests import Manifest
from orchestrator.tracking.client import tracking_uri
from orchestrator.tracking.mirror import Mirror

RETRY_SECONDS, PATIENCE_SECONDS = 30.0, 5.0


class BackgroundMirror:
    def __init__(self, files: Files, manifest: Manifest, say: Callable[[str], None]) -> None:
        self.mirror, self.manifest, self.say = Mirror(files), manifest, say
        self.wanted, self.closing = threading.Event(), threading.Event()
        self.thread = threading.Thread(target=self._loop, daemon=True)

    def wake(self) -> None:
        self.wanted.set()

    def _loop(self) -> None:
        last = False
        while not last:
            self.wanted.wait()
            self.wanted.clear()
            last, started = self.closing.is_set(), time.monotonic()
            if self.mirror.stop.is_set():
                return
            try:
                self.mirror.sync(self.manifest)
                # Each sync reads the store again. Resting keeps that a small share of a large sweep's driver.
                self.closing.wait(min(time.monotonic() - started, RETRY_SECONDS))
            except Exception as error:
                where = redact(tracking_uri(self.mirror.files))
                self.say(
                    f"MLflow at {where} cannot be written ({type(error).__name__}). The store has every result; "
                    "the next `skelopt sweep` or `skelopt ui` brings MLflow up to date."
                )
                self.closing.wait(RETRY_SECONDS)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error:
            self.mirror.stop.set()
        self.closing.set()
        self.wanted.set()
        self.thread.join(PATIENCE_SECONDS)
        if self.thread.is_alive() and not error:
            self.say("All results are in the store. MLflow is catching up; Ctrl-C leaves that for later.")
            self.thread.join()
