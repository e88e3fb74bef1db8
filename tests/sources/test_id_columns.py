import random

import pytest

from busdata.sources.id_columns import groups_like_ids


def may_be_ids(header, cells):
    return groups_like_ids(header, cells, [{f"d/{number:04}.png"} for number in range(len(cells))])


def column(values, images_each, shuffled=True):
    cells = [str(value) for value in values for _ in range(images_each)]
    if shuffled:
        random.Random(0).shuffle(cells)
    return cells


@pytest.mark.parametrize("header", ["lesion", "Fall", "编号", "who", "column 2"])
@pytest.mark.parametrize(
    "cells",
    [
        column(range(20), 3),
        column(range(20), 100),
        column(range(10), 6),
        column(range(5), 40, shuffled=False),
        column(["Abbott", "Baker", "Cole", "de la Cruz"], 2),
        column(["17.0", "230.0", "4.0", "512.0", "nan"], 2),
    ],
)
def test_many_values_small_groups_and_runs_may_be_ids_under_any_header(header, cells):
    assert may_be_ids(header, cells)


@pytest.mark.parametrize("header", ["Hospital ID", "File No"])
def test_many_values_outrank_a_header_that_suggests_a_site_or_a_file(header):
    assert may_be_ids(header, column(range(20), 3))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Klasse", column("abc", 2, shuffled=False)),
        ("Form", column("abcde", 12)),
        ("BI-RADS", column(["2", "3", "4a", "4b", "5"], 2)),
        ("age", column(range(40, 60), 3)),
        ("bbox_x", column(range(40, 60), 3)),
        ("diagnosis", column(range(20), 3)),
        ("lesion_pixels", column(range(20), 3)),
        ("Größe", column([f"{number},5" for number in range(20)], 3)),
        ("Tag", column([f"{day}.03.2021" for day in range(1, 21)], 3)),
        ("Kasten", column([f"[1, 2, 3, {number}]" for number in range(20)], 3)),
    ],
)
def test_classes_quantities_and_dates_are_no_ids(header, cells):
    assert not may_be_ids(header, cells)
