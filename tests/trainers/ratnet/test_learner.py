import itertools
import json
import math
from dataclasses import asdict

import pytest
import torch
from busdata_trainers.data.batches import Batch
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Progress, Regions, Study
from busdata_trainers.ratnet.learner import RatNetLearner, dice_loss, losses
from busdata_trainers.ratnet.settings import paper, smoke
from torch._subclasses import FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel

from busdata.errors import BusdataError
from busdata.priors.rectangle import Rectangle

PAPERS = Regions(0.3, Rectangle(0.2, 0.02, 0.44, 0.98), Rectangle(0.25, 0.22, 0.38, 0.75))
WIDE = Regions(0.3, Rectangle(0.1, 0, 0.9, 1), Rectangle(0.1, 0.1, 0.8, 0.9))
CELL = Regions(0.3, *[Rectangle(0.3, 0.3, 0.31, 0.31)] * 2)
START = Progress(0, 1)
SWITCHES = [
    {"rasab": rasab, "encoder_rac": encoder_rac, "head": head}
    for rasab, encoder_rac, head in itertools.product((True, False), (True, False), ("decoder", "segformer"))
]


def build(settings, regions=PAPERS):
    torch.manual_seed(0)
    return RatNetLearner(settings, {"prior": asdict(regions)})


def batch(count, size):
    masks = torch.zeros(count, 1, size, size, dtype=torch.uint8)
    masks[..., size // 4 : size // 3, size // 3 : size // 2] = 1
    images = torch.randint(100, 200, (count, 3, size, size), dtype=torch.uint8) - 80 * masks
    return Batch(images, masks, torch.zeros(count, 1, 4), (None,) * count, count)


@pytest.mark.parametrize(
    ("changes", "parameters"),
    [
        ({"head": "segformer", "rasab": False, "encoder_rac": False}, 63_993_793),
        ({"rasab": False, "encoder_rac": False}, 62_514_721),
        ({"encoder_rac": False}, 64_066_833),
        ({}, 65_614_609),
    ],
)
def test_parameter_counts(changes, parameters):
    with torch.device("meta"):
        assert build(paper().changed(changes)).parameter_count() == parameters


@pytest.mark.parametrize("changes", [*SWITCHES, {"network": "unet"}], ids=str)
def test_every_parameter_gets_a_gradient_through_fused_attention(changes):
    learner = build(smoke().changed(changes | {"size": 128}), WIDE)
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        learner(batch(2, 128), START)["loss"].backward()
    assert [name for name, one in learner.named_parameters() if one.grad is None] == []
    # A softmax or a batch norm may cancel a bias.
    assert [name for name, one in learner.named_parameters() if "weight" in name and not one.grad.any()] == []


@pytest.mark.parametrize("changes", [{}, {"head": "segformer"}, {"network": "unet"}], ids=str)
def test_one_sample_of_the_least_size_with_a_one_cell_prior_under_bfloat16(changes):
    learner = build(smoke().changed(changes | {"size": 32}), CELL)
    with torch.autocast("cpu", torch.bfloat16):
        learner(batch(1, 32), START)["loss"].backward()
    assert all(one.grad.isfinite().all() for one in learner.parameters())


def test_the_paper_preset_takes_finite_steps_at_its_size():
    learner = build(paper().changed({"batch_size": 1}))
    trainer, before = Trainer(learner, Hardware(torch.device("cpu"), False)), learner.network.stem[0][0].weight.clone()
    assert all(0 < trainer.step([batch(1, 384)], START, step)["loss"] < 2 for step in range(2))
    assert trainer.is_finite()
    assert not torch.equal(learner.network.stem[0][0].weight, before)


def test_a_step_never_looks_at_its_data():
    """Which would make a GPU's host wait. Fake tensors have no values to look at."""
    with FakeTensorMode():
        assert build(smoke())(batch(2, 64), START)["loss"].shape == ()


def test_logits_ignore_gain_and_the_other_samples_and_survive_a_blank_slice():
    learner, images = build(smoke()).eval(), batch(1, 64).images // 2
    together = learner.logits(torch.cat([images, 2 * images + 20, 0 * images]), [None] * 3)
    torch.testing.assert_close(together[:2], learner.logits(images, [None]).expand(2, -1, -1, -1))
    assert together.isfinite().all()


def test_the_prior_is_asked_for_at_the_threshold_and_only_where_it_is_used():
    asked = []

    def describe(**changes):
        study = Study(None, lambda threshold: asked.append(threshold) or PAPERS)
        return json.loads(json.dumps(RatNetLearner.describe(smoke().changed(changes), study)))

    assert RatNetLearner(smoke(), describe()).regions == PAPERS
    assert describe(threshold=0.5, rasab=False)
    assert describe(network="unet") == describe(rasab=False, encoder_rac=False) == {}
    assert asked == [None, 0.5]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size": 100}, "multiple of 32"),
        ({"widths": [8, 8, 15, 16]}, "multiple of heads"),
        ({"threshold": 1}, "threshold cannot be 1"),
        ({"network": "unet", "threshold": 0.2}, "uses no prior"),
    ],
)
def test_settings_that_cannot_work_are_refused(changes, cause):
    with pytest.raises(BusdataError, match=cause):
        smoke().changed(changes)


def squares(*sides):
    """On 32 × 32 pixels, where the smoothing is one pixel."""
    masks = torch.zeros(len(sides), 1, 32, 32)
    for mask, side in zip(masks, sides, strict=True):
        mask[:, :side, :side] = 1
    return masks


def test_a_case_worked_out_on_paper():
    """Chances of a half: 512 pixels are found in each slice, and the two lesions share those of the third."""
    found = {name: term.item() for name, term in losses(torch.zeros(3, 1, 32, 32), squares(10, 4, 0)).items()}
    missing = 1 - (101 / (512 + 256 + 100 + 1) + 17 / (512 + 256 + 16 + 1)) / 2
    assert found == pytest.approx({"bce": math.log(2), "soft_dice": missing, "loss": (math.log(2) + missing) / 2})


def test_a_missed_small_lesion_costs_about_as_much_as_a_large_one():
    assert dice_loss(squares(20, 4), squares(20, 4)) == pytest.approx(0, abs=1e-6)
    assert dice_loss(squares(20, 0), squares(20, 4)) == pytest.approx(16 / 17 / 2)
    assert dice_loss(squares(0, 4), squares(20, 4)) == pytest.approx(400 / 401 / 2)


def test_a_false_alarm_on_a_lesion_free_slice_teaches_like_one_beside_a_lesion():
    logits = 20 * squares(10, 0) - 10
    logits[:, 0, 20:, 20:] = 0
    losses(logits.requires_grad_(), squares(10, 0))["soft_dice"].backward()
    assert logits.grad[1, 0, 25, 25] == logits.grad[0, 0, 25, 25] > 1e-4


def test_a_batch_without_any_lesion_still_teaches():
    logits = torch.zeros(2, 1, 32, 32, requires_grad=True)
    losses(logits, squares(0, 0))["loss"].backward()
    assert (logits.grad > 0).all()
