"""Which fast paths train a user's code as a plain loop would.

A pack runs every trial through one module, swapping only parameters and buffers, and a compiled or captured step
repeats the operations of one call for ever. So the code must be a function of those tensors and the batch alone:
no other state, no other chance, no course that depends on a value. Each is looked for in a few real steps, and
then the pack's way is held against the plain one.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from skeletal.code import components
from skeletal.code.fingerprints import Walk
from skeletal.code.generators import Generators
from skeletal.code.watching import watching
from skeletal.methods.base import Batch, Method
from skeletal.methods.building import users_parts
from skeletal.training.feed import Feed
from skeletal.training.member import Member, initial_method
from skeletal.training.recording import Calls, Operations, Record
from skeletal.training.resident import Resident
from skeletal.training.step import Inputs, KeyedDropout, Step, computing, logged, next_inputs
from skeletal.training.trial import Trial
from skeletal.transforms.draws import drawing_from

STEPS, AGREEMENT = 3, 1e-3


class Way(Enum):
    ANY = "packed, compiled and captured"
    ALONE = "as an uncompiled program for each trial"
    PLAIN = "in a plain loop"


class Verdict(NamedTuple):
    way: Way = Way.ANY
    why: str = ""
    shares_state: bool = False  # in its module or class, where one trial would leave it to the next


def _tensors(method: Method) -> dict[str, Tensor]:
    return dict(chain(method.named_parameters(), method.named_buffers()))


def hidden_state(method: Method) -> dict[str, str]:
    """A hash of each attribute of the users' parts. Parameters and buffers count by their names and shapes alone."""
    shapes = {
        name: "" if nn.parameter.is_lazy(one) else (one.shape, one.requires_grad)
        for name, one in _tensors(method).items()
    }
    tokens = {id(tensor): f"{name} {shapes[name]}" for name, tensor in _tensors(method).items()}
    walk, found = Walk(tokens | {id(module): name for name, module in method.named_modules()}), {}
    for role, part in users_parts(method).items():
        for path, module in part.named_modules() if isinstance(part, nn.Module) else [("", part)]:
            for name, value in (vars(module) if isinstance(module, nn.Module) else {role: module}).items():
                hooks = "_hooks" in name and isinstance(value, dict)  # filed under numbers that count up
                found[f"{role} {path}.{name}".replace(" .", " ")] = walk.digest(
                    tuple(value.values()) if hooks else value
                )
            found[f"{role} {path or 'class'}"] = type(module).__qualname__
    return found | {f"a {kind}": str(id(method)) for kind in walk.opaque}


def difference(one: dict[str, str], other: dict[str, str]) -> str | None:
    """The name of an attribute in which they differ."""
    return next((name.partition(" ")[2] for name in one | other if one.get(name) != other.get(name)), None)


def _shared_state(trial: Trial) -> str:
    return Walk().digest([components.load(reference) for reference in trial.settings.code])


def _inputs(member: Member, data: Resident) -> list[Inputs]:
    feed = Feed.empty(1, member.trial.settings["batch_size"], member.method.chain, data)
    feed.fill([member], STEPS, data)
    cursors = torch.arange(STEPS, device=data.device)[:, None]
    return [next_inputs(member.method.chain, feed, cursor, data.pieces, data.labels)[0].first() for cursor in cursors]


def _plain_pass(method: Method, inputs: Inputs) -> Tensor:
    with computing(inputs.key.device, bf16=False, use_kernels=False), drawing_from(inputs.key), KeyedDropout():
        terms = logged(method(Batch(method.chain, *inputs)), [])
    terms[0].backward()
    return terms


def _close(one: Tensor | None, other: Tensor | None) -> bool:
    if one is None or other is None or one.shape != other.shape or one.is_sparse:
        return one is other
    one, other = one.detach().double().nan_to_num(), other.detach().double().nan_to_num()
    return bool((one - other).norm() <= AGREEMENT * other.norm() + 1e-7)


