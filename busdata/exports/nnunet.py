"""nnU-Net v2's raw dataset, with the folds without which it would split at random."""

import re
from pathlib import Path

import pandas as pd

from busdata.errors import BusdataError
from busdata.exports.cases import is_folded, rounds
from busdata.exports.format import Bundle, Format, Places, require_one_kind
from busdata.names import NNUNET_CHANNEL

DATASET = re.compile(r"Dataset\d{3}_.+")


def _subfolder(out: Path, split: str) -> str:
    """The folder that nnU-Net wants, unless `out` is named so already."""
    if DATASET.fullmatch(out.name):
        return ""
    return "Dataset001_" + re.sub(r"[^A-Za-z0-9]+", "_", split)[:32]


def _place(cases: pd.DataFrame) -> Places:
    require_one_kind(cases)
    _require_rounds(cases)
    sets = cases["part"].map({"train": "Tr", "val": "Val" if is_folded(cases) else "Tr", "test": "Ts"})
    stems = sets + "/" + cases["name"]
    return "images" + stems + NNUNET_CHANNEL + cases["ending"], "labels" + stems + cases["ending"]


def _require_rounds(cases: pd.DataFrame) -> None:
    for fold, (train, val) in enumerate(rounds(cases)):
        if train.empty or val.empty:
            raise BusdataError(
                f"nnU-Net's fold {fold} would have no case with a mask to {'train' if train.empty else 'validate'} on, "
                "and without folds it splits at random, which leaks. "
                "Make a split of the datasets that have masks, with a val part or with --folds."
            )


def _index(bundle: Bundle) -> list[str]:
    folds = [{"train": train["name"].tolist(), "val": val["name"].tolist()} for train, val in rounds(bundle.cases)]
    dataset = {
        "channel_names": {"0": "ultrasound"},
        "labels": {"background": 0, "lesion": 1},
        "numTraining": len(folds[0]["train"]) + len(folds[0]["val"]),
        "file_ending": bundle.cases["ending"].iloc[0],
    }
    bundle.write_json("dataset.json", dataset)
    bundle.write_json("splits_final.json", folds)
    safe = "Only fold 0 is safe" if len(folds) == 1 else f"Only folds 0 to {len(folds) - 1} are safe"
    return [
        f"{safe}: for a higher number nnU-Net splits at random, which leaks, and `all` validates on training cases.",
        "Before training, see that splits_final.json is also in the dataset's folder under nnUNet_preprocessed; "
        "nnUNetv2_plan_and_preprocess 2.8 copies it there.",
    ]


FORMAT = Format("nnU-Net v2", _index, _place, holds=("mask",), subfolder=_subfolder)
