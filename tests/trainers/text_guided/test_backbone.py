import hashlib
import json
from itertools import product

import pytest
import torch
import transformers
from busdata_trainers.text_guided.backbone import USFM_SHAPE, describe_backbone, load_backbone
from busdata_trainers.text_guided.settings import paper, smoke
from busdata_trainers.text_guided.vit import Shape, ViT
from safetensors.torch import load_file, save_file
from torch.nn import functional

from busdata.errors import BusdataError
from tests.trainers.text_guided.learners import assert_same, saved


def loaded(name, size=32):
    facts = describe_backbone(smoke().changed({"backbone": str(name), "size": size}))
    vit = ViT(Shape(**facts["shape"]), size, facts["blocks"]).requires_grad_(False)
    load_backbone(vit, facts)
    return vit, facts


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("ViTForImageClassification", 48, {}),
        ("ViTModel", 32, {"qkv_bias": False}),
        ("BeitForMaskedImageModeling", 32, {"use_shared_relative_position_bias": True, "use_mask_token": True}),
        ("BeitModel", 32, {"use_relative_position_bias": True}),
        ("BeitModel", 40, {"use_absolute_position_embeddings": True, "layer_scale_init_value": 0.0}),
        ("Dinov2Model", 48, {}),
        ("Dinov2Model", 32, {"use_swiglu_ffn": True}),
        ("Dinov2WithRegistersModel", 48, {"num_register_tokens": 2}),
    ],
)
def test_our_vit_matches_transformers(tmp_path, name, size, options):
    model = saved(tmp_path, name, **options)
    assert_same(loaded(tmp_path, size)[0], model, size)


@pytest.mark.parametrize(("name", "mean"), [("facebook/dinov2-small", 0.485), ("google/vit-base-patch16-224", 0.5)])
def test_published_backbones_match_transformers(real_data, name, mean):
    vit, facts = loaded(name, 224)
    assert (len(facts["revision"]), facts["shape"]["mean"][0]) == (40, mean)
    assert_same(vit, transformers.AutoModel.from_pretrained(name).requires_grad_(False), 224, 2e-3)


def test_a_folder_gives_its_normalisation_and_licence(tmp_path):
    saved(tmp_path, "ViTModel")
    assert loaded(tmp_path)[1]["licence"] == "not stated in a model card"
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.25] * 3}))
    (tmp_path / "README.md").write_text("---\nlicense: cc-by-4.0\n---\n")
    vit, facts = loaded(tmp_path)
    assert (vit.mean.flatten().tolist(), facts["licence"], facts["revision"]) == ([0.25] * 3, "cc-by-4.0", None)


