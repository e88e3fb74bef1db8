"""Put many candidates to the proof at once."""

from collections.abc import Iterable, Sequence

from busdata.duplicates.candidates import Candidate
from busdata.duplicates.frames import Frames
from busdata.duplicates.proof import Proof, prove
from busdata.parallel import each


def align(frames: Frames, candidates: Sequence[Candidate]) -> Iterable[Proof | None]:
    prints = {frame: frames.fingerprint(frame) for frame in {frame for one in candidates for frame in one[:2]}}
    return each(lambda one: prove(prints[one.a], prints[one.b], one.pose), candidates, "Aligning", batch=64, pure=True)
