from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from leafbound.features.grouping import Grouping
from leafbound.files.read import read_table
from leafbound.files.roles import find_grouping, find_identifiers


def table_of(matrix):
    return pa.table({f"x{j}": column.astype(float) for j, column in enumerate(matrix.T)})


def test_identifiers_need_a_name_or_unique_text():
    count = np.arange(50.0)
    identifiers = {"unnamed_1": count, "SampleID": count * 7, "label": [f"s{i}" for i in range(50)]}
    features = {"year": count + 1970, "age": count, "heat_index": count, "pipe_id": count / 3, "acid": count}
    assert list(find_identifiers(pa.table(identifiers | features))) == list(identifiers)


def test_concrete_is_grouped_by_mix():
    path = Path(__file__).parents[2] / "examples" / "concrete.csv"
    features = read_table(path, drop=["compressive_strength"]).values
    assert find_grouping(features) == Grouping([name for name in features.column_names if name != "age"], 427)


def test_shuffled_groups_with_two_varying_columns():
    rng = np.random.default_rng(0)
    matrix = rng.permutation(rng.normal(size=(200, 8)).repeat(4, axis=0))
    matrix[:, [2, 5]] = rng.normal(size=(800, 2))
    assert find_grouping(table_of(matrix)) == Grouping(["x0", "x1", "x3", "x4", "x6", "x7"], 200)


def test_a_repeating_id_marks_groups():
    table = pa.table({"patient_id": np.arange(100.0) // 4, "x": np.arange(100.0)})
    assert (find_grouping(table), find_identifiers(table)) == (Grouping(["patient_id"], 25), {})


@pytest.mark.parametrize("rows", [100, 3000])
@pytest.mark.parametrize(("columns", "levels"), [(2, 30), (3, 10), (6, 3), (12, 2), (30, 2), (5, 1000)])
@pytest.mark.parametrize("correlation", [0, 0.9])
def test_discrete_features_are_not_groups(rows, columns, levels, correlation):
    rng = np.random.default_rng(1)
    latent = correlation * rng.random((rows, 1)) + (1 - correlation) * rng.random((rows, columns))
    assert find_grouping(table_of(np.floor(latent * levels))) is None
