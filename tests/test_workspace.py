import threading

import pytest

import busdata
from busdata.ingestion.stored import locate
from busdata.store.folder import Store
from busdata.workspace import Workspace, retry_on_damaged_cache
from tests.scenes import save_all, strangers


@retry_on_damaged_cache
def with_cache(manifests, work):
    with Workspace.open(manifests, create=True) as opened:
        return work(opened.cache)


def test_a_second_command_waits_for_the_first(workspace):
    order = []
    second = threading.Thread(target=with_cache, args=(workspace, lambda cache: order.append("second")))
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
    with_cache(workspace, lambda cache: cache.remember("key", "precious"))
    assert with_cache(workspace, lambda cache: cache.recall("key")) == "precious"
    (file,) = (workspace / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert with_cache(workspace, lambda cache: cache.recall("key")) is None


def test_paths_from_a_generator_outlast_a_damaged_cache(tmp_path, data, workspace):
    busdata.ingest(save_all(data, strangers(1)), manifests=workspace)
    save_all(tmp_path / "later", strangers(1, start=5))
    (file,) = (workspace / "cache").iterdir()
    file.write_bytes(b"junk" * 5000)
    audit = busdata.audit(tmp_path.glob("later"), manifests=workspace)
    assert [one.name for one in audit.datasets] == ["data", "later"]


def test_the_audit_follows_what_is_ingested_while_the_workspace_is_open(tmp_path, data, workspace):
    busdata.ingest(save_all(data, strangers(2)), manifests=workspace)
    with Workspace.open(workspace) as opened:
        assert opened.audit() is opened.audit() and opened.audit().pairs.empty
        opened.ingest(locate(save_all(tmp_path / "later", strangers(1))))
        assert opened.audit().pairs[["a", "b"]].to_numpy().tolist() == [["data/000.png", "later/000.png"]]
