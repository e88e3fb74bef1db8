"""What may be said of an image that has no annotation."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from busdata.findings import Finding
from busdata.sources.record import LESION_FREE, Record, Shapes
from busdata.wording import counted

_LESIONS = ("benign", "malignant")


def settle_unmasked(
    records: Sequence[Record], inherited: Collection[str], doubtful: Collection[str], lesion_free: bool
) -> Iterator[Record | Finding]:
    """A breast's lesion need not show in each of its views, so a view without a mask does not inherit its label.

    `inherited` are the volumes, videos and slices that got their label from a row for their breast or patient; a still
    was taken to show the lesion, and keeps it. `doubtful` images have an annotation that could not be used, and are
    never taken for lesion-free.
    """
    marked = [record for record in records if record.masks or _draws(record.shapes)]
    views, breasts = set(map(_view, marked)), {_breast(record) for record in marked if record.patient}
    boxes_only = marked and all(not one.masks and one.shapes and one.shapes.polygons is None for one in marked)
    empty = Shapes(boxes=()) if boxes_only else LESION_FREE
    contradicted, unlabelled = [], []
    for record in records:
        shown_elsewhere = _view(record) not in views and _breast(record) in breasts
        if record.masks or record.shapes or record.path in doubtful:
            yield record
        elif lesion_free and _view(record) in views:
            yield replace(record, shapes=empty)
        elif lesion_free and (shown_elsewhere or not (record.label or record.source_label)):
            yield replace(record, shapes=empty, label="normal", source_label=None)
        elif lesion_free and record.label not in _LESIONS:
            yield replace(record, shapes=empty)
        elif shown_elsewhere and record.path in inherited and record.label != "normal":
            unlabelled.append(record)
            yield replace(record, label=None, source_label=None)
        else:
            contradicted += [record] if lesion_free else []
            yield record
    yield from _count(
        contradicted,
        "no mask, but a label that tells of a lesion, such as {}; left unannotated despite --lesion-free. "
        "Add the mask, or correct the label.",
    )
    yield from _count(
        unlabelled,
        "no mask while another of the same breast has one, such as {}. A volume or video may miss the lesion, so the "
        "table's label is not used for it. Add masks, or give --lesion-free if such scans show no lesion.",
    )


def _draws(shapes: Shapes | None) -> bool:
    return shapes is not None and bool(shapes.polygons or shapes.boxes)


def _view(record: Record) -> tuple[str | None, str | None]:
    return (record.series, None) if record.frame_index is not None else (None, record.path)


def _breast(record: Record) -> tuple[str | None, str | None, str | None]:
    """With its label, since the mask of a benign lesion does not account for a malignant one."""
    return record.patient, record.side, record.label or record.source_label


def _count(records: list[Record], text: str) -> Iterator[Finding]:
    if records:
        count = len(set(map(_view, records)))
        message = f"{counted(count, 'scan')} {'has' if count == 1 else 'have'} {text.format(records[0].path)}"
        yield Finding("annotation", message, records[0].path)
