"""Why a worker's process ended, from its exit code and the stacks that `faulthandler` left."""

import re
import signal
from pathlib import PurePath

from orchestrator.execution.channel import Exit
from orchestrator.execution.messages import Loss
from orchestrator.progress import duration

_TIMEOUT = re.compile(r"Timeout \((\d+):(\d+):([\d.]+)\)!$", re.M)
_STACK = re.compile(r"^(Current thread|Thread) .*:\n((?:  .*\n?)+)", re.M)
_FRAME = re.compile(r'File "(.+)", line (\d+) in (.+)')
_LIBRARY = re.compile(r"[/\\](?:lib[/\\]python[\d.]+|(?:site|dist)-packages)[/\\]")


def _place(dump: str) -> str:
    """The innermost call outside libraries, of the thread that crashed, or else of the main one, which comes last."""
    stacks = sorted(_STACK.findall(dump), key=lambda stack: stack[0] == "Current thread")
    frames = _FRAME.findall(stacks[-1][1]) if stacks else []
    for file, line, function in sorted(frames, key=lambda frame: bool(_LIBRARY.search(frame[0]))):
        return f" in {function} ({PurePath(file).name}, line {line})"
    return ""


def loss_from(end: Exit) -> Loss:
    words = end.last_words
    if end.code in (1, -signal.SIGSEGV) and (timeout := _TIMEOUT.search(words)):  # printing a busy stack can crash
        seconds = 3600 * int(timeout[1]) + 60 * int(timeout[2]) + float(timeout[3])
        return Loss(f"made no progress for {duration(seconds)}{_place(words)}", words, tries=1)
    if end.code >= 0:
        return Loss(f"exited with code {end.code}", words, tries=2)
    name = next((known.name for known in signal.Signals if known == -end.code), f"signal {-end.code}")
    if name == "SIGKILL":
        return Loss("was killed (SIGKILL), as the system does when memory runs out", words)
    if name in ("SIGTERM", "SIGINT", "SIGHUP"):
        return Loss(f"was told to end ({name})", words)
    return Loss(f"crashed with {name} ({signal.strsignal(-end.code)}){_place(words)}", words, tries=2)
