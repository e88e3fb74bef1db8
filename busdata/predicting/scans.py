"""Plan a prediction: find the images under the user's paths, group them into scans, and name each scan's masks."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.kinds import kind_of, suffix
from busdata.media.formats import grid_of
from busdata.media.pixels import Unreadable
from busdata.media.stack import parse_axes
from busdata.media.volume_write import Overlay
from busdata.names import bare, common_folder, fold, is_picture, parent
from busdata.predicting.names import WantedName, unique_names
from busdata.sources import recognise
from busdata.sources.folder.series import picture_series
from busdata.sources.record import Card, Options, Record
from busdata.sources.tree import Tree

Form = Literal["pictures", "frames", "volume"]  # of the masks: a PNG for each file, a folder of PNGs, or a volume

LEFT_OUT = ("orphan", "unsupported", "no-image", "repeated-files")  # the other checks are about labels and masks
OVERLAY = "_mask.nrrd"  # a name by which ingestion pairs it with its image


def merge_single_files(trees: Iterable[Tree]) -> list[Tree]:
    """Make one tree of the single files of each folder, since a shell turns scan/*.dcm into many paths."""
    by_folder = {}
    single_files = defaultdict(set)
    for tree in trees:
        if tree.is_one_file:
            single_files[tree.root.parent].add(tree.root.name)
        else:
            by_folder[tree.root] = tree
    for folder, names in single_files.items():
        if folder not in by_folder:
            root = folder if len(names) > 1 else folder / min(names)
            by_folder[folder] = Tree(root, tuple(sorted(names)))
    return list(by_folder.values())


@dataclass(frozen=True)
class Input:
    """The images under one of the user's paths, recognised as ingestion does."""

    tree: Tree
    card: Card
    axes: str | None
    records: tuple[Record, ...]
    left_out: tuple[Finding, ...]

    @classmethod
    def read(cls, given: Tree, source_id: str | None, axes: str | None, trained: Sequence[str | None]) -> "Input":
        source, tree = recognise(given, source_id)
        if not axes and not source.card.published:
            axes = _axes_as_trained(trained)
        records = []
        left_out = []
        for item in source.read(tree, Options(axes=axes)):
            if isinstance(item, Record):
                records.append(item)
            elif isinstance(item, Finding) and item.check in LEFT_OUT:
                left_out.append(item)
        if not source.card.published and all(record.frame_index is None for record in records):
            records = _as_sweep_of_folder(records, tree.name)
        return cls(tree, source.card, axes, tuple(records), tuple(left_out))

    @property
    def folder(self) -> Path:
        """The folder from which its records' paths start."""
        return self.tree.path("")


def _axes_as_trained(axes: Sequence[str | None]) -> str | None:
    """The axes of the volumes that the model trained on. New ones are taken to be stored like those."""
    if len(axes) > 1:
        raise BusdataError(
            "The model trained on datasets that were read with different --axes. "
            "Say with --axes how new volumes are stored, such as lateral,depth,sweep."
        )
    return axes[0] if axes else None


def _as_sweep_of_folder(records: Sequence[Record], folder: str) -> list[Record]:
    """Number one case's folder of frames as the sweep that it is within its dataset, where its name is in the paths."""
    by_path = {f"{folder}/{record.path}": record for record in records}
    for sweep in picture_series(filter(is_picture, by_path), all_are_slices=False):
        frames = [by_path[path] for path in sweep.frames]
        cases = {(frame.patient, frame.series, frame.side, frame.label) for frame in frames}
        if len(cases) == 1:
            for path, index in sweep.frames.items():
                by_path[path] = replace(by_path[path], series=sweep.id, frame_index=index)
    return list(by_path.values())


@dataclass(eq=False)
class Scan:
    """What is segmented in one go: a still, a file of several frames, or the files of one series."""

    input: Input
    prefix: str  # of its files' paths in the output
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
        """Note that one of its files cannot be read."""
        cause = getattr(error, "strerror", None) or error
        path = self.prefix + name
        message = f"{path} cannot be read: {cause}; it has no mask. Replace it with a good copy."
        self.faults[name] = Finding("unreadable", message, path)


def plan(inputs: Sequence[Input]) -> list[Scan]:
    """Group the inputs' files into scans, and name their masks."""
    scans: list[Scan] = []
    for given, prefix in zip(inputs, _prefixes(inputs), strict=True):
        scans.extend(_scans(given, prefix))
    _name_masks(scans)
    return scans


def _prefixes(inputs: Sequence[Input]) -> list[str]:
    """What begins each input's paths in the output.

    It is nothing, unless two inputs share a name: then each has its folder's path from the folder that holds them all.
    """
    inputs_by_name: Counter[str] = Counter()
    for given in inputs:
        inputs_by_name.update({fold(bare(record.path)) for record in given.records})
    if max(inputs_by_name.values(), default=1) == 1:
        return [""] * len(inputs)

    folders = [given.folder.parts for given in inputs]
    shared_levels = 0
    for level in zip(*folders, strict=False):
        if len(set(level)) > 1:
            break
        shared_levels += 1
    prefixes = []
    for parts in folders:
        prefixes.append("".join(f"{part}/" for part in parts[shared_levels:]))
    return prefixes


def _scans(given: Input, prefix: str) -> Iterator[Scan]:
    """Yield an input's scans. A file that cannot be measured is left to the decoder, which says what is wrong."""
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
    """Set the form, the number of frames and the overlay of a scan of one file, from the file's header."""
    tree = scan.input.tree
    name = scan.first
    kind = kind_of(tree, name)
    if kind == "video":
        scan.form = "frames"
        scan.frames = None
        return
    if kind == "volume":
        scan.form = "volume"
    shape = grid_of(tree, [name])[0].shape
    if shape[0] > 1:
        sweep_axis = parse_axes(scan.input.axes)[0]
        scan.frames = shape[sweep_axis]
        if kind != "volume":
            scan.form = "frames"
            scan.overlay = Overlay.of_file(tree, name)


def _sweeps(slices: Iterable[Record]) -> Iterator[list[Record]]:
    """Group slices into sweeps. A table may put several in one series; their folders or names then tell them apart."""
    return _ordered_groups(
        slices,
        lambda record: (record.series, record.patient),
        lambda record: parent(record.path),
        lambda record: re.sub(r"\d+(?=\D*$)", "", bare(record.path)),
        lambda record: record.path,
    )


def _ordered_groups(records: Iterable[Record], *keys: Callable[[Record], Hashable]) -> Iterator[list[Record]]:
    """Group by as few of the `keys` as leave no index twice in a group, and sort each group by index."""
    groups = defaultdict(list)
    for record in records:
        groups[keys[0](record)].append(record)
    for group in groups.values():
        indices = {record.frame_index for record in group}
        if len(indices) < len(group):
            yield from _ordered_groups(group, *keys[1:])
        else:
            yield sorted(group, key=lambda record: record.frame_index or 0)


def _name_masks(scans: Sequence[Scan]) -> None:
    """Give each file's mask, and then each overlay, a name of its own."""
    wanted = []
    for scan in scans:
        for file in scan.files:
            wanted.append(_wanted_mask_name(scan, file))
    with_overlay = [scan for scan in scans if scan.overlay]
    wanted.extend(map(_wanted_overlay_name, with_overlay))

    names = iter(unique_names(wanted))
    for scan in scans:
        for file in scan.files:
            scan.masks[file] = next(names)
    for scan in with_overlay:
        scan.overlay_name = next(names)


def _wanted_mask_name(scan: Scan, file: str) -> WantedName:
    path = scan.prefix + file
    stem = path[: len(path) - len(suffix(path))]  # the last part of a UID is no suffix
    if scan.form == "volume":
        return WantedName(usual=stem, fuller=stem, ending=path[len(stem) :])
    return WantedName(usual=stem, fuller=path, ending=".png" if scan.form == "pictures" else "")


def _wanted_overlay_name(scan: Scan) -> WantedName:
    """Name an overlay after its file; that of slices after their folder, or the first of them if series share one."""
    first = _wanted_mask_name(scan, scan.first)
    if scan.form == "frames":
        return first._replace(ending=OVERLAY)
    folder = common_folder(scan.files) or scan.input.tree.name
    return WantedName(usual=scan.prefix + folder, fuller=first.usual, ending=OVERLAY)
