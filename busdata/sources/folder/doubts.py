"""The questions about one dataset's patients, in words, with the options that give each answer."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from busdata.findings import Finding
from busdata.names import basename, loose_id
from busdata.sources.folder.evidence import Suspect, files_by_id
from busdata.sources.folder.inference import Inferrer, Proposal, read_ids
from busdata.sources.folder.judging import find_groupings
from busdata.sources.folder.pattern import ANYTHING, pattern, tell_patients, unfit_files
from busdata.sources.folder.tables import Join
from busdata.sources.record import Choice, Doubt
from busdata.wording import counted

_SHOWN = 3
_KINDS_OF_ID = {
    "PatientID": "the PatientID",
    "StudyInstanceUID": "the StudyInstanceUID",
    "PatientName": "one name and birth date",
    "case": "the case",
    "table": "the table's patient",
}


def about_grouping(
    offered: Sequence[Proposal], bound: Sequence[str], paths: Mapping[str, str], suspects: Sequence[Suspect], join: Join
) -> Doubt:
    """The paths group files that nothing else joins, or one id is on nearly all of them. `bound` are beyond doubt."""
    groupings = [proposal.ids for proposal in offered]
    choices = [_choice(proposal, bound, paths) for proposal in offered if proposal.patterns]
    if not suspects:
        choices.append(_no_more(bound, paths))
        return Doubt(_grouping_question(groupings[0]), tuple(choices), tuple(groupings))
    suspect = suspects[0]
    kind = _KINDS_OF_ID[suspect.kind]
    apart = f", though other evidence tells {suspect.patients:,} patients apart" if suspect.patients else ""
    text = f"{counted(len(suspect.files), 'file')} have {kind} in common{apart}. Are they one patient's?"
    if suspect.kind == "PatientName" and not bound:
        choices.append(Choice("No: the name is a dummy, and the PatientIDs are right.", _column("PatientID")))
    else:
        rest = _no_more(bound, paths)
        options = {**rest.options, **_column("")} if bound and not suspect.patients else rest.options
        choices.append(Choice(f"No: {_named(suspect)} is a dummy. {rest.meaning}", options))
    choices.append(Choice(f"Yes: {_named(suspect)} is one patient's.", _column(suspect.column(join))))
    return Doubt(text, tuple(choices), (*groupings, *(dict.fromkeys(one.files, one.value) for one in suspects)))


def about_unfit(unfit: Sequence[str], stated: Sequence[str], paths: Mapping[str, str]) -> Doubt:
    """The user's patterns leave files whose patient nothing else gives."""
    own = {file: paths[file] for file in unfit}
    inference = Inferrer(own, (), (), (), ()).infer(find_groupings(list(own.values())))
    proposals = [*inference.bound, *inference.offered, *filter(None, [inference.possible])]
    choices = [_choice(proposal, stated, paths, shown=own) for proposal in proposals if proposal.patterns]
    choices.append(Choice("Their names tell nothing of their patients.", {"pattern": [*stated, ANYTHING]}))
    text = f"{as_options(stated)} does not fit {counted(len(unfit), 'file')}: {some(unfit)}. Whose are they?"
    return Doubt(text, tuple(choices))


def about_overlooked(proposal: Proposal, stated: Sequence[str], paths: Mapping[str, str]) -> Doubt:
    """Paths have ids such as P07, of which the user has said nothing so far."""
    said = as_options(stated) or "--no-patients"
    text = f"Some paths name a patient{_example(proposal.ids)}, but {said} leaves her files apart. Are they hers?"
    others = [text for text in stated if text != ANYTHING]
    choices = [_choice(proposal, others, paths)] if proposal.patterns else []
    if not stated:
        choices.append(_no_more((), paths))
    else:
        kept = stated if tell_patients(stated) else [*stated, ANYTHING]
        choices.append(Choice("The paths say no more than this pattern does.", {"pattern": list(kept)}))
    return Doubt(text, tuple(choices), (proposal.ids,))


