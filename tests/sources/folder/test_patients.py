"""However files are named, their patients are bound rightly or asked about, and one of the answers is right."""

import hashlib
import random
from collections import defaultdict
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from busdata.sources import SOURCES
from busdata.sources.folder.evidence import joined
from busdata.sources.record import Options, PatientRule, Record
from busdata.sources.tree import Tree

NAMES = """Müller Schmidt Li O'Neil 王芳 García Novák Kim Rossi Dubois Okafor Haddad Jensen Costa McKay Tanaka
Silva Petrov Singh Cohen Berg Kowalski Yilmaz Nguyen Murphy Popescu Horvat Virtanen Mensah Chen""".split()  # noqa: SIM905


def read(names, **options):
    """The groups of files that ids bind, and the rule. Only names are read, so no file need exist."""
    items = list(SOURCES["folder"].read(Tree(Path("/nowhere/data"), tuple(sorted(names))), Options(**options)))
    records = [item for item in items if isinstance(item, Record)]
    ids = [{record.path: f"is {record.series}" for record in records if record.series}]
    for nth in range(max(len(record.patient_keys) for record in records)):
        ids.append({record.path: record.patient_keys[nth] for record in records if record.patient_keys[nth:]})
    group = joined(names, ids, pooled=True)
    rule = next(item for item in items if isinstance(item, PatientRule))
    return as_groups({name: group.get(name, name) for name in names}), rule


def as_groups(people):
    groups = defaultdict(set)
    for name, person in people.items():
        groups[person].add(name)
    return set(map(frozenset, groups.values()))


def outcome(people):
    """`right` or `asked`. It fails on a wrong binding, and on a question that has no right answer."""
    groups, rule = read(people)
    if not rule.doubts:
        assert groups == as_groups(people)
        assert read(people, inferred=rule.inferred) == (groups, rule)
        return "right"
    assert read(people, inferred=rule.inferred) == (groups, rule)
    assert all(len({people[name] for name in group}) == 1 for group in groups)
    answered = [read(people, patterns=tuple(choice.options.get("pattern", ()))) for choice in rule.doubts[0].choices]
    assert not any(rule.doubts for _, rule in answered)
    assert as_groups(people) in [groups for groups, _ in answered]
    return "asked"


def cohort(form, sizes):
    """`n` counts the patients, `k` each one's files, and `i` all files."""
    people = {}
    for n, size in enumerate(sizes, 1):
        for k in range(1, size + 1):
            i = len(people) + 1
            values = {
                "name": NAMES[(n - 1) % len(NAMES)],
                "mrn": 4410000 + 37 * n,
                "six": random.Random(n).randrange(400000, 999999),
                "pseudonym": hashlib.sha256(b"%d" % n).hexdigest()[:16],
                "label": ("benign", "malignant")[n % 2],
                "in_label": (n + 1) // 2,
                "site": ("Madrid", "Lyon", "Graz")[n % 3],
                "s": n % 3 + 1,
                "in_site": (n + 2) // 3,
                "letter": "abcdefghjkmnoqstuvwxyz"[k - 1],
                "own_label": ("benign", "malignant", "normal")[k % 3],
                "part": ("train", "val", "test")[k % 3],
                "view": ("trans", "long", "radial")[k % 3],
                "edit": ("", "_flip", "_rot90")[k % 3],
                "date": f"2023{k % 12 + 1:02}{n % 28 + 1:02}",
                "hash": hashlib.sha256(b"file %d" % i).hexdigest()[:32],
            }
            people[form.format(n=n, k=k, i=i, **values) + ".png"] = n
    return people


