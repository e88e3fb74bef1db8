"""LUS: liver scans, with the mass, the liver and the scan field each outlined in a JSON file."""

import json
from collections.abc import Iterator
from dataclasses import replace

from busdata.findings import Finding
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.published.download import PICTURE, Download, Naming
from busdata.sources.published.release import Release
from busdata.sources.record import LESION_FREE, Card, Record, Shapes, coordinate

CARD = Card(
    id="lus",
    title="LUS",
    layout="{Benign,Malignant,Normal}/image/1.jpg, with segmentation/{liver,mass,outline}/1.json",
    organ="liver",
    licence="CC BY 4.0",
    citation="Xu et al. 2023, Briefings in Bioinformatics 24(1):bbac569",
    download="Zenodo 7272660",
    counts={"benign": 200, "malignant": 435, "normal": 100},
    images=735,
    has_masks=True,
    tested_on="real files",
)

_CLASS = "(?P<label>benign|malignant|normal)/(?:(?P=label)/)?"  # unpacking a class's zip file doubles its folder
_OTHER_OUTLINES = ("liver", "outline")


def _describe(download: Download) -> Iterator[Record | Finding]:
    outlines = {(file["what"].lower(), file.identity): file.name for file in download.extras}
    for image in download.images:
        columns = {f"{what}_path": outlines.get((what, image.identity)) for what in _OTHER_OUTLINES}
        label = LABEL_WORDS[image["label"].lower()]
        shapes = LESION_FREE if label == "normal" else None
        record = Record(image.name, label=label, source_label=image["label"], columns=columns, shapes=shapes)
        for mass in download.masks_of(image):
            try:
                record = replace(record, shapes=_polygon(download.tree.read(mass.name)))
            except (OSError, ValueError, TypeError, OverflowError, RecursionError) as error:
                message = f"{mass.name} is no list of [x, y] points ({error}); its image is left out of splits."
                yield Finding("unreadable-mask", f"{message} Replace the file with a good copy.", image.name)
        yield record


def _polygon(text: bytes) -> Shapes:
    points = tuple((coordinate(x), coordinate(y)) for x, y in json.loads(text))
    if len(points) < 3:
        raise ValueError("they enclose nothing")
    return Shapes(polygons=(points,))


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_CLASS + "image/", r"(?P<key>\d{1,4})" + PICTURE),
    masks=Naming(_CLASS + "segmentation/mass/", r"(?P<key>\d{1,4})\.json"),
    extras=Naming(_CLASS + "segmentation/(?P<what>liver|outline)/", r"(?P<key>\d{1,4})\.json"),
    proof=lambda download: any(file["what"].lower() == "liver" for file in download.extras),  # LUS may also mean lung
)
