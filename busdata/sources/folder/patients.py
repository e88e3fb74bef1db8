"""Who each file's patient is. Tables, headers and paths add up, and whatever stays in doubt becomes a question."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.media.dicom_header import Header
from busdata.names import PATIENT_WORDS, bare, exact_id, loose_id
from busdata.sources.contents import exported_files
from busdata.sources.folder import doubts
from busdata.sources.folder.evidence import (
    IdKind,
    Ids,
    Suspect,
    files_by_id,
    find_suspects,
    lookalikes,
    stated_ids,
)
from busdata.sources.folder.groupings import Certainty, Grouping
from busdata.sources.folder.identities import Identity, identify
from busdata.sources.folder.inference import Inference, Inferrer, Proposal, keys_by_pattern, read_ids
from busdata.sources.folder.judging import find_groupings
from busdata.sources.folder.pattern import ANYTHING, pattern, tell_patients, unfit_files
from busdata.sources.folder.series import FileSeries
from busdata.sources.folder.tables import Join
from busdata.sources.labels import MOST_CLASSES
from busdata.sources.record import Options, PatientRule, series_key
from busdata.sources.table import compact
from busdata.sources.tree import Tree

_AFTER_PATIENT_WORD = re.compile(rf"(?i)(?:{'|'.join(sorted(PATIENT_WORDS))})[\W_]{{0,2}}0*(\d+)")


@dataclass
class Patients:
    identities: dict[str, Identity]
    rule: PatientRule
    findings: list[Finding]


def full_path(tree: Tree, image: str) -> str:
    """As a pattern sees it: from the dataset's own folder, and without its extension."""
    return f"{tree.name}/{bare(image)}"


def read_stated(tree: Tree, images: Collection[str], patterns: Sequence[str]) -> dict[str, dict[str, str]]:
    """The fields that the user's patterns give, for each image that any of them fits."""
    paths = {image: full_path(tree, image) for image in images} if patterns else {}
    fields: dict[str, dict[str, str]] = {}
    for text in patterns:
        for image, found in pattern(text).read_all(paths).items():
            fields[image] = found | fields.get(image, {})
    if patterns and images and not fields:
        raise BusdataError(
            f"The pattern '{patterns[0]}' fits no image in {tree.root}, such as {next(iter(images))}. It is matched "
            "against the end of the path without its extension, and {} stands for any text within one name."
        )
    return fields


def find_patients(
    tree: Tree,
    options: Options,
    images: Collection[str],
    headers: Mapping[str, Header],
    series: Sequence[FileSeries],
    join: Join,
) -> Patients:
    """Gather the evidence, set dummies aside, read the paths, and ask about the rest.

    `series` are those in several files that are beyond doubt. Each is one unit, as a still or a video is.
    """
    exported = exported_files(tree)  # their names are made up, and tell no more than the export's table does
    paths = {image: full_path(tree, image) for image in images if image not in exported}
    units, first_frames = _units(paths, series)
    given = list(options.patterns or ())
    is_stated = tell_patients(options.patterns) or any("series" in pattern(text).fields for text in given)
    patterns = given if is_stated else list(options.inferred)
    groupings = [] if is_stated else find_groupings(list(units.values()), first_frames)

    stated = stated_ids({image: headers[image] for image in images if image in headers}, join)
    surest = _surest_ids(read_ids(patterns, units, "patient", not is_stated), groupings, units)
    suspects = _set_suspects_aside(stated, units, surest, groupings, options, join)
    alike = [] if options.exact_ids is False else lookalikes(stated["table"] | stated["case"], join)
    keys = _keys(stated, exact=set().union(*alike))

    inferrer = _inferrer(units, patterns, is_stated, keys, join, options)
    inference = inferrer.infer(groupings) if groupings else Inference()
    for proposal in inference.bound:
        if not _is_read_already(proposal, patterns, units):
            patterns += [text for text in proposal.patterns if text not in patterns]
    identities = identify(images, stated, keys, patterns, paths, is_stated)
    in_force = patterns if is_stated else [*patterns, *given]

    questions, findings = list(join.doubts), []
    unanswered = []
    for suspect in suspects:
        if suspect.is_dummy or _has_answered(options, stated, suspect):
            findings.append(doubts.dummy_finding(suspect, join))
        else:
            unanswered.append(suspect)
    if unanswered or inference.offered:
        questions.append(doubts.about_grouping(inference.offered, in_force, paths, unanswered, join))
    if alike and options.exact_ids is None:
        questions.append(doubts.about_lookalikes(alike, join))

    if is_stated:
        overlooked = inferrer.overlooked(find_groupings(_with_other_ids(units, surest), first_frames))
        is_overruled = bool(overlooked) and options.overrules
        rule = PatientRule(inferred=(ANYTHING,) if is_overruled else ())
        if overlooked and not is_overruled:
            questions.append(doubts.about_overlooked(overlooked[0], given, paths))
    else:
        rule = _inferred_rule(patterns, given, inference.possible)
        is_read = {image for image, identity in identities.items() if identity.patient or identity.series}
        unread = [image for image in paths if image not in is_read] if patterns else []
        if unread:
            findings.append(doubts.unfit_finding(unread, patterns))

    unfit = unfit_files(given, paths) if given else []
    unknown = [image for image in unfit if not identities[image].patient]
    if is_stated and unknown:
        questions.append(doubts.about_unfit(unknown, given, paths))
    elif unfit:
        findings.append(doubts.unfit_finding(unfit, given))
    return Patients(identities, replace(rule, doubts=tuple(questions)), findings)


