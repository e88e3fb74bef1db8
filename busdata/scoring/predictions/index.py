"""The samples that the name of a prediction may stand for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from busdata.exports.cases import file_name
from busdata.kinds import suffix
from busdata.name_index import NameIndex
from busdata.names import MEDIUM_WORDS, NNUNET_CHANNEL, basename, common_folder, fold, words
from busdata.sources.mask_names import MASK_WORDS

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
