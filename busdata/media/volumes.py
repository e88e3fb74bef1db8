"""Which reader a volume's name calls for."""

from busdata.kinds import Files, suffix
from busdata.media.pixels import Unreadable
from busdata.media.stack import Stack

NRRD, METAIMAGE = (".nrrd", ".nhdr"), (".mha", ".mhd")


def open_volume(files: Files, name: str) -> Stack:
    if suffix(name).endswith(NRRD):
        from busdata.media.nrrd import open_nrrd

        nrrd = open_nrrd(files, name)
        if nrrd.segments:
            raise Unreadable("it is a segmentation, and holds no image")
        return nrrd.stack
    if suffix(name).endswith(METAIMAGE):
        from busdata.media.metaimage import open_metaimage

        return open_metaimage(files, name)[0]
    from busdata.media.nifti import open_nifti

    return open_nifti(files, name)


def companions(files: Files, name: str) -> tuple[str, ...]:
    """The files that hold the pixels of a detached header. A faulty header has none: opening it tells why."""
    if not suffix(name).endswith(NRRD + METAIMAGE):
        return ()
    from busdata.media.metaimage import open_metaimage
    from busdata.media.nrrd import open_nrrd

    try:
        voxels = open_nrrd(files, name).voxels if suffix(name).endswith(NRRD) else open_metaimage(files, name)[1]
    except (Unreadable, OSError):
        return ()
    return () if voxels.name == name else (voxels.name,)
