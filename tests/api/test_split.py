import shutil

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

import busdata
from busdata import BusdataError
from busdata.cli import app
from busdata.errors import LeakingSplit
from busdata.phantoms.edits import calipers
from tests.scenes import phantom, save, save_all, save_stack, strangers, video


@pytest.fixture
def parts(data, workspace):
    """The paths in each part of the split `main`."""
    busdata.ingest(save_all(data, strangers(20)), manifests=workspace)
    rows = busdata.split("main", manifests=workspace).rows
    return {part: [data.parent / name for name in names] for part, names in rows.groupby("part")["sample_id"]}


def states(workspace):
    return {one.name: one.state for one in busdata.status(manifests=workspace).artefacts}


def mirror(source, target):
    save(target, phantom(int(source.stem)).image[:, ::-1].copy())


def test_a_split_is_clean_and_of_the_sizes_asked(parts, workspace):
    verdict = busdata.leaks("main", manifests=workspace)
    assert verdict.clean and verdict.parts == {"train": 14, "val": 3, "test": 3}
    assert verdict.without_patients == ("data",)


def test_a_phash_audit_certifies_nothing(parts, workspace):
    mirror(parts["train"][0], parts["test"][0])
    assert busdata.audit(manifests=workspace, method="phash").pairs.empty
    verdict = busdata.leaks("main", manifests=workspace)
    assert not verdict.clean and verdict.crossings[0].routes == {"train": {"copy": 1}, "test": {"copy": 1}}
    assert len(verdict.changed) == 1 and states(workspace)["main"] == "stale"


def test_a_later_sample_is_unassigned_and_can_still_chain_two_parts(parts, data, workspace):
    mirror(parts["train"][0], data / "later.png")
    assert states(workspace) == {"data": "stale", "audit": "stale", "main": "current"}
    verdict = busdata.leaks("main", manifests=workspace)
    assert verdict.clean and verdict.unassigned == 1
    (data / "ids.csv").write_text(f"image,patient\nlater.png,1\n{parts['test'][0].name},1\n")
    assert busdata.leaks("main", manifests=workspace).crossings[0].routes["test"] == {"chain": 1}


def split_status(workspace):
    (found,) = (one for one in busdata.status(manifests=workspace).artefacts if one.kind == "split")
    return f"{found.state}: {found.detail}"


def test_new_ids_leave_a_split_current_until_they_link_its_parts(parts, data, workspace, tmp_path):
    first, second = parts["train"][:2]
    (data / "ids.csv").write_text(f"image,patient\n{first.name},1\n{second.name},1\n")
    assert split_status(workspace).startswith("current")
    assert busdata.leaks("main", manifests=workspace).changed == ()
    assert busdata.export("csv", split="main", out=tmp_path / "first", manifests=workspace).cases == 20
    (data / "ids.csv").write_text(f"image,patient\n{first.name},1\n{parts['test'][0].name},1\n")
    assert split_status(workspace) == "stale: It now leaks 2 images. Run busdata leaks main to see them."
    with pytest.raises(LeakingSplit):
        busdata.export("csv", split="main", out=tmp_path / "second", manifests=workspace)


def test_status_follows_a_leak_through_the_stored_pairs_that_bind(parts, data, workspace):
    mirror(parts["train"][0], data / "later.png")
    busdata.audit(manifests=workspace)
    (data / "ids.csv").write_text(f"image,patient\nlater.png,1\n{parts['test'][0].name},1\n")
    assert split_status(workspace).startswith("stale: It now leaks")
    (workspace / "decisions.csv").write_text(
        f"decision,sample,other\nreject,data/later.png,data/{parts['train'][0].name}\n"
    )
    busdata.audit(manifests=workspace)
    assert split_status(workspace).startswith("current")
    (workspace / "decisions.csv").unlink()
    busdata.audit(manifests=workspace)
    (data / "later.png").unlink()
    assert split_status(workspace).startswith("current")


def test_a_new_mask_makes_a_split_stale(parts, workspace):
    image = parts["train"][0]
    save(image.with_name(f"{image.stem}_mask.png"), phantom(0).mask)
    assert split_status(workspace).startswith("stale: The split main is stale: since it was made, 1 sample changed")


