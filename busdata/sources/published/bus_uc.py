"""BUS-UC: a folder for each class, and All/, which repeats both."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from busdata.findings import Finding
from busdata.sources.published.download import PICTURE, Download, File, Naming, repeated
from busdata.sources.published.release import Release
from busdata.sources.record import Card, Record
from busdata.store.digests import digest

CARD = Card(
    id="bus-uc",
    title="BUS-UC",
    layout="{All,Benign,Malignant}/{images,masks}/1.png",
    organ="breast",
    licence="tagged CC BY 4.0; the images come from a teaching site",
    citation="Iqbal and Sharif 2024, Engineering Applications of Artificial Intelligence 127:107292",
    download="Mendeley Data 3ksd7w7jkx",
    counts={"benign": 358, "malignant": 453},
    images=811,
    has_masks=True,
)

_CLASS = "(?P<label>all|benign|malignant)/"
_NAME = r"(?P<key>\d{1,4})" + PICTURE


def _describe(download: Download) -> Iterator[Record | Finding]:
    copies = _copies(download)
    names = {image.name for image in copies}
    for image in download.images:
        if not _is_in_all(image):
            yield download.record(image, label=image["label"].lower(), source_label=image["label"])
        elif image.name not in names:
            yield download.record(image)
    repeats = []
    for image in copies:
        repeats += [image, *download.masks_of(image)]
    yield from repeated([file.name for file in repeats])


def _is_in_all(image: File) -> bool:
    return image["label"].lower() == "all"


def _all_is_both_classes(download: Download) -> bool:
    counts = Counter(image["label"].lower() for image in download.images)
    return len(counts) == 3 and counts["all"] == counts["benign"] + counts["malignant"]


def _copies(download: Download) -> list[File]:
    """The images in All/ that a class has too. Their numbers may differ, so in a partial download the bytes tell."""
    in_all = list(filter(_is_in_all, download.images))
    if not in_all or _all_is_both_classes(download):
        return in_all
    classed = {_content(download, image) for image in download.images if not _is_in_all(image)}
    return [image for image in in_all if _content(download, image) in classed]


def _content(download: Download, image: File) -> str:
    with suppress(OSError):  # ingestion reports it
        return digest(download.tree.read(image.name))
    return image.name


RELEASE = Release(
    CARD,
    _describe,
    images=Naming(_CLASS + "images/", _NAME),
    masks=Naming(_CLASS + "masks/", _NAME),
    folder="busuc(?!lm)",
    proof=_all_is_both_classes,
)
