"""What the engine needs to know of a run. Each model adds its own settings, and offers presets of them."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from busdata.errors import BusdataError


class Settings(BaseModel):
    """The settings that all models have."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(default=0, ge=0, lt=2**32)
    size: int = Field(ge=32, le=2048)  # frames are resized to this square
    epochs: int = Field(ge=1)
    steps_per_epoch: int | None = Field(default=None, ge=1)  # by default enough for one pass
    batch_size: int = Field(ge=1)  # samples in a step, over all processes
    micro_batch: int | None = Field(default=None, ge=1)  # samples in a forward pass; passes add up to a step
    empty_share: float | None = Field(default=None, ge=0, lt=1)  # lesion-free among an epoch's slices, or all
    mask_share: float = Field(default=0, ge=0, lt=1)  # samples with masks repeat until they are this much of an epoch

    learning_rate: float = Field(gt=0)
    schedule: Literal["cosine", "plateau"] = "cosine"
    warmup_epochs: float = Field(default=0, ge=0)
    final_learning_rate: float = Field(default=1e-6, ge=0)
    patience: int = Field(default=10, ge=1)  # validations without a better Dice before a plateau cuts the rate tenfold
    weight_decay: float = Field(default=0, ge=0)  # AdamW's; at 0 it is Adam
    clip_norm: float | None = Field(default=None, gt=0)

    validate_every: int = Field(default=1, ge=1)  # epochs; the last always validates
    checkpoint_minutes: float = Field(default=10, ge=0)  # within an epoch; each epoch also ends with one
    device: Literal["auto", "cuda", "cpu"] = "auto"
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    compile: bool | None = None  # by default on CUDA alone

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with `changes`. The word "none" unsets a setting, since TOML has no null."""
        known = type(self).model_fields
        for name in changes.keys() - known.keys():
            guesses = get_close_matches(name, known, 1)
            hint = f"Did you mean {guesses[0]}?" if guesses else f"Choose from {', '.join(known)}."
            raise BusdataError(f"There is no setting '{name}'. {hint}")
        values = self.model_dump()
        for name, value in changes.items():
            values[name] = None if value == "none" else value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ").rstrip(".")
            if not first["loc"]:
                raise BusdataError(f"These settings do not go together: {cause}.") from None
            raise BusdataError(f"The setting {first['loc'][0]} cannot be {first['input']!r}: {cause}.") from None


def read_changes(path: Path) -> dict[str, Any]:
    """Read changes to the settings from a TOML file of `name = value` lines."""
    try:
        return tomllib.loads(path.expanduser().read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BusdataError(f"Cannot read {path} as TOML: {getattr(error, 'strerror', error)}.") from error
