import numpy as np
import pytest

from busdata.duplicates import candidates
from busdata.duplicates.candidates import Proposer, prefilter
from busdata.duplicates.fingerprint import Frames, fingerprint
from busdata.duplicates.matching import Landmarks
from busdata.phantoms.edits import apply_edits, squash
from busdata.store.cache import fingerprint_key
from busdata.store.digests import digest
from tests.scenes import phantom

COUNT = 12


def frames_of(images, cache):
    hashes = [digest(image.tobytes()) for image in images]
    for name, image in zip(hashes, images, strict=True):
        cache[fingerprint_key(name)] = fingerprint(image, image).pack()
    return Frames(hashes, hashes, [], cache)


@pytest.fixture
def frames(cache):
    """Strangers, and then a hard copy of each."""
    rng, images = np.random.default_rng(0), [phantom(number).image for number in range(COUNT)]
    return frames_of(images + [apply_edits(image, ["turn", "crop", "mirror"], rng) for image in images], cache)


def pairs(step):
    return np.array([(COUNT + (a + step) % COUNT, a) for a in range(COUNT)])


def test_copies_pass_the_prefilter_and_strangers_do_not(frames):
    landmarks = Proposer(frames).landmarks
    assert prefilter(frames, landmarks, pairs(0), "").all()
    assert prefilter(frames, landmarks, np.vstack([pairs(step) for step in range(1, COUNT)]), "").mean() < 0.05


def test_only_new_pairs_are_prefiltered(frames, monkeypatch):
    landmarks, old, new = Proposer(frames).landmarks, np.vstack([pairs(0), pairs(2)]), pairs(1)
    fresh = prefilter(frames, landmarks, np.vstack([new, old]), "other")
    prefilter(frames, landmarks, old, "")
    looked_at, support = [], Landmarks.support
    monkeypatch.setattr(Landmarks, "support", lambda self, some: looked_at.append(some) or support(self, some))
    assert np.array_equal(prefilter(frames, landmarks, np.vstack([new, old]), ""), fresh)
    assert np.array_equal(np.vstack(looked_at), new)


def test_a_pair_is_matched_alike_whatever_it_is_matched_with(frames):
    landmarks, several = Proposer(frames).landmarks, np.vstack([pairs(0), pairs(1)])
    assert np.array_equal(landmarks.support(several), [landmarks.support(pair[None])[0] for pair in several])
    for pair, start in zip(pairs(0), landmarks.align(pairs(0)), strict=True):
        assert np.array_equal(landmarks.align([pair])[0].a_to_b, start.a_to_b)


def test_a_copy_needs_no_convincing_vote(frames, monkeypatch):
    monkeypatch.setattr(candidates, "CONVINCING", np.inf)
    proposed = Proposer(frames).propose(np.arange(len(frames)), frames.series_groups())
    assert {(a, b) for b, a in pairs(0).tolist()} <= set(proposed) and len(proposed) < 2 * COUNT


def test_a_strip_squashed_to_a_square_passes_the_prefilter(cache):
    rng, images = np.random.default_rng(0), [phantom(number).image for number in range(COUNT)]
    frames = frames_of(images + [squash(image[40:160], rng) for image in images], cache)
    assert prefilter(frames, Proposer(frames).landmarks, pairs(0), "").mean() > 0.9
