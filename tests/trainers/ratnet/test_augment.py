import pytest
import torch
from busdata_trainers.ratnet.augment import augment, standardise, vary_greys
from busdata_trainers.ratnet.settings import paper

from busdata.priors.rectangle import Rectangle

BAND = Rectangle(0.25, 0.125, 0.5, 0.75)  # on 64 × 64: rows 16 to 31 and columns 8 to 47


def augmented(rows, columns, region=BAND, **changes):
    """Of 100 samples whose three slices are their mask."""
    torch.manual_seed(0)
    masks = torch.zeros(100, 1, 64, 64, dtype=torch.uint8)
    masks[..., rows, columns] = 1
    images, moved = augment(masks.float().expand(-1, 3, -1, -1), masks, paper().changed(changes), region)
    return masks, images, moved


@pytest.mark.parametrize("columns", [slice(8, 18), slice(24, 36), slice(38, 48)])
def test_lesions_move_but_stay_in_the_prior(columns):
    masks, _, moved = augmented(slice(19, 27), columns)
    assert moved[..., 16:32, 8:48].sum() == moved.sum()
    assert moved.sum((1, 2, 3)).min() > 40
    assert (moved != masks).flatten(1).any(1).sum() > 60


def test_without_the_prior_they_would_leave_it():
    *_, moved = augmented(slice(19, 27), slice(8, 18), Rectangle(0, 0, 1, 1))
    assert moved[..., 16:32, 8:48].sum() < 0.6 * moved.sum()


def test_a_lesion_that_sticks_out_goes_no_further():
    masks, _, moved = augmented(slice(26, 38), slice(20, 30))
    assert moved[..., 16:38, 8:48].sum() == moved.sum()
    assert (moved != masks).flatten(1).any(1).sum() > 60


def test_a_lesion_that_fills_the_prior_stays_still():
    masks, _, moved = augmented(slice(16, 32), slice(8, 48), zoom=0)
    assert torch.equal(moved, masks.float())


def test_masks_stay_on_their_images_under_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        _, images, moved = augmented(slice(19, 27), slice(24, 36), blur=0)
    assert torch.equal(images > 0.5, (moved > 0).expand(-1, 3, -1, -1))


def test_blur_touches_the_images_alone():
    masks, images, moved = augmented(slice(19, 27), slice(24, 36), mirror=0, degrees=0, zoom=0, shift=0)
    assert torch.equal(moved, masks.float())
    assert 5 < ((images - masks).abs().amax((1, 2, 3)) > 0.1).sum() < 40  # 22 are expected


def test_lesion_free_slices_move_too_and_keep_their_middle():
    torch.manual_seed(0)
    images = torch.arange(1.0, 4).view(1, 3, 1, 1).expand(50, 3, 64, 64)
    moved, masks = augment(images, torch.zeros(50, 1, 64, 64, dtype=torch.uint8), paper(), BAND)
    assert not masks.any()
    assert (moved == 0).flatten(1).any(1).sum() > 25
    assert set(map(tuple, moved[..., 32, 32].round().tolist())) == {(1, 2, 3), (3, 2, 1)}


def dark_squares(count):
    images = torch.full((count, 3, 64, 64), 160, dtype=torch.uint8)
    images[..., 24:32, 24:32] = 60
    return images


def test_at_no_strength_greys_are_only_standardised():
    standard = standardise(dark_squares(2))
    torch.testing.assert_close(torch.std_mean(standard, correction=0), (torch.tensor(1.0), torch.tensor(0.0)))
    torch.testing.assert_close(vary_greys(dark_squares(2), 0), standard, atol=1e-4, rtol=0)


def test_a_lesion_stays_dark_at_a_varied_contrast_in_slices_that_change_together():
    torch.manual_seed(0)
    varied = vary_greys(dark_squares(50), 0.5)
    contrasts = varied[:, 1, 23, 28] - varied[:, 1, 24, 28]
    assert contrasts.max() > 3 * contrasts.min() > 0
    torch.testing.assert_close(varied[:, 0], varied[:, 2])
