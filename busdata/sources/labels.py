"""Read labels as tables and class folders write them."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from busdata.findings import Finding
from busdata.names import IMAGE_WORDS, PART_WORDS, ancestors, basename, exact_id, fold, parent, words
from busdata.sources.record import Label, Record
from busdata.wording import counted

_SPELLINGS: dict[Label, str] = {
    "benign": "benign benigns benigne benigno benigna",
    "malignant": "malignant malignants malign maligne maligno maligna cancer",
    "normal": "normal normals healthy",
}
LABEL_WORDS = {word: label for label, spellings in _SPELLINGS.items() for word in spellings.split()}
NO_LABELS: Mapping[str, Label] = {}
_INITIALS: dict[str, Label] = {"b": "benign", "m": "malignant"}  # N may as well mean "no"
_STRUCTURE = IMAGE_WORDS | PART_WORDS | {"data", "dataset", "set", "all"}
_FILLER = _STRUCTURE | {"breast", "case", "cases", "class", "lesion", "lesions", "mass", "masses", "tumor", "tumors"}
MOST_CLASSES = 12  # more sibling folders than this are patients or studies; BI-RADS with its sub-classes has 10


def label_of(text: str, labels: Mapping[str, Label] = NO_LABELS) -> Label | None:
    """The label that a text names. `Benign` and `0_benign_cases` do; `non-malignant` and `1` do not.

    `labels` are the user's own words, as `exact_id` spells them.
    """
    stated = labels.get(exact_id(text)) if labels else None
    if stated:
        return stated
    telling = [word for word in words(text) if word not in _FILLER and not word.isdigit()]
    return LABEL_WORDS.get(telling[0]) if len(telling) == 1 else None


def label_in_table(text: str, labels: Mapping[str, Label] = NO_LABELS) -> Label | None:
    """As `label_of`, with the initials that a cell may hold."""
    return label_of(text, labels) or _INITIALS.get(fold(text))


def with_stated_label(record: Record, labels: Mapping[str, Label]) -> Record:
    """Give a record the label that --label names for its class. That holds in a published dataset too."""
    label = labels.get(exact_id(record.source_label)) if labels and record.source_label else None
    return replace(record, label=label) if label else record


def class_folders(
    images: Iterable[str], root_name: str, labels: Mapping[str, Label]
) -> dict[str, tuple[Label | None, str | None]]:
    """For each folder of images, its label and the name of the class folder that holds it."""
    folders = set(map(parent, images))
    children = defaultdict(set)
    for folder in folders:
        for level in ancestors(folder + "/"):
            if not _STRUCTURE.issuperset(words(basename(level))):
                children[parent(level)].add(basename(level))
    with_classes = {folder for folder, names in children.items() if _are_classes(names)}

    def classify(folder: str) -> tuple[Label | None, str | None]:
        levels = list(ancestors(folder + "/"))
        for name in (*map(basename, levels), root_name):
            label = label_of(name, labels)
            if label:
                return label, name
        for level in levels:
            if parent(level) in with_classes and basename(level) in children[parent(level)]:
                return None, basename(level)
        return None, None

    return {folder: classify(folder) for folder in folders}


def _are_classes(siblings: set[str]) -> bool:
    """Whether sibling folders may be classes, as 0, 1 and BIRADS 4a may. P001 and P002 are patients or studies."""
    if not 2 <= len(siblings) <= MOST_CLASSES:
        return False
    return all(len(name) == 1 or "rads" in fold(name) or not any(map(str.isdigit, name)) for name in siblings)


def unknown_labels(records: Iterable[Record]) -> Iterator[Finding]:
    """A finding for each class that means none of the labels."""
    paths = defaultdict(list)
    for record in records:
        if record.source_label and not record.label:
            paths[record.source_label].append(record.path)
    for text, own in paths.items():
        message = (
            f"'{text}' ({counted(len(own), 'image')}) is kept as source_label, and the label is left unknown. "
            f"To set it, run busdata ingest with --label {shlex.quote(f'{text}=benign')}, or malignant or normal."
        )
        yield Finding("unknown-label", message, own[0])
