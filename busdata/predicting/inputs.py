"""The images under the paths that the user gives, recognised as ingestion does."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import bare, fold, is_picture
from busdata.sources import recognise
from busdata.sources.folder.sweeps import picture_sweeps
from busdata.sources.record import Card, Options, Record
from busdata.sources.tree import Tree

LEFT_OUT = ("orphan", "unsupported", "no-image", "repeated-files")  # the other checks are about labels and masks


@dataclass(frozen=True)
class Input:
    tree: Tree
    card: Card
    axes: str | None
    records: tuple[Record, ...]
    left_out: tuple[Finding, ...]

    @classmethod
    def read(cls, given: Tree, source_id: str | None, axes: str | None, trained: Sequence[str | None]) -> "Input":
        source, tree = recognise(given, source_id)
        if not (axes or source.card.published):
            axes = _as_trained(trained)
        items = list(source.read(tree, Options(axes=axes)))
        records = tuple(item for item in items if isinstance(item, Record))
        if not source.card.published and all(record.frame_index is None for record in records):
            records = _with_own_name(records, tree.name)
        left_out = tuple(item for item in items if isinstance(item, Finding) and item.check in LEFT_OUT)
        return cls(tree, source.card, axes, records, left_out)

    @property
    def folder(self) -> Path:
        """From which its records' paths start."""
        return self.tree.path("")


def _with_own_name(records: Sequence[Record], folder: str) -> tuple[Record, ...]:
    """One case's folder of frames is the sweep that it would be within its dataset, where its name is in the paths."""
    named = {f"{folder}/{record.path}": record for record in records}
    for sweep in picture_sweeps(filter(is_picture, named), all_are_slices=False):
        if len({(one.patient, one.series, one.side, one.label) for one in map(named.__getitem__, sweep.frames)}) == 1:
            named |= {name: replace(named[name], series=sweep.id, frame_index=at) for name, at in sweep.frames.items()}
    return tuple(named.values())


def together(trees: Iterable[Tree]) -> list[Tree]:
    """Single files of one folder are one input, since a shell turns scan/*.dcm into many paths."""
    folders, loose = {}, defaultdict(set)
    for tree in trees:
        if tree.is_one_file:
            loose[tree.root.parent].add(tree.root.name)
        else:
            folders[tree.root] = tree
    for folder, names in loose.items():
        if folder not in folders:
            folders[folder] = Tree(folder if len(names) > 1 else folder / min(names), tuple(sorted(names)))
    return list(folders.values())


def prefixes(inputs: Sequence[Input]) -> list[str]:
    """Empty, unless two inputs share a name: then each has its folder's path from the folder that holds them all."""
    names = [{fold(bare(record.path)) for record in one.records} for one in inputs]
    if sum(map(len, names)) == len(set().union(*names)):
        return [""] * len(inputs)
    folders = [one.folder.parts for one in inputs]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*folders, strict=False))))
    return ["".join(f"{part}/" for part in parts[shared:]) for parts in folders]


def _as_trained(axes: Sequence[str | None]) -> str | None:
    """New volumes are taken to be stored like those that the model trained on."""
    if len(axes) > 1:
        raise BusdataError(
            "The model trained on datasets that were read with different --axes. "
            "Say with --axes how new volumes are stored, such as lateral,depth,sweep."
        )
    return next(iter(axes), None)
