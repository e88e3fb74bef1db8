"""Take paths apart into fields: numbers, dates, codes, known words, and names that are unknown."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from busdata.names import IMAGE_EXTENSIONS, MEDIUM_WORDS, PART_WORDS, PATIENT_WORDS, fold
from busdata.sources.folder.paths import side_and_view
from busdata.sources.labels import LABEL_WORDS
from busdata.sources.mask_names import ANATOMY_WORDS, MASK_WORDS

Meaning = Literal[
    "patient", "case", "clip", "study", "occasion", "edit", "label", "part", "collection", "view", "filler"
]
Kind = Literal["name", "letter", "number", "date", "code"] | Meaning

# A word that is missing here passes for a name. That can bring a needless question, but never hides a patient.
_WORDS: dict[Meaning, str] = {
    "filler": """all raw processed new old extra misc unsorted labeled labelled unlabeled unlabelled with without and of
        cases patients subjects studies stills ultrasound export sample samples screenshot capture pic picture photo
        file im wa breast abus thyroid liver mode up clips lesions masses tumors nodules cropped resized""",
    "view": """axilla doppler color colour elasto elastography bmode ceus radial antiradial rad arad trans transverse
        long longitudinal sag sagittal baseline followup follow pre post before after preop postop screening diagnostic
        initial recall first second cc mlo swe strain cdfi cdus flow power gray grey grayscale greyscale""",
    "case": "case id",
    "clip": "video vid clip cine sweep loop",
    "study": "study exam accession lesion nodule mass",
    "occasion": "frame slice visit session ses day week month year run take view series se st",
    "edit": """aug augmented augmentation copy flip flipped hflip vflip mirror mirrored rot rotate rotated rotation crop
        sharpen sharpened blur blurred noise noisy bright brightness contrast zoom shift shear clahe rf orig""",
    "label": """cyst cysts cystic solid fibroadenoma carcinoma idc ilc dcis invasive ductal lobular lipoma papilloma
        mastitis abscess abnormal sick suspicious positive negative pos neg yes no non not unknown others""",
    "part": "internal external holdout dev eval excluded",
    "collection": """site center centre hospital clinic scanner vendor shard batch chunk part fold split set dataset
        class type grade category birads bi rads tirads age""",
}
_MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(MEDIUM_WORDS | MASK_WORDS | ANATOMY_WORDS | IMAGE_EXTENSIONS, "filler"),
    **dict.fromkeys(PATIENT_WORDS, "patient"),
    **dict.fromkeys(LABEL_WORDS, "label"),
    **dict.fromkeys(PART_WORDS, "part"),
    **{word: meaning for meaning, listed in _WORDS.items() for word in listed.split()},
}
VALUES = ("name", "letter", "number", "date", "code")  # the kinds that are no known words
_CLASS_LETTERS = ({"b", "m"}, {"b", "m", "n"}, {"y", "n"})  # benign, malignant and normal; yes and no
_LONG = 5  # digits after any zeros, from which a number may be a hospital's
_COUNTED = ("patient", "case", "clip", "study", "occasion", "edit", "collection")  # these say what their number is

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[01]\d|2[0-3])[-_.:]?[0-5]\d[-_.:]?[0-5]\d"
_DATE = rf"{_YEAR}{_MONTH}{_DAY}|{_YEAR}[-_. ]{_MONTH}[-_. ]{_DAY}|{_DAY}[-_.]{_DAY}[-_.]{_YEAR}"
_HEX = "[0-9a-fA-F]"
_PIECE = re.compile(
    rf"""(?x)
    (?<![^\W_]) (?P<code>
        \d+(?:\.\d+){{4,}}  # a DICOM UID
        | {_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}
        | x?(?={_HEX}*\d[a-fA-F]){_HEX}{{8,}}  # a hash, unlike the accession number A7700101
        | (?=[A-Z\d]{{4,12}}(?![^\W_]))(?!\d+[LR]\d(?![^\W_]))  # a pseudonym such as X7K2Q, unlike 12L1
          [A-Z]*(?:\d+[A-Z]+)+\d+[A-Z]*
    ) (?![^\W_])
    | (?P<size> (?<!\d)[1-9]\d{{2,3}}x[1-9]\d{{2,3}}(?!\d) )
    | (?P<date> (?:{_DATE})(?:(?:[-_ T]|\ at\ )?{_TIME}(?:\s[AP]M)?)? | ^{_YEAR}(?:-{_MONTH})?$ ) (?!\d)
    | (?P<number> \d+ )
    | (?P<word> [^\W\d_]+ (?:['\u2019][^\W\d_]+)? )
    """
)
_HASH = re.compile(rf"{_HEX}{{8,}}(?![^\W_])")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LONGEST_GAP = 2  # characters between a word and its number, as in `Case (7)`


class Field(NamedTuple):
    kind: Kind
    text: str
    start: int
    end: int
    counts: Meaning | None = None  # what the word before it says that it is, as `patient` does in patient_07
    word_start: int = 0  # where that word begins


class Span(NamedTuple):
    """A field, and the level of the path that has it."""

    level: int
    field: Field

    @property
    def place(self) -> tuple[int, int]:
        return self.level, self.field.start


class Role(NamedTuple):
    """Such as the second bare number of a path."""

    kind: str
    nth: int


Spans = tuple[Span, ...]


def parse_paths(paths: Collection[str], first_frames: Collection[str] = ()) -> dict[str, list[Span]]:
    """The fields of each path, which is without its extension and begins with the dataset's own folder.

    Each of the `first_frames` stands for its series, so its frame number tells nothing.
    """
    parsed = {path: _parse(path, path in first_frames) for path in paths}
    _mark_class_folders(parsed)
    _mark_class_letters(parsed)
    _mark_hashes(parsed)
    return parsed


def _parse(path: str, is_first_frame: bool) -> list[Span]:
    """Of the dataset's own folder, only an id counts, as in `ingest export/P07`."""
    root, *folders, name = path.split("/")
    spans = [Span(0, field) for field in _folder_fields(root) if _kind(field) in ("patient", "long")]
    for level, folder in enumerate(folders, 1):
        spans += [Span(level, field) for field in _folder_fields(folder)]
    own = list(_fields(name, is_folder=False))
    if is_first_frame:
        numbers = [field for field in own if field.kind in ("number", "code")]
        own = [field for field in own if field not in numbers[-1:]]
    return spans + [Span(len(folders) + 1, field) for field in own]


def _mark_class_folders(parsed: Mapping[str, list[Span]]) -> None:
    """Folders called 0 and 1 are classes. With a 2 beside them, they may as well be patients or clips."""
    folders = {folder for path in parsed for folder in path.split("/")[1:-1] if folder.isdigit()}
    if folders != {"0", "1"}:
        return
    for path, spans in parsed.items():
        levels = path.split("/")[:-1]
        for at, (level, field) in enumerate(spans):
            if level < len(levels) and levels[level] in folders:
                spans[at] = Span(level, field._replace(kind="label"))


def _mark_class_letters(parsed: Mapping[str, list[Span]]) -> None:
    """If every name begins with B or M and a number, those are classes."""
    places = []
    for path, spans in parsed.items():
        own = [at for at, span in enumerate(spans) if span.level == path.count("/")]
        if [spans[at].field.kind for at in own[:2]] != ["letter", "number"]:
            return
        places.append((spans, own[0]))
    if {spans[at].field.text.lower() for spans, at in places} in _CLASS_LETTERS:
        for spans, at in places:
            spans[at] = Span(spans[at].level, spans[at].field._replace(kind="label"))


def _mark_hashes(parsed: Mapping[str, list[Span]]) -> None:
    """Where most names begin with a hash, so do those in which it happens to look like a number, or a word and one."""
    starts = {path: _HASH.match(path.rpartition("/")[2]) for path in parsed}
    hashes = {path: start[0] for path, start in starts.items() if start}
    misread = [path for path in hashes if not any(_is_leading_code(span, path) for span in parsed[path])]
    if 2 * (len(hashes) - len(misread)) <= len(parsed):
        return
    for path in misread:
        level, text = path.count("/"), hashes[path]
        folders = [span for span in parsed[path] if span.level < level]
        rest = [span for span in parsed[path] if span.level == level and span.field.start > len(text)]
        parsed[path][:] = [*folders, Span(level, Field("code", text, 0, len(text))), *rest]


def _is_leading_code(span: Span, path: str) -> bool:
    return span.field.kind == "code" and span.place == (path.count("/"), 0)


def is_known(text: str) -> bool:
    """Whether an id is nothing but known words, as `IMG`, `aug` and `Day` are."""
    return all(field.kind not in VALUES for field in _folder_fields(text))


def may_be_name(text: str) -> bool:
    """Whether a known word could be somebody's name all the same, as `Day` could and `IMG` could not."""
    return text.istitle() and fold(text) not in MEDIUM_WORDS and _kind_of_word(text) not in ("edit", "label")


def roles(spans: Sequence[Span]) -> Iterator[tuple[Role, Spans]]:
    """What each field is, in terms that do not depend on its exact place, since paths differ in their other words."""
    met: dict[str, int] = {}
    names: list[list[Span]] = []
    numbers = []
    for at, span in enumerate(spans):
        field = span.field
        if field.kind == "name" and not field.counts:
            if names and names[-1][-1] is spans[at - 1] and spans[at - 1].level == span.level:
                names[-1].append(span)
            else:
                names.append([span])
        elif field.kind in VALUES:
            kind = _kind(field)
            met[kind] = met.get(kind, 0) + 1
            yield Role(kind, met[kind]), (span,)
            if field.kind == "number" and field.counts != "collection":
                numbers.append(span)
            if field.kind == "code" and "." in field.text:  # the UIDs of one exam may differ only in their last number
                stem = field.text.rpartition(".")[0]
                yield (
                    Role("uid stem", met[kind]),
                    (Span(span.level, field._replace(text=stem, end=field.start + len(stem))),),
                )
    for nth, name in enumerate(names):
        yield Role("name", nth), tuple(name)
        yield Role("first word", nth), (name[0],)
        yield Role("last word", nth), (name[-1],)
    if numbers:  # 001 is the first number of one name, and the last of rot30_001
        yield Role("any number", 0), (numbers[0],)
        yield Role("any number", -1), (numbers[-1],)


def _kind(field: Field) -> str:
    is_long = field.kind == "number" and len(field.text.lstrip("0")) >= _LONG
    if is_long and field.counts in (None, "study"):
        return "long"
    return field.counts or field.kind


@lru_cache(maxsize=4096)
def _folder_fields(name: str) -> tuple[Field, ...]:
    return _fields(name, is_folder=True)


def _fields(name: str, is_folder: bool) -> tuple[Field, ...]:
    fields: list[Field] = []
    for kind, text, start in _pieces(name, is_folder):
        if fields and _is_counted(fields[-1], kind, start - fields[-1].end, is_folder):
            word = fields.pop()
            fields.append(Field(kind, text, start, start + len(text), _MEANINGS[fold(word.text)], word.start))
        elif kind == "label" and fields and fields[-1].kind == "label":  # non-cancer is one class, and cancer another
            first = fields.pop().start
            fields.append(Field(kind, name[first : start + len(text)], first, start + len(text), None, first))
        else:
            fields.append(Field(kind, text, start, start + len(text), None, start))
    return tuple(fields)


def _pieces(name: str, is_folder: bool) -> Iterator[tuple[Kind, str, int]]:
    for piece in _PIECE.finditer(name):
        text, start = piece[0], piece.start()
        if piece.lastgroup == "word":
            for kind, word in _words(text):
                yield kind, word, start
                start += len(word)
        elif piece.lastgroup == "code":
            yield "code", text, start
        elif piece.lastgroup == "size":
            yield "filler", text, start
        elif piece.lastgroup == "date" and (is_folder or len(text) > len("2023")):
            yield "date", text, start
        else:
            yield "number", text, start


def _is_counted(word: Field, kind: Kind, gap: int, is_folder: bool) -> bool:
    """Whether a field belongs to the word before it. `site_3/` is a site, but `set_3_1.png` may be patient 3's."""
    if word.kind not in _COUNTED or gap > _LONGEST_GAP:
        return False
    if word.kind == "collection":
        return kind in ("number", "letter", "name") and (is_folder or gap == 0)
    return kind in ("number", "code")


@lru_cache(maxsize=65536)
def _words(letters: str) -> tuple[tuple[Kind, str], ...]:
    """`AbbottLeft` is two words, since one of them is known. `McDonald` is one."""
    words = tuple((_kind_of_word(word), word) for word in _CAMEL.split(letters))
    if all(kind == "name" for kind, _ in words) or fold(letters) in _MEANINGS:
        return ((_kind_of_word(letters), letters),)
    return words


def _kind_of_word(word: str) -> Kind:
    if meaning := _MEANINGS.get(fold(word)):
        return meaning
    if any(side_and_view(word)):
        return "view"
    return "letter" if len(word) == 1 and word.isascii() else "name"
