"""Put many candidates to the proof at once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial

from busdata.duplicates.candidates import Candidate
from busdata.duplicates.fingerprint import Fingerprint
from busdata.duplicates.frames import Frames
from busdata.duplicates.proof import Proof, prove
from busdata.parallel import spread


def align(frames: Frames, candidates: Sequence[Candidate]) -> Iterable[Proof | None]:
    fingerprint = cache(frames.fingerprint)

    def work_for(some: Sequence[Candidate]) -> Callable[[Candidate], Proof | None]:
        return partial(_try, {frame: fingerprint(frame) for one in some for frame in one[:2]})

    return spread(work_for, candidates, "Aligning", batch=64)


def _try(prints: Mapping[int, Fingerprint], candidate: Candidate) -> Proof | None:
    return prove(prints[candidate.a], prints[candidate.b], candidate.pose)
