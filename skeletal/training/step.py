"""The training step: the only one, for every method, device and size of pack."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.func import functional_call, vmap
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from skeletal import kernels
from skeletal.methods.base import Batch, Method
from skeletal.training.feed import Feed
from skeletal.training.optimizer import Rule, update
from skeletal.training.state import State
from skeletal.transforms import draws
from skeletal.transforms.rotation import rotate


class Operands(NamedTuple):
    """Every tensor that a step reads or writes."""

    state: State
    feed: Feed
    cursor: Tensor  # (1,) the next step's place in the feed
    positions: Tensor
    labels: Tensor


class KeyedDropout(TorchFunctionMode):
    """Makes any module's `nn.Dropout` draw from the trial's key, not from a generator that its neighbours share."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = self._dropout if func is torch.nn.functional.dropout else func
        return call(*args, **(kwargs or {}))

    @staticmethod
    def _dropout(x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
        if not training or not p:
            return x
        return x.copy_(draws.dropout(x, p)) if inplace else draws.dropout(x, p)


@dataclass(frozen=True)
class Step:
    method: Method  # gives the code; its tensors are replaced by the state's
    rule: Rule
    bf16: bool
    vmapped: bool  # if not, the state has one member
    kernels: bool = True

    def _terms(self, tensors: dict[str, Tensor], batch: Batch) -> Tensor:
        """(terms,) of one member."""
        autocast = torch.autocast(batch.windows.device.type, torch.bfloat16, self.bf16, cache_enabled=False)
        with (
            autocast,
            nullcontext() if self.kernels else kernels.forced(False),
            draws.drawing_from(batch.key),
            KeyedDropout(),
        ):
            terms = functional_call(self.method, tensors, (batch,))
        return torch.stack([term.float() for term in terms])

    def __call__(self, operands: Operands) -> None:
        state, feed, cursor, positions, labels = operands
        windows, rotations, keys, coefficients = (tensor.index_select(1, cursor).squeeze(1) for tensor in feed[:4])
        recorded = positions[windows]
        batch = Batch(rotate(recorded, rotations), recorded, labels[windows], keys)
        weights, carried = state.named_weights(self.method), state.carried
        if not self.vmapped:
            weights, carried, batch = pytree.tree_map(lambda tensor: tensor[0], (weights, carried, batch))
        leaves = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
        with torch.enable_grad():
            terms = (vmap(self._terms) if self.vmapped else self._terms)(leaves | carried, batch)
            # Members share no weights, so the sum's gradient is each member's own.
            gradients = torch.autograd.grad(terms[..., 0].sum(), list(leaves.values()), materialize_grads=True)
        members = len(state.weights)
        gradient = torch.cat([part.reshape(members, -1) for part in gradients], 1)
        update(self.rule, state.weights, state.moments, gradient, coefficients)
        feed.log.index_copy_(1, cursor, terms.detach().view(members, 1, -1))
        cursor.add_(1)


def compiled(step: Step, example: Operands) -> Callable[[Operands], None]:
    """The step, with its backward pass and update, as one compiled graph.

    It is traced by running it, so vmap, the kernels' rules and users' Python behave exactly as they do uncompiled.
    """
    from torch.fx.experimental.proxy_tensor import make_fx

    tensors, structure = pytree.tree_flatten(example)

    def flat_step(*flat: Tensor) -> None:
        step(pytree.tree_unflatten(flat, structure))

    graph = make_fx(flat_step, tracing_mode="fake", _allow_non_fake_inputs=True)(*tensors)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    program = torch.compile(graph.forward, dynamic=False, fullgraph=True, options=COMPILER_OPTIONS)

    def run(operands: Operands) -> None:
        with torch.no_grad():
            program(*pytree.tree_leaves(operands))

    return run


COMPILER_OPTIONS: dict[str, Any] = {
    "shape_padding": False,  # the models pad their own operands, so it need not time alternatives for each product
    "size_asserts": False,  # every shape is fixed, and on a CPU these checks are a tenth of a small step
    "alignment_asserts": False,
    "cpp.vec_isa_ok": True,  # trust the processor's flags, and save a trial compilation for each
    "triton.mix_order_reduction": False,  # it can drop a gradient that goes into a `cat`: pytorch/pytorch#193061
}
