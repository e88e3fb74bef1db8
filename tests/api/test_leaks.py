import json
import shutil

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

import busdata
from busdata.cli import app
from busdata.errors import BusdataError, LeakingSplit
from busdata.exports import FORMATS
from busdata.phantoms.layouts import LAYOUTS
from busdata.store.folder import Store
from busdata.store.schemas import SPLIT
from busdata.store.tables import Table
from busdata.workspace import Workspace
from tests.scenes import phantom, save, save_all, save_stack, strangers, video

COPY = {"train": {"copy": 1}, "test": {"copy": 1}}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """000 and 001 are of one patient, `mirror` copies 002, and two files are called `twice`."""
    root = tmp_path_factory.mktemp("study")
    images = strangers(6) | {"mirror.png": phantom(2).image[:, ::-1].copy()}
    data = save_all(root / "data", images | {"benign/twice.png": phantom(6).image, "x/twice.png": phantom(7).image})
    save_stack(data / "clip.tif", video(1, 4))
    save_all(data / "video7", {f"frame{at}.png": frame for at, frame in enumerate(video(2, 3))})
    (data / "ids.csv").write_text("image,patient\n000.png,A\n001.png,A\n003.png,B\n004.png,005\n")
    busdata.ingest(data, manifests=root / "manifests", no_patients=True)
    busdata.audit(manifests=root / "manifests")
    return root


@pytest.fixture
def check(study, workspace, tmp_path):
    """Checks paths, or a table's text, in a copy of the study's workspace."""
    shutil.copytree(study / "manifests", workspace)

    def check(split, **options):
        if isinstance(split, str) and "\n" in split:
            (tmp_path / "split.csv").write_text(split)
            split = tmp_path / "split.csv"
        return busdata.leaks(split, manifests=workspace, **options)

    return check


def routes(verdict):
    (crossing,) = verdict.crossings
    return crossing.routes


def test_each_route_and_way_of_naming(check):
    train = ["data/000.png", r"D:\old\002.PNG", "003", "clip.tif#0", "video7"]
    test = ["001.jpg", "mirror", "003.png", "clip#3", "video7/frame1.png", "x/twice.png"]
    verdict = check("image,split\n" + "".join(f"{n},{'train' if n in train else 'test'}\n" for n in train + test))
    assert verdict.parts == {"train": 7, "test": 6}
    assert routes(verdict)["test"] == {"same-file": 2, "copy": 1, "patient": 1, "series": 1}


def test_a_video_or_a_patient_stands_for_all_its_frames(check):
    assert check("video,split\nclip,train\nvideo7,test\n").parts == {"train": 4, "test": 3}
    verdict = check("patient,split\na,train\nB,test\n")
    assert verdict.clean and verdict.parts == {"train": 2, "test": 1} and verdict.unassigned == 13


def test_the_patients_of_the_splits_own_table_bind(check):
    assert check("image,split\n002,train\n003,test\n").clean
    assert routes(check("image,patient,split\n002,Z,train\n003,z,test\n"))["test"] == {"patient": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,split\n000,train\n999,test\nA,test\n", "line 3: '999' fits no sample; 2 names fail"),
        ("image,split\n000,train\ntwice.png,test\n", "fits 2 samples, such as data/benign/twice.png and data/x/twice"),
        ("patient,split\nA,train\n002,test\n", "'002' fits no sample"),
        ("id,split\n005,train\n005,test\n", "fit both files and patients"),
        ("image,split\n000,train\n001,train\n", "has only train"),
        ("nowhere.csv", "no such file or folder"),
        ("official", "no official split in data"),
    ],
)
def test_what_cannot_be_checked_never_passes(check, text, message):
    with pytest.raises(BusdataError, match=message):
        check(text)


def test_a_hospitals_ids_are_found_by_their_hashes(data, workspace, tmp_path):
    (save_all(data, strangers(3)) / "ids.csv").write_text("image,MRN\n000.png,71\n001.png,71\n002.png,72\n")
    assert "data:71" not in set(busdata.ingest(data, manifests=workspace).samples["patient_id"])
    (tmp_path / "train.txt").write_text("71")
    (tmp_path / "test.txt").write_text("72")
    assert busdata.leaks(tmp_path.glob("*.txt"), manifests=workspace).parts == {"train": 2, "test": 1}


def test_a_label_chooses_among_files_of_one_name(check):
    assert check("image,label,split\ntwice.png,Benign,train\n000,benign,test\n").clean


def test_another_file_of_the_same_name_is_not_the_sample(check, tmp_path):
    save(tmp_path / "003.png", phantom(0).image[5:])
    with pytest.raises(BusdataError, match="no sample, nor a copy of one"):
        check("image,split\n000.png,train\n003.png,test\n")