def about_lookalikes(groups: Sequence[Sequence[str]], join: Join) -> Doubt:
    first, last = (basename(join.facts[file].origins["patient"]) for file in (groups[0][0], groups[0][-1]))
    text = (
        f"Some patient ids differ only by leading zeros or by a word such as P, as in {first} and {last}. "
        "Are they the same patients?"
    )
    choices = (
        Choice("Yes: 007, 7 and P7 are one patient.", {"exact_ids": False}),
        Choice("No: 007, 7 and P7 are three patients.", {"exact_ids": True}),
    )
    return Doubt(text, choices, ({file: files[0] for files in groups for file in files},))


def dummy_finding(suspect: Suspect, join: Join) -> Finding:
    shared = _named(suspect) if suspect.is_dummy else f"{_KINDS_OF_ID[suspect.kind]} in common"
    whose = f" of {suspect.patients:,} patients" if suspect.patients else ""
    message = (
        f"{counted(len(suspect.files), 'file')}{whose} have {shared}, so it is not taken for a patient's. "
        f"If they are one patient's, run busdata ingest with --column patient={shlex.quote(suspect.column(join))}."
    )
    return Finding("dummy-id", message, suspect.files[0])


def unfit_finding(unfit: Sequence[str], patterns: Sequence[str]) -> Finding:
    message = f"{as_options(patterns)} does not fit {counted(len(unfit), 'file')}: {some(unfit)}."
    return Finding("unfit-path", f"{message} Rename each, or add a --pattern that fits.", unfit[0])


def as_options(patterns: Iterable[str]) -> str:
    return " ".join(f"--pattern {shlex.quote(text)}" for text in patterns)


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN:,} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more


def _named(suspect: Suspect) -> str:
    kind = _KINDS_OF_ID[suspect.kind]
    return kind if suspect.kind == "PatientName" else f"{kind} '{suspect.value}'"


def _column(header: str) -> dict[str, object]:
    return {"column": {"patient": header}}


def _grouping_question(ids: Mapping[str, str]) -> str:
    return (
        f"Some paths share a name or a number{_example(ids)}. Are such files one patient's, one clip's or copies of "
        "one image? If no answer fits, write your own --pattern, or give a --table of images and patients."
    )


def _example(ids: Mapping[str, str]) -> str:
    alike = next((files for files in files_by_id(ids).values() if len(files) > 1), None)
    return f", as {alike[0]} and {alike[1]} do" if alike else ""


def _choice(
    proposal: Proposal, bound: Sequence[str], paths: Mapping[str, str], shown: Mapping[str, str] | None = None
) -> Choice:
    written = read_ids(proposal.patterns, shown or paths, proposal.meaning)
    groups = list(files_by_id({file: loose_id(one) for file, one in written.items()}).values())
    groups.sort(key=lambda files: len(files) == 1)
    examples = [f"{written[files[0]]} ({counted(len(files), 'file')})" for files in groups]
    if proposal.meaning == "patient":
        found = counted(len(groups), "patient")
    else:
        found = counted(len(groups), "clip, or image with its copies", "clips, or images with their copies")
    patterns = list(dict.fromkeys([*proposal.patterns, *bound]))
    if len(written) < len(paths):
        patterns = _fitting_all(patterns, paths)
    return Choice(f"They name {found}: {some(examples)}.", {"pattern": patterns})


def _no_more(bound: Sequence[str], paths: Mapping[str, str]) -> Choice:
    if any({"patient", "series"}.intersection(pattern(text).fields) for text in bound):
        return Choice("The paths say no more than this pattern does.", {"pattern": _fitting_all(bound, paths)})
    options = {"pattern": [*bound, ANYTHING]} if bound else {"no_patients": True}
    return Choice("The paths say nothing of patients.", options)


def _fitting_all(patterns: Sequence[str], paths: Mapping[str, str]) -> list[str]:
    """So that an answer raises no question about the files that it leaves."""
    return [*patterns, ANYTHING] if unfit_files(patterns, paths) else [*patterns]
