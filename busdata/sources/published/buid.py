"""BUID: an image, a mask and a picture of the outlined lesion for each case."""

import re
from collections.abc import Iterator

from busdata.findings import Finding
from busdata.sources.published.download import PICTURE, SORTED, Download, Naming, repeated
from busdata.sources.published.release import Release
from busdata.sources.record import Card, Record

CARD = Card(
    id="buid",
    title="BUID",
    layout="{Benign,Malignant}/1 Benign Image.bmp, with 1 Benign Mask.tif",
    organ="breast",
    licence="CC BY-NC 4.0",
    citation="Abbasian Ardakani et al. 2023, Computers in Biology and Medicine 152:106438",
    download="QAMEBI",
    counts={"benign": 109, "malignant": 123},
    images=232,
    has_masks=True,
)

_CASE = r"(?P<key>\d{1,4}) +(?P<label>benign|malignant) +"


def _describe(download: Download) -> Iterator[Record | Finding]:
    for image in download.images:
        yield download.record(image, label=image["label"].lower(), source_label=image["label"])
    yield from repeated([picture.name for picture in download.extras])


def _is_lymph_nodes(download: Download) -> bool:
    """Whether it is the set of lymph nodes that has the same file names, in a folder for each centre."""
    homes = {image.home for image in download.images}
    return any(re.fullmatch(r"(?i)center ?\d+", home[-1]) for home in homes)


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(SORTED, _CASE + "image" + PICTURE),
    masks=Naming(SORTED, _CASE + "mask" + PICTURE),
    extras=Naming(SORTED, _CASE + "lesion" + PICTURE),
    folder="buid(?![a-z])|qamebi",
    disproof=_is_lymph_nodes,
    distinctive=True,
)
