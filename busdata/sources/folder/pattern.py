"""Patterns such as `{}_{patient}_{side}`, which say what the parts of a path mean."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from busdata.errors import BusdataError

FIELDS = ("patient", "series", "label", "side", "view")
_IDS = ("patient", "series")  # these may hold their separators, as Doe_Jane does, and may be given in pieces

_TOKEN = re.compile(r"(\{\{|\}\}|\{[^{}]*\}|\*\*/?)")
_LETTER = r"[^\W\d_]"
_CAMEL = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_WORD = rf"(?:\d+|{_LETTER}(?:(?!{_CAMEL})['\u2019]?{_LETTER})*\d*)"
_EDGE = rf"(?:{_CAMEL}|(?!(?<={_LETTER}){_LETTER}|(?<=\d)\d))"  # not within a word or a number
_FOLDERS = {"**": ".+", "**/": "(?:[^/]+/)*?"}
_MOST_TOKENS = 40  # each `{}` multiplies the work on a path that does not fit


class Pattern:
    """Fits the end of a path without its extension, from the start of a folder's or the file's name.

    A field takes as little as it can, and one that touches another field takes a single word such as `P01`.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = [token for token in _TOKEN.split(text.replace("\\", "/").removeprefix("/")) if token]
        self._check()
        self.fields = [token[1:-1] for token in self._tokens if token[1:-1] in FIELDS and _is_field(token)]
        self._regexes = [self._compile(spanning=False), self._compile(spanning=True)]

    def read(self, path: str) -> dict[str, str] | None:
        """The fields of `path`, or None if it does not fit. Its first level is the dataset's own folder."""
        for regex in self._regexes:
            if found := regex.fullmatch(path):
                values: dict[str, str] = {}
                for field, text in zip(self.fields, found.groups(), strict=True):
                    values[field] = f"{values[field]} {text}" if field in values else text
                return values
        return None

    def _check(self) -> None:
        known = {"{}", "{number}", "{{", "}}", *(f"{{{field}}}" for field in FIELDS)}
        for token in self._tokens:
            if token not in known and set(token) & set("{}"):
                raise BusdataError(
                    f"The pattern '{self.text}' has '{token}', which is no field. Choose from "
                    "{patient}, {series}, {label}, {side}, {view}, {number} and {}; write a brace as {{ or }}."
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
            elif token == "{number}":
                pieces.append(r"(?<!\d)\d+(?!\d)")
            elif not _is_field(token):
                pieces.append(re.escape(token[0] if token in ("{{", "}}") else token))
            elif _takes_words(before) or _takes_words(after):
                pieces.append(f"({_WORD}){_EDGE if _takes_words(after) else ''}")
            else:
                around = "" if spanning and token[1:-1] in _IDS else before[-1:] + after[:1]
                separators = "".join(mark for mark in around if not mark.isalnum())
                pieces.append(f"([^/{re.escape(separators)}]+?)")
        return re.compile("".join(pieces), re.IGNORECASE | re.DOTALL)


@lru_cache(maxsize=1024)
def pattern(text: str) -> Pattern:
    return Pattern(text)


def unfit_files(patterns: Iterable[str], paths: Mapping[str, str]) -> list[str]:
    """The files whose paths fit none of the patterns."""
    unfit = list(paths)
    for text in patterns:
        unfit = [file for file in unfit if pattern(text).read(paths[file]) is None]
    return unfit


def literal(text: str) -> str:
    """`text` as a pattern that fits it."""
    return text.replace("{", "{{").replace("}", "}}")


def _takes_words(token: str) -> bool:
    return _is_field(token) and token != "{number}"


def _is_field(token: str) -> bool:
    return token.startswith("{") and token.endswith("}")
