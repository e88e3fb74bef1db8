"""Who each file's patient is. Tables, headers and paths add up, and whatever stays in doubt becomes a question."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.media.dicom_header import Header
from busdata.names import bare, exact_id, loose_id
from busdata.sources.exported import exported_files
from busdata.sources.folder import doubts
from busdata.sources.folder.evidence import (
    Ids,
    Suspect,
    Witness,
    files_by_id,
    find_suspects,
    joined,
    lookalikes,
    stated_ids,
)
from busdata.sources.folder.facts import Join
from busdata.sources.folder.groupings import Certainty, Grouping, Meaning, find_groupings
from busdata.sources.folder.inference import Inference, Inferrer, Proposal, read_ids
from busdata.sources.folder.pattern import pattern, unfit_files
from busdata.sources.folder.sweeps import Sweep
from busdata.sources.labels import MOST_CLASSES
from busdata.sources.record import Doubt, Options, PatientRule, series_key
from busdata.sources.tree import Tree

_OWN_IDS: tuple[Witness, ...] = ("table", "case", "PatientID")  # by which users know a patient, likeliest first


@dataclass
class Identity:
    """The fields of a record that say whose it is."""

    patient: str | None = None
    written_id: str | None = None
    series: str | None = None
    patient_keys: tuple[str, ...] = ()
    hospital_id: str | None = None
    study: str | None = None
    person: str | None = None
    inferred: bool = False


@dataclass
class Patients:
    identities: dict[str, Identity]
    rule: PatientRule
    findings: list[Finding] = field(default_factory=list)


def full_path(tree: Tree, image: str) -> str:
    """As a pattern sees it: from the dataset's own folder, and without its extension."""
    return f"{tree.name}/{bare(image)}"


def read_stated(tree: Tree, images: Collection[str], patterns: Sequence[str]) -> dict[str, dict[str, str]]:
    """The fields that the user's patterns give, for each image that any of them fits."""
    fields: dict[str, dict[str, str]] = {}
    for text in patterns:
        read = pattern(text).read
        for image in images:
            if (found := read(full_path(tree, image))) is not None:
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
    sweeps: Sequence[Sweep],
    join: Join,
) -> Patients:
    """`sweeps` are the series in several files that are beyond doubt."""
    exported = exported_files(tree)  # their names are made up, and tell no more than the export's table does
    paths = {image: full_path(tree, image) for image in images if image not in exported}
    firsts = {next(iter(sweep.frames)) for sweep in sweeps}
    later = {frame for sweep in sweeps for frame in sweep.frames} - firsts
    takes = {image: path for image, path in paths.items() if image not in later}
    is_stated = options.patterns is not None
    patterns = options.inferred if options.patterns is None else options.patterns
    groupings = (
        [] if is_stated else find_groupings(list(takes.values()), {takes[one] for one in firsts if one in takes})
    )

    stated = stated_ids({image: headers[image] for image in images if image in headers}, join)
    suspects = _set_suspects_aside(stated, takes, _surest_ids(patterns, groupings, takes), groupings, options)
    in_doubt = [suspect for suspect in suspects if not (suspect.is_dummy or _has_answered(options, stated, suspect))]
    alike = lookalikes(stated["table"] | stated["case"], join) if options.exact_ids is not False else []
    keys = _keys(stated, {file for files in alike for file in files})

    inference = _infer(takes, groupings, patterns, keys, join, options)
    patterns = (
        *patterns,
        *(text for proposal in inference.bound for text in proposal.patterns if text not in patterns),
    )
    identities = _identify(images, stated, keys, patterns, paths, is_stated)

    unfit = unfit_files(patterns, paths) if patterns else []
    unplaced = [image for image in unfit if not identities[image].patient]
    found: list[Doubt] = list(join.doubts)
    if in_doubt or inference.offered:
        found.append(doubts.about_grouping(inference.offered, patterns, takes, in_doubt))
    if is_stated and unplaced:
        found.append(doubts.about_unfit(unplaced, patterns, paths))
    if alike and options.exact_ids is None:
        found.append(doubts.about_lookalikes(alike, join))
    findings = [doubts.dummy_finding(suspect) for suspect in suspects if suspect not in in_doubt]
    if named := unfit if is_stated else unplaced:
        findings.append(doubts.unfit_finding(named, patterns))
    possible = inference.possible
    rule = PatientRule(
        inferred=() if is_stated else patterns,
        doubts=tuple(found),
        possible_patterns=possible.patterns if possible else (),
        possible_keys=_possible_keys(possible) if possible else {},
    )
    return Patients(identities, rule, findings)


def _possible_keys(possible: Proposal) -> Ids:
    return (
        possible.ids if possible.meaning == "patient" else {file: series_key(one) for file, one in possible.ids.items()}
    )


def _surest_ids(patterns: Sequence[str], groupings: Sequence[Grouping], takes: Mapping[str, str]) -> Ids:
    """The patients in the paths, before anything else is heard."""
    if ids := read_ids(patterns, takes, "patient"):
        return {take: loose_id(one) for take, one in ids.items()}
    for grouping in groupings:
        if grouping.certainty > Certainty.CLIP and grouping.meaning == "patient":
            return {take: grouping.ids[path] for take, path in takes.items() if path in grouping.ids}
    return {}