def test_renamed_copies_stand_for_their_originals(check, tmp_path):
    files = {"train/003.png": phantom(0).image, "train/003_mask.png": phantom(0).mask, "test/b.bmp": phantom(1).image}
    folder = save_all(tmp_path / "parts", files)
    for split in (folder, [folder / "train", folder / "test"]):
        verdict = check(split)
        assert routes(verdict)["test"] == {"patient": 1} and not verdict.ingested
        assert verdict.copies["data/000.png"] == [str(folder / "train/003.png")]


def test_copies_are_ingested_only_if_their_table_links_more(check, tmp_path):
    folder = save_all(tmp_path / "parts", {"train/a.png": phantom(0).image, "test/b.png": phantom(3).image})
    (folder / "ids.csv").write_text("image,patient\na.png,1\nb.png,2\n")
    assert check(folder).clean
    (folder / "ids.csv").write_text("image,patient\na.png,1\nb.png,1\n")
    verdict = check(folder)
    assert verdict.ingested == ("parts",) and routes(verdict)["test"] == {"patient": 1}


def test_edited_copies_are_ingested_and_chain_through_their_originals(check, tmp_path):
    folder = save_all(tmp_path / "data", {"train/a.png": phantom(0).image[9:], "test/a.png": phantom(1).image[9:]})
    verdict = check(folder)
    assert verdict.ingested == ("data-2",) and routes(verdict)["test"] == {"chain": 1}
    assert check(folder).crossings == verdict.crossings


@pytest.fixture
def folders(data):
    images = {"train/a.png": phantom(0).image, "train/b.png": phantom(1).image, "train/b_mask.png": phantom(1).mask}
    return save_all(data, images | {"test/<b>.png": phantom(0).image[:, ::-1].copy(), "test/a.png": phantom(2).image})


def test_bare_folders_get_a_verdict_pictures_and_a_fix_from_one_command(folders, workspace):
    def run(*words):
        return CliRunner().invoke(app, ["leaks", *map(str, words), "-m", str(workspace)], catch_exceptions=False)

    result = run(folders, "--fix", "new")
    assert result.exit_code == 1 and "test: 1 of 2 images linked to train (1 by copy)" in result.stdout
    page = (workspace / "leaks.html").read_text(encoding="utf-8")
    assert page.count("data:image/jpeg") == 2 and "data/test/&lt;b&gt;.png" in page
    assert json.loads(run("new", "--json").stdout)["parts"] == {"train": 1, "test": 2}
    assert run("new").exit_code == 0 and "data:image/jpeg" not in (workspace / "leaks.html").read_text(encoding="utf-8")
    assert routes(busdata.leaks(workspace.parent / shutil.make_archive(folders, "zip", folders), manifests=workspace))


def test_an_image_in_a_format_that_is_not_read_is_an_error(folders, workspace):
    Image.fromarray(phantom(1).image).save(folders / "test/c.gif")
    with pytest.raises(BusdataError, match=r"test/c\.gif"):
        busdata.leaks(folders, manifests=workspace)


def test_nnunet_folds_with_their_test_folder(data, workspace):
    images = {f"imagesTr/c{at}_0000.png": phantom(at).image for at in range(3)}
    save_all(data, images | {"labelsTr/c0.png": phantom(0).mask, "imagesTs/t_0000.png": phantom(0).image[9:]})
    folds = [{"train": ["c1", "c2"], "val": ["c0"]}, {"train": ["c0"], "val": ["c1", "c2"]}]
    (data / "splits_final.json").write_text(json.dumps(folds))
    verdict = busdata.leaks(data, manifests=workspace)
    assert [one.crossings[0].parts for one in verdict.rounds] == [("val", "test"), ("train", "test")]
    assert routes(busdata.leaks(data / "splits_final.json", manifests=workspace, round="fold 1")) == COPY


def test_a_fix_never_replaces_a_split_silently(check, workspace):
    table = "image,fold\n000,1\n001,2\n002,2\n003,2\n004,1\n"
    assert check(table, fix="new").fix.moved == 1
    assert check("new").clean and pd.read_parquet(workspace / "splits/new.parquet")["annotation_hash"].notna().all()
    with pytest.raises(BusdataError, match="--force"):
        check(table + "005,1\n", fix="new")
    assert sum(check(table + "005,1\n", fix="new", force=True).fix.parts.values()) == 6
    assert check(workspace / "splits/new.parquet").parts == check("new").parts


def test_the_verdict_counts_rejected_pairs(check, workspace):
    (workspace / "decisions.csv").write_text("decision,sample,other\nreject,data/002.png,data/mirror.png\n")
    verdict = check("image,split\n002,train\nmirror,test\n")
    assert verdict.clean and verdict.rejected == 1 and "1 detected pair that you rejected" in verdict.cautions[0]


