"""The ways in which paths may group a dataset's files, and which of those are beyond doubt.

A grouping follows one field through all the paths, such as the first unknown word, or the number after `patient`.
The number of files only ever decides between binding and asking: it never makes a grouping go unnoticed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import groupby
from statistics import median
from typing import Literal

from busdata.names import VERY_LONG, basename, fold, loose_id, words
from busdata.sources.folder.fields import VALUES, Role, Span, Spans, parse_paths, roles
from busdata.sources.folder.paths import FRAME_WORDS
from busdata.sources.labels import MOST_CLASSES

_SMALL = 4  # files in a typical group. Where they are numbered straight through, larger groups may be shards
_MOST_FILES = 200  # of one patient; five times the most in BUS-UCLM
_NEARLY_ALL = 0.9  # of the files; a name such as Day or Long passes for a known word, and so lacks the field
_FEW = 3  # so few large groups are likelier to be projects, phases or sites than all of a dataset's patients
_SHORT_DATE = re.compile(r"\d\d(0[1-9]|1[0-2])[0-3]\d|[0-3]\d[0-3]\d(19|20)\d\d|(19|20)\d\d(0[1-9]|1[0-2])")
_UNIT = re.compile(r"(?i)(y|yo|yrs?|years|mm|cm)(?![a-z])")  # the number before one may be an age or a size
_SECOND_VIEWS = ("first word", "last word", "any number")  # roles of fields that have another role too
_PLACES = (*VALUES, "collection")
_COUNTED_APART = ("label", "part", "collection")  # each of these may number its files from 1
_TELLING = ("name", "letter", "number", "long", "code", "study", "patient", "case")  # roles that may be somebody's id


class Certainty(IntEnum):
    """Why a grouping is beyond doubt, the weakest first."""

    DOUBTFUL = 0
    CLIP = 1  # video3_frame0001
    SHAPE = 2  # many small groups by the first field that varies, or one image and its edits
    NUMBER = 3  # case_07, or a hospital's number: a patient's, or that of one of her lesions or exams
    PATIENT = 4  # patient_07, P07


Meaning = Literal["patient", "series"]


@dataclass(frozen=True)
class Grouping:
    """For each path that has them, the fields that make its id."""

    spans: Mapping[str, Spans]
    ids: Mapping[str, str]  # by path, in the spelling by which they are compared
    sizes: Sequence[int]  # of its groups
    meaning: Meaning = "patient"
    certainty: Certainty = Certainty.DOUBTFUL
    raises_doubt: bool = True  # otherwise it is only offered, where another grouping has raised the question
    joins_patients: bool = True  # it could be one woman under several ids, as a date or a counter could not
    is_id: bool = False  # its values could be ids even where no two files share one, as a counter's could not
    counts_frames: bool = False  # as in frame0007; it is offered only if nothing else is
    narrower: Callable[[], list["Grouping"]] = list  # other ways to read it, worked out only for a question

    @property
    def repeats(self) -> bool:
        return len(self.sizes) < len(self.spans)

    @property
    def is_many(self) -> bool:
        return len(self.sizes) > MOST_CLASSES


def find_groupings(paths: Collection[str], first_frames: Collection[str] = ()) -> list[Grouping]:
    """The surest first. The arguments are those of `parse_paths`."""
    parsed = parse_paths(paths, first_frames)
    spans_by_role: dict[Role, dict[str, Spans]] = defaultdict(dict)
    for path, spans in parsed.items():
        for role, chosen in roles(spans):
            spans_by_role[role][path] = chosen
    varying: dict[Role, Grouping] = {}
    for role in sorted(spans_by_role, key=lambda role: role.kind in _SECOND_VIEWS):
        spans_by_path = spans_by_role[role]
        if any(spans_by_path == other.spans for other in varying.values()):  # as when every name is one word
            continue
        grouping = Grouping(spans_by_path, *_ids_and_sizes(spans_by_path))
        is_constant = len(grouping.sizes) == 1 and len(spans_by_path) == len(parsed)
        if not is_constant or _may_be_one_patient(role, grouping):
            varying[role] = grouping
    judge = _Judge(parsed, varying)
    judged = (judge.judge(role, grouping) for role, grouping in varying.items())
    return sorted(map(judge.with_prefix, filter(None, judged)), key=_likelihood)


def _may_be_one_patient(role: Role, grouping: Grouping) -> bool:
    """Of a field that all the paths have, and that otherwise names the dataset."""
    if role.kind != "long":
        return role.kind in ("patient", "case", "clip")
    return len(grouping.spans) <= (_MOST_FILES if _is_in_folders(grouping) else MOST_CLASSES)


def _is_in_folders(grouping: Grouping) -> bool:
    return all(spans[0].level < path.count("/") for path, spans in grouping.spans.items())


def _likelihood(grouping: Grouping) -> tuple[int, bool, bool, int]:
    """Of two that are beyond doubt the wider comes first, as a patient holds her exams."""
    width = len(grouping.sizes) if grouping.certainty and grouping.repeats else len(grouping.spans)
    return -grouping.certainty, not grouping.joins_patients, not grouping.is_many, width if grouping.certainty else 0


def _ids_and_sizes(spans_by_path: Mapping[str, Spans]) -> tuple[dict[str, str], list[int]]:
    ids = {path: _id(spans) for path, spans in spans_by_path.items()}
    return ids, list(Counter(ids.values()).values())


def _id(spans: Spans) -> str:
    if len(spans) == 1 and spans[0].field.kind == "number":  # by far the commonest, and so worth the shortcut
        return spans[0].field.text.lstrip("0") or "0"
    return loose_id(" ".join(span.field.text for span in spans))


class _Judge:
    """Says of each role how it may be read, and how surely."""

    def __init__(self, parsed: Mapping[str, list[Span]], varying: Mapping[Role, Grouping]) -> None:
        self._parsed, self._varying = parsed, varying
        met = {(span.field.kind, span.field.counts) for spans in parsed.values() for span in spans}
        self._kinds = {kind for pair in met for kind in pair}

    def judge(self, role: Role, grouping: Grouping) -> Grouping | None:
        if role.kind in ("patient", "case"):
            return self._stated_id(role, grouping)
        if role.kind == "first word":
            last_words = self._varying.get(Role("last word", role.nth))
            is_first_name = last_words is not None and len(last_words.sizes) > len(grouping.sizes)
            if is_first_name or _mostly_repeats(self._varying.get(Role("name", role.nth), grouping)):
                return replace(grouping, joins_patients=not is_first_name)
        if role.kind in ("name", "first word", "code"):
            is_sure = self._leads(grouping, after_unique=True) and self._are_patients(grouping)
            return replace(grouping, certainty=Certainty.SHAPE if is_sure else Certainty.DOUBTFUL, is_id=True)
        if role.kind == "collection":
            return grouping if self._are_many_and_small(grouping) else None
        if role.kind in ("date", "last word", "uid stem") or (role.kind == "long" and _are_dates(grouping)):
            meaning: Meaning = "series" if self._differ_as_frames_or_copies(grouping) else "patient"
            return replace(grouping, joins_patients=False, meaning=meaning)
        if role.kind == "long" and (len(grouping.sizes) == 1 or not _counts_up(grouping)):
            return self._hospital_number(grouping)
        if role.kind != "clip" and self._is_last(grouping):
            return self._counter(grouping)
        return self._number(role, grouping)

    def with_prefix(self, grouping: Grouping) -> Grouping:
        """The letters that stand before every number, as in BC0001 and UCL-001, are part of the id."""
        if not grouping.is_id:
            return grouping
        longer = {}
        for path, spans in grouping.spans.items():
            own, first = self._parsed[path], spans[0]
            before = own[own.index(first) - 1] if first.field.kind == "number" else first
            gap = path.split("/")[first.level][before.field.end : first.field.start]
            is_beside = before.level == first.level and before.place < first.place and gap in ("", "-")
            if not (is_beside and before.field.kind in ("name", "letter")):
                return grouping
            longer[path] = (before, *spans)
        if len({fold(spans[0].field.text) for spans in longer.values()}) > 1:
            return grouping
        ids, _ = _ids_and_sizes(longer)
        return replace(grouping, spans=longer, ids=ids)

    def _stated_id(self, role: Role, grouping: Grouping) -> Grouping:
        """P01 is one woman in every class and part, but each site may have its own. `case` may also count lesions."""
        grouping = replace(grouping, is_id=True)
        kinds = ("name", "collection") if role.kind == "patient" else ("name", "collection", "label")
        if self._restarts(grouping, kinds, least=1 if role.kind == "case" else 2):
            return self._in_each_context(grouping)
        if role.kind == "case" and not _is_in_folders(grouping):  # case001.png may as well number the images
            if not grouping.repeats:
                return grouping
            if self._restarts(grouping, ("part",)) and not self._within(grouping, ("part",)).repeats:
                return self._in_each_context(grouping)
        is_one_letter = all(spans[0].field.start - spans[0].field.word_start == 1 for spans in grouping.spans.values())
        if is_one_letter and _are_few_and_large(grouping):  # P1 and P2 may be phases
            return grouping
        return replace(grouping, certainty=Certainty.PATIENT if role.kind == "patient" else Certainty.NUMBER)

    def _hospital_number(self, grouping: Grouping) -> Grouping:
        """Five or six digits may also be the code of a site, or a time that two scans have by chance."""
        very_long = median(map(len, grouping.ids.values())) >= VERY_LONG
        plausible = _mostly_repeats(grouping) and (grouping.is_many or median(grouping.sizes) <= _SMALL)
        is_sure = grouping.repeats and len(grouping.sizes) > 1 and (very_long or plausible)
        is_sure = is_sure and not _are_few_and_large(grouping)
        return replace(grouping, certainty=Certainty.NUMBER if is_sure else Certainty.DOUBTFUL, is_id=True)

    def _counter(self, grouping: Grouping) -> Grouping:
        """The number that ends every name counts the files of each class, part or site, unless another field does."""
        raises_doubt = grouping.repeats and (
            self._within(grouping, _COUNTED_APART).repeats
            or self._differ_otherwise(grouping)
            or self._recurs_by_exception(grouping)
        )
        is_id = all(self._parsed[path][-1] != spans[0] for path, spans in grouping.spans.items())
        counts_frames = all(spans[0].field.counts == "occasion" for spans in grouping.spans.values())
        grouping = replace(
            grouping, joins_patients=False, is_id=is_id, raises_doubt=raises_doubt, counts_frames=counts_frames
        )
        if raises_doubt and self._differ_as_frames_or_copies(grouping):
            grouping = replace(grouping, meaning="series")
        return self._in_each_context(grouping)

    def _differ_otherwise(self, grouping: Grouping) -> bool:
        """Whether files of one number differ by more than their class, part or site, as left/7 and right/7 do."""
        first_met: dict[str, list[tuple[bool, str]]] = {}
        for path, number in grouping.ids.items():
            others = []
            for _, field in self._parsed[path]:
                if field.kind in (*VALUES, "view", "edit") and field.counts != "collection":
                    others.append((field.counts == "edit", field.text.lstrip("0").casefold()))
            if first_met.setdefault(number, others) != others:
                return True
        return False

    def _recurs_by_exception(self, grouping: Grouping) -> bool:
        """Whether a file's very name recurs in another class, part or site, though their numbering runs on."""
        kinds = [kind for kind in _COUNTED_APART if kind in self._kinds]
        restarting = [kind for kind in kinds if self._restarts(grouping, (kind,), least=1)]
        if restarting == kinds:
            return False
        apart = self._within(grouping, restarting)
        return len({(one, fold(basename(path))) for path, one in apart.ids.items()}) < len(apart.ids)

    def _number(self, role: Role, grouping: Grouping) -> Grouping:
        """A number with more after it, as in 12_1, benign (12)-flipped and video12_frame001."""
        if self._restarts(grouping, ("label",), least=1) or self._are_edits_of_classes(grouping):
            grouping = self._within(grouping, ("label",))
        leads = role.kind in ("number", "long", "study") and self._leads(grouping, after_unique=False)
        grouping = replace(grouping, joins_patients=leads, is_id=leads)
        if self._restarts(grouping, ("name", "collection", "date")) or self._restarts(grouping, ("part",)):
            return self._in_each_context(grouping)
        if role.kind == "clip":
            is_sure = grouping.repeats and self._leads(grouping, after_unique=True)  # 12/video1 is not 13/video1
            certainty = Certainty.CLIP if is_sure else Certainty.DOUBTFUL
            grouping = replace(grouping, meaning="series", certainty=certainty, is_id=True)
        elif leads and self._are_edits(grouping):
            grouping = replace(grouping, meaning="series", certainty=Certainty.SHAPE)
        elif leads and self._are_patients(grouping):
            meaning: Meaning = "series" if role.kind == "study" else "patient"
            grouping = replace(grouping, meaning=meaning, certainty=Certainty.SHAPE)
        if grouping.certainty:
            return grouping
        if role.kind != "long" and self._differ_as_frames_or_copies(grouping):
            grouping = replace(grouping, meaning="series")
        return self._in_each_context(grouping)

    def _leads(self, grouping: Grouping, after_unique: bool) -> bool:
        """Whether no field that tells files apart comes before it. With `after_unique`, a running number may."""
        preceded = set()
        for role, other in self._varying.items():
            if role.kind in _TELLING and len(other.sizes) > 1 and (other.repeats or not after_unique):
                preceded |= _preceded(grouping, other)
        return len(preceded) <= (1 - _NEARLY_ALL) * len(grouping.spans)

    def _is_last(self, grouping: Grouping) -> bool:
        """Whether it is in the file's own name, with nothing after it that varies."""
        if any(spans[0].level < path.count("/") for path, spans in grouping.spans.items()):
            return False
        return len({self._after(path, spans[-1]) for path, spans in grouping.spans.items()}) == 1

    def _after(self, path: str, span: Span, stamps: bool = True) -> tuple[str, ...]:
        """The fields that follow `span`, but for classes and parts. Stamps are the hashes that Roboflow adds."""
        spans = self._parsed[path]
        following = []
        for _, field in spans[spans.index(span) + 1 :]:
            is_stamp = field.kind == "code" and field.counts == "edit"
            if field.kind not in ("label", "part") and (stamps or not is_stamp):
                following.append(field.text)
        return tuple(following)

    def _are_patients(self, grouping: Grouping) -> bool:
        """Whether the groups are many and small, and nothing suggests that they are anything but patients."""
        if not self._are_many_and_small(grouping) or self._take_turns(grouping):
            return False
        if any(self._may_be_misread(path, spans[0]) for path, spans in grouping.spans.items()):
            return False
        return not self._is_part_of_id(grouping)

    def _may_be_misread(self, path: str, span: Span) -> bool:
        """The first number of 47y_1 or batch_01_1 may be no patient, and the patient of aug_9_1 may be 9 or 1."""
        if span.field.kind != "number":
            return False
        if _UNIT.match(path.split("/")[span.level], span.field.end):
            return True
        spans = self._parsed[path]
        before = spans[spans.index(span) - 1]
        is_beside = before.level == span.level and before.place < span.place
        return is_beside and (before.field.kind == "collection" or before.field.counts == "edit")

    def _is_part_of_id(self, grouping: Grouping) -> bool:
        """Whether a number follows that is as varied and divides some groups, as in 47-650_1 and 47-213_1."""
        following = {}
        for path, spans in grouping.spans.items():
            own = self._parsed[path]
            after = own[own.index(spans[-1]) + 1 :][:1]
            if not after or after[0].level != spans[-1].level or after[0].field.kind != "number":
                return False
            following[path] = (*spans, *after)
        _, sizes = _ids_and_sizes(following)
        values = {spans[-1].field.text for spans in following.values()}
        return len(grouping.sizes) < len(sizes) <= len(following) / 2 and len(values) >= len(grouping.sizes)

    def _take_turns(self, grouping: Grouping) -> bool:
        """Whether a number that runs through all the files passes from group to group, as it would among cities."""
        runs = self._runs(grouping)
        return runs is not None and runs > 2 * len(grouping.sizes)

    def _runs(self, grouping: Grouping) -> int | None:
        """The stretches of one group along the number that ends every name. None unless that counts all the files."""
        group_at = {}
        for path, spans in grouping.spans.items():
            last = self._parsed[path][-1]
            if last in spans or last.field.kind != "number":
                return None
            group_at[int(last.field.text)] = grouping.ids[path]
        if len(group_at) < len(grouping.spans) or max(group_at) - min(group_at) >= 2 * len(group_at):
            return None
        return len(list(groupby(group_at[number] for number in sorted(group_at))))

    def _are_many_and_small(self, grouping: Grouping) -> bool:
        """Groups may be larger if the numbering starts again in each, or if their sizes vary, unlike shards."""
        if not (grouping.is_many and _mostly_repeats(grouping)):
            return False
        if len(grouping.spans) < _NEARLY_ALL * len(self._parsed) or 3 * max(grouping.sizes) > len(grouping.spans):
            return False
        typical = median(grouping.sizes)
        if typical <= _SMALL:
            return True
        endings = {self._after(path, spans[-1]) for path, spans in grouping.spans.items()}
        are_no_shards = 2 * len(endings) <= len(grouping.spans) or len(set(grouping.sizes)) > _SMALL
        return are_no_shards and _SMALL * typical < len(grouping.sizes)

    def _differ_as_frames_or_copies(self, grouping: Grouping) -> bool:
        """Whether the files of each group differ by nothing but a frame's number, or by words such as `flipped`."""
        first_met: dict[str, list[str]] = {}
        for path, spans in grouping.spans.items():
            others = []
            for _, field in self._parsed[path]:
                is_frame = field.counts == "occasion" and not FRAME_WORDS.isdisjoint(words(path))
                if field.kind in (*VALUES, "view") and field.counts != "edit" and not is_frame:
                    others.append(field.text)
            if spans[-1].field.counts or first_met.setdefault(grouping.ids[path], others) != others:
                return False
        return grouping.repeats and not self._kinds.isdisjoint(("edit", "occasion"))

    def _are_edits_of_classes(self, grouping: Grouping) -> bool:
        """As benign (12)-flipped and malignant (12)-flipped are of two images, however few numbers recur."""
        if not {"edit", "label"} <= self._kinds:
            return False
        in_classes = self._within(grouping, ("label",))
        are_in_names = all(spans[0].level == spans[-1].level for spans in in_classes.spans.values())
        return are_in_names and self._are_edits(in_classes)

    def _are_edits(self, grouping: Grouping) -> bool:
        """Whether the files of a group differ only by words such as `flipped` and `aug2`."""
        edited = 0
        for path, spans in grouping.spans.items():
            own = self._parsed[path]
            kinds = {later.field.counts or later.field.kind for later in own[own.index(spans[-1]) + 1 :]}
            if not kinds <= {"edit", "filler", "view", "label"}:
                return False
            edited += "edit" in kinds
        return grouping.repeats and edited >= len(grouping.spans) - len(grouping.sizes)

    def _restarts(self, grouping: Grouping, kinds: Collection[str], least: int = 2) -> bool:
        """Whether the numbering starts again in each class, part or site, so that the same names recur in them."""
        if not grouping.repeats or self._kinds.isdisjoint(kinds):
            return False
        ids_in: dict[str, set[str]] = defaultdict(set)
        contexts_of: dict[tuple[str, tuple[str, ...]], set[str]] = defaultdict(set)
        for path, spans in grouping.spans.items():
            context = " ".join(fold(span.field.text) for span in self._context(path, spans[-1], kinds))
            ids_in[context].add(grouping.ids[path])
            contexts_of[grouping.ids[path], self._after(path, spans[-1], stamps="part" in kinds)].add(context)
        recurring = {one for (one, _), contexts in contexts_of.items() if len(contexts) > 1}
        sizes = sorted(map(len, ids_in.values()))
        return len(recurring) >= least and 2 * len(recurring) >= sizes[-2]

    def _in_each_context(self, grouping: Grouping) -> Grouping:
        """The number alone, and counted within its class, its site or its part too."""
        contexts = (("label",), ("label", *_PLACES), ("label", "part", "collection"), ("label", "part", *_PLACES))
        return replace(grouping, narrower=lambda: [self._within(grouping, kinds) for kinds in contexts])

    def _within(self, grouping: Grouping, kinds: Collection[str]) -> Grouping:
        if self._kinds.isdisjoint(kinds):
            return grouping
        wider = {}
        for path, spans in grouping.spans.items():
            context = self._context(path, spans[-1], kinds)
            wider[path] = (*(span for span in context if span not in spans[:-1]), *spans)
        ids, sizes = _ids_and_sizes(wider)
        return replace(grouping, spans=wider, ids=ids, sizes=sizes)

    def _context(self, path: str, own: Span, kinds: Collection[str]) -> list[Span]:
        """The fields of these kinds before `own`. Of classes and parts one is enough, and it may come after."""
        context = []
        nearest: dict[str, Span] = {}
        for span in self._parsed[path]:
            kind = "collection" if span.field.counts == "collection" else span.field.kind
            if kind not in kinds or span.field.counts in ("edit", "occasion"):
                continue
            if kind in ("label", "part"):
                if span.place < own.place or kind not in nearest:
                    nearest[kind] = span
            elif span.place < own.place:
                context.append(span)
        return sorted([*context, *nearest.values()], key=lambda span: span.place)


