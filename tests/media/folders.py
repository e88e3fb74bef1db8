"""Files to read from, and a volume whose axes cannot be mistaken for each other."""

import zipfile

import numpy as np

from busdata.media.formats import open_frames, open_masks

VOLUME = np.random.default_rng(0).integers(0, 256, (5, 18, 26), np.uint8)
LESION = np.zeros_like(VOLUME)
LESION[1, 3:8, 15:22] = LESION[2, 4:6, 14:19] = 1
NIPPLE = np.zeros_like(VOLUME)
NIPPLE[2:4, 1:3, 2:5] = 1


class Folder:
    def __init__(self, root):
        self.root = root

    @property
    def files(self):
        return tuple(sorted(path.relative_to(self.root).as_posix() for path in self.root.rglob("*") if path.is_file()))

    def open(self, name):
        return (self.root / name).open("rb")


class Archive:
    def __init__(self, path):
        self.zip = zipfile.ZipFile(path)
        self.files = tuple(sorted(self.zip.namelist()))
        self.open = self.zip.open


def frames(path, axes=None):
    return np.array(list(open_frames(Folder(path.parent), path.name, axes).frames))


def spacing(path, axes=None):
    return open_frames(Folder(path.parent), path.name, axes).spacing


def masks(path, *images, **options):
    names = [image.relative_to(path.parent).as_posix() for image in images]
    return np.array(list(open_masks(Folder(path.parent), path.name, names, **options)))


def edit(path, old, new):
    data = path.read_bytes()
    assert old in data
    path.write_bytes(data.replace(old, new, 1))
    return path
