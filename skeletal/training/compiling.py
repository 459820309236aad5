"""The step as one compiled graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from skeletal.kernels import cpu_swaps
from skeletal.training.barrier import add_missing_barrier
from skeletal.training.step import Operands


def traced(step: Callable[[Operands], None], example: Operands) -> GraphModule:
    """It is traced by running it, so vmap and the kernels' rules behave exactly as they do uncompiled."""
    from torch.fx.experimental.proxy_tensor import make_fx

    tensors, structure = pytree.tree_flatten(example)

    def flat_step(*flat: Tensor) -> None:
        step(pytree.tree_unflatten(flat, structure))

    swaps = {} if example.cursor.is_cuda else cpu_swaps.swaps()
    graph = make_fx(flat_step, swaps, tracing_mode="fake", _allow_non_fake_inputs=True)(*tensors)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


def compiled(step: Callable[[Operands], None], example: Operands) -> Callable[[Operands], None]:
    """The step, with its backward pass and update, as one compiled graph."""
    if example.cursor.is_cuda:
        add_missing_barrier()
    program = torch.compile(traced(step, example).forward, dynamic=False, fullgraph=True, options=COMPILER_OPTIONS)

    def run(operands: Operands) -> None:
        with torch.no_grad():
            program(*pytree.tree_leaves(operands))

    return run


COMPILER_OPTIONS: dict[str, Any] = {
    "shape_padding": False,  # the models pad their own operands, so it need not time alternatives for each product
    "size_asserts": False,  # every shape is fixed, and on a CPU these checks are a tenth of a small step
    "alignment_asserts": False,
    "cpp.vec_isa_ok": True,  # trust the processor's flags, and save a trial compilation for each
    "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds, which only round less
    "triton.mix_order_reduction": False,  # it can drop a gradient that goes into a `cat`: pytorch/pytorch#193061
}
