"""A device in words, and why it or a program is slower than it could be."""

import importlib.util
import platform
from collections.abc import Iterator

import torch

from skeletal import kernels
from skeletal.kernels.cpu_swaps import cpu_fact
from skeletal.training import memory, toolchain
from skeletal.training.program import Program
from skeletal.training.tactics import Tactics, uses_bf16


def describe(device: torch.device) -> str:
    build = f"PyTorch {torch.__version__}"
    if device.type != "cuda":
        name = cpu_fact("model name") or platform.processor() or platform.machine()
        return f"{name}, {torch.backends.cpu.get_cpu_capability()}, {build}"
    own = torch.cuda.get_device_properties(device)
    size = f"{memory.free_bytes(device) / 2**30:.0f} of {own.total_memory / 2**30:.0f} GB free"
    return f"{own.name}, capability {own.major}.{own.minor}, {size}, {build}"


def _of_cpu() -> Iterator[str]:
    if not kernels.has_numba():
        yield "LSTMs and attention run without their kernels, which need Numba and a processor with AVX2."
    if kernels.cpu_has_bf16():
        return
    if torch.cpu._is_avx512_bf16_supported():
        yield (
            "Trials run in fp32: the processor has AVX-512 bf16, but PyTorch is kept from it. "
            "Unset ATEN_CPU_CAPABILITY and ONEDNN_MAX_CPU_ISA."
        )
    else:
        yield "Trials run in fp32, since the processor lacks AVX-512 bf16."


def _of_gpu(device: torch.device) -> Iterator[str]:
    lost = "uncompiled and without kernels"
    if not uses_bf16("auto", device):
        yield f"Trials run in fp32, {lost}, since those need a GPU of capability 8.0 or later."
    elif torch.version.hip:
        yield f"Trials run {lost}, since skelopt has those only for NVIDIA's GPUs."
    elif not importlib.util.find_spec("triton"):
        yield f"Trials run {lost}, since Triton is not installed. PyTorch's CUDA builds for Linux bring it."
    if crowd := memory.crowding(device):
        yield f"Packs may be smaller, and may share the GPU's time: {crowd} memory."


def of_device(device: torch.device) -> list[str]:
    found = list(_of_gpu(device) if device.type == "cuda" else _of_cpu())
    if (why := toolchain.lacking(device)) and (device.type != "cuda" or kernels.has_triton(device)):
        found.append(toolchain.consequence(why, of_kernels=device.type == "cuda"))
    return found


def of_program(program: Program, wanted: Tactics) -> list[str]:
    """What even a long sweep does not try. The program's own remarks hold what it tried and gave up."""
    if program.device.type == "cuda" and not wanted.kernels:
        return [f"The loss {program.settings['loss']} runs uncompiled and without kernels, as a precaution."]
    recurrent = any(isinstance(layer, torch.nn.RNNBase) for layer in program.method.modules())
    if program.device.type != "cuda" and recurrent and not wanted.compiled:
        return ["Recurrent models run uncompiled, since the compiler takes none but through skelopt's LSTM kernel."]
    return []
