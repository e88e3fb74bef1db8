"""The text-guided model's settings and presets."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, StringConstraints, model_validator

from busdata.errors import BusdataError
from busdata_trainers.settings import Settings

UNTRAINED = "untrained"  # in place of a backbone or a text encoder: small and random
HEADS = GROUPS = 8  # of the cross-attention, and of the decoder's GroupNorm

Share = Annotated[float, Field(ge=0, le=1)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

SWITCHES = ("channels", "supporting", "text", "weak")
TABLE_3 = {  # the paper's ablations: the switches that are on in each
    "R1": (),
    "R2": ("channels",),
    "R3": ("channels", "text"),
    "R4": ("channels", "supporting"),
    "R5": ("channels", "supporting", "text"),
    "R6": SWITCHES,
}


class TextGuidedSettings(Settings):
    """The defaults are the paper's."""

    backbone: Words = "USFM_latest.pth"  # USFM's file, or a Hugging Face name or folder
    text_encoder: Words = "openai/clip-vit-base-patch16"
    blocks: tuple[PositiveInt, PositiveInt, PositiveInt] | None = None  # finest scale first; by default the last three
    width: int = Field(default=256, ge=GROUPS, multiple_of=GROUPS)
    tune_patches: bool = True  # train the patch embedding
    tune_blocks: int = Field(default=0, ge=0)  # and so many of the last blocks in use
    backbone_learning_rate: float = Field(default=1e-5, gt=0)

    channels: bool = True  # original, stretched and CLAHE, or else grey three times
    supporting: bool = True  # train on other organs too
    text: bool = True
    weak: bool = True  # train on boxes too
    box_share: float = Field(default=0, ge=0, lt=1)  # of the training masks, reduced to boxes

    organ: Words = "breast"  # the one of interest, and that of a sample with none
    prompts: dict[Words, Annotated[list[Words], Field(min_length=1)]] = Field(default_factory=dict)  # added to ours

    ema: tuple[Share, Share] = (0.99, 0.999)  # the teacher's decay in the first and the last epoch
    weak_weight: tuple[PositiveFloat, PositiveFloat] = (0.1, 0.5)  # likewise
    weak_after_epochs: int = Field(default=5, ge=0)

    upend: bool = True  # flip top and bottom, as well as left and right
    zoom: tuple[PositiveFloat, PositiveFloat] = (1, 1)  # about the lesion
    aspect: float = Field(default=1, ge=1)  # the most by which either axis is stretched against the other
    shift: float = Field(default=0, ge=0, le=0.5)  # as a share of the frame
    perturb_strong: bool = False  # noise, blur and gamma for samples with masks too

    predictor: Literal["student", "teacher"] = "student"
    mirror_average: bool = False  # predict the mirror image too

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.zoom[0] > self.zoom[1]:
            raise ValueError("zoom must run from the smaller factor to the larger")
        return self

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with `changes`, in which `ablation` is short for the switches of one row of Table 3."""
        others = dict(changes)
        switches = {}
        if "ablation" in others:
            switches = _ablation_switches(str(others.pop("ablation")))
        return super().changed(switches | others)


def _ablation_switches(row: str) -> dict[str, bool]:
    if row not in TABLE_3:
        raise BusdataError(f"There is no ablation '{row}'. Choose from {', '.join(TABLE_3)}.")
    switches = {switch: switch in TABLE_3[row] for switch in SWITCHES}
    if row == "R1":
        switches["tune_patches"] = False
    return switches


def paper() -> TextGuidedSettings:
    """USFM and CLIP at 256×256, for a GPU."""
    return TextGuidedSettings(
        size=256, epochs=200, batch_size=64, learning_rate=1e-4, warmup_epochs=5, weight_decay=1e-4, clip_norm=1
    )


def small() -> TextGuidedSettings:
    """Open weights, for a few hundred images on a CPU. Chosen by training on one hospital and scoring another."""
    return TextGuidedSettings(
        backbone="facebook/dinov2-small",
        text_encoder="sentence-transformers/all-MiniLM-L6-v2",
        size=168,
        blocks=(5, 7, 9),
        width=64,
        tune_patches=False,
        tune_blocks=6,
        epochs=30,
        batch_size=8,
        learning_rate=1e-3,
        backbone_learning_rate=3e-5,
        warmup_epochs=1,
        weight_decay=1e-4,
        clip_norm=1,
        validate_every=5,
        ema=(0.9, 0.99),
        mask_share=0.5,
        weak_weight=(0.3, 1),
        weak_after_epochs=1,
        upend=False,
        zoom=(0.8, 2.2),
        aspect=1.4,
        shift=0.1,
        perturb_strong=True,
        predictor="teacher",
        mirror_average=True,
    )


def smoke() -> TextGuidedSettings:
    """Every part, offline and in seconds. It proves the pipeline, and nothing about accuracy."""
    return TextGuidedSettings(
        backbone=UNTRAINED,
        text_encoder=UNTRAINED,
        size=64,
        width=16,
        epochs=2,
        steps_per_epoch=8,
        batch_size=4,
        learning_rate=1e-2,
        backbone_learning_rate=1e-3,
        clip_norm=1,
        ema=(0.5, 0.9),
        weak_after_epochs=1,
        compile=False,
    )
