import datetime as dt
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from leafbound.archive.container import blaming
from leafbound.features.schema import learn_schema
from leafbound.runtime.limits import LIMITS
from leafbound.storage.schemas import read_schema, write_schema

NAN = np.nan
CELLS = {
    "size": [1.5, None, -2.0],
    "count": [3, 4, None],
    "flag": [True, None, False],
    "city": ["Oslo", None, "Bern"],
    "day": [dt.date(1970, 1, 3), dt.date(1969, 12, 31), None],
    "moment": [dt.datetime(1970, 1, 2, 8, tzinfo=dt.timezone(dt.timedelta(hours=2))), None, None],
    "wait": [dt.timedelta(hours=36), None, dt.timedelta(hours=-6)],
    "clock": [dt.time(6), None, dt.time(18)],
    "price": [Decimal("1.10"), Decimal("0.35"), None],
    "empty": [None, None, None],
}
MATRIX = [
    [1.5, 3, 1, 1, 2, 1.25, 1.5, 0.25, 1.1, NAN],
    [NAN, 4, NAN, 2, -1, NAN, NAN, NAN, 0.35, NAN],
    [-2, NAN, 0, 0, NAN, NAN, -0.25, 0.75, NAN, NAN],
]
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "pandas nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "pandas on arrow": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow chunks": lambda cells: pa.concat_tables([pa.table(cells)[:1], pa.table(cells)[1:]]),
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]


def test_every_library_gives_the_same_schema_and_matrix(frame):
    schema, matrix = learn_schema(frame(CELLS))
    assert schema == learn_schema(pa.table(CELLS))[0]
    assert_array_equal(matrix, MATRIX)
    assert schema.level_counts.tolist() == [0, 0, 0, 3, 0, 0, 0, 0, 0, 0]


def test_a_row_alone_encodes_as_it_does_in_a_batch(frame):
    schema, _ = learn_schema(pa.table(CELLS))
    for row, expected in enumerate(MATRIX):
        assert_array_equal(schema.encode(frame({k: v[row : row + 1] for k, v in CELLS.items()})), [expected])


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, np.float64, object])
def test_a_row_alone_finds_levels_that_are_numbers(dtype):
    table = pd.DataFrame(
        {"level": pd.Categorical(np.array([1, 20, 3], dtype)), "x": [0.5, NAN, 2], "id": 2**60 + np.arange(3)}
    )
    for columns in (["level"], ["level", "x"], ["level", "x", "id"]):
        schema, matrix = learn_schema(table[columns])
        assert_array_equal(np.vstack([schema.encode(table.iloc[[row]]) for row in range(3)]), matrix)


@pytest.mark.parametrize("cell", [np.inf, -np.inf, "many"])
def test_a_row_alone_is_refused_as_it_is_in_a_batch(frame, cell):
    schema, _ = learn_schema(frame({"x": [1.0, 2.0], "city": ["Oslo", "Bern"]}))
    with pytest.raises(ValueError, match="Column 'x' holds"):
        schema.encode(frame({"x": [cell], "city": ["Oslo"]}))


def test_lists_keep_the_types_of_their_cells():
    schema, matrix = learn_schema(list(zip(*CELLS.values(), strict=True)))
    assert_array_equal(matrix, MATRIX)
    assert not schema.named
    assert schema.names[:2] == ["x0", "x1"]


@pytest.mark.parametrize("cells", [CELLS, {"a": [1.0, 2.0, None], "b": [3, 4, 5]}])
def test_frames_are_matched_by_name(frame, cells):
    schema, matrix = learn_schema(frame(cells))
    encoded = schema.encode(frame({"extra": ["x", "y", "z"]} | dict(reversed(cells.items()))))
    assert_array_equal(encoded, matrix)
    assert encoded.flags.c_contiguous
    assert encoded.flags.writeable
    first, *others = cells
    with pytest.raises(ValueError, match=f"lacks.*'{first}'"):
        schema.encode(frame({name: cells[name] for name in others}))


def test_position_is_used_with_a_warning_when_one_side_has_no_names():
    table, array = pd.DataFrame({"b": [1.0], "a": [2.0]}), np.array([[1.0, 2.0]])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(learn_schema(table)[0].encode(array), array)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert_array_equal(learn_schema(array)[0].encode(table), array)
    with pytest.raises(ValueError, match=r"X has 1 features, but \w+ is expecting 2 features as input"):
        learn_schema(array)[0].encode([[1.0]])


