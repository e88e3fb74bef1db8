"""Give each scored sample its one prediction, or refuse the folder."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from busdata.errors import BusdataError
from busdata.kinds import KINDS, suffix
from busdata.scoring.predictions import SHEET
from busdata.scoring.predictions.index import ARRAY, Index, Target, of_frame
from busdata.sources.tree import Tree
from busdata.spreadsheet import from_csv


class Source(NamedTuple):
    file: str
    target: Target


@dataclass(frozen=True)
class Matches:
    sources: dict[str, Source]  # by scored sample
    strays: list[str]  # the files that fit no sample of the workspace


def match(tree: Tree, samples: pd.DataFrame, scored: set[str], workspace: Path) -> Matches:
    """A file goes to the sample whose path it repeats most of, scored or not."""
    index = Index(samples, scored, _export_names(workspace))
    offers: dict[str, list[tuple[int, Source]]] = defaultdict(list)
    strays = []
    for file, name in _names(tree).items():
        depth, targets = index.find(name)
        own = [target for target in targets if not scored.isdisjoint(target.samples)]
        if len(own) > 1:
            raise BusdataError(
                f"{tree.path(file)} fits both {own[0].samples[0]} and {own[1].samples[0]}. Put the predictions into "
                "the same subfolders as their images, or choose a dataset with --dataset."
            )
        for sample in scored.intersection(own[0].samples) if own else ():
            offers[sample].append((depth, Source(file, own[0])))
        strays += [file] * (not targets)
    if missing := scored - offers.keys():
        hint = f" No sample fits {strays[0]}." if strays else ""
        raise BusdataError(
            f"{tree.root} has no prediction for {len(missing):,} of {len(scored):,} samples, such as {min(missing)}."
            f"{hint} Name each after its image, and save an empty mask where the model found nothing."
        )
    return Matches({sample: _closest(tree, sample, own) for sample, own in sorted(offers.items())}, strays)


def _names(tree: Tree) -> dict[str, str]:
    """The predictions, each with the name to go by: its own, or that which `busdata predict` lists for its image."""
    kinds = {file: "picture" if file.lower().endswith(ARRAY) else KINDS.get(suffix(file)) for file in tree.files}
    files = {file: file for file, kind in kinds.items() if kind in ("picture", "volume")}
    if SHEET not in kinds or not tree.read(SHEET, 99).startswith(b"path,frame,mask,"):
        return files
    rows = _sheet(tree.read(SHEET), tree.path(SHEET))
    rows = rows.assign(alone=~rows.duplicated("path", keep=False) | rows.duplicated("mask", keep=False))
    return {
        mask: path if alone or not frame.isdecimal() else of_frame(path, int(frame))
        for path, frame, mask, alone in rows[["path", "frame", "mask", "alone"]].to_numpy().tolist()
        if mask in files
    }


def _export_names(workspace: Path) -> dict[str, str]:
    sheets = [_sheet(path.read_bytes(), path) for path in sorted(workspace.glob("renamed/[!.]*.csv"))]
    return {case: name for rows in sheets for case, name in zip(rows["sample_id"], rows["name"], strict=True)}


def _sheet(content: bytes, path: Path) -> pd.DataFrame:
    try:
        return from_csv(content)
    except ValueError as error:
        raise BusdataError(f"{path} is damaged. Restore it, or delete it.") from error


def _closest(tree: Tree, sample: str, offers: list[tuple[int, Source]]) -> Source:
    depth = max(depth for depth, _ in offers)
    first, *others = (source for own, source in offers if own == depth)
    if others:
        raise BusdataError(
            f"{first.file} and {others[0].file} in {tree.root} both fit {sample}. Give a folder with one prediction "
            "for each image, and no images or true masks."
        )
    return first
