"""Anybody's images, videos and volumes: bare or in class folders, with optional annotations and tables."""

from busdata.sources.folder.contents import holds_images
from busdata.sources.folder.reading import read_own
from busdata.sources.record import Card, Source
from busdata.sources.tree import Tree

CARD = Card(
    id="folder",
    title="A folder of images",
    layout="pictures, DICOM files, volumes or videos at any depth, with optional annotations and an optional table",
    tested_on="real files",
)

read = read_own


def locate(tree: Tree) -> Tree | None:
    return tree if holds_images(tree) else None


SOURCE = Source(CARD, locate, read)
