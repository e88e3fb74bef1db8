"""Give each scored sample its one prediction by the files' names, or refuse the folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from busdata.errors import BusdataError
from busdata.exports.cases import file_name
from busdata.kinds import KINDS, suffix
from busdata.name_index import NameIndex
from busdata.names import MEDIUM_WORDS, NNUNET_CHANNEL, basename, common_folder, fold, words
from busdata.scoring.predictions import SHEET
from busdata.sources.mask_names import MASK_WORDS
from busdata.sources.tree import Tree
from busdata.spreadsheet import from_csv

ARRAY = ".npy"
FRAME = "\0"  # between a file's name and the number of a frame in it
MARKS = MASK_WORDS | {"pred", "preds", "predict", "predicted", "prediction", "predictions", "segmented", "binary"}
MARKS |= {"prob", "probs", "probability", "probabilities", "logits", "out", "output", "outputs", "result", "results"}
_MARK = "|".join(sorted(MARKS))
_SUFFIX, _PREFIX = re.compile(rf"[ _.-]+(?:{_MARK})$"), re.compile(rf"^(?:{_MARK})[ _.-]+")
_NUMBERED = re.compile(r"(?:(.+?)[ _#-]+)??(?:f|frame|slice)?[ _-]?([0-9]{1,9})")


class Target(NamedTuple):
    """What one prediction can be for: a frame, or all the frames of a file or series, in order."""

    samples: tuple[str, ...]
    exported: bool = False  # a volume is then laid out as `busdata export` wrote it, not as its source is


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
    for file, name in _prediction_files(tree).items():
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


def _prediction_files(tree: Tree) -> dict[str, str]:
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


class _Key(NamedTuple):
    folders: tuple[str, ...]
    stem: str


class _Name(NamedTuple):
    target: Target
    path: str
    own: bool = True  # the image's, which comes before a name that only follows from it


class Index:
    def __init__(self, samples: pd.DataFrame, scored: set[str], renamed: Mapping[str, str]) -> None:
        """`renamed` are the names under which a hospital's cases were exported, by their ids."""
        self._scored = scored
        names = list(_names(samples.sort_values("frame_index", kind="stable"), renamed))
        self._own = NameIndex(((_path(_key(name.path)), name) for name in names if name.own), key=str)
        self._derived = NameIndex(((_path(_key(name.path)), name) for name in names if not name.own), key=str)

    def find(self, path: str) -> tuple[int, list[Target]]:
        """The targets that fit best, and in how many of their last folders they agree with `path`."""
        key = _key(path)
        fitting = []
        for index in (self._own, self._derived):
            for used, reading in _readings(key):
                shared, found = index.nearest(_path(reading))
                if found:
                    fitting.append((used + shared, found))
        depth, names = max(fitting, key=lambda one: one[0], default=(0, []))

        def closeness(name: _Name) -> tuple[int, bool, bool, bool]:
            folders, scored = _key(name.path).folders, not self._scored.isdisjoint(name.target.samples)
            same_format = fold(basename(path)).removesuffix(".png").startswith(fold(basename(name.path)))
            return len({*folders} & {*key.folders}), scored, folders[1:] == key.folders, same_format

        ranks = [closeness(name) for name in names]
        best = max(ranks, default=None)
        return depth, list({name.target: None for name, rank in zip(names, ranks, strict=True) if rank == best})


def _names(samples: pd.DataFrame, renamed: Mapping[str, str]) -> Iterator[_Name]:
    def exported(case: str, ids: tuple[str, ...]) -> _Name:
        return _Name(Target(ids, exported=True), renamed.get(case) or file_name(case))

    files, masks, series = defaultdict(list), {}, defaultdict(list)
    for sample, dataset, path, unit, drawn in (
        samples[["sample_id", "dataset", "path", "unit", "mask_paths"]].to_numpy().tolist()
    ):
        files[file := f"{dataset}/{path}"].append(sample)
        masks[file] = [f"{dataset}/{mask}" for mask in drawn]
        if sample == file != unit:
            series[unit].append(file)
        yield exported(sample, (sample,))
    users = Counter(mask for own in masks.values() for mask in own)
    for file, ids in files.items():
        whole, bare = Target(tuple(ids)), _bare(file)
        yield _Name(whole, file)
        others = [bare.removesuffix(NNUNET_CHANNEL), *(mask for mask in masks[file] if users[mask] == 1)]
        yield from (_Name(whole, other, own=False) for other in others)
        if len(ids) > 1:
            yield exported(file, whole.samples)
            yield from (_Name(Target((one,)), of_frame(file, at)) for at, one in enumerate(ids))
    for unit, slices in series.items():
        whole = Target(tuple(slices))
        yield exported(unit, whole.samples)
        others = [unit, common_folder(slices), *(mask for mask in masks[whole.samples[0]] if users[mask] > 1)]
        yield from (_Name(whole, other, own=False) for other in others)


def _readings(key: _Key) -> Iterator[tuple[int, _Key]]:
    """What a name may mean, the plainest first, and whether that took its last folder for a file."""
    for stem in _stems(key.stem):
        yield 0, _Key(key.folders, stem)
        if numbered := _NUMBERED.fullmatch(stem):
            frame = f"{FRAME}{int(numbered[2])}"
            if numbered[1]:
                yield 0, _Key(key.folders, numbered[1] + frame)
            elif key.folders:
                yield 1, _Key(key.folders[:-1], _bare(key.folders[-1]) + frame)
        if stem.endswith(NNUNET_CHANNEL):
            yield 0, _Key(key.folders, stem.removesuffix(NNUNET_CHANNEL))


def _stems(stem: str) -> Iterator[str]:
    """With one mark after another taken off, since the image's own name may have some."""
    yield stem
    for affix in (_SUFFIX, _PREFIX):
        if (shorter := _bare(affix.sub("", stem))) != stem:
            yield from _stems(shorter)


def _key(path: str) -> _Key:
    *folders, stem = _bare(fold(path)).split("/")
    return _Key(tuple(folders), stem)


def _path(key: _Key) -> str:
    """Without folders such as images/ and predictions/, of which one stands for the other."""
    folders = [folder for folder in key.folders if not _is_role(folder)]
    return "/".join([*folders, key.stem])


@lru_cache(maxsize=1024)
def _is_role(folder: str) -> bool:
    named = set(words(folder))
    return bool(named) and named <= MARKS | MEDIUM_WORDS


def _bare(path: str) -> str:
    """Without its extensions, of which scan.jpg.png has two."""
    while ending := ARRAY if path.lower().endswith(ARRAY) else suffix(path):
        path = path[: -len(ending)]
    return path


def of_frame(path: str, frame: int) -> str:
    """The name that `Index.find` takes for one frame of the file at `path`."""
    return f"{_bare(path)}{FRAME}{frame}"
