"""Splits whose parts are folders."""

from functools import cache
from itertools import filterfalse

from busdata.errors import BusdataError
from busdata.names import ancestors, basename, is_media, parent
from busdata.sources.mask_names import folder_role
from busdata.sources.masks import pair_masks
from busdata.sources.tree import Tree
from busdata.sources.unread import unread_format
from busdata.splits.external.entries import Entry, Name, Place
from busdata.splits.external.notes import is_plot
from busdata.splits.external.part_names import place_of


def read_folder(tree: Tree, above: tuple[str, ...] = ()) -> list[Entry]:
    """An entry for each image or mask that lies in a part. `above` are the names of folders that count too."""

    @cache
    def place_in(folder: str) -> Place | None:
        return place_of([*above, *folder.split("/")])

    images, where = set(images_in(tree)), str(tree.root)
    return [
        Entry(Name((name,), tree.root, "file"), place, where, seems="image" if name in images else "mask")
        for name in sorted(images.union(filter(is_media, tree.files)))
        if (place := place_in(parent(name)))
    ]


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


def images_in(tree: Tree) -> list[str]:
    """All that may be images and are not named as masks. A format that is not read counts, since it could leak too."""
    found = [name for name in tree.files if is_media(name) or unread_format(tree, name) not in (None, "archive", "raw")]
    return sorted(pair_masks(found).masks)
