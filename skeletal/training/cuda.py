"""All that only runs on CUDA: capturing a step as a graph, and replaying graphs side by side on streams."""

import warnings
from collections.abc import Callable, Sequence

import torch

WARM_UP_STEPS = 2


class Replay:
    """A captured step, with a stream and a random generator of its own."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self.stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(self.stream):
            for _ in range(WARM_UP_STEPS):
                step()
        default = torch.cuda.default_generators[self.stream.device_index]
        shared, self.generator = default.graphsafe_get_state(), default.clone_state()
        self.graph.register_generator_state(self.generator)
        default.graphsafe_set_state(self.generator)
        try:
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                step()
        finally:
            default.graphsafe_set_state(shared)
        torch.cuda.synchronize(device)


def replay_together(replays: Sequence[Replay], steps: int) -> None:
    """Queues `steps` steps of each, between what the current stream has queued and what it queues next."""
    current = torch.cuda.current_stream(replays[0].stream.device)
    for replay in replays:
        replay.stream.wait_stream(current)
    try:
        for _ in range(steps):
            for replay in replays:
                torch.cuda.set_stream(replay.stream)
                replay.graph.replay()
    finally:
        torch.cuda.set_stream(current)
    for replay in replays:
        current.wait_stream(replay.stream)


def use_exact_fp32() -> None:
    """cuDNN rounds fp32 operands to 10 bits unless told not to."""
    torch.backends.cudnn.allow_tf32 = False


def obstacle_to_capture(step: Callable[[], None]) -> RuntimeError | None:
    """A step that waits for the device cannot be captured. A failed capture would spoil the process, so ask first."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
        try:
            step()
        except RuntimeError as error:
            return error
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return None
