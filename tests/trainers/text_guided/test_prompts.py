import json
import shutil
import sys
from string import ascii_lowercase

import pytest
import torch
import transformers
from busdata_trainers.text_guided.learner import TextGuidedLearner
from busdata_trainers.text_guided.prompts import PROMPTS, PromptBank, describe_text, with_added
from safetensors.torch import load_file, save_file

from busdata.errors import BusdataError
from tests.trainers.text_guided.learners import batch, learner

LAYERS = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture
def clip(tmp_path):
    """A whole CLIP, with a tokenizer of single letters, saved in tmp_path."""
    letters = [letter + end for letter in ascii_lowercase + ".,-" for end in ("", "</w>")]
    vocabulary = {token: at for at, token in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    tokenizer = transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)
    text = LAYERS | {"hidden_size": 12, "vocab_size": 60, "bos_token_id": 58, "eos_token_id": 59}
    vision = LAYERS | {"hidden_size": 8, "image_size": 32}
    torch.manual_seed(0)
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=vision)).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    return tokenizer, model


def bank(name):
    built = PromptBank(describe_text(str(name), with_added({})))
    built.embed()
    return built


def assert_embeds(name, tokenizer, encoder):
    ours = bank(name)
    tokens = tokenizer(
        [prompt for organ in sorted(PROMPTS) for prompt in PROMPTS[organ]], padding=True, return_tensors="pt"
    )
    assert torch.equal(ours.real, tokens["attention_mask"] == 1)
    torch.testing.assert_close(
        ours.tokens[ours.real], encoder(**tokens).last_hidden_state[ours.real], atol=1e-4, rtol=0
    )


def test_four_organs_have_ten_prompts_each():
    assert {organ: len(set(own)) for organ, own in PROMPTS.items()} == dict.fromkeys(
        ["breast", "thyroid", "liver", "ovary"], 10
    )


def test_clips_tokens_are_those_of_its_text_model(tmp_path, clip):
    assert_embeds(tmp_path, clip[0], transformers.CLIPTextModel.from_pretrained(tmp_path))


def test_a_folder_with_clips_text_half_in_torchs_format_serves(tmp_path, clip):
    encoder = transformers.CLIPTextModel.from_pretrained(tmp_path)
    encoder.save_pretrained(tmp_path / "half")
    clip[0].save_pretrained(tmp_path / "half")
    torch.save(load_file(tmp_path / "half/model.safetensors"), tmp_path / "half/pytorch_model.bin")
    (tmp_path / "half/model.safetensors").unlink()
    assert_embeds(tmp_path / "half", clip[0], encoder)


def test_minilm_by_name(real_data):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    assert_embeds(name, transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name))


def test_a_run_predicts_without_its_text_encoder_or_transformers(tmp_path, clip, monkeypatch):
    trained, images = learner(text_encoder=str(tmp_path)), batch(2, 0).images
    shutil.rmtree(tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", None)
    again = TextGuidedLearner(trained.settings, json.loads(json.dumps(trained.facts, sort_keys=True)))
    again.load_state_dict(trained.state_dict())
    assert torch.equal(again.logits(images, ["liver", None]), trained.logits(images, ["liver", None]))


def test_a_missing_tensor_is_never_left_random(tmp_path, clip):
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["text_model.final_layer_norm.bias"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(BusdataError, match=r"lacks the tensor .*final_layer_norm\.bias"):
        bank(tmp_path)


def test_a_missing_tokenizer_is_never_made_up(tmp_path, clip):
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(BusdataError, match=r"Cannot load the text_encoder.*--set text_encoder=FOLDER"):
        bank(tmp_path)


def test_a_prompt_is_never_cut_short(tmp_path, clip):
    with pytest.raises(BusdataError, match="prompt for liver is over the 77 tokens"):
        describe_text(str(tmp_path), with_added({"liver": ["echo " * 20]}))


def test_training_draws_every_prompt_of_the_organ_and_prediction_takes_the_first():
    prompts = learner(prompts={"kidney": ["A kidney."], "breast": ["An eleventh."]}).prompts
    for organ, rows in (("breast", range(11)), ("kidney", [11]), ("thyroid", range(32, 42))):
        drawn = prompts.pick([organ] * 300, at_random=True).tokens
        assert torch.equal(drawn.unique(dim=0), prompts.tokens[list(rows)].unique(dim=0))
        assert torch.equal(prompts.pick([organ], at_random=False).tokens[0], prompts.tokens[rows[0]])
