"""What the model is told of each organ: the prompts, and their embeddings.

The frozen text encoder embeds every prompt once, and from then on a run has only the embeddings. The first prompt of an
organ is the one that predicts.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from busdata.errors import BusdataError
from busdata_trainers.learner import Facts
from busdata_trainers.text_guided.network import Text
from busdata_trainers.text_guided.pretrained import RANDOM, loading, located, origin, read_config
from busdata_trainers.text_guided.settings import UNTRAINED

UNTRAINED_WIDTH = 16

PROMPTS = {
    "breast": (
        "Breast ultrasound that may show a mass within glandular and fatty tissue.",
        "Sonogram of the breast with skin, fat lobules and the chest wall beneath.",
        "Breast scan in which a lesion is darker than the surrounding parenchyma.",
        "Ultrasound of breast tissue, where an oval mass has a smooth margin.",
        "Breast sonography, where an irregular mass casts an acoustic shadow.",
        "Linear probe view of the breast above the pectoral muscle and ribs.",
        "Breast ultrasound, where a cyst is anechoic with posterior enhancement.",
        "Greyscale breast image with bright ligaments between lobules of fat.",
        "Mammary ultrasound, where a tumour interrupts the layers of tissue.",
        "Breast sonogram of mixed echotexture, with ducts and fibroglandular tissue.",
    ),
    "thyroid": (
        "Thyroid ultrasound that may show a nodule within the gland.",
        "Transverse sonogram of the neck with a thyroid lobe beside the trachea.",
        "Thyroid scan with fine, even echoes beneath the strap muscles.",
        "Ultrasound of the thyroid, where a nodule has a thin dark halo.",
        "Thyroid sonography, where a solid nodule holds tiny bright calcifications.",
        "Linear probe view of the thyroid next to the carotid artery.",
        "Thyroid ultrasound, where a nodule is partly cystic and partly solid.",
        "Greyscale image of the thyroid isthmus in front of the tracheal shadow.",
        "Longitudinal view of a thyroid lobe, brighter than the nearby muscle.",
        "Neck sonogram of thyroid tissue with a coarse, uneven echotexture.",
    ),
    "liver": (
        "Liver ultrasound that may show a focal mass within the parenchyma.",
        "Abdominal sonogram of the liver above the bright line of the diaphragm.",
        "Liver scan with even echoes crossed by portal and hepatic veins.",
        "Ultrasound of the liver, where a haemangioma is bright and well defined.",
        "Hepatic sonography, where a tumour has a dark rim like a target.",
        "Curved probe view of the liver in a fan-shaped field.",
        "Liver ultrasound, where a cyst is round and free of echoes.",
        "Greyscale image of the right lobe of the liver beside the kidney.",
        "Intercostal view of the liver, with echoes that fade with depth.",
        "Hepatic sonogram of coarse tissue, where a lesion displaces the vessels.",
    ),
    "ovary": (
        "Ovarian ultrasound that may show a cystic or solid tumour.",
        "Pelvic sonogram of an ovary with small dark follicles.",
        "Ovarian scan, where a simple cyst has a thin wall and clear fluid.",
        "Ultrasound of the ovary, where a cyst is filled with faint, even echoes.",
        "Adnexal sonography, where a mass is divided by thin septa.",
        "Transvaginal view of the ovary in a wide fan-shaped field.",
        "Ovarian ultrasound, where a teratoma is bright and casts a shadow.",
        "Greyscale image of the ovary beside the uterus and loops of bowel.",
        "Pelvic view of an ovarian mass with solid parts and papillary projections.",
        "Sonogram of an enlarged ovary with mixed fluid and tissue echoes.",
    ),
}


def with_added(added: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Each organ's prompts: ours, and then the user's."""
    prompts = {}
    for organ in sorted({*PROMPTS, *added}):
        prompts[organ] = [*PROMPTS.get(organ, ()), *added.get(organ, ())]
    return prompts


