import torch
from busdata_trainers.ratnet.greys import standardise, vary_greys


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
