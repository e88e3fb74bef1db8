"""Looking up the image that a mask is named after."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache

from busdata.names import MEDIUM_WORDS, ancestors, basename, fold, parent, stem, words
from busdata.sources.mask_names import ANATOMY_WORDS, GROUP_WORDS, MASK_WORDS, FileName, Words

_CHANNEL = "0000"  # nnU-Net pairs imagesTr/case_0000.png with labelsTr/case.png


class Twins:
    """Images by their name and their place, which is their folder less the words for image and mask."""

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
        for name in map(_plain, mask.image_words()):
            if found := self._by_place.get((place, name)):
                return _closest(mask, found)
        if not anywhere or mask.mask_folder is None or place in self._places:
            return []
        # No folder mirrors the mask's, as with masks/ beside benign/ and malignant/: the name must be unique.
        groups = tuple(word for word in words(basename(mask.mask_folder)) if word in GROUP_WORDS)
        below = groups + _place(parent(mask.path)[len(mask.mask_folder) :])
        for name in map(_plain, mask.image_words()):
            if found := self._by_ancestor.get((parent(mask.mask_folder), below, name)):
                return [found[0].path] if len(found) == 1 else []
        return []

    @cached_property
    def _by_ancestor(self) -> dict[tuple[str, Words, Words], list[FileName]]:
        index = defaultdict(list)
        for image in self._images:
            for ancestor in (*ancestors(image.path), ""):
                below = _place(parent(image.path)[len(ancestor) :])
                for start in range(len(below) + 1):
                    for name in _names(image):
                        index[ancestor, below[start:], name].append(image)
        return index


def _closest(mask: FileName, images: list[FileName]) -> list[str]:
    """Among a-1.png and a_1.png, only the exact spelling decides."""
    if len(images) > 1:
        spelt = [image for image in images if fold(stem(image.path)) in fold(stem(mask.path))]
        images = spelt or images
    return [image.path for image in images] if len({fold(stem(image.path)) for image in images}) == 1 else []


def _names(image: FileName) -> Iterator[Words]:
    name = _plain(image.words)
    yield name
    if len(name) > 1 and name[-1] == _CHANNEL and basename(parent(image.path)).lower() in ("imagestr", "imagests"):
        yield name[:-1]


def _plain(named: Words) -> Words:
    return named if MEDIUM_WORDS.isdisjoint(named) else tuple(word for word in named if word not in MEDIUM_WORDS)


@lru_cache(maxsize=1024)
def _place(folder: str) -> Words:
    """train_images/benign and masks/train/Benign are both (train, benign)."""
    place = []
    for level in map(words, folder.split("/")):
        dropped = MEDIUM_WORDS if MASK_WORDS.isdisjoint(level) else MEDIUM_WORDS | MASK_WORDS | ANATOMY_WORDS
        if kept := " ".join(word for word in level if word not in dropped):
            place.append(kept)
    return tuple(place)
