from math import cos, exp, log, radians, sin

import pytest
import torch
from busdata_trainers.data.augment import warp
from busdata_trainers.learner import Progress
from busdata_trainers.text_guided import losses
from pytest import approx

STILL = torch.eye(3)[None]


def grid(*rows):
    return torch.tensor([[rows]], dtype=torch.float32)


def cost(logit, target):
    chance = 1 / (1 + exp(-logit))
    return -log(chance if target else 1 - chance)


LOGITS = grid([2, -1, 0], [1, 3, -2], [-3, 0.5, -4])
BOX = grid([1, 1, 0], [1, 1, 0], [0, 0, 0])
CHANCES = grid([0.9, 0.1, 0.99], [0.75, 0.25, 0.5], [0.1, 0.5, 0.0])  # the top right is confident, outside the box
BY_HAND_6 = (cost(2, 1) + sum(cost(logit, 0) for logit in (-1, 0, -2, -3, 0.5, -4))) / 7
BY_HAND_7 = (cost(2, 1) + cost(3, 1) + cost(0.5, 0)) / 3 + (cost(2, 1) + cost(3, 1) + cost(0, 0)) / 3


@pytest.mark.parametrize(("epoch", "epochs", "decay"), [(0, 200, 0.99), (199, 200, 0.999), (1, 4, 0.993), (0, 1, 0.99)])
def test_the_teachers_decay_rises_linearly_over_the_epochs(epoch, epochs, decay):
    assert losses.ramp(0.99, 0.999, Progress(epoch, epochs)) == approx(decay)


def test_equation_3_by_hand():
    found = losses.dice_focal(grid([log(3), 0]), grid([1, 0]))  # chances of 3/4 and 1/2
    assert found.item() == approx(1 - 1.5 / 2.25 + (log(4 / 3) / 16 + log(2) / 4) / 2, abs=1e-5)


def test_equation_3_is_monais():
    from monai.losses import DiceFocalLoss

    torch.manual_seed(0)
    logits, masks = 6 * torch.randn(3, 1, 16, 16), (torch.rand(3, 1, 16, 16) < 0.2).float()
    masks[0] = 0
    logits.requires_grad_()
    ours, theirs = losses.dice_focal(logits, masks).mean(), DiceFocalLoss(sigmoid=True, gamma=2)(logits, masks)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(theirs, logits))


def test_equations_4_and_5_make_a_confident_pixel_outside_its_box_background():
    foreground, background = losses.pseudo_labels(CHANCES, BOX > 0)
    assert foreground[0, 0].tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert background[0, 0].tolist() == [[0, 1, 1], [0, 0, 1], [1, 1, 1]]


def test_equation_6_ignores_doubtful_pixels_in_the_box():
    logits = LOGITS.clone().requires_grad_()
    loss = losses.confident_bce(logits, *losses.pseudo_labels(CHANCES, BOX > 0))
    loss.backward()
    assert loss.item() == approx(BY_HAND_6)
    assert logits.grad[0, 0].sign().tolist() == [[-1, 1, 1], [0, 0, 1], [1, 1, 1]]


def test_equation_6_is_zero_when_every_pixel_is_ignored():
    assert losses.confident_bce(LOGITS, *losses.pseudo_labels(0 * BOX + 0.5, BOX >= 0)).item() == 0


def test_equation_7_scores_the_maxima_of_rows_and_columns():
    assert losses.projection(LOGITS, BOX).item() == approx(BY_HAND_7)
    wide = (cost(2, 1) + cost(3, 0) + cost(0.5, 0)) / 3 + (cost(2, 1) + cost(3, 1) + cost(0, 1)) / 3
    assert losses.projection(LOGITS, grid([1, 1, 1], [0, 0, 0], [0, 0, 0])).item() == approx(wide)


def test_equation_8_adds_half_the_projection_loss():
    assert losses.weak_loss(LOGITS, CHANCES, BOX, STILL).item() == approx(BY_HAND_6 + BY_HAND_7 / 2, abs=1e-5)


@pytest.mark.parametrize("mirrored", [False, True])
def test_equation_8_follows_an_off_centre_box_through_a_flip_and_a_quarter_turn(mirrored):
    box = grid([1, 1, 0], [0, 0, 0], [0, 0, 0])
    move = torch.tensor([[[0.0, -1, 0], [-1 if mirrored else 1, 0, 0], [0, 0, 1]]])
    logits, chances = ((one.flip(3) if mirrored else one).rot90(-1, (2, 3)) for one in (LOGITS, CHANCES))
    labelled = (cost(2, 1) + sum(cost(logit, 0) for logit in (-1, 0, 1, 3, -2, -3, 0.5, -4))) / 9
    projected = (cost(2, 1) + cost(3, 0) + cost(0.5, 0)) / 3 + (cost(2, 1) + cost(3, 1) + cost(0, 0)) / 3
    assert losses.weak_loss(logits, chances, box, move).item() == approx(labelled + projected / 2, abs=1e-5)


@pytest.mark.parametrize(
    ("strong", "weak", "total"), [([1, 2, 6], [5], 3 / 4 * 3 + 1 / 4 * 0.2 * 5), ([1, 2], [], 1.5), ([], [4, 6], 1)]
)
def test_equation_9_weighs_the_samples_with_boxes(strong, weak, total):
    weight = losses.ramp(0.1, 0.5, Progress(1, 5))
    assert losses.total_loss(torch.tensor(strong), torch.tensor(weak), weight).item() == approx(total)


def disc_in_box():
    places = torch.arange(128) - 63.5
    disc = (places**2 + places[:, None] ** 2 < 40**2).float()[None, None]
    return disc, disc.amax(2, keepdim=True) * disc.amax(3, keepdim=True)


@pytest.mark.parametrize(
    "move",
    [
        [[cos(radians(15)), -sin(radians(15)), 0], [sin(radians(15)), cos(radians(15)), 0], [0, 0, 1]],
        [[1, 0, 1.3], [0, 1, 0], [0, 0, 1]],  # only a sliver of the lesion stays in the frame
    ],
)
def test_a_true_mask_has_no_projection_loss_after_a_move(move):
    (disc, box), move = disc_in_box(), torch.tensor([move])
    perfect = 20 * (2 * warp(disc, move) - 1)
    assert losses.projection(losses.moved_back(perfect, box, move), box).item() < 0.01
    assert losses.projection(perfect, (warp(box, move) > 0.5).float()).item() > 1


def test_a_mask_that_fills_the_turned_box_s_extent_is_punished():
    (_, box), angle = disc_in_box(), radians(15)
    move = torch.tensor([[[cos(angle), -sin(angle), 0], [sin(angle), cos(angle), 0], [0, 0, 1]]])
    turned = warp(box, move)
    inflated = 20 * (2 * turned.amax(2, keepdim=True) * turned.amax(3, keepdim=True) - 1)
    assert losses.projection(losses.moved_back(inflated, box, move), box).item() > 1
