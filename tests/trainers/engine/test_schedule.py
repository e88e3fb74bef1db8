import numpy as np
import pytest
from busdata_trainers.engine.schedule import Epochs, learning_rate
from busdata_trainers.settings import Settings

from tests.trainers.engine.studies import slices

BASE = Settings(size=32, epochs=10, batch_size=7, learning_rate=0.1)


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


def test_the_rate_warms_up_then_follows_a_cosine():
    settings = BASE.changed({"warmup_epochs": 2, "final_learning_rate": 0.02})
    rates = [learning_rate(0.1, settings, step, 5, []) for step in (0, 4, 9, 10, 30, 50)]
    assert rates == pytest.approx([0.01, 0.05, 0.1, 0.1, 0.06, 0.02])


def test_a_plateau_cuts_the_rate_tenfold_once_a_lesion_has_been_found():
    settings, scores = BASE.changed({"schedule": "plateau", "patience": 2}), [0, 0, 0, 0.5, 0.4, 0.5, 0.6, 0.1, 0.2]
    rates = [learning_rate(1, settings, 0, 5, scores[:done]) for done in range(3, 10)]
    assert rates == pytest.approx([1, 1, 1, 0.1, 0.1, 0.1, 0.01])