@pytest.mark.parametrize(
    "form",
    [
        *("P{n:03}_{k}", "P{n:02}{letter}", "patient{n}_img{k}", "case{n:03}-{letter}", "{own_label}/Case {n} ({k})"),
        *("Patient {n}/{k}", "sub-{n:02}/ses-{k}/scan", "{site}/P{n:03}/{k}", "{view}/P{n:03}", "{hash}-P{n:02}"),
        *("{mrn}_{date}_1", "{date}_{mrn}", "A77{i:05}_{mrn}", "{six}_{k}", "{mrn} {name}/{k}", "{site}/{mrn}_{k}"),
        *("{n}_{k}", "{n:03}{letter}", "img_{n:03}_{k}", "{part}/{n}_{k}", "{own_label}/{n}_{k}", "{n}/IMG_{i:04}"),
        *("{name}_{k:03}", "{name}_{view}", "{name}{k}", "{date}_{name}", "{i:03}_{name}", "XYZ_{name}_{k}"),
        *("{name}/{k}", "{name}/Study {k}/left/a", "{name}/A77{i:05}/a", "{name}/case{k}_a", "site_{s}/{name}/{k}"),
        *("BR-2021-{n:03}/{k}", "{pseudonym}/{k}", "study_{n}/{k}", "{label}/{in_label}_{k}", "video{n}_frame{k:04}"),
        *("{part}/{label} ({in_label}){edit}", "{n:04}{edit}", "{label}-{in_label}-_png.rf.{hash}"),
        *("{hash:.8}-{mrn}_{k}", "video{n}_mp4-{k}_jpg.rf.{hash}"),
    ],
)
def test_many_patients_need_no_question_and_a_few_are_never_unbound_in_silence(form):
    assert outcome(cohort(form, [3] * 24)) == "right"
    outcome(cohort(form, [3] * 6))


@pytest.mark.parametrize(
    "form",
    [
        *("{site}/{in_site}_{k}", "site{s}/P{in_site:02}/{k}", "{label}/case{in_label}/{k}", "{view}_{n:03}"),
        *(
            "{i}_{n}",
            "2023-01-{n:02}/{k}",
            "{site}/{name}/{k}",
            "{site}/video{in_site}_frame{k}",
            "rot{k}0_{n:03}",
            "{part}/{view}_{n:03}",
            "{i:04}_S{n:03}",
            "slice{k}_vol{n}",
        ),
    ],
)
def test_names_with_two_readings_are_asked_about(form):
    assert outcome(cohort(form, [3] * 24)) == "asked"


@pytest.mark.parametrize(
    "form",
    [
        *("img_{n:04}", "{hash}", "case{n:03}", "{mrn}", "{label}/{in_label}", "{in_label}_{label}", "{n}_1"),
        *("shard_{s}/{in_site}", "BIRADS {s}/{in_site}", "{label}/1{in_label:04}", "{label}/BUS_{in_label:03}_0000"),
    ],
)
def test_strangers_are_left_apart_without_a_question(form):
    assert outcome(cohort(form, [1] * 90)) == "right"


@pytest.mark.parametrize("form", ["{site}_{n:03}", "{site}/{in_site}", "{n:03}_{site}", "202{s}/{n}", "US12345{s}_{n}"])
def test_strangers_with_a_name_in_common_are_asked_about(form):
    assert outcome(cohort(form, [1] * 90)) == "asked"


@pytest.mark.parametrize("form", ["0041000 Doe/{k}", "0044719_A7{k}_LAP"])
def test_one_hospital_number_on_a_few_files_is_asked_about(form):
    assert outcome(cohort(form, [3])) == "asked"


def test_namesakes_with_their_own_hospital_numbers_are_asked_about():
    people = {name.replace("Kim", "Li"): n for name, n in cohort("{name}_{mrn}_{k}", [3] * 24).items()}
    assert outcome(people) == "asked"


def of_people(*forms, people=24):
    """Each of the forms names one file of every person."""
    return {f"{form.format(n=n)}.png": n for n in range(1, people + 1) for form in forms}


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        (("P{n:03}_a", "Patient_{n:03}_b"), "right"),
        (("{n:03}", "{n:03}/1", "{n:03}/2"), "right"),
        (("{n:03}/benign", "{n:03}/malignant"), "right"),
        (("{n}L1", "{n}L2", "{n}R1"), "right"),
        (("{n}_1", "{n}_2", "aug_{n}_1", "aug_{n}_2"), "asked"),
        (("1.2.840.113619.2.{n}7.1", "1.2.840.113619.2.{n}7.2"), "asked"),
        (("VID_202305{n:02}_113015_frame0000", "VID_202305{n:02}_113015_frame0001"), "asked"),
    ],
)
def test_one_patient_s_names_may_differ_in_shape(forms, expected):
    assert outcome(of_people(*forms)) == expected


