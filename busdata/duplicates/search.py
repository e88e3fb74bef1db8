"""Find the proven pairs among distinct frames, in rounds that keep a crowd of copies from hiding anything."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from busdata.arrays import Integers
from busdata.duplicates.candidates import NEIGHBOURS, Candidate, propose
from busdata.duplicates.fingerprint import Fingerprint
from busdata.duplicates.nearest import nearest
from busdata.duplicates.proof import Proof, prove
from busdata.graph import components
from busdata.parallel import each
from busdata.store.cache import Cache

Proofs = dict[tuple[int, int], Proof]  # by the positions of two frames, the lower first

CROWD = NEIGHBOURS  # the members of a larger group can spend all their votes on each other
ALIGNED_AT_ONCE = 8000  # candidates, whose fingerprints take 30 kB each
PHASH_BITS = 10  # on BUSI the best pair F1; at 16 a hundred strangers chain together
PHASH_NEIGHBOURS = 8


def proven_pairs(pixel_hashes: Sequence[str], phashes: Sequence[str], owners: Integers, cache: Cache) -> Proofs:
    """Frames with the same owner are not compared. The result depends on the frames and their order alone."""
    search = _Search(pixel_hashes, cache)
    search.verify(_equal_hashes(phashes))
    searched = np.ones(len(pixel_hashes), bool)
    search.thin_crowds(searched, copies_only=True)
    asking = searched.copy()
    while asking.any():
        search.verify(search.propose(np.flatnonzero(searched), owners, asking))
        asking = search.thin_crowds(searched)
    return search.proofs


def phash_pairs(phashes: Sequence[str], owners: Integers) -> Proofs:
    """Frames whose perceptual hashes are close. Nothing is proven."""
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(phashes)), np.uint8)).reshape(-1, 64).astype(np.int8)
    distinct = np.sort(np.unique(np.asarray(phashes, str), return_index=True)[1])
    rows, products = nearest(2 * bits[distinct] - 1, owners[distinct], np.arange(len(distinct)), PHASH_NEIGHBOURS)
    query, rank = np.nonzero(products >= 64 - 2 * PHASH_BITS)
    close = np.sort(distinct[np.c_[query, rows[query, rank]]]).tolist() + [pair[:2] for pair in _equal_hashes(phashes)]
    return {(a, b): Proof("copy", float(np.mean(bits[a] == bits[b])), None, None) for a, b in close}


def _equal_hashes(phashes: Sequence[str]) -> list[Candidate]:
    first: dict[str, int] = {}
    return [Candidate(a, b, 0) for b, phash in enumerate(phashes) if (a := first.setdefault(phash, b)) != b]


class _Search:
    def __init__(self, pixel_hashes: Sequence[str], cache: Cache) -> None:
        self.pixel_hashes, self.cache = pixel_hashes, cache
        self.proofs: Proofs = {}

    def propose(self, frames: Integers, owners: Integers, asking: Integers) -> list[Candidate]:
        kept = [(one.landmarks.copy(), one.gist.copy()) for one in map(self._fingerprint, frames)]
        landmarks, gists = zip(*kept, strict=True)
        found = propose(landmarks, np.stack(gists), owners[frames], asking[frames])
        return [Candidate(int(frames[a]), int(frames[b]), pose) for a, b, pose in found]

    def verify(self, candidates: Iterable[Candidate]) -> None:
        fresh = []
        for candidate in sorted(one for one in candidates if one[:2] not in self.proofs):
            known = self.cache.recall(self._key(candidate))
            if known is None:
                fresh.append(candidate)
            elif known:
                self._keep(candidate, Proof(known[0], known[1], np.array(known[2]), known[3]))
        for start in range(0, len(fresh), ALIGNED_AT_ONCE):
            self._align(fresh[start : start + ALIGNED_AT_ONCE])

    def thin_crowds(self, searched: Integers, copies_only: bool = False) -> Integers:
        """Stop searching the members of a crowd for whom a partner can stand; return the rest of those crowds."""
        edges = [pair for pair, proof in self.proofs.items() if proof.kind == "copy" or not copies_only]
        group = components(len(searched), *np.array(edges, np.intp).reshape(-1, 2).T)
        crowded = np.bincount(group, searched)[group] > CROWD
        partners = defaultdict(list)
        for a, b in edges:
            partners[a].append(b)
        standing = np.zeros_like(searched)
        for frame in np.flatnonzero(crowded).tolist():
            if searched[frame] and searched[partners[frame]].any():
                standing[frame], searched[partners[frame]] = True, False
        return np.asarray(searched & np.isin(group, group[standing]))

    def _keep(self, candidate: Candidate, proof: Proof) -> None:
        """Of a pair's proofs in several poses, the best."""
        rival = self.proofs.get(candidate[:2])
        if rival is None or proof.score > rival.score:
            self.proofs[candidate[:2]] = proof

    def _align(self, candidates: Sequence[Candidate]) -> None:
        prints = {frame: self._fingerprint(frame) for frame in {frame for one in candidates for frame in one[:2]}}
        proofs = each(
            lambda one: prove(prints[one.a], prints[one.b], one.pose), candidates, "Aligning", batch=64, pure=True
        )
        for candidate, proof in zip(candidates, proofs, strict=True):
            self.cache.remember(self._key(candidate), proof.plain() if proof else False)
            if proof:
                self._keep(candidate, proof)

    def _key(self, candidate: Candidate) -> str:
        return f"proof/{self.pixel_hashes[candidate.a][:32]}/{self.pixel_hashes[candidate.b][:32]}/{candidate.pose}"

    def _fingerprint(self, frame: int) -> Fingerprint:
        return Fingerprint.unpack(self.cache[f"fingerprint/{self.pixel_hashes[frame]}"])