def _mostly_repeats(grouping: Grouping) -> bool:
    return 2 * grouping.sizes.count(1) <= len(grouping.spans)


def _preceded(grouping: Grouping, other: Grouping) -> set[str]:
    """The paths in which the other's field comes first."""
    paths = set()
    for path, spans in grouping.spans.items():
        own = spans[-1] if spans[-1].field.kind == "number" else spans[0]
        if path in other.spans and other.spans[path][0].place < own.place:
            paths.add(path)
    return paths


def _are_few_and_large(grouping: Grouping) -> bool:
    return 1 < len(grouping.sizes) <= _FEW and median(grouping.sizes) > MOST_CLASSES


def _counts_up(grouping: Grouping) -> bool:
    """As 10001, 10002 and 10003 do. A hospital's numbers lie far apart, unless they are very long."""
    numbers = [int(one[:VERY_LONG]) for one in set(grouping.ids.values())]
    return max(numbers) < 10 ** (VERY_LONG - 1) and max(numbers) - min(numbers) < 2 * len(numbers)


def _are_dates(grouping: Grouping) -> bool:
    """Such as 230510 or 10052023. So many numbers do not all look like dates by chance."""
    return all(_SHORT_DATE.fullmatch(spans[0].field.text) for spans in grouping.spans.values())
