"""Anybody's automated breast ultrasound: volumes or folders of slices, often several views for each patient."""

from functools import partial

from busdata.kinds import kind_of
from busdata.media.dicom_header import Header
from busdata.names import is_picture, is_volume
from busdata.sources.folder import source as folder
from busdata.sources.folder.contents import header_of
from busdata.sources.folder.reading import read_own
from busdata.sources.masks import pair_masks
from busdata.sources.record import Card, Source
from busdata.sources.tree import Tree

CARD = Card(
    id="abus",
    title="Automated breast ultrasound volumes",
    layout="NRRD, NIfTI, MetaImage or DICOM volumes, or a folder of slices for each, with optional masks and a table",
    organ="breast",
)


def is_certain(given: Tree, located: Tree) -> bool:
    """Every image is a volume, part of one, or a DICOM still of a patient who has one.

    Numbered pictures may as well be the frames of a video.
    """
    if pair_masks([name for name in located.files if is_picture(name)]).masks:
        return False
    sweeps, stills = [], []
    for name in located.files:
        kind = kind_of(located, name)
        header = header_of(located, name) if kind == "dicom" else None
        if kind == "video":
            return False
        if header and header.role == "image" and header.frames:
            if _is_sweep(header):
                sweeps.append(header)
            elif header.frames == 1 and header.position is None:
                stills.append(header)
            else:
                return False
    scanned = {one for sweep in sweeps for one in (sweep.patient_id, sweep.study_uid) if one}
    found = bool(sweeps) or any(map(is_volume, located.files))
    return found and all(still.patient_id in scanned or still.study_uid in scanned for still in stills)


def _is_sweep(header: Header) -> bool:
    """Some scanners store a sweep as a cine loop with no position, but name its view."""
    return header.modality == "US" and (header.position is not None or (header.frames > 1 and header.view is not None))


SOURCE = Source(CARD, folder.locate, partial(read_own, abus=True), is_certain)
