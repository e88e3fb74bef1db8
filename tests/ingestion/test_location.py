import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from tests.scenes import phantom, save, save_all, strangers

APART = "image,patient\n000.png,1\n001.png,2\n"
TOGETHER = "image,patient\n000.png,1\n001.png,1\n"


@pytest.fixture
def project(tmp_path):
    """Its data, its table, its workspace, and a clean split that trains on 000 and tests on 001."""
    project = tmp_path / "project"
    save_all(project / "raw/scans", strangers(4))
    (project / "ids.csv").write_text(APART)
    (project / "lists").mkdir()
    (project / "lists/split.csv").write_text("image,split\n000.png,train\n001.png,test\n")
    busdata.ingest(project / "raw/scans", manifests=project / "manifests", table=project / "ids.csv")
    busdata.audit(manifests=project / "manifests")
    return project


def copy_of(project, name="elsewhere/copy"):
    return Path(shutil.copytree(project, project.parent / name))


def is_clean(project):
    return busdata.leaks(project / "lists/split.csv", manifests=project / "manifests").clean


def root_of(manifests):
    (dataset,) = busdata.audit(manifests=manifests).datasets
    return Path(dataset.root)


def plant_a_leak(project):
    save(project / "raw/scans/001.png", phantom(0).image[:, ::-1].copy())


def as_released(project):
    (project / "manifests/.location.json").unlink()
    return project


def answer(project, choice):
    """Run the command that the refusal gives for reading the "copy", or the "original"."""
    arguments = ["leaks", str(project / "lists/split.csv"), "-m", str(project / "manifests")]
    refusal = CliRunner().invoke(app, arguments)
    assert refusal.exit_code == 2
    commands = dict(zip(("copy", "original"), re.findall("`busdata (.*?)`", refusal.stderr), strict=True))
    assert CliRunner().invoke(app, shlex.split(commands[choice])).exit_code == 0


@pytest.mark.parametrize("original_stays", [True, False])
def test_a_copied_project_reads_its_own_images(project, original_stays):
    copy = copy_of(project)
    if not original_stays:
        shutil.rmtree(project)
    assert {one.state for one in busdata.status(manifests=copy / "manifests").artefacts} == {"current"}
    plant_a_leak(copy)
    assert not busdata.verify(manifests=copy / "manifests").ok
    assert not is_clean(copy) and root_of(copy / "manifests") == copy / "raw/scans"
    assert not original_stays or is_clean(project)


def test_a_copied_project_reads_its_own_table(project):
    copy = copy_of(project)
    (copy / "ids.csv").write_text(TOGETHER)
    assert not is_clean(copy) and is_clean(project)


def test_a_table_that_the_copy_lacks_is_missed_and_not_read_from_the_original(project):
    copy = copy_of(project)
    (copy / "ids.csv").unlink()
    with pytest.raises(BusdataError, match=re.escape(str(copy / "ids.csv"))):
        is_clean(copy)


def test_the_commands_that_made_a_project_run_again_in_its_copy_and_in_that_ones(project):
    for name in ("first", "second"):
        project = copy_of(project, name)
        audit = busdata.audit(project / "raw/scans", manifests=project / "manifests")
        assert [one.root for one in audit.datasets] == [str(project / "raw/scans")]
    (project / "ids.csv").write_text(TOGETHER)
    assert not is_clean(project)


def test_a_zip_file_and_a_dataset_around_its_workspace_are_followed(tmp_path):
    around = save_all(tmp_path / "around", strangers(2))
    busdata.ingest(around, manifests=around / "manifests")
    assert root_of(copy_of(around, "second") / "manifests") == tmp_path / "second"
    assert root_of(shutil.copytree(around / "manifests", tmp_path / "alone")) == around
    zipped = Path(shutil.make_archive(tmp_path / "zipped/scans", "zip", around)).parent
    busdata.ingest(zipped / "scans.zip", manifests=zipped / "manifests")
    assert root_of(copy_of(zipped, "third") / "manifests") == tmp_path / "third/scans.zip"


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_workspace_alone_goes_on_reading_its_data_and_its_table(project, tmp_path, carry):
    alone = carry(project / "manifests", tmp_path / "far/away/manifests")
    (project / "ids.csv").write_text(TOGETHER)
    assert root_of(alone) == project / "raw/scans"
    assert not busdata.leaks(project / "lists/split.csv", manifests=alone).clean


