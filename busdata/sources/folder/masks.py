"""Tell masks from images, and give each mask to its image: by its name, its folder or its DICOM references."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from busdata.findings import Finding
from busdata.kinds import suffix
from busdata.names import ancestors, bare, basename, extension, is_picture, is_volume, parent, words
from busdata.sources.contents import Contents
from busdata.sources.folder.paths import side_and_view
from busdata.sources.folder.series import FileSeries, series_by_file
from busdata.sources.mask_names import ANATOMY_WORDS, MASK_WORDS, FileName, ImageIndex, folder_role, parse_names
from busdata.wording import counted

_CONVENTION = 0.75  # when this share of the files ending in _tumor are masks, the rest are masks that lost their image
# The words that mark a volume as a mask. x_other is a mask, but `other` alone is not.
_VOLUME_MARKS = MASK_WORDS | (ANATOMY_WORDS - {"other"}) | {"labelmap", "map", "truth"}


@dataclass
class Pairing:
    """Which files are images, and which masks each has."""

    masks: dict[str, list[str]]  # of every image
    orphans: list[str] = field(default_factory=list)  # masks without an image
    guessed: set[str] = field(default_factory=set)  # masks by a word that an image may bear too, as in x_lesion.png
    unused: set[str] = field(default_factory=set)  # images with masks that cannot be used

    def paired_masks(self) -> set[str]:
        return set(chain.from_iterable(self.masks.values()))

    def files(self) -> set[str]:
        return {*self.masks, *self.orphans, *self.paired_masks()}


def orphan_findings(masks: Iterable[str]) -> Iterator[Finding]:
    for name in masks:
        message = f"{name} seems to be a mask, but no single image fits it; left out. Add its image, or rename it."
        yield Finding("orphan", message, name)


def pair_masks(paths: Sequence[str]) -> Pairing:
    """Pair files by name. Sure masks come first, so that a doubtful file with a mask of its own stays an image."""
    images, masks = [], []
    for file in parse_names(paths, _mask_folders(paths)):
        if file.surely_mask:
            masks.append(file)
        else:
            images.append(file)
    pairing = Pairing({image.path: [] for image in images})
    index = ImageIndex(images if masks else [])
    for mask in masks:
        found = index.images_of(mask)
        if found:
            _add_mask(pairing, mask.path, found)
        else:
            pairing.orphans.append(mask.path)
    doubtful = [image for image in images if image.mark and not pairing.masks[image.path]]
    if doubtful:
        _pair_doubtful(pairing, doubtful, images)
    return pairing


def _pair_doubtful(pairing: Pairing, doubtful: list[FileName], images: list[FileName]) -> None:
    """Take a file such as x_lesion.png for a mask if its image is there, or if others with that word are masks."""
    paths = {file.path for file in doubtful}
    index = ImageIndex([image for image in images if image.path not in paths])
    masked = {image for image, masks in pairing.masks.items() if masks}
    total: Counter[str | None] = Counter()
    paired: Counter[str | None] = Counter()
    for file in doubtful:
        total[file.mark] += 1
        found = index.images_of(file)
        if file.mark in ("lesion", "roi") and masked.intersection(found):
            continue  # beside a mask, this is a close-up
        if found:
            _add_mask(pairing, file.path, found)
            pairing.guessed.add(file.path)
            paired[file.mark] += 1
    for file in doubtful:
        needed = _CONVENTION * total[file.mark] if file.mark in ANATOMY_WORDS else 1
        if file.path not in pairing.guessed and paired[file.mark] >= needed:
            pairing.guessed.add(file.path)
            pairing.orphans.append(file.path)
    for name in pairing.guessed:
        del pairing.masks[name]


def _add_mask(pairing: Pairing, mask: str, images: list[str]) -> None:
    """Give the mask to its image. Of x.png and x.jpg that is the one in its folder, then in its format, or both."""
    if len(images) > 1:
        images = [image for image in images if parent(image) == parent(mask)] or images
        images = [image for image in images if extension(image) == extension(mask)] or images
    for image in images:
        pairing.masks[image].append(mask)


def _mask_folders(paths: Sequence[str]) -> set[str]:
    """The folders of masks. `masks` always is one; `labels` or `busi_gt` is when it mirrors images outside it."""
    sure, possible = _folders_named_for_masks(paths)
    depths = {folder.count("/") for folder in possible}
    # Innermost first: in segmentation/labels, it is labels that mirrors the images.
    for depth in sorted(depths, reverse=True):
        trial = {folder for folder in possible if folder.count("/") == depth}
        files = parse_names(paths, sure | trial)
        index = ImageIndex([file for file in files if not file.surely_mask])
        mirrors = set()
        for file in files:
            if file.mask_folder in trial and index.images_of(file):
                mirrors.add(file.mask_folder)
        for folder in sure:
            mirrors.difference_update(ancestors(folder))
        sure |= mirrors
    return sure


def _folders_named_for_masks(paths: Sequence[str]) -> tuple[set[str], set[str]]:
    """The folders that hold masks by the names of the folders alone, and those that only may."""
    roles = {}
    for folder in set(map(parent, paths)):
        for level in ancestors(folder + "/"):
            roles[level] = folder_role(basename(level))
    inside, beside = defaultdict(set), defaultdict(set)
    for folder, role in roles.items():
        beside[parent(folder)].add(role)
        for level in ancestors(folder):
            inside[level].add(role)
    sure, possible = set(), set()
    for folder, role in roles.items():
        if role in ("images", None):
            continue
        if "images" in inside[folder] and inside[folder] & {"masks", "annotations"}:
            continue  # it holds a whole dataset
        if role == "masks" or (role == "annotations" and "images" in beside[parent(folder)]):
            sure.add(folder)
        else:
            possible.add(folder)
    return sure, possible


def _holds_masks(folder: str) -> bool:
    return folder_role(basename(folder)) in ("masks", "annotations")


def _with_mask_folders(paths: Sequence[str]) -> list[FileName]:
    """Parse paths, taking each folder at its word."""
    folders: set[str] = set()
    for path in paths:
        folders.update(filter(_holds_masks, ancestors(path)))
    return parse_names(paths, folders)


def set_aside_mask_frames(pairing: Pairing, contents: Contents) -> Iterator[Finding]:
    """Leave out the pictures in a folder such as clip_masks/: they are masks of a file of several frames."""
    clips = [name for name in pairing.masks if not contents.is_still(name)]
    if not clips:
        return
    folders = defaultdict(list)  # each under the name that it would have as a single mask
    for name in filter(is_picture, [*pairing.orphans, *pairing.masks]):
        folders[parent(name) + ".png"].append(name)
    index = ImageIndex(parse_names(clips, set()))
    for folder in _with_mask_folders(list(folders)):
        frames = set(folders[folder.path])
        if not folder.surely_mask or any(map(pairing.masks.get, frames)):
            continue
        found = index.images_of(folder)
        if not found:
            continue
        pairing.orphans = [name for name in pairing.orphans if name not in frames]
        pairing.unused.update(found)
        for name in frames:
            pairing.masks.pop(name, None)
        message = (
            f"{bare(folder.path)} holds {counted(len(frames), 'mask')} for the frames of {found[0]}; not used. "
            "Stack them as one NRRD or NIfTI file, or export the frames as pictures with the same names."
        )
        yield Finding("annotation", message, found[0])


class _View(NamedTuple):
    """A volume, a video or a series in several files."""

    name: str  # a path without an extension
    files: tuple[str, ...]


def pair_volumes(pairing: Pairing, contents: Contents, all_series: Sequence[FileSeries]) -> None:
    """Pair the mask volumes that are named after a series' folder, or are just `mask` beside a case's only volume."""
    candidates = _possible_mask_volumes(pairing)
    if not candidates:
        return
    views = [_View(series.name, tuple(series.frames)) for series in all_series]
    by_name = defaultdict(list)  # under the names that they would have as volumes, beside their folder or in it
    for view in views:
        by_name[f"{view.name}.nrrd"].append(view)
        by_name[f"{view.name}/{basename(view.name)}.nrrd"].append(view)
    index = ImageIndex(parse_names(by_name, set()))

    paths = {file.path for file in candidates}
    for name in pairing.masks:
        if not contents.is_still(name) and name not in paths:
            views.append(_View(bare(name), (name,)))
    within = defaultdict(list)
    for view in views:
        for folder in (*ancestors(view.files[0]), ""):
            within[folder].append(view)

    for mask in candidates:
        namesakes = index.images_of(mask)
        near = within[_case_folder(mask)]
        if namesakes:
            found = by_name[namesakes[0]]
        elif len(near) == 1 and _names_no_other(mask, near[0]):
            found = near
        else:
            found = []
        if len(found) == 1:
            _add_mask_volume(pairing, mask.path, found[0].files)
        elif near and _VOLUME_MARKS.issuperset(mask.words):
            _add_mask_volume(pairing, mask.path, ())


def _possible_mask_volumes(pairing: Pairing) -> list[FileName]:
    """The volumes that are orphans, or that have no mask and are marked as one."""
    unmasked = [name for name, masks in pairing.masks.items() if not masks]
    volumes = list(filter(is_volume, pairing.orphans + unmasked))
    possible = []
    for file in _with_mask_folders(volumes):
        is_marked = file.mark is not None or file.mask_folder is not None
        begins_with_mark = not _VOLUME_MARKS.isdisjoint(file.words[:1])
        if is_marked or begins_with_mark or file.path not in pairing.masks:
            possible.append(file)
    return possible


def _add_mask_volume(pairing: Pairing, mask: str, images: Sequence[str]) -> None:
    """Make an orphan or a supposed image the mask of `images`. Without any, it is an orphan."""
    if mask in pairing.masks:
        del pairing.masks[mask]
        pairing.guessed.add(mask)
    else:
        pairing.orphans.remove(mask)
    for image in images:
        pairing.masks[image].append(mask)
    if not images:
        pairing.orphans.append(mask)


def _case_folder(mask: FileName) -> str:
    folder = parent(mask.path)
    return parent(folder) if _holds_masks(folder) else folder


def _names_no_other(mask: FileName, view: _View) -> bool:
    """Whether nothing in the mask's name points to another volume. Slicer calls any file Segmentation_1."""
    own = set(mask.words) - _VOLUME_MARKS - set(words(view.name))
    if suffix(mask.path).startswith(".seg") and mask.words[0] == "segmentation":
        return not any(side_and_view(" ".join(own)))
    return not own


def pair_segmentations(pairing: Pairing, contents: Contents, all_series: Sequence[FileSeries]) -> None:
    """Give each DICOM segmentation to the images that it refers to.

    One that refers to some slices of a volume speaks for all of them, since empty frames are omitted.
    """
    series_of = series_by_file(all_series)
    by_uid = defaultdict(list)
    for name, header in contents.headers.items():
        if name in pairing.masks:
            by_uid[header.sop_uid].append(name)
            by_uid[header.series_uid].append(name)
    for mask, header in contents.segmentations.items():
        images: set[str] = set()
        for uid in header.referenced_sops or header.referenced_series:
            for name in by_uid[uid]:
                if name not in images:
                    images.update(series_of[name].frames if name in series_of else [name])
        for image in images:
            pairing.masks[image].append(mask)
        if not images:
            pairing.orphans.append(mask)
