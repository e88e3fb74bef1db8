"""MMOTU: ovaries in eight classes, in two sets that both number from 1. OTU_3d is two-dimensional too."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from busdata.findings import Finding
from busdata.sources.published.download import Document, Download, repeated, without_files
from busdata.sources.published.naming import PICTURE, File, Naming
from busdata.sources.published.official import in_part
from busdata.sources.published.release import Release
from busdata.sources.record import Card, Placement, Record
from busdata.wording import counted

CARD = Card(
    id="mmotu",
    title="MMOTU",
    layout="{OTU_2d,OTU_3d}/images/1.JPG, annotations/1.PNG, {train,val}.txt and {train,val}_cls.txt",
    organ="ovary",
    licence="not stated",
    citation="Zhao et al. 2022, arXiv:2207.06799",
    download="github.com/cv516Buaa/MMOTU_DS2Net",
    images=1639,
    has_masks=True,
    normal_has_mask=True,
    tested_on="real files of OTU_2d; OTU_3d built to its description",
)

_NORMAL = "normal ovary"
_NAMES = ("chocolate cyst", "serous cystadenoma", "teratoma", "theca cell tumour", "simple cyst", _NORMAL)
_CLASSES = {str(number): name for number, name in enumerate((*_NAMES, "mucinous cystadenoma", "high-grade serous"))}
_BRANCH = "(?P<branch>OTU_[23]d)/"


def _describe(download: Download) -> Iterator[Record | Finding]:
    items = [item for branch in download.branches() for item in _describe_branch(branch)]
    yield from items
    records = [item for item in items if isinstance(item, Record)]
    yield from repeated([mask.name for image in download.images for mask in _masks(download, image)[1:]])
    if tumours := sum(record.source_label not in (None, _NORMAL) for record in records):
        message = f"The kind of tumour in {counted(tumours, 'image')} is kept as source_label; the label is unknown."
        yield Finding("unknown-label", message)


def _describe_branch(download: Download) -> Iterator[Record | Finding]:
    classes: dict[str, str] = {}
    official: dict[str, list[Placement]] = defaultdict(list)
    for part in ("train", "val"):
        lists: dict[Document, dict[str, str]] = {}
        for document in download.documents(rf"{part}_cls\.txt")[:1]:
            classes |= lists.setdefault(document, download.listed(document, list(_CLASSES)))
        for document in download.documents(rf"{part}\.txt")[:1]:
            lists = {document: download.listed(document)}
        for document, keys in lists.items():
            yield from without_files(document, sorted(keys.keys() - {one.key for one in download.images}, key=int))
            for key in keys:
                official[key] += in_part(part)
    for image in download.images:
        name = _CLASSES.get(classes.get(image.key, ""))
        columns = {"subset": image["branch"], "class_id": classes.get(image.key)}
        record = download.record(image, source_label=name, columns=columns, official=tuple(official[image.key]))
        masks = tuple(mask.name for mask in _masks(download, image)[:1])
        yield replace(record, masks=masks, label="normal" if name == _NORMAL else None)
    if unlisted := [image.name for image in download.images if image.key not in classes]:
        message = f"train_cls.txt and val_cls.txt give no class to {counted(len(unlisted), 'image')}"
        yield Finding("missing-row", f"{message}, such as {unlisted[0]}. Add them as released.", unlisted[0])


def _masks(download: Download, image: File) -> list[File]:
    """One mask in up to three encodings, the one in colour first."""
    return sorted(download.masks_of(image), key=lambda mask: len(mask.name))


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_BRANCH + "images/", r"(?P<key>\d+)" + PICTURE),
    masks=Naming(_BRANCH + "annotations/", r"(?P<key>\d+)(?:_binary)*" + PICTURE),
    proof=lambda download: True,  # the name of the branch
)
