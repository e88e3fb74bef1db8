import numpy as np
import pytest

import busdata
from busdata.phantoms.edits import apply_edits
from tests.scenes import phantom, save_all


@pytest.fixture
def decide(workspace):
    """Types lines into the workspace's decisions.csv, and audits."""

    def decide(*lines):
        (workspace / "decisions.csv").write_text("\n".join(["decision,sample,other,label,note", *lines]), "utf-8")
        return busdata.audit(manifests=workspace)

    return decide


@pytest.fixture
def audited(data, workspace):
    """benign/a and malignant/a2 are copies, benign/b and benign/b2 are identical, and c and d are strangers."""
    a, b, c, d = (phantom(seed).image for seed in range(4))
    copy = apply_edits(a, ["crop"], np.random.default_rng(0))
    images = {"benign/a": a, "malignant/a2": copy, "benign/b": b, "benign/b2": b, "benign/c": c, "benign/d": d}
    save_all(data, {f"{name}.png": image for name, image in images.items()})
    busdata.ingest(data, manifests=workspace, no_patients=True)
    return busdata.audit(manifests=workspace)
