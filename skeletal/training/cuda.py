"""All that only runs on CUDA: capturing a step as a graph, and replaying graphs side by side on streams."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from skeletal.training import toolchain

WARM_UP_STEPS = 2


def prepare(device: torch.device) -> None:
    if device.type != "cuda":
        return
    torch.backends.cudnn.allow_tf32 = False  # or cuDNN rounds fp32 operands to 10 bits
    if toolchain.lacking(device) and (own_kernels := getattr(torch.backends, "python_native", None)):
        own_kernels.triton.enabled = False  # newer releases run some of their own operators in Triton


@contextmanager
def rounding_in_cudnn(allowed: bool) -> Iterator[None]:
    """Recurrent layers stay in fp32 beside bf16. TF32 lets them use the tensor cores, and is still finer than bf16."""
    before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, allowed
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before


@contextmanager
def _with_own_workspaces() -> Iterator[None]:
    """cuBLAS has a workspace for each stream, and PyTorch hands out the same 32 streams over and over.

    So two graphs could share one, and the end of either would free it under the other (pytorch/pytorch#193402). With
    none at hand, a capture allocates one in the graph's own pool, which lasts as long as the graph.
    """
    collecting = gc.isenabled()
    gc.disable()  # an old graph must not be destroyed during a capture
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()
        if collecting:
            gc.enable()


class Replay:
    """A captured step, with a stream and a random generator of its own."""

    def __init__(self, step: Callable[[], None], device: torch.device) -> None:
        self.stream, self.graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self.stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(self.stream):  # around the capture too, which does not leave its stream if it fails
            for _ in range(WARM_UP_STEPS):
                step()
            torch.cuda.synchronize(device)
            self._capture(step)
        torch.cuda.synchronize(device)

    def _capture(self, step: Callable[[], None]) -> None:
        default = torch.cuda.default_generators[self.stream.device_index]
        shared, self.generator = default.graphsafe_get_state(), default.clone_state()
        if torch.__version__ < "2.14":  # which registers it unasked
            self.graph.register_generator_state(self.generator)
        default.graphsafe_set_state(self.generator)
        try:
            capture = torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local")
            with _with_own_workspaces(), capture:
                step()
        finally:
            default.graphsafe_set_state(shared)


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


def rehearse(step: Callable[[], None]) -> None:
    """Raises for a step that cannot be captured. A failed capture may spoil the process, so this comes first."""
    before, host_draws = torch.cuda.get_sync_debug_mode(), torch.get_rng_state()
    with warnings.catch_warnings(action="ignore"):
        torch.cuda.set_sync_debug_mode("error")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode(before)
    if not torch.equal(host_draws, torch.get_rng_state()):
        raise RuntimeError("it draws on the CPU, and a graph would repeat one draw")
