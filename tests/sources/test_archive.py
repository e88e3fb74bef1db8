import io
import multiprocessing
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from busdata.errors import BusdataError
from busdata.sources.tree import Tree

NOISE = random.Random(0).randbytes(50_000)


@pytest.fixture
def pack(tmp_path):
    def write(members, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "My Set.ZIP", "w", method) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return tmp_path / "My Set.ZIP"

    return write


def test_members_are_listed_like_a_folder(pack):
    names = ["a/", "a\\é.png", "./b.png", "/c.png", "__MACOSX/a/._é.png", "a/Thumbs.db", "out/.busdata", "out/x.png"]
    tree = Tree.scan(pack({name: name for name in names}))
    assert (tree.name, tree.files) == ("My Set", ("a/é.png", "b.png", "c.png"))
    assert (tree.read("a/é.png").decode(), tree.size("b.png")) == ("a\\é.png", 7)


def test_a_stored_root_inside_the_archive_is_scanned_again(pack):
    path = pack({"Set/a/1.png": "one", "Set2/2.png": "two"})
    inner = Tree.scan(path).subtree("Set")
    assert Tree.scan(f"{inner.root}/") == inner
    assert (inner.name, Tree(inner.root, ()).read("a/1.png")) == ("Set", b"one")
    assert [Tree.exists(at) for at in (path, inner.root, path / "Se", path.parent / "gone")] == [
        True,
        True,
        False,
        False,
    ]
    with pytest.raises(BusdataError, match="does not exist"):
        Tree.scan(path / "Se")


def test_a_replaced_archive_is_read_anew(pack):
    assert Tree.scan(pack({"a.png": "old"})).read("a.png") == b"old"
    assert Tree.scan(pack({"b.png": "x", "a.png": "new"})).read("a.png") == b"new"


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_is_seekable(pack, method):
    with Tree.scan(pack({"first": "x", "a": NOISE, "last": NOISE}, method)).open("a") as file:
        assert (file.seek(0, io.SEEK_END), file.read(1)) == (len(NOISE), b"")
        for start in (40_000, 3, 20_000):
            file.seek(start)
            assert (file.read(9_000), file.tell()) == (NOISE[start : start + 9_000], start + 9_000)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forked_workers_read_at_once(pack):
    members = {f"{number:03}": NOISE[number:] for number in range(200)}
    tree = Tree.scan(pack(members))

    def check():
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(tree.read, tree.files)) == list(members.values())

    check()
    workers = [multiprocessing.get_context("fork").Process(target=check) for _ in range(2)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert [worker.exitcode for worker in workers] == [0, 0]


@pytest.mark.parametrize(
    ("anchor", "offset", "cause"),
    [(b"PK\3\4", 0, "Damaged"), (b"PK\3\4", 500, "Damaged"), (b"PK\1\2", 8, "Encrypted"), (b"PK\1\2", 10, "method")],
)
def test_a_bad_member_spares_the_others(pack, anchor, offset, cause):
    path = pack({"a": NOISE, "b": "whole"})
    data = bytearray(path.read_bytes())
    data[data.index(anchor) + offset] ^= 1
    path.write_bytes(data)
    tree = Tree.scan(path)
    with pytest.raises(OSError, match=cause):
        tree.read("a")
    with pytest.raises(FileNotFoundError):
        tree.read("c")
    assert tree.read("b") == b"whole"


def test_a_cut_archive_is_refused(pack):
    path = pack({"a.png": NOISE})
    path.write_bytes(path.read_bytes()[:-100])
    assert Tree.exists(path / "Set")
    with pytest.raises(BusdataError, match="Download it again"):
        Tree.scan(path)


@pytest.mark.parametrize(
    ("name", "cause"), [("../x.png", "leads out"), ("a\\..\\..\\x.png", "leads out"), ("a\\1.png", "two different")]
)
def test_unsafe_names_are_refused(pack, name, cause):
    with pytest.raises(BusdataError, match=cause):
        Tree.scan(pack({"a/1.png": "one", name: "two"}))


def test_a_zipped_folder_gives_the_same_records(pack, lay_out, read):
    texts = {"images/1.png": "", "masks/1.png": "", "labels.csv": "image,patient,label\n1.png,7,benign\n"}
    assert read(pack(texts)).records == read(lay_out(texts=texts)).records
