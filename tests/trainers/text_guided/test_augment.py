import torch
from busdata_trainers.data.augment import move
from busdata_trainers.text_guided.augment import box_masks, draw_moves, perturb
from busdata_trainers.text_guided.settings import paper, small


def test_boxes_become_their_union_and_padding_marks_nothing():
    boxes = torch.tensor([[[0, 0.25, 0.5, 0.5], [0.75, 0.5, 1, 1]], [[0.3, 0.3, 0.31, 0.31], [0, 0, 0, 0]]])
    assert box_masks(boxes, 4)[:, 0].tolist() == [
        [[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1], [0, 0, 0, 1]],
        [[0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
    ]


def test_the_paper_flips_both_ways_and_turns_by_15_degrees_at_one_scale():
    torch.manual_seed(0)
    linear = draw_moves(torch.tensor([0.1, 0.1, 0.3, 0.3]).repeat(500, 1, 1), paper())[:, :2, :2]
    torch.testing.assert_close(linear.det().abs(), torch.ones(500))
    assert len(linear.diagonal(dim1=1, dim2=2).sign().unique(dim=0)) == 4
    assert 14.5 < linear[:, 1, 0].asin().rad2deg().max() <= 15


def test_a_zoom_keeps_the_lesion_in_view():
    torch.manual_seed(0)
    settings = small().changed({"zoom": (3, 3), "aspect": 1, "shift": 0})
    moves = draw_moves(torch.tensor([0.15, 0.2, 0.35, 0.8]).repeat(200, 1, 1), settings)
    assert move(torch.tensor([[[-0.5, 0.0]]]), moves).abs().max() < 0.6
    torch.testing.assert_close(moves[:, :2, :2].det().abs(), torch.full((200,), 3 * 0.9 / 0.6))


def test_perturbations_stay_grey_levels_and_spare_few_samples():
    torch.manual_seed(0)
    levels = torch.randint(256, (200, 1, 16, 16)).float()
    changed = perturb(levels)
    assert 0 <= changed.min() <= changed.max() <= 255
    assert 0.88 < ((changed - levels).abs().amax((1, 2, 3)) > 0.01).float().mean() < 0.99  # 15 in 16
