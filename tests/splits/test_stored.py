from hashlib import sha256

from busdata.splits.split import annotation_hashes
from busdata.splits.stored import fingerprint
from busdata.store.schemas import SAMPLES
from busdata.store.tables import Table
from tests.splits.cohorts import split_of
from tests.splits.plans import stills


def test_the_fingerprint_is_of_pixels_parts_and_folds_alone():
    rows = split_of(a="test", b=1, c="excluded", d="train").assign(pixel_hash=["ff", "0a", None, "bb"])
    assert fingerprint(rows) == sha256(b"0a,train,1\nbb,train,\nff,test,\n").hexdigest()[:16]


def test_the_hash_of_annotations_is_free_of_ids():
    variants = [{}, {"patient_id": "1"}, {"boxes": [[1, 2, 3, 45]]}, {"boxes": [[1, 2, 34, 5]]}, {"label": "benign"}]
    rows = [row for name, columns in enumerate(variants) for row in stills("d", [name], pixel_hash="x", **columns)]
    samples = Table.of(SAMPLES, rows).rows
    plain, other_patient, *others = annotation_hashes(samples)
    assert plain == other_patient == sha256(b"\0none\0\0").hexdigest()[:16]
    assert len({plain, *others}) == 4