def test_a_missing_tensor_is_an_error(tmp_path):
    saved(tmp_path, "ViTModel")
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["encoder.layer.1.output.dense.bias"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(BusdataError, match=r"lacks the tensor encoder\.layer\.1\.output"):
        loaded(tmp_path)


def test_other_models_and_empty_folders_are_refused(tmp_path):
    with pytest.raises(BusdataError, match=r"Cannot load the backbone.*--set backbone=FOLDER"):
        loaded(tmp_path)
    with pytest.raises(BusdataError, match="no such folder"):
        loaded(tmp_path / "absent")
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(BusdataError, match="is a bert"):
        loaded(tmp_path)


def test_a_timm_model_is_refused(tmp_path):
    config = {"architecture": "vit_small_patch14_dinov2", "num_classes": 0, "pretrained_cfg": {"num_classes": 0}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(BusdataError, match=r"timm.*Name a ViT, a BEiT or a DINOv2 in transformers' format"):
        loaded(tmp_path)


def test_positions_that_the_config_denies_are_refused(tmp_path):
    config = saved(tmp_path, "BeitModel", use_absolute_position_embeddings=True).config
    config.use_absolute_position_embeddings = False
    config.save_pretrained(tmp_path)
    with pytest.raises(BusdataError, match=r"unknown tensor embeddings\.position_embeddings"):
        loaded(tmp_path)


def test_a_folders_file_is_not_taken_for_usfm(tmp_path):
    saved(tmp_path, "ViTModel")
    with pytest.raises(BusdataError, match="Name its folder") as refusal:
        loaded(tmp_path / "model.safetensors")
    assert str(refusal.value).endswith(f"--set backbone={tmp_path}")


TABLE = "rel_pos_bias.relative_position_bias_table"
VECTORS = "norm1.weight norm1.bias norm2.weight norm2.bias gamma_1 gamma_2 attn.q_bias attn.v_bias attn.proj.bias"
BLOCK = dict.fromkeys([*VECTORS.split(), "mlp.fc2.bias"], (768,)) | {
    "attn.qkv.weight": (2304, 768),
    "attn.proj.weight": (768, 768),
    "mlp.fc1.weight": (3072, 768),
    "mlp.fc1.bias": (3072,),
    "mlp.fc2.weight": (768, 3072),
}
SHAPES = {
    "cls_token": (1, 1, 768),
    "patch_embed.proj.weight": (768, 3, 16, 16),
    "patch_embed.proj.bias": (768,),
    TABLE: (732, 12),
    **{f"blocks.{number}.{name}": shape for number in range(12) for name, shape in BLOCK.items()},
}
OPTIONAL = {"rel_pos_bias.relative_position_index": (197, 197), "mask_token": (1, 1, 768), "norm.weight": (768,)}


def random_tensors(shapes):
    """Overlapping views of one small pool, which keeps the file small."""
    torch.manual_seed(0)
    large, small = torch.randn(10_000) / 2, torch.randn(2_400_000) / 30
    return {
        name: (large if len(shape) == 1 or name == TABLE else small)[start:][: torch.Size(shape).numel()].view(shape)
        for start, (name, shape) in enumerate(shapes.items())
    }


def loaded_usfm(path, tensors, size=224, blocks=None):
    torch.save(tensors, path)
    facts = describe_backbone(paper().changed({"backbone": str(path), "size": size, "blocks": blocks}))
    vit = ViT(USFM_SHAPE, size, facts["blocks"]).requires_grad_(False)
    load_backbone(vit, facts)
    return vit, facts


def plain_forward(weights, image):
    """BEiT from its description, one head at a time."""
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    pixels = ((image.permute(1, 2, 0) - mean) / std).permute(2, 0, 1)
    cells = list(product(range(14), repeat=2))
    patches = torch.stack([pixels[:, 16 * y : 16 * y + 16, 16 * x : 16 * x + 16].flatten() for y, x in cells])
    tokens = patches @ weights["patch_embed.proj.weight"].flatten(1).T + weights["patch_embed.proj.bias"]
    tokens = torch.cat([weights["cls_token"][0], tokens])
    rows = [[730] + [(y - v + 13) * 27 + x - u + 13 for v, u in cells] for y, x in cells]
    bias = weights[TABLE][torch.tensor([[731] + [729] * 196, *rows])]
    for number in range(12):
        own = {name: weights[f"blocks.{number}.{name}"] for name in BLOCK}
        normed = functional.layer_norm(tokens, (768,), own["norm1.weight"], own["norm1.bias"], 1e-6)
        query, key, value = (normed @ own["attn.qkv.weight"].T).chunk(3, 1)
        heads = zip(
            *(x.chunk(12, 1) for x in (query + own["attn.q_bias"], key, value + own["attn.v_bias"])), strict=True
        )
        mixed = torch.cat([(q @ k.T / 8 + bias[..., at]).softmax(1) @ v for at, (q, k, v) in enumerate(heads)], 1)
        tokens = tokens + own["gamma_1"] * (mixed @ own["attn.proj.weight"].T + own["attn.proj.bias"])
        normed = functional.layer_norm(tokens, (768,), own["norm2.weight"], own["norm2.bias"], 1e-6)
        hidden = functional.gelu(normed @ own["mlp.fc1.weight"].T + own["mlp.fc1.bias"])
        tokens = tokens + own["gamma_2"] * (hidden @ own["mlp.fc2.weight"].T + own["mlp.fc2.bias"])
        yield tokens[1:].view(1, 14, 14, 768)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "USFM_latest.pth"


def test_usfm_matches_a_plain_forward_pass_at_224(path):
    weights, image = random_tensors(SHAPES | OPTIONAL), torch.rand(3, 224, 224)
    vit, facts = loaded_usfm(path, weights)
    torch.testing.assert_close(vit(image[None]), list(plain_forward(weights, image))[9:], atol=1e-3, rtol=1e-4)
    assert (facts["sha256"], facts["licence"]) == (hashlib.sha256(path.read_bytes()).hexdigest(), "CC BY-NC 4.0")


def test_usfm_is_finite_at_256(path):
    vit, _ = loaded_usfm(path, random_tensors(SHAPES), 256)
    assert vit.offsets.shape == (31 * 31 + 3, 12)
    for tokens in vit(torch.rand(1, 3, 256, 256)):
        assert tokens.shape == (1, 16, 16, 768)
        assert tokens.isfinite().all()


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (
            {name: shape for name, shape in SHAPES.items() if name != "blocks.7.gamma_2"},
            "lacks the tensor blocks.7.gamma_2",
        ),
        (SHAPES | {"pos_embed": (1, 197, 768)}, "unknown tensor pos_embed"),
        (SHAPES | {"blocks.0.gamma_1": (1,)}, r"shape \[1\], not \[768\]"),
        (SHAPES | {TABLE: (700, 12)}, r"shape \[700, 12\]"),
    ],
)
def test_usfm_with_a_missing_unknown_or_misshapen_tensor_is_refused(path, shapes, message):
    with pytest.raises(BusdataError, match=message):
        loaded_usfm(path, random_tensors(shapes), blocks=(1, 1, 1))


def test_a_file_with_more_than_tensors_is_not_unpickled(path):
    with pytest.raises(BusdataError, match="more than named tensors"):
        loaded_usfm(path, {"model": paper()}, blocks=(1, 1, 1))


def test_without_the_file_the_paper_preset_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BusdataError, match=r"github\.com/openmedlab/USFM.*--set backbone=PATH"):
        describe_backbone(paper())
