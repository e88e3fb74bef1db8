import threading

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


def test_a_second_command_waits_for_the_first(workspace):
    order = []
    second = threading.Thread(target=Store(workspace).with_cache, args=(lambda cache: order.append("second"),))
    with Store(workspace).locked():
        second.start()
        second.join(0.3)
        order.append("first")
    second.join()
    assert order == ["first", "second"]


@pytest.mark.parametrize(
    "damage", [lambda whole: b"junk" * 5000, lambda whole: whole.replace(b"precious", b"previous")]
)
def test_a_damaged_cache_is_emptied_and_the_work_repeated(workspace, damage):
    store = Store(workspace)
    store.with_cache(lambda cache: cache.remember("key", "precious"))
    assert store.with_cache(lambda cache: cache.recall("key")) == "precious"
    (file,) = (workspace / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert store.with_cache(lambda cache: cache.recall("key")) is None
