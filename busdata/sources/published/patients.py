"""Patient ids from a table of the user's own, for a release that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources.folder import source as folder
from busdata.sources.published.download import Download
from busdata.sources.record import Options, Record
from busdata.sources.tree import Tree
from busdata.sources.user_tables import found_tables, has_patients, table_files


def with_users_patients(items: Sequence[Record | Finding], download: Download) -> Iterator[Record | Finding]:
    """The tables that the release's reader did not use are joined as they are for anybody's folder."""
    tree, given = download.tree, download.options.table
    options = Options(given if given and given.absolute() not in download.used else None)
    tables = tuple(name for name in table_files(tree) if tree.path(name) not in download.used)
    if not options.table and not any(
        has_patients(table) for table, _ in found_tables(Tree(tree.root, tables), options)
    ):
        yield from items
        return
    images = [item.path for item in items if isinstance(item, Record)]
    joined = list(folder.read(Tree(tree.root, tuple(sorted([*images, *tables]))), options))
    patients = {item.path: item.patient for item in joined if isinstance(item, Record) and item.patient}
    if options.table and not patients:
        raise BusdataError(
            f"{options.table} gives no patients, and {download.card.title} takes nothing else from a table. "
            "Add a column 'patient', or omit --table."
        )
    for item in items:
        yield replace(item, patient=patients.get(item.path, item.patient)) if isinstance(item, Record) else item
    yield from (item for item in joined if isinstance(item, Finding) and item.check.startswith("missing-"))
