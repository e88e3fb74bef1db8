"""MMOTU: ovaries in eight classes, in two sets that both number from 1. OTU_3d is two-dimensional too."""

from collections import defaultdict
from collections.abc import Iterator

from busdata.findings import Finding
from busdata.sources.published.download import (
    PICTURE,
    Download,
    File,
    Naming,
    absent_keys,
    in_part,
    repeated,
    without_files,
)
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
    tumours = 0
    for branch in download.branches():
        for item in _describe_branch(branch):
            if isinstance(item, Record) and item.source_label not in (None, _NORMAL):
                tumours += 1
            yield item
    other_encodings = []
    for image in download.images:
        other_encodings += _masks(download, image)[1:]
    yield from repeated(other_encodings)
    if tumours:
        message = f"The kind of tumour in {counted(tumours, 'image')} is kept as source_label; the label is unknown."
        yield Finding("unknown-label", message)


def _describe_branch(download: Download) -> Iterator[Record | Finding]:
    classes: dict[str, str] = {}
    official: dict[str, list[Placement]] = defaultdict(list)
    for part in ("train", "val"):
        class_list = download.document(rf"{part}_cls\.txt")
        part_list = download.document(rf"{part}\.txt")
        keys: dict[str, str] = {}
        if class_list:
            keys = download.read_list(class_list, list(_CLASSES))
            classes |= keys
        if part_list:  # without it, the list of classes tells the part too
            keys = download.read_list(part_list)
        document = part_list or class_list
        if document:
            yield from without_files(document, absent_keys(keys, download.images))
        for key in keys:
            official[key] += in_part(part)
    for image in download.images:
        name = _CLASSES.get(classes.get(image.key, ""))
        yield Record(
            image.name,
            masks=tuple(_masks(download, image)[:1]),
            label="normal" if name == _NORMAL else None,
            source_label=name,
            columns={"subset": image["branch"], "class_id": classes.get(image.key)},
            official=tuple(official[image.key]),
        )
    unlisted = [image.name for image in download.images if image.key not in classes]
    if unlisted:
        message = f"train_cls.txt and val_cls.txt give no class to {counted(len(unlisted), 'image')}"
        yield Finding("missing-row", f"{message}, such as {unlisted[0]}. Add them as released.", unlisted[0])


def _masks(download: Download, image: File) -> list[str]:
    """The files of an image's one mask, in up to three encodings. The one in colour comes first."""
    return sorted((mask.name for mask in download.masks_of(image)), key=len)


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_BRANCH + "images/", r"(?P<key>\d{1,4})" + PICTURE),
    masks=Naming(_BRANCH + "annotations/", r"(?P<key>\d{1,4})(?:_binary)*" + PICTURE),
    proof=lambda download: True,  # the name of the branch
)
