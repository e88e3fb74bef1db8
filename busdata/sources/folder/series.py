"""Find the series that lie in several files: the slices of a DICOM volume, and folders of numbered frames."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from busdata.media.dicom_header import Header
from busdata.names import PATIENT_WORDS, common_folder, fold, parent, stem, words
from busdata.sources.folder.paths import FRAME_WORDS, case_folder

_FEWEST_FRAMES = 8  # a case folder with fewer numbered pictures is likelier to hold the stills of one exam
_DENSITY = 0.8  # of the numbers in their range: frames lose a few, whereas chosen stills skip most
_JITTER = 0.25  # slices closer than this share of the usual step do not set the step
_NUMBER = re.compile(r"(\d+)")  # a name that is split by it has its numbers at the odd positions


@dataclass(frozen=True)
class FileSeries:
    """A series that has a file for each frame."""

    id: str
    name: str  # the path by which a mask or a table would call it
    frames: Mapping[str, int]  # the index of each file, in order
    step_mm: float | None = None

    @property
    def first(self) -> str:
        return next(iter(self.frames))


def series_by_file(all_series: Iterable[FileSeries]) -> dict[str, FileSeries]:
    series_of = {}
    for series in all_series:
        series_of.update(dict.fromkeys(series.frames, series))
    return series_of


def dicom_series(headers: Mapping[str, Header], all_are_slices: bool) -> Iterator[FileSeries]:
    """Find parallel frames of one size at different positions. Stills have no position, though they share a series."""
    groups: dict[tuple[object, ...], dict[str, Header]] = defaultdict(dict)
    copies: Counter[str] = Counter()
    for name, header in headers.items():
        if header.frames == 1 and header.series_uid:
            instance = header.sop_uid or name
            copies[instance] += 1  # a series that was exported twice is two series
            key = (header.series_uid, header.orientation, header.rows, header.columns, header.side, header.view)
            groups[*key, copies[instance]][name] = header
    uses: Counter[object] = Counter()
    for (uid, *_), slices in groups.items():
        frames, step = _by_position(slices)
        if not frames and all_are_slices:
            frames = _by_instance(slices)
        if len(frames) > 1:
            uses[uid] += 1
            series_id = f"{uid}/{uses[uid]}" if uses[uid] > 1 else str(uid)
            yield FileSeries(series_id, common_folder(frames), frames, step)


def _by_position(slices: Mapping[str, Header]) -> tuple[dict[str, int], float | None]:
    """The index of each slice, with gaps for missing ones, and their step. Empty unless each has its own position."""
    name_at = {}
    for name, header in slices.items():
        if header.position is not None:
            name_at[round(header.position, 4)] = name
    if len(slices) < 2 or len(name_at) < len(slices):
        return {}, None
    positions = sorted(name_at)
    gaps = [after - before for before, after in pairwise(positions)]
    usual = median(gaps)
    step = min(gap for gap in gaps if gap >= _JITTER * usual)
    index = 0
    frames = {name_at[positions[0]]: index}
    for position, gap in zip(positions[1:], gaps, strict=True):
        index += max(1, round(gap / step))
        frames[name_at[position]] = index
    return frames, round(sum(gaps) / index, 6)


def _by_instance(slices: Mapping[str, Header]) -> dict[str, int]:
    """Index the slices by their instance numbers if each has its own, or else by their names."""
    numbers = {name: header.instance for name, header in slices.items() if header.instance is not None}
    if len(set(numbers.values())) == len(slices):
        return _from_zero(numbers)
    return _in_natural_order(slices)


def picture_series(pictures: Iterable[str], all_are_slices: bool) -> list[FileSeries]:
    """Find the runs of numbered pictures that may be series.

    Frames of one series are not compared with each other, so the layout must say that they are one.
    """
    folders = defaultdict(list)
    for name in pictures:
        folders[parent(name)].append(name)
    runs = []
    if all_are_slices:
        for folder, names in folders.items():
            if len(names) > 1:
                runs += _numbered_runs(folder, names) or [FileSeries(folder or ".", folder, _in_natural_order(names))]
        return runs
    for folder, names in folders.items():
        if case_folder(folder):
            runs += _numbered_runs(folder, names)
    long_runs = list(filter(_is_long_and_dense, runs))
    cases = {case_folder(parent(run.first)) for run in long_runs}
    if len(cases) > 1 and 2 * len(long_runs) >= len(runs):
        return runs
    return [run for run in runs if not FRAME_WORDS.isdisjoint(words(run.first))]


def _is_long_and_dense(run: FileSeries) -> bool:
    span = max(run.frames.values()) + 1
    return len(run.frames) >= _FEWEST_FRAMES and len(run.frames) >= _DENSITY * span


def _numbered_runs(folder: str, names: Sequence[str]) -> list[FileSeries]:
    """The files of a folder whose names differ only in the last number that varies, unless it counts patients."""
    alike: dict[tuple[str, ...], dict[str, list[str]]] = defaultdict(dict)  # by their text between the numbers
    for name in names:
        parts = _NUMBER.split(stem(name))
        alike[tuple(map(fold, parts[::2]))][name] = parts
    numbered: dict[tuple[str, str, str], dict[str, int]] = defaultdict(dict)
    for files in alike.values():
        at = _last_varying_number(files.values())
        if at is None:
            continue
        for name, parts in files.items():
            word_before = words(parts[at - 1])[-1:]
            if PATIENT_WORDS.isdisjoint(word_before):
                before, after = "".join(parts[:at]), "".join(parts[at + 1 :])
                suffix = name.rpartition(".")[2]
                numbered[before, after, suffix][name] = int(parts[at])

    found = {key: numbers for key, numbers in numbered.items() if len(numbers) > 1}
    start = f"{folder}/" if folder else ""
    runs = []
    for (before, after, suffix), numbers in found.items():
        if len(found) == 1:
            series_id, name = folder or ".", folder
        else:
            series_id, name = f"{start}{before}*{after}.{suffix}", start + (before + after).strip("_- .")
        runs.append(FileSeries(series_id, name, _from_zero(numbers)))
    return runs


def _last_varying_number(split_names: Iterable[list[str]]) -> int | None:
    last = None
    for at, column in enumerate(zip(*split_names, strict=True)):
        if at % 2 and len(set(column)) > 1:
            last = at
    return last


def _from_zero(numbers: Mapping[str, int]) -> dict[str, int]:
    first = min(numbers.values())
    return {name: numbers[name] - first for name in sorted(numbers, key=numbers.__getitem__)}


def _in_natural_order(names: Iterable[str]) -> dict[str, int]:
    """Index the names so that 2 comes before 10."""

    def natural(name: str) -> list[int | str]:
        return [int(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(name))]

    return {name: index for index, name in enumerate(sorted(names, key=natural))}