@pytest.mark.parametrize(
    ("harm", "cause"), [(lambda path: path.unlink(), "gone"), (lambda path: path.write_text(""), "unreadable")]
)
def test_what_cannot_be_checked_is_never_clean(parts, workspace, harm, cause):
    harm(parts["test"][0])
    assert not busdata.verify(manifests=workspace).ok
    with pytest.raises(BusdataError, match=cause):
        busdata.leaks("main", manifests=workspace)


@pytest.mark.parametrize("name", ["pairs.parquet", "samples/data.parquet", "splits/main.parquet"])
def test_a_damaged_table_is_named(parts, workspace, name):
    (workspace / name).write_bytes((workspace / name).read_bytes()[:-40])
    with pytest.raises(BusdataError, match=f"{name} is damaged"):
        busdata.leaks("main", manifests=workspace)
    assert "damaged" in states(workspace).values()


def test_a_split_is_never_silently_replaced(parts, workspace):
    same = busdata.split("main", manifests=workspace).rows
    with pytest.raises(BusdataError, match="--force"):
        busdata.split("main", manifests=workspace, seed=1)
    assert not busdata.split("main", manifests=workspace, seed=1, force=True).rows.equals(same)


def test_an_unchosen_dataset_is_excluded_and_still_binds(tmp_path, parts, workspace):
    bridge = tmp_path / "bridge"
    bridge.mkdir()
    for path in (parts["train"][0], parts["test"][0]):
        shutil.copy(path, bridge)
    (bridge / "ids.csv").write_text("image,patient\n" + "".join(f"{path.name},1\n" for path in bridge.glob("*.png")))
    busdata.ingest(bridge, manifests=workspace)
    assert not busdata.leaks("main", manifests=workspace).clean
    made = busdata.split("folded", manifests=workspace, folds=4, datasets=["data"])
    assert made.excluded == 2 and [part.count for part in made.parts] == [5] * 4
    assert busdata.leaks("folded", manifests=workspace).clean


def test_a_co_author_rebuilds_a_split_under_other_names_and_another_key(tmp_path, data, workspace):
    save_all(data, strangers(12))
    (data / "ids.csv").write_text("image,patient\n" + "".join(f"{at:03}.png,{at // 2}\n" for at in range(12)))
    busdata.ingest(data, manifests=workspace, cohort="here")
    made, other = busdata.split("paper", manifests=workspace, folds=3), tmp_path / "other"
    busdata.ingest(shutil.copytree(data, tmp_path / "copy"), manifests=other, cohort="there")
    rebuilt = busdata.split("ours", manifests=other, from_file=made.path)
    assert rebuilt.fingerprint == made.fingerprint and rebuilt.rows["fold"].equals(made.rows["fold"])
    state = busdata.status(manifests=other).artefacts[-1]
    assert state.state == "current" and state.detail.endswith(f"fingerprint {made.fingerprint}")
    with pytest.raises(BusdataError, match="not a split as busdata stores it"):
        busdata.split("ours", manifests=other, from_file=data / "ids.csv")


def test_dedupe_prefers_a_smaller_copy_to_one_with_calipers(data, workspace):
    image = phantom(0).image
    larger = cv2.resize(image, None, fx=1.5, fy=1.5)
    copies = {"calipers.png": calipers(larger, np.random.default_rng(0)), "small.png": cv2.resize(image, (208, 160))}
    busdata.ingest(save_all(data, strangers(7) | copies), manifests=workspace)
    rows = busdata.split("main", manifests=workspace, dedupe=True).rows.dropna(subset="reason")
    assert rows["sample_id"].tolist() == ["data/calipers.png", "data/small.png"]
    assert set(rows["reason"]) == {"It is a copy of data/000.png, which is preferred."}