def _set_suspects_aside(
    stated: dict[Witness, Ids], takes: Collection[str], in_paths: Ids, groupings: Sequence[Grouping], options: Options
) -> list[Suspect]:
    """Take the values that may be dummies out of `stated`, unless the user has vouched for them."""
    has_groups = any(one.repeats and one.raises_doubt and one.joins_patients for one in groupings)
    vouched = options.columns.get("patient", "").casefold()
    believed = (ids for witness, ids in stated.items() if witness.casefold() == vouched)
    if trusted := next(believed, None):
        in_paths = trusted
    found = find_suspects(takes, stated, in_paths, may_be_several=has_groups or len(takes) > MOST_CLASSES)
    suspects = [suspect for suspect in found if suspect.witness.casefold() != vouched]
    for suspect in suspects:
        ids = stated[suspect.witness].items()
        stated[suspect.witness] = {file: one for file, one in ids if one != suspect.value and suspect.witness != "case"}
    return suspects


def _has_answered(options: Options, stated: Mapping[Witness, Ids], suspect: Suspect) -> bool:
    """Whether the user has said who the patients are, in a way that rules the suspect value out."""
    is_contradicted = suspect.patients > 1 and bool(options.patterns or stated["table"])
    return is_contradicted or options.patterns == () or "patient" in options.columns


def _keys(stated: Mapping[Witness, Ids], exact: Collection[str]) -> dict[Witness, Ids]:
    """The ids in the spelling by which they are compared. In a table, those of the `exact` files keep their zeros."""
    keys = {witness: dict(ids) for witness, ids in stated.items()}
    for witness in ("table", "case", "PatientID"):
        for one, files in files_by_id(stated[witness]).items():
            keeps_zeros = witness != "PatientID" and files[0] in exact
            keys[witness] |= dict.fromkeys(files, f"exactly {exact_id(one)}" if keeps_zeros else loose_id(one))
    return keys


def _infer(
    takes: Mapping[str, str],
    groupings: Sequence[Grouping],
    patterns: Sequence[str],
    keys: Mapping[Witness, Ids],
    join: Join,
    options: Options,
) -> Inference:
    if not groupings:
        return Inference()
    patients = [keys["table"], keys["case"], keys["PatientID"], keys["PatientName"]]
    stated = {take for ids in patients for take in ids}
    in_tables = {take: facts.values["series"] for take, facts in join.facts.items() if "series" in facts.values}
    patients += _each_pattern(patterns, takes, "patient")
    series = [keys["StudyInstanceUID"], in_tables, *_each_pattern(patterns, takes, "series")]
    settled = stated if options.columns.get("patient") else keys["table"]
    return Inferrer(takes, patients, series, stated, settled).infer(groupings)


def _each_pattern(patterns: Sequence[str], paths: Mapping[str, str], meaning: Meaning) -> list[Ids]:
    all_ids = (read_ids([text], paths, meaning) for text in patterns)
    return [{file: loose_id(one) for file, one in ids.items()} for ids in all_ids if ids]


def _identify(
    images: Collection[str],
    stated: Mapping[Witness, Ids],
    keys: Mapping[Witness, Ids],
    patterns: Sequence[str],
    paths: Mapping[str, str],
    is_stated: bool,
) -> dict[str, Identity]:
    """Every id binds. A patient is called by the first kind of id that all her files agree on."""
    in_paths = read_ids(patterns, paths, "patient")
    path_keys = _each_pattern(patterns, paths, "patient")
    all_keys = _kept_apart([keys["table"], *path_keys, keys["PatientID"], keys["case"]])
    spellings = [stated["table"], stated["PatientID"], stated["case"], in_paths]
    members = defaultdict(list)
    for image, group in joined(images, all_keys).items():
        members[group].append(image)
    identities = {image: Identity() for image in images}
    for files in members.values():
        written = [[ids[file] for file in files if file in ids] for ids in spellings]
        agreed = (found for found in written if len({loose_id(one) for one in set(found)}) == 1)
        patient = next(agreed, next(filter(None, written)))[0]
        inferred = not is_stated and not any(written[:-1])
        for file in files:
            own_id = next((stated[witness][file] for witness in _OWN_IDS if file in stated[witness]), patient)
            own_keys = dict.fromkeys(ids[file] for ids in all_keys if file in ids)
            identities[file] = Identity(patient, own_id, patient_keys=tuple(own_keys), inferred=inferred)
    series = read_ids(patterns, paths, "series")
    spelt: dict[str, str] = {}
    for image, identity in identities.items():
        identity.hospital_id = stated["PatientID"].get(image)
        identity.study = stated["StudyInstanceUID"].get(image)
        identity.person = stated["PatientName"].get(image)
        if image in series:
            identity.series = spelt.setdefault(loose_id(series[image]), series[image])
    return identities


def _kept_apart(all_keys: Sequence[Ids]) -> list[Ids]:
    """A table's 7 is the folder P07, unless the two number the patients differently."""
    kept: list[Ids] = []
    for number, keys in enumerate(all_keys):
        if any(_disagree(keys, earlier) for earlier in kept):
            keys = {file: f"{number}: {key}" for file, key in keys.items()}
        kept.append(keys)
    return kept


def _disagree(first: Ids, second: Ids) -> bool:
    shared = set(first.values()) & set(second.values())
    return any(key != second.get(file, key) and {key, second[file]} & shared for file, key in first.items())
