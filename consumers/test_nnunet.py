import json
import os
import subprocess
import sys

import numpy as np
import pytest
from nnunetv2.experiment_planning.verify_dataset_integrity import verify_dataset_integrity
from nnunetv2.imageio.reader_writer_registry import determine_reader_writer_from_dataset_json

from tests.exports.studies import image_of, mask_of, row_of, volume_of

PLAN = """
from nnunetv2.experiment_planning.experiment_planners.default_experiment_planner import ExperimentPlanner
ExperimentPlanner(501)
"""


def read(result, row):
    image, mask = (str(result.path / row[file]) for file in ("image", "mask"))
    dataset = json.loads((result.path / "dataset.json").read_text())
    reader = determine_reader_writer_from_dataset_json(dataset, image)()
    pixels, properties = reader.read_images([image])
    return np.squeeze(pixels), np.squeeze(reader.read_seg(mask)[0]), properties["spacing"]


def test_2d(stills, export):
    result = export(stills, "nnunet", "folded")
    verify_dataset_integrity(str(result.path), num_processes=1)
    image, mask, _ = read(result, row_of(result, "malignant/two.png"))
    assert np.array_equal(image, image_of("malignant/two.png")) and np.array_equal(mask, mask_of("malignant/two.png"))


def test_3d(volumes, export):
    result = export(volumes, "nnunet")
    verify_dataset_integrity(str(result.path), num_processes=1)
    image, mask, spacing = read(result, row_of(result, "images/a.nrrd"))
    assert np.array_equal(image, volume_of("a.nrrd").voxels) and np.array_equal(mask, volume_of("a.nrrd").mask)
    assert spacing == pytest.approx([0.5, 0.1, 0.2])


def test_planning_takes_the_folds_along(stills, export, tmp_path):
    result = export(stills, "nnunet", "folded", "raw/Dataset501_Breast")
    (preprocessed := tmp_path / "preprocessed" / result.path.name).mkdir(parents=True)
    (preprocessed / "dataset_fingerprint.json").write_text("{}")
    folders = {f"nnUNet_{name}": str(tmp_path / name) for name in ("raw", "preprocessed", "results")}
    subprocess.run([sys.executable, "-c", PLAN], env=os.environ | folders, check=True)
    assert (preprocessed / "splits_final.json").read_text() == (result.path / "splits_final.json").read_text()
