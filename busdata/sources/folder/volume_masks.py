"""Giving mask volumes and DICOM segmentations to images that bear no like name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from busdata.findings import Finding
from busdata.kinds import suffix
from busdata.names import ancestors, bare, basename, is_picture, is_volume, parent, words
from busdata.sources.folder.contents import Contents
from busdata.sources.folder.paths import side_and_view
from busdata.sources.folder.sweeps import Sweep
from busdata.sources.mask_names import ANATOMY_WORDS, MASK_WORDS, FileName, folder_role, parse_names
from busdata.sources.masks import Pairing
from busdata.sources.twins import Twins
from busdata.wording import counted

_MARKS = MASK_WORDS | (ANATOMY_WORDS - {"other"}) | {"labelmap", "map", "truth"}  # x_other is a mask, but not `other`

View = tuple[str, tuple[str, ...]]  # a name without extension, and the files of that volume, video or sweep


def pair_segmentations(pairing: Pairing, contents: Contents, sweeps: Sequence[Sweep]) -> None:
    """One that refers to some slices of a volume speaks for all of them, since empty frames are omitted."""
    whole = {name: sweep.frames for sweep in sweeps for name in sweep.frames}
    by_uid = defaultdict(list)
    for name, header in contents.headers.items():
        if name in pairing.masks:
            by_uid[header.sop_uid].append(name)
            by_uid[header.series_uid].append(name)
    for mask, header in contents.segmentations.items():
        referenced = [name for uid in header.referenced_sops or header.referenced_series for name in by_uid[uid]]
        images: set[str] = set()
        for name in referenced:
            if name not in images:
                images.update(whole.get(name, [name]))
        for image in images:
            pairing.masks[image].append(mask)
        if not images:
            pairing.orphans.append(mask)


def pair_volumes(pairing: Pairing, contents: Contents, sweeps: Sequence[Sweep]) -> None:
    """A mask volume is named after a sweep's folder, or is just `mask` beside a case's only volume."""
    unmasked = [name for name, masks in pairing.masks.items() if not masks]
    candidates = [file for file in _parsed([*pairing.orphans, *unmasked]) if _may_be_mask(file, pairing)]
    if not candidates:
        return
    paths = {file.path for file in candidates}
    views: list[View] = [(sweep.name, tuple(sweep.frames)) for sweep in sweeps]
    named, within = defaultdict(list), defaultdict(list)
    for view in views:
        for name in (view[0], f"{view[0]}/{basename(view[0])}"):
            named[name + ".nrrd"].append(view)
    views += [(bare(name), (name,)) for name in pairing.masks if not contents.is_still(name) and name not in paths]
    for view in views:
        for folder in (*ancestors(view[1][0]), ""):
            within[folder].append(view)
    twins = Twins(parse_names(named, set()))
    for mask in candidates:
        found = [view for name in twins.images_of(mask)[:1] for view in named[name]]
        found = found or [view for view in _only(within[_home(mask)]) if _is_nameless(mask, view)]
        if len(found) == 1:
            _take(pairing, mask.path, found[0][1])
        elif within[_home(mask)] and _MARKS.issuperset(mask.words):
            _take(pairing, mask.path, ())


def _take(pairing: Pairing, mask: str, images: Sequence[str]) -> None:
    if pairing.masks.pop(mask, None) is None:
        pairing.orphans.remove(mask)
    else:
        pairing.guessed.add(mask)
    for image in images:
        pairing.masks[image].append(mask)
    if not images:
        pairing.orphans.append(mask)


def _parsed(names: list[str]) -> list[FileName]:
    volumes = list(filter(is_volume, names))
    return parse_names(volumes, {folder for name in volumes for folder in ancestors(name) if _holds_masks(folder)})


def _holds_masks(folder: str) -> bool:
    return folder_role(basename(folder)) in ("masks", "annotations")


def _may_be_mask(file: FileName, pairing: Pairing) -> bool:
    marked = file.mark is not None or file.mask_folder is not None or not _MARKS.isdisjoint(file.words[:1])
    return marked or file.path not in pairing.masks


def _only(views: list[View]) -> list[View]:
    return views if len(views) == 1 else []


def _home(mask: FileName) -> str:
    folder = parent(mask.path)
    return parent(folder) if _holds_masks(folder) else folder


def _is_nameless(mask: FileName, view: View) -> bool:
    """Whether nothing in the mask's name points to another volume. Slicer calls any file Segmentation_1."""
    own = set(mask.words) - _MARKS - set(words(view[0]))
    if suffix(mask.path).startswith(".seg") and mask.words[0] == "segmentation":
        return not any(side_and_view(" ".join(own)))
    return not own


def set_aside_mask_frames(pairing: Pairing, contents: Contents) -> Iterator[Finding]:
    """Pictures in a folder such as clip_masks/ are the masks of a file of several frames, and no images."""
    clips = [name for name in pairing.masks if not contents.is_still(name)]
    if not clips:
        return
    folders = defaultdict(list)
    for name in filter(is_picture, [*pairing.orphans, *pairing.masks]):
        folders[parent(name) + ".png"].append(name)
    twins = Twins(parse_names(clips, set()))
    holding = {level for folder in folders for level in ancestors(folder) if _holds_masks(level)}
    for folder in parse_names(folders, holding):
        frames = set(folders[folder.path])
        if folder.surely_mask and not any(map(pairing.masks.get, frames)) and (found := twins.images_of(folder)):
            pairing.orphans = [name for name in pairing.orphans if name not in frames]
            pairing.unused.update(found)
            for name in frames:
                pairing.masks.pop(name, None)
            message = (
                f"{bare(folder.path)} holds {counted(len(frames), 'mask')} for the frames of {found[0]}; not used. "
                "Stack them as one NRRD or NIfTI file, or export the frames as pictures with the same names."
            )
            yield Finding("annotation", message, found[0])
