from dataclasses import replace

import pytest
import torch
from busdata_trainers.engine.hardware import Hardware
from busdata_trainers.engine.trainer import Trainer
from busdata_trainers.learner import Progress
from busdata_trainers.text_guided.channels import three_channels
from pytest import approx

from busdata.errors import BusdataError
from tests.trainers.text_guided.learners import assert_same, batch, learner, saved

WARM_UP, LAST = Progress(0, 2), Progress(1, 2)
HEAD = {"scales", "adapter", "fusions", "decoder"}


def terms(model, samples, progress=LAST):
    torch.manual_seed(1)
    return model(samples, progress)


def inputs_of(network):
    calls = []
    network.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    return calls


@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        ({}, HEAD | {"backbone.patches"}),
        ({"ablation": "R1"}, {"scales", "decoder"}),
        ({"tune_patches": False, "tune_blocks": 1}, HEAD | {"backbone.blocks.2"}),
    ],
)
def test_only_the_stated_parameters_get_gradients(changes, parts):
    model = learner(**changes)
    terms(model, batch(2, 2))["loss"].backward()
    named = dict(model.named_parameters())
    stated = {name for name in named if name.startswith(tuple(f"pair.student.{part}." for part in parts))}
    assert {name for name, weight in named.items() if weight.grad is not None} == stated
    assert all(named[name].grad.any() for name in stated if not name.endswith("key.bias"))  # softmax ignores that
    rates = {weight: rate for weights, rate in model.learning_rates() for weight in weights}
    assert rates == {named[name]: 1e-3 if "backbone" in name else 1e-2 for name in stated}


@pytest.mark.parametrize("progress", [WARM_UP, LAST])
@pytest.mark.parametrize(("strong", "weak"), [(3, 0), (0, 3), (1, 3)])
def test_any_batch_trains_under_bfloat16_and_the_teacher_sees_only_boxes(strong, weak, progress):
    model = learner()
    taught = inputs_of(model.pair.teacher)
    with torch.autocast("cpu", torch.bfloat16):
        found = terms(model, batch(strong, weak), progress)
    found["loss"].backward()
    active = weak > 0 and progress is LAST
    assert [len(images) for images, _ in taught] == [weak] * active
    assert (found["strong"] > 0, found["weak"] > 0) == (strong > 0, active)
    assert found["loss"].item() == approx(found["strong"].item() + 0.5 * found["weak"].item())
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)


def test_teacher_and_student_share_a_move_and_a_prompt_but_not_the_noise(monkeypatch):
    monkeypatch.setattr("busdata_trainers.text_guided.learner.perturb", lambda levels: 255 - levels)
    model = learner()
    studied, taught = inputs_of(model.pair.student), inputs_of(model.pair.teacher)
    terms(model, batch(1, 3))
    (seen, text), (clean, teachers_text) = studied[0], taught[0]
    torch.testing.assert_close(seen[1:], three_channels(255 - (255 * clean[:, :1]).round()), atol=0.03, rtol=0)
    assert seen[0, 0].min() == 0 and seen[0, 0].max() < 200 / 255  # the sample with a mask is only moved
    assert torch.equal(text.tokens[1:], teachers_text.tokens)
    assert [one.storage_offset() for one in (clean, *teachers_text)] == [0, 0, 0]  # or compiling would repeat


def test_a_new_run_starts_both_networks_from_the_pretrained_weights(tmp_path):
    pretrained = saved(tmp_path, "ViTModel")
    pair = learner(backbone=str(tmp_path), size=32, tune_blocks=1).pair
    assert_same(pair.student.backbone, pretrained, 32)
    torch.testing.assert_close(pair.teacher.state_dict(), pair.student.state_dict(), rtol=0, atol=0)


def test_the_teachers_confidence_is_a_chance_and_not_a_logit():
    def weak_term(logit):
        model = learner()
        model.pair.teacher.register_forward_hook(lambda _, __, logits: torch.full_like(logits, logit))
        return terms(model, batch(0, 2))["weak"].item()

    assert weak_term(0.9) == weak_term(0) < weak_term(1.2)  # chances of 0.71, 0.5 and 0.77


def test_the_weak_weight_rises_with_the_epoch():
    found = terms(learner(), batch(1, 3), Progress(1, 5))
    assert found["weak"] > 0
    assert found["loss"].item() == approx(found["strong"].item() + 0.2 * found["weak"].item())


def test_training_varies_the_prompt():
    model = learner()
    studied = inputs_of(model.pair.student)
    for _ in range(3):
        model(batch(2, 0), WARM_UP)  # both are of the breast
    assert len(torch.cat([text.tokens for _, text in studied]).unique(dim=0)) > 1


def test_a_mask_behind_a_box_does_not_reach_the_loss():
    model, hidden = learner(), batch(1, 3)
    assert terms(model, hidden) == terms(model, replace(hidden, masks=batch(4, 0).masks))


def test_the_teacher_is_a_moving_average_that_shares_the_frozen_weights():
    model = learner(ema=(0.99, 0.999))
    student, teacher = model.pair.student, model.pair.teacher
    before = teacher.backbone.patches.weight.clone()
    student.backbone.patches.weight.data += 1
    model.after_step(Progress(1, 4))
    torch.testing.assert_close(teacher.backbone.patches.weight, before + 0.007)
    assert teacher.backbone.blocks[0].qkv.weight is student.backbone.blocks[0].qkv.weight
    kept = {name for name in model.state_dict() if name.startswith("pair.teacher.backbone")}
    assert kept == {"pair.teacher.backbone.patches.weight", "pair.teacher.backbone.patches.bias"}


def test_prediction_is_deterministic_and_follows_the_organ():
    model, images = learner(), batch(1, 0).images
    state = torch.get_rng_state()
    breast, again, unnamed, liver = (model.logits(images, [organ]) for organ in ("breast", "breast", None, "liver"))
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(breast, again) and torch.equal(breast, unnamed) and not torch.equal(breast, liver)
    with pytest.raises(BusdataError, match="no prompts for the organ 'kidney', only for breast, liver, ovary, thyroid"):
        model.logits(images, ["kidney"])


def test_the_predictor_may_be_the_teacher_with_the_mirror_image():
    model, images = learner(predictor="teacher", mirror_average=True, channels=False), batch(1, 0).images
    studied = inputs_of(model.pair.student)
    torch.testing.assert_close(model.logits(images.flip(3), [None]).flip(3), model.logits(images, [None]))
    assert not studied


def test_it_learns_to_find_a_lesion_from_mixed_batches():
    trainer = Trainer(learner(size=32), Hardware(torch.device("cpu"), False))
    for step in range(60):
        trainer.step([batch(2, 2, 32)], Progress(step // 40, 2), step)
    truth = batch(4, 0, 32)
    found = trainer.logits(truth) > 0
    assert 2 * (found * truth.masks).sum() / (found.sum() + truth.masks.sum()) > 0.7
