import pytest
from busdata_trainers.text_guided.settings import paper, smoke

from busdata.errors import BusdataError
from tests.trainers.text_guided.learners import describe


def test_the_ablations_are_table_3():
    switches = ("channels", "tune_patches", "supporting", "text", "weak")
    rows = [paper().changed({"ablation": f"R{number}"}) for number in range(1, 7)]
    table = ["".join(str(int(getattr(row, switch))) for switch in switches) for row in rows]
    assert table == ["00000", "11000", "11010", "11100", "11110", "11111"]
    assert rows[-1] == paper()
    assert paper().changed({"text": True, "ablation": "R2"}) == rows[2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ablation": 7}, "Choose from R1, R2"),
        ({"size": 60}, "--set size=64"),
        ({"blocks": [1, 2, 4]}, "has 3 blocks"),
        ({"tune_blocks": 4}, "Only 3 blocks"),
        ({"zoom": [2, 1]}, "smaller factor"),
        ({"box_share": 1}, "box_share cannot be 1"),
        ({"prompts": {"kidney": []}}, "prompts cannot be"),
        ({"organ": "kidney"}, "no prompts for the organ 'kidney'"),
    ],
)
def test_impossible_settings_are_named(changes, message):
    with pytest.raises(BusdataError, match=message):
        describe(smoke().changed(changes))


def test_the_notes_say_what_is_untrained_assumed_or_idle():
    assert describe(smoke().changed({"epochs": 1}), organ=None, supervision="box")["notes"] == [
        "Backbone: untrained; its weights are random.",
        "Text encoder: untrained; its weights are random.",
        "Samples that name no organ are prompted as breast; --set organ=NAME changes that.",
        "The boxes will teach nothing: the run ends within weak_after_epochs=1.",
    ]