def test_a_workspace_that_moved_within_its_project_is_copied_with_it(project):
    root_of(shutil.move(project / "manifests", project / "raw/manifests"))
    copy = copy_of(project)
    assert root_of(copy / "raw/manifests") == copy / "raw/scans"


def test_an_unrelated_folder_at_the_same_place_is_passed_over(project, tmp_path):
    alone = shutil.copytree(project / "manifests", tmp_path / "other/manifests")
    save_all(tmp_path / "other/raw/scans", strangers(4, start=10))
    assert root_of(alone) == project / "raw/scans"


def test_other_data_under_the_same_names_is_asked_about(project):
    copy = copy_of(project)
    save_all(copy / "raw/scans", dict(zip(strangers(4), strangers(4, start=10).values(), strict=True)))
    with pytest.raises(BusdataError, match="as in a copied project"):
        busdata.audit(copy / "raw/scans", manifests=copy / "manifests")
    answer(copy, "original")
    assert root_of(copy / "manifests") == project / "raw/scans"


def test_other_data_does_not_stand_in_for_a_lost_dataset(project):
    copy = copy_of(project)
    save_all(copy / "raw/scans", dict(zip(strangers(4), strangers(4, start=10).values(), strict=True)))
    shutil.rmtree(project)
    with pytest.raises(BusdataError, match="is no longer at"):
        is_clean(copy)


@pytest.mark.parametrize("edited_first", [False, True])
def test_a_table_that_is_copied_without_the_data_is_followed_or_asked_about(project, tmp_path, edited_first):
    shared = shutil.move(project / "raw/scans", tmp_path / "scans")
    busdata.ingest(shared, manifests=project / "manifests", relocate=True)
    copy = copy_of(project, "copy")
    if not edited_first:
        assert is_clean(copy)
    (copy / "ids.csv").write_text(TOGETHER)
    if edited_first:
        with pytest.raises(BusdataError, match="as in a copied project"):
            busdata.audit(shared, manifests=copy / "manifests")
        answer(copy, "copy")
    assert not is_clean(copy)


@pytest.mark.parametrize("choice", ["copy", "original"])
def test_a_copy_of_a_released_project_is_asked_about_once(project, choice):
    copy = copy_of(as_released(project))
    (copy / "ids.csv").write_text(TOGETHER)
    assert not busdata.status(manifests=copy / "manifests").ok
    with pytest.raises(BusdataError, match="--table"):
        busdata.ingest(copy / "raw/scans", manifests=copy / "manifests", relocate=True)
    answer(copy, choice)
    assert root_of(copy / "manifests") == (copy if choice == "copy" else project) / "raw/scans"
    assert is_clean(copy) == (choice == "original")


def test_a_released_workspace_in_its_place_or_alone_needs_no_answer(project, tmp_path):
    alone = shutil.copytree(as_released(project) / "manifests", tmp_path / "alone/manifests")
    save_all(tmp_path / "alone/scans", strangers(2, start=10))
    assert root_of(alone) == root_of(project / "manifests") == project / "raw/scans"
    copy = copy_of(project)
    assert root_of(copy / "manifests") == copy / "raw/scans"


def into_a_subfolder(scans):
    shutil.move(scans, scans.with_name("all"))
    scans.mkdir()
    shutil.move(scans.with_name("all"), scans)
    return scans


def under_other_names(scans):
    for path in sorted(scans.iterdir()):
        path.rename(path.with_name(f"scan{path.name}"))
    return scans


def as_another_folder(scans):
    return scans.rename(scans.with_name("images"))


@pytest.mark.parametrize(
    ("rearrange", "released"),
    [
        (into_a_subfolder, False),
        (into_a_subfolder, True),
        (under_other_names, False),
        (under_other_names, True),
        (as_another_folder, False),
    ],
)
def test_a_copy_that_was_rearranged_before_its_first_command_is_asked_about(project, rearrange, released):
    copy = copy_of(as_released(project) if released else project)
    scans = rearrange(copy / "raw/scans")
    (copy / "ids.csv").write_text(
        "image,patient\n" + "".join(f"{one.name},{one.stem}\n" for one in scans.rglob("*.png"))
    )
    answer(copy, "copy")
    assert root_of(copy / "manifests") == scans


def test_a_workspace_that_left_its_data_behind_says_so_once(project, capsys):
    copy = copy_of(project)
    shutil.move(copy / "raw", copy / "somewhere")
    for is_first in (True, False):
        assert root_of(copy / "manifests") == project / "raw/scans"
        assert (f"still reads scans from {project / 'raw/scans'}" in capsys.readouterr().err) == is_first
