"""TDSC-ABUS 2023: NRRD volumes whose headers have no true spacing, with a table of labels and one of boxes per part."""

from collections.abc import Iterator
from dataclasses import replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources.labels import label_in_table
from busdata.sources.published.download import Document, Download, File, Naming, in_part
from busdata.sources.published.release import Release
from busdata.sources.published.sheets import Entry, Sheet
from busdata.sources.record import Card, Record

CARD = Card(
    id="tdsc-abus",
    title="TDSC-ABUS 2023",
    layout="{Train,Validation,Test}/DATA/DATA_000.nrrd, MASK/MASK_000.nrrd, labels.csv and bbx_labels.csv",
    organ="breast",
    licence="signed agreement; may not be redistributed",
    citation="The TDSC-ABUS 2023 challenge",
    download="github.com/PerceptionComputingLab/TDSC-ABUS2023",
    images=200,
    unit="volume",
    has_masks=True,
)

SPACING = (0.073, 0.2, 0.475674)  # in depth, across and along the sweep; the headers say 1, 1, 1
_LABELS = Sheet("labels.csv", ("case_id", "label", "data_path", "mask_path"))
_BOX_COLUMNS = ("c_x", "c_y", "c_z", "len_x", "len_y", "len_z")  # x is the slice, y the row and z the column
_BOXES = [Sheet("bbx_labels.csv", (key, *_BOX_COLUMNS)) for key in ("id", "case_id")]
_BRANCH = "(?:(?P<branch>train|validation|test)/)?"


def _describe(download: Download) -> Iterator[Record | Finding]:
    """Describe each part by its own tables, or all at once by a table that the user names."""
    if download.options.axes:
        raise BusdataError(
            f"The axes and spacing of {CARD.title} are known, so --axes does not apply. "
            "Omit it, or read volumes that were saved anew with --source abus."
        )
    branches = [download] if download.options.table else download.branches()
    for branch in branches:
        yield from _describe_branch(branch)


def _describe_branch(download: Download) -> Iterator[Record | Finding]:
    boxes: dict[str, Entry] = {}
    for document in download.documents(r"bbx_labels\.csv"):
        boxes = _boxes(download, document) | boxes

    def record(image: File, entry: Entry | None) -> Record:
        # Volumes are paired with masks and rows by number, since the table's paths may not hold.
        label = entry.text("label") if entry else None
        box = boxes.get(image.key)
        found = download.record(image, label=label_in_table(label or ""), source_label=label, spacing=SPACING)
        columns = {"case_id": image.key} | {name: box.text(name) if box else None for name in _BOX_COLUMNS}
        return replace(found, columns=columns, official=in_part(image["branch"]))

    return _LABELS.join(download, record)


def _boxes(download: Download, document: Document) -> dict[str, Entry]:
    sheet = next((sheet for sheet in _BOXES if sheet.is_in(document)), _BOXES[0])
    return sheet.entries(download, document)


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_BRANCH + "DATA/(?:DATA[0-9_-]+/)?", r"DATA_(?P<key>\d{3})\.nrrd"),
    masks=Naming(_BRANCH + "MASK/(?:MASK[0-9_-]+/)?", r"MASK_(?P<key>\d{3})\.nrrd"),
    folder="tdsc",
    sheet=_LABELS,
    proof=lambda download: any(map(_LABELS.lists_images, download.branches())),
)
