import math

import pytest
import torch
from busdata_trainers.ratnet.loss import dice_loss, losses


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
