"""The ONNX graph against `predict`. The stages that restate NumPy code run here untraced too, which is quick."""

import json
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from skeletal.data.axes import AXES
from skeletal.data.clips import Note
from skeletal.data.layouts import COCO17, HANDS42, KINECT20, KINECT25, LAYOUTS, Layout, named
from skeletal.data.reading import Reading
from skeletal.data.reading.new_files import new_clips
from skeletal.errors import SkeloptError
from skeletal.evaluation.weights import to_bytes
from skeletal.methods.building import build_method, shape_of
from skeletal.methods.probing import Probed
from skeletal.models import MODELS
from skeletal.serving.graph.mending import Mending, channel_orders
from skeletal.serving.graph.windowing import Windowing
from skeletal.serving.model_file import Description
from skeletal.serving.trained import TrainedModel
from skeletal.training.roles import settings_for
from skeletal.transforms.matching import matched
from skeletal.transforms.normalization import NORMALIZATIONS
from skeletal.transforms.sampling import SAMPLINGS
from skeletal.transforms.streams import CHANNELS
from skeletal.transforms.viewpoint import CONDITIONS
from skeletal.transforms.windows import cut_clips
from tests.skeletal.helpers import SMALL

CLASSES, WINDOW = ("a", "b", "çà"), 16
LENGTHS = (5, 11, 16, 17, 32, 48, 75, 203)
FLAT = replace(COCO17, flat=True)
SIGNER = LAYOUTS["mediapipe33+hands"]
# Each takes another branch of the rules that place and scale a body.
SHAPES = {
    "kinect": KINECT20,
    "flat": FLAT,
    "face": COCO17,
    "two people": KINECT25.with_second_body(),
    "signer": SIGNER,
    "hands": HANDS42,
    "legs": named("legs", "left_hip", "right_hip", "left_knee", "right_knee"),
    "dots": Layout("dots", ("p", "q", "r", "s"), ()),
}
PLAIN = Reading("y")


def member(layout=KINECT20, reading=PLAIN, model_layout=None, weight=1, **values):
    """Untrained, but with statistics in its batch norms."""
    name = values.setdefault("model", "conv1d")
    settings = settings_for({"window": WINDOW, **SMALL.get(name, {}), **values})
    shape = shape_of(settings, model_layout or layout, len(CLASSES))
    method, x = build_method(settings, shape, 1), torch.randn(16, shape.frames, shape.joints, 3)
    with torch.no_grad():
        for layer in method.modules():
            if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm):
                layer.momentum = 1
        for one in (one for one in method.parameters() if one.abs().max() < 1e-3):
            one += 0.1  # or branches that start at 0 would go untested
        if isinstance(method, Probed):
            method.probe_weight, method.probe_bias = torch.randn(3, method.features(x).shape[1]), torch.zeros(3)
        method.logits(x)
    facts = "made up", True, 1, model_layout or layout
    return Description(settings, layout, CLASSES, reading, *facts, weight=weight), to_bytes(method.eval())


