"""Give each scored sample its one prediction by the files' names, or refuse the folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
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
_SUFFIX = re.compile(rf"[ _.-]+(?:{_MARK})$")
_PREFIX = re.compile(rf"^(?:{_MARK})[ _.-]+")
_NUMBERED = re.compile(r"(?:(.+?)[ _#-]+)??(?:f|frame|slice)?[ _-]?([0-9]{1,9})")


class Target(NamedTuple):
    """What one prediction can be for: a frame, or all the frames of a file or series, in order."""

    samples: tuple[str, ...]
    exported: bool = False  # a volume is then laid out as `busdata export` wrote it, not as its source is


class Prediction(NamedTuple):
    """A file of predictions, and what it is for."""

    file: str
    target: Target


@dataclass(frozen=True)
class MatchedFolder:
    predictions: dict[str, Prediction]  # by scored sample
    strays: list[str]  # the files that fit no sample of the workspace


def match_predictions(tree: Tree, samples: pd.DataFrame, scored: set[str], workspace: Path) -> MatchedFolder:
    """Find each scored sample's prediction. A file goes to the sample whose path it repeats most of, scored or not."""
    index = _PredictionIndex(samples, scored, _export_names(workspace))
    offers: dict[str, list[tuple[int, Prediction]]] = defaultdict(list)
    strays = []
    for file, name in _prediction_files(tree).items():
        depth, targets = index.find(name)
        if not targets:
            strays.append(file)
        wanted = [target for target in targets if not scored.isdisjoint(target.samples)]
        if len(wanted) > 1:
            raise BusdataError(
                f"{tree.path(file)} fits both {wanted[0].samples[0]} and {wanted[1].samples[0]}. Put the predictions "
                "into the same subfolders as their images, or choose a dataset with --dataset."
            )
        for target in wanted:
            for sample in scored.intersection(target.samples):
                offers[sample].append((depth, Prediction(file, target)))
    missing = scored - offers.keys()
    if missing:
        hint = f" No sample fits {strays[0]}." if strays else ""
        raise BusdataError(
            f"{tree.root} has no prediction for {len(missing):,} of {len(scored):,} samples, such as {min(missing)}."
            f"{hint} Name each after its image, and save an empty mask where the model found nothing."
        )
    return MatchedFolder({sample: _closest(tree, sample, own) for sample, own in sorted(offers.items())}, strays)


def _prediction_files(tree: Tree) -> dict[str, str]:
    """Give each prediction the name to go by: its own, or that which `busdata predict` lists for its image."""
    files = {}
    for file in tree.files:
        if file.lower().endswith(ARRAY) or KINDS.get(suffix(file)) in ("picture", "volume"):
            files[file] = file
    if SHEET not in tree.files or not tree.read(SHEET, 99).startswith(b"path,frame,mask,"):
        return files
    rows = _sheet(tree.read(SHEET), tree.path(SHEET))
    rows = rows.assign(is_whole=~rows.duplicated("path", keep=False) | rows.duplicated("mask", keep=False))
    listed = {}
    for path, frame, mask, is_whole in rows[["path", "frame", "mask", "is_whole"]].to_numpy().tolist():
        if mask in files:
            listed[mask] = path if is_whole or not frame.isdecimal() else _of_frame(path, int(frame))
    return listed


def _export_names(workspace: Path) -> dict[str, str]:
    """Read the names under which private cases were exported, by their ids."""
    names: dict[str, str] = {}
    for path in sorted(workspace.glob("renamed/[!.]*.csv")):
        rows = _sheet(path.read_bytes(), path)
        names.update(zip(rows["sample_id"], rows["name"], strict=True))
    return names


def _sheet(content: bytes, path: Path) -> pd.DataFrame:
    try:
        return from_csv(content)
    except ValueError as error:
        raise BusdataError(f"{path} is damaged. Restore it, or delete it.") from error


def _closest(tree: Tree, sample: str, offers: list[tuple[int, Prediction]]) -> Prediction:
    """Choose the prediction that repeats most of the sample's path, and refuse a tie."""
    depth = max(depth for depth, _ in offers)
    first, *others = (prediction for own, prediction in offers if own == depth)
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


