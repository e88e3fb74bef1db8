"""TG3K: frames of 16 videos of the thyroid gland, numbered straight through and without a video id."""

from collections.abc import Iterator
from contextlib import suppress

from busdata.findings import Finding
from busdata.sources.published.download import PICTURE, Download, File, Naming, in_part, parts_by_index
from busdata.sources.published.release import Release
from busdata.sources.record import Card, Record

CARD = Card(
    id="tg3k",
    title="TG3K",
    layout="thyroid-{image,mask}/0000.jpg and tg3k-trainval.json",
    organ="thyroid",
    licence="not stated",
    citation="Gong et al. 2021, IEEE ISBI, 257–261",
    download="github.com/haifangong/TRFE-Net-for-thyroid-nodule-segmentation",
    images=3585,
    has_masks=True,
    normal_has_mask=True,
)

_SPLIT = r"tg3k-trainval\.json"
_NAME = r"(?P<key>\d{4})" + PICTURE


def _describe(download: Download) -> Iterator[Record | Finding]:
    split = download.document(_SPLIT)
    parts = parts_by_index(download, split, download.images) if split else {}
    for image, first in _runs(download):
        index = int(image.key) - int(first.key)
        official = in_part(parts.get(image.name, ""))
        yield download.record(image, series=f"from-{first['key']}", frame_index=index, official=official)


def _runs(download: Download) -> Iterator[tuple[File, File]]:
    """Each image with the first of its run of one size, which stands in for its video."""
    first, run_size = download.images[0], None
    for image in download.images:
        size = _size(download, image) or run_size
        if run_size and size != run_size:
            first = image
        run_size = size
        yield image, first


def _size(download: Download, image: File) -> tuple[int, int] | None:
    """An image's size, from its header. An unreadable file has none and does not end its run; ingestion reports it."""
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError), download.tree.open(image.name) as file:
        return Image.open(file).size
    return None


RELEASE = Release(
    CARD,
    _describe,
    images=Naming("thyroid-image/", _NAME),
    masks=Naming("thyroid-mask/", _NAME),
    folder="tg3k",
    proof=lambda download: bool(download.documents(_SPLIT)),
)
