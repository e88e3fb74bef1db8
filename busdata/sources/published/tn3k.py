"""TN3K: thyroid nodules in two parts that both number from 0000, with five folds and optional labels."""

from collections import defaultdict
from collections.abc import Iterator

from busdata.findings import Finding
from busdata.names import stem
from busdata.sources.published.download import (
    PICTURE,
    Download,
    File,
    Naming,
    absent_keys,
    in_part,
    parts_by_index,
    without_files,
)
from busdata.sources.published.release import Release
from busdata.sources.record import Card, Label, Placement, Record

CARD = Card(
    id="tn3k",
    title="TN3K",
    layout="{trainval,test}-{image,mask}/0000.jpg, tn3k-trainval-fold0.json and label4{trainval,test}.csv",
    organ="thyroid",
    licence="not stated",
    citation="Gong et al. 2023, Computers in Biology and Medicine 155:106389",
    download="github.com/haifangong/TRFE-Net-for-thyroid-nodule-segmentation",
    images=3493,
    has_masks=True,
    tested_on="one real fold file; images and labels built to its description",
)

_FOLDS = r"tn3k-trainval-fold\d\.json"
_LABELS: dict[str, Label] = {"0": "benign", "1": "malignant"}
_PART = "(?P<part>trainval|test)-"
_NAME = r"(?P<key>\d{4})" + PICTURE


def _describe(download: Download) -> Iterator[Record | Finding]:
    parts = {}
    for part in ("trainval", "test"):
        parts[part] = [image for image in download.images if image["part"].lower() == part]
    folds = _folds(download, parts["trainval"], parts["test"])
    for part, images in parts.items():
        classes: dict[str, str] = {}
        document = download.document(rf"label4{part}\.csv")
        if document:
            classes = download.read_list(document, list(_LABELS))
            yield from without_files(document, absent_keys(classes, images))
        for image in images:
            written = classes.get(image.key)
            official = (*in_part(part), *folds[image.name])
            yield download.record(image, label=_LABELS.get(written or ""), source_label=written, official=official)
            if classes and written is None:
                yield Finding("missing-row", f"{image.name} has no line in label4{part}.csv. Add one.", image.name)


def _folds(download: Download, trainval: list[File], test: list[File]) -> dict[str, list[Placement]]:
    """Each image's place in each round, from the nearest file for that round."""
    placements: dict[str, list[Placement]] = defaultdict(list)
    nearest = {int(stem(document.name)[-1]): document for document in reversed(download.documents(_FOLDS))}
    for turn, document in sorted(nearest.items()):
        for name, part in parts_by_index(download, document, trainval).items():
            placements[name].append(Placement("5-fold", turn, part))
        for image in test:
            placements[image.name].append(Placement("5-fold", turn, "test"))
    return placements


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_PART + "image/", _NAME),
    masks=Naming(_PART + "mask/", _NAME),
    folder="tn3k",
    proof=lambda download: bool(download.documents(_FOLDS + r"|label4(?:trainval|test)\.csv")),
)
