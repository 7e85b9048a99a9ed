import numpy as np
import pytest
from storage.saved_cases import FIXTURES, effect_answers, queries
from trials import observational

import leafbound
from leafbound import CausalForest, Holder

X, y, w = observational(rows=240)
rng = np.random.default_rng(1)
KINDS = {
    "binary": ({}, {"treatment": w, "groups": np.arange(240) // 3, "sample_weight": np.arange(240) % 4}),
    "arms": ({}, {"treatment": rng.choice(["a", "b", "c"], 240), "control": "b"}),
    "dose": ({}, {"treatment": rng.normal(size=240) + 3 * w, "instrument": w}),
    "certified": ({"smoothness": Holder(2), "outcome_bounds": (-9, 9)}, {"treatment": w, "propensity": 0.5}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_causal_forest_opens_whole(kind, tmp_path):
    parameters, keywords = KINDS[kind]
    model = CausalForest(10, random_state=0, **parameters).fit(X, y, **keywords)
    leafbound.save(model, tmp_path / "m")
    loaded = leafbound.load(tmp_path / "m")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict_interval(), model.predict_interval())
    np.testing.assert_array_equal(loaded.scores_, model.scores_)
    for method in ("diagnose", "heterogeneity", "policy", "overlap", "confounding", "localize"):
        assert repr(getattr(loaded, method)()) == repr(getattr(model, method)())
    leafbound.write_report(loaded, tmp_path / "report.html")
    with pytest.raises(ValueError, match="saved with them"):
        leafbound.save(model, tmp_path / "m", rows=False)


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("*/effects/*.leafbound")), ids=lambda path: path.stem)
def test_files_of_every_version_open(saved):
    model = leafbound.load(saved)
    with np.load(saved.with_suffix(".npz")) as expected:
        for name, found in effect_answers(model).items():
            np.testing.assert_allclose(found, expected[name], rtol=1e-9, atol=1e-12)
    assert (np.diff(model.predict_interval(queries())) > 0).all()
