import json

import pytest
import transformers
from busdata_trainers.text_guided.backbone import describe_backbone, load_backbone
from busdata_trainers.text_guided.settings import smoke
from busdata_trainers.text_guided.vit import Shape, ViT
from safetensors.torch import load_file, save_file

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
