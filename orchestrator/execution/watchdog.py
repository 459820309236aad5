"""Ends a worker that makes no progress, and prints its stack.

Progress is an event, or any movement of skelopt's and PyTorch's own code, so a long compilation or scoring is no hang.
One call of a user's function is a hang if it stands still for the limit, or goes on making calls for six times as long.
"""

import faulthandler
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FrameType
from typing import TypeVar

import psutil

from orchestrator.execution.cluster import PACKAGES

TRUSTED = {*PACKAGES, "torch", "numpy", "scipy", "sklearn", "joblib", *sys.stdlib_module_names}
COMPILERS = ("torch._dynamo.convert_frame", "torch._inductor.compile_fx", "triton.compiler", "numba.core")
BUSY_CALL_LIMITS = 6
LOOKS_PER_LIMIT, LONGEST_REST = 20, 5.0
QUIET_RESTS = 3  # before the timer ends. It reads every thread's stack without the GIL, and can crash on one that runs.
T = TypeVar("T")


def _stack(thread: int) -> list[FrameType]:
    """Outermost first."""
    frames, frame = [], sys._current_frames().get(thread)
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _module(frame: FrameType) -> str:
    """The worker's own module and a user's script are both `__main__`, but only the first has a spec."""
    return str(getattr(frame.f_globals.get("__spec__"), "name", None) or frame.f_globals.get("__name__"))


def _any_new(frames: list[FrameType]) -> bool:
    """Marks them, with a flag that only a debugger reads. Keeping them would keep their tensors alive."""
    new = any(frame.f_trace_lines for frame in frames)
    for frame in frames:
        frame.f_trace_lines = False
    return new


def _children_seconds() -> float:
    with suppress(psutil.Error):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return sum(sum(one.cpu_times()[:4]) for one in family) - sum(family[0].cpu_times()[:2])
    return 0


class Watchdog:
    """Watches the thread that makes it. The timer itself is `faulthandler`'s, which needs no GIL."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.rest = seconds, min(seconds / LOOKS_PER_LIMIT, LONGEST_REST)
        self.thread, self.lock, self.armed = threading.get_ident(), threading.Lock(), False
        self.lines: list[int] = []
        self.moved_at = self.children = self.quiet_from = 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _wind(self) -> None:
        self.quiet_from = time.monotonic() + self.seconds - QUIET_RESTS * self.rest
        faulthandler.dump_traceback_later(self.seconds, exit=True)

    def _has_moved(self) -> bool:
        frames = _stack(self.thread)
        modules = [_module(frame) for frame in frames]
        ours = next((k for k, module in enumerate(modules) if module.partition(".")[0] not in TRUSTED), len(frames))
        if any(module.startswith(COMPILERS) for module in modules):
            ours = len(frames)
        before, self.lines = self.lines, [frame.f_lasti for frame in frames[:ours]]
        outside, inside = _any_new(frames[: ours + 1]) or before != self.lines, _any_new(frames[ours + 1 :])
        if not outside and not inside:  # a compiler may be at work in another process
            spent, self.children = self.children, _children_seconds()
            inside = self.children - spent > self.rest / 20
            outside = inside and ours == len(frames)
        if outside:
            self.moved_at = time.monotonic()
        return outside or (inside and time.monotonic() - self.moved_at < (BUSY_CALL_LIMITS - 1) * self.seconds)

    def _watch(self) -> None:
        while True:
            time.sleep(self.rest)
            with self.lock:
                if self.armed and time.monotonic() < self.quiet_from and self._has_moved():
                    self._wind()

    def over(self, events: Iterable[T]) -> Iterator[T]:
        """The time that their consumer takes does not count."""
        remaining = iter(events)
        while True:
            with self.lock:
                self.armed, self.moved_at = True, time.monotonic()
                self._wind()
            try:
                event = next(remaining)
            except StopIteration:
                return
            finally:
                with self.lock:
                    self.armed = False
                    faulthandler.cancel_dump_traceback_later()
            yield event
