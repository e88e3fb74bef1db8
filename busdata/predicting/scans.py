"""What is segmented in one go, and where its masks are to lie."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from busdata.findings import Finding
from busdata.kinds import kind_of, suffix
from busdata.media.formats import grid_of
from busdata.media.pixels import Unreadable
from busdata.media.stack import parse_axes
from busdata.media.volume_write import Overlay
from busdata.names import bare, common_folder, parent
from busdata.predicting.inputs import Input, prefixes
from busdata.predicting.names import Wish, grant
from busdata.sources.record import Record

Form = Literal["pictures", "frames", "volume"]  # a PNG for each file, a folder of PNGs, or the volume's twin

OVERLAY = "_mask.nrrd"  # a name by which ingestion pairs it with its image


@dataclass(eq=False)
class Scan:
    """A still, a file of several frames, or the files that are the frames of one series."""

    input: Input
    prefix: str
    files: Mapping[str, int | None]  # in order, each with its index if they are a series
    form: Form = "pictures"
    frames: int | None = 1  # a video's own count cannot be trusted
    overlay: Overlay | None = None
    masks: dict[str, str] = field(default_factory=dict)  # the name of each file's mask, or folder of masks
    overlay_name: str = ""
    faults: dict[str, Finding] = field(default_factory=dict)  # of the files that turned out unreadable

    @property
    def first(self) -> str:
        return next(iter(self.files))

    def fail(self, name: str, error: Unreadable | OSError) -> None:
        cause, path = getattr(error, "strerror", None) or error, self.prefix + name
        message = f"{path} cannot be read: {cause}; it has no mask. Replace it with a good copy."
        self.faults[name] = Finding("unreadable", message, path)


def plan(inputs: Sequence[Input]) -> list[Scan]:
    scans = [scan for one, prefix in zip(inputs, prefixes(inputs), strict=True) for scan in _scans(one, prefix)]
    files = [(scan, name) for scan in scans for name in scan.files]
    overlaid = [scan for scan in scans if scan.overlay]
    names = grant([*(_wish(*file) for file in files), *map(_overlay_wish, overlaid)])
    for (scan, file), name in zip(files, names, strict=False):
        scan.masks[file] = name
    for scan, name in zip(overlaid, names[len(files) :], strict=True):
        scan.overlay_name = name
    return scans


def _scans(given: Input, prefix: str) -> Iterator[Scan]:
    """A file that cannot be measured is left to the decoder, which says what is wrong with it."""
    slices = []
    for record in given.records:
        scan = Scan(given, prefix, {record.path: None})
        with suppress(Unreadable, OSError):
            _measure(scan)
        if scan.form == "pictures" and record.frame_index is not None:
            slices.append(record)
        else:
            yield scan
    for records in _sweeps(slices):
        files = {record.path: record.frame_index or 0 for record in records}
        scan = Scan(given, prefix, files, frames=len(files))
        with suppress(Unreadable, OSError):
            scan.overlay = Overlay.of_slices(given.tree, files)
        yield scan


def _measure(scan: Scan) -> None:
    tree, name = scan.input.tree, scan.first
    kind = kind_of(tree, name)
    if kind == "video":
        scan.form, scan.frames = "frames", None
        return
    if kind == "volume":
        scan.form = "volume"
    if (shape := grid_of(tree, [name])[0].shape)[0] > 1:
        scan.frames = shape[parse_axes(scan.input.axes)[0]]
        if kind != "volume":
            scan.form = "frames"
            scan.overlay = Overlay.of_file(tree, name)


def _sweeps(slices: Iterable[Record]) -> Iterator[list[Record]]:
    """A table may put several sweeps in one series. Their folders or their names then tell them apart."""
    return _ordered(
        slices,
        lambda record: (record.series, record.patient),
        lambda record: parent(record.path),
        lambda record: re.sub(r"\d+(?=\D*$)", "", bare(record.path)),
        lambda record: record.path,
    )


def _ordered(records: Iterable[Record], *traits: Callable[[Record], Hashable]) -> Iterator[list[Record]]:
    """Groups by as few of the `traits` as leave no index twice in one."""
    groups = defaultdict(list)
    for record in records:
        groups[traits[0](record)].append(record)
    for group in groups.values():
        if len({record.frame_index for record in group}) < len(group):
            yield from _ordered(group, *traits[1:])
        else:
            yield sorted(group, key=lambda record: record.frame_index or 0)


def _wish(scan: Scan, name: str) -> Wish:
    path = scan.prefix + name
    usual = path[: len(path) - len(suffix(path))]  # the last part of a UID is no suffix
    if scan.form == "volume":
        return Wish(usual, usual, path[len(usual) :])
    return Wish(usual, path, ".png" if scan.form == "pictures" else "")


def _overlay_wish(scan: Scan) -> Wish:
    """Slices are known by their folder, or by the first of them where several series share one."""
    first = _wish(scan, scan.first)
    if scan.form == "frames":
        return first._replace(ending=OVERLAY)
    return Wish(scan.prefix + (common_folder(scan.files) or scan.input.tree.name), first.usual, OVERLAY)
