"""BrEaST: one image per patient, and a workbook of clinical data that is downloaded separately."""

from collections.abc import Iterator
from dataclasses import replace

from busdata.findings import Finding
from busdata.names import basename, fold, stem
from busdata.sources.labels import label_in_table
from busdata.sources.published.download import PICTURE, SORTED, Download, File, Naming
from busdata.sources.published.release import Release
from busdata.sources.published.sheets import Entry, Sheet
from busdata.sources.record import LESION_FREE, Card, Record

CARD = Card(
    id="breast",
    title="BrEaST",
    layout="case001.png, case001_tumor.png, case001_other1.png, and BrEaST-Lesions-USG-clinical-data-*.xlsx",
    organ="breast",
    licence="CC BY 4.0",
    citation="Pawłowska et al. 2024, Scientific Data 11(1):148",
    download="TCIA, Breast-Lesions-USG",
    counts={"benign": 154, "malignant": 98, "normal": 4},
    images=256,
    patients=256,
    has_masks=True,
    tested_on="real files",
)

_CLINICAL = Sheet("BrEaST-Lesions-USG-clinical-data*.xlsx", ("CaseID", "Pixel_size", "Classification"), separate=True)
_MASK_COLUMNS = ("Mask_tumor_filename", "Mask_other_filename")
_MM_PER_CM = 10


def _describe(download: Download) -> Iterator[Record | Finding]:
    bare = [image for image in download.images if not download.masks_of(image)]
    only_normals_are_bare = len(download.images) == CARD.images and len(bare) == CARD.counts["normal"]
    lost = []

    def record(image: File, entry: Entry | None) -> Record:
        found = download.record(image, patient=image.key)
        if entry is not None:
            found = _with_entry(found, entry)
            absent = _absent_masks(found, entry)
            if found.masks and absent:
                message = f"{absent[0]} is missing, so the other masks of {image.name} are not used. Add it."
                lost.append(Finding("annotation", message, image.name))
                return replace(found, masks=())
        elif only_normals_are_bare and not found.masks:
            found = replace(found, label="normal")
        return replace(found, shapes=LESION_FREE) if found.label == "normal" and not found.masks else found

    yield from _CLINICAL.join(download, record)
    yield from lost


def _with_entry(record: Record, entry: Entry) -> Record:
    pixel_cm = entry.number("Pixel_size")
    return replace(
        record,
        label=label_in_table(entry.text("Classification") or ""),
        source_label=entry.text("Classification"),
        spacing=(pixel_cm * _MM_PER_CM, pixel_cm * _MM_PER_CM, None) if pixel_cm else None,
        columns=entry.others("CaseID", "Image_filename", "Classification", *_MASK_COLUMNS),
    )


def _absent_masks(record: Record, entry: Entry) -> list[str]:
    """The masks that the row names and the download lacks. Without one, a lesion would count as healthy tissue."""
    present = {fold(stem(mask)) for mask in record.masks}
    absent = []
    for column in _MASK_COLUMNS:
        for written in (entry.text(column) or "").split("&"):
            name = basename(written.strip())
            if name and fold(stem(name)) not in present:
                absent.append(name)
    return absent


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(f"{SORTED}(?:images/)?", r"case(?P<key>\d{3})" + PICTURE),
    masks=Naming(f"{SORTED}(?:images/|masks/)?", r"case(?P<key>\d{3})_(?:tumor|other\d+)" + PICTURE),
    folder="breastlesionsusg",
    sheet=_CLINICAL,
)
