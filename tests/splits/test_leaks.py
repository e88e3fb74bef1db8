import json
from dataclasses import asdict
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from busdata.errors import BusdataError
from busdata.splits.leaks import Leak, find_leaks, random_leak, read_parts
from busdata.splits.request import Request
from tests.splits.cohorts import KINDS, findings_of, groups_of, links, pairs_of, reach, samples_of, split_of, tangle
from tests.splits.plans import assign


def test_the_whole_result_as_json():
    samples = samples_of("abcdef", dataset=list("xxyyzz"), patient_id=["p", "p", None, "q", None, None])
    result = find_leaks(samples, pairs_of(), split_of(a="train", b="test", c="val", d="test", e="excluded"))
    assert json.loads(json.dumps(asdict(result))) == {
        "clean": False,
        "parts": {"train": 1, "val": 1, "test": 2},
        "crossings": [
            {
                "parts": ["train", "test"],
                "images": {"train": 1, "test": 1},
                "routes": {"train": {"patient": 1}, "test": {"patient": 1}},
                "leaks": [
                    {"sample_id": "a", "part": "train", "partner": "b", "route": "patient"},
                    {"sample_id": "b", "part": "test", "partner": "a", "route": "patient"},
                ],
            }
        ],
        "leaking": 2,
        "excluded": 1,
        "unassigned": 1,
        "without_patients": ["y"],
        "uncompared": [],
        "blind": [],
    }


@pytest.mark.parametrize("middle", [{}, {"m": "excluded"}])
def test_a_chain_through_a_sample_outside_the_parts_leaks(middle):
    samples = samples_of("amz", patient_id=["p", "p", None], pixel_hash=["1", None, "2"], series_id=[None, "s", "s"])
    (crossing,) = find_leaks(samples, pairs_of(), split_of(a=0, z=1, **middle)).crossings
    assert crossing.leaks == (Leak("a", "fold 0", "z", "chain"), Leak("z", "fold 1", "a", "chain"))


@pytest.mark.parametrize(
    ("first", "second", "route"),
    [("identical", "identical", "identical"), ("identical", "copy", "copy"), ("same-view", "same-view", "chain")],
)
def test_routes_through_a_spanning_set(first, second, route):
    pairs = pairs_of(("a", "m", first), ("m", "z", second))
    (crossing,) = find_leaks(samples_of("amz"), pairs, split_of(a="train", z="test")).crossings
    assert crossing.routes["test"] == {route: 1}


def test_the_partner_is_the_strongest_and_most_direct():
    pairs = pairs_of(("a", "z", "same-view"), ("b", "c", "copy"), ("c", "z", "copy"))
    split = split_of(a="train", b="train", c="train", z="test")
    (crossing,) = find_leaks(samples_of("abcz", patient_id="p"), pairs, split).crossings
    assert crossing.leaks[-1] == Leak("z", "test", "c", "copy")


def test_a_patient_and_a_series_of_one_name_are_not_linked():
    samples = samples_of("ab", patient_id=["d:1", None], series_id=[None, "d:1"])
    assert find_leaks(samples, pairs_of(), split_of(a="train", b="test")).clean


def test_pairs_of_an_older_audit_are_refused():
    with pytest.raises(BusdataError, match="pairs name gone"):
        find_leaks(samples_of("ab"), pairs_of(("a", "gone", "copy")), split_of(a="train", b="test"))


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_brute_force_in_any_order(seed):
    samples, pairs = tangle(seed)
    choices = [0, 1, 2, "test", "excluded"] if seed % 2 else ["train", "val", "test", "excluded"]
    rng = np.random.default_rng(seed)
    places = {key: choices[rng.integers(len(choices))] for key in samples["sample_id"] if rng.random() < 0.85}
    part = {key: f"fold {at}" if isinstance(at, int) else at for key, at in places.items() if at != "excluded"}
    direct = links(samples, pairs)
    reached = reach(samples, direct)
    copies = reach(samples, [link for link in direct if link[2] in ("identical", "copy")])
    expected = {(a, part[b]) for a, b in permutations(part, 2) if part[a] != part[b] and b in reached[a]}

    result = find_leaks(samples, pairs, split_of(**places))
    leaks = [leak for crossing in result.crossings for leak in crossing.leaks]
    assert sorted((leak.sample_id, part[leak.partner]) for leak in leaks) == sorted(expected)
    assert (result.clean, result.leaking) == (False, len({key for key, _ in expected}))
    for leak in leaks:
        if leak.route == "chain":
            assert leak.partner in reached[leak.sample_id]
            assert not any(a == leak.sample_id and part.get(b) == part[leak.partner] for a, b, _ in direct)
        elif leak.route in ("identical", "copy"):
            assert leak.partner in copies[leak.sample_id]
        else:
            assert (leak.sample_id, leak.partner, leak.route) in direct
    assert find_leaks(*(t.sample(frac=1, random_state=seed) for t in (samples, pairs, split_of(**places)))) == result


