import torch
from busdata_trainers.text_guided.backbone import USFM_SHAPE
from busdata_trainers.text_guided.network import CrossAttention, Decoder, Network, Text
from busdata_trainers.text_guided.settings import paper
from torch import nn


def test_the_papers_three_scales():
    with torch.device("meta"):
        network = Network(paper(), USFM_SHAPE, (10, 11, 12), 512)
        tapped = network.backbone(torch.zeros(1, 3, 256, 256))
        shapes = [scale(tokens).shape[1:] for scale, tokens in zip(network.scales, tapped, strict=True)]
    assert shapes == [(256, 64, 64), (256, 32, 32), (256, 16, 16)]


def test_equation_1_is_torchs_attention_without_the_padding():
    torch.manual_seed(0)
    ours, theirs = CrossAttention(16), nn.MultiheadAttention(16, 8, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias])
    theirs.out_proj = ours.out
    features, tokens = torch.randn(1, 16, 3, 5), torch.randn(1, 6, 16)
    pixels, words = ours.enter(features.permute(0, 2, 3, 1).reshape(1, 15, 16)), ours.text(tokens[:, :4])
    pixels = ours.norm1(pixels + theirs(pixels, words, words)[0])
    expected = ours.leave(ours.norm2(pixels + ours.feed(pixels))).mT.reshape(1, 16, 3, 5)
    torch.testing.assert_close(ours(features, Text(tokens, torch.arange(6)[None] < 4)), expected)


def test_open_gates_pass_the_finest_scale_and_shut_ones_the_coarsest():
    torch.manual_seed(0)
    decoder, scales = Decoder(8), [torch.randn(1, 8, side, side, requires_grad=True) for side in (8, 4, 2)]
    for bias, expected in ((200, [True, False, False]), (-200, [False, False, True])):
        for gate in decoder.gates:
            nn.init.constant_(gate.bias, bias)
        assert [bool(own.any()) for own in torch.autograd.grad(decoder(scales).sum(), scales)] == expected
