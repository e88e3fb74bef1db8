"""Splits whose parts are folders."""

from functools import cache
from itertools import filterfalse

from busdata.errors import BusdataError
from busdata.names import ancestors, basename, extension, is_media, parent, stem
from busdata.sources.contents import unread_format
from busdata.sources.folder.masks import pair_masks
from busdata.sources.mask_names import folder_role
from busdata.sources.tree import Tree
from busdata.splits.external.contents import adds_no_image, unknown_files
from busdata.splits.external.entries import Entry, Name, Place, Seems
from busdata.splits.external.notes import is_plot
from busdata.splits.external.part_names import part_called, part_in, place_of


def read_folder(tree: Tree, above: tuple[str, ...] = ()) -> list[Entry]:
    """An entry for each file in a part that may hold an image. `above` are the names of folders that count too."""

    @cache
    def place_in(folder: str) -> Place | None:
        return place_of([*above, *folder.split("/")])

    seeming: dict[str, Seems] = dict.fromkeys(unknown_files(tree), "unknown")
    seeming |= dict.fromkeys(_pictured(tree), "mask")
    seeming |= dict.fromkeys(images_in(tree), "image")
    entries = []
    for name, seems in sorted(seeming.items()):
        place = place_in(parent(name))
        if place and seems == "unknown":
            beside = [other for other in tree.files if place_in(parent(other)) == place] if name.endswith("zip") else []
            if adds_no_image(tree, name, beside):
                continue
        if place:
            entries.append(Entry(Name((name,), tree.root, "file"), place, str(tree.root), seems=seems))
    return entries


def require_parts(tree: Tree, entries: list[Entry]) -> None:
    """Images beside the parts may be a part too, unless they are plots, or in a folder of masks with no part."""
    placed = {entry.name.spellings[0] for entry in entries}
    above_parts = {
        folder for entry in entries if entry.seems == "image" for folder in ancestors(entry.name.spellings[0])
    }
    for name in filterfalse(is_plot, sorted(set(images_in(tree)) - placed)):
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
    """Beside the parts, an archive or a binary file without an extension or named like a part may be a part too."""
    outside = Tree(tree.root, tuple(name for name in tree.files if not place_of(parent(name).split("/"))))
    for name in unknown_files(outside):
        part = part_in(stem(name))
        is_archive = unread_format(tree, name) == "archive" or extension(name) in ("gz", "bz2", "xz", "zst")
        if not (is_archive or part_called(stem(name)) or not extension(name)) or basename(name) == "DICOMDIR":
            continue
        beside = [other for other in tree.files if not part or part_in(parent(other)) == part]
        if not adds_no_image(tree, name, beside):
            raise BusdataError(
                f"{tree.path(name)} may hold images, whose leaks would go unseen. Unpack it into a folder called "
                "train, val, test or excluded, move it away, or give only the folders that are parts."
            )


def images_in(tree: Tree) -> list[str]:
    """All that may be images and are not named as masks. A format that is not read counts, since it could leak too."""
    return sorted(pair_masks(_pictured(tree)).masks)


def _pictured(tree: Tree) -> list[str]:
    return [name for name in tree.files if is_media(name) or unread_format(tree, name) not in (None, "archive", "raw")]
