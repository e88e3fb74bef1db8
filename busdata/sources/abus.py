"""Anybody's automated breast ultrasound: volumes or folders of slices, often several views for each patient."""

from functools import partial

from busdata.media.dicom_header import Header
from busdata.media.kinds import kind_of
from busdata.sources import folder
from busdata.sources.masks import pair_masks
from busdata.sources.names import is_picture, is_volume
from busdata.sources.own.contents import header_of
from busdata.sources.own.reading import read_own
from busdata.sources.record import Card, Source
from busdata.sources.tree import Tree

CARD = Card(
    id="abus",
    title="Automated breast ultrasound volumes",
    layout="NRRD, NIfTI, MetaImage or DICOM volumes, or a folder of slices for each, with optional masks and a table",
    organ="breast",
)


def is_certain(given: Tree, located: Tree) -> bool:
    """Every image is a volume or part of one. Numbered pictures may as well be the frames of a video."""
    if pair_masks([name for name in located.files if is_picture(name)]).masks:
        return False
    found = False
    for name in located.files:
        kind = kind_of(located, name)
        header = header_of(located, name) if kind == "dicom" else None
        if kind == "video" or (header and header.role == "image" and header.frames and not _is_sweep(header)):
            return False
        found = found or is_volume(name) or bool(header and header.frames)
    return found


def _is_sweep(header: Header) -> bool:
    """Some scanners store a sweep as a cine loop with no position, but name its view."""
    return header.modality == "US" and (header.position is not None or (header.frames > 1 and header.view is not None))


SOURCE = Source(CARD, folder.locate, partial(read_own, abus=True), is_certain)
