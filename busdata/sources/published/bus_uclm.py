"""BUS-UCLM: many images of few patients, who are named by the four letters that begin each file's name."""

from collections.abc import Iterator

from busdata.findings import Finding
from busdata.sources.labels import label_in_table
from busdata.sources.published.download import PICTURE, SORTED, Download, File, Naming
from busdata.sources.published.release import Release
from busdata.sources.published.sheets import Entry, Sheet
from busdata.sources.record import Card, Record

CARD = Card(
    id="bus-uclm",
    title="BUS-UCLM",
    layout="{images,masks}/XXXX_000.png and INFO.csv",
    organ="breast",
    licence="CC BY 4.0; its repository also has a BY-NC file",
    citation="Vallez et al. 2025, Scientific Data 12(1):242",
    download="Mendeley Data 7fvgj4jsp7",
    counts={"benign": 174, "malignant": 90, "normal": 419},
    images=683,
    patients=38,
    has_masks=True,
    tested_on="real files",
)

_INFO = Sheet("INFO.csv", ("Image", "Label", "Doppler", "Marks"))
_NAME = r"(?P<key>(?P<patient>[a-z]{4})_\d{3})" + PICTURE
_SECOND_COPY = "(?P<repeat>bus_uclm_separated/)(?:[^/]+/)*"


def _describe(download: Download) -> Iterator[Record | Finding]:
    def record(image: File, entry: Entry | None) -> Record:
        label = entry.text("Label") if entry else None
        columns = entry.others("Image", "Label") if entry else {}
        return download.record(
            image,
            patient=image["patient"].upper(),
            label=label_in_table(label or ""),
            source_label=label,
            columns={name: "Yes" if text == "Y" else text for name, text in columns.items()},
        )

    return _INFO.join(download, record)


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(f"{_SECOND_COPY}|{SORTED}(?:images/{SORTED})?", _NAME),
    masks=Naming(f"(?:{_SECOND_COPY})?{SORTED}masks/{SORTED}", _NAME),
    folder="uclm",
    sheet=_INFO,
    proof=lambda download: any(image["repeat"] for image in download.images),
)
