"""Where skelopt keeps what it can make again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skelopt"
    return Path(os.environ.get("SKELOPT_CACHE") or usual).expanduser().absolute()
