"""Read the words by which people mark a folder or a file as masks, and find the image that a mask is named after."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

from busdata.kinds import suffix
from busdata.names import (
    IMAGE_WORDS,
    MEDIUM_WORDS,
    NNUNET_CHANNEL,
    PART_WORDS,
    ancestors,
    basename,
    fold,
    is_volume,
    parent,
    stem,
    words,
)
from busdata.sources.labels import LABEL_WORDS

_SURE = frozenset({"mask", "masks"})
_SURE_AT_END = frozenset({"gt", "gts", "seg", "segs", "segmentation"})  # GT_01.png may be a patient's initials
MASK_WORDS = _SURE | _SURE_AT_END | {"segmentations", "anno", "annos", "annotation", "annotations", "label", "labels"}
_SURE_IN_VOLUMES = MASK_WORDS - {"gt", "gts"}  # a picture may be labelled, but a label volume is a mask
# These mark a mask only at the end of a file's name, and never a folder: tumor/ is a class.
ANATOMY_WORDS = frozenset({"tumor", "tumour", "lesion", "nodule", "other", "roi", "binary"})
GROUP_WORDS = PART_WORDS | LABEL_WORDS.keys()
_CONNECTIVES = frozenset({"and", "with", "without", "no", "w", "wo", "for", "plus"})
_MARKS = MASK_WORDS | ANATOMY_WORDS
_CHANNEL = NNUNET_CHANNEL.removeprefix("_")  # nnU-Net pairs imagesTr/case_0000.png with labelsTr/case.png

Role = Literal["images", "masks", "annotations", "maybe"]
Words = tuple[str, ...]


@lru_cache(maxsize=1024)
def folder_role(name: str) -> Role | None:
    """What a folder holds, by its name alone. `images_and_masks` and `Dataset_with_GT` hold both, and have no role."""
    named = {word for word in words(name) if not word.isdigit()}
    if named & _CONNECTIVES:
        return None
    if not named & MASK_WORDS:
        return "images" if named & IMAGE_WORDS else None
    if named - MASK_WORDS - GROUP_WORDS - ANATOMY_WORDS:
        return "maybe"
    return "masks" if named & (_SURE | {"gt", "gts"}) else "annotations"


@dataclass(frozen=True, slots=True)
class FileName:
    """A path, and whatever in it suggests a mask."""

    path: str
    words: Words  # of the stem
    mask_folder: str | None  # the outermost that holds it
    mark: str | None  # the word of the stem that suggests a mask

    @property
    def surely_mask(self) -> bool:
        at_end = self.mark in _SURE_AT_END and self.words[-1] == self.mark
        label_map = self.mark in _SURE_IN_VOLUMES and is_volume(self.path)
        return self.mask_folder is not None or self.mark in _SURE or at_end or label_map

    def image_words(self) -> Iterator[Words]:
        """What the image of this mask may be called, likeliest first."""
        rest = self.words
        if self.mask_folder is not None:
            yield rest
        while (at := _mark_position(rest)) is not None:
            before, after = rest[:at], rest[at + 1 :]
            if before:
                yield before  # x_mask, x_mask_1
            yield before + after  # mask_x, case_mask_007
            rest = before or after


def parse_names(paths: Iterable[str], mask_folders: set[str]) -> list[FileName]:
    """Take each path apart. `mask_folders` are those that are known to hold masks."""
    outermost: dict[str, str | None] = {}
    files = []
    for path in paths:
        folder = parent(path)
        if folder not in outermost:
            outermost[folder] = min(mask_folders.intersection(ancestors(path)), key=len, default=None)
        named = words(stem(path))
        if is_volume(path) and suffix(path).startswith(".seg"):
            named += ("seg",)
        at = _mark_position(named)
        mark = None if at is None else named[at]
        files.append(FileName(path, named, outermost[folder], mark))
    return files


def _mark_position(named: Words) -> int | None:
    """The position of the word that suggests a mask: the last `mask`, or else the last of the other marks."""
    if _MARKS.isdisjoint(named):
        return None
    marks = []
    for at, word in enumerate(named):
        if word in MASK_WORDS:
            if at == 0 or named[at - 1] not in ("with", "without", "no"):
                marks.append(at)
        elif word in ANATOMY_WORDS and at > 0:
            after = named[at + 1 :]
            if not after or (len(after) == 1 and after[0].isdigit()):
                marks.append(at)
    return max(marks, key=lambda at: (named[at] in _SURE, at), default=None)


class ImageIndex:
    """Finds images by their name and their place, which is their folder less the words for image and mask."""

    def __init__(self, images: list[FileName]) -> None:
        self._images = images
        self._by_place = defaultdict(list)
        for image in images:
            for name in _names(image):
                self._by_place[_place(parent(image.path)), name].append(image)
        self._places = {place for place, _ in self._by_place}

    def images_of(self, mask: FileName, anywhere: bool = True) -> list[str]:
        """The image of `mask`; several only when they are one name in several formats or image folders."""
        place = _place(parent(mask.path))
        for name in mask.image_words():
            found = self._by_place.get((place, _without_medium(name)))
            if found:
                return _closest(mask, found)
        if not anywhere or mask.mask_folder is None or place in self._places:
            return []
        # No folder mirrors the mask's, as with masks/ beside benign/ and malignant/: the name must be unique.
        groups = tuple(word for word in words(basename(mask.mask_folder)) if word in GROUP_WORDS)
        below = groups + _place(parent(mask.path)[len(mask.mask_folder) :])
        for name in mask.image_words():
            found = self._by_ancestor.get((parent(mask.mask_folder), below, _without_medium(name)))
            if found:
                return [found[0].path] if len(found) == 1 else []
        return []

    @cached_property
    def _by_ancestor(self) -> dict[tuple[str, Words, Words], list[FileName]]:
        """The images by each folder above them, each ending of their place below it, and their name."""
        index = defaultdict(list)
        for image in self._images:
            for ancestor in (*ancestors(image.path), ""):
                below = _place(parent(image.path)[len(ancestor) :])
                for start in range(len(below) + 1):
                    for name in _names(image):
                        index[ancestor, below[start:], name].append(image)
        return index


def _closest(mask: FileName, images: list[FileName]) -> list[str]:
    """Choose among images with the same words. Between a-1.png and a_1.png, only the exact spelling decides."""
    if len(images) == 1:
        return [images[0].path]
    paths = [image.path for image in images]
    spelt_alike = [path for path in paths if fold(stem(path)) in fold(stem(mask.path))]
    paths = spelt_alike or paths
    spellings = {fold(stem(path)) for path in paths}
    return paths if len(spellings) == 1 else []


def _names(image: FileName) -> Iterator[Words]:
    """The words by which a mask may call this image."""
    name = _without_medium(image.words)
    yield name
    if len(name) > 1 and name[-1] == _CHANNEL and basename(parent(image.path)).lower() in ("imagestr", "imagests"):
        yield name[:-1]


def _without_medium(named: Words) -> Words:
    if MEDIUM_WORDS.isdisjoint(named):
        return named
    return tuple(word for word in named if word not in MEDIUM_WORDS)


@lru_cache(maxsize=1024)
def _place(folder: str) -> Words:
    """A folder less its words for image and mask: train_images/benign and masks/train/Benign are (train, benign)."""
    place = []
    for level in folder.split("/"):
        named = words(level)
        dropped = MEDIUM_WORDS if MASK_WORDS.isdisjoint(named) else MEDIUM_WORDS | _MARKS
        kept = [word for word in named if word not in dropped]
        if kept:
            place.append(" ".join(kept))
    return tuple(place)
