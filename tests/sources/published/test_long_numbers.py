import pytest

import busdata
from tests.scenes import phantom, save_all


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("Benign/{} Benign Image.bmp", "Benign/{} Benign Mask.tif"),
        ("OTU_2d/images/{}.JPG", "OTU_2d/annotations/{}.PNG"),
        ("BUS_UC/Benign/images/{}.png", "BUS_UC/Benign/masks/{}.png"),
    ],
)
def test_hospital_numbers_in_a_release_s_layout_are_the_user_s_own_data(data, workspace, image, mask):
    for seed in range(4):
        save_all(
            data, {image.format(5517700 + seed): phantom(seed).image, mask.format(5517700 + seed): phantom(seed).mask}
        )
    assert [one.source for one in busdata.audit(data, manifests=workspace).datasets] == ["folder"]