def test_a_stored_pattern_takes_no_known_word_of_later_files_for_a_patient():
    people = cohort("P{n:03}_{k}", [3] * 14)
    _, rule = read(people)
    people |= {f"IMG_{n}.png": n for n in range(1000, 1030)}
    groups, later = read(people, inferred=rule.inferred)
    assert (groups, later.inferred, later.doubts) == (as_groups(people), rule.inferred, ())


@pytest.mark.parametrize(
    ("singles", "repeats"),
    [
        ("{label}/BC{n:04}", {"benign/BC0007.png": 7}),
        ("train/{label}/{in_label}", {"test/malignant/aug_2.png": 3}),
        (
            "train/{label}/{in_label}",
            {"test/malignant/2.png": 3, "test/benign/40.png": 80, "test/benign/41.png": 82, "test/benign/42.png": 84},
        ),
        ("{name}", {"Kim2.png": 8, "Rossi (2).png": 9}),
    ],
)
def test_a_few_repeats_among_single_files_are_asked_about(singles, repeats):
    assert outcome(cohort(singles, [1] * 30) | repeats) == "asked"


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{40 + n // 3}y_{n:03}",
        lambda n: f"age{40 + n // 3}/{n:03}",
        lambda n: f"benign_{5 + n // 3}mm_{n:03}",
        lambda n: f"{(2210457, 2318890)[n % 2]}_{n:03}",
        lambda n: f"{NAMES[n % 15]}_{n:03}",
        lambda n: f"{NAMES[n % 15]}_{NAMES[n // 2]}",
        lambda n: f"batch_{n // 3:02}_{n % 3}",
        lambda n: f"P{n % 2 + 1}/IMG_{n:03}",
        lambda n: f"{('train', 'test')[n % 2]}/case_{n // 2:03}",
    ],
    ids=lambda name: name(7),
)
def test_ages_sizes_projects_cities_first_names_and_batches_are_not_taken_for_patients(name):
    assert outcome({f"{name(n)}.png": n for n in range(60)}) == "asked"


def test_initials_that_look_like_a_unit_hide_no_patient():
    people = {f"{n:03}{'CM' if n == 7 else 'JD'}_{k}.png": n for n in range(1, 25) for k in (1, 2)}
    assert outcome(people) == "asked"


def test_a_number_in_pieces_is_not_bound_by_its_first():
    people = {f"{10 + n % 20}-{300 + 7 * n}-141_{k}.png": n for n in range(24) for k in range(3)}
    assert outcome(people) == "asked"


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{'BM'[n % 2]}{n // 2:03}",
        lambda n: f"{('yes/Y', 'no/N')[n % 2]}{n // 2}",
        lambda n: hashlib.sha256(b"%d" % n).hexdigest()[:8],
        lambda n: f"Screenshot 2023-05-{n // 10 + 1:02} at 10.{n % 10:02}.07",
        lambda n: f"img{n}_{('512x512', '640x480')[n % 2]}",
    ],
    ids=lambda name: name(7),
)
def test_class_letters_hashes_screenshots_and_sizes_raise_no_question(name):
    assert outcome({f"{name(n)}.png": n for n in range(200)}) == "right"


def test_many_folders_of_uneven_size_are_no_shards():
    assert outcome(cohort("{n:04}/IMG_{i:05}", [3, 4, 5, 6, 7, 8] * 12)) == "right"


def test_a_named_folder_with_many_accession_numbers_is_asked_about():
    people = {
        f"{NAMES[n]}/{7700000 + 991 * (8 * n + exam)}/{k}.png": n for n in range(4) for exam in range(8) for k in (1, 2)
    }
    assert outcome(people) == "asked"


def test_copies_of_two_classes_with_one_number_are_two_images():
    images = ["benign (104)", "benign (7)", "benign (9)", "malignant (104)", "malignant (12)", "malignant (30)"]
    assert outcome({f"{image}{edit}.png": image for image in images for edit in ("", "-flipped")}) == "right"


