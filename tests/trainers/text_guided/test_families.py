import json

import pytest
import torch
import transformers
from busdata_trainers.text_guided.backbone import describe_backbone, load_backbone
from busdata_trainers.text_guided.settings import smoke
from busdata_trainers.text_guided.vit import Shape, ViT
from safetensors.torch import load_file, save_file

from busdata.errors import BusdataError

SIZES = {"hidden_size": 24, "num_hidden_layers": 3, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}


def saved(folder, name, **options):
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**SIZES, intermediate_size=40, **options)).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(std=0.3)
    model.save_pretrained(folder)
    return model


def loaded(name, size=32):
    facts = describe_backbone(smoke().changed({"backbone": str(name), "size": size}))
    vit = ViT(Shape(**facts["shape"]), size, facts["blocks"]).requires_grad_(False)
    load_backbone(vit, facts)
    return vit, facts


def assert_same(vit, model, size, tolerance=1e-4):
    images = torch.rand(2, 3, size, size)
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    states = model.base_model((images - vit.mean) / vit.std, output_hidden_states=True, **options).hidden_states
    theirs = [state[:, -(vit.grid**2) :] for state in states[-3:]]
    torch.testing.assert_close([own.flatten(1, 2) for own in vit(images)], theirs, atol=tolerance, rtol=tolerance)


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
