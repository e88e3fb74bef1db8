import shutil
from contextlib import suppress
from itertools import product

import pytest

from busdata import BusdataError
from busdata.decisions.sheet import Decision, Reference, read_decisions, write_decisions
from busdata.store.folder import Store
from tests.faults.study import LEAKS, Study
from tests.faults.trials import flip_bit, seeded
from tests.media.folders import edit
from tests.scenes import phantom, save

SEALED = ["samples/*", "*.parquet", "report.html", "splits/*", "priors/*", "renamed/*", "secret.key", ".location.json"]


def damage(study, pattern, random):
    path = random.choice(sorted(study.manifests.glob(pattern)))
    path.write_bytes(flip_bit(path.read_bytes(), random))
    return path


def verdict(study, route):
    """Clean, leaking, or the message that refuses to say."""
    try:
        return "clean" if study.is_clean(route) else "leaking"
    except BusdataError as error:
        return str(error)


def test_the_study_leaks_by_each_route(study):
    assert [verdict(study, route) for route in LEAKS] == ["leaking"] * 3


@pytest.mark.parametrize("pattern", SEALED)
def test_a_flipped_bit_is_named_or_changes_nothing(study, pattern, ends):
    sound = study.call("status")
    for random in seeded(1, pattern):
        study.reset()
        path, found = damage(study, pattern, random), study.call("verify")
        if found.ok:  # Parquet has bytes that mean nothing, such as its writer's name
            assert path.suffix == ".parquet" and found == sound
        else:
            assert any(str(path) in one.detail for one in found.artefacts if one.state == "damaged")
        ends["harmless" if found.ok else "named"] += 1
        said = verdict(study, random.choice(list(LEAKS)))
        assert said == "leaking" or said.startswith(f"{path} is damaged")


@pytest.mark.parametrize("content", [b"", b"a word of my own\n"])
def test_no_id_is_hashed_with_a_damaged_key(study, content):
    (study.manifests / "secret.key").write_bytes(content)
    before = study.contents()
    with pytest.raises(BusdataError, match=r"secret\.key is damaged"):
        study.call("audit")
    assert study.contents() == before


@pytest.mark.parametrize("exported", [True, False])
def test_a_lost_key_is_named_and_not_remade(study, exported):
    if not exported:
        shutil.rmtree(study.manifests / "renamed")
    Store(study.manifests).key_file.unlink()
    before = study.contents()
    for work in (lambda: study.call("audit", study.root / "ward"), *map(study.command, ("split", "leaks", "export"))):
        with pytest.raises(BusdataError, match=r"secret\.key is missing.*--new-key"):
            work()
    found = study.call("status")
    assert [one.name for one in found.artefacts if one.state == "damaged"] == ["ward", "key"]
    assert not found.ok and study.contents() == before


def test_a_new_key_still_finds_a_leak_and_leaves_its_splits_current(study):
    store = Store(study.manifests)
    with pytest.raises(BusdataError, match="never replaced"):
        study.call("ingest", study.root / "open", new_key=True)
    store.key_file.unlink()
    study.call("ingest", study.root / "open", new_key=True)
    assert verdict(study, "patient") == "leaking"
    assert {one.state for one in study.call("status").artefacts if one.kind == "split"} == {"current"}
    assert study.command("export")()


def test_a_flipped_bit_in_the_decisions_never_drops_one_in_silence(study, ends):
    for random in seeded(2, "decisions"):
        study.reset()
        damage(study, "decisions.csv", random)
        said = verdict(study, "confirmed")
        ends["applied" if said == "leaking" else "named"] += 1
        assert said == "leaking" or "decisions.csv" in said


def test_no_flipped_bit_brings_an_undone_rejection_back(tmp_path):
    mentions = Reference("d/a.png"), Reference("d/b.png")
    sound = write_decisions([Decision("reject", mentions, undone=True)])
    for at, bit in product(range(len(sound)), range(8)):
        (tmp_path / "decisions.csv").write_bytes(sound[:at] + bytes([sound[at] ^ 1 << bit]) + sound[at + 1 :])
        with suppress(BusdataError):
            assert all(one.undone for one in read_decisions(tmp_path / "decisions.csv"))


def test_a_cache_with_a_damaged_schema_is_rebuilt(study):
    (path,) = study.manifests.glob("cache/*.sqlite")
    edit(path, b"tableentries", b"table\xe5ntries")
    assert verdict(study, "copy") == "leaking"


def test_a_damaged_cache_changes_no_result(study, ends):
    sound = study.contents()
    for random in seeded(1, "cache"):
        study.reset()
        (path,) = study.manifests.glob("cache/*.sqlite")
        data = bytearray(path.read_bytes())
        for at in random.sample([at for at, byte in enumerate(data) if byte], random.choice([1, 3, 30])):
            data[at] ^= 1 << random.randrange(8)
        path.write_bytes(data)
        (study.manifests / "pairs.parquet").unlink()
        study.call("audit")
        assert study.contents() == sound
        ends["same"] += 1


@pytest.mark.parametrize("change", ["remove", "flip", "cut", "replace"])
def test_a_changed_source_file_is_named_and_not_exported(study, change, ends):
    for random in seeded(1, change):
        study.reset()
        path = study.root / random.choice(["open/001.png", "open/001_mask.png", "ward/2.dcm", "ward/2_mask.png"])
        data = path.read_bytes()
        if change == "remove":
            path.unlink()
        elif change == "replace":
            save(path.with_name("other.png"), phantom(9).mask if "mask" in path.name else phantom(9).image).replace(
                path
            )
        else:
            middle = len(data) // 2
            path.write_bytes(data[:middle] + (flip_bit(data[middle:-20], random) + data[-20:]) * (change == "flip"))
        found = study.call("verify")
        assert not found.ok and path.stem.removesuffix("_mask") in "".join(one.detail for one in found.artefacts)
        with pytest.raises(BusdataError, match="The split main is stale"):
            study.command("export")()
        ends["named"] += 1


def test_a_moved_study_is_whole(study, tmp_path):
    study.command("export")()
    moved = Study(shutil.move(study.root, tmp_path / "é moved"))
    exported = {name: data for name, data in moved.contents().items() if name.startswith("out/")}
    shutil.rmtree(moved.root / "out")
    moved.command("export")()
    assert exported.items() <= moved.contents().items() and verdict(moved, "patient") == "leaking"
    assert {one.state for one in moved.call("verify").artefacts} == {"current"}
