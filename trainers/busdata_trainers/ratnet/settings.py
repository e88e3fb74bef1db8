"""RAT-Net's sizes, switches and augmentations, and their presets."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from busdata_trainers.settings import Settings

PerStage = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]

STRIDES = (4, 8, 16, 32)  # of the encoder's stages, against the frame


class RatNetSettings(Settings):
    """The defaults are those of the `paper` preset."""

    network: Literal["ratnet", "unet"] = "ratnet"  # MONAI's U-Net is the baseline
    rasab: bool = True  # on every skip
    encoder_rac: bool = True  # makes each stage of the encoder a RATB
    head: Literal["decoder", "segformer"] = "decoder"
    threshold: float | None = Field(default=None, ge=0, lt=1)  # the paper's T; by default the stored prior's own

    widths: PerStage = (64, 128, 320, 512)
    heads: PerStage = (1, 2, 5, 8)
    depths: PerStage = (3, 8, 27, 3)
    reductions: PerStage | None = None  # of the keys; by default 1/4/2/1, and SegFormer's 8/4/2/1 under its own head
    stem_width: int = Field(default=32, ge=2)
    head_width: int = Field(default=768, ge=1)  # of SegFormer's head
    unet_widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (64, 128, 256, 512, 1024)
    max_keys: int = Field(default=4096, ge=1)  # in a RAC; the paper's own prior gives about 2,600 at full size

    mirror: float = Field(default=0.5, ge=0, le=1)  # the chance of a left-right flip, and of reversing the three slices
    degrees: float = Field(default=10, ge=0, le=45)
    zoom: float = Field(default=0.2, ge=0, le=0.5)  # in or out, as a share; zooming in is the crop
    shift: float = Field(default=0.1, ge=0, le=0.5)  # as a share of the frame
    blur: float = Field(default=1.5, ge=0, le=2)  # the largest sigma, in pixels
    greys: float = Field(default=0, ge=0, le=1)  # how much gamma, gain and contrast vary; the paper varies none

    @property
    def needs_prior(self) -> bool:
        return self.network == "ratnet" and (self.rasab or self.encoder_rac)

    @property
    def key_reductions(self) -> PerStage:
        first = 8 if self.head == "segformer" else 1
        return self.reductions or (first, 4, 2, 1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.size % STRIDES[-1]:
            raise ValueError(f"size must be a multiple of {STRIDES[-1]}, the encoder's stride, and is {self.size}")
        for width, heads in zip(self.widths, self.heads, strict=True):
            if width < 2 or width % heads:
                raise ValueError(
                    f"each of the widths {self.widths} must be 2 or more, and a multiple of heads {self.heads}"
                )
        if self.threshold is not None and not self.needs_prior:
            raise ValueError("this network uses no prior, so leave threshold unset")
        return self


def paper() -> RatNetSettings:
    """MiT-B4 at 384×384, for a GPU. The paper states no batch size and no share of lesion-free slices."""
    return RatNetSettings(size=384, epochs=100, batch_size=16, empty_share=0.25, learning_rate=1e-4, schedule="plateau")


def small() -> RatNetSettings:
    """Minutes on a CPU. It takes the same number of steps however many frames there are."""
    return RatNetSettings(
        size=128,
        epochs=12,
        steps_per_epoch=250,
        batch_size=8,
        empty_share=0.4,
        learning_rate=3e-3,
        warmup_epochs=0.3,
        weight_decay=0.05,
        clip_norm=1,
        precision="float32",  # at these widths bfloat16 is no faster on a CPU
        widths=(16, 32, 64, 96),
        heads=(1, 1, 2, 3),
        depths=(1, 1, 2, 1),
        reductions=(4, 2, 1, 1),
        stem_width=8,
        head_width=64,
        unet_widths=(16, 32, 64, 96, 128),
        max_keys=32,
        zoom=0.3,
        blur=1,
        greys=0.5,
    )


def smoke() -> RatNetSettings:
    """Seconds: it shows that the parts fit together, and learns next to nothing."""
    return RatNetSettings(
        size=64,
        epochs=2,
        steps_per_epoch=4,
        batch_size=4,
        empty_share=0.25,
        learning_rate=3e-3,
        widths=(8, 8, 16, 16),
        heads=(1, 1, 2, 2),
        depths=(1, 1, 1, 1),
        stem_width=4,
        head_width=8,
        unet_widths=(4, 8, 8, 16, 16),
        max_keys=16,
        greys=0.5,
    )
