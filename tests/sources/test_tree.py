import os

import pytest

from busdata.errors import BusdataError
from busdata.sources.tree import Tree


def test_litter_and_workspaces_are_not_listed(lay_out):
    root = lay_out("b/é 1.png", "a.png", "._a.png", ".git/x.png", "__MACOSX/a.png", "Thumbs.db", "~$t.xlsx")
    lay_out("out/.busdata", "out/prior.png")
    assert Tree.scan(root) == Tree(root.resolve(), ("a.png", "b/é 1.png"))


def test_links_are_followed_without_looping(lay_out):
    root = lay_out("set/a/1.png", "other/2.png", "unrelated/3.png") / "set"
    (root / "a/up").symlink_to("..")
    (root / "above").symlink_to("..")
    (root / "more").symlink_to("../other")
    (root / "broken.png").symlink_to("nowhere")
    (root / "self.png").symlink_to("self.png")
    assert Tree.scan(root).files == ("a/1.png", "broken.png", "more/2.png", "self.png")


def test_subtree_stops_at_the_folder(lay_out):
    tree = Tree.scan(lay_out("a b/1.png", "a0/3.png", "a.png", texts={"a/c/2.txt": "text"}))
    inner = tree.subtree("a")
    assert inner == Tree(tree.root / "a", ("c/2.txt",))
    assert (inner.read("c/2.txt"), inner.read("c/2.txt", 2)) == (b"text", b"te")
    assert tree.outside(inner) == ("a b/1.png", "a.png", "a0/3.png")
    assert tree.outside(tree) == ()


@pytest.mark.parametrize(("name", "cause"), [("nothing", "does not exist"), ("a.7z", "unpack"), ("a.mhd", "both")])
def test_a_wrong_path_is_explained(lay_out, name, cause):
    with pytest.raises(BusdataError, match=cause):
        Tree.scan(lay_out("a.7z", "a.mhd") / name)


def test_an_unreadable_folder_is_named(lay_out, monkeypatch):
    def refuse(folder):
        raise PermissionError(13, "Permission denied", folder)

    root = lay_out("a.png")
    with monkeypatch.context() as patch, pytest.raises(BusdataError, match=r"Cannot list .*data: Permission denied"):
        patch.setattr(os, "scandir", refuse)
        Tree.scan(root)


def test_one_file_is_a_tree_without_its_siblings(lay_out, read):
    path = lay_out("DATA/DATA_001.nrrd", "DATA/t.csv", texts={"DATA/DATA_000.nrrd": "voxels"}) / "DATA/DATA_000.nrrd"
    reading = read(path)
    tree = reading.tree
    assert (list(reading.records), tree.name, tree.read("DATA_000.nrrd")) == (["DATA_000.nrrd"], "DATA_000", b"voxels")
    assert Tree.scan(str(tree.root)) == tree
