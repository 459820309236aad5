"""The CPU's kernels and swaps against PyTorch's own operators, and when a job gets them."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from skeletal import kernels
from skeletal.kernels import cpu_swaps
from skeletal.models.lstm import Recurrent
from skeletal.training.pack import Pack
from skeletal.training.tactics import Tactics, choose
from tests.skeletal.helpers import CPU, WINDOWS, finish, trial
from tests.skeletal.test_pack import assert_same, outcome, plain_loop

needs_numba = pytest.mark.skipif(not kernels.has_numba(), reason="needs Numba and AVX2")
BF16 = pytest.param(True, marks=pytest.mark.skipif(not kernels.cpu_has_bf16(), reason="needs a processor with bf16"))
precisions = pytest.mark.parametrize("bf16", [False, BF16], ids=["fp32", "bf16"])


def in_a_step(layer, x, bf16=False):
    """The states, and whether the kernel gave them."""
    with torch.autocast("cpu", enabled=bf16, cache_enabled=False), kernels.noting(used := set()):
        return layer.states(x), "lstm" in used


def assert_close_with_gradients(found, expected, leaves, tolerance):
    upstream = torch.randn(expected.shape)
    ours, theirs = ([y, *torch.autograd.grad(y, leaves, upstream.to(y))] for y in (found, expected))
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).norm() <= tolerance * b.norm()


@needs_numba
@precisions
@pytest.mark.parametrize("learnt_input", [False, True])
@pytest.mark.parametrize(
    ("batch", "frames", "inputs", "units", "scale"),
    [(16, 70, 60, 70, 1), (19, 5, 7, 3, 1), (9, 1, 1, 1, 1), (48, 2, 45, 128, 1), (33, 9, 50, 25, 10)],
)
def test_an_lstms_states_and_gradients(batch, frames, inputs, units, scale, learnt_input, bf16):
    torch.manual_seed(0)
    layer, x = Recurrent(inputs, units), (scale * torch.randn(batch, frames, inputs)).requires_grad_(learnt_input)
    found, by_kernel = in_a_step(layer, x, bf16)
    assert by_kernel
    assert_close_with_gradients(found, layer(x)[0], [*layer.parameters(), *[x] * learnt_input], 3e-2 if bf16 else 1e-5)


@needs_numba
@precisions
def test_nan_spreads_forward_in_its_own_window_only(bf16):
    x = torch.randn(16, 4, 6)
    x[3, 2, 0] = torch.nan
    spoilt = in_a_step(Recurrent(6, 5), x, bf16)[0].isnan()
    assert spoilt[3, 2:].all()
    assert spoilt.sum() == 2 * 5


def test_other_shapes_and_scoring_take_the_plain_path():
    assert not in_a_step(Recurrent(6, 200), torch.zeros(16, 2, 6))[1]
    assert not in_a_step(Recurrent(6, 5), torch.zeros(4, 2, 6))[1]
    assert not kernels.has_cpu_lstm(torch.zeros(16, 2, 6), 5)
    assert not kernels.has_cpu_attention(torch.zeros(16, 2, 48), 16)


@needs_numba
@pytest.mark.parametrize(
    ("batch", "frames", "heads", "width", "scale"),
    [(3, 70, 4, 16, 1), (1, 1, 1, 16, 1), (2, 5, 3, 32, 6), (2, 208, 1, 64, 1)],
)
def test_attention_and_its_gradient(batch, frames, heads, width, scale):
    from skeletal.kernels.cpu_attention import attention

    torch.manual_seed(0)
    qkv = (scale * torch.randn(batch, frames, 3 * heads * width)).requires_grad_()
    parts = qkv.double().unflatten(-1, (3, heads, width)).permute(2, 0, 3, 1, 4)
    expected = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
    assert_close_with_gradients(attention(qkv, heads), expected, [qkv], 1e-5)


def test_the_swapped_gelu_is_exact_to_rounding():
    x = torch.cat([torch.linspace(-12, 12, 20001), torch.tensor([-1e6, 1e6])])
    exact, swaps = x.double().requires_grad_(), cpu_swaps.swaps()
    (slope,) = torch.autograd.grad((value := functional.gelu(exact)).sum(), exact)
    np.testing.assert_allclose(swaps[torch.ops.aten.gelu.default](x), value.detach(), 5e-7, 1e-6)
    np.testing.assert_allclose(swaps[torch.ops.aten.gelu_backward.default](torch.ones(()), x), slope, 0, 5e-7)


def test_the_swapped_product_takes_transposed_and_sliced_operands():
    a, b = torch.randn(300, 500)[:, 100:400].T, torch.randn(200, 300).T
    torch.testing.assert_close(cpu_swaps._addmm(b[0], a, b), b[0] + a @ b, rtol=1e-4, atol=1e-4)
    assert cpu_swaps._mm(a[:2], b) is cpu_swaps._mm(a.bfloat16(), b.bfloat16()) is NotImplemented


@needs_numba
def test_a_long_job_is_compiled_only_with_the_kernel():
    def compiles(**values):
        return choose([trial(model="lstm", steps=10**5, **values)], WINDOWS, CPU).compiled

    assert compiles(batch_size=16)
    assert not compiles(batch_size=4)


def test_small_models_are_packed_unless_the_job_is_tiny_or_repays_compiling():
    def tactics(steps, **values):
        chosen = choose([trial(**{"model": "conv1d", "steps": steps} | values)] * 12, WINDOWS, CPU)
        return chosen.slots, chosen.compiled

    assert [tactics(steps) for steps in (5, 200, 10**5)] == [(1, False), (6, False), (1, True)]
    assert tactics(200, model="lstm") == (1, False)
    assert not tactics(10**5, model="stgcn++")[1]


@needs_numba
@precisions
@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_the_step_with_kernels_follows_a_plain_fp32_loop(model, bf16):
    sizes = {"model.width": 32, "model.heads": 2, "model.layers": 1} if model == "transformer" else {}
    one = trial(model=model, batch_size=12, condition="T2", ratio=3, **sizes)
    pack = Pack(one, WINDOWS, CPU, Tactics(compiled=True, bf16=bf16))
    assert not pack.remarks
    assert pack.program.step.kernels_used or (bf16 and model == "transformer")
    allowed = {"losses": 5e-3, "weights": 6e-2} if bf16 else {}
    assert_same(outcome(finish(pack, [one])["a"]), plain_loop(one), **allowed)
