import pickle

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from busdata_trainers import ManifestDataset
from busdata_trainers.data.augment import Geometry, blur, move, warp
from busdata_trainers.data.batches import _neighbours
from busdata_trainers.engine.schedule import Epochs
from busdata_trainers.settings import Settings
from torch.utils.data import DataLoader

import busdata
from busdata import BusdataError
from busdata.phantoms.files import write_nrrd
from busdata.phantoms.sweeps import draw_volume
from tests.scenes import phantom


def slices(lesions, empty, stills=0):
    series = pd.DataFrame({"frame_index": pd.array(range(lesions + empty), "Int64"), "series_id": "d:v"})
    rows = pd.concat([series, pd.DataFrame(index=range(stills))], ignore_index=True).assign(dataset="d", pixel_hash="")
    boxes = [[[0, 0, 1, 1]] * (at < lesions) for at in rows.index]
    return rows.assign(sample_id="d/v#" + rows.index.astype(str), boxes=boxes, supervision="mask")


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


def test_an_epoch_has_every_lesion_and_still_and_the_stated_share_of_empty_slices():
    settings = Settings(size=32, epochs=2, batch_size=4, learning_rate=1, empty_share=0.25)
    epochs = Epochs(slices(30, 200, stills=4), settings)
    first, second = (set(epochs.draw(epoch).ravel()) for epoch in (0, 1))
    assert len(first) == 44 and first >= {*range(30), *range(230, 234)} and first != second
    assert Epochs(slices(30, 200), settings.changed({"empty_share": "none"})).samples == 230


def test_a_few_masks_among_many_boxes_repeat_up_to_their_share():
    rows = slices(100, 0).assign(supervision=["mask"] * 10 + ["box"] * 90)
    settings = Settings(size=32, epochs=2, batch_size=4, learning_rate=1, mask_share=0.5)
    times = np.bincount(Epochs(rows, settings).draw(0).ravel())
    assert times[:10].sum() == 90 and times[:10].min() > 0 and set(times[10:]) == {1}
    assert Epochs(rows, settings.changed({"mask_share": 0.1})).samples == 100


def test_a_warp_takes_pixels_where_it_takes_points():
    images, point = torch.zeros(20, 1, 64, 48), torch.tensor([[[(20 + 0.5) / 24 - 1, (40 + 0.5) / 32 - 1]]])
    images[:, 0, 39:42, 19:22] = 1
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        matrices = Geometry(0.5, 0.5, 30, (0.8, 1.3), (0.1, 0.1), 0.1).draw(20, images.device)
    for image, (x, y) in zip(warp(images, matrices)[:, 0].numpy(), move(point, matrices)[:, 0].tolist(), strict=True):
        moments = cv2.moments(image)
        centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
        assert centre == pytest.approx(((x + 1) * 24 - 0.5, (y + 1) * 32 - 0.5), abs=0.1)


def test_blur_equals_opencvs():
    image = phantom(0).image.astype(np.float32)
    plain, soft = blur(torch.from_numpy(image).repeat(2, 1, 1, 1), torch.tensor([0, 1.5]))[:, 0].numpy()
    assert np.allclose(plain, image)
    assert np.allclose(soft, cv2.GaussianBlur(image, (9, 9), 1.5, borderType=cv2.BORDER_REPLICATE), atol=0.01)
