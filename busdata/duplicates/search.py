"""Search distinct frames for pairs: by proposing and proving them, or by their perceptual hashes alone."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.candidates import NEIGHBOURS, Proposer
from busdata.duplicates.fingerprint import Frames
from busdata.duplicates.index import Cells, Index, unpack_neighbours
from busdata.duplicates.series import match_series
from busdata.duplicates.verify import Pair, Proof, Proofs, verify
from busdata.graph import components

LARGEST_SMALL_GROUP = NEIGHBOURS  # the members of a larger group can spend all their votes on each other
MOST_OVERLAYS = 3  # different middles within one surround that are believed to be overlays on one frame
PHASH_BITS = 10  # on BUSI the best pair F1; at 16 a hundred strangers chain together
PHASH_NEIGHBOURS = 8
SPANNING_PASSES = 2
SAME_EXTENT = 0.8  # a copy that shares this much of either frame's tissue would find the same partners


def proven_pairs(frames: Frames) -> Proofs:
    """Propose and prove pairs of frames, in rounds that keep many copies of one frame from hiding anything.

    Frames of one group are not compared. Each round makes one group of every large set of proven frames, whose members
    then search again for partners outside it.
    """
    series_groups = frames.series_groups()
    if not series_groups.any():
        return {}
    proposer = Proposer(frames)
    same_hash = [(a, b) for a, b in _equal_phashes(frames.phashes, series_groups) if proposer.is_key[[a, b]].any()]
    proofs = verify(frames, proposer.landmarks, same_hash)
    groups, _ = _merge_large_groups(series_groups, proofs)
    queried = np.flatnonzero(proposer.is_key)
    rounds = 0
    while len(queried):
        rounds += 1
        candidates = [pair for pair in proposer.propose(queried, groups, f"round {rounds}") if pair not in proofs]
        # Many copies of one frame need no more proofs than join them, so those are tried first.
        for _ in range(SPANNING_PASSES):
            copies = [pair for pair, proof in proofs.items() if proof.kind == "copy"]
            due = _spanning(candidates, _joined(groups, copies))
            proofs |= verify(frames, proposer.landmarks, due)
            candidates = [pair for pair in candidates if pair not in due]
        joined, _ = _merge_large_groups(groups, proofs)
        proofs |= verify(frames, proposer.landmarks, [(a, b) for a, b in candidates if joined[a] != joined[b]])
        groups, merged = _merge_large_groups(groups, proofs)
        queried = _representatives(np.flatnonzero(proposer.is_key & merged), proofs)
    return match_series(frames, _without_consoles(series_groups, proofs))


def _spanning(candidates: Sequence[Pair], groups: Integers) -> set[Pair]:
    """Choose the earliest candidates that would join all that these can join, and all those within a small group."""
    parent = list(range(len(groups)))  # of each group
    group_of = groups.tolist()

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    chosen = set()
    for a, b in candidates:
        ours, theirs = root(group_of[a]), root(group_of[b])
        if ours != theirs:
            parent[ours] = theirs
            chosen.add((a, b))
    joined = _joined(groups, chosen)
    is_small = (np.bincount(joined)[joined] <= LARGEST_SMALL_GROUP).tolist()
    return chosen | {(a, b) for a, b in candidates if is_small[a]}


def _representatives(members: Integers, proofs: Proofs) -> Integers:
    """Leave out each of the `members` that is a near-whole copy of one that stays, or of a copy of that one."""
    whole_copies: dict[int, list[int]] = defaultdict(list)
    for (a, b), proof in proofs.items():
        if proof.kind == "copy" and proof.extent >= SAME_EXTENT:
            whole_copies[a].append(b)
            whole_copies[b].append(a)
    chosen = []
    represented: set[int] = set()
    for frame in sorted(members.tolist(), key=lambda frame: -len(whole_copies[frame])):
        if frame not in represented:
            chosen.append(frame)
            for copy in whole_copies[frame]:
                represented.update([copy, *whole_copies[copy]])
    return np.array(chosen, int)


def phash_pairs(frames: Frames) -> Proofs:
    """Pair the frames whose perceptual hashes are close. Nothing is proven."""
    groups = frames.series_groups()
    if not groups.any():
        return {}
    packed = np.frombuffer(bytes.fromhex("".join(frames.phashes)), np.uint8)
    bits = np.unpackbits(packed).reshape(-1, 64).view(np.int8)
    _, first_of_each_hash = np.unique(frames.phashes, return_index=True)
    distinct = np.sort(first_of_each_hash)
    index = Index(2 * bits[distinct] - 1, Cells(len(distinct), 64))
    neighbours = index.nearest(np.arange(len(distinct)), groups[distinct], PHASH_NEIGHBOURS)
    rows, products = unpack_neighbours(neighbours)
    query, rank = np.nonzero(products >= 64 - 2 * PHASH_BITS)
    close = np.sort(distinct[np.c_[query, rows[query, rank]]]).tolist()
    close += _equal_phashes(frames.phashes, groups)
    proofs = {}
    for a, b in close:
        equal_bits = float(np.mean(bits[a] == bits[b]))
        proofs[a, b] = Proof("copy", equal_bits, None, None)
    return proofs


def _equal_phashes(phashes: Sequence[str], groups: Integers) -> list[Pair]:
    """Pair each frame with the first that has its perceptual hash, unless they are of one group."""
    first_with: dict[str, int] = {}
    candidates = []
    for frame, phash in enumerate(phashes):
        first = first_with.setdefault(phash, frame)
        if groups[first] != groups[frame]:
            candidates.append((first, frame))
    return candidates


def _merge_large_groups(groups: Integers, proofs: Proofs) -> tuple[Integers, Integers]:
    """Merge the groups that proofs join into a large one. Give the new groups, and flag the frames of those merged."""
    a, b = groups[_ends(_undoubted(proofs))]
    component = components(len(groups), a, b)[groups]
    large = np.bincount(component)[component] > LARGEST_SMALL_GROUP
    newly_joined = np.isin(groups, [a[a != b], b[a != b]])
    merged = large & newly_joined
    lowest_group = np.full(len(groups), len(groups))
    np.minimum.at(lowest_group, component, groups)
    return np.where(merged, lowest_group[component], groups), merged


def _without_consoles(groups: Integers, proofs: Proofs) -> Proofs:
    """Drop the pairs that share only a console. A surround that joins many frames, otherwise unlinked, is one too."""
    view = _joined(groups, _undoubted(proofs))
    joined = components(len(groups), *view[_ends(proofs)])
    views_joined = np.bincount(joined)[joined[view]]
    kept = {}
    for (a, b), proof in proofs.items():
        if not proof.doubt or (proof.doubt == "hollow" and views_joined[a] <= MOST_OVERLAYS):
            kept[a, b] = proof
    return kept


def _joined(groups: Integers, pairs: Iterable[Pair]) -> Integers:
    """Give each frame a new group, of all the `groups` that the pairs join."""
    return np.asarray(components(len(groups), *groups[_ends(pairs)])[groups])


def _undoubted(proofs: Proofs) -> list[Pair]:
    return [pair for pair, proof in proofs.items() if not proof.doubt]


def _ends(pairs: Iterable[Pair]) -> Integers:
    """The pairs' first frames, and their second ones."""
    return np.array(list(pairs), np.intp).reshape(-1, 2).T
