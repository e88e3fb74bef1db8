"""Reading somebody's own data: files, then series, masks, tables and drawn shapes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from busdata.errors import BusdataError
from busdata.findings import Finding
from busdata.names import basename, is_picture, words
from busdata.sources.folder.annotations import Drawn, read_drawings
from busdata.sources.folder.contents import Contents, sort_files
from busdata.sources.folder.facts import Facts, Join
from busdata.sources.folder.paths import FRAME_WORDS, side_and_view
from busdata.sources.folder.patients import Patients, find_patients, read_stated
from busdata.sources.folder.records import Known, describe, subjects_of
from busdata.sources.folder.sweeps import Sweep, dicom_sweeps, picture_sweeps
from busdata.sources.folder.unmasked import settle_unmasked
from busdata.sources.folder.volume_masks import pair_segmentations, pair_volumes, set_aside_mask_frames
from busdata.sources.join import join_tables
from busdata.sources.labels import label_in_table, unknown_labels
from busdata.sources.masks import Pairing, pair_masks
from busdata.sources.record import Item, Options, Record
from busdata.sources.tree import Tree
from busdata.wording import counted


def read_own(tree: Tree, options: Options, abus: bool = False) -> Iterator[Item]:
    """In an ABUS study every folder of slices is a series."""
    contents = sort_files(tree)
    pairing, sweeps = _pair(contents, abus)
    named = read_stated(tree, pairing.masks, options.patterns or ())
    subjects = subjects_of(pairing, contents, sweeps, named)
    join = join_tables(tree, options, pairing, subjects, _by_name(sweeps))
    _follow_tables(pairing, join)
    _require_images(tree, pairing, contents)
    sweeps = [sweep for sweep in sweeps if _is_whole(sweep, pairing, join, contents)]
    sure = [sweep for sweep in sweeps if abus or _is_sure(sweep, pairing)]
    patients = find_patients(tree, options, pairing.masks, contents.headers, sure, join)
    sweeps = [sweep for sweep in sweeps if _is_one_series(sweep, patients, abus or _is_sure(sweep, pairing))]
    drawn = read_drawings(tree, list(filter(contents.is_still, pairing.masks)), options.segment, options.labels)
    known = Known(pairing, contents, sweeps, subjects, named, join, patients.identities)
    records = [_with_shapes(record, drawn) for record in describe(tree, known)]
    if options.lesion_free:
        _require_all_paired(pairing, drawn)
    views = (one.path for one in records if one.frame_index is not None or not contents.is_still(one.path))
    inherited = {image for image in views if join.facts.get(image, Facts()).inherited}
    doubtful = {image for image, facts in join.facts.items() if facts.doubtful} | pairing.unused | drawn.unused
    rowless = _rowless(records, join) if options.lesion_free else []
    settled = list(settle_unmasked(records, inherited, doubtful.union(rowless), options.lesion_free))
    yield from settled
    yield from _report_rowless(rowless, join)
    yield patients.rule
    yield from patients.findings
    yield from pairing.findings()
    yield from join.findings
    yield from _missing_rows(records, join)
    yield from unknown_labels(item for item in settled if isinstance(item, Record))
    yield from drawn.findings
    yield from contents.findings


def _pair(contents: Contents, abus: bool) -> tuple[Pairing, list[Sweep]]:
    pairing = pair_masks(contents.images)
    contents.findings += set_aside_mask_frames(pairing, contents)
    headers = {name: header for name, header in contents.headers.items() if name in pairing.masks}
    sweeps = [*dicom_sweeps(headers, abus), *picture_sweeps(filter(is_picture, pairing.masks), abus)]
    pair_volumes(pairing, contents, sweeps)
    pair_segmentations(pairing, contents, sweeps)
    return pairing, sweeps


def _by_name(sweeps: Sequence[Sweep]) -> dict[str, list[str]]:
    """A row that names a folder speaks for every series in it."""
    files: dict[str, list[str]] = defaultdict(list)
    for sweep in sweeps:
        files[sweep.name] += sweep.frames
    return files


def _follow_tables(pairing: Pairing, join: Join) -> None:
    """What a table calls a mask is one, and a doubtful file with a row of its own is an image."""
    named = join.masks
    listed = pairing.guessed.intersection(join.facts) - named
    if not named and not listed:
        return
    by_name = (
        {mask for masks in pairing.masks.values() for mask in masks}
        | set(pairing.orphans)
        | (named - join.facts.keys())
    )
    pairing.masks |= {image: [] for image in listed}
    for image, masks in pairing.masks.items():
        stated = join.facts[image].masks if image in join.facts else []
        masks[:] = set(stated) or [mask for mask in masks if mask not in listed and mask not in named]
    for mask in named - join.facts.keys():
        pairing.masks.pop(mask, None)
    pairing.orphans = sorted(by_name - listed - {mask for masks in pairing.masks.values() for mask in masks})


def _require_images(tree: Tree, pairing: Pairing, contents: Contents) -> None:
    if pairing.masks:
        return
    if pairing.orphans:
        raise BusdataError(
            f"Every image file in {tree.root} is a mask or named like a mask, such as {pairing.orphans[0]}. "
            "Give the folder that holds the images too, or rename these if they are images."
        )
    causes = " ".join(finding.message for finding in contents.findings)
    raise BusdataError(f"{tree.root} holds no image. {causes} Give the folder that holds the images.")


def _is_whole(sweep: Sweep, pairing: Pairing, join: Join, contents: Contents) -> bool:
    """Numbered pictures are no series if a table calls them masks, or tells them apart."""
    first = next(iter(sweep.frames))
    if first in contents.headers or first not in pairing.masks:
        return first in pairing.masks
    stated = [join.facts.get(name, Facts()).values for name in sweep.frames]
    differing = (len({values[key] for values in stated if key in values}) > 1 for key in ("patient", "series", "side"))
    labels = set(map(label_in_table, {values.get("label", "") for values in stated}))
    return not any(differing) and not labels >= {"benign", "malignant"}


def _is_sure(sweep: Sweep, pairing: Pairing) -> bool:
    """Whether more than their numbers says that these files are frames: a header, a word, a view or a mask volume."""
    first = next(iter(sweep.frames))
    has_mask_volume = not all(map(is_picture, pairing.masks[first]))
    is_named_so = not FRAME_WORDS.isdisjoint(words(first)) or side_and_view(sweep.name)[1] is not None
    return not is_picture(first) or has_mask_volume or is_named_so


def _is_one_series(sweep: Sweep, patients: Patients, is_sure: bool) -> bool:
    """A folder of numbered pictures may as well be a shard of strangers, so it must be known to be one patient's."""
    identities = (patients.identities[frame] for frame in sweep.frames if frame in patients.identities)
    owners = {(identity.patient, identity.series) for identity in identities} - {(None, None)}
    if not is_picture(next(iter(sweep.frames))):
        return True
    return len(owners) <= 1 if is_sure else len(owners) == 1


