import shutil

import pytest

from tests.faults.trials import failing_at, files_limited_to, killed_after, killed_at, run, seeded, start

WRITING = ["ingest", "audit", "split", "leaks", "prior", "export", "verify"]


def is_hidden(name):
    return any(part.startswith(".") for part in name.split("/"))


def exported(contents):
    return {name for name in contents if name.startswith("out/")}


def faults(whole, random):
    """A kill, and a full disk."""
    return [
        random.choice([killed_at(random.randint(1, whole.steps)), killed_after(random.uniform(0.01, 1) * whole.cpu)]),
        random.choice([failing_at(random.randint(1, whole.steps)), files_limited_to(int(2 ** random.uniform(6, 18)))]),
    ]


@pytest.mark.parametrize("command", WRITING)
def test_a_kill_or_a_full_disk_leaves_each_file_old_or_new_and_the_work_resumes(study, command, ends):
    old, whole, new = study.contents(), run(study.command(command)), study.contents()
    assert whole.end == "done" and (new == old) == (command == "verify")
    for fault in (fault for random in seeded(1, command) for fault in faults(whole, random)):
        study.reset()
        outcome, left = run(study.command(command), fault), study.contents()
        ends[outcome.end] += 1
        assert outcome.end != "refused" or outcome.value.startswith("Cannot write")
        assert old.keys() <= left.keys() and exported(left) in (set(), exported(new))
        assert not [name for name in left if not is_hidden(name) and left[name] not in (old.get(name), new[name])]
        assert outcome.end != "done" or new.items() <= left.items()
        shutil.rmtree(study.root / "out", ignore_errors=True)
        study.command(command)()
        assert study.contents() == new


def test_a_first_audit_resumes_wherever_it_was_killed(study, ends):
    def first():
        return len(study.call("audit", study.root / "ward").groups["split_group"].unique())

    shutil.rmtree(study.manifests)
    whole, names = run(first), study.contents().keys()
    for random in seeded(1, "first"):
        shutil.rmtree(study.manifests)
        ends[run(first, killed_at(random.randint(1, whole.steps))).end] += 1
        assert first() == 2 and study.contents().keys() == names


@pytest.mark.parametrize("command", ["split", "export"])
def test_leftovers_under_other_names_do_not_pile_up(study, command):
    def work(name):
        if command == "split":
            return lambda: bool(study.call("split", name, folds=2))
        return lambda: bool(study.call("export", "csv", split="main", out=study.root / name))

    before, steps = study.contents(), run(work("a")).steps
    late = next(step for step in range(steps, 0, -1) if leaves_litter(study, before, work(f"b{step}"), step))
    assert run(work("c"), killed_at(late)).end == "killed"
    work("d")()
    assert not litter(study, before)


def leaves_litter(study, before, work, step):
    run(work, killed_at(step))
    return litter(study, before)


def litter(study, before):
    return set(filter(is_hidden, study.contents().keys() - before.keys()))


def test_commands_at_once_give_what_they_give_in_turn(study, ends):
    for random in seeded(1, "at once"):
        study.reset()
        chosen = random.sample([*WRITING, "status"], 3)
        outcomes = [finish() for finish in [start(study.command(command)) for command in chosen]]
        ends.update(outcome.end for outcome in outcomes)
        assert [outcome.end for outcome in outcomes] == ["done"] * 3, (chosen, outcomes)
        assert study.call("status").ok and not study.is_clean("copy")


def test_of_two_rivals_for_one_name_one_is_refused(study):
    splits = [lambda folds=folds: study.call("split", "rival", folds=folds).fingerprint for folds in (2, 3)]
    for rivals, message in ((splits, "already named rival"), ([study.command("export")] * 2, "already exists")):
        winner, loser = sorted(finish() for finish in list(map(start, rivals)))
        assert (winner.end, loser.end) == ("done", "refused") and message in loser.value
        assert winner.value is True or winner.value in study.call("status").artefacts[-2].detail
