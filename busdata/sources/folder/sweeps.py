"""Series that lie in several files: the slices of a DICOM volume, and folders of numbered frames."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median

from busdata.media.dicom_header import Header
from busdata.names import PATIENT_WORDS, common_folder, fold, parent, stem, words
from busdata.sources.folder.paths import FRAME_WORDS, case_folder

_FEWEST_FRAMES = 8  # a case folder with fewer numbered pictures is likelier to hold the stills of one exam
_DENSITY = 0.8  # of the numbers in their range: frames lose a few, whereas chosen stills skip most
_JITTER = 0.25  # slices closer than this share of the usual step do not set the step
_NUMBER = re.compile(r"(\d+)")


@dataclass(frozen=True)
class Sweep:
    id: str
    name: str  # the path by which a mask or a table would call it
    frames: Mapping[str, int]  # the index of each file, in order
    step_mm: float | None = None


def dicom_sweeps(headers: Mapping[str, Header], all_are_slices: bool) -> Iterator[Sweep]:
    """Parallel frames of one size at different positions. Stills have no position, though they share a series."""
    groups: dict[tuple[object, ...], dict[str, Header]] = defaultdict(dict)
    copies: Counter[str] = Counter()
    for name, header in headers.items():
        if header.frames == 1 and header.series_uid:
            copies[header.sop_uid or name] += 1  # a series that was exported twice is two series
            key = (header.series_uid, header.orientation, header.rows, header.columns, header.side, header.view)
            groups[*key, copies[header.sop_uid or name]][name] = header
    uses: Counter[object] = Counter()
    for (uid, *_), slices in groups.items():
        frames, step = _by_position(slices) or (_by_instance(slices) if all_are_slices else {}, None)
        if len(frames) > 1:
            uses[uid] += 1
            yield Sweep(f"{uid}/{uses[uid]}" if uses[uid] > 1 else str(uid), common_folder(frames), frames, step)


def _by_position(slices: Mapping[str, Header]) -> tuple[dict[str, int], float] | None:
    names = {round(header.position, 4): name for name, header in slices.items() if header.position is not None}
    if not 1 < len(names) == len(slices):
        return None
    positions = sorted(names)
    steps = [after - before for before, after in pairwise(positions)]
    usual = median(steps)
    step = min(step for step in steps if step >= _JITTER * usual)
    indexes = list(accumulate((max(1, round(one / step)) for one in steps), initial=0))
    return dict(zip(map(names.__getitem__, positions), indexes, strict=True)), round(sum(steps) / indexes[-1], 6)


def _by_instance(slices: Mapping[str, Header]) -> dict[str, int]:
    numbers = {name: header.instance for name, header in slices.items() if header.instance is not None}
    return _from_zero(numbers) if len(set(numbers.values())) == len(slices) else _in_order(slices)


def picture_sweeps(pictures: Iterable[str], all_are_slices: bool) -> list[Sweep]:
    """Frames of one series are not compared with each other, so the layout must say that they are one."""
    folders = defaultdict(list)
    for name in pictures:
        folders[parent(name)].append(name)
    if all_are_slices:
        return [
            sweep
            for folder, names in folders.items()
            if len(names) > 1
            for sweep in _runs(folder, names) or [Sweep(folder or ".", folder, _in_order(names))]
        ]
    runs = [run for folder, names in folders.items() if case_folder(folder) for run in _runs(folder, names)]
    dense = [run for run in runs if len(run.frames) >= _DENSITY * (max(run.frames.values()) + 1)]
    long = [run for run in dense if len(run.frames) >= _FEWEST_FRAMES]
    if len({case_folder(parent(next(iter(run.frames)))) for run in long}) > 1 and 2 * len(long) >= len(runs):
        return runs
    return [run for run in runs if not FRAME_WORDS.isdisjoint(words(next(iter(run.frames))))]


def _runs(folder: str, names: Sequence[str]) -> list[Sweep]:
    """The files of a folder whose names differ only in the last number that varies, unless it counts patients."""
    patterns: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)
    for name in names:
        parts = _NUMBER.split(stem(name))
        patterns[tuple(map(fold, parts[::2]))][name] = parts
    runs: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for files in patterns.values():
        varying = [at for at, column in enumerate(zip(*files.values(), strict=True)) if at % 2 and len(set(column)) > 1]
        for name, parts in files.items() if varying else ():
            at = varying[-1]
            if PATIENT_WORDS.isdisjoint(words(parts[at - 1])[-1:]):
                runs["".join(parts[:at]), "".join(parts[at + 1 :]), name.rpartition(".")[2]][name] = int(parts[at])
    found = {key: numbers for key, numbers in runs.items() if len(numbers) > 1}
    if len(found) == 1:
        return [Sweep(folder or ".", folder, _from_zero(numbers)) for numbers in found.values()]
    start = folder and folder + "/"
    return [
        Sweep(f"{start}{before}*{after}.{suffix}", start + (before + after).strip("_- ."), _from_zero(numbers))
        for (before, after, suffix), numbers in found.items()
    ]


def _from_zero(numbers: Mapping[str, int]) -> dict[str, int]:
    first = min(numbers.values())
    return {name: numbers[name] - first for name in sorted(numbers, key=numbers.__getitem__)}


def _in_order(names: Iterable[str]) -> dict[str, int]:
    def natural(name: str) -> list[int | str]:
        return [int(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(name))]

    return {name: index for index, name in enumerate(sorted(names, key=natural))}
