"""The sources that busdata reads, and the recognition of a folder as one of them."""

from busdata.errors import BusdataError
from busdata.names import is_picture
from busdata.sources import abus
from busdata.sources.columns import found_tables, has_patients, table_files
from busdata.sources.contents import holds_images, unread_format, unsupported
from busdata.sources.folder import read as folder
from busdata.sources.published import PUBLISHED, is_own_table
from busdata.sources.record import Options, Source
from busdata.sources.tree import Tree
from busdata.wording import counted

SOURCES: dict[str, Source] = {source.card.id: source for source in (*PUBLISHED, abus.SOURCE, folder.SOURCE)}
VOLUME_SOURCES = ("abus", "tdsc-abus")  # their series are volumes, even as folders of pictures


def recognise(tree: Tree, source_id: str | None = None, table: str | None = None) -> tuple[Source, Tree]:
    """The source that reads `tree`, and the tree at the dataset's root. `folder` is the last resort.

    `table` is the absolute path of a table that the user has named, which may lie beside the dataset.
    """
    if source_id is not None and source_id not in SOURCES:
        raise BusdataError(f"There is no source '{source_id}'. Choose one of {', '.join(SOURCES)}, or omit --source.")
    sources = [SOURCES[source_id]] if source_id else SOURCES.values()
    for source in sources:
        if tree.is_one_file and source.card.published:
            continue
        located = source.locate(tree)
        if located is not None and (source_id or source.is_certain(tree, located)):
            _require_alone(source, tree, located, table)
            return source, located
    if not holds_images(tree):
        others = " ".join(finding.message for finding in unsupported(tree))
        raise BusdataError(
            f"{tree.root} holds no picture, DICOM file, volume or video. {others or 'Give the folder of images.'}"
        )
    card = SOURCES[source_id or "folder"].card
    raise BusdataError(f"{tree.root} is not laid out as {card.title}: {card.layout}. Check the path, or omit --source.")


def is_recognised(tree: Tree, source_id: str) -> bool:
    """Whether `tree` is read by that source without its being named."""
    try:
        source, located = recognise(tree)
    except BusdataError:
        return False
    return source.card.id == source_id and located.root == tree.root


def _require_alone(source: Source, tree: Tree, located: Tree, given: str | None) -> None:
    """Refuse images and patient ids beside the dataset, which would be left out without a word."""
    beside = Tree(tree.root, tree.outside(located))
    holds = f"{tree.root} holds {source.card.title} in {located.root}"
    others = [name for name in beside.files if _is_image_file(beside, name)]
    if others:
        raise BusdataError(
            f"{holds}, and {counted(len(others), 'other image file')} such as {others[0]}. "
            "Give each dataset's folder as a path of its own, or read them all as one with --source folder."
        )
    other_tables = []
    for name in table_files(beside):
        if str(beside.path(name)) != given and not is_own_table(source, beside, name):
            other_tables.append(name)
    for table, _ in found_tables(Tree(tree.root, tuple(other_tables)), Options()):
        if has_patients(table):
            raise BusdataError(
                f"{holds}, and patients in {table.name}. Give the dataset's own folder, with --table if they are its."
            )


def _is_image_file(tree: Tree, name: str) -> bool:
    """Whether a file may hold images. An archive beside a dataset is the download from which it was unpacked."""
    return is_picture(name) or unread_format(tree, name) not in (None, "archive")