class _PredictionIndex:
    """The samples that the name of a prediction may stand for."""

    def __init__(self, samples: pd.DataFrame, scored: set[str], renamed: Mapping[str, str]) -> None:
        """`renamed` are the names under which a hospital's cases were exported, by their ids."""
        self._scored = scored
        names = list(_names(samples.sort_values("frame_index", kind="stable"), renamed))
        self._own = NameIndex(((_path(_key(name.path)), name) for name in names if name.own), key=str)
        self._derived = NameIndex(((_path(_key(name.path)), name) for name in names if not name.own), key=str)

    def find(self, path: str) -> tuple[int, list[Target]]:
        """Find the targets that fit best, and in how many of their last folders they agree with `path`."""
        key = _key(path)
        fitting = []
        for index in (self._own, self._derived):
            for used, reading in _readings(key):
                shared, found = index.nearest(_path(reading))
                if found:
                    fitting.append((used + shared, found))
        depth, names = max(fitting, key=lambda one: one[0], default=(0, []))

        def closeness(name: _Name) -> tuple[int, bool, bool, bool]:
            folders = _key(name.path).folders
            scored = not self._scored.isdisjoint(name.target.samples)
            same_format = fold(basename(path)).removesuffix(".png").startswith(fold(basename(name.path)))
            return len({*folders} & {*key.folders}), scored, folders[1:] == key.folders, same_format

        ranks = [closeness(name) for name in names]
        best = max(ranks, default=None)
        closest = (name.target for name, rank in zip(names, ranks, strict=True) if rank == best)
        return depth, list(dict.fromkeys(closest))


def _names(samples: pd.DataFrame, renamed: Mapping[str, str]) -> Iterator[_Name]:
    """Give every name that a prediction may have: for each frame, each file, and each series in several files."""

    def exported(case: str, ids: tuple[str, ...]) -> _Name:
        return _Name(Target(ids, exported=True), renamed.get(case) or file_name(case))

    files, masks, series = defaultdict(list), {}, defaultdict(list)
    rows = samples[["sample_id", "dataset", "path", "unit", "mask_paths"]].to_numpy().tolist()
    for sample, dataset, path, unit, mask_paths in rows:
        file = f"{dataset}/{path}"
        files[file].append(sample)
        masks[file] = [f"{dataset}/{mask}" for mask in mask_paths]
        if sample == file and file != unit:
            series[unit].append(file)
        yield exported(sample, (sample,))
    images_of_mask = Counter(chain.from_iterable(masks.values()))
    for file, ids in files.items():
        whole = Target(tuple(ids))
        yield _Name(whole, file)
        own_masks = [mask for mask in masks[file] if images_of_mask[mask] == 1]
        for derived in (_bare(file).removesuffix(NNUNET_CHANNEL), *own_masks):
            yield _Name(whole, derived, own=False)
        if len(ids) > 1:
            yield exported(file, whole.samples)
            for frame, sample in enumerate(ids):
                yield _Name(Target((sample,)), _of_frame(file, frame))
    for unit, slices in series.items():
        whole = Target(tuple(slices))
        yield exported(unit, whole.samples)
        shared_masks = [mask for mask in masks[slices[0]] if images_of_mask[mask] > 1]
        for derived in (unit, common_folder(slices), *shared_masks):
            yield _Name(whole, derived, own=False)


def _readings(key: _Key) -> Iterator[tuple[int, _Key]]:
    """Give what a name may mean, the plainest first, and whether that took its last folder for a file."""
    for stem in _stems(key.stem):
        yield 0, _Key(key.folders, stem)
        numbered = _NUMBERED.fullmatch(stem)
        if numbered:
            frame = f"{FRAME}{int(numbered[2])}"
            if numbered[1]:
                yield 0, _Key(key.folders, numbered[1] + frame)
            elif key.folders:
                yield 1, _Key(key.folders[:-1], _bare(key.folders[-1]) + frame)
        if stem.endswith(NNUNET_CHANNEL):
            yield 0, _Key(key.folders, stem.removesuffix(NNUNET_CHANNEL))


def _stems(stem: str) -> Iterator[str]:
    """Take one mark after another off a name, since the image's own name may have some."""
    yield stem
    for affix in (_SUFFIX, _PREFIX):
        shorter = _bare(affix.sub("", stem))
        if shorter != stem:
            yield from _stems(shorter)


def _key(path: str) -> _Key:
    *folders, stem = _bare(fold(path)).split("/")
    return _Key(tuple(folders), stem)


def _path(key: _Key) -> str:
    """Spell a key without folders such as images/ and predictions/, of which one stands for the other."""
    folders = [folder for folder in key.folders if not _is_role(folder)]
    return "/".join([*folders, key.stem])


@lru_cache(maxsize=1024)
def _is_role(folder: str) -> bool:
    named = set(words(folder))
    return bool(named) and named <= MARKS | MEDIUM_WORDS


def _bare(path: str) -> str:
    """Take the extensions off a path, of which scan.jpg.png has two."""
    while True:
        ending = ARRAY if path.lower().endswith(ARRAY) else suffix(path)
        if not ending:
            return path
        path = path[: -len(ending)]


def _of_frame(path: str, frame: int) -> str:
    """Make the name that stands for one frame of the file at `path`."""
    return f"{_bare(path)}{FRAME}{frame}"