@pytest.mark.parametrize("seed", range(15))
def test_a_leak_planted_in_a_clean_split_is_caught(seed):
    samples, pairs = tangle(seed)
    split = assign(samples, groups_of(samples, pairs), findings_of(), Request.parse("80/20", 3, seed))
    assert find_leaks(samples, pairs, split).clean

    places = split.fillna({"fold": -1}).groupby("fold").sample(1, random_state=seed)
    a, b = places["sample_id"].sample(2, random_state=seed)
    route = [*KINDS, "patient", "series"][seed % 5]
    if route in KINDS:
        pairs = pairs_of(*pairs.to_numpy(), (a, b, route))
    else:
        samples.loc[samples["sample_id"].isin([a, b]), f"{route}_id"] = "planted"
    result = find_leaks(samples, pairs, split)
    assert not result.clean
    assert (a, b, route) in {(leak.sample_id, leak.partner, leak.route) for leak in result.crossings[0].leaks}


SAMPLES = samples_of("abcdx", pixel_hash=["1", "2", "3", "4", None])


def members(split):
    return [(name, rows.tolist()) for name, rows in read_parts(SAMPLES, split).items()]


def test_each_fold_is_a_part():
    assert members(split_of(d="test", a=10, b=2, x="excluded")) == [("fold 2", [1]), ("fold 10", [0]), ("test", [3])]


def test_rows_that_train_in_every_fold_are_a_part():
    assert members(split_of(a="train", b=1, c=0)) == [("fold 0", [2]), ("fold 1", [1]), ("train", [0])]


def test_a_sample_may_be_listed_in_two_parts():
    split = split_of(a="train", b="train", c="test").assign(sample_id=["b", "a", "b"])
    assert members(split) == [("train", [0, 1]), ("test", [1])]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (split_of(a="train", y="test", z="excluded"), "not in the workspace: y and 1 more"),
        (split_of(a="train", b="test").iloc[[0, 1, 1]], "repeats a sample: b"),
        (split_of(a="train", b="test", c="holdout"), "unknown part: 'holdout' for c"),
        (split_of(a="train", b="test", c=None), "unknown part"),
        (split_of(a=0, b=1).assign(part=["train", "val"]), "fold outside train: b"),
        (split_of(a=0, b=-1), "not a whole number: '-1' for b"),
        (split_of(a=0, b=1).assign(fold=[0, 0.5]), "not a whole number"),
        (split_of(a="train", x="test"), "unreadable image, which cannot be checked: x"),
        (split_of(a="train", b="train", c="excluded"), "has only train"),
        (split_of(a=0, b=0), "has only fold 0"),
        (split_of(a="excluded"), "has none"),
        (split_of(), "has none"),
    ],
)
def test_a_split_that_cannot_be_checked_is_refused(split, message):
    with pytest.raises(BusdataError, match=message):
        read_parts(SAMPLES, split)


def leaked(groups, test):
    return np.isin(groups[test], np.delete(groups, test)).mean()


def test_equals_the_mean_over_every_possible_split():
    groups = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 6])
    expected = np.mean([leaked(groups, list(test)) for test in combinations(range(14), 3)])
    assert random_leak(pd.Series(groups, dtype="Int64")) == pytest.approx(expected)


def test_agrees_with_simulation():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 600, 400)
    simulated = np.mean([leaked(groups, rng.permutation(400)[:80]) for _ in range(2000)])
    assert random_leak(pd.Series(groups)) == pytest.approx(simulated, abs=0.005)


@pytest.mark.parametrize(("groups", "share"), [([], 0), ([7], 0), (range(50), 0), ([3] * 50, 1), ([None] * 5, 0)])
def test_extremes(groups, share):
    assert random_leak(pd.Series(groups, dtype="Int64")) == share
