"""How to run a pack: its precision, number of slots, and whether to vmap and compile. None of it changes a trial."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from skeletal import kernels
from skeletal.errors import SkeloptError
from skeletal.methods.base import Method
from skeletal.models.lstm import Recurrent
from skeletal.parts.settings import Settings
from skeletal.training.member import initial_method
from skeletal.training.trial import Trial
from skeletal.transforms.windows import Windows

# A short ladder, so that different studies meet the same shapes in the compile cache.
SLOT_COUNTS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 30, 36, 40, 48, 60, 72, 90, 128)
MAX_STREAMS = 16
# Work is weights x frames x batch: about the forward pass's multiply-adds. The paper's Transformer has 2.3e8.
GPU_STEP_OVERHEAD = 2e9  # what a step costs however few its members
GPU_FULL_WORK = 32 * GPU_STEP_OVERHEAD  # more members would save under 3%
GPU_STREAMED_WORK = 5 * GPU_FULL_WORK  # unpacked models use the chip less well, so more fit beside each other
GPU_WORK_TO_COMPILE = 3e13
CPU_SLOTS, CPU_PACKED_WORK = 6, 6e7  # a larger model's pack would leave the cache
CPU_WORK_FOR_KERNELS = 2e10  # loading Numba and the audit take a second, and ten on a machine's first use


@dataclass(frozen=True)
class Tactics:
    slots: int = 1
    vmapped: bool = False
    compiled: bool = False
    bf16: bool = False
    kernels: bool = True
    captured: bool = True  # as a CUDA graph, on a GPU
    plain: bool = False  # the trial's own module and PyTorch's optimiser, for code that needs them


class Retreat(NamedTuple):
    tactics: Tactics
    what: str  # as the user hears it


def unvmapped(tactics: Tactics) -> Tactics:
    return replace(tactics, slots=min(tactics.slots, MAX_STREAMS), vmapped=False, compiled=False)


def without_kernels(tactics: Tactics) -> Tactics:
    return replace(tactics, kernels=False, compiled=False)


def plainer(tactics: Tactics, took_kernels: bool) -> Retreat | None:
    """What to give up next, after a step that runs has failed under these tactics."""
    if tactics.compiled:
        return Retreat(replace(tactics, compiled=False), "runs uncompiled")
    if took_kernels:
        return Retreat(without_kernels(tactics), "runs without its kernels")
    if tactics.vmapped:
        return Retreat(unvmapped(tactics), "runs as a program for each trial")
    return Retreat(replace(tactics, captured=False), "runs without CUDA graphs") if tactics.captured else None


def stand_ins(tactics: Tactics, took_kernels: bool) -> list[Retreat]:
    """For a step that does not run at all, in the order to try them. The fault may be a kernel's or vmap's."""
    alone = "cannot be vmapped, so each trial runs as a program of its own"
    options = (
        (took_kernels, Retreat(without_kernels(tactics), "runs without its kernels")),
        (tactics.vmapped, Retreat(unvmapped(tactics), alone)),
        (
            took_kernels and tactics.vmapped,
            Retreat(without_kernels(unvmapped(tactics)), "runs without its kernels, as a program for each trial"),
        ),
    )
    return [retreat for applies, retreat in options if applies]


def within(tactics: Tactics, most_slots: float) -> Tactics:
    if tactics.slots <= most_slots:
        return tactics
    return replace(tactics, slots=max(count for count in SLOT_COUNTS if count <= max(most_slots, 1)))


def count_weights(method: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in method.parameters() if not torch.nn.parameter.is_lazy(weight))


def step_work(method: Method, settings: Settings) -> int:
    return max(
        int(count_weights(method) * method.model.uses_per_frame * method.shape.frames * settings.get("batch_size", 1)),
        1,
    )


def uses_bf16(precision: str, device: torch.device) -> bool:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        if precision == "bf16" and not native:
            raise SkeloptError(f"{torch.cuda.get_device_name(device)} has no bf16. Use precision=auto or fp32.")
    else:
        native = kernels.cpu_has_bf16()
    return precision == "bf16" or (precision == "auto" and native)


def makespan(lengths: Sequence[int], slots: int) -> int:
    """Steps until all have ended, when each free slot takes the longest that still waits."""
    ends = [0] * slots
    for length in sorted(lengths, reverse=True):
        heapq.heapreplace(ends, ends[0] + length)
    return max(ends)


def best_slots(lengths: Sequence[int], work: float, most: int, overhead: float = GPU_STEP_OVERHEAD) -> int:
    """An idle slot costs as much as a busy one, so more slots are not always faster."""
    counts = [count for count in SLOT_COUNTS if count <= max(most, 1)]
    return min(counts, key=lambda count: makespan(lengths, count) * (overhead + count * work))


def _compiles_on_cpu(method: Method, settings: Settings, bf16: bool) -> bool:
    """It takes no recurrent layer but those that run as our kernel. It makes a graph network a third slower."""
    return method.model.uses_per_frame <= 1 and all(
        isinstance(layer, Recurrent) and kernels.fits_cpu_lstm(settings["batch_size"], layer.hidden_size, bf16)
        for layer in method.modules()
        if isinstance(layer, torch.nn.RNNBase)
    )


def _on_cpu(method: Method, settings: Settings, lengths: Sequence[int], steps: int, bf16: bool) -> Tactics:
    """The quickest of three, by a rough model in seconds. A pack shares each call; the compiler does away with most."""
    tensors, work = len(list(method.parameters())), step_work(method, settings)
    calls, sums = 2e-3 + 6e-5 * tensors, 2e-10 * work
    seconds = {Tactics(bf16=bf16, kernels=steps * work > CPU_WORK_FOR_KERNELS): steps * (calls + sums)}
    if _compiles_on_cpu(method, settings, bf16):
        seconds[Tactics(compiled=True, bf16=bf16)] = 20 + 0.35 * tensors + steps * (0.2 * calls + 0.75 * sums)
    recurrent = any(isinstance(layer, torch.nn.RNNBase) for layer in method.modules())
    if work < CPU_PACKED_WORK and not (recurrent or settings.code):
        slots = best_slots(lengths, sums, CPU_SLOTS, 2 * calls)
        each = makespan(lengths, slots) * (2 * calls + slots * sums) / sum(lengths)
        seconds[Tactics(slots, vmapped=True, bf16=bf16, kernels=False)] = 0.5 + steps * each
    return min(seconds, key=seconds.__getitem__)


def choose(trials: Sequence[Trial], windows: Windows, device: torch.device, later_steps: int = 0) -> Tactics:
    """`later_steps` counts the steps of further packs that will reuse what is compiled now."""
    settings, lengths = trials[0].settings, [trial.steps for trial in trials]
    method, steps = initial_method(trials[0], windows), sum(lengths) + later_steps
    bf16 = uses_bf16(settings["precision"], device)
    if device.type != "cuda":
        return _on_cpu(method, settings, lengths, steps, bf16)
    work = step_work(method, settings)  # memory may allow fewer slots; the program measures that
    if not method.model.packs:
        return Tactics(min(len(trials), MAX_STREAMS, max(int(GPU_STREAMED_WORK / work), 1)), bf16=bf16)
    slots = best_slots(lengths, work, int(GPU_FULL_WORK / work))
    if method.loss is not None and method.loss.collapsed_on_gpu:
        return Tactics(slots, vmapped=True, bf16=bf16, kernels=False)
    repays = steps * (work + GPU_STEP_OVERHEAD / slots) > GPU_WORK_TO_COMPILE
    return Tactics(slots, vmapped=True, compiled=repays and kernels.has_triton(device), bf16=bf16)