def test_numbered_and_repeated_names():
    numbered = pd.DataFrame([[1.0, 2.0]])
    assert_array_equal(learn_schema(numbered)[0].encode(numbered[[1, 0]]), [[1, 2]])
    with pytest.warns(UserWarning, match="repeats the name.* 'a'"):
        schema, matrix = learn_schema(pd.DataFrame([[1, 2, 3]], columns=["a", "a", "a.1"]))
    assert schema.names == ["a", "a.2", "a.1"]
    assert_array_equal(schema.encode(pa.table([[3], [1], [2]], names=["a.1", "a", "a"])), matrix)
    with pytest.raises(ValueError, match="more columns named 'a'"):
        learn_schema(pd.DataFrame({"a": [1]}))[0].encode(pd.DataFrame([[1, 2]], columns=["a", "a"]))


@pytest.mark.parametrize(
    "query",
    [
        pd.DataFrame({"c": [3, 1, 9, None]}),
        pd.DataFrame({"c": ["3", 1, 9.5, None]}),
        pd.DataFrame({"c": pd.Categorical([3, 1, 9, None], categories=[9, 3, 2, 1])}),
        pl.DataFrame({"c": [3, 1, 9, None]}),
        pl.DataFrame({"c": ["3", "1", "9", None]}, schema={"c": pl.Categorical}),
        pl.DataFrame({"c": ["3", "1", "9", None]}, schema={"c": pl.Enum(["9", "3", "0", "1"])}),
        pa.table({"c": pa.array([3.0, 1.0, 9.0, None]).dictionary_encode()}),
        pa.table({"c": pa.array(["3", "1", "9", None], pa.string_view())}),
    ],
)
def test_levels_match_across_dtypes_and_unseen_ones_share_a_code(query):
    schema, _ = learn_schema(pd.DataFrame({"c": pd.Categorical([2, 3, 1], categories=[9, 3, 2, 1])}))
    assert schema.features[0].levels == ("1", "2", "3")
    assert schema.encode(query).ravel().tolist() == [2, 0, 3, 3]


def test_levels_come_from_kept_rows():
    schema, matrix = learn_schema([["b"], ["z"], [None], ["a"]], keep=np.array([True, False, False, True]))
    assert schema.features[0].levels == ("a", "b")
    assert matrix.ravel().tolist() == [1, 2, 2, 0]


@pytest.mark.parametrize("start", [1_700_000_000_000_000_001, -(2**63)])
@pytest.mark.parametrize("library", ["pandas objects", "pandas on arrow", "polars", "arrow"])
def test_large_integers_keep_their_spacing(library, start):
    table = FRAMES[library]({"t": [start, start + 1, None, start + 3]})
    schema, matrix = learn_schema(table)
    assert_array_equal(matrix.ravel(), [-1, 0, NAN, 2])
    assert_array_equal(schema.encode(table), matrix)
    assert schema.encode_values(0, [start + 6]) == 5


@pytest.mark.parametrize("array", [np.array([[2**64 - 2], [2**64 - 1]], np.uint64), [[2**70], [2**70 + 1]]])
def test_integers_past_int64_keep_their_spacing(array):
    assert learn_schema(array)[1].ravel().tolist() == [-1, 0]


def test_time_units_give_the_same_days():
    times = np.array([["2024-03-01T07:11:13"], ["1931-01-01T00:00:01"]], "datetime64[s]")
    schema, matrix = learn_schema(times)
    assert_array_equal(schema.encode(times.astype("datetime64[ns]")), matrix)
    assert_array_equal(schema.decode_values(0, matrix[:, 0]), times[:, 0])


def test_a_float_matrix_is_not_copied_and_a_mask_means_missing():
    X = np.ones((3, 2))
    assert learn_schema(X)[1] is X
    assert_array_equal(learn_schema(np.ma.array([[1, 2]], mask=[[0, 1]]))[1], [[1, NAN]])


