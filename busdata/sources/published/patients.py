"""Patient ids from a table of the user's own, for a release that has none."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.sources.folder import source as folder
from busdata.sources.published.download import Download
from busdata.sources.record import Item, Options, PatientRule, Record
from busdata.sources.tree import Tree
from busdata.sources.user_tables import found_tables, may_have_patients, table_files


def with_users_patients(items: Sequence[Record | Finding], download: Download) -> Iterator[Item]:
    """The user's patterns, and the tables that the release's reader did not use, are read as for anybody's folder."""
    tree, stated = download.tree, download.options
    table = stated.table if stated.table and stated.table.absolute() not in download.used else None
    options = Options(table, patterns=stated.patterns or (), columns=stated.columns, exact_ids=stated.exact_ids)
    tables = tuple(name for name in table_files(tree) if tree.path(name) not in download.used)
    found = found_tables(Tree(tree.root, tables), options)
    if not (table or options.patterns or options.columns or any(may_have_patients(one) for one, _ in found)):
        yield from items
        return
    images = [item.path for item in items if isinstance(item, Record)]
    joined = list(folder.read(Tree(tree.root, tuple(sorted([*images, *tables]))), options))
    own = {item.path: item for item in joined if isinstance(item, Record) and item.patient}
    rules = [item for item in joined if isinstance(item, PatientRule)]
    if table and not own and not any(rule.doubts for rule in rules) and "patient" not in options.columns:
        raise BusdataError(
            f"{table} gives no patients, and {download.card.title} takes nothing else from a table. "
            "Add a column 'patient', or omit --table."
        )
    for item in items:
        if isinstance(item, Record) and item.path in own:
            item = _with_patient(item, own[item.path])
        yield item
    yield from rules
    yield from (item for item in joined if isinstance(item, Finding) and item.check.startswith(("missing-", "unfit-")))


def _with_patient(released: Record, own: Record) -> Record:
    """An id that the publishers gave, as in an erratum, still binds. Their series stay under their own names."""
    keys = (*own.patient_keys, *([f"released {released.patient}"] if released.patient else []))
    return replace(
        released, patient=own.patient, written_id=own.written_id, patient_keys=keys, private=True, series_from="folder"
    )
