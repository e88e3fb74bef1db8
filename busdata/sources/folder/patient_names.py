"""Which files are one patient's by their names. Those that begin alike are, unless that beginning is a crowd's.

Binding too much costs a split some balance, whereas binding too little leaks.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from busdata.names import basename, fold
from busdata.sources.folder.folder_names import is_id, names_nobody
from busdata.sources.folder.owners import DATE, MOST_VISITS, OCCASION
from busdata.sources.folder.paths import PATIENT_WORDS
from busdata.sources.folder.patient_folders import LARGEST_SHARE, MOST_TAKES, Names, look_like_classes

_HASH = r"(?=\d*[a-f])[0-9a-f]{8,}(?![^\W_])"
_STATED = rf"(?:{'|'.join(sorted(PATIENT_WORDS))})[-_. ]?(?:{_HASH}|\d+)"
_PIECE = re.compile(
    rf"""(?ix)(?<![^\W_])(?: {_HASH} | (?P<stated>{_STATED}) | (?P<date>{DATE})(?!\d)
    | [^\W\d_]{{3,}}(?=\d+(?![^\W_]))  # Doe of Doe12
    | [^\W\d_]*\d+(?=[^\W\d_]{{1,5}}(?![^\W_]))  # 12 of 12a and 12right
    ) | [^\W_]+"""
)
_LONG = 5  # digits after any zeros; a shorter number counts within its prefix, as in benign_12 and malignant_12


def owners_in_names(paths: Collection[str]) -> dict[str, str]:
    """The id that binds each path, given without its extension. A date or a visit counts if no name does."""
    names = Counter(map(basename, paths))
    literal, telling = {}, {}
    for name in names:
        pieces = list(_PIECE.finditer(name))
        literal[name], telling[name] = _chain(name, pieces, occasions=True), _chain(name, pieces, occasions=False)
    owners = dict(_owners(literal, len(paths))) | dict(_owners(telling, len(paths)))
    owners |= {name: name for name, count in names.items() if count > 1 and _is_stated(name)}  # left/P01, right/P01
    return {path: owners[basename(path)] for path in paths if basename(path) in owners}


def _chain(name: str, pieces: list[re.Match[str]], occasions: bool) -> Names:
    """Ever narrower ids, as if the name were a path: `BUSI_benign_12_a` gives BUSI, BUSI_benign_12 and itself."""
    chain = [piece[0] for piece in pieces if piece["stated"] and is_sure_id(piece[0])]
    for piece in pieces:
        text, prefix = piece[0], name[: piece.end()]
        if piece["date"] or OCCASION.fullmatch(text) or names_nobody(text):
            chain += [prefix] * (occasions and text[-1].isdigit())
        elif not occasions and (piece["stated"] or _stands_alone(piece, pieces)):
            chain.append(text)
        elif not occasions or not text.isalpha():
            chain.append(prefix)
    return tuple(dict.fromkeys(chain))


def _stands_alone(piece: re.Match[str], pieces: list[re.Match[str]]) -> bool:
    """A word or a hospital's number means the same after any prefix. A number at the very end counts files."""
    if piece[0].isalpha():
        return len(piece[0]) > 1
    counts = piece is pieces[-1] and not any(other["date"] for other in pieces)
    return not counts and len(re.sub(r"^\D*0*", "", piece[0])) >= _LONG


def _owners(chains: Mapping[str, Names], total: int) -> Iterator[tuple[str, str]]:
    """The widest id that is no crowd's binds, if it is shared or is followed by more, as in P01_1."""
    groups = defaultdict(list)
    for name, chain in sorted(chains.items()):
        if chain:
            groups[fold(chain[0])].append(name)
    crowds = _crowds({one: len(names) for one, names in groups.items()}, total)
    for one, names in groups.items():
        if one not in crowds and (len(names) > 1 or (_is_stated(one) and fold(names[0]) != one)):
            yield from ((name, chains[names[0]][0]) for name in names)
    if crowds:  # they are pooled, since a patient may lie in several
        yield from _owners({name: chains[name][1:] for one in crowds for name in groups[one]}, total)


def _crowds(sizes: Mapping[str, int], total: int) -> set[str]:
    """The prefixes of datasets, classes and sites: a few large ones, or one that many of the files have."""
    unsure = {one for one in sizes if not (is_sure_id(one) or _is_stated(one))}
    if unsure and look_like_classes(sizes):
        return unsure
    most = {one: min(MOST_VISITS, total - 1) if one in unsure else MOST_TAKES for one in sizes}
    return {one for one, size in sizes.items() if size > max(most[one], LARGEST_SHARE * total)}


def is_sure_id(name: str) -> bool:
    """P01 and 0041000 are. A date is not, and case2 may count one patient's cases."""
    return is_id(name) and not re.fullmatch(DATE, name) and sum(map(str.isdigit, name)) > 1


def _is_stated(name: str) -> bool:
    return bool(re.fullmatch(_STATED, name, re.IGNORECASE))
