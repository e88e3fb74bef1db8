import numpy as np
import pytest
import torch
from busdata_trainers.learner import Regions
from busdata_trainers.ratnet.network import Rac, RegionAware, Replacement, SelfAttention

from busdata.priors.rectangle import Rectangle

# On 20 × 20 cells: rows 3 to 13 and columns 1 to 18; rows 5 to 9 and columns 4 to 12.
REGIONS = Regions(0.3, Rectangle(0.17, 0.06, 0.66, 0.93), Rectangle(0.26, 0.2, 0.5, 0.61))
CELL = Rectangle(0.51, 0.51, 0.52, 0.52)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count(module):
    return sum(one.numel() for one in module.parameters())


def described(rac, maps, pooling):
    """RAC in NumPy, from its description."""
    weights = {name: one.double().numpy() for name, one in rac.state_dict().items()}

    def convolve(name, cells):
        return cells @ weights[f"{name}.weight"][:, :, 0, 0].T + weights[f"{name}.bias"]

    def pool(cells):
        corners = [(y, x) for y in range(0, cells.shape[1], pooling) for x in range(0, cells.shape[2], pooling)]
        return np.stack([cells[:, y : y + pooling, x : x + pooling].max((1, 2)) for y, x in corners], 1)

    cells = maps.double().numpy().transpose(0, 2, 3, 1)
    suspicious, likely = cells[:, 3:14, 1:19], cells[:, 5:10, 4:13]
    scores = np.exp(np.einsum("nyxc,nkc->nyxk", convolve("theta", suspicious), pool(convolve("phi", likely))))
    attended = np.einsum("nyxk,nkc->nyxc", scores / scores.sum(-1, keepdims=True), pool(convolve("g", likely)))
    wide = convolve("widen", attended)
    normed = (wide - wide.mean((0, 1, 2))) / np.sqrt(wide.var((0, 1, 2)) + 1e-5)
    return (suspicious + normed * weights["norm.weight"] + weights["norm.bias"]).transpose(0, 3, 1, 2)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-11), (torch.float32, 1e-4)])
@pytest.mark.parametrize(("max_keys", "pooling"), [(4096, 2), (15, 2), (14, 3), (1, 9)])
def test_rac_equals_its_description(dtype, tolerance, max_keys, pooling):
    rac, maps = Rac(8, 20, REGIONS, max_keys).to(dtype), torch.randn(3, 8, 20, 20, dtype=dtype)
    torch.nn.init.normal_(rac.norm.weight)
    torch.nn.init.normal_(rac.norm.bias)
    np.testing.assert_allclose(rac(maps).detach(), described(rac, maps, pooling), atol=tolerance, rtol=0)


def test_the_parts_have_their_stated_parameters():
    assert count(Rac(64, 20, REGIONS, 16)) == 2 * 64**2 + 4.5 * 64
    assert count(Replacement(64, 20, REGIONS.suspicious)) == 2 * 64**2 + 3 * 64


def test_the_paste_changes_nothing_outside_the_rectangle():
    maps, crop = torch.randn(2, 4, 20, 20), torch.randn(2, 4, 11, 18)
    before, outside = maps.clone(), torch.ones(20, 20, dtype=torch.bool)
    outside[3:14, 1:19] = False
    pasted = Replacement(4, 20, REGIONS.suspicious).paste(maps, crop)
    assert torch.equal(pasted[..., outside], before[..., outside])
    assert torch.equal(pasted[..., 3:14, 1:19], crop)
    assert torch.equal(maps, before)


def test_rasab_carries_the_high_probability_region_to_the_suspicious_one_alone():
    rasab, maps = RegionAware(8, 20, REGIONS, 4096).eval(), torch.randn(1, 8, 20, 20)
    changed = maps.clone()
    changed[..., 5:10, 4:13] += 1
    reached = (rasab(maps) != rasab(changed)).any(1)[0]
    assert reached[3:14, 1:19].all()
    assert reached.sum() == 11 * 18


def test_one_cell_of_one_sample_trains_and_leaves_the_statistics_alone():
    rasab = RegionAware(8, 20, Regions(0.3, CELL, CELL), 4096)
    rasab(torch.randn(1, 8, 20, 20)).square().mean().backward()
    assert all(one.grad.isfinite().all() for one in rasab.parameters())
    assert rasab.rac.norm.running_var.tolist() == [1] * 8


def test_attention_equals_torchs_own_with_several_heads():
    torch.manual_seed(0)
    ours, theirs = SelfAttention(12, 3, 1).double(), torch.nn.MultiheadAttention(12, 3, batch_first=True).double()
    theirs.out_proj = ours.project
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias])
    cells = torch.randn(2, 3, 5, 12, dtype=torch.float64)
    torch.testing.assert_close(ours(cells).flatten(1, 2), theirs(*[cells.flatten(1, 2)] * 3)[0])


def test_reduced_keys_reach_the_last_cell_of_a_crop_that_they_do_not_divide():
    torch.manual_seed(0)
    cells = torch.randn(1, 1, 7, 8, requires_grad=True)
    SelfAttention(8, 2, 4)(cells)[0, 0, 0].square().sum().backward()
    assert cells.grad.any(3).all()
