import json
import random

import pandas as pd
import pyarrow.parquet as pq
import pytest

from busdata.errors import BusdataError
from busdata.store.atomic import replacing
from busdata.store.schemas import PAIRS, SAMPLES
from busdata.store.tables import DamagedTable, Table, read_table, write_table

ROWS = [
    {"a": f"é/{n}", "b": f"x/{n}", "kind": "copy", "score": n / 7, "transform": [n, 0.5] * 3 if n % 3 else None}
    for n in range(50)
]


@pytest.fixture
def path(tmp_path):
    write_table(tmp_path / "pairs.parquet", Table.of(PAIRS, ROWS, {"samples/x": "abc"}, {"method": "default"}))
    return tmp_path / "pairs.parquet"


def test_a_table_reads_back_here_and_in_pandas(path):
    table = read_table(path, PAIRS)
    assert (table.inputs, table.parameters) == ({"samples/x": "abc"}, {"method": "default"})
    assert pd.read_parquet(path)["score"].tolist() == table.rows["score"].tolist()
    assert sorted(table.rows["score"]) == [row["score"] for row in ROWS]


def test_the_digest_is_over_values_not_their_order():
    assert Table.of(PAIRS, ROWS).digest == Table.of(PAIRS, ROWS[::-1]).digest
    variants = [
        [{"sample_id": "a", "label": label, "boxes": boxes}, {"sample_id": "b", "label": other}]
        for label, other in [("x", None), (None, "x"), ("", "x"), ("xy", "z"), ("x", "yz")]
        for boxes in (None, [], [[]], [[1, 2]], [[1], [2]])
    ]
    assert len({Table.of(SAMPLES, rows).digest for rows in variants}) == len(variants)


def test_a_flipped_bit_never_reads_back_as_other_data(path):
    whole, expected, rng, caught = path.read_bytes(), read_table(path, PAIRS), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        try:
            table = read_table(path, PAIRS)
        except BusdataError:
            caught += 1
        else:
            assert table.arrow.to_pylist() == expected.arrow.to_pylist() and table.header == expected.header
    assert caught > 100


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b""), lambda path: pd.read_parquet(path).to_parquet(path)]
)
def test_a_damaged_or_rewritten_table_is_named(path, damage):
    damage(path)
    with pytest.raises(DamagedTable, match=r"pairs\.parquet is damaged .* Run busdata audit"):
        read_table(path, PAIRS)


def test_a_newer_version_is_refused_by_name(path):
    header = read_table(path, PAIRS).header | {"format_version": 99}
    pq.write_table(pq.read_table(path).replace_schema_metadata({"busdata": json.dumps(header)}), path)
    with pytest.raises(BusdataError, match=r"format version 99.*Upgrade"):
        read_table(path, PAIRS)


def test_a_failed_write_leaves_the_old_file_and_no_litter(path):
    before = path.read_bytes()
    with pytest.raises(BusdataError, match="No space left"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
