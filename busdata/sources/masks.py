"""Telling masks from images by their names, and giving each mask to its image."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from busdata.findings import Finding
from busdata.names import ancestors, basename, extension, parent
from busdata.sources.mask_names import ANATOMY_WORDS, FileName, folder_role, parse_names
from busdata.sources.twins import Twins

_CONVENTION = 0.75  # when this share of the files ending in _tumor are masks, the rest are masks that lost their image


@dataclass
class Pairing:
    masks: dict[str, list[str]]  # of every image
    orphans: list[str] = field(default_factory=list)
    guessed: set[str] = field(default_factory=set)  # masks by a word that an image may bear too, as in x_lesion.png
    unused: set[str] = field(default_factory=set)  # images with masks that cannot be used

    def files(self) -> set[str]:
        return {*self.masks, *self.orphans, *(mask for masks in self.masks.values() for mask in masks)}

    def findings(self) -> Iterator[Finding]:
        for name in self.orphans:
            message = f"{name} seems to be a mask, but no single image fits it; left out. Add its image, or rename it."
            yield Finding("orphan", message, name)


def pair_masks(pictures: Sequence[str]) -> Pairing:
    """Sure masks are paired first, so that a doubtful file with a mask of its own stays an image."""
    files = parse_names(pictures, _mask_folders(pictures))
    images = [file for file in files if not file.surely_mask]
    pairing = Pairing({image.path: [] for image in images})
    twins = Twins(images)
    for mask in (file for file in files if file.surely_mask):
        if not _give(pairing, mask, twins.images_of(mask)):
            pairing.orphans.append(mask.path)
    doubtful = [image for image in images if image.mark and not pairing.masks[image.path]]
    if doubtful:
        _pair_doubtful(pairing, doubtful, images)
    return pairing


def _pair_doubtful(pairing: Pairing, doubtful: list[FileName], images: list[FileName]) -> None:
    paths = {file.path for file in doubtful}
    twins = Twins([image for image in images if image.path not in paths])
    masked = {image for image, masks in pairing.masks.items() if masks}
    for file in doubtful:
        found = twins.images_of(file)
        if file.mark in ("lesion", "roi") and masked.intersection(found):
            continue  # beside a mask, this is a close-up
        if _give(pairing, file, found):
            pairing.guessed.add(file.path)
    total = Counter(file.mark for file in doubtful)
    paired = Counter(file.mark for file in doubtful if file.path in pairing.guessed)
    for file in doubtful:
        needed = _CONVENTION * total[file.mark] if file.mark in ANATOMY_WORDS else 1
        if file.path not in pairing.guessed and paired[file.mark] >= needed:
            pairing.guessed.add(file.path)
            pairing.orphans.append(file.path)
    for name in pairing.guessed:
        del pairing.masks[name]


def _give(pairing: Pairing, mask: FileName, images: list[str]) -> bool:
    """Of x.png and x.jpg, the mask goes to the one in its folder, then to the one in its format, or else to both."""
    for trait in (parent, extension) if len(images) > 1 else ():
        images = [image for image in images if trait(image) == trait(mask.path)] or images
    for image in images:
        pairing.masks[image].append(mask.path)
    return bool(images)


def _mask_folders(pictures: Sequence[str]) -> set[str]:
    """`masks` always holds masks. `labels`, `segmentation` or `busi_gt` does when it mirrors images outside it."""
    folders = {level for folder in set(map(parent, pictures)) for level in ancestors(folder + "/")}
    roles = {folder: folder_role(basename(folder)) for folder in folders}
    inside, beside = defaultdict(set), defaultdict(set)
    for folder, role in roles.items():
        beside[parent(folder)].add(role)
        for level in ancestors(folder):
            inside[level].add(role)
    named = {folder for folder, role in roles.items() if role in ("masks", "annotations", "maybe")}
    named -= {folder for folder in named if "images" in inside[folder] and inside[folder] & {"masks", "annotations"}}
    sure = {
        folder
        for folder in named
        if roles[folder] == "masks" or (roles[folder] == "annotations" and "images" in beside[parent(folder)])
    }
    # Innermost first: in segmentation/labels, it is labels that mirrors the images.
    for depth in sorted({folder.count("/") for folder in named - sure}, reverse=True):
        holding = {level for folder in sure for level in ancestors(folder)}
        trial = {folder for folder in named - sure if folder.count("/") == depth}
        files = parse_names(pictures, sure | trial)
        twins = Twins([file for file in files if not file.surely_mask])
        mirrors = {file.mask_folder for file in files if file.mask_folder in trial and twins.images_of(file)}
        sure |= {folder for folder in trial if folder in mirrors and folder not in holding}
    return sure