def _units(paths: Mapping[str, str], series: Sequence[FileSeries]) -> tuple[dict[str, str], set[str]]:
    """The paths without those of a series' later frames, and the paths of its first ones."""
    units, first_frames = dict(paths), set()
    for one in series:
        first, *later = one.frames
        if first in paths:
            first_frames.add(paths[first])
        for frame in later:
            units.pop(frame, None)
    return units, first_frames


def _is_read_already(proposal: Proposal, patterns: Sequence[str], units: Mapping[str, str]) -> bool:
    known = keys_by_pattern(patterns, units, proposal.meaning, is_inferred=True)
    return any(proposal.ids.items() <= keys.items() for keys in known)


def _with_other_ids(units: Mapping[str, str], read: Ids) -> list[str]:
    """The paths that may have an id such as P07, unless each has only the one that is `read`.

    It spares taking the paths apart once the user has said what they mean.
    """
    numbers = {unit: set(_AFTER_PATIENT_WORD.findall(path)) for unit, path in units.items()}
    if all(found <= {read.get(unit)} for unit, found in numbers.items()):
        return []
    return [units[unit] for unit, found in numbers.items() if found]


def _inferred_rule(patterns: Sequence[str], given: Sequence[str], possible: Proposal | None) -> PatientRule:
    if possible is None:
        return PatientRule(tuple(patterns))
    keys = possible.ids
    if possible.meaning == "series":
        keys = {file: series_key(one) for file, one in keys.items()}
    all_patterns = (*possible.patterns, *patterns, *given)
    return PatientRule(tuple(patterns), possible_patterns=all_patterns, possible_keys=keys)


def _surest_ids(ids: Ids, groupings: Sequence[Grouping], units: Mapping[str, str]) -> Ids:
    """The patients in the paths, before anything else is heard. `ids` are those that patterns give already."""
    if ids:
        return {unit: loose_id(one) for unit, one in ids.items()}
    for grouping in groupings:
        if grouping.certainty > Certainty.CLIP and grouping.meaning == "patient":
            return {unit: grouping.ids[path] for unit, path in units.items() if path in grouping.ids}
    return {}


def _set_suspects_aside(
    stated: dict[IdKind, Ids],
    units: Collection[str],
    in_paths: Ids,
    groupings: Sequence[Grouping],
    options: Options,
    join: Join,
) -> list[Suspect]:
    """Take the values that may be dummies out of `stated`, unless the user has vouched for them."""
    has_groups = any(one.repeats and one.raises_doubt and one.joins_patients for one in groupings)
    vouched = options.columns.get("patient", "")
    believed = next((ids for kind, ids in stated.items() if compact(kind) == compact(vouched)), None)
    found = find_suspects(units, stated, believed or in_paths, may_be_several=has_groups or len(units) > MOST_CLASSES)
    suspects = [suspect for suspect in found if compact(suspect.column(join)) != compact(vouched)]
    for suspect in suspects:
        if suspect.kind == "case":  # it counts each patient's lesions, so no value of it is a patient
            stated["case"] = {}
        else:
            stated[suspect.kind] = {file: one for file, one in stated[suspect.kind].items() if one != suspect.value}
    return suspects


def _has_answered(options: Options, stated: Mapping[IdKind, Ids], suspect: Suspect) -> bool:
    """Whether the user has said who the patients are, in a way that rules the suspect value out."""
    is_contradicted = suspect.patients > 1 and (tell_patients(options.patterns) or bool(stated["table"]))
    return is_contradicted or options.patterns == () or "patient" in options.columns


def _keys(stated: Mapping[IdKind, Ids], exact: Collection[str]) -> dict[IdKind, Ids]:
    """The ids in the spelling by which they are compared. In a table, those of the `exact` files keep their zeros."""
    keys = {kind: dict(ids) for kind, ids in stated.items()}
    for kind in ("table", "case", "PatientID"):
        for one, files in files_by_id(stated[kind]).items():
            keeps_zeros = kind != "PatientID" and files[0] in exact
            keys[kind] |= dict.fromkeys(files, f"exactly {exact_id(one)}" if keeps_zeros else loose_id(one))
    return keys


def _inferrer(
    units: Mapping[str, str],
    patterns: Sequence[str],
    is_stated: bool,
    keys: Mapping[IdKind, Ids],
    join: Join,
    options: Options,
) -> Inferrer:
    patients = [keys["table"], keys["case"], keys["PatientID"], keys["PatientName"]]
    stated = {unit for ids in patients for unit in ids}
    in_tables = {unit: facts.values["series"] for unit, facts in join.facts.items() if "series" in facts.values}
    patients += keys_by_pattern(patterns, units, "patient", not is_stated)
    series = [keys["StudyInstanceUID"], in_tables, *keys_by_pattern(patterns, units, "series", not is_stated)]
    settled = stated if options.columns.get("patient") else keys["table"]
    return Inferrer(units, patients, series, stated, settled)
