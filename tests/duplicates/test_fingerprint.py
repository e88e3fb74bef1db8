import cv2
import numpy as np
import pytest

from busdata.duplicates.fingerprint import Fingerprint, fingerprint
from tests.scenes import phantom, sliver


def test_a_fingerprint_is_the_same_once_packed():
    taken = fingerprint(phantom(0).image, phantom(0).image)
    for name, value in vars(Fingerprint.unpack(taken.pack())).items():
        assert np.array_equal(value, getattr(taken, name))


@pytest.mark.parametrize("side", [28, 64, 288])
def test_a_scan_of_any_size_is_comparable(side):
    small = cv2.resize(phantom(0).image, (side, side), interpolation=cv2.INTER_AREA)
    assert fingerprint(small, small).comparable


def test_a_sliver_a_ramp_bare_layers_and_an_icon_are_not_comparable():
    ramp = np.tile(np.linspace(0, 255, 200).astype(np.uint8)[:, None], 260)
    icon = cv2.resize(phantom(0).image, (16, 16), interpolation=cv2.INTER_AREA)
    layers = np.tile(phantom(0).image[:, :1], 260)
    assert not any(fingerprint(frame, frame).comparable for frame in (sliver(0), ramp, layers, icon))


def test_lettering_beside_a_fan_is_not_kept():
    fan = cv2.ellipse(np.zeros((200, 260), np.uint8), (130, 0), (195, 195), 0, 50, 130, 1, cv2.FILLED)
    frame = cv2.putText(fan * (phantom(0).image // 4 + 40), "DOE J", (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 200)
    assert fingerprint(frame, frame).picture.max() < 110
