"""Write a grouping down as patterns, which can be shown, stored and typed again."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product
from math import ceil
from string import digits

from busdata.names import loose_id
from busdata.sources.folder.fields import Field, Spans
from busdata.sources.folder.groupings import Grouping
from busdata.sources.folder.pattern import literal, pattern

_MOST_PATTERNS = 4
_MOST_SHAPES = 60  # of paths, on a few of each of which the patterns are tried
_MOST_EXAMPLES = 12  # of one shape
_STRAYS = 0.25  # up to this share of the paths may fit without having the field, as a patient called Day does
_COST_OF_WRONG = 3
_MOST_SEEDS = 6  # paths from which patterns are drafted
_RUN = re.compile(r"[^\W_]+")
_LETTERS, _NUMBER = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")
_LAST_WORD = re.compile(r"[\W_][^\W\d_]+$")  # with its separator


def write_patterns(grouping: Grouping, paths: Collection[str], strict: bool) -> list[str]:
    """As few and as plain as can be. They may fall short of the grouping, so the caller judges what they give.

    If `strict`, several patterns are better than one that misreads a path or fits a path without the field.
    """
    wanted = {path: _spellings(path, grouping.spans[path]) for path in _examples(grouping.spans)}
    others = [path for path in paths if path not in grouping.spans]
    unwanted = _examples(others) if strict or len(others) > _STRAYS * len(paths) else []
    chosen: list[str] = []
    due = list(wanted)
    while due and len(chosen) < _MOST_PATTERNS:
        merits: dict[str, tuple[bool, bool, int, int, str]] = {}
        for seed in due[:: ceil(len(due) / _MOST_SEEDS)]:
            for draft in set(_drafts(seed, grouping.spans[seed], grouping.meaning)) - merits.keys():
                right, wrong = _outcome(draft, grouping.meaning, wanted, unwanted)
                gained = len(right.intersection(due))
                merits[draft] = (
                    gained > 0,
                    not (strict and wrong),
                    gained - _COST_OF_WRONG * wrong,
                    -_complexity(draft),
                    draft,
                )
        is_of_use, *_, best = max(merits.values())
        if not is_of_use:
            break
        chosen.append(best)
        due = [path for path in due if pattern(best).read(path) is None]
    return chosen


def _spellings(path: str, spans: Spans) -> set[str]:
    """The id, with and without the words that go with its numbers, as `site` does in site2."""
    levels = path.split("/")
    ordered = sorted(spans, key=lambda span: span.place)
    with_words = []
    for level, field in ordered:
        start = field.start if field.counts in ("edit", "occasion") else field.word_start
        with_words.append(levels[level][start : field.end])
    return {loose_id(" ".join(span.field.text for span in ordered)), loose_id(" ".join(with_words))}


def _examples(paths: Iterable[str]) -> list[str]:
    """A few paths of each shape, from the first to the last."""
    by_shape = defaultdict(list)
    for path in paths:
        by_shape[_NUMBER.sub("0", _LETTERS.sub("a", path))].append(path)
    examples = []
    for alike in sorted(by_shape.values(), key=len, reverse=True)[:_MOST_SHAPES]:
        examples += [*alike[: -1 : ceil(len(alike) / _MOST_EXAMPLES)], alike[-1]]
    return examples


def _outcome(text: str, meaning: str, wanted: Mapping[str, set[str]], unwanted: Sequence[str]) -> tuple[set[str], int]:
    """The examples that the pattern reads rightly, and how many it reads wrongly."""
    read = pattern(text).read
    right = set()
    wrong = sum(read(path) is not None for path in unwanted)
    for path, expected in wanted.items():
        if found := read(path):
            if loose_id(found[meaning]) in expected:
                right.add(path)
            else:
                wrong += 1
    return right, wrong


def _complexity(text: str) -> int:
    """Fields that touch, and words that only some names may have, make a pattern harder to read and to trust."""
    words = _RUN.findall(re.sub(r"\{\w*\}", " ", text))
    return (
        text.count("{")
        + 2 * text.count("}{")
        + 2 * len(words)
        + 2 * text.count("**")
        + text.count("{number}")
        + text.startswith("/")
    )


def _drafts(path: str, spans: Spans, meaning: str) -> Iterator[str]:
    """Patterns that fit `path`, and may fit the others."""
    levels = path.split("/")
    fields = defaultdict(list)
    for level, field in sorted(spans, key=lambda span: span.place):
        fields[level].append(field)
    first, last = min(fields), max(fields)
    choices = [
        _level_drafts(levels[level], fields[level], f"{{{meaning}}}") if level in fields else ["{}"]
        for level in range(first, last + 1)
    ]
    if len(fields) > 1:  # the product would be large, and such ids are seldom ragged
        choices = [*(choice[:3] for choice in choices[:-1]), choices[-1]]
    below = len(levels) - 1 - last
    for pieces in product(*choices):
        middle = "/".join(pieces)
        yield middle + "/{}" * below
        if below:
            yield f"{middle}/**"
        if first == 1 and not below:
            yield f"/{middle}"
        if below and first:
            yield "/" + "{}/" * (first - 1) + f"{middle}/**"
        if first > 1:
            yield f"{literal(levels[first - 1])}/{middle}" + "/{}" * below


def _level_drafts(name: str, fields: Sequence[Field], mark: str) -> list[str]:
    """For one folder's or file's name, of which `fields` are the id."""
    first, last = fields[0], fields[-1]
    pieces = mark
    for before, field in pairwise(fields):
        pieces += _blanked(name[before.end : field.start]) + mark
    middles = [pieces]
    if all(not _RUN.search(name[one.end : other.start]) for one, other in pairwise(fields)):
        middles.insert(0, mark)
    starts = _starts(name[: first.start])
    if first.counts:
        word = literal(name[first.word_start : first.start])
        before_word = _starts(name[: first.word_start])
        starts = [*before_word, *(start + word for start in before_word), *starts]
    rest = name[last.end :]
    run_on = len(rest) - len(rest.lstrip(digits)) if last.kind == "number" else 0
    ends = ["{digit}" * run_on + end for end in _ends(rest[run_on:])]
    drafts = (start + middle + end for start, middle, end in product(starts, middles, ends))
    return [draft for draft in dict.fromkeys(drafts) if "{}{}" not in draft]


def _starts(text: str) -> list[str]:
    separator = "" if text[-1:].isalnum() else literal(text[-1:])
    starts = [_blanked(text), "{}" + separator, literal(text), "{}"]
    word = _LAST_WORD.search(text)
    return [*starts, "{}" + literal(word[0])] if word else starts


def _ends(text: str) -> list[str]:
    separator = "" if text[:1].isalnum() else literal(text[:1])
    numbered = _RUN.sub(lambda run: "{number}" if run[0].isdigit() else "{}", literal(text))
    ends = [separator + "{}" if _RUN.search(text) else literal(text), numbered, separator + "{}", "{}", "{number}{}"]
    word = _LETTERS.match(text, len(separator))
    return [*ends, f"{separator}{word[0]}{{}}"] if word else ends


def _blanked(text: str) -> str:
    """With `{}` for each word or number."""
    return _RUN.sub("{}", literal(text))
