"""BUS-BRA: images, masks, a table of cases and two cross-validation schemes."""

from collections import defaultdict
from collections.abc import Iterator

from busdata.findings import Finding
from busdata.sources.labels import label_in_table
from busdata.sources.published.download import PICTURE, SORTED, Download, File, Naming, as_key
from busdata.sources.published.release import Release
from busdata.sources.published.sheets import Entry, Sheet
from busdata.sources.record import Card, Placement, Record

CARD = Card(
    id="bus-bra",
    title="BUS-BRA",
    layout="Images/bus_0001-l.png, Masks/mask_0001-l.png and bus_data.csv",
    organ="breast",
    licence="CC BY 4.0",
    citation="Gómez-Flores et al. 2024, Medical Physics 51(4):3110–3123",
    download="Zenodo 8231412",
    counts={"benign": 1268, "malignant": 607},
    images=1875,
    patients=1064,
    has_masks=True,
    tested_on="the real table of cases; images and fold files built to its description",
)

_CASES = Sheet("bus_data.csv", ("ID", "Case", "Pathology"), prefix="bus_")
_KEY = r"(?P<key>(?P<case>\d{4})-[lrs])" + PICTURE


def _describe(download: Download) -> Iterator[Record | Finding]:
    official = defaultdict(list)
    for rounds in (5, 10):
        for key, placement in _placements(download, rounds):
            official[key].append(placement)

    def record(image: File, entry: Entry | None) -> Record:
        if entry is None:
            return download.record(image, patient=as_key(image["case"]), official=tuple(official[image.key]))
        return download.record(
            image,
            patient=as_key(entry.text("Case") or image["case"]),
            official=tuple(official[image.key]),
            label=label_in_table(entry.text("Pathology") or ""),
            source_label=entry.text("Pathology"),
            view=entry.text("Side"),  # not a breast: every case with two images has one "left" and one "right"
            columns=entry.others(*_CASES.columns, "Side"),
        )

    return _CASES.join(download, record)


def _placements(download: Download, rounds: int) -> Iterator[tuple[str, Placement]]:
    """Read one scheme's file as each image's key and its place in each round.

    `kFold` counts from 1. `valid_j` is 1 for training, 0 for validation and a gap for the test fold.
    """
    document = download.document(rf"{rounds}-fold-cv\.(?:csv|tsv|xlsx)")
    if document is None:
        return
    flags = [f"valid_{j}" for j in range(1, rounds + 1)]
    sheet = Sheet(f"{rounds}-fold-cv.csv", ("ID", "kFold", *flags), prefix="bus_")
    for key, entry in sheet.entries(download, document).items():
        test_fold = entry.number("kFold")
        for turn, column in enumerate(flags):
            flag = entry.number(column)
            is_test = test_fold == turn + 1
            if test_fold not in range(1, rounds + 1) or (flag in (0, 1)) == is_test:
                fault = f"kFold '{entry.text('kFold')}' does not fit {column} '{entry.text(column) or 'NaN'}'"
                raise download.damaged(document, f"is wrong on line {entry.row.line}: {fault}")
            if is_test:
                yield key, Placement(f"{rounds}-fold", turn, "test")
            else:
                yield key, Placement(f"{rounds}-fold", turn, "train" if flag else "val")


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(f"{SORTED}(?:images/{SORTED})?", "bus_" + _KEY),
    masks=Naming(f"{SORTED}(?:masks/{SORTED})?", "mask_" + _KEY),
    folder="busbra",
    sheet=_CASES,
    proof=lambda download: bool(download.documents(r"(?:5|10)-fold-cv\.csv")),
    distinctive=True,
)
