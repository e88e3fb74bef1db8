"""Sorting the files of a folder by what they hold."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from busdata.findings import Finding
from busdata.kinds import kind_of
from busdata.media.dicom_header import Header, read_header
from busdata.media.formats import companions
from busdata.media.pixels import Unreadable
from busdata.names import extension, is_picture, is_volume
from busdata.sources.tree import Tree
from busdata.sources.unread import unsupported
from busdata.wording import counted

_DAMAGED = Header("image")  # it stays an image, so that ingestion says what is wrong with it


@dataclass
class Contents:
    images: list[str] = field(default_factory=list)  # and masks, other than DICOM segmentations
    headers: dict[str, Header] = field(default_factory=dict)  # of those images that are DICOM
    segmentations: dict[str, Header] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def is_still(self, name: str) -> bool:
        return self.headers[name].frames <= 1 if name in self.headers else is_picture(name)


def holds_images(tree: Tree) -> bool:
    return any(is_picture(name) or kind_of(tree, name) for name in tree.files)


def sort_files(tree: Tree) -> Contents:
    contents, detached = Contents(), set(_data_files(tree))
    unread, without_image = [], defaultdict(list)
    for name in (name for name in tree.files if name not in detached):
        kind = "picture" if is_picture(name) else kind_of(tree, name)
        header = header_of(tree, name) if kind == "dicom" else None
        if kind is None:
            unread.append(name)
        elif header is None:
            contents.images.append(name)
        elif header.role == "image":
            contents.images.append(name)
            contents.headers[name] = header
        elif header.role == "segmentation":
            contents.segmentations[name] = header
        else:
            without_image[header.reason].append(name)
    for reason, names in without_image.items():
        more = f", like {counted(len(names) - 1, 'other file')}" if names[1:] else ""
        contents.findings.append(Finding("no-image", f"{names[0]} is {reason}{more}; left out.", names[0]))
    contents.findings += unsupported(Tree(tree.root, tuple(unread)))
    return contents


def header_of(tree: Tree, name: str) -> Header:
    try:
        return read_header(tree, name)
    except (Unreadable, OSError):
        return _DAMAGED


def _data_files(tree: Tree) -> Iterator[str]:
    for name in tree.files:
        if is_volume(name) and extension(name) in ("nhdr", "mhd"):
            with suppress(Unreadable, OSError):
                yield from companions(tree, name)
