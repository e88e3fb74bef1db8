"""Find the proven pairs among distinct frames, in rounds that keep a crowd of copies from hiding anything."""

from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.candidates import NEIGHBOURS, Candidate, Proposer
from busdata.duplicates.cells import Cells
from busdata.duplicates.frames import Frames
from busdata.duplicates.nearest import Index, parted
from busdata.duplicates.proof import Proof, Proofs
from busdata.duplicates.series import key_frames, match_series
from busdata.duplicates.trials import align
from busdata.graph import components

CROWD = NEIGHBOURS  # the members of a larger group can spend all their votes on each other
MOST_OVERLAYS = 3  # different middles within one surround that are believed to be overlays on one frame
ALIGNED_AT_ONCE = 4000  # candidates, whose two fingerprints take 30 kB each
PHASH_BITS = 10  # on BUSI the best pair F1; at 16 a hundred strangers chain together
PHASH_NEIGHBOURS = 8


def proven_pairs(frames: Frames) -> Proofs:
    """Each round gives a crowd one owner, and lets its members ask again for partners outside it."""
    owners = frames.owners()
    if not owners.any():
        return {}
    proposer = Proposer(frames)
    asking = key_frames(frames, proposer.gists)
    proofs = _verify(frames, [one for one in _equal_hashes(frames.phashes, owners) if asking[[one.a, one.b]].any()])
    owners, _ = _merge_crowds(owners, proofs)
    queries, rounds = np.flatnonzero(asking), count(1)
    while len(queries):
        candidates = proposer.propose(queries, owners, f"round {next(rounds)}")
        proofs |= _verify(frames, [one for one in candidates if one[:2] not in proofs])
        owners, merged = _merge_crowds(owners, proofs)
        queries = np.flatnonzero(asking & merged)
    return match_series(frames, _without_consoles(frames.owners(), proofs))


def phash_pairs(frames: Frames) -> Proofs:
    """Frames whose perceptual hashes are close. Nothing is proven."""
    owners = frames.owners()
    if not owners.any():
        return {}
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(frames.phashes)), np.uint8)).reshape(-1, 64).view(np.int8)
    distinct = np.sort(np.unique(frames.phashes, return_index=True)[1])
    index = Index(2 * bits[distinct] - 1, Cells(len(distinct), 64))
    rows, products = parted(index.nearest(np.arange(len(distinct)), owners[distinct], PHASH_NEIGHBOURS))
    query, rank = np.nonzero(products >= 64 - 2 * PHASH_BITS)
    close = np.sort(distinct[np.c_[query, rows[query, rank]]]).tolist()
    close += [pair[:2] for pair in _equal_hashes(frames.phashes, owners)]
    return {(a, b): Proof("copy", float(np.mean(bits[a] == bits[b])), None, None) for a, b in close}


def _equal_hashes(phashes: Sequence[str], owners: Integers) -> list[Candidate]:
    first: dict[str, int] = {}
    pairs = ((first.setdefault(phash, frame), frame) for frame, phash in enumerate(phashes))
    return [Candidate(a, b, 0) for a, b in pairs if owners[a] != owners[b]]


def _ends(pairs: Iterable[tuple[int, int]]) -> Integers:
    return np.array(list(pairs), np.intp).reshape(-1, 2).T


def _without_consoles(owners: Integers, proofs: Proofs) -> Proofs:
    """A surround that joins many frames, otherwise unlinked, is a console and no tissue."""
    view = components(len(owners), *owners[_ends(pair for pair, proof in proofs.items() if not proof.doubt)])[owners]
    joined = components(len(owners), *view[_ends(proofs)])
    views = np.bincount(joined)[joined[view]]
    return {
        (a, b): proof
        for (a, b), proof in proofs.items()
        if not proof.doubt or (proof.doubt == "hollow" and views[a] <= MOST_OVERLAYS)
    }


def _merge_crowds(owners: Integers, proofs: Proofs) -> tuple[Integers, Integers]:
    """The new owners, and a flag on each frame of the crowds that have grown."""
    a, b = owners[_ends(pair for pair, proof in proofs.items() if not proof.doubt)]
    group = components(len(owners), a, b)[owners]
    merged = (np.bincount(group)[group] > CROWD) & np.isin(owners, [a[a != b], b[a != b]])
    first = np.full(len(owners), len(owners))
    np.minimum.at(first, group, owners)
    return np.where(merged, first[group], owners), merged


def _verify(frames: Frames, candidates: Iterable[Candidate]) -> Proofs:
    def key(one: Candidate) -> str:
        return f"proof/{frames.pixel_hashes[one.a][:32]}/{frames.pixel_hashes[one.b][:32]}/{one.pose}"

    ordered = sorted(candidates)
    verdicts = dict(zip(ordered, frames.cache.recall_each(map(key, ordered)), strict=True))
    fresh = [one for one, verdict in verdicts.items() if verdict is None]
    for start in range(0, len(fresh), ALIGNED_AT_ONCE):
        batch = fresh[start : start + ALIGNED_AT_ONCE]
        for one, proof in zip(batch, align(frames, batch), strict=True):
            verdicts[one] = proof.plain() if proof else False
            frames.cache.remember(key(one), verdicts[one])
    proven = [(one, Proof.of(*verdict)) for one, verdict in verdicts.items() if verdict]
    return {one[:2]: proof for one, proof in sorted(proven, key=lambda item: item[1].score)}  # a pair's best pose wins
