"""The code that Inductor writes for an H100, made without one. Nothing is run.

    python -m tests.simulated_gpu.generated '{"model": "skelter", "window": 100}' SLOTS [--without-barrier]

It patches the compiler for good, so it has a process of its own.
"""

import ctypes
import json
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import torch
import triton
from torch._inductor.compile_fx import compile_fx
from torch._inductor.graph import GraphLowering
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils import _pytree as pytree
from triton.backends.compiler import GPUTarget

from skeletal import kernels
from skeletal.data.folds import whole
from skeletal.data.layouts import KINECT20
from skeletal.training import compiling
from skeletal.training.feed import Feed
from skeletal.training.lane import Lane
from skeletal.training.member import initial_method
from skeletal.training.resident import Resident
from skeletal.training.roles import settings_for
from skeletal.training.step import Step
from skeletal.training.trial import Trial
from skeletal.transforms.windows import random_windows
from tests.simulated_gpu.runtime import Runtime, autocast_of_the_cpu
from tests.simulated_gpu.tensors import CPU, GPU, Placement

CHIP = {
    "multi_processor_count": 132, "regs_per_multiprocessor": 65536, "max_threads_per_multi_processor": 2048,
    "max_threads_per_block": 1024, "warp_size": 32, "shared_memory_per_block_optin": 232448, "gcnArchName": "",
    "L2_cache_size": 50 * 2**20,
}  # fmt: skip
WITHOUT_A_DEVICE = {"force_disable_caches": True, "compile_threads": 1, "joint_graph_constant_folding": False}


class Written(BaseException):
    pass


def _handed_to_the_compiler(values, slots):
    """The graph and the options, as `compiled` makes them on a GPU."""
    settings = settings_for(values)
    windows = random_windows(64, settings["window"], KINECT20, 20)
    method, data = initial_method(Trial("", settings, whole(windows), 0), windows), Resident(windows, CPU)
    step = Step(method, settings.make("optimizer"), bf16=True, vmapped=True)
    lane = Lane(step, Feed.empty(slots, settings["batch_size"], method.chain, data), data)

    def on_the_gpu(operands):
        with autocast_of_the_cpu(), Placement(), kernels.forced(True):
            step(operands)

    graph = compiling.traced(on_the_gpu, lane.operands)
    with (
        Placement(),
        mock.patch.object(compiling, "traced"),
        mock.patch.object(torch, "compile", lambda _, backend, **__: backend(graph, [])),
        mock.patch("torch._inductor.compile") as compiler,
    ):
        compiling.compiled(step, lane.operands)
    return graph, compiler.call_args.args[2], pytree.tree_leaves(lane.operands)


def _allow_fake_cuda_tensors():
    """A CPU build has no device guard for them, so they borrow the CPU's, which does nothing."""
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib/libc10.so"))
    guards, cpu, cuda = (ctypes.c_void_p * 2).in_dll(library, "_ZN3c104impl26device_guard_impl_registryE"), 0, 1
    guards[cuda] = guards[cpu]


def source(values, slots):
    graph, options, tensors = _handed_to_the_compiler(values, slots)

    _allow_fake_cuda_tensors()

    def write(lowering):
        raise Written(lowering.codegen()[0].value)

    triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 90, 32)))
    functions = Runtime(**CHIP).functions()
    del functions["is_available"], functions["device"], functions["Stream"]
    with FakeTensorMode(allow_non_fake_inputs=True, shape_env=torch.fx.experimental.symbolic_shapes.ShapeEnv()):
        inputs = [torch.empty_strided(one.shape, one.stride(), dtype=one.dtype, device=GPU) for one in tensors]
    for node in graph.graph.nodes:
        node.args, node.kwargs = torch.fx.node.map_aggregate(
            (node.args, node.kwargs), lambda one: GPU if one == CPU else one
        )
        node.meta.clear()
    graph.recompile()
    with (
        mock.patch.multiple(
            torch.cuda, _get_device_properties=functions["get_device_properties"], create=True, **functions
        ),
        mock.patch("torch._inductor.scheduler.has_triton", lambda: True),
        mock.patch.object(GraphLowering, "compile_to_module", write),
        torch.no_grad(),
    ):
        try:
            compile_fx(graph, inputs, config_patches=options | WITHOUT_A_DEVICE)
        except Written as written:
            return written.args[0]


if __name__ == "__main__":
    with mock.patch.object(compiling, "add_missing_barrier") if "--without-barrier" in sys.argv else nullcontext():
        print(source(json.loads(sys.argv[1]), int(sys.argv[2])))