def test_the_command_line_extends_a_split_and_exits_with_1_on_a_new_leak(parts, data, workspace):
    def extend(*options):
        return CliRunner().invoke(app, ["split", "v2", "--extend", "main", "-m", str(workspace), *options])

    (data / "ids.csv").write_text(f"image,patient\n{parts['train'][0].name},1\n{parts['test'][0].name},1\n")
    save_all(data, strangers(3, start=20))
    refused = extend()
    assert refused.exit_code == 1 and "route patient" in refused.output and "v2" not in states(workspace)
    assert "Added to main: 3 images." in extend("--exclude-leaks").output
    assert busdata.leaks("v2", manifests=workspace).clean
    for options in (["--folds", "3"], ["--partial"], ["--organ", "brest"], ["--holdout", "nothing"]):
        assert extend(*options).exit_code == 2


def test_an_organ_of_ones_own_is_kept_and_can_steer_a_split(data, workspace, tmp_path):
    busdata.ingest(save_all(data, strangers(8)), manifests=workspace, organ="Kidney")
    busdata.ingest(save_all(tmp_path / "necks", strangers(4, 8)), manifests=workspace, organ="thyroid")
    assert set(busdata.ingest(data, manifests=workspace).samples["organ"]) == {"kidney"}
    rows = busdata.split("main", manifests=workspace, organ="kidney").rows
    assert set(rows["sample_id"][rows["part"] != "train"].str[:5]) == {"data/"}


def command(workspace, *arguments):
    """The exit code of `busdata split`, and its output on one line."""
    result = CliRunner().invoke(app, ["split", *arguments, "-m", str(workspace)])
    return result.exit_code, " ".join(result.output.split())


def exclude(workspace, *samples):
    (workspace / "decisions.csv").write_text("decision,sample\n" + "".join(f"exclude,{one}\n" for one in samples))


@pytest.fixture
def flawed(data, workspace, tmp_path):
    """Three datasets, each with a broken file. `data` also has a copy within it and one of an image of `held`."""
    folders = {
        data: strangers(12) | {"copy.png": phantom(1).image, "shared.png": phantom(12).image},
        tmp_path / "held": strangers(3, start=12),
        tmp_path / "other": strangers(3, start=15),
    }
    for folder, images in folders.items():
        (save_all(folder, images) / f"{folder.name}.png").write_text("no picture")
        busdata.ingest(folder, manifests=workspace)
    exclude(workspace, "data/000.png", "other/015.png")


def test_deliberate_exclusions_are_counted_apart_from_the_errors_of_the_chosen_datasets(flawed, workspace):
    made = busdata.split("main", manifests=workspace, datasets=["data"], holdout=["held"], dedupe=True)
    deliberate = {"in other datasets": 4, "by your decision": 1, "as copies": 1, "linked to held-out data": 1}
    assert made.exclusions == deliberate | {"with errors": 2} and made.excluded == 9
    _, said = command(workspace, "main", "--dataset", "data", "--holdout", "held", "--dedupe")
    assert "on purpose: 4 in other datasets, 1 by your decision, 1 as copies, 1 linked to held-out data." in said
    assert "Excluded for errors: 2 images." in said


def test_an_extension_and_a_rebuild_count_exclusions_in_the_same_way(flawed, workspace):
    made = busdata.split("main", manifests=workspace, datasets=["data"])
    exclude(workspace, "data/000.png", "data/002.png")
    extended = busdata.split("next", manifests=workspace, extend="main")
    assert extended.exclusions == {"in other datasets": 8, "by your decision": 2, "with errors": 1}
    assert extended.origin.differences.sentences() == ["Excluded by you: 1 image of data (002.png)."]
    with pytest.raises(BusdataError, match=r"rebuilt here\. Excluded by you: 1 image of data"):
        busdata.split("rebuilt", manifests=workspace, from_file=made.path)
    rebuilt = busdata.split("rebuilt", manifests=workspace, from_file=made.path, partial=True)
    assert rebuilt.exclusions == {"as in the shared split": 8, "by your decision": 2, "with errors": 1}


def test_a_refusal_counts_exclusions_by_cause_and_quotes_a_chosen_dataset(flawed, workspace):
    exclude(workspace, "held/012.png", "held/013.png", "held/014.png")
    counts = "19 in other datasets, 3 by your decision, 1 with errors"
    with pytest.raises(BusdataError, match=rf"\(excluded: {counts}\)\. For one: .*012\.png is excluded in decisions"):
        busdata.split("main", manifests=workspace, datasets=["held"])


