"""The training step: the only one, for every method, device and size of pack."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.func import vmap
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from skeletal import kernels
from skeletal.methods.base import Batch, Method, Terms
from skeletal.training.cuda import rounding_in_cudnn
from skeletal.training.feed import Feed
from skeletal.training.member import MAX_TERMS
from skeletal.training.optimizer import Optimizer
from skeletal.training.state import State
from skeletal.transforms import draws
from skeletal.transforms.chain import Chain
from skeletal.transforms.sampling import Pieces


class Operands(NamedTuple):
    """Every tensor that a step reads or writes."""

    state: State
    feed: Feed
    cursor: Tensor  # (1,) the next step's place in the feed
    pieces: Pieces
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


class NormsInFp32(TorchFunctionMode):
    """Under vmap these refuse bf16 inputs beside their fp32 statistics, and autocast leaves them alone."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and func in (torch.nn.functional.batch_norm, torch.nn.functional.instance_norm):
            return func(args[0].float(), *args[1:], **(kwargs or {})).to(args[0].dtype)
        return func(*args, **(kwargs or {}))


class Inputs(NamedTuple):
    """A batch's tensors, in the order that `Batch` takes them. Each leads with the members."""

    sampled: Tensor
    stages: tuple[Tensor, ...]
    labels: Tensor
    key: Tensor
    progress: Tensor

    def first(self) -> "Inputs":
        return pytree.tree_map(lambda tensor: tensor[0], self)


def next_inputs(transforms: Chain, feed: Feed, cursor: Tensor, pieces: Pieces, labels: Tensor) -> tuple[Inputs, Tensor]:
    """And the optimiser's coefficients."""
    windows, drawn, keys, numbers = pytree.tree_map(lambda tensor: tensor.index_select(1, cursor).squeeze(1), feed[:4])
    sampled = transforms.sample(pieces, windows, drawn, keys)
    return Inputs(sampled, drawn.stages, labels[windows], keys, numbers[:, -1]), numbers[:, :-1]


@contextmanager
def computing(device: torch.device, bf16: bool, use_kernels: bool) -> Iterator[None]:
    """Around a forward pass."""
    with ExitStack() as stack:
        stack.enter_context(torch.autocast(device.type, torch.bfloat16, bf16, cache_enabled=False))
        if not use_kernels:
            stack.enter_context(kernels.forced(False))
        if bf16 and device.type == "cpu" and not kernels.cpu_has_bf16():  # oneDNN would then refuse some layers
            stack.enter_context(torch.backends.mkldnn.flags(False, None, None, None))
        yield


def logged(terms: Terms, names: list[str]) -> Tensor:
    """In the order of `names`, which takes in any that are new."""
    names += [name for name in terms if name not in names]
    if len(names) > MAX_TERMS:
        raise ValueError(f"a method may have up to {MAX_TERMS} terms")
    zero = terms["loss"].new_zeros(()) if len(terms) < len(names) else None
    return torch.stack([terms.get(name, zero).float().reshape(()) for name in names])  # type: ignore[union-attr]


@dataclass(frozen=True)
class Step:
    method: Method  # gives the code; its tensors are replaced by the state's
    optimizer: Optimizer
    bf16: bool
    vmapped: bool  # if not, the state has one member
    kernels: bool = True
    # Both are known once it has run.
    terms: list[str] = field(default_factory=list)
    kernels_used: set[str] = field(default_factory=set)

    @cached_property
    def _places(self) -> list[tuple[dict[str, Any], str, str, Tensor]]:
        """Every attribute that holds one of the module's tensors, with that tensor's name in a state."""
        names = {
            id(tensor): name for name, tensor in chain(self.method.named_parameters(), self.method.named_buffers())
        }
        tables: Iterator[Any] = (
            table for module in self.method.modules() for table in (module._parameters, module._buffers)
        )
        return [(table, key, names[id(own)], own) for table in tables for key, own in table.items() if own is not None]

    @contextmanager
    def holding(self, tensors: Mapping[str, Tensor]) -> Iterator[None]:
        """`functional_call` would leave a layer that has two names holding the replacement."""
        try:
            for table, key, name, _ in self._places:
                table[key] = tensors[name]
            yield
        finally:
            for table, key, _, own in self._places:
                table[key] = own

    def forward(self, tensors: Mapping[str, Tensor], inputs: Inputs) -> Tensor:
        """(terms,) of one member."""
        with (
            computing(inputs.key.device, self.bf16, self.kernels),
            kernels.noting(self.kernels_used),
            draws.drawing_from(inputs.key),
            KeyedDropout(),
            NormsInFp32() if self.vmapped and self.bf16 else nullcontext(),
            self.holding(tensors),
        ):
            return logged(self.method(Batch(self.method.chain, *inputs)), self.terms)

    def __call__(self, operands: Operands) -> None:
        state, feed, cursor, *_ = operands
        inputs, coefficients = next_inputs(self.method.chain, *operands[1:])
        stacked = weights = state.named_weights(self.method)
        carried = state.carried
        if not self.vmapped:
            weights, carried, inputs = pytree.tree_map(lambda tensor: tensor[0], (weights, carried, inputs))
        leaves = {name: weight.detach().requires_grad_() for name, weight in weights.items()}
        with torch.enable_grad(), rounding_in_cudnn(self.bf16) if cursor.is_cuda else nullcontext():
            terms = (vmap(self.forward) if self.vmapped else self.forward)(leaves | carried, inputs)
            # Members share no weights, so the sum's gradient is each member's own.
            gradients = torch.autograd.grad(terms[..., 0].sum(), list(leaves.values()), allow_unused=True)
        for name, tensor in carried.items() if cursor.is_cuda and not self.vmapped else ():
            # cuDNN moves a recurrent layer's weights when it is called, and a teacher's may be updated after that.
            if tensor.untyped_storage() is not state.carried[name].untyped_storage():
                state.carried[name][0] = tensor
        members, pairs = len(state.weights), list(zip(stacked.values(), gradients, strict=True))
        # PyTorch's optimisers pass over a weight that the loss does not use, so it does not decay.
        unused = [(weight, weight.clone()) for weight, gradient in pairs if gradient is None]
        parts = [(torch.zeros_like(weight) if one is None else one).reshape(members, -1) for weight, one in pairs]
        self.optimizer.update(state.weights, state.moments, torch.cat(parts, 1), coefficients)
        for weight, kept in unused:
            weight.copy_(kept)
        row = torch.nn.functional.pad(terms.detach().view(members, 1, -1), (0, MAX_TERMS - terms.shape[-1]))
        feed.log.index_copy_(1, cursor, row)
        cursor.add_(1)
