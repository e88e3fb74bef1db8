import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from busdata.errors import BusdataError
from busdata.splits.request import Request
from tests.splits.cohorts import LABELS, cohort, findings_of, groups_of, links, patients, reach, tangle
from tests.splits.plans import assign

REQUESTS = [(None, None), ("80/20", None), (None, 3), ("80/20", 3)]


def places(samples, groups, ratios=None, folds=None, seed=0):
    split = assign(samples, groups, findings_of(), Request.parse(ratios, folds, seed))
    return split["fold"].astype("string").fillna(split["part"])


def misses(samples, place, shares):
    """The worst miss of a size and of a label's share. `shares` follow the sorted names of the parts."""
    counts = pd.crosstab(np.asarray(place), samples["label"].to_numpy()).to_numpy()
    sizes = counts.sum(axis=1)
    return abs(sizes / sizes.sum() - shares).max(), abs(counts / sizes[:, None] - counts.sum(0) / sizes.sum()).max()


@pytest.mark.parametrize("seed", range(16))
def test_no_route_crosses_and_order_does_not_matter(seed):
    samples, pairs = tangle(seed)
    groups, request = groups_of(samples, pairs), Request.parse(*REQUESTS[seed % 4], seed)
    findings = findings_of(("error", "s3", "Blank."), ("error", "s3", "Also small."), ("error", "s40", "Broken."))
    split = assign(samples, groups, findings, request)

    assert split["sample_id"].tolist() == samples["sample_id"].tolist()
    place = {row.sample_id: (row.part, str(row.fold)) for row in split.itertuples() if row.part != "excluded"}
    assert len(place) == len(samples) - 2
    assert len(set(place.values())) == len(request.targets)
    for linked in reach(samples, links(samples, pairs)).values():
        assert len({place[key] for key in linked if key in place}) <= 1
    assert split["fold"].notna().tolist() == ((split["part"] == "train") & bool(request.folds)).tolist()

    renumbered = groups.assign(split_group=1000 - 7 * groups["split_group"])
    shuffled = [table.sample(frac=1, random_state=seed) for table in (samples, renumbered, findings)]
    pd.testing.assert_frame_equal(assign(*shuffled, request).sort_index(), split)


def test_only_errors_exclude_and_give_their_messages():
    findings = findings_of(
        ("error", "d/1.png", "Wrong size."),
        ("error", "d/1.png", "Blank."),
        ("warning", "d/2.png", "Duplicate."),
        ("error", None, "No sample."),
        ("error", "other/1.png", "Elsewhere."),
    )
    split = assign(*cohort([1] * 21), findings, Request())
    assert split.dropna(subset="reason")[["sample_id", "part", "reason"]].to_numpy().tolist() == [
        ["d/1.png", "excluded", "Blank. Wrong size."]
    ]
    assert split["part"].value_counts().to_dict() == {"train": 14, "val": 3, "test": 3, "excluded": 1}


def test_samples_may_be_a_subset_of_groups_but_not_the_reverse():
    samples, groups = cohort([2] * 40)
    assert places(samples[40:], groups).equals(places(samples[40:], groups[40:]))
    with pytest.raises(BusdataError, match=r"does not cover 1 of the samples, such as d/0\.png"):
        places(samples, groups[1:])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("ratios", "folds", "wanted"),
    [(None, None, [36, 36, 166]), ("80/20", None, [48, 190]), (None, 5, [47, 47, 48, 48, 48])],
)
def test_238_images_are_exact_but_for_rounding(ratios, folds, wanted, seed):
    sizes = np.random.default_rng(seed).permutation(np.repeat([1, 2, 3, 4, 7], [110, 40, 7, 5, 1]))
    samples, groups = cohort(sizes, np.repeat(LABELS, [133, 68, 37]))
    counts = pd.crosstab(places(samples, groups, ratios, folds, seed), samples["label"]).to_numpy()
    assert sorted(counts.sum(axis=1)) == wanted
    assert abs(counts - np.outer(counts.sum(axis=1), [133, 68, 37]) / 238).max() < 1


def small_groups(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, 120)
    return cohort(sizes, rng.choice(LABELS, len(sizes), p=[0.55, 0.28, 0.17]).repeat(sizes))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("draw", [patients, small_groups])
def test_balance_is_at_least_that_of_scikit_learn(draw, seed):
    samples, groups = draw(seed)
    theirs = np.empty(len(samples), int)
    folds = StratifiedGroupKFold(5).split(samples, samples["label"].tolist(), groups["split_group"].tolist())
    for fold, (_, inside) in enumerate(folds):
        theirs[inside] = fold
    size, labels = misses(samples, places(samples, groups, folds=5, seed=seed), 0.2)
    their_size, their_labels = misses(samples, theirs, 0.2)
    assert size <= min(0.01, their_size + 1e-12)
    assert labels <= their_labels + 1e-12


def test_a_small_dataset_and_null_labels_are_strata():
    counts = [3000, 2000, 10, 20]
    labels = np.repeat(["benign", None, "benign", None], counts)
    samples, groups = cohort([2] * 2500 + [1] * 30, labels, dataset=np.repeat(["a", "a", "b", "b"], counts))
    table = pd.crosstab(places(samples, groups, folds=5), [samples["dataset"], samples["label"].fillna("none")])
    assert table.to_numpy().tolist() == [[600, 400, 2, 4]] * 5


def test_seeds_differ_and_large_groups_reach_every_part():
    samples, groups = cohort([20] + [2] * 40 + [1] * 100)
    splits = np.array([places(samples, groups, seed=seed) for seed in range(60)])
    assert len({tuple(split) for split in splits}) == 60
    assert set(splits[:, 0]) == {"train", "val", "test"}
    assert (splits[:, :20] == "train").mean() == pytest.approx(0.7, abs=0.15)
    assert (splits[1:] == splits[:-1]).mean() == pytest.approx(0.7**2 + 2 * 0.15**2, abs=0.05)


def test_a_group_larger_than_a_fold_leaves_the_others_even():
    samples, groups = cohort([30_000] + [1] * 70_000)
    assert sorted(places(samples, groups, folds=5).value_counts()) == pytest.approx([17_500] * 4 + [30_000], abs=20)


def test_each_fold_may_be_one_patient():
    samples, groups = patients(0)
    assert places(samples, groups, folds=38).nunique() == 38


@pytest.mark.parametrize(
    ("sizes", "folds", "message"),
    [
        ([], None, "no usable image"),
        ([50, 50], None, "takes 3 groups, and the 100 usable images form only 2.*fewer parts"),
        ([5] * 4, 5, "5 folds: that takes 5 groups"),
        ([96, 2, 2], None, r"would hold 2 of 100 images \(2.0%, not 15.0%\).*d/0.png, holds 96 \(96.0%\)"),
        ([50] + [1] * 50, 5, r"would hold 50 of 100 images \(50.0%, not 20.0%\)"),
    ],
)
def test_impossible_requests_are_refused(sizes, folds, message):
    with pytest.raises(BusdataError, match=message):
        places(*cohort(np.array(sizes, int)), folds=folds)


def test_the_patients_of_bus_uclm_come_within_one_point(real_data):
    table = pd.read_csv(real_data / "bus-uclm/BUS-UCLM/INFO.csv", sep=";").sort_values("Image")
    samples, groups = cohort(table["Image"].str[:4].value_counts().sort_index(), table["Label"].tolist())
    assert max(misses(samples, places(samples, groups, folds=5), 0.2)) <= 0.01
