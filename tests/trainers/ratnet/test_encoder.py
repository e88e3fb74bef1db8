import torch
from busdata_trainers.ratnet.encoder import SelfAttention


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
