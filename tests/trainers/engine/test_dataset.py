import pickle

import cv2
import numpy as np
import pytest
import torch
from busdata_trainers import ManifestDataset
from busdata_trainers.data.batches import _neighbours
from torch.utils.data import DataLoader

import busdata
from busdata import BusdataError
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from tests.scenes import phantom
from tests.trainers.engine.studies import slices


def test_items_are_the_parts_images_with_their_own_masks(study):
    parts = {part: ManifestDataset("main", part, manifests=study, size=64) for part in ("train", "val", "test")}
    items = [item for dataset in parts.values() for item in dataset]
    assert len({item["sample_id"] for item in items}) == len(items) == 21
    for item in items:
        drawn = phantom(int(item["sample_id"][-7:-4]))
        image, mask = (
            cv2.resize(np.float32(one), (64, 64), interpolation=cv2.INTER_AREA) for one in (drawn.image, drawn.mask)
        )
        assert np.abs(item["image"][0].numpy() * 255 - image).mean() < 3
        assert np.abs(item["mask"][0].numpy() - mask).max() < 0.75
    batch = next(iter(DataLoader(pickle.loads(pickle.dumps(parts["val"])), 2)))
    assert batch["image"].shape == batch["mask"].shape == (2, 1, 64, 64)


def test_a_slice_comes_between_its_neighbours_and_edges_repeat(data, workspace):
    volumes = [draw_volume("benign", (6, 48, 48), seed) for seed in range(4)]
    for at, volume in enumerate(volumes):
        write_nrrd(data / f"{at}.nrrd", volume.voxels, (1, 1, 1))
        write_nrrd(data / f"{at}_mask.nrrd", volume.mask.astype(np.uint8), (1, 1, 1))
    busdata.audit(data, manifests=workspace)
    busdata.split("main", manifests=workspace, ratios="50/25/25")
    dataset = ManifestDataset("main", manifests=workspace, size=48, slices=3)
    assert len(dataset) == 12
    for item, row in zip(dataset, dataset.rows.itertuples(), strict=True):
        volume, around = volumes[int(row.path[0])], np.clip(row.frame_index + np.arange(-1, 2), 0, 5)
        assert np.array_equal((item["image"] * 255).round(), volume.voxels[around])
        assert np.array_equal(item["mask"][0], volume.mask[row.frame_index])


def test_a_neighbour_outside_the_part_is_never_shown():
    part = slices(4, 0, stills=2).drop(2)
    assert [sample[-1] for sample in _neighbours(part, part, 1)] == list("11345")
    assert [sample[-1] for sample in _neighbours(part, part, -1)] == list("00345")


def test_forked_workers_decode_the_same_frames(study, monkeypatch):
    def decoded():
        ManifestDataset("main", manifests=study, size=32)
        (path,) = (study / "cache" / "frames").iterdir()
        content = path.read_bytes()
        path.unlink()
        return content

    threaded = decoded()
    monkeypatch.setattr("busdata.parallel.WORTH_FORKING", 1)
    assert decoded() == threaded


def test_frames_are_decoded_once_and_damage_is_found(study, monkeypatch):
    def read():
        return torch.stack([item["image"] for item in ManifestDataset("main", manifests=study, size=32)])

    first = read()
    with monkeypatch.context() as patch:
        patch.delattr("busdata.workspace.audited_frames")
        assert torch.equal(read(), first)
    (path,) = (study / "cache" / "frames").iterdir()
    content = np.fromfile(path, np.uint8)
    content[::500] ^= 1
    content.tofile(path)
    with pytest.raises(BusdataError, match="damaged"):
        read()
    assert torch.equal(read(), first)
