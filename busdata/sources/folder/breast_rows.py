"""Keeping the label and the masks of a patient's row from the views to which they may not belong."""

from collections.abc import Mapping, Sequence

from busdata.sources.columns import label_column
from busdata.sources.folder.facts import Join
from busdata.sources.folder.patient_rows import Subject
from busdata.sources.labels import label_in_table
from busdata.sources.masks import Pairing
from busdata.sources.rows import Match, by_row
from busdata.sources.table import Row, Table, known

Masks = Sequence[str | None]  # None for one that is missing


def narrow(
    join: Join,
    table: Table,
    match: Match,
    subjects: Mapping[str, Subject],
    pairing: Pairing,
    masks: Mapping[Row, Masks],
) -> None:
    """A row's masks go to its only view, or to the views after which they are named; it then speaks for those."""
    rows, label = by_row(match.images), label_column(table, join.labels)
    for row, images in rows.items():
        where = table.where(row)
        twins = [image for image in images if set(masks[row]).intersection(pairing.masks[image])]
        if len({subjects[image].sweep or image for image in images}) == 1:
            join.add_masks(where, images, masks[row])
        elif not set(masks[row]) <= {mask for image in twins for mask in pairing.masks[image]}:
            fault = "names a mask that is missing or fits no single view; not used. Give the row its side and view."
            join.doubt(where, images, "annotation", fault)
        if twins:
            rows[row] = twins
        elif row in match.sideless and _tells_of_lesion(row, label, join):
            fault = "labels a patient with images of both breasts; not used. Give the row its side."
            join.doubt(where, images, "annotation", fault)
            rows[row] = []
        match.relatives += [(row, image) for image in sorted(set(images).difference(rows[row]))]
    for row, images in by_row(match.undated).items():
        fault = "is one of several visits, and these images' date fits none or several; not used. Correct the dates."
        join.doubt(table.where(row), images, "annotation", fault)
    match.images = [(row, image) for row, images in rows.items() for image in images]
    _report_unplaced(join, table, match)


def _tells_of_lesion(row: Row, column: int | None, join: Join) -> bool:
    written = None if column is None else known(row.cells[column])
    return written is not None and label_in_table(written, join.labels) != "normal"


def _report_unplaced(join: Join, table: Table, match: Match) -> None:
    matched = {image for _, image in match.images}
    for row, images in by_row(match.unplaced).items():
        if unplaced := [image for image in images if image not in matched]:
            fault = "may be about images whose side or view is unknown; not used for them. Put both in their names."
            join.doubt(table.where(row), unplaced, "annotation", fault)
