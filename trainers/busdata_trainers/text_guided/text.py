"""The frozen text encoder embeds every prompt once. From then on a run has only the embeddings."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

import torch
from torch import Tensor, nn

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided.network import Text
from busdata_trainers.text_guided.pretrained import RANDOM, loading, located, origin, read_config
from busdata_trainers.text_guided.prompts import require_prompts
from busdata_trainers.text_guided.settings import UNTRAINED

UNTRAINED_WIDTH = 16


def describe_text(name: str, prompts: dict[str, list[str]]) -> Facts:
    """`lengths` counts each prompt's tokens, by organ."""
    if name == UNTRAINED:
        lengths = {organ: [len(prompt.split()) for prompt in own] for organ, own in prompts.items()}
        return RANDOM | {"width": UNTRAINED_WIDTH, "prompts": prompts, "lengths": lengths}
    with loading("text_encoder", name):
        width = read_config(name).get_text_config().hidden_size
        source = origin(name)
        tokenizer = _tokenizer(name, source["revision"])
        lengths = {organ: [len(ids) for ids in tokenizer(own)["input_ids"]] for organ, own in prompts.items()}
    if wordy := [organ for organ, own in lengths.items() if max(own) > tokenizer.model_max_length]:
        raise BusdataError(
            f"A prompt for {wordy[0]} is over the {tokenizer.model_max_length} tokens that {name} reads. Shorten it."
        )
    return source | {"width": width, "prompts": prompts, "lengths": lengths}


class PromptBank(nn.Module):
    """The prompts' token embeddings, with the organs in alphabetical order."""

    tokens: Tensor
    real: Tensor

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self.facts, self.organs = facts, sorted(facts["prompts"])
        counts = [len(facts["prompts"][organ]) for organ in self.organs]
        self.spans = dict(zip(self.organs, zip(accumulate([0, *counts]), counts, strict=False), strict=True))
        lengths = [length for organ in self.organs for length in facts["lengths"][organ]]
        self.register_buffer("real", torch.arange(max(lengths)) < torch.tensor(lengths)[:, None], persistent=False)
        self.register_buffer("tokens", torch.zeros(*self.real.shape, facts["width"]))

    @torch.no_grad()
    def embed(self) -> None:
        name, revision = self.facts["source"], self.facts["revision"]
        if name == UNTRAINED:
            self.tokens.normal_()
            return
        with loading("text_encoder", name):
            tokenizer, encoder = _tokenizer(name, revision), _encoder(name, revision)
            prompts = chain.from_iterable(self.facts["prompts"][organ] for organ in self.organs)
            for row, prompt in zip(self.tokens, prompts, strict=True):
                ids = torch.tensor([tokenizer(prompt)["input_ids"]])
                row[: ids.shape[1]] = encoder(input_ids=ids).last_hidden_state[0]

    def pick(self, organs: Sequence[str], at_random: bool) -> Text:
        """A prompt for each sample: any of its organ's, or else the first."""
        require_prompts(organs, self.organs)
        spans = torch.tensor([self.spans[organ] for organ in organs]).to(self.tokens.device, non_blocking=True)
        chosen, counts = spans.unbind(1)
        if at_random:
            chosen = chosen + torch.randint_like(counts, 2**31) % counts
        return Text(self.tokens[chosen], self.real[chosen])


def _tokenizer(name: str, revision: str | None) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(located(name), revision=revision, trust_remote_code=False)
    if set(tokenizer("ultrasound")["input_ids"]) <= set(tokenizer.all_special_ids):
        raise ValueError("its tokenizer's files are missing")  # transformers then makes up an empty one
    return tokenizer


def _encoder(name: str, revision: str | None) -> Any:
    """The text half of a model such as CLIP, the encoder of one such as T5, or else the whole."""
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        located(name),
        revision=revision,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
    )
    encoder = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
    used = set(encoder.parameters())
    for key, parameter in model.named_parameters():
        if key in report["missing_keys"] and parameter in used and "pooler" not in key:
            raise ValueError(f"it lacks the tensor {key}")
    return encoder.eval()