def arrays(layout, reading=PLAIN, count=24):
    """Of every length: whole, with gaps, with joints that never show, with nobody at the ends, and unusable."""
    random, joints, dimensions = np.random.default_rng(0), len(layout.joints), 3 - layout.flat
    for number, frames, width in zip(range(count), cycle(LENGTHS), cycle(channel_orders(reading, layout))):
        x = random.normal(size=(frames, joints, dimensions)).cumsum(0) / 20
        x = (x + random.normal(2, 0.5, x.shape[1:])) * (100 if layout.flat else 1)  # pixels or metres
        blank = (np.nan, 0, *reading.missing)[number // 2 % (2 + len(reading.missing))]
        if number % 3:
            x[random.random((frames, joints)) < 0.3] = blank
        if number % 5 > 1:
            x[:, random.random(joints) < 0.1 * (number % 5)] = blank
        if number % 7 > 3:
            x[[0, 1, frames // 2, -1]] = blank
        if number % 11 == 6:  # an estimator that measures from a root
            x -= np.nan_to_num(x[:, :1])
        if number % 4 == 3 and dimensions == 3:  # and hands' depths from their wrists
            x[:, [palm[0] for palm in layout.palms], 2] = 0
        confidence = random.integers(0, 20, (frames, joints, width - dimensions)).clip(0, 10) / 10 * (number % 6 != 1)
        yield np.concatenate([x, confidence], -1).astype(np.float32)
    yield from (np.ones((frames, joints, dimensions), np.float32) * value for frames, value in ((9, np.nan), (9, 1)))
    yield random.normal(size=(1, joints, dimensions)).astype(np.float32)


def assert_same_windows(model, count=24):
    (served,), reading, usable_ones = model.members, model.description.reading, 0
    chain, mending, windowing = served.method.chain, Mending(reading, model.layout), Windowing(served)
    for array in arrays(model.layout, reading, count):
        (clip,), (found, usable) = new_clips(array, reading, model.layout), windowing(*mending(torch.tensor(array)))
        assert bool(usable) == bool(model.predict(array)[0].label), clip
        if usable:
            assert not isinstance(clip, Note)
            parts = served.layout, served.normalization, chain.sampling
            windows = cut_clips([matched(clip, model.layout, served.layout)], np.zeros(1, int), 1, *parts)
            expected = torch.cat(list(chain.test_windows(windows.pieces(np.arange(len(windows.clips))))))
            torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
            assert torch.equal((found == 0).all(-1), (expected == 0).all(-1))
            usable_ones += 1
    assert usable_ones >= count // 3


@torch.no_grad()
def sharpen(served, clips):
    """Gives its logits a median of 0 and a spread of 1 over these clips, so that a wrong window shows."""
    method, logits = served.method, served.means(served.cut(clips), "logits")
    head = next((one for one in reversed(list(method.model.modules())) if isinstance(one, torch.nn.Linear)), None)
    weight, bias = (method.probe_weight, method.probe_bias) if isinstance(method, Probed) else (head.weight, head.bias)
    bias -= torch.tensor(np.median(logits, 0))
    for tensor in (weight, bias):
        tensor /= float(np.abs(logits - np.median(logits, 0)).mean())


def assert_same_answers(*members):
    model = TrainedModel.of(members, "test")
    clips = list(arrays(model.layout, reading := model.description.reading))
    usable = [next(new_clips(array, reading, model.layout)) for array in clips if model.predict(array)[0].label]
    for served in model.members:
        sharpen(served, usable)
    onnx.checker.check_model(content := model.to_onnx(), full_check=True)
    session = onnxruntime.InferenceSession(content)
    found = np.array([session.run(None, {"clip": clip})[0] for clip in clips])
    expected = np.array([list(one.probabilities.values()) or [np.nan] * 3 for one in model.predict(clips)])
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)
    assert np.nanstd(expected, 0).max() > 0.05, "the answers must depend on the clip"
    print(f"largest difference {np.nanmax(np.abs(found - expected)):.1e}")
    return session, content


@pytest.mark.parametrize("shape", SHAPES)
def test_every_normalisation_is_restated_for_every_kind_of_body(shape):
    for name in NORMALIZATIONS:
        assert_same_windows(TrainedModel.of([member(SHAPES[shape], normalization=name)], "test"), 14)


READINGS = [
    (FLAT, Reading("-y", confidence=True, min_confidence=0.3)),
    (FLAT, Reading("y", channels="yx", missing=(-1,))),
    (KINECT20, Reading("z", channels="zxyc", min_confidence=0.1, unseen=("left_foot", "neck"), min_frames=12)),
]


@pytest.mark.parametrize(("layout", "reading"), READINGS + [(KINECT20, Reading(up)) for up in AXES])
def test_a_cards_keys_are_restated(layout, reading):
    assert_same_windows(TrainedModel.of([member(layout, reading)], "test"))


def test_a_fine_tuned_model_gets_its_own_joints():
    assert_same_windows(TrainedModel.of([member(COCO17, model_layout=KINECT25)], "test"))


def test_one_graph_takes_raw_clips_of_any_length():
    session, content = assert_same_answers(member(*READINGS[0], condition="T1", stream="bone", **{"model.layers": 1}))
    ((given,), (output,)), facts = (session.get_inputs(), session.get_outputs()), session.get_modelmeta()
    assert (given.shape, output.shape) == (["frames", 17, "channels"], [3])
    assert json.loads(facts.custom_metadata_map["classes"]) == list(CLASSES)
    assert json.loads(facts.custom_metadata_map["channels"]) == [["x", "y"], ["x", "y", "confidence"]]
    assert b".py" not in content
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, {"clip": np.ones((20, 17, 4), np.float32)})


def test_a_reader_is_refused_unless_the_graph_is_to_take_what_it_returns():
    with pytest.raises(SkeloptError, match=r"mine.py:read, which a graph cannot hold. With --as-read"):
        TrainedModel.of([member(reading=Reading("y", reader="mine.py:read"))], "test").to_onnx()


TINY = {"skelter": {"model.width": 32, "model.layers": 1}, "stgcn": {"model.width": 8, "model.layers": 3}}
SAMPLED = [{"sampling": name} for name in SAMPLINGS] + [{"padding": "loop"}]
SAMPLED += [{"sampling": name, "test_draws": 3, "augment.crop": 0.4} for name in list(SAMPLINGS)[1:]]
# Together these have every value of each setting, and each model has its own recipe.
MIXED = zip(SHAPES, SAMPLED, cycle(NORMALIZATIONS), cycle(reversed(CONDITIONS)), cycle(["joint+bone", *CHANNELS]))
CASES = {
    **{name: {"model": name, **TINY.get(name, {})} for name in MODELS},
    **{
        shape: {"layout": SHAPES[shape], "normalization": rule, "condition": condition, "stream": stream, **sampled}
        for shape, sampled, rule, condition, stream in MIXED
    },
    "signer, turned": {"layout": SIGNER, "condition": "T1"},
    "face, aligned": {"layout": COCO17, "condition": "aligned", "normalization": "box"},
    "flat, aligned": {"layout": READINGS[1][0], "reading": READINGS[1][1], "condition": "aligned"},
    "channels": {"reading": READINGS[2][1], "condition": "T1"},
    "tutorial": {"model": f"{Path(__file__).parents[2]}/docs/tutorial/my_model.py:SmallNet"},
    "ddnet flat": {"model": "ddnet", "layout": FLAT},
    "ctrgcn on two": {"model": "ctrgcn", "layout": SHAPES["two people"]},
    "fine-tuned": {"layout": COCO17, "model_layout": KINECT25},
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_onnx_runtime_equals_predict(case):
    torch.manual_seed(0)
    assert_same_answers(member(**CASES[case]))


@pytest.mark.slow
def test_fused_members_keep_their_own_preprocessing_and_weights():
    assert_same_answers(member(), member(stream="bone", weight=3), member(model="tcn", window=24, weight=2))


OWN = """
import scipy.special, torch
class Net(torch.nn.Module):
    def __init__(self, joints, classes):
        super().__init__()
        self.gru, self.head, self.calls = torch.nn.GRU(3 * joints, 8, batch_first=True), torch.nn.Linear(8, classes), 0
    def forward(self, x):
        self.calls += 1
        y = self.head(self.gru(x.reshape(len(x), x.shape[1], -1))[0][:, -1])
        return RESULT
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("y", None),
        ("y if x.sum() > 0 else -y", "branches on a tensor's value"),
        ("torch.nn.functional.dropout(y, 0.5)", "draws random numbers"),
        ("y + torch.randn_like(y)", "draws random numbers"),
        ("y * self.calls", "does not answer as the model does"),
        ("torch.tensor(scipy.special.erf(y.detach().numpy()))", "cannot be put into an ONNX graph"),
    ],
)
def test_a_users_module_is_traced_truly_or_refused(tmp_path, result, message):
    (tmp_path / "net.py").write_text(OWN.replace("RESULT", result))
    own = member(model=f"{tmp_path}/net.py:Net")
    if message is None:
        assert_same_answers(own)
    else:
        with pytest.raises(SkeloptError, match=message):
            TrainedModel.of([own], "test").to_onnx()
