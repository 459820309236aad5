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
    from torch import _inductor as inductor

    if example.cursor.is_cuda:
        add_missing_barrier()
    tensors, built = pytree.tree_leaves(example), list[Any]()

    def keep(graph: GraphModule, inputs: list[Any]) -> Callable[..., object]:
        built.extend([inductor.compile(graph, inputs, COMPILER_OPTIONS), inputs])
        return lambda *_: ()

    # Only what comes through `torch.compile` is cached. Its checks at each call would be a tenth of a small step.
    with torch.no_grad():
        torch.compile(traced(step, example).forward, backend=keep, dynamic=False, fullgraph=True)(*tensors)
    (program, inputs), places = built, {id(tensor): place for place, tensor in enumerate(tensors)}
    sources = [(places.get(id(one)), None if id(one) in places else one) for one in inputs]

    def run(operands: Operands) -> None:
        own = pytree.tree_leaves(operands)
        with torch.no_grad():
            program(*(constant if place is None else own[place] for place, constant in sources))

    return run


COMPILER_OPTIONS: dict[str, Any] = {
    "shape_padding": False,  # the models pad their own operands, so it need not time alternatives for each product
    "size_asserts": False,  # every shape is fixed, and on a CPU these checks are a tenth of a small step
    "alignment_asserts": False,
    "cpp.vec_isa_ok": True,  # trust the processor's flags, and save a trial compilation for each
    "cpp.enable_floating_point_contract_flag": "fast",  # fused multiply-adds, which only round less
    "triton.mix_order_reduction": False,  # it can drop a gradient that goes into a `cat`: pytorch/pytorch#193061
}