def test_frames_are_offered_as_series_and_counted_as_files():
    _, rule = read(of_people("202305{n:02}_113015_frame1", "202305{n:02}_113015_frame2", people=3))
    first, last = rule.doubts[0].choices
    assert first.options == {"pattern": ["{series}_frame{}"]} and last.options == {"no_patients": True}
    assert first.meaning.startswith("They name 3 clips") and "20230501_113015 (2 files)" in first.meaning


def test_shards_are_asked_about():
    assert outcome({f"{n // 5:03}/{n:05}.png": n for n in range(100)}) == "asked"


@pytest.mark.parametrize("classes", [("0", "1"), ("cancer", "non-cancer")])
def test_two_folders_that_count_apart_are_classes(classes):
    assert outcome({f"{classes[n % 2]}/{n // 2}.png": n for n in range(40)}) == "right"


def test_folders_called_0_1_and_2_may_be_patients_or_classes():
    names = [f"{n % 3}/{n // 3}.png" for n in range(60)]
    assert outcome({name: name[0] for name in names}) == "asked"
    assert outcome({name: name for name in names}) == "asked"


@pytest.mark.parametrize("form", ["{n:03}{k:02}", "{n}{k}", "P{n:03}{k:02}", "{label}/{mrn}{k:03}_US"])
def test_a_counter_that_runs_on_from_the_id_is_asked_about(form):
    assert outcome(cohort(form, [3, 2, 1, 4] * 6)) == "asked"


@pytest.mark.parametrize("numbers", [range(5, 900, 5), range(7, 900, 7), [*range(1000, 1030), *range(2000, 2030)]])
def test_a_counter_with_gaps_raises_no_question(numbers):
    assert outcome({f"img{n}.png": n for n in numbers}) == "right"


def test_one_name_in_two_formats_is_asked_about():
    assert outcome({f"{n:03}.{suffix}": n for n in range(20) for suffix in ("jpg", "bmp")}) == "asked"


def test_a_number_before_the_names_of_scanners_is_asked_about():
    assert outcome({f"{n // 2:03}_{('GE', 'Canon')[n % 2]}.png": n for n in range(60)}) == "asked"


def test_initials_that_spell_a_known_word_are_a_patient_s():
    initials = [f"{first}{last}" for first in "TU" for last in "ABCDEFHIJKMNOS"]
    assert outcome({f"{one}_{k}.png": one for one in initials for k in (1, 2)}) == "right"


@st.composite
def schemes(draw):
    """A patient's id, something that tells her files apart, and words that tell nothing, in any order."""
    patient = draw(st.sampled_from(["P{n:03}", "patient{n}", "case{n:02}", "{mrn}", "{six}", "{name}", "{n:03}"]))
    own = draw(st.sampled_from(["{k}", "img{i:04}", "{date}", "visit{k}", "{hash}"]))
    others = draw(
        st.lists(st.sampled_from(["{label}", "{own_label}", "{part}", "{view}", "US"]), max_size=2, unique=True)
    )
    first, *rest = draw(st.permutations([patient, own, *others]))
    return first + "".join(draw(st.sampled_from("__-/")) + field for field in rest)


SIZES = st.lists(st.integers(2, 6), min_size=4, max_size=30)


@settings(max_examples=150)
@given(schemes(), SIZES)
def test_any_scheme_is_right_or_a_question(form, sizes):
    outcome(cohort(form, sizes))


@given(schemes(), SIZES, schemes(), SIZES)
def test_adding_files_never_unbinds(form, sizes, later_form, later_sizes):
    names = list(cohort(form, sizes))
    before, rule = read(names)
    after, _ = read({*names, *cohort(later_form, later_sizes)}, inferred=rule.inferred)
    assert all(any(group <= later for later in after) for group in before)


def test_the_listed_layouts(real_data):
    layouts = pd.read_csv(real_data / "name-layouts.csv")
    for layout, rows in layouts.groupby("layout"):
        found = outcome(dict(zip(rows["path"], rows["person"], strict=True)))
        assert found == "right" or rows["may_ask"].all(), layout


@pytest.mark.parametrize("name", ["spain", "poland"])
def test_real_names_without_their_table(real_data, name):
    table = pd.read_csv(real_data / "lesions-256" / name / "labels.csv")
    outcome(dict(zip(table["image"], table["patient"], strict=True)))
