"""Find the ways in which paths may group a dataset's files, and judge which of those are beyond doubt.

The number of files only ever decides between binding and asking: it never makes a grouping go unnoticed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from statistics import median

from busdata.names import VERY_LONG
from busdata.sources.folder.fields import Role, Span, Spans, parse_paths, roles
from busdata.sources.folder.groupings import Certainty, Grouping, Meaning, ids_and_sizes, mostly_repeats
from busdata.sources.folder.layout import COUNTED_APART, NEARLY_ALL, SMALL, Layout
from busdata.sources.labels import MOST_CLASSES

_MOST_FILES = 200  # of one patient; five times the most in BUS-UCLM
_FEW = 3  # so few large groups are likelier to be projects, phases or sites than all of a dataset's patients
_SHORT_DATE = re.compile(r"\d\d(0[1-9]|1[0-2])[0-3]\d|[0-3]\d[0-3]\d(19|20)\d\d|(19|20)\d\d(0[1-9]|1[0-2])")
_NUMBERS = ("number", "long", "patient", "case")  # roles whose last digits may count one patient's files
_COUNTER_WIDTHS = (1, 2, 3)
_SECOND_VIEWS = ("first word", "last word", "any number")  # roles of fields that have another role too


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
        grouping = Grouping(spans_by_path, *ids_and_sizes(spans_by_path))
        is_constant = len(grouping.sizes) == 1 and len(spans_by_path) == len(parsed)
        if not is_constant or _may_be_one_patient(role, grouping):
            varying[role] = grouping
    layout = Layout(parsed, varying)
    judge = _Judge(parsed, varying, layout)
    judged = (judge.judge(role, grouping) for role, grouping in varying.items())
    groupings = list(map(layout.with_prefix, filter(None, judged)))
    for role, grouping in varying.items():
        if role.kind in _NUMBERS:
            groupings += _without_run_on_counter(grouping)
    return sorted(groupings, key=_likelihood)


def _without_run_on_counter(grouping: Grouping) -> list[Grouping]:
    """The start of a number whose last digits count 1, 2, 3 and begin again, as in 00101, 00102 and 00201."""
    ids = set(grouping.ids.values())
    if not all(map(str.isdecimal, ids)):
        return []
    numbers = set(map(int, ids))
    if max(numbers) - min(numbers) < 2 * len(numbers):  # one counter, with few gaps
        return []
    for width in _COUNTER_WIDTHS:
        step = 10**width
        sizes = Counter(number // step for number in numbers)
        in_turn = sum(number % step <= sizes[number // step] for number in numbers)
        is_counter = in_turn >= NEARLY_ALL * len(numbers) and max(sizes.values()) < step
        if is_counter and _FEW < len(sizes) < NEARLY_ALL * len(numbers) and 0 not in sizes:
            spans = {path: (_shortened(spans[0], width),) for path, spans in grouping.spans.items()}
            return [Grouping(spans, *ids_and_sizes(spans))]
    return []


def _shortened(span: Span, width: int) -> Span:
    field = span.field
    return Span(span.level, field._replace(text=field.text[:-width], end=field.end - width))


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


class _Judge:
    """Says of each role how it may be read, and how surely."""

    def __init__(self, parsed: Mapping[str, list[Span]], varying: Mapping[Role, Grouping], layout: Layout) -> None:
        self._parsed, self._varying, self._layout = parsed, varying, layout

    def judge(self, role: Role, grouping: Grouping) -> Grouping | None:
        if role.kind in ("patient", "case"):
            return self._stated_id(role, grouping)
        if role.kind == "first word":
            last_words = self._varying.get(Role("last word", role.nth))
            is_first_name = last_words is not None and len(last_words.sizes) > len(grouping.sizes)
            if is_first_name or mostly_repeats(self._varying.get(Role("name", role.nth), grouping)):
                return replace(grouping, joins_patients=not is_first_name)
        if role.kind in ("name", "first word", "code"):
            is_sure = self._layout.leads(grouping, after_unique=True) and self._layout.are_patients(grouping)
            return replace(grouping, certainty=Certainty.SHAPE if is_sure else Certainty.DOUBTFUL, is_id=True)
        if role.kind == "collection":
            return grouping if self._layout.are_many_and_small(grouping) else None
        if role.kind in ("date", "last word", "uid stem") or (role.kind == "long" and _are_dates(grouping)):
            meaning: Meaning = "series" if self._layout.differ_as_frames_or_copies(grouping) else "patient"
            return replace(grouping, joins_patients=False, meaning=meaning)
        if role.kind == "long" and (len(grouping.sizes) == 1 or not _counts_up(grouping)):
            return self._hospital_number(grouping)
        if role.kind != "clip" and self._layout.is_last(grouping):
            return self._counter(grouping)
        return self._number(role, grouping)

    def _stated_id(self, role: Role, grouping: Grouping) -> Grouping:
        """P01 is one woman in every class and part, but each site may have its own. `case` may also count lesions."""
        grouping = replace(grouping, is_id=True)
        kinds = ("name", "collection") if role.kind == "patient" else ("name", "collection", "label")
        if self._layout.restarts(grouping, kinds, least=1 if role.kind == "case" else 2):
            return self._layout.in_each_context(grouping)
        if role.kind == "case" and not _is_in_folders(grouping):  # case001.png may as well number the images
            if not grouping.repeats:
                return grouping
            if self._layout.restarts(grouping, ("part",)) and not self._layout.within(grouping, ("part",)).repeats:
                return self._layout.in_each_context(grouping)
        is_one_letter = all(spans[0].field.start - spans[0].field.word_start == 1 for spans in grouping.spans.values())
        if is_one_letter and _are_few_and_large(grouping):  # P1 and P2 may be phases
            return grouping
        return replace(grouping, certainty=Certainty.PATIENT if role.kind == "patient" else Certainty.NUMBER)

    def _hospital_number(self, grouping: Grouping) -> Grouping:
        """Five or six digits may also be the code of a site, or a time that two scans have by chance."""
        very_long = median(map(len, grouping.ids.values())) >= VERY_LONG
        plausible = mostly_repeats(grouping) and (grouping.is_many or median(grouping.sizes) <= SMALL)
        is_sure = grouping.repeats and len(grouping.sizes) > 1 and (very_long or plausible)
        is_sure = is_sure and not _are_few_and_large(grouping)
        return replace(grouping, certainty=Certainty.NUMBER if is_sure else Certainty.DOUBTFUL, is_id=True)

    def _counter(self, grouping: Grouping) -> Grouping:
        """The number that ends every name counts the files of each class, part or site, unless another field does."""
        raises_doubt = grouping.repeats and (
            self._layout.within(grouping, COUNTED_APART).repeats
            or self._layout.differ_otherwise(grouping)
            or self._layout.recurs_by_exception(grouping)
        )
        is_id = all(self._parsed[path][-1] != spans[0] for path, spans in grouping.spans.items())
        counts_frames = all(spans[0].field.counts == "occasion" for spans in grouping.spans.values())
        grouping = replace(
            grouping, joins_patients=False, is_id=is_id, raises_doubt=raises_doubt, counts_frames=counts_frames
        )
        if raises_doubt and self._layout.differ_as_frames_or_copies(grouping):
            grouping = replace(grouping, meaning="series")
        return self._layout.in_each_context(grouping)

    def _number(self, role: Role, grouping: Grouping) -> Grouping:
        """A number with more after it, as in 12_1, benign (12)-flipped and video12_frame001."""
        if self._layout.restarts(grouping, ("label",), least=1) or self._layout.are_edits_of_classes(grouping):
            grouping = self._layout.within(grouping, ("label",))
        leads = role.kind in ("number", "long", "study") and self._layout.leads(grouping, after_unique=False)
        grouping = replace(grouping, joins_patients=leads, is_id=leads)
        if self._layout.restarts(grouping, ("name", "collection", "date")) or self._layout.restarts(
            grouping, ("part",)
        ):
            return self._layout.in_each_context(grouping)
        if role.kind == "clip":
            is_sure = grouping.repeats and self._layout.leads(grouping, after_unique=True)  # 12/video1 is not 13/video1
            certainty = Certainty.CLIP if is_sure else Certainty.DOUBTFUL
            grouping = replace(grouping, meaning="series", certainty=certainty, is_id=True)
        elif leads and self._layout.are_edits(grouping):
            grouping = replace(grouping, meaning="series", certainty=Certainty.SHAPE)
        elif leads and self._layout.are_patients(grouping):
            meaning: Meaning = "series" if role.kind == "study" else "patient"
            grouping = replace(grouping, meaning=meaning, certainty=Certainty.SHAPE)
        if grouping.certainty:
            return grouping
        if role.kind != "long" and self._layout.differ_as_frames_or_copies(grouping):
            grouping = replace(grouping, meaning="series")
        return self._layout.in_each_context(grouping)


def _are_few_and_large(grouping: Grouping) -> bool:
    return 1 < len(grouping.sizes) <= _FEW and median(grouping.sizes) > MOST_CLASSES


def _counts_up(grouping: Grouping) -> bool:
    """As 10001, 10002 and 10003 do. A hospital's numbers lie far apart, unless they are very long."""
    numbers = [int(one[:VERY_LONG]) for one in set(grouping.ids.values())]
    return max(numbers) < 10 ** (VERY_LONG - 1) and max(numbers) - min(numbers) < 2 * len(numbers)


def _are_dates(grouping: Grouping) -> bool:
    """Such as 230510 or 10052023. So many numbers do not all look like dates by chance."""
    return all(_SHORT_DATE.fullmatch(spans[0].field.text) for spans in grouping.spans.values())
