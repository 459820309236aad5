"""Hand-batched JAX: jit, scan over steps, vmap over trials, and on a GPU bf16 products."""

import time
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.peers.work import RATE, Data, Task, batches

CHUNK = 100  # steps per call; a training is rounded to the nearest multiple
LOW = jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16  # on a CPU, XLA is slower in bf16
Tree = Any
Array = jax.Array


def initial(model: str, frames: int, inputs: int, classes: int, seed: int) -> Tree:
    random = np.random.default_rng(seed)

    def dense(a: int, b: int, fan: int = 0) -> Tree:
        return [random.uniform(-1, 1, shape).astype("f4") / (fan or a) ** 0.5 for shape in ((a, b), b)]

    def norm(n: int) -> Tree:
        return [np.ones(n, "f4"), np.zeros(n, "f4")]

    def stack(n: int, layers: int) -> Tree:
        blocks = [
            [norm(n), dense(n, 3 * n), dense(n, n), norm(n), dense(n, 4 * n), dense(4 * n, n)] for _ in range(layers)
        ]
        return [random.normal(0, 0.02, (frames, n)).astype("f4"), blocks, norm(n)]

    if model == "conv1d":
        return [[dense(3 * a, b) for a, b in pairwise((inputs, 32, 64, 128))], dense(128, classes)]
    if model == "lstm":
        layers = [[dense(a, 4 * frames, frames), dense(frames, 4 * frames)[0]] for a in (inputs, frames)]
        return [layers, dense(frames, frames), dense(frames, classes)]
    if model == "skelter":
        return [dense(inputs, 256), stack(256, 2), stack(256, 2), dense(256, inputs)]
    return [dense(inputs, 64), stack(64, 4), dense(64, classes)]


def linear(weights: Tree, x: Array) -> Array:
    return x.astype(LOW) @ weights[0].astype(LOW) + weights[1].astype(LOW)


def layer_norm(weights: Tree, x: Array) -> Array:
    return jax.nn.standardize(x) * weights[0] + weights[1]


def encode(weights: Tree, x: Array) -> Array:
    positions, blocks, norm = weights
    x += positions
    for first, qkv, project, second, widen, narrow in blocks:
        q, k, v = jnp.moveaxis(linear(qkv, layer_norm(first, x)).reshape(*x.shape[:2], 3, 4, -1), 2, 0)
        shares = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q * q.shape[-1] ** -0.5, k))
        x += linear(project, jnp.einsum("bhqk,bkhd->bqhd", shares, v).reshape(x.shape))
        x += linear(narrow, jax.nn.gelu(linear(widen, layer_norm(second, x))))
    return layer_norm(norm, x)


def transformer(weights: Tree, x: Array) -> Array:
    return linear(weights[2], encode(weights[1], linear(weights[0], x)).mean(1))


def skelter(weights: Tree, x: Array) -> Array:
    return linear(weights[3], encode(weights[2], encode(weights[1], linear(weights[0], x))))


def conv1d(weights: Tree, x: Array) -> Array:
    for layer in weights[0]:
        padded = jnp.pad(x.astype(LOW), ((0, 0), (1, 1), (0, 0)))
        x = jax.nn.relu(linear(layer, jnp.concatenate([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], -1)))
        x = x[:, : x.shape[1] // 2 * 2].reshape(len(x), -1, 2, x.shape[2]).max(2)
    return linear(weights[1], x.mean(1))


def lstm_cell(recurrent: Array, state: Tree, gates: Array) -> Tree:
    i, f, g, o = jnp.split((gates + state[0] @ recurrent).astype(jnp.float32), 4, -1)
    cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
    hidden = (jax.nn.sigmoid(o) * jnp.tanh(cell)).astype(LOW)
    return (hidden, cell), hidden


def lstm(weights: Tree, x: Array) -> Array:
    x = x.swapaxes(0, 1)
    for inputs, recurrent in weights[0]:
        zeros = jnp.zeros((x.shape[1], len(recurrent)))
        cell = partial(lstm_cell, recurrent.astype(LOW))
        x = jax.lax.scan(cell, (zeros.astype(LOW), zeros), linear(inputs, x), unroll=5)[1]
    return linear(weights[2], jax.nn.relu(linear(weights[1], x[-1])))


MODELS = {"transformer": transformer, "conv1d": conv1d, "lstm": lstm, "skelter": skelter}


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def advance(model: str, states: Tree, x: Array, y: Array, windows: Array, angles: Array) -> Tree:
    """CHUNK steps of every trial."""

    def loss(weights: Tree, chosen: Array, angle: Array) -> Array:
        (a, b, c), cos, sin = (
            jnp.moveaxis(x[chosen], -1, 0),
            jnp.cos(angle)[:, None, None],
            jnp.sin(angle)[:, None, None],
        )
        batch = jnp.stack([cos * a - sin * b, sin * a + cos * b, c], -1).reshape(*a.shape[:2], -1)
        output = MODELS[model](weights, batch).astype(jnp.float32)
        if model == "skelter":
            return 0.5 * jnp.square(output - batch).sum((1, 2)).mean()
        log_p = jax.nn.log_softmax(output)
        return -(log_p * jax.nn.one_hot(y[chosen], log_p.shape[1])).sum(1).mean()

    def step(state: Tree, batch: Tree) -> Tree:
        weights, first, second, count = state
        gradient, count = jax.grad(loss)(weights, *batch), count + 1
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
        size, fix = RATE / (1 - 0.9**count), 1 / (1 - 0.999**count)
        weights = jax.tree.map(lambda w, m, v: w - size * m / (jnp.sqrt(v * fix) + 1e-8), weights, first, second)
        return (weights, first, second, count), None

    return jax.vmap(lambda state, *batch: jax.lax.scan(step, state, batch)[0])(states, windows, angles)


@partial(jax.jit, static_argnums=0)
def answers(model: str, weights: Tree, x: Array) -> Array:
    return jax.vmap(lambda own: MODELS[model](own, x.reshape(*x.shape[:2], -1)).argmax(1))(weights)


def train(tasks: list[Task], data: Data) -> list[dict[str, float]]:
    """Trials of about one length, as one batch."""
    model, (_, frames, joints, _) = tasks[0].model, data.positions.shape
    steps = max(round(np.mean([task.steps for task in tasks]) / CHUNK), 2) * CHUNK
    each = [initial(model, frames, 3 * joints, data.classes, task.seed) for task in tasks]
    weights = jax.tree.map(lambda *parts: jnp.asarray(np.stack(parts)), *each)
    states = (weights, *(jax.tree.map(jnp.zeros_like, weights) for _ in range(2)), jnp.zeros(len(tasks)))
    x, y = jnp.asarray(data.positions), jnp.asarray(data.labels)
    windows, angles = map(np.stack, zip(*(batches(task._replace(steps=steps)) for task in tasks), strict=True))
    for start in range(0, steps, CHUNK):
        states = advance(model, states, x, y, windows[:, start : start + CHUNK], angles[:, start : start + CHUNK])
        if not start:  # the first call compiles
            jax.block_until_ready(states)
            began = time.time()
    jax.block_until_ready(states)
    began, ended = began - (time.time() - began) * CHUNK / (steps - CHUNK), time.time()
    if model == "skelter":  # which is only timed
        return [{"began": began, "ended": ended}] * len(tasks)
    right = np.asarray(answers(model, states[0], x)) == data.labels
    return [{"accuracy": right[k, task.test].mean(), "began": began, "ended": ended} for k, task in enumerate(tasks)]
