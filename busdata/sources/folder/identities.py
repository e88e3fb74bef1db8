"""Join all the ids of each file, and say what its patient and its series are called."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from busdata.names import loose_id
from busdata.sources.folder.evidence import (
    IdKind,
    Ids,
    joined,
    kept_apart,
)
from busdata.sources.folder.inference import as_keys, first_ids, ids_by_pattern, read_ids
from busdata.sources.folder.pattern import pattern

_OWN_IDS: tuple[IdKind, ...] = ("table", "case", "PatientID")  # by which users know a patient, likeliest first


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


def identify(
    images: Collection[str],
    stated: Mapping[IdKind, Ids],
    keys: Mapping[IdKind, Ids],
    patterns: Sequence[str],
    paths: Mapping[str, str],
    is_stated: bool,
) -> dict[str, Identity]:
    """Every id binds. A patient is called by the first kind of id that all her files agree on."""
    by_pattern = ids_by_pattern(patterns, paths, "patient", not is_stated)
    in_paths = first_ids(by_pattern)
    all_keys = kept_apart([keys["table"], *as_keys(by_pattern), keys["PatientID"], keys["case"]])
    all_keys.append(_with_words_before(patterns, paths, in_paths))
    spellings = [stated["table"], stated["PatientID"], stated["case"], in_paths]
    group_of = joined(images, all_keys, pooled=True)
    holder = {key: group_of[file] for ids in all_keys for file, key in ids.items() if file in group_of}
    members = defaultdict(list)
    for image, group in group_of.items():
        members[group].append(image)
    identities = {image: Identity() for image in images}
    for group, files in members.items():
        written = [[ids[file] for file in files if file in ids] for ids in spellings]
        agreed = (found for found in written if len({loose_id(one) for one in set(found)}) == 1)
        name = patient = next(agreed, next(filter(None, written)))[0]
        if holder.setdefault(name, group) != group:  # that id is another patient's, by another numbering
            patient = next(ids[files[0]] for ids in all_keys if files[0] in ids)
        inferred = not is_stated and not any(written[:-1])
        for file in files:
            own_id = next((stated[kind][file] for kind in _OWN_IDS if file in stated[kind]), name)
            own_keys = dict.fromkeys(ids[file] for ids in all_keys if file in ids)
            identities[file] = Identity(patient, own_id, patient_keys=tuple(own_keys), inferred=inferred)
    series = read_ids(patterns, paths, "series", not is_stated)
    spelt: dict[str, str] = {}
    for image, identity in identities.items():
        identity.hospital_id = stated["PatientID"].get(image)
        identity.study = stated["StudyInstanceUID"].get(image)
        identity.person = stated["PatientName"].get(image)
        if image in series:
            identity.series = spelt.setdefault(loose_id(series[image]), series[image])
    return identities


def _with_words_before(patterns: Sequence[str], paths: Mapping[str, str], in_paths: Ids) -> Ids:
    """The ids as a table or a header may have them, where a pattern takes 0001 for the id in US0001_2."""
    keys: Ids = {}
    for text in patterns:
        if pattern(text).fields.count("patient") == 1:
            for file, one in in_paths.items():
                word = pattern(text).word_before_patient(paths[file]) if one.isdigit() else ""
                if word:
                    keys.setdefault(file, loose_id(word + one))
    return keys
