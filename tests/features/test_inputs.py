"""Ordered categories, sparse matrices, pandas indexes, names and spellings, as the estimators meet them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import leafbound
from leafbound import BoostedForestRegressor, Holder, HonestForestClassifier, HonestForestRegressor, Noise
from leafbound.features.schema import learn_schema
from leafbound.report.subject import Subject

GRADES = [f"grade {k}" for k in range(20)]  # Sorted as text, 10 comes before 2.
ORDERED = {
    "pandas": lambda cells: pd.DataFrame({"g": pd.Categorical(cells, GRADES, ordered=True)}),
    "polars": lambda cells: pl.DataFrame({"g": cells}, schema={"g": pl.Enum(GRADES)}),
    "arrow": lambda cells: pa.table(ORDERED["pandas"](cells)),
}
POSITIONS = np.repeat([k for k in range(20) if k != 17], 15)


def forest(**settings):
    return HonestForestRegressor(10, random_state=0, **settings)


@pytest.fixture(scope="module")
def school():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.choice(["small", "regular"], 120), "age": rng.random(120), "hours": rng.random(120)})
    y = (X.age + (X["size"] == "small")).rename("score")
    return X, y, forest().fit(X, y)


@pytest.mark.parametrize("library", ORDERED)
@pytest.mark.parametrize("kind", [HonestForestRegressor, BoostedForestRegressor])
def test_a_grade_without_rows_lies_between_its_neighbours(library, kind, tmp_path):
    model = kind(20, random_state=0).fit(ORDERED[library]([GRADES[k] for k in POSITIONS]), POSITIONS)
    leafbound.save(model, tmp_path / "m")
    for query in ORDERED[library](["grade 17"]), pd.DataFrame({"g": ["grade 17"]}):
        assert 16 <= leafbound.load(tmp_path / "m").predict(query)[0].round(6) <= 18


def test_an_ordered_category_answers_in_its_own_names():
    model = forest().fit(ORDERED["pandas"]([GRADES[k] for k in POSITIONS]), POSITIONS)
    assert list(model.profile("g").value) == GRADES[:17] + GRADES[18:]
    assert model.localize(pd.DataFrame({"g": ["grade 3", "expert", None]})).outside.tolist() == [False, True, True]


def test_an_ordered_category_with_gaps_is_certified_and_refuses_a_level_without_a_place():
    X = ORDERED["pandas"]([None] * 5 + [GRADES[k] for k in POSITIONS[5:]])
    model = forest(smoothness=Holder({"g": 1}), noise=Noise(0.1)).fit(X, POSITIONS)
    lower, upper = model.predict_interval(pd.DataFrame({"g": ["grade 17"]}))[0]
    assert 10 < lower <= 17 <= upper < 24
    with pytest.raises(ValueError, match="'g' holds 'expert' in row 0"):
        model.predict(pd.DataFrame({"g": ["expert"]}))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_what_the_dense_one_does(form):
    level = np.arange(120) % 6
    X = np.eye(6)[level]
    assert_array_equal(forest().fit(form(X), level).predict(form(X)), forest().fit(X, level).predict(X))


def test_a_huge_sparse_matrix_is_refused_by_its_size():
    with pytest.raises(MemoryError, match=r"sparse X of 5,000,000 rows and 90,000 columns.*GiB"):
        forest().fit(sparse.coo_array((5_000_000, 90_000)), [0])


@pytest.mark.parametrize("argument", ["y", "sample_weight", "groups", "exposure"])
def test_the_same_labels_in_another_order_are_refused(school, argument):
    X, y, _ = school
    with pytest.raises(ValueError, match=f"X and {argument} have the same index labels in another order: row 0"):
        forest().fit(X, **{"y": y, argument: y[::-1]})


def test_every_method_that_pairs_rows_checks_their_labels(school):
    X, y, model = school
    classifier = HonestForestClassifier(5).fit(X, y > 1)
    for method in model.evaluate, model.score, classifier.evaluate, classifier.score:
        with pytest.raises(ValueError, match="another order"):
            method(X, y[::-1] > 1)
    with pytest.raises(ValueError, match="another order"):
        model.average(X, sample_weight=y[::-1])
    with pytest.raises(ValueError, match="y and sample_weight have"):
        forest().fit(X.to_numpy(), y, y[::-1])
    pairs = pd.MultiIndex.from_product([range(60), ["a", "b"]])
    with pytest.raises(ValueError, match="another order"):
        forest().fit(X.set_axis(pairs), y.set_axis(pairs)[::-1])


@pytest.mark.parametrize("labels", [np.arange(120)[::-1] * 2, np.arange(1, 121), [0] * 120, list("abc") * 40])
def test_other_labels_are_paired_by_position(school, labels):
    X, y, model = school
    assert_array_equal(forest().fit(X.set_axis(labels), y).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {}, "do not differ in any feature. The features are 'size'"),
        ({"kind": "small"}, {"kind": "regular"}, "differ only in 'kind'"),
        ({"Size": "small"}, {"Size": "regular"}, "sets 'Size', which is no feature. Did you mean 'size'"),
        ({"age": 1, "hour": 1}, {"age": 0}, "sets 'hour'.*'hours'"),
        ({"size": "smal"}, {"size": "regular"}, "'size' holds 'smal' in row 0.*'regular', 'small'"),
        ({"size": "small"}, {"size": None}, "'size' holds a missing value"),
    ],
)
def test_a_slip_in_a_contrast_is_named(school, first, second, message):
    X, _, model = school
    with pytest.raises(ValueError, match=message):
        model.contrast(X.assign(**first), X.assign(**second), average=True)


def test_a_contrast_lets_other_columns_and_shared_new_levels_pass(school):
    X, y, model = school
    table = X.assign(score=y, size="new", tags=[[1]] * 120)
    expected = model.predict(table[:5]) - model.predict(table[5:10])
    assert model.contrast(table[:5], table[5:10]).estimate == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("form", [lambda y: y, pd.Series.to_frame, pl.from_pandas])
def test_a_series_names_the_response(school, form, tmp_path):
    X, y, _ = school
    leafbound.save(forest().fit(X, form(y)), tmp_path / "m")
    model = leafbound.load(tmp_path / "m")
    assert Subject(model).name(0) == "score"
    assert Subject(model.fit(X, y.to_numpy())).name(0) == "response"
    model.metadata_ = {"target": "marks"}
    assert Subject(model.fit(X, y)).name(0) == "marks"


@pytest.mark.parametrize(
    ("trained", "asked", "codes"),
    [
        (["01234", "10001"], [1234, "1234", "1234.0", "123", "12340"], [0, 0, 0, 2, 2]),
        (["1", "2.5"], ["1.0", "2.50", "10", "-1", "1.000"], [0, 1, 2, 2, 2]),
        (["New York", "Paris"], ["paris", " NEW  YORK", "Pari"], [1, 0, 2]),
        (["False", "True"], ["true", "FALSE", True], [1, 0, 1]),
        (["01", "1", "A", "a"], ["1", "01", "a", "A", "001", " a"], [1, 0, 3, 2, 4, 4]),
    ],
)
def test_another_spelling_finds_a_level_if_it_fits_only_one(trained, asked, codes):
    schema, _ = learn_schema([[level] for level in trained])
    assert schema.encode([[cell] for cell in asked]).ravel().tolist() == codes
    assert [schema.encode([[cell]])[0, 0] for cell in asked] == codes


def test_text_is_read_as_the_booleans_and_numbers_of_training():
    schema, _ = learn_schema([[True, 1.0], [False, 2000.0]])
    assert_array_equal(
        schema.encode([["true", "1,200.5"], ["No", " 3"], ["?", "NA"]]), [[1, 1200.5], [0, 3], [np.nan] * 2]
    )
