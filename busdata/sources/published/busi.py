"""BUSI, as released and as repacked: without masks, with image and mask folders, or cut into parts."""

import re
from collections.abc import Iterator
from dataclasses import replace

from busdata.findings import Finding
from busdata.names import basename, common_folder, is_picture, parent, stem, words
from busdata.sources.columns import table_files
from busdata.sources.folder.read import read_folder
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import GROUP_WORDS
from busdata.sources.record import Card, Item, Options, Record, Source, unexplained
from busdata.sources.tree import Tree

CARD = Card(
    id="busi",
    title="Breast Ultrasound Images (BUSI)",
    layout="{benign,malignant,normal}/<class> (N).png, with <class> (N)_mask.png",
    organ="breast",
    licence="not stated by its authors",
    citation="Al-Dhabyani et al. 2020, Data in Brief 28:104863",
    download="Data in Brief 28:104863",
    counts={"benign": 437, "malignant": 210, "normal": 133},
    images=780,
    has_masks=True,
    tested_on="real files",
)

_NAME = re.compile(r"(benign|malignant|normal) ?\((\d+)\)(_mask(?:_\d+)?)?", re.IGNORECASE)
_INNER_WORDS = GROUP_WORDS | {"image", "images", "img"}


def locate(tree: Tree) -> Tree | None:
    names = [name for name in _pictures(tree) if _NAME.fullmatch(stem(name))]
    if not names:
        return None
    root = common_folder(names)
    while root and _INNER_WORDS.issuperset(words(basename(root))):  # a download with one class or part
        root = parent(root)
    return tree.subtree(root)


def is_certain(given: Tree, located: Tree) -> bool:
    """Whether the folder says BUSI, or holds nothing else. Windows names any renamed files `benign (1).png`."""
    if "busi" in words(located.root.name):
        names = _pictures(located)
        return 2 * sum(bool(_NAME.fullmatch(stem(name))) for name in names) > len(names)
    return all(map(_in_release, _pictures(given))) and not table_files(given)


def _in_release(name: str) -> bool:
    named = _NAME.fullmatch(stem(name))
    return named is not None and int(named[2]) <= CARD.counts[LABEL_WORDS[named[1].lower()]]


def read(tree: Tree, options: Options) -> Iterator[Item]:
    """Read it as a plain folder, in which an image outside a class folder takes its label from its name."""
    strays = {name for name in _pictures(tree) if not _NAME.fullmatch(stem(name))}
    own = Tree(tree.root, tuple(name for name in tree.files if name not in strays))
    for item in read_folder(own, options):
        if isinstance(item, Record) and item.label is None:
            label = LABEL_WORDS[words(stem(item.path))[0]]
            yield replace(item, label=label, source_label=label)
        elif not isinstance(item, Finding) or item.check != "unknown-label":
            yield item
    for name in sorted(strays):
        yield unexplained(name, CARD)


def _pictures(tree: Tree) -> list[str]:
    return [name for name in tree.files if is_picture(name)]


SOURCE = Source(CARD, locate, read, is_certain)
