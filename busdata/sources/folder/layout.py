"""What all the paths together say about a grouping: which field leads, where numbering restarts, how groups differ."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import groupby
from statistics import median

from busdata.names import basename, fold, words
from busdata.sources.folder.fields import VALUES, Role, Span
from busdata.sources.folder.groupings import Grouping, ids_and_sizes, mostly_repeats
from busdata.sources.folder.paths import FRAME_WORDS

SMALL = 4  # files in a typical group. Where they are numbered straight through, larger groups may be shards
COUNTED_APART = ("label", "part", "collection")  # each of these may number its files from 1
NEARLY_ALL = 0.9  # of the files; a name such as Day or Long passes for a known word, and so lacks the field
_UNIT = re.compile(r"(?i)(y|yo|yrs?|years|mm|cm)(?![a-z])")  # the number before one may be an age or a size
_PLACES = (*VALUES, "collection")
_TELLING = ("name", "letter", "number", "long", "code", "study", "clip", "patient", "case")  # roles that may be an id


class Layout:
    """`parsed` are the fields of each path, and `varying` the grouping by each role that tells files apart."""

    def __init__(self, parsed: Mapping[str, list[Span]], varying: Mapping[Role, Grouping]) -> None:
        self._parsed, self._varying = parsed, varying
        met = {(span.field.kind, span.field.counts) for spans in parsed.values() for span in spans}
        self._kinds = {kind for pair in met for kind in pair}

    def leads(self, grouping: Grouping, after_unique: bool) -> bool:
        """Whether no field that tells files apart comes before it. With `after_unique`, a running number may."""
        preceded = set()
        for role, other in self._varying.items():
            if role.kind in _TELLING and len(other.sizes) > 1 and (other.repeats or not after_unique):
                preceded |= _preceded(grouping, other)
        return len(preceded) <= (1 - NEARLY_ALL) * len(grouping.spans)

    def is_last(self, grouping: Grouping) -> bool:
        """Whether it is in the file's own name, with nothing after it that varies."""
        if any(spans[0].level < path.count("/") for path, spans in grouping.spans.items()):
            return False
        return len({self._after(path, spans[-1]) for path, spans in grouping.spans.items()}) == 1

    def differ_otherwise(self, grouping: Grouping) -> bool:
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

    def recurs_by_exception(self, grouping: Grouping) -> bool:
        """Whether a file's very name recurs in another class, part or site, though their numbering runs on."""
        kinds = [kind for kind in COUNTED_APART if kind in self._kinds]
        restarting = [kind for kind in kinds if self.restarts(grouping, (kind,), least=1)]
        if restarting == kinds:
            return False
        apart = self.within(grouping, restarting)
        return len({(one, fold(basename(path))) for path, one in apart.ids.items()}) < len(apart.ids)

    def are_patients(self, grouping: Grouping) -> bool:
        """Whether the groups are many and small, and nothing suggests that they are anything but patients."""
        if not self.are_many_and_small(grouping) or self._take_turns(grouping):
            return False
        if any(self._may_be_misread(path, spans[0]) for path, spans in grouping.spans.items()):
            return False
        return not (self._is_part_of_id(grouping) or self._may_count_in_each_place(grouping))

    def are_many_and_small(self, grouping: Grouping) -> bool:
        """Groups may be larger if the numbering starts again in each, or if their sizes vary, unlike shards."""
        if not (grouping.is_many and mostly_repeats(grouping)):
            return False
        if len(grouping.spans) < NEARLY_ALL * len(self._parsed) or 3 * max(grouping.sizes) > len(grouping.spans):
            return False
        typical = median(grouping.sizes)
        if typical <= SMALL:
            return True
        endings = {self._after(path, spans[-1]) for path, spans in grouping.spans.items()}
        are_no_shards = 2 * len(endings) <= len(grouping.spans) or len(set(grouping.sizes)) > SMALL
        return are_no_shards and SMALL * typical < len(grouping.sizes)

    def differ_as_frames_or_copies(self, grouping: Grouping) -> bool:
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

    def are_edits_of_classes(self, grouping: Grouping) -> bool:
        """As benign (12)-flipped and malignant (12)-flipped are of two images, however few numbers recur."""
        if not {"edit", "label"} <= self._kinds:
            return False
        in_classes = self.within(grouping, ("label",))
        are_in_names = all(spans[0].level == spans[-1].level for spans in in_classes.spans.values())
        return are_in_names and self.are_edits(in_classes)

    def are_edits(self, grouping: Grouping) -> bool:
        """Whether the files of a group differ only by words such as `flipped` and `aug2`."""
        edited = 0
        for path, spans in grouping.spans.items():
            own = self._parsed[path]
            kinds = {later.field.counts or later.field.kind for later in own[own.index(spans[-1]) + 1 :]}
            if not kinds <= {"edit", "filler", "view", "label"}:
                return False
            edited += "edit" in kinds
        return grouping.repeats and edited >= len(grouping.spans) - len(grouping.sizes)

    def restarts(self, grouping: Grouping, kinds: Collection[str], least: int = 2) -> bool:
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

    def in_each_context(self, grouping: Grouping) -> Grouping:
        """The number alone, and counted within its class, its site or its part too."""
        contexts = (("label",), ("label", *_PLACES), ("label", "part", "collection"), ("label", "part", *_PLACES))
        distinct = dict.fromkeys(frozenset(kinds).intersection(self._kinds) for kinds in contexts)
        return replace(grouping, narrower=lambda: [self.within(grouping, kinds) for kinds in distinct])

    def within(self, grouping: Grouping, kinds: Collection[str]) -> Grouping:
        if self._kinds.isdisjoint(kinds):
            return grouping
        wider = {}
        for path, spans in grouping.spans.items():
            context = self._context(path, spans[-1], kinds)
            wider[path] = (*(span for span in context if span not in spans[:-1]), *spans)
        ids, sizes = ids_and_sizes(wider)
        return replace(grouping, spans=wider, ids=ids, sizes=sizes)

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
        ids, _ = ids_and_sizes(longer)
        return replace(grouping, spans=longer, ids=ids)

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
        _, sizes = ids_and_sizes(following)
        values = {spans[-1].field.text for spans in following.values()}
        return len(grouping.sizes) < len(sizes) <= len(following) / 2 and len(values) >= len(grouping.sizes)

    def _may_count_in_each_place(self, grouping: Grouping) -> bool:
        """Whether every number has a proper name after it, and several in most groups, as 001_GE and 001_Canon have."""
        names: dict[str, set[str]] = defaultdict(set)
        for path, spans in grouping.spans.items():
            own = self._parsed[path]
            after = [span.field for span in own[own.index(spans[-1]) + 1 :][:1]]
            if spans[-1].field.kind != "number" or not after or after[0].kind != "name" or after[0].text.islower():
                return False
            names[grouping.ids[path]].add(after[0].text)
        return 2 * sum(len(found) > 1 for found in names.values()) > len(names)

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

    def _after(self, path: str, span: Span, stamps: bool = True) -> tuple[str, ...]:
        """The fields that follow `span`, but for classes and parts. Stamps are the hashes that Roboflow adds."""
        spans = self._parsed[path]
        following = []
        for _, field in spans[spans.index(span) + 1 :]:
            is_stamp = field.kind == "code" and field.counts == "edit"
            if field.kind not in ("label", "part") and (stamps or not is_stamp):
                following.append(field.text)
        return tuple(following)

    def _context(self, path: str, own: Span, kinds: Collection[str]) -> list[Span]:
        """The fields of these kinds before `own`. Of classes and parts one is enough, and it may follow in its name."""
        context = []
        nearest: dict[str, Span] = {}
        for span in self._parsed[path]:
            kind = "collection" if span.field.counts == "collection" else span.field.kind
            if kind not in kinds or span.field.counts in ("edit", "occasion"):
                continue
            if kind in ("label", "part"):
                if span.place < own.place or (kind not in nearest and span.level == own.level):
                    nearest[kind] = span
            elif span.place < own.place:
                context.append(span)
        return sorted([*context, *nearest.values()], key=lambda span: span.place)


def _preceded(grouping: Grouping, other: Grouping) -> set[str]:
    """The paths in which the other's field comes first."""
    paths = set()
    for path, spans in grouping.spans.items():
        own = spans[-1] if spans[-1].field.kind == "number" else spans[0]
        if path in other.spans and other.spans[path][0].place < own.place:
            paths.add(path)
    return paths