def require_prompts(organs: Iterable[str], prompted: Sequence[str]) -> None:
    unknown = sorted(set(organs) - set(prompted))
    if unknown:
        raise BusdataError(
            f"There are no prompts for the organ '{unknown[0]}', only for {', '.join(prompted)}. Name one of those, or "
            f'train with a --config file that holds prompts."{unknown[0]}" = ["A sentence about its ultrasound."]'
        )


def describe_text(name: str, prompts: dict[str, list[str]]) -> Facts:
    """Find the text encoder's origin and width. `lengths` counts each prompt's tokens, by organ."""
    lengths = {}
    if name == UNTRAINED:
        for organ, sentences in prompts.items():
            lengths[organ] = [len(sentence.split()) for sentence in sentences]
        return RANDOM | {"width": UNTRAINED_WIDTH, "prompts": prompts, "lengths": lengths}

    with loading("text_encoder", name):
        width = read_config(name).get_text_config().hidden_size
        source = origin(name)
        tokenizer = _load_tokenizer(name, source["revision"])
        for organ, sentences in prompts.items():
            lengths[organ] = [len(ids) for ids in tokenizer(sentences)["input_ids"]]
    for organ in prompts:
        if max(lengths[organ]) > tokenizer.model_max_length:
            raise BusdataError(
                f"A prompt for {organ} is over the {tokenizer.model_max_length} tokens that {name} reads. Shorten it."
            )
    return source | {"width": width, "prompts": prompts, "lengths": lengths}


class PromptBank(nn.Module):
    """The prompts' token embeddings, with the organs in alphabetical order."""

    tokens: Tensor
    real: Tensor

    def __init__(self, facts: Facts) -> None:
        super().__init__()
        self.facts = facts
        self.organs = sorted(facts["prompts"])
        self.spans = {}  # of each organ: its first prompt's row, and its number of prompts
        lengths: list[int] = []
        for organ in self.organs:
            self.spans[organ] = (len(lengths), len(facts["prompts"][organ]))
            lengths.extend(facts["lengths"][organ])
        real = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
        self.register_buffer("real", real, persistent=False)
        self.register_buffer("tokens", torch.zeros(*self.real.shape, facts["width"]))

    @torch.no_grad()
    def embed(self) -> None:
        """Fill the bank from the text encoder."""
        name = self.facts["source"]
        revision = self.facts["revision"]
        if name == UNTRAINED:
            self.tokens.normal_()
            return
        with loading("text_encoder", name):
            tokenizer = _load_tokenizer(name, revision)
            encoder = _load_encoder(name, revision)
            prompts = chain.from_iterable(self.facts["prompts"][organ] for organ in self.organs)
            for row, prompt in zip(self.tokens, prompts, strict=True):
                ids = torch.tensor([tokenizer(prompt)["input_ids"]])
                row[: ids.shape[1]] = encoder(input_ids=ids).last_hidden_state[0]

    def pick(self, organs: Sequence[str], at_random: bool) -> Text:
        """Pick a prompt for each sample: any of its organ's, or else the first."""
        require_prompts(organs, self.organs)
        spans = torch.tensor([self.spans[organ] for organ in organs]).to(self.tokens.device, non_blocking=True)
        chosen, counts = spans.unbind(1)
        if at_random:
            chosen = chosen + torch.randint_like(counts, 2**31) % counts
        return Text(self.tokens[chosen], self.real[chosen])


def _load_tokenizer(name: str, revision: str | None) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(located(name), revision=revision, trust_remote_code=False)
    if set(tokenizer("ultrasound")["input_ids"]) <= set(tokenizer.all_special_ids):
        raise ValueError("its tokenizer's files are missing")  # transformers then makes up an empty one
    return tokenizer


def _load_encoder(name: str, revision: str | None) -> Any:
    """Load the text half of a model such as CLIP, the encoder of one such as T5, or else the whole."""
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
