import pytest

from busdata.errors import BusdataError
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table


@pytest.mark.parametrize("name", ["main", "v1.2", "<script>", "../up", "é b", "100%41", "CON", ".hidden", "a\\b"])
def test_any_name_is_stored_inside_under_a_file_name_that_windows_allows(workspace, name):
    store = Store(workspace)
    store.write(SPLIT, Table.of(SPLIT, []), name)
    (file,) = workspace.rglob("*.parquet")
    assert file.parent == workspace / "splits" and not set(file.name) & set('<>:"\\|?*') and file.stem != "CON"
    assert store.names(SPLIT) == [name]


def test_an_empty_name_is_refused(workspace):
    with pytest.raises(BusdataError, match="cannot be a name"):
        Store(workspace).path(SPLIT, " ")
