"""Read anybody's automated breast ultrasound: volumes or folders of slices, often several views for each patient."""

from functools import partial

from busdata.kinds import kind_of
from busdata.media.dicom_header import Header
from busdata.names import is_picture, is_volume
from busdata.sources.contents import header_of
from busdata.sources.folder.masks import pair_masks
from busdata.sources.folder.read import locate_folder, read_folder
from busdata.sources.record import Card, Source
from busdata.sources.tree import Tree

CARD = Card(
    id="abus",
    title="Automated breast ultrasound volumes",
    layout="NRRD, NIfTI, MetaImage or DICOM volumes, or a folder of slices for each, with optional masks and a table",
    organ="breast",
)


def is_certain(given: Tree, located: Tree) -> bool:
    """Whether every image is a volume, part of one, or a DICOM still of a patient who has one.

    Numbered pictures may as well be the frames of a video.
    """
    if pair_masks(list(filter(is_picture, located.files))).masks:
        return False
    in_volumes, stills = [], []
    for name in located.files:
        kind = kind_of(located, name)
        header = header_of(located, name) if kind == "dicom" else None
        if kind == "video":
            return False
        if header and header.role == "image" and header.frames:
            if _is_in_volume(header):
                in_volumes.append(header)
            elif header.frames == 1 and header.position is None:
                stills.append(header)
            else:
                return False
    if not in_volumes and not any(map(is_volume, located.files)):
        return False
    scanned: set[str] = set()
    for header in in_volumes:
        scanned.update(filter(None, (header.patient_id, header.study_uid)))
    return all(still.patient_id in scanned or still.study_uid in scanned for still in stills)


def _is_in_volume(header: Header) -> bool:
    """Whether a DICOM file is a volume or its slice. Some scanners store one as a cine loop, but name its view."""
    return header.modality == "US" and (header.position is not None or (header.frames > 1 and header.view is not None))


SOURCE = Source(CARD, locate_folder, partial(read_folder, abus=True), is_certain)
