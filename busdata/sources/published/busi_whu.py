"""BUSI-WHU, whole or in the publishers' three parts, and its workbook of labels and scales."""

from collections.abc import Iterator
from dataclasses import replace

from busdata.findings import Finding
from busdata.sources.published.download import PICTURE, Download, File, Naming, in_part
from busdata.sources.published.release import Release
from busdata.sources.published.sheets import Entry, Sheet
from busdata.sources.record import Card, Label, Record

CARD = Card(
    id="busi-whu",
    title="BUSI-WHU",
    layout="[{train,valid,test}/]img/00001.bmp, gt/00001_anno.bmp, and BUSI-WHU_information.xlsx",
    organ="breast",
    licence="CC BY 4.0",
    citation="Huang et al. 2025, IEEE Journal of Biomedical and Health Informatics",
    download="Mendeley Data k6cpmwybk3",
    counts={"benign": 560, "malignant": 367},
    images=927,
    patients=816,
    has_masks=True,
    tested_on="the real table; images built to its description",
)

_LABEL, _SCALE = "Benign(0) malignant(1)", "Scale(pixel/cm)"
_INFORMATION = Sheet("BUSI-WHU_information.xlsx", ("Img_names", "Patient_index", _LABEL), separate=True)
_LABELS: dict[float | None, Label] = {0: "benign", 1: "malignant"}
_PART = "(?:(?P<part>train|valid|val|test)/)?"
_KEY = r"(?P<key>(?P<patient>\d{5})[a-z]?(?:-\d+)?)"
_MM_PER_CM = 10


def _describe(download: Download) -> Iterator[Record | Finding]:
    def record(image: File, entry: Entry | None) -> Record:
        # The name keeps the patient's leading zeros, which a spreadsheet drops from Patient_index.
        found = download.record(image, patient=image["patient"], official=in_part(image["part"]))
        if entry is None:
            return found
        pixels_per_cm = entry.number(_SCALE)
        return replace(
            found,
            label=_LABELS.get(entry.number(_LABEL)),
            source_label=entry.text(_LABEL),
            spacing=(_MM_PER_CM / pixels_per_cm, _MM_PER_CM / pixels_per_cm, None) if pixels_per_cm else None,
            columns=entry.others(*_INFORMATION.columns),
        )

    return _INFORMATION.join(download, record)


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_PART + "img/(?:ori/)?", _KEY + PICTURE),
    masks=Naming(_PART + "gt/(?:ori/)?", _KEY + "(?:_anno)?" + PICTURE),
    folder="busiwhu",
    sheet=_INFORMATION,
)
