"""Which folders may be one patient's. Any may, unless its name or its size says otherwise.

Binding too much costs a split some balance, whereas binding too little leaks.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from statistics import median

from busdata.names import ancestors, basename, common_folder, fold, parent
from busdata.sources.folder.folder_names import is_collection, is_id, occasions_in, people_in
from busdata.sources.folder.owners import COUNTER, MOST_VISITS
from busdata.sources.labels import MOST_CLASSES, label_of

_TAKES_PER_SIBLING = 10  # the fewer the folders, the smaller they may be and yet be classes: three of over 30 images
MOST_TAKES = 200  # stills and series of one patient; five times the most in BUS-UCLM
LARGEST_SHARE = 1 / 3  # of its siblings' images; a bound folder beyond this upsets any split
FEW = 3  # so many ids make their folder a site, and a name that recurs in more folders is a kind of image
_GRADES = {*"0123456", "4a", "4b", "4c"}

Names = tuple[str, ...]
Chains = Mapping[Names, int]  # the names on the way to a folder, and the stills and series that it holds


def owners_of_folders(takes: Mapping[str, int]) -> dict[str, Names]:
    """The ids that bind each folder, given its stills and series. Dates and studies count if no name does."""
    levels = {level for folder in takes for level in ancestors(folder + "/")}
    shared = ancestors(common_folder(folder + "/" for folder in takes) + "/")
    alone = sum(takes.values()) <= MOST_TAKES  # the dataset may be one patient's, within a cohort
    levels -= {level for level in shared if not (alone and any(map(is_id, people_in(basename(level)))))}
    occasions = _occasions(levels)
    return _bound(takes, occasions) | _bound(takes, _people(levels - _kinds(occasions)))


def _occasions(levels: Collection[str]) -> dict[str, Names]:
    """Dates and studies; also folders too many to be classes, and cases of a class such as benign_1 and benign_2."""
    siblings = Counter(map(parent, levels))
    counting = {at: (parent(at), label_of(basename(at))) for at in levels if at[-1].isdigit()}
    alike = Counter(kind for kind in counting.values() if kind[1])
    many = {at for at in levels if siblings[parent(at)] > MOST_CLASSES or (at in counting and alike[counting[at]] > 1)}
    return {at: (basename(at),) if at in many else occasions_in(basename(at)) for at in levels}


def _kinds(occasions: Mapping[str, Names]) -> set[str]:
    """A folder that every one of several dates or studies has is a kind of image, and no patient."""
    inner = [level for level in occasions if occasions.get(parent(level)) and not is_id(basename(level))]
    counts, studies = Counter(fold(basename(level)) for level in inner), len(set(map(parent, inner)))
    return {level for level in inner if counts[fold(basename(level))] == studies > FEW}


def _people(levels: Collection[str]) -> dict[str, Names]:
    """Among patients' folders, one called Day or AP is a patient's too."""
    people = {level: people_in(basename(level)) for level in levels}
    named, nameless = (Counter(parent(at) for at in levels if bool(people[at]) == has) for has in (True, False))
    for level in levels:
        if named[parent(level)] > max(FEW, nameless[parent(level)]) and not is_collection(basename(level)):
            people[level] = people[level] or (basename(level),)
    return people


def _bound(takes: Mapping[str, int], names_of: Mapping[str, Names]) -> dict[str, Names]:
    spellings: dict[str, str] = {}
    chains: dict[Names, int] = defaultdict(int)
    chain_of = {}
    for folder, count in takes.items():
        names = (one for level in reversed([*ancestors(folder + "/")]) for one in names_of.get(level, ()))
        chain_of[folder] = tuple(spellings.setdefault(fold(one), one) for one in names)
        chains[chain_of[folder]] += count
    owners = dict(_owners(chains))
    return {folder: owners[chain] for folder, chain in chain_of.items() if chain in owners}


def _owners(chains: Chains) -> Iterator[tuple[Names, Names]]:
    """The outermost folder that is no crowd binds all that it holds."""
    siblings: dict[str, dict[Names, int]] = defaultdict(dict)
    for chain, count in chains.items():
        if chain:
            siblings[chain[0]][chain[1:]] = count
    crowds, rare = _crowds(siblings), _rare(siblings)
    within: dict[Names, int] = defaultdict(int)  # the crowds are pooled, since a patient may lie in several
    for name, inner in siblings.items():
        for rest, count in inner.items():
            if name in crowds:
                within[rest] += count
            else:
                yield (name, *rest), tuple(dict.fromkeys((name, *(one for one in rest if one in rare))))
    found = dict(_owners(within)) if within else {}
    yield from (((name, *rest), found[rest]) for name in crowds for rest in siblings[name] if rest in found)


def _crowds(siblings: Mapping[str, Chains]) -> set[str]:
    """The classes, sites and shards among them: a few large folders, or one that dwarfs the rest."""
    sizes = {name: sum(inner.values()) for name, inner in siblings.items()}
    children = {name: {rest[0] for rest in inner if rest} for name, inner in siblings.items()}
    unsure = {name for name in siblings if not is_id(name)}
    if len(siblings) == 1 and any(len(found) > 1 for found in children.values()):
        return set(siblings) if unsure or max(map(len, children.values())) > MOST_VISITS else set()
    if unsure and (look_like_classes(sizes) or _hold_many_people(children.values())):
        return unsure
    large = {name for name in unsure if sizes[name] > MOST_TAKES}
    large |= {name for name in siblings if len(children[name]) > MOST_CLASSES}
    least = LARGEST_SHARE * sum(sizes.values())
    return {name for name in large if sizes[name] > least}


def look_like_classes(sizes: Mapping[str, int]) -> bool:
    """Few and large. 0, 1 and 2 are classes at any size, and so are BI-RADS grades that do not count from 1."""
    names = set(map(fold, sizes))
    return len(sizes) <= MOST_CLASSES and (
        median(sizes.values()) > _TAKES_PER_SIBLING * len(sizes)
        or (len(sizes) <= FEW and max(map(len, sizes)) == 1)
        or (names <= _GRADES and ("1" not in names or {"4a", "4b"} <= names))
    )


def _hold_many_people(children: Collection[set[str]]) -> bool:
    people = [[name for name in found if not COUNTER.fullmatch(name)] for found in children]
    return len(people) <= MOST_CLASSES and (
        median(map(len, people)) > max(MOST_VISITS, len(people))
        or median(sum(map(is_id, found)) for found in people) > max(FEW, len(people))
    )


def _rare(siblings: Mapping[str, Chains]) -> set[str]:
    """The inner names that may be a patient who lies in several batches, unlike `radial`, which lies in many."""
    around = defaultdict(set)
    for name, inner in siblings.items():
        for one in {one for rest in inner for one in rest if not COUNTER.fullmatch(one)}:
            around[one].add(name)
    most = max(1, min(FEW, len(siblings) // 2))
    return {one for one, names in around.items() if len(names) <= most}