def test_values_go_to_codes_and_back():
    schema, _ = learn_schema(pa.table(CELLS))
    day, city, flag, wait = map(schema.index, ["day", "city", "flag", "wait"])
    assert schema.encode_values(day, ["1970-01-03", dt.date(1970, 1, 4), "1970-01-01T14:00+02:00"]).tolist() == [
        2,
        3,
        0.5,
    ]
    assert schema.encode_values(city, ["Oslo", None, "Rome"]).tolist() == [1, 2, 3]
    assert schema.decode_values(city, [1, 0, 2]).tolist() == ["Oslo", "Bern", None]
    assert schema.decode_values(flag, [1, 0]).tolist() == [True, False]
    assert schema.decode_values(wait, [1.5, NAN]).tolist() == [dt.timedelta(hours=36), None]
    for wrong in ("town", 10, -1):
        with pytest.raises(ValueError, match="no feature"):
            schema.index(wrong)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.array([[0, 1], [2, -np.inf]]), ValueError, "'x1' holds -inf in row 1"),
        (pl.DataFrame({"a": [1.0, np.inf]}), ValueError, "'a' holds inf in row 1"),
        (pd.DataFrame({"a": ["n/a", 1, 2.5]}), ValueError, "'a' holds 'n/a' in row 0.*numbers"),
        (np.array([[1.5, "a"]]), ValueError, "'x0' holds '1.5'.*dtype=object"),
        ([[1, 2], [3]], ValueError, "ragged: row 1"),
        ([(1, 2), (3,)], ValueError, "ragged: row 1"),
        (np.ones(3), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, r"\(2, 2, 2\)"),
        (np.ones((0, 3)), ValueError, "0 sample"),
        (np.ones((3, 0)), ValueError, r"0 feature\(s\) \(shape=\(3, 0\)\) while a minimum of 1 is required."),
        (np.ones((2, 2), complex), ValueError, "Complex data not supported"),
        (sparse.coo_array(np.ones(3)), ValueError, "Reshape your data"),
        (pd.DataFrame({"a": [1, {}]}), TypeError, "'a' holds a dict in row 1"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "'a' holds a .* in row 0"),
        ([[object()]], ValueError, "'x0' holds <object"),
    ],
)
def test_bad_training_tables_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        learn_schema(X)


@pytest.mark.parametrize(
    ("name", "cell"),
    [("size", "big"), ("size", dt.date(2020, 1, 1)), ("day", "soon"), ("day", 3), ("flag", 2)],
)
def test_a_changed_kind_is_refused(frame, name, cell):
    schema, _ = learn_schema(frame(CELLS))
    with pytest.raises(ValueError, match=f"'{name}' holds '?{cell}.* in row 1"):
        schema.encode(frame(CELLS | {name: [None, cell, cell]}))


@pytest.mark.parametrize("kind", ["rows", "columns", "levels"])
def test_limits_are_enforced(monkeypatch, kind):
    monkeypatch.setitem(LIMITS, kind, 1)
    with pytest.raises(ValueError, match=f"2 {kind}.* past the limit"):
        learn_schema([["a", 1], ["b", 2]])


def test_json_round_trip():
    schema, _ = learn_schema(pa.table(CELLS | {"stamp": [2**60, 2**60 + 1, None]}))
    assert read_schema(json.loads(json.dumps(write_schema(schema)))) == schema


@pytest.mark.parametrize(
    "damage",
    [
        {"name": 3},
        {"name": "x1"},
        {"kind": "text"},
        {"kind": "number"},
        {"levels": []},
        {"levels": ["b", "a"]},
        {"levels": [None, "a"]},
        {"origin": 1},
        {"duration": True},
        {"ordered": 1},
        {"ordered": True, "levels": ["a", "a"]},
        {"unit": "kg"},
        {"scale": [0, 10**9]},
        {"extra": 1},
    ],
)
def test_damaged_json_is_refused(damage):
    record = write_schema(learn_schema([["a", 1]])[0])
    record["features"][0] |= damage
    with pytest.raises(ValueError, match="damaged"), blaming("damaged"):
        read_schema(record)


def test_arrays_need_no_frame_library():
    program = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None);"
        "from leafbound.features.schema import learn_schema; print(learn_schema([[1, 'a']])[1])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[[1. 0.]]"


@pytest.mark.parametrize("kind", ["str", "category", pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))])
def test_concatenated_frames_read_like_whole_ones(kind):
    halves = [pd.DataFrame({"text": pd.Series(cells, dtype=kind)}) for cells in (["b", "a", None], ["c", "b"])]
    tables = [pd.concat(halves), pl.concat([pl.DataFrame({"text": c}) for c in (["b", "a", None], ["c", "b"])])]
    for table in tables:
        assert_array_equal(learn_schema(table)[1][:, 0], [1, 0, 3, 2, 1])
