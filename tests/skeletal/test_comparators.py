"""The comparators' losses against their equations on worked cases, their views, and the protocols that judge them."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.neighbors import KNeighborsClassifier

from orchestrator import SkeloptError, export, sweep
from skeletal.methods import momentum as moco
from skeletal.methods.aimclr import divergence, without_salient
from skeletal.methods.crossclr import guided_loss
from skeletal.methods.longt_gan import discriminator_loss
from skeletal.methods.losses import reversed_gradient
from skeletal.methods.ms2l import paired_contrast
from skeletal.methods.pcrp import prototype_loss, temperatures
from skeletal.methods.probing import Probed, neighbour_logits
from skeletal.training.feed import training_side
from skeletal.training.member import initial_method
from skeletal.training.pack import Pack
from skeletal.transforms import views
from tests.skeletal.helpers import CPU, POSITIONS, WINDOWS
from tests.skeletal.test_skelter import small

X, KEYS, LAYOUT = torch.tensor(POSITIONS[:64]), torch.arange(64), WINDOWS.layout
RAMP = torch.arange(12.0)[None, :, None, None].expand(64, 12, 1, 3)


def log_sum(*values):
    return math.log(sum(map(math.exp, values)))


def started(model, **values):
    method = initial_method(one := small(model=model, **values), WINDOWS)
    return method, next(training_side(method, one, WINDOWS, CPU))


def test_crossclrs_guided_loss():
    # The other stream's nearest key is the second: it and its product are positives beside the query's own key.
    own, other = torch.tensor([[0.5, 0.2, -0.4]]), torch.tensor([[0.9, 0.1, 0.5]])
    expected = log_sum(1, 0.4, -0.8, 0.04, -0.4) - (1 - 0.8 - 0.4) / 3
    assert guided_loss(own, other, 0.5) == pytest.approx(expected)


def test_aimclrs_divergence_teaches_one_way():
    taught, teaching = (torch.tensor([row]).log().requires_grad_() for row in ([0.5, 0.5], [0.25, 0.75]))
    assert divergence(teaching, taught, 1).item() == pytest.approx(-0.5 * math.log(0.25 * 0.75))
    divergence(taught, teaching, 1).backward()
    assert teaching.grad is None and taught.grad[0].tolist() == pytest.approx([0.25, -0.25])


def test_simam_drops_what_stands_out_and_keeps_the_scale():
    # The 9 has an energy of 49 / (4 x 8) + 0.5, for an attention of 0.88; the ones have 0.63.
    features = torch.tensor([9.0, 1, 1, 1, 1, 1, 1, 1]).view(1, 1, 8, 1)
    assert without_salient(features).flatten().tolist() == pytest.approx([0, *[8 / 7] * 7])


def test_ms2ls_contrast():
    first, second = torch.tensor([[2.0, 0], [0, 1]]), torch.tensor([[1.0, 0], [0, 3]])
    assert paired_contrast(first, second, 0.5) == pytest.approx(log_sum(2, 0, 0, -2) - 2)


def test_pcrps_loss_counts_the_batchs_centres_and_only_so_many_more(monkeypatch):
    monkeypatch.setattr("skeletal.methods.pcrp.FURTHER_CENTRES", 1)
    centres = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1], [0, 0]])
    features, draws = torch.tensor([[1.0, 0], [1, 0], [0, 1]]), torch.tensor([0.1, 0.2, 0.9, 0.5, 0])
    found = prototype_loss(features, centres, torch.tensor([0.5, 1, 1, 1, 1]), draws)
    assert found == pytest.approx((2 * (log_sum(2, 2, 0, 0) - 2) + log_sum(0, 0, 1, -1) - 1) / 3)


def test_pcrps_temperatures_follow_each_clusters_spread():
    found = temperatures(np.array([1, 1, 1, 1, 3, 3, 0]), np.array([0, 0, 1, 1, 2, 2, 3]), 4, 0.2)
    np.testing.assert_allclose(found, [0.1, 0.1, 0.3, 0.3], rtol=1e-6)


def test_pcrps_error_is_a_poses_sum_against_the_reversed_window():
    method, batch = started("pcrp")
    with torch.no_grad():
        method.output.weight.zero_(), method.output.bias.fill_(9)
    assert method(batch)["error"].item() == pytest.approx(60 * (9 - batch.shown.mean().item()))


def test_pcrp_takes_more_clusters_than_there_are_windows():
    method, batch = started("pcrp", **{"model.clusters": 500})
    with torch.no_grad():
        method.between_epochs([batch], 0)
    assert method.centres.any(1).sum() == 3 * len(batch.labels)
    method(batch)["loss"].backward()
    assert all(weight.grad.isfinite().all() for weight in method.model.parameters())


def test_the_discriminators_loss():
    real, rebuilt, invented = torch.tensor([0.8, 0.3, 0.6]).logit()[:, None]
    expected = -math.log(0.8) - math.log(0.7) - 0.1 * math.log(0.4)
    assert discriminator_loss(real, rebuilt, invented) == pytest.approx(expected)


def test_the_adversary_trains_the_decoder_against_it_and_never_the_encoder():
    x = torch.tensor(3.0, requires_grad=True)
    (passed := reversed_gradient(x, 0.1)).backward()
    assert (passed.item(), x.grad.item()) == (3, pytest.approx(-0.1))
    method, batch = started("longt-gan")
    method(batch)["discriminator"].backward()
    reached = {name.split(".")[0] for name, one in method.named_parameters() if one.grad is not None and one.grad.any()}
    assert reached == {"decoder", "output", "discriminator", "verdict"}


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(("model", "method"), [("pc", "pc"), ("pcrp", "pcrp"), ("as-cal", "pc")])
def test_the_blind_decoder_learns_unless_it_is_fixed(model, method, fixed):
    module, batch = started(model, method=method, **{"method.fixed_decoder": fixed})
    module(batch)["loss"].backward()
    learns = {
        name.removeprefix("model.").split(".")[0] for name, one in module.named_parameters() if one.grad is not None
    }
    assert learns & {"decoder", "output"} == ({"output"} if fixed else {"decoder", "output"})


def test_a_teacher_follows_slowly_and_queues_its_keys():
    method, batch = started("aimclr", **{"model.momentum": 0.75})
    teacher, queue = method.teacher, method.teacher.queue.clone()
    with torch.no_grad():
        method.model.norm.bias.fill_(4)
    keys, before = teacher.keys(method.model, batch.windows[:5])
    assert (teacher.key_encoder.norm.bias == 1).all()
    assert torch.equal(before, queue) and torch.equal(teacher.queue, torch.cat([keys, queue[:-5]]))


def test_isc_sets_each_encoder_against_the_others_keys():
    method, batch = started("isc")
    seen, sound = [], moco.similarities
    queues = [one.queue.clone() for one in (method.partners_teacher, method.teacher)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moco, "similarities", lambda *given: seen.append(given) or sound(*given))
        loss = method(batch)["loss"]
    assert all(torch.equal(given[2], queue) for given, queue in zip(seen, queues, strict=True))
    assert torch.autograd.grad(seen[0][0].sum(), method.partner.norm.weight, allow_unused=True) == (None,)
    logits = [sound(*given) / 0.07 for given in seen]
    assert loss.item() == pytest.approx(sum((one.logsumexp(1) - one[:, 0]).mean().item() for one in logits), 1e-5)


@pytest.mark.parametrize("model", ["crossclr", "aimclr"])
def test_the_loss_changes_at_its_step(model):
    losses = []
    for progress in (0, 0.49, 0.5, 1):
        method, batch = started(model, dropout=0)
        losses.append(method(replace(batch, progress=torch.tensor(progress)))["loss"].item())
    assert losses[0] == losses[1] != losses[2] == losses[3]


def test_the_views_move_frames_as_they_say():
    shifts = views.shifted(RAMP, KEYS)[:, :, 0, 0].tolist()
    assert [1, 0, *range(10)] in shifts and [*range(2, 12), 11, 10] in shifts and len(set(map(tuple, shifts))) == 5
    mixed, order = views.shuffled(RAMP, KEYS)
    assert torch.equal(mixed[:, ::4, 0, 0].long(), 4 * torch.tensor(views.ORDERS)[order]) and len(order.unique()) == 6
    crops = views.cropped(RAMP, KEYS)[:, :, 0, 0]
    assert crops.min() >= 0 and crops.max() <= 11 and 0.5 <= crops.diff().min() < 0.6 < 0.9 < crops.diff().max() <= 1
    torch.testing.assert_close(views.blurred(torch.ones_like(RAMP), KEYS), torch.ones_like(RAMP))


def test_whole_limbs_go_missing_after_the_first_frame():
    kept = views.without_parts(torch.ones_like(X), KEYS, LAYOUT)[..., 0]
    assert kept[:, 0].all() and 0.35 < kept[:, 1:].mean() < 0.65
    assert all((kept[:, 1:, limb] == kept[:, 1:2, limb[:1]]).all() for limb in LAYOUT.limbs.values())


@pytest.mark.parametrize("view", [views.plain_view, views.extreme_view, views.jittered_view])
def test_a_view_gives_2d_data_no_depth(view):
    found = view(X * torch.tensor([1, 0, 1]), KEYS, replace(LAYOUT, flat=True))
    assert found.any() and not found[..., 1].any()


def test_the_neighbour_is_scikit_learns():
    generator = torch.Generator().manual_seed(0)
    known, asked, labels = *torch.randn(2, 50, 6, generator=generator), torch.arange(50) % 4
    expected = KNeighborsClassifier(1, metric="cosine").fit(known, labels).predict(asked)
    assert neighbour_logits(asked, moco.unit(known), labels, 5).argmax(1).tolist() == expected.tolist()


ENCODER = {"dataset": "synthetic", "model": "conv1d", "model.width": 8, "method": "pc", "window": 16, "folds": 2}
ENCODER |= {"steps": 3, "precision": "fp32", "probe_steps": 60, "probe_lr": 0.01}


def judged(folder, grid, **study):
    study = {"settings": {k: v for k, v in ENCODER.items() if k not in grid}, "grid": grid, **study}
    results = sweep(study, out=folder, in_process=True, mlflow=False, quiet=True)
    assert results.complete
    return results


def test_every_protocol_judges_one_training_with_its_own_labels(tmp_path, monkeypatch):
    trained, fitted, train, fit = [], [], Pack.train, Probed.fit

    def training(pack, trials, *given, **named):
        trained.extend((one.settings["method"], len(one.fold.train)) for one in trials)
        return train(pack, trials, *given, **named)

    def fitting(method, labelled, by_neighbour=False):
        labelled = list(labelled)
        fitted.append((by_neighbour, sum(len(labels) for _, labels in labelled)))
        fit(method, labelled, by_neighbour)

    monkeypatch.setattr(Pack, "train", training)
    monkeypatch.setattr(Probed, "fit", fitting)
    grid = {"probe": ["linear", "neighbour", "fine-tune"], "label_share": [1, 0.1]}
    at_once = judged(tmp_path / "a", grid).summary()
    whole = [count for method, count in trained if method == "pc"]
    tuned = sorted(count for method, count in trained if method == "supervised")
    assert len(whole) == 2 and tuned[2:] == sorted(whole) and max(tuned[:2]) < min(whole) / 5
    assert set(fitted) == {(by_neighbour, count) for by_neighbour in (False, True) for count in tuned}
    assert at_once["mean"].nunique() > 3 and at_once["mean"].min() > 0.2
    judged(tmp_path / "b", {"probe": ["neighbour"]})
    trained.clear()
    assert judged(tmp_path / "b", grid).summary()["mean"].tolist() == at_once["mean"].tolist()
    assert "pc" not in dict(trained)


def test_a_classifier_that_sees_turned_clips_survives_them(tmp_path):
    upright, turned = judged(tmp_path, {"probe_on": [None, "ROT"]}, test_sets=["ROT"]).summary()["mean"]
    assert turned > upright + 0.05


def test_fine_tuning_takes_one_corruption(tmp_path):
    with pytest.raises(SkeloptError, match="not both"):
        judged(tmp_path, {"probe": ["fine-tune"], "probe_on": ["ROT"], "corruption": ["GN"]})


def test_an_export_never_holds_another_classifier_than_it_says(tmp_path):
    with pytest.raises(SkeloptError, match="usual linear classifier"):
        export({"settings": ENCODER | {"probe": "neighbour"}}, tmp_path / "m.safetensors", out=tmp_path)