def test_a_fix_does_not_count_a_decision_as_an_error(parts, workspace):
    exclude(workspace, f"data/{parts['train'][0].name}")
    fix = busdata.leaks("main", manifests=workspace, fix="mended").fix
    assert (fix.faulty, fix.withdrawn) == (0, 1)


def clinic(root, *, women=range(14), loops=range(14, 17), masked_loops=False):
    """Three masked stills of each of the `women`, and a loop of 60 frames of each woman in `loops`."""
    for woman in women:
        for view in range(3):
            scan = phantom(100 + 3 * woman + view)
            save(root / f"patient_{woman:02}" / f"view{view}.png", scan.image)
            save(root / f"patient_{woman:02}" / f"view{view}_mask.png", scan.mask)
    for woman in loops:
        frames = video(woman, 60)
        save_stack(root / f"patient_{woman:02}" / "loop.tif", frames)
        if masked_loops:
            mask = np.zeros_like(frames[0])
            mask[60:90, 80:120] = 255
            save_stack(root / f"patient_{woman:02}" / "loop_mask.tif", [mask] * 60)
    return root


def shares(made):
    return {part.name: (part.count, part.counted, part.patients) for part in made.parts}


@pytest.mark.parametrize("loops", [range(14, 17), range(3)], ids=["of other women", "of the same women"])
def test_unannotated_loops_neither_block_a_split_nor_fill_its_val_part(data, workspace, loops):
    busdata.ingest(clinic(data, loops=loops), manifests=workspace)
    for seed in range(4):
        made = busdata.split(f"s{seed}", manifests=workspace, seed=seed, dedupe=seed > 1)
        assert shares(made) == {"train": (210, 30, 10), "val": (6, 6, 2), "test": (6, 6, 2)}
    folded = busdata.split("folded", manifests=workspace, folds=7)
    assert [(part.counted, part.patients) for part in folded.parts] == [(6, 2)] * 7
    _, said = command(workspace, "s0")
    assert "Part Images With masks Share Patients" in said and "train 210 30 71.4% 10" in said
    assert "Shares, patients and labels count only the images with masks." in said


def test_unannotated_loops_do_not_fill_val_beside_a_holdout_or_in_an_extension(data, workspace, tmp_path):
    busdata.ingest(clinic(data, loops=()), manifests=workspace)
    busdata.split("stills", manifests=workspace)
    busdata.ingest(clinic(data, women=()), manifests=workspace)
    extended = busdata.split("both", manifests=workspace, extend="stills", grow_test=True)
    assert shares(extended) == {"train": (210, 30, 10), "val": (6, 6, 2), "test": (6, 6, 2)}
    busdata.ingest(clinic(tmp_path / "held", women=[20], loops=()), manifests=workspace)
    beside = busdata.split("beside", manifests=workspace, holdout=["held"])
    assert shares(beside) == {"train": (216, 36, 12), "val": (6, 6, 2), "test": (3, 3, 1)}


def test_a_masked_loop_is_not_the_whole_val_part_and_the_summary_says_what_that_costs(data, workspace):
    busdata.ingest(clinic(data, masked_loops=True), manifests=workspace)
    made = busdata.split("main", manifests=workspace)
    assert sorted(shares(made).values()) == [(15, 15, 5), (18, 18, 6), (189, 189, 6)]
    cause = "the 17 groups stay whole, and the largest, of 60 images, equals 27.0% of all images."
    assert f"Train holds 85.1% of the images, not 70.0%: {cause}" in made.misses
    assert f"Train holds 6 of the 17 patients, not about 12: {cause}" in made.misses


def test_too_few_women_with_masks_are_refused_in_those_words(data, workspace):
    busdata.ingest(clinic(data, women=range(2)), manifests=workspace)
    code, said = command(workspace, "main")
    assert code == 2 and "that takes 3 groups, and the 6 usable images with masks form only 2" in said