def _with_shapes(record: Record, drawn: Drawn) -> Record:
    if record.masks or record.path not in drawn.shapes:
        return record
    label = None if record.source_label else drawn.labels.get(record.path)
    return replace(record, shapes=drawn.shapes[record.path], label=record.label or label)


def _require_all_paired(pairing: Pairing, drawn: Drawn) -> None:
    if lost := [finding.path for finding in (*pairing.findings(), *drawn.findings) if finding.check == "orphan"]:
        raise BusdataError(
            f"{lost[0]} is an annotation that fits no image, so --lesion-free could call its image healthy. "
            "Name it after its image, give it a row in the table, or remove it."
        )


def _rowless(records: list[Record], join: Join) -> list[str]:
    """The unannotated images that a row with a mistyped id or name may be about."""
    unannotated = (record.path for record in records if join.without_file and not (record.masks or record.shapes))
    return [image for image in unannotated if not join.facts.get(image, Facts()).has_row]


def _report_rowless(images: list[str], join: Join) -> Iterator[Finding]:
    if images:
        message = (
            f"{basename(join.without_file[0][0])} fits no image, and may be about one that has no row, such as "
            f"{images[0]}; {counted(len(images), 'file')} left unannotated despite --lesion-free. "
            "Correct or remove the rows without files."
        )
        yield Finding("annotation", message, images[0])


def _missing_rows(records: list[Record], join: Join) -> Iterator[Finding]:
    """One for a whole series."""
    if not join.tables:
        return
    views: dict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        views[record.path if record.frame_index is None else record.series].append(record)
    for frames in views.values():
        if not any(frame.path in join.facts for frame in frames):
            path, risk = frames[0].path, ", so its patient is unknown" * (join.has_patients and not frames[0].patient)
            yield Finding("missing-row", f"{path} has no row in the table{risk}. Add one.", path)
    nameless = [record.path for record in records if record.path in join.facts and record.patient is None]
    if join.has_patients and nameless:
        message = (
            f"The patient is blank or a placeholder for {counted(len(nameless), 'image')}, such as {nameless[0]}; "
            "only detected duplicates link them. Fill in the ids that are known."
        )
        yield Finding("missing-row", message, nameless[0])
