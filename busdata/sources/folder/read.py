"""Read the user's own images, videos and volumes: bare or in class folders, with optional annotations and tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, is_picture, words
from busdata.sources.contents import Contents, holds_images, sort_files
from busdata.sources.folder.annotations import Annotations, read_annotations
from busdata.sources.folder.masks import (
    Pairing,
    orphan_findings,
    pair_masks,
    pair_segmentations,
    pair_volumes,
    set_aside_mask_frames,
)
from busdata.sources.folder.paths import FRAME_WORDS, side_and_view
from busdata.sources.folder.patients import Patients, find_patients, read_stated
from busdata.sources.folder.records import RecordInputs, build_records, image_details, settle_unmasked
from busdata.sources.folder.series import FileSeries, dicom_series, picture_series
from busdata.sources.folder.tables import Join, join_tables
from busdata.sources.labels import label_in_table, unknown_labels
from busdata.sources.record import Card, Item, Options, PatientRule, Record, Source
from busdata.sources.tree import Tree
from busdata.wording import counted

CARD = Card(
    id="folder",
    title="A folder of images",
    layout="pictures, DICOM files, volumes or videos at any depth, with optional annotations and an optional table",
    tested_on="real files",
)


def locate_folder(tree: Tree) -> Tree | None:
    return tree if holds_images(tree) else None


def read_folder(tree: Tree, options: Options, abus: bool = False) -> Iterator[Item]:
    """Yield a record for each image, the rule for their patients, and findings.

    In an `abus` study every folder of slices is a series.
    """
    contents = sort_files(tree)
    pairing, all_series = _find_masks_and_series(contents, abus)
    pattern_fields = read_stated(tree, pairing.masks, options.patterns or ())
    details = image_details(pairing, contents, all_series, pattern_fields)

    join = join_tables(tree, options, pairing, details, _files_by_name(all_series))
    _apply_named_masks(pairing, join)
    _require_images(tree, pairing, contents)

    all_series = [series for series in all_series if _tables_allow(series, pairing, join, contents)]
    sure = [series for series in all_series if abus or _is_sure(series, pairing)]
    patients = find_patients(tree, options, pairing.masks, contents.headers, sure, join)
    rule = _asking_about_frames(patients, [one for one in all_series if not (abus or _is_sure(one, pairing))])
    all_series = [series for series in all_series if _is_one_series(series, patients, pairing, abus)]

    stills = list(filter(contents.is_still, pairing.masks))
    annotations = read_annotations(tree, stills, options.segment, options.labels)
    inputs = RecordInputs(pairing, contents, all_series, details, pattern_fields, join, patients.identities)
    records = [_with_shapes(record, annotations) for record in build_records(tree, inputs)]

    rowless = []
    if options.lesion_free:
        _require_all_paired(pairing, annotations)
        rowless = _unannotated_without_row(records, join)
    doubtful = {image for image, facts in join.facts.items() if facts.doubtful}
    doubtful.update(pairing.unused, annotations.unused, rowless)
    inherited = _views_with_inherited_labels(records, contents, join)
    settled, unmasked_findings = settle_unmasked(records, inherited, doubtful, options.lesion_free)

    yield from settled
    yield from unmasked_findings
    yield from _report_rowless(rowless, join)
    yield rule
    yield from patients.findings
    yield from orphan_findings(pairing.orphans)
    yield from join.findings
    yield from _missing_rows(records, join)
    yield from unknown_labels(settled)
    yield from annotations.findings
    yield from contents.findings


def _find_masks_and_series(contents: Contents, abus: bool) -> tuple[Pairing, list[FileSeries]]:
    """Pair masks by name, find the series among the images that remain, and then pair the masks of whole series."""
    pairing = pair_masks(contents.images)
    contents.findings += set_aside_mask_frames(pairing, contents)
    headers = {name: header for name, header in contents.headers.items() if name in pairing.masks}
    pictures = filter(is_picture, pairing.masks)
    all_series = [*dicom_series(headers, abus), *picture_series(pictures, abus)]
    pair_volumes(pairing, contents, all_series)
    pair_segmentations(pairing, contents, all_series)
    return pairing, all_series


def _files_by_name(all_series: Sequence[FileSeries]) -> dict[str, list[str]]:
    """The files for each name that a row may give. A row that names a folder speaks for every series in it."""
    files: dict[str, list[str]] = defaultdict(list)
    for series in all_series:
        files[series.name] += series.frames
    return files


def _apply_named_masks(pairing: Pairing, join: Join) -> None:
    """Correct the pairing: what a table calls a mask is one, and a doubtful file with a row of its own is an image."""
    now_images = pairing.guessed.intersection(join.facts) - join.masks
    if not join.masks and not now_images:
        return
    now_masks = join.masks - join.facts.keys()
    all_masks = pairing.paired_masks().union(pairing.orphans, now_masks)
    for image in now_images:
        pairing.masks[image] = []
    for image, masks in pairing.masks.items():
        stated = join.about(image).masks
        if stated:
            masks[:] = set(stated)
        else:
            masks[:] = [mask for mask in masks if mask not in now_images and mask not in join.masks]
    for mask in now_masks:
        pairing.masks.pop(mask, None)
    pairing.orphans = sorted(all_masks - now_images - pairing.paired_masks())


def _require_images(tree: Tree, pairing: Pairing, contents: Contents) -> None:
    if pairing.masks:
        return
    if pairing.orphans:
        raise BusdataError(
            f"Every image file in {tree.root} is a mask or named like a mask, such as {pairing.orphans[0]}. "
            "Give the folder that holds the images too, or rename these if they are images."
        )
    causes = " ".join(finding.message for finding in contents.findings)
    raise BusdataError(f"{tree.root} holds no image. {causes} Give the folder that holds the images.")


def _tables_allow(series: FileSeries, pairing: Pairing, join: Join, contents: Contents) -> bool:
    """Whether the tables leave a series whole: they neither call its files masks, nor tell its pictures apart."""
    if series.first not in pairing.masks:
        return False
    if series.first in contents.headers:
        return True
    stated = defaultdict(set)
    for frame in series.frames:
        for name, value in join.about(frame).values.items():
            stated[name].add(value)
    if any(len(stated[name]) > 1 for name in ("patient", "series", "side")):
        return False
    labels = set(map(label_in_table, stated["label"]))
    return not labels >= {"benign", "malignant"}


def _is_sure(series: FileSeries, pairing: Pairing) -> bool:
    """Whether more than their numbers says that these files are frames: a header, a word, a view or a mask volume."""
    has_mask_volume = not all(map(is_picture, pairing.masks[series.first]))
    has_frame_word = not FRAME_WORDS.isdisjoint(words(series.first))
    _, view = side_and_view(series.name)
    return not is_picture(series.first) or has_mask_volume or has_frame_word or view is not None


def _is_one_series(series: FileSeries, patients: Patients, pairing: Pairing, abus: bool) -> bool:
    """Whether a series stands, now that the patients are known.

    A folder of numbered pictures may as well be a shard of strangers, so it must be known to be one patient's.
    """
    if not is_picture(series.first):
        return True
    ids = set()
    for frame in series.frames:
        identity = patients.identities.get(frame)
        if identity is not None:
            ids.add((identity.patient, identity.series))
    ids.discard((None, None))
    if not ids:
        return abus or _is_sure(series, pairing)
    return len(ids) == 1


def _asking_about_frames(patients: Patients, unsure: Sequence[FileSeries]) -> PatientRule:
    """Keep a doubt from lapsing if its answer decides whether pictures are frames, which their pixels cannot tell."""
    waiting = set()
    for series in unsure:
        identity = patients.identities.get(series.first)
        if identity is not None and not (identity.patient or identity.series):
            waiting.add(series.first)
    doubts = []
    for doubt in patients.rule.doubts:
        decides_frames = any(not waiting.isdisjoint(ids) for ids in doubt.groupings)
        doubts.append(replace(doubt, groupings=()) if decides_frames else doubt)
    return replace(patients.rule, doubts=tuple(doubts))


def _with_shapes(record: Record, annotations: Annotations) -> Record:
    """Give a record without masks its outlines or boxes, and their label if nothing else labels it."""
    if record.masks or record.path not in annotations.shapes:
        return record
    label = None if record.source_label else annotations.labels.get(record.path)
    return replace(record, shapes=annotations.shapes[record.path], label=record.label or label)


def _require_all_paired(pairing: Pairing, annotations: Annotations) -> None:
    for finding in (*orphan_findings(pairing.orphans), *annotations.findings):
        if finding.check == "orphan":
            raise BusdataError(
                f"{finding.path} is an annotation that fits no image, so --lesion-free could call its image healthy. "
                "Name it after its image, give it a row in the table, or remove it."
            )


def _views_with_inherited_labels(records: list[Record], contents: Contents, join: Join) -> set[str]:
    """The volumes, videos and slices that got their label from a row for their breast or patient."""
    views = set()
    for record in records:
        if join.about(record.path).inherited and (record.frame_index is not None or not contents.is_still(record.path)):
            views.add(record.path)
    return views


def _unannotated_without_row(records: list[Record], join: Join) -> list[str]:
    """The unannotated images that a row with a mistyped id or name may be about."""
    if not join.without_file:
        return []
    images = []
    for record in records:
        if not (record.masks or record.shapes or join.about(record.path).has_row):
            images.append(record.path)
    return images


def _report_rowless(images: list[str], join: Join) -> Iterator[Finding]:
    if images:
        where, _ = join.without_file[0]
        message = (
            f"{basename(where)} fits no image, and may be about one that has no row, such as "
            f"{images[0]}; {counted(len(images), 'file')} left unannotated despite --lesion-free. "
            "Correct or remove the rows without files."
        )
        yield Finding("annotation", message, images[0])


def _missing_rows(records: list[Record], join: Join) -> Iterator[Finding]:
    """A finding for each file or whole series without a row, and one for all the rows without a patient."""
    if not join.tables:
        return
    views: dict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        views[record.path if record.frame_index is None else record.series].append(record)
    for frames in views.values():
        if not any(frame.path in join.facts for frame in frames):
            first = frames[0]
            risk = ", so its patient is unknown" if join.has_patients and not first.patient else ""
            yield Finding("missing-row", f"{first.path} has no row in the table{risk}. Add one.", first.path)
    nameless = [record.path for record in records if record.path in join.facts and record.patient is None]
    if join.has_patients and nameless:
        message = (
            f"The patient is blank or a placeholder for {counted(len(nameless), 'image')}, such as {nameless[0]}; "
            "only detected duplicates link them. Fill in the ids that are known."
        )
        yield Finding("missing-row", message, nameless[0])


SOURCE = Source(CARD, locate_folder, read_folder)
