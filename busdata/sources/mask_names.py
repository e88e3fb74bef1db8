"""The words by which people mark a folder or a file as masks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from busdata.kinds import suffix
from busdata.names import IMAGE_WORDS, PART_WORDS, ancestors, is_volume, parent, stem, words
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

Role = Literal["images", "masks", "annotations", "maybe"]
Words = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class FileName:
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


def parse_names(pictures: Iterable[str], mask_folders: set[str]) -> list[FileName]:
    outermost: dict[str, str | None] = {}
    files = []
    for path in pictures:
        if (folder := parent(path)) not in outermost:
            outermost[folder] = min(mask_folders.intersection(ancestors(path)), key=len, default=None)
        named = words(stem(path))
        if is_volume(path) and suffix(path).startswith(".seg"):
            named += ("seg",)
        at = _mark_position(named)
        files.append(FileName(path, named, outermost[folder], None if at is None else named[at]))
    return files


def _mark_position(named: Words) -> int | None:
    if _MARKS.isdisjoint(named):
        return None
    marks = [
        at
        for at, word in enumerate(named)
        if (word in MASK_WORDS and not (at and named[at - 1] in ("with", "without", "no")))
        or (word in ANATOMY_WORDS and at and len(named) - at <= 2 and all(map(str.isdigit, named[at + 1 :])))
    ]
    return max(marks, key=lambda at: (named[at] in _SURE, at), default=None)


@lru_cache(maxsize=1024)
def folder_role(name: str) -> Role | None:
    """What a folder's name alone says. `images_and_masks` and `Dataset_with_GT` hold both, and have no role."""
    named = {word for word in words(name) if not word.isdigit()}
    if named & _CONNECTIVES:
        return None
    if not named & MASK_WORDS:
        return "images" if named & IMAGE_WORDS else None
    if named - MASK_WORDS - GROUP_WORDS - ANATOMY_WORDS:
        return "maybe"
    return "masks" if named & (_SURE | {"gt", "gts"}) else "annotations"
