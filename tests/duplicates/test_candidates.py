import numpy as np
import pytest

from busdata.duplicates import candidates
from busdata.duplicates.candidates import Entries, Proposer, prefilter
from busdata.duplicates.field import scan_field
from busdata.duplicates.fingerprint import Frames, fingerprint
from busdata.phantoms.edits import apply_edits, squash
from busdata.store.cache import fingerprint_key
from busdata.store.digests import digest
from tests.scenes import phantom

COUNT = 12
MIRRORED = 2


def frames_of(images, cache):
    hashes = [digest(image.tobytes()) for image in images]
    for name, image in zip(hashes, images, strict=True):
        cache[fingerprint_key(name)] = fingerprint(image, scan_field(image)).pack()
    return Frames(hashes, hashes, [], cache)


@pytest.fixture
def frames(cache):
    """Strangers, and then a hard copy of each."""
    rng, images = np.random.default_rng(0), [phantom(number).image for number in range(COUNT)]
    return frames_of(images + [apply_edits(image, ["rotate", "crop", "mirror"], rng) for image in images], cache)


def pairs(step, pose):
    return np.array([(a, COUNT + (a + step) % COUNT, pose) for a in range(COUNT)])


def test_copies_pass_the_prefilter_in_their_pose_and_strangers_do_not(frames):
    entries = Entries.of(frames)
    assert prefilter(frames, entries, pairs(0, MIRRORED), "").all()
    assert prefilter(frames, entries, np.vstack([pairs(0, pose) for pose in (0, 1, 4, 7)]), "").mean() < 0.1
    assert prefilter(frames, entries, np.vstack([pairs(step, MIRRORED) for step in range(1, COUNT)]), "").mean() < 0.03


def test_only_new_pairs_are_prefiltered(frames, monkeypatch):
    entries, old, new = Entries.of(frames), np.vstack([pairs(0, MIRRORED), pairs(0, 0)]), pairs(1, MIRRORED)
    fresh = prefilter(frames, entries, np.vstack([new, old]), "other")
    prefilter(frames, entries, old, "")
    looked_at, triangles = [], candidates.count_triangles
    monkeypatch.setattr(
        candidates, "count_triangles", lambda entries, some: looked_at.append(some) or triangles(entries, some)
    )
    assert np.array_equal(prefilter(frames, entries, np.vstack([new, old]), ""), fresh)
    assert np.array_equal(np.vstack(looked_at), new)


def test_a_copy_needs_no_convincing_vote(frames, monkeypatch):
    monkeypatch.setattr(candidates, "CONVINCING", np.inf)
    proposed = set(Proposer(frames).propose(np.arange(len(frames)), frames.series_groups()))
    copies = set(map(tuple, pairs(0, MIRRORED).tolist()))
    assert copies <= proposed and len(proposed) < 2 * COUNT


def test_a_strip_squashed_to_a_square_passes_the_prefilter(cache):
    rng, images = np.random.default_rng(0), [phantom(number).image for number in range(COUNT)]
    frames = frames_of(images + [squash(image[40:160], rng) for image in images], cache)
    assert prefilter(frames, Entries.of(frames), pairs(0, 0), "").mean() > 0.9
