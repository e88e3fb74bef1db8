"""Anybody's images: bare or in class folders, with optional masks and an optional table."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources.join import Facts, Join, join_tables
from busdata.sources.labels import class_folders, label_in_table, unknown_labels
from busdata.sources.masks import Pairing, pair_masks
from busdata.sources.names import fold, is_picture, parent, pictures, unsupported
from busdata.sources.record import Card, Options, Record, Source
from busdata.sources.tree import Tree
from busdata.wording import counted

CARD = Card(
    id="folder",
    title="A folder of images",
    layout="PNG, JPEG, BMP or TIFF images at any depth, with optional masks and an optional table",
    tested_on="real files",
)

_PATIENT_FOLDER = re.compile(r"(?:^|/)((?:patient|subject)[ _-]*\d+)/", re.IGNORECASE)
_SIDES = {"l": "left", "left": "left", "lt": "left", "r": "right", "right": "right", "rt": "right"}
_label_in_table = cache(label_in_table)


def locate(tree: Tree) -> Tree | None:
    return tree if any(map(is_picture, tree.files)) else None


def read(tree: Tree, options: Options) -> Iterator[Record | Finding]:
    pairing = pair_masks(pictures(tree))
    join = join_tables(tree, options, pairing)
    _follow_tables(pairing, join)
    if not pairing.masks:
        raise BusdataError(
            f"Every picture in {tree.root} is named like a mask, such as {pictures(tree)[0]}. "
            "Give the folder that holds the images too, or rename these if they are images."
        )
    classes = class_folders(pairing.masks, tree.root.name)
    spellings: dict[str, str] = {}
    records = []
    for image, masks in sorted(pairing.masks.items()):
        record = Record(image, tuple(sorted(masks)), *classes[parent(image)])
        if image in join.facts:
            record = _with_facts(record, join.facts[image])
        if not join.has_patients and (named := _PATIENT_FOLDER.search(image)):
            record = replace(record, patient=named[1])
        records.append(_with_one_spelling(record, spellings))
    yield from _with_distinct_series(records)
    yield from pairing.findings()
    yield from join.findings
    yield from _missing_rows(records, join)
    yield from unknown_labels(records)
    yield from unsupported(tree)


def _follow_tables(pairing: Pairing, join: Join) -> None:
    """What a table calls a mask is one, and a doubtful file with a row of its own is an image."""
    named = {mask for facts in join.facts.values() for mask in facts.masks}
    listed = pairing.guessed.intersection(join.facts) - named
    if not named and not listed:
        return
    by_name = {mask for masks in pairing.masks.values() for mask in masks} | set(pairing.orphans)
    pairing.masks |= {image: [] for image in listed}
    for image, masks in pairing.masks.items():
        stated = join.facts[image].masks if image in join.facts else []
        masks[:] = set(stated) or [mask for mask in masks if mask not in listed and mask not in named]
    for mask in named - join.facts.keys():
        pairing.masks.pop(mask, None)
    pairing.orphans = sorted(by_name - listed - {mask for masks in pairing.masks.values() for mask in masks})


def _with_facts(record: Record, facts: Facts) -> Record:
    written, side = facts.values.get("label"), facts.values.get("side")
    label = _label_in_table(written) if written else None
    if label and record.label and label != record.label:
        raise BusdataError(
            f"{record.path} lies in the folder {record.source_label}, but {facts.origins['label']} calls it "
            f"'{written}'. Move the file or correct the table."
        )
    return replace(
        record,
        label=label or record.label,
        source_label=written or record.source_label,
        patient=facts.values.get("patient"),
        series=facts.values.get("series"),
        side=side and _SIDES.get(fold(side), side),
        view=facts.values.get("view"),
    )


def _with_one_spelling(record: Record, spellings: dict[str, str]) -> Record:
    """Ids that differ only in letter case, spacing or the encoding of an accent are one id, spelt as first met."""

    def spelt(kind: str, text: str | None) -> str | None:
        return text and spellings.setdefault(kind + "".join(fold(text).split()), text)

    patient, series = spelt("patient", record.patient), spelt("series", record.series)
    same = (patient, series) == (record.patient, record.series)
    return record if same else replace(record, patient=patient, series=series)


def _with_distinct_series(records: list[Record]) -> list[Record]:
    """Scanners number series from 1 for each patient, so a series id that two patients share is not one series."""
    owners = {(record.series, record.patient) for record in records if record.series and record.patient}
    if len(owners) == len({series for series, _ in owners}):
        return records
    return [
        replace(record, series=f"{record.patient}/{record.series}") if record.patient and record.series else record
        for record in records
    ]


def _missing_rows(records: list[Record], join: Join) -> Iterator[Finding]:
    if not join.tables:
        return
    risk = ", so its patient is unknown" if join.has_patients else ""
    for record in records:
        if record.path not in join.facts:
            yield Finding("missing-row", f"{record.path} has no row in the table{risk}. Add one.", record.path)
    nameless = [record.path for record in records if record.path in join.facts and record.patient is None]
    if join.has_patients and nameless:
        message = (
            f"The patient is blank or a placeholder for {counted(len(nameless), 'image')}, such as {nameless[0]}; "
            "only detected duplicates link them. Fill in the ids that are known."
        )
        yield Finding("missing-row", message, nameless[0])


SOURCE = Source(CARD, locate, read)