def _obstacles(trial: Trial, data: Resident, generators: Generators) -> Iterator[str]:
    """Why it needs a plain loop."""
    member, other = Member(trial, data.windows), initial_method(replace(trial, seed=trial.seed + 1), data.windows)
    method = member.method
    if any(map(nn.parameter.is_lazy, _tensors(method).values())):
        yield "has a lazy layer"
    if any(weight.dtype != torch.float32 for weight in method.parameters() if weight.requires_grad):
        yield "has weights that are not in fp32"
    if name := difference(hidden_state(method), hidden_state(other)):
        yield f"keeps `{name}`, which differs from trial to trial, outside its parameters and buffers"
    before, tensors = hidden_state(method.to(data.device)), _tensors(method)
    places = {name: tensor.detach() for name, tensor in tensors.items()}  # an assignment to `.data` leaves these behind
    start = {name: tensor.clone() for name, tensor in places.items()}
    batches, records, results = _inputs(member, data), [Record() for _ in range(STEPS)], []
    with generators.active():
        seeded = generators.current()
        for inputs, record in zip(batches, records, strict=True):
            with watching() as seen, Calls(record), Operations(record):
                results.append(_plain_pass(method, inputs))
            if seen.effects or seen.written:
                yield f"calls {next(iter(seen.effects), 'open')} in each step"
    for name, which in (("numpy", "NumPy"), ("python", "Python")):
        if Walk().digest(generators.states[name]) != Walk().digest(seeded[name]):
            yield f"draws from {which}'s generator"
    for name, tensor in _tensors(method).items():
        if (same := tensor is tensors.get(name)) and tensor.requires_grad and not torch.equal(tensor, start[name]):
            yield f"changes its weight `{name.rpartition('.')[2]}` as it runs"
        if not same or not (tensor.is_sparse or tensor.is_set_to(places[name])):
            yield f"assigns to `{name.rpartition('.')[2]}` and does not update it in place"
    if name := difference(before, hidden_state(method)):
        yield f"changes `{name}`, which is no buffer, as it runs"
    if any(record.reads_values for record in records):
        yield "reads a tensor's value in Python"
    if records[1].operations != records[2].operations:  # the first step has no gradients to add to
        yield "runs other operations at each step"
    yield from _disagreements(
        Step(other.to(data.device), member.optimizer, False, False, False),
        start,
        tensors,
        batches,
        results,
        generators.seed,
    )


def _disagreements(
    step: Step,
    start: dict[str, Tensor],
    plain: dict[str, Tensor],
    batches: list[Inputs],
    results: list[Tensor],
    seed: int,
) -> Iterator[str]:
    """The same steps through another trial's module, as a later member of a pack takes them."""
    own = {name: tensor.requires_grad_(plain[name].requires_grad) for name, tensor in start.items()}
    try:
        with Generators(seed, batches[0].key.device).active():
            for inputs, expected in zip(batches, results, strict=True):
                (terms := step.forward(own, inputs))[0].backward()
                if not _close(terms, expected):
                    yield "gives another loss when its tensors are swapped, as a pack swaps them"
    except RuntimeError as error:
        yield f"fails when its tensors are swapped, as a pack swaps them: {str(error).splitlines()[0]}"
    for name, tensor in own.items():
        if not _close(tensor, plain[name]) or not _close(tensor.grad, plain[name].grad):
            yield f"treats `{name.partition('.module.')[2] or name}` otherwise when it is swapped, as a pack swaps it"


def screen(trial: Trial, data: Resident) -> Verdict:
    """The built-in parts need none: the tests screen each of them."""
    components.reset(trial.settings.code)
    long_enough = trial.settings.but(epochs=None, steps=max(trial.steps, STEPS))
    shared, generators = _shared_state(trial), Generators(0, data.device)
    with torch.enable_grad():
        why = next(_obstacles(replace(trial, settings=long_enough, stop=None), data, generators), None)
    if _shared_state(trial) != shared:
        return Verdict(Way.PLAIN, why or "changes a variable of its module or class", shares_state=True)
    if why:
        return Verdict(Way.PLAIN, why)
    with (fresh := Generators(0, data.device)).active():
        pass
    if any(
        not torch.equal(generators.states[name], fresh.states[name]) for name in fresh.states.keys() & {"cpu", "cuda"}
    ):
        return Verdict(Way.ALONE, "draws from PyTorch's generator")
    return Verdict()