def test_bus_bra_has_patients_on_both_sides_of_its_inner_flags(data, workspace):
    LAYOUTS["bus-bra"](data, 21)
    busdata.ingest(data, manifests=workspace)
    verdict = busdata.leaks("official", manifests=workspace)
    assert len(verdict.rounds) == 15 and {crossing.parts for crossing in verdict.crossings} == {("train", "val")}
    flags = pd.read_csv(data / "5-fold-cv.csv").merge(pd.read_csv(data / "bus_data.csv"), on="ID")
    for turn, one in enumerate(verdict.rounds[10:], 1):
        torn = int((flags.groupby("Case")[f"valid_{turn}"].nunique() == 2).sum())
        assert torn and routes(one) == {"train": {"patient": torn}, "val": {"patient": torn}}
    direct = busdata.leaks(data / "5-fold-cv.csv", manifests=workspace)
    assert [one.crossings for one in direct.rounds] == [*(one.crossings for one in verdict.rounds[10:]), ()]
    with pytest.raises(BusdataError, match="--round: bus-bra/10-fold, bus-bra/5-fold"):
        busdata.leaks("official", manifests=workspace, fix="new")
    fix = busdata.leaks("official", manifests=workspace, round="bus-bra/5-fold", fix="new").fix
    assert fix.moved == 0 and list(fix.parts.values()) == flags["kFold"].value_counts().sort_index().tolist()


def parts_of(workspace, name):
    return pd.read_parquet(workspace / f"splits/{name}.parquet").set_index("sample_id")["part"]


def test_the_listed_patients_bind_every_descendant_of_a_fix(check, workspace):
    check("image,patient,split\n000,Kim,train\n003,Zoe,test\n005,Zoe,train\n", fix="v1")
    busdata.split("v2", from_file=workspace / "splits/v1.parquet", manifests=workspace)
    check("v2", fix="v3")
    busdata.split("v4", extend="v3", manifests=workspace)
    rows = busdata.split("v5", extend="v4", manifests=workspace).rows
    assert parts_of(workspace, "v5")["data/005.png"] == "excluded" and "zoe" not in rows.to_csv().lower()
    store = Store(workspace)
    rows.loc[rows["sample_id"] == "data/005.png", "part"] = "train"
    store.write(SPLIT, Table.of(SPLIT, rows, {}, store.read(SPLIT, "v5").parameters), "torn")
    assert routes(check("torn"))["test"] == {"patient": 1}
    with pytest.raises(LeakingSplit), Workspace.open(workspace) as opened:
        opened.certify("torn")
    with pytest.raises(LeakingSplit):
        busdata.split("copy", from_file=workspace / "splits/torn.parquet", manifests=workspace)


def test_extending_a_fix_adds_neither_excluded_rows_nor_other_datasets(check, workspace, tmp_path):
    busdata.ingest(save_all(tmp_path / "other", {"far.png": phantom(20).image}), manifests=workspace)
    check("image,split\n000,train\n003,test\n005,excluded\n", fix="v1")
    busdata.split("v2", extend="v1", manifests=workspace)
    busdata.split("v3", extend="v2", manifests=workspace)
    parts = parts_of(workspace, "v3")[["data/005.png", "other/far.png", "data/001.png"]]
    assert parts.tolist() == ["excluded", "excluded", "train"]


def test_a_sample_that_the_user_excludes_makes_a_split_stale_and_leaves_its_fix(check, workspace):
    check("image,split\n000,train\n003,test\n005,test\n", fix="v1")
    (workspace / "decisions.csv").write_text("decision,sample\nexclude,data/003.png\n")
    verdict = check("v1", fix="v2")
    assert verdict.changed == ("data/003.png",)
    assert (verdict.fix.parts, verdict.fix.withdrawn) == ({"train": 1, "test": 1}, 1)
    states = {one.name: one.state for one in busdata.status(manifests=workspace).artefacts if one.kind == "split"}
    assert states == {"v1": "stale", "v2": "current"}
    with pytest.raises(BusdataError, match="Excluded by you: 1 image"):
        busdata.split("copy", from_file=workspace / "splits/v1.parquet", manifests=workspace)


def test_mmotu_has_three_copies_across_its_official_split(real_data, workspace):
    busdata.ingest(real_data / "mmotu", manifests=workspace)
    (crossing,) = busdata.leaks("official", manifests=workspace).crossings
    found = {(leak.partner[13:], leak.sample_id[13:], leak.route) for leak in crossing.held_out()}
    assert found == {(f"{train}.JPG", f"{train + step}.JPG", "copy") for train, step in [(357, 1), (716, 2), (1290, 1)]}


