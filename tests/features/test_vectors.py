import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import DataConversionWarning

from leafbound.features.vectors import read_groups, read_labels, read_response, read_weights


@pytest.fixture(
    params=[list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array, lambda v: pa.chunked_array([v])]
)
def vector(request):
    return request.param


def test_every_container_reads_alike(vector):
    assert read_response(vector([3, 1, 2]), 3).tolist() == [[3], [1], [2]]
    assert read_weights(vector([0.5, 0.0]), 2).tolist() == [0.5, 0]
    assert read_groups(vector(["z", "a", "z", "m"]), 4).tolist() == [0, 1, 0, 2]
    for labels in (["b", "a", "b"], [10, 9, 10], [True, False, True], [2.0, 1.0, 2.0]):
        classes, codes = read_labels(vector(labels), 3)
        assert codes.tolist() == [1, 0, 1]
        assert classes[codes].tolist() == labels
        assert classes.dtype.kind == np.array(labels).dtype.kind


@pytest.mark.parametrize("read", [read_response, read_labels, read_weights, read_groups])
def test_missing_values_and_wrong_lengths_are_refused(vector, read):
    with pytest.raises(ValueError, match=r"missing value.* row 1"):
        read(vector([1.0, None, 2.0]), 3)
    with pytest.raises(ValueError, match=r"4 rows and \w+ has 3"):
        read(vector([1, 2, 3]), 4)


@pytest.mark.parametrize(
    ("read", "data", "message"),
    [
        (read_response, None, "requires y to be passed, but the target y is None"),
        (read_response, [1, np.inf], "inf in row 1"),
        (read_response, [1, "high"], "'high' in row 1"),
        (read_response, np.array([1j, 2j]), "Complex data not supported"),
        (read_response, pd.DataFrame({"a": [1, 2], "b": [1, None]}), "'b' of y.* row 1"),
        (read_labels, [1, 0.5], "row 1.*continuous"),
        (read_labels, [1, np.inf], "inf in row 1"),
        (read_labels, [1, "a"], "row 1.*Unknown label type"),
        (read_labels, np.ones((2, 2)), "1d array"),
        (read_weights, [1, -1], "row 1.*negative"),
        (read_weights, [0, 0], "weight is zero"),
        (read_weights, np.ones((2, 2)), "one number per row"),
    ],
)
def test_bad_values_are_refused(read, data, message):
    with pytest.raises(ValueError, match=message):
        read(data, 2)


def test_several_outputs_are_copied_in_row_order():
    y = np.asfortranarray([[1.0, 2.0], [3.0, 4.0]])
    response = read_response(y, 2)
    assert response.tolist() == y.tolist()
    assert response.flags.c_contiguous
    assert not np.shares_memory(response, y)


def test_a_column_of_labels_warns():
    with pytest.warns(DataConversionWarning, match="column-vector y"):
        assert read_labels(np.array([[5], [3]]), 2)[1].tolist() == [1, 0]


def test_groups_combine_columns_and_take_any_label():
    pairs = np.random.default_rng(0).integers(4, size=(60, 2))
    seen = {}
    expected = [seen.setdefault(tuple(pair), len(seen)) for pair in pairs]
    for groups in (pairs, pl.DataFrame(pairs), pd.Series(map(tuple, pairs))):
        assert read_groups(groups, 60).tolist() == expected
    assert read_groups([1, "1", 1], 3).tolist() == [0, 1, 0]
    assert read_groups(pl.Series([2**60, 2**60 + 1]), 2).tolist() == [0, 1]
    assert read_groups(None, 3) is None
