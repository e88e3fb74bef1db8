"""Patterns such as `{}_{patient}_{side}`, which say what the parts of a path mean."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache

from busdata.errors import BusdataError
from busdata.names import PATIENT_WORDS, loose_id

FIELDS = ("patient", "series", "label", "side", "view")
ANYTHING = "{}"  # the pattern that fits any file, and says nothing of it
_IDS = ("patient", "series")  # these may hold their separators, as Doe_Jane does, and may be given in pieces

_TOKEN = re.compile(r"(\{\{|\}\}|\{[^{}]*\}|\*\*/?)")
_LETTER = r"[^\W\d_]"
_CAMEL = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_WORD = rf"(?:\d+|{_LETTER}(?:(?!{_CAMEL})['\u2019]?{_LETTER})*\d*)"
_EDGE = rf"(?:{_CAMEL}|(?!(?<={_LETTER}){_LETTER}|(?<=\d)\d))"  # not within a word or a number
_TITLE = rf"(?:(?:{'|'.join(sorted(PATIENT_WORDS))})[-_ .](?!20\d{{6}})(?=\d))"  # as in case_07, not of a date
_WORD_BEFORE = re.compile(rf"(?<!{_LETTER}){_LETTER}+[-_ ]?$")
_FOLDERS = {"**": ".+", "**/": "(?:[^/]+/)*?"}
_MOST_TOKENS = 40  # each `{}` multiplies the work on a path that does not fit


class Pattern:
    """Fits the end of a path without its extension, from the start of a folder's or the file's name.

    A field takes as little as it can, and one that touches another field takes a single word such as `P01`.
    A word for "patient" goes with the number after it.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = [token for token in _TOKEN.split(text.replace("\\", "/").removeprefix("/")) if token]
        self._check()
        self.fields = [token[1:-1] for token in self._tokens if token[1:-1] in FIELDS and _is_field(token)]
        self._plain = self._compile(spanning=False)

    def read(self, path: str) -> dict[str, str] | None:
        """The fields of `path`, or None if it does not fit. Its first level is the dataset's own folder."""
        found = self._match(path)
        if found is None:
            return None
        values: dict[str, str] = {}
        for field, text in zip(self.fields, found.groups(), strict=True):
            values[field] = f"{values[field]} {text}" if field in values else text
        return values

    def read_all(self, paths: Mapping[str, str]) -> dict[str, dict[str, str]]:
        """The fields of each file whose path fits.

        The dataset's own folder is a field only where it is an id, or where the pattern fits nothing below it.
        """
        below = {file: self.read(_without_root(path)) for file, path in paths.items()}
        fitting = {file: fields for file, fields in below.items() if fields is not None}
        if fitting:
            return fitting
        whole = {file: self.read(path) for file, path in paths.items()}
        return {file: fields for file, fields in whole.items() if fields is not None}

    def word_before_patient(self, path: str) -> str:
        """Such as the `US` that `US{patient}_{}` leaves out of US0001_2."""
        found = self._match(path)
        if found is None:
            return ""
        word = _WORD_BEFORE.search(path[: found.start(self.fields.index("patient") + 1)])
        return word[0] if word else ""

    def _match(self, path: str) -> re.Match[str] | None:
        return self._plain.fullmatch(path) or self._spanning.fullmatch(path)

    @cached_property
    def _spanning(self) -> re.Pattern[str]:
        return self._compile(spanning=True)

    def _check(self) -> None:
        known = {"{}", "{number}", "{digit}", "{{", "}}", *(f"{{{field}}}" for field in FIELDS)}
        for token in self._tokens:
            if token not in known and set(token) & set("{}"):
                raise BusdataError(
                    f"The pattern '{self.text}' has '{token}', which is no field. Choose from "
                    "{patient}, {series}, {label}, {side}, {view}, {number}, {digit} and {}; write a brace as {{ or }}."
                )
            if "*" in token and token not in _FOLDERS:
                raise BusdataError(
                    f"The pattern '{self.text}' has a *, which is no wildcard here. Write {{}} for any text within "
                    "one name, and ** for any folders."
                )
        if not 0 < len(self._tokens) <= _MOST_TOKENS:
            raise BusdataError(f"The pattern '{self.text}' is empty or too long. Write one such as {{patient}}_{{}}.")

    def _compile(self, spanning: bool) -> re.Pattern[str]:
        """With `spanning`, an id may hold the separators that stand around it."""
        pieces = ["[^/]*/" if self.text.startswith("/") else "(?:.*/)?"]
        padded = ["", *self._tokens, ""]
        for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
            if token in _FOLDERS:
                pieces.append(_FOLDERS[token])
            elif token == "{}":
                pieces.append(f"{_EDGE}[^/]*?{_EDGE}")
            elif token == "{number}" and before[1:-1] in _IDS:
                pieces.append(rf"(?!['\u2019]?{_LETTER}){_EDGE}\d*(?!\d)")  # Doe12 and Doe are one patient's
            elif token == "{number}":
                pieces.append(r"(?<!\d)\d+(?!\d)")
            elif token == "{digit}":
                pieces.append(r"\d")
            elif not _is_field(token):
                pieces.append(re.escape(token[0] if token in ("{{", "}}") else token))
            else:
                pieces.append(_field_regex(before, token[1:-1], after, spanning))
        return re.compile("".join(pieces), re.IGNORECASE | re.DOTALL)


@lru_cache(maxsize=1024)
def pattern(text: str) -> Pattern:
    return Pattern(text)


def unfit_files(patterns: Iterable[str], paths: Mapping[str, str]) -> list[str]:
    """The files whose paths fit none of the patterns."""
    fitting: set[str] = set()
    for text in patterns:
        fitting.update(pattern(text).read_all(paths))
    return [file for file in paths if file not in fitting]


def tell_patients(patterns: Collection[str] | None) -> bool:
    """Whether the user's patterns say who the patients are, or that the paths do not. Others give labels, say."""
    if patterns is None:
        return False
    return not patterns or ANYTHING in patterns or any("patient" in pattern(text).fields for text in patterns)


def literal(text: str) -> str:
    """`text` as a pattern that fits it."""
    return text.replace("{", "{{").replace("}", "}}").replace("*", "{}")


def _field_regex(before: str, field: str, after: str, spanning: bool) -> str:
    """`before` and `after` are the tokens beside it."""
    title = f"{_TITLE}?" if field == "patient" else ""
    if _takes_words(before) or _takes_words(after):
        return f"({title}{_WORD}){_EDGE if _takes_words(after) else ''}"
    around = "" if spanning and field in _IDS else before[-1:] + after[:1]
    separators = "".join(mark for mark in around if not mark.isalnum())
    start = _EDGE if field in _IDS and before[-1:].isalpha() else ""  # P{patient} does not fit Patient_7
    return f"{start}({title}[^/{re.escape(separators)}]+?)"


def _without_root(path: str) -> str:
    root, _, rest = path.partition("/")
    return path if loose_id(root).isdigit() else f"/{rest}"


def _takes_words(token: str) -> bool:
    return _is_field(token) and token not in ("{number}", "{digit}")


def _is_field(token: str) -> bool:
    return token.startswith("{") and token.endswith("}")
