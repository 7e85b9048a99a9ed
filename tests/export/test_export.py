import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from storage.saved_cases import CASES, fitted, queries, table

from leafbound import HonestForestRegressor
from leafbound.export import targets, to_matrix, to_shap, to_treelite

shap = pytest.importorskip("shap")
treelite = pytest.importorskip("treelite")

REFUSED = {"weighted_groups": "ratio"} | {
    name: "no sum of trees" for name in CASES if name.startswith(("boosted", "local"))
}


def assert_agree(model, X):
    expected = getattr(model, "predict_proba", model.predict)(X)
    matrix, ranked = to_matrix(model, X), to_matrix(model, X, ranks=True)
    served = treelite.gtil.predict(to_treelite(model), matrix)
    np.testing.assert_allclose(served.reshape(expected.shape), expected, atol=1e-12)
    for explainer, given, tolerance in [
        (shap.TreeExplainer(to_shap(model)), matrix, 1e-9),
        (shap.TreeExplainer(to_shap(model, ranks=True), ranked[:20]), ranked, 1e-5),
    ]:
        values = explainer.shap_values(given)
        assert values.shape[:2] == X.shape
        np.testing.assert_allclose(values.sum(axis=1) + explainer.expected_value, expected, atol=tolerance)


@pytest.mark.parametrize("name", [name for name in CASES if name not in REFUSED])
def test_predictions_agree_and_shap_values_add_up(name):
    assert_agree(fitted(name), queries())
    assert_agree(fitted(name), table().head(40))


def test_thresholds_that_float32_would_merge():
    random = np.random.default_rng(0)
    X = 1.7e9 + random.random((300, 2))
    model = HonestForestRegressor(6, min_samples_leaf=3, random_state=0).fit(X, X[:, 0] - 1.7e9)
    on_thresholds = np.repeat(model.model_.forest.splits["threshold"][:50, None], 2, axis=1)
    assert_agree(model, np.vstack([X[:50], on_thresholds, np.nextafter(on_thresholds, np.inf)]))


def test_a_forest_without_splits():
    model = HonestForestRegressor(2, random_state=0).fit(table(), np.full(150, 3.0))
    assert_agree(model, queries())


@pytest.fixture(scope="module")
def by_level():
    random = np.random.default_rng(0)
    level = random.integers(40, size=1200)
    X = pd.DataFrame({"idle": 1.0, "level": level.astype(str), "other": random.choice(list("abcde"), 1200)})
    return X, HonestForestRegressor(6, min_samples_leaf=5, random_state=0).fit(X, level % 3 + 0.1 * (X.other == "c"))


def test_a_category_is_credited_in_its_own_column(by_level):
    X, model = by_level
    assert_agree(model, X.head(60))
    explainer = shap.TreeExplainer(to_shap(model))
    idle, level, other = np.abs(explainer.shap_values(to_matrix(model, X.head(60)))).mean(axis=0)
    assert idle == 0
    assert level > 5 * other > 0
    assert explainer.expected_value == pytest.approx(model.contributions(X.head(1)).baseline[0])


def test_categories_that_would_swell_the_trees_are_refused(by_level, monkeypatch):
    monkeypatch.setattr(targets, "_MOST_COPIES", 60)
    with pytest.raises(ValueError, match="too large"):
        to_shap(by_level[1])


@pytest.mark.parametrize("convert", [to_shap, to_treelite])
def test_what_is_not_a_sum_of_trees_is_refused(convert):
    for name, reason in REFUSED.items():
        with pytest.raises(ValueError, match=reason):
            convert(fitted(name))
    with pytest.raises(NotFittedError):
        convert(HonestForestRegressor())
    with pytest.raises(TypeError, match="fitted leafbound forest"):
        convert("model.leafbound")
