import pytest

from busdata import BusdataError
from busdata.store.atomic import publishing


def test_a_folder_appears_whole_and_last(tmp_path):
    out = tmp_path / "deep" / "out"
    with publishing(out) as folder:
        (folder / "a").write_text("new")
        assert not out.exists()
    assert (out / "a").read_text() == "new" and list(out.parent.iterdir()) == [out]
    assert out.stat().st_mode == out.parent.stat().st_mode


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path / "out") as folder:
        (folder / "a").touch()
        raise KeyboardInterrupt
    assert not any(tmp_path.iterdir())


def test_an_empty_folder_keeps_its_permissions_and_links(tmp_path):
    (out := tmp_path / "out").mkdir(0o700)
    (link := tmp_path / "link").symlink_to(out)
    with publishing(link) as folder:
        (folder / "a").touch()
    assert (link / "a").exists() and link.is_symlink() and out.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("name", ["out", "out/.hidden"])
@pytest.mark.parametrize("meanwhile", [False, True])
def test_somebodys_files_are_left_alone(tmp_path, name, meanwhile):
    def occupy():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")

    if not meanwhile:
        occupy()
    with pytest.raises(BusdataError, match="already exists"), publishing(tmp_path / "out") as folder:
        (folder / "a").touch()
        occupy()
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_the_working_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BusdataError, match="Name a new folder inside it"), publishing(tmp_path):
        pass