@pytest.fixture
def exported(data, workspace, tmp_path):
    save_all(data, strangers(4) | {f"{seed:03}_mask.png": phantom(seed).mask for seed in range(4)})
    busdata.ingest(data, manifests=workspace)
    busdata.split("main", ratios="50/25/25", manifests=workspace)

    def export(format, name="out"):
        busdata.export(format, split="main", out=tmp_path / name, manifests=workspace)
        return tmp_path / name

    return export


@pytest.mark.parametrize(("format", "name"), [*((format, "out") for format in FORMATS), ("nnunet", "Dataset001_main")])
def test_an_export_of_a_clean_split_is_clean(exported, workspace, format, name):
    verdict = busdata.leaks(exported(format, name), manifests=workspace)
    assert (verdict.clean, verdict.parts, verdict.ingested) == (True, {"train": 2, "val": 1, "test": 1}, ())


@pytest.mark.parametrize("keep_names", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_an_export_is_checked_in_a_fresh_workspace(exported, workspace, tmp_path, format, keep_names):
    busdata.export(format, split="main", out=tmp_path / "out", manifests=workspace, keep_names=keep_names)
    verdict = busdata.leaks(tmp_path / "out", manifests=tmp_path / "fresh")
    assert (verdict.clean, verdict.parts, verdict.ingested) == (True, {"train": 2, "val": 1, "test": 1}, ("out",))


def test_an_exports_sheet_is_checked_in_a_fresh_workspace(exported, tmp_path):
    verdict = busdata.leaks(exported("csv") / "samples.csv", manifests=tmp_path / "fresh")
    assert (verdict.clean, verdict.ingested) == (True, ("out",))


def test_an_export_is_judged_by_what_its_consumer_reads(exported, workspace):
    parts = exported("coco") / "annotations"
    shutil.copy(parts / "val.json", parts / "test.json")
    assert not busdata.leaks(parts.parent, manifests=workspace).clean


@pytest.fixture
def parted(tmp_path):
    """train/b.png mirrors train/a.png."""
    images = {"train/a.png": phantom(0).image, "train/b.png": phantom(0).image[:, ::-1].copy()}
    return save_all(tmp_path / "data", images | {"test/c.png": phantom(1).image})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("split.csv", "image,split\na.png,train\nb.png,test\nc.png,test\n"),
        ("labels.csv", "image,split\ntrain/a.png,train\ntrain/b.png,val\ntest/c.png,test\n"),
        ("train/labels.csv", "image,fold\na.png,0\nb.png,1\n"),
        ("test.txt", "b\nc\n"),
        ("dataset.json", '{"train": ["a.png"], "test": ["b.png", "c.png"]}'),
    ],
)
def test_another_split_beside_the_folders_is_refused(parted, workspace, name, text):
    (parted / name).write_text(text)
    with pytest.raises(BusdataError, match=f"{name}.* two splits"):
        busdata.leaks(parted, manifests=workspace)


def test_a_split_s_table_that_repeats_the_folders_passes(parted, workspace):
    (parted / "split.csv").write_text("image,split\na.png,train\nb.png,train\nc.png,test\n")
    verdict = busdata.leaks(parted, manifests=workspace)
    assert (verdict.clean, verdict.parts) == (True, {"train": 2, "test": 1})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("split.csv", "image,patient,split\na.png,A,train\nb.png,B,train\nc.png,A,test\n"),
        ("ids.csv", "image,patient\na.png,A\nb.png,B\nc.png,A\n"),
    ],
)
def test_a_table_beside_parts_that_were_ingested_apart_binds_them(parted, workspace, name, text):
    busdata.ingest([parted / "train", parted / "test"], manifests=workspace)
    (parted / name).write_text(text)
    verdict = busdata.leaks(parted, manifests=workspace)
    assert (verdict.leaking, verdict.parts) == (3, {"train": 2, "test": 1})


def test_a_verdict_has_no_truth_value(parted, workspace):
    verdict = busdata.leaks(parted, manifests=workspace)
    for result, field in (
        (verdict, "clean"),
        (verdict.rounds[0], "clean"),
        (busdata.verify(manifests=workspace), "ok"),
    ):
        with pytest.raises(TypeError, match=rf"Test its \.{field}"):
            bool(result)


def test_a_split_s_result_stands_for_its_name_in_its_workspace(tmp_path, workspace):
    busdata.ingest(save_all(tmp_path / "data", strangers(6)), manifests=workspace)
    made = busdata.split("main", manifests=workspace)
    assert busdata.leaks(made, manifests=workspace).split == "main"
    assert busdata.export("csv", split=made, out=tmp_path / "out", manifests=workspace).split == "main"
    with pytest.raises(BusdataError, match="Give manifests="):
        busdata.prior(made, manifests=tmp_path / "other")
