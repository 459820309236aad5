"""Checks a fast program, on the device that will run it, against the plainest one.

A compiler, a kernel or a GPU library can get one shape wrong without an error, and the table would then look plausible.
The plain program shares none of their code: one member, no vmap, no kernels, no compiler and no captured graph.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch.utils import _pytree as pytree

from skeletal.training.state import State
from skeletal.training.step import Operands, Step

# Above bf16's rounding, and far below a wrong gradient: shares of a tensor's own norm, and of all tensors'.
AGREEMENT, NEGLIGIBLE = 0.25, 0.003


def _copy(state: State, member: int) -> State:
    return pytree.tree_map(lambda tensor: tensor[member : member + 1].clone(), state)


def audit(step: Step, operands: Operands, run_fast: Callable[[], object]) -> None:
    """`run_fast` takes the feed's first step. This raises unless the first and last members get the plain gradients."""
    state, plain = operands.state, replace(step, vmapped=False, kernels=False)
    state.moments[0].zero_()  # the first moment is then the gradient, scaled
    references = {member: _copy(state, member) for member in (0, len(state.weights) - 1)}
    run_fast()
    for member, reference in references.items():
        feed = operands.feed.of_slots(slice(member, member + 1))
        plain(operands._replace(state=reference, feed=feed, cursor=torch.zeros_like(operands.cursor)))
        floor = NEGLIGIBLE * reference.moments[0].norm()
        if not floor.isfinite():
            continue
        found, expected = (
            side._replace(weights=side.moments[0]).named_weights(step.method) for side in (state, reference)
        )
        for name, gradient in expected.items():
            if not (found[name][member] - gradient).norm() <= AGREEMENT * gradient.norm() + floor:
                raise RuntimeError(f"the gradient of {name} differs from the plain step's")
