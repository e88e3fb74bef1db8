"""Read a split whose parts are folders. Every file in a part is used, holds no scan, or is refused."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from busdata.arrays import Grey
from busdata.errors import BusdataError
from busdata.ingestion.scan import Entries, Job, PixelFacts, scan_files
from busdata.kinds import Files, kind_of, suffix
from busdata.media.formats import NRRD, companions, open_frames
from busdata.media.pixels import decoding, to_8_bits
from busdata.name_index import Lookup
from busdata.names import ancestors, basename, extension, is_media, is_volume, parent, stem, words
from busdata.sources.contents import unread_format
from busdata.sources.folder.masks import pair_masks
from busdata.sources.mask_names import folder_role
from busdata.sources.tree import Tree
from busdata.splits.external.entries import Entry, Name, Place, Seems, part_called, part_in, place_of
from busdata.store.cache import Cache

_PLOTS = {"plot", "plots", "chart", "figure", "fig", "distribution", "histogram", "curve", "curves", "loss", "roc"}
_PLOTS |= {"confusion", "overview", "logo", "banner", "split", "splits", "stats", "metrics"}
_PLOT_FOLDERS = {"plots", "figures", "figs", "docs", "doc", "assets"}

# Of a frame's pixels. 611 public masks had at most 0.012 as JPEG files, and 666 scans at least 0.066.
MOST_SPECKLE = 0.015
_SIDE = 256  # pixels, to about which a frame is thinned out
_START = 4096  # bytes by which a file is told
_CONTROL = re.compile(r"[\x00-\x08]")
_MOST_ACCENTS = 0.1  # of the letters of a text that is not in UTF-8
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")
_DOCUMENTS = {  # how each begins
    "pdf": b"%PDF",
    "cache": b"\x93NUMPY",  # of YOLO's labels
    **dict.fromkeys(("parquet", "pq"), b"PAR1"),
    **dict.fromkeys(("xlsx", "xlsm", "docx", "pptx", "ods", "odt"), b"PK"),
    **dict.fromkeys(("xls", "doc"), b"\xd0\xcf"),
}


def read_folder(tree: Tree, above: tuple[str, ...] = ()) -> list[Entry]:
    """Give an entry for each file in a part that may hold an image. `above` are names of folders that count too."""

    @cache
    def place_in(folder: str) -> Place | None:
        return place_of([*above, *folder.split("/")])

    seeming: dict[str, Seems] = dict.fromkeys(_unknown_files(tree), "unknown")
    seeming |= dict.fromkeys(_pictured(tree), "mask")
    seeming |= dict.fromkeys(images_in(tree), "image")
    entries = []
    for name, seems in sorted(seeming.items()):
        place = place_in(parent(name))
        if place is None:
            continue
        if seems == "unknown" and extension(name) == "zip":
            in_its_part = [other for other in tree.files if place_in(parent(other)) == place]
            if _adds_no_image(tree, name, in_its_part):
                continue
        entries.append(Entry(Name((name,), tree.root, "file"), place, str(tree.root), seems=seems))
    return entries


def require_parts(tree: Tree, entries: list[Entry]) -> None:
    """Refuse images beside the parts, unless they are plots or lie in a folder of masks with no part."""
    placed = {entry.name.spellings[0] for entry in entries}
    above_parts: set[str] = set()
    for entry in entries:
        if entry.seems == "image":
            above_parts.update(ancestors(entry.name.spellings[0]))
    for name in sorted(set(images_in(tree)) - placed):
        if _is_plot(name):
            continue
        if not parent(name):
            raise BusdataError(
                f"{tree.path(name)} lies in no part, so its leaks would go unseen. Move the loose images into a folder "
                "called train, val, test or excluded."
            )
        roles = {folder_role(basename(folder)) for folder in ancestors(name) if folder not in above_parts}
        if roles.isdisjoint(("masks", "annotations")):
            raise BusdataError(
                f"{tree.path(parent(name))} holds images but is no part, or its path names two. Call it train, val, "
                "test or excluded, or give only the folders that are parts."
            )


def require_nothing_packed(tree: Tree) -> None:
    """Refuse an archive beside the parts, and a binary file that has no extension or is named like a part."""
    outside = Tree(tree.root, tuple(name for name in tree.files if not place_of(parent(name).split("/"))))
    for name in _unknown_files(outside):
        part = part_in(stem(name))
        is_archive = unread_format(tree, name) == "archive" or extension(name) in ("gz", "bz2", "xz", "zst")
        may_be_a_part = is_archive or part_called(stem(name)) or not extension(name)
        if not may_be_a_part or basename(name) == "DICOMDIR":
            continue
        beside = [other for other in tree.files if not part or part_in(parent(other)) == part]
        if not _adds_no_image(tree, name, beside):
            raise BusdataError(
                f"{tree.path(name)} may hold images, whose leaks would go unseen. Unpack it into a folder called "
                "train, val, test or excluded, move it away, or give only the folders that are parts."
            )


def images_in(tree: Tree) -> list[str]:
    """List all that may be images and are not named as masks. A format that is not read counts, as it may leak."""
    return sorted(pair_masks(_pictured(tree)).masks)


def _pictured(tree: Tree) -> list[str]:
    return [name for name in tree.files if is_media(name) or unread_format(tree, name) not in (None, "archive", "raw")]


def _is_plot(name: str) -> bool:
    """Whether a picture that lies in no part is named as a plot."""
    if parent(name):
        return parent(name).lower() in _PLOT_FOLDERS
    return not _PLOTS.isdisjoint(words(stem(name)))


def _unknown_files(tree: Tree) -> list[str]:
    """List the files that are named like no image, and are not known by their content to hold none."""
    detached: set[str] = set()  # the voxels of a header
    for name in filter(is_volume, tree.files):
        detached.update(companions(tree, name))
    others = (name for name in tree.files if not is_media(name) and name not in detached)
    return [name for name in others if not _is_document(tree, name)]


def _is_document(tree: Tree, name: str) -> bool:
    """Whether a file is text, or begins as the document does that its extension names."""
    try:
        start = tree.read(name, _START)
    except OSError:
        return False
    if extension(name) in _DOCUMENTS and start.startswith(_DOCUMENTS[extension(name)]):
        return True
    text = start.decode("utf-16" if start.startswith(_UTF_16) else "utf-8", errors="replace")
    return not _CONTROL.search(text) and text.count("\ufffd") <= _MOST_ACCENTS * len(text) + 1


def _adds_no_image(tree: Tree, archive: str, files: Collection[str]) -> bool:
    """Whether `archive` is a zip file that holds no image, or only those of the `files` that were unpacked from it."""
    if extension(archive) != "zip":
        return False
    try:
        packed = Tree.scan(tree.path(archive))
        unpacked = Lookup(files)
        for member in [*filter(is_media, packed.files), *_unknown_files(packed)]:
            _, namesakes = unpacked.nearest(member)
            if packed.size(member) not in map(tree.size, namesakes):
                return False
    except (BusdataError, OSError):
        return False
    return bool(packed.files)


def find_scanless(paths: Collection[Path], folders: Sequence[Tree], cache: Cache) -> set[Path]:
    """Find those of the files that are masks by their pixels, or DICOM files without an image."""
    return {path for path, facts in scan_paths(paths, folders, cache, scan_content) if not facts["scan"]}


def scan_paths(
    paths: Collection[Path], folders: Sequence[Tree], cache: Cache, scan: Callable[..., PixelFacts], *arguments: object
) -> Iterator[tuple[Path, PixelFacts]]:
    """Give the facts of each readable file. One that lies in a zip file is reached through the `folders`."""
    names = defaultdict(list)
    for path in paths:
        if not _is_stream(path):
            root = next((tree.root for tree in folders if path.is_relative_to(tree.root)), Path(path.anchor))
            names[root].append(path.relative_to(root).as_posix())
    for root, own in sorted(names.items()):
        tree = Tree(root, tuple(sorted(own)))
        jobs = [Job(scan, name, arguments) for name in tree.files]
        scans = scan_files(tree, jobs, cache, "Reading the split's files")
        for job in jobs:
            if not scans[job].fault:
                yield tree.path(job.name), scans[job].facts


def _is_stream(path: Path) -> bool:
    """Reading a pipe or a device may never end."""
    return os.path.exists(path) and not os.path.isfile(path)  # noqa: PTH110, PTH113  # pathlib raises on a closed folder


def scan_content(files: Files, name: str, entries: Entries) -> PixelFacts:
    """Say whether a file holds a scan."""
    return {"scan": any(map(_has_speckle, _decode(files, name)))}


def _decode(files: Files, name: str) -> Iterator[Grey]:
    """Decode a file, also in the formats in which only masks are tolerated. A segmentation has no frames."""
    kind = kind_of(files, name)
    if kind == "dicom":
        from busdata.media.dicom_header import read_header

        if read_header(files, name).role != "image":
            return
    if suffix(name).endswith(NRRD):
        from busdata.media.nrrd import open_nrrd

        if open_nrrd(files, name).segments:
            return
    if kind:
        yield from open_frames(files, name).frames
        return
    with files.open(name) as file, decoding():
        if extension(name) == "npy":
            array = np.atleast_3d(np.squeeze(np.load(io.BytesIO(file.read()), allow_pickle=False)))
            planes = np.moveaxis(array, np.argmin(array.shape), 0)
            yield from map(to_8_bits, planes.astype(np.float32))
        else:
            yield np.asarray(Image.open(file, formats=("GIF", "WEBP", "PPM", "JPEG2000")).convert("L"))


def _has_speckle(frame: Grey) -> bool:
    """Whether many of its midtones stand out from their neighbours. A mask's edge, even a soft one, does not."""
    step = max(1, max(frame.shape) // _SIDE)
    small = np.ascontiguousarray(frame[::step, ::step])
    peak = int(small.max())
    midtones = (small > peak // 10) & (small < peak - peak // 10)
    if np.count_nonzero(midtones) <= MOST_SPECKLE * small.size:
        return False
    rough = cv2.absdiff(small, cv2.medianBlur(small, 5)) > 2
    return bool(np.count_nonzero(midtones & rough) > MOST_SPECKLE * small.size)
