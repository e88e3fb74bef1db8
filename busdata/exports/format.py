"""What a format is, and what it is given."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from busdata.errors import BusdataError
from busdata.sources.record import Card

CARD = "README.md"

Places = tuple["pd.Series[str]", "pd.Series[str]"]  # of each case's image and mask, relative to the export


@dataclass(frozen=True)
class Bundle:
    """An export whose images, masks and sheet are written."""

    folder: Path
    split: str
    cases: pd.DataFrame  # the sheet's columns, and `mask_hash`
    sources: Mapping[str, Card]  # by dataset
    masks: Mapping[str, bytes]  # packed, by hash

    def write_json(self, name: str, content: object, indent: int | None = 2) -> None:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(json.dumps(content, indent=indent).encode() + b"\n")


def side_by_side(cases: pd.DataFrame) -> Places:
    return "images/" + cases["name"] + cases["ending"], "masks/" + cases["name"] + cases["ending"]


@dataclass(frozen=True)
class Format:
    """Where one consumer wants the files, what it can take, and the index that it reads."""

    title: str
    index: Callable[[Bundle], list[str]]  # writes the format's own files, and says how to use them
    place: Callable[[pd.DataFrame], Places] = side_by_side  # refuses cases that the consumer would misuse
    holds: tuple[str, ...] = ("mask", "box", "none")  # the kinds of supervision
    volumes: bool = True  # or else it takes their slices
    subfolder: Callable[[Path, str], str] = lambda out, split: ""  # that the consumer needs within `out`


def require_one_kind(cases: pd.DataFrame) -> None:
    """Refuse a mix of volumes and 2D images."""
    volumes = cases["slices"].notna()
    if volumes.any() and not volumes.all():
        raise BusdataError(
            f"One network cannot take both volumes ({volumes.sum():,}) and 2D images ({(~volumes).sum():,}). "
            "Export the volumes as 2D images with --slices, or choose datasets of one kind with --dataset."
        )
