"""The peers' scores, live or recorded.

recorded_peers.csv holds means over the splits of each case, from grf 2.6.1, econml 0.17, scikit-learn 1.9,
quantile-forest 1.4, CatBoost 1.2 and LightGBM 4.7. The peers keep their defaults, except that grf's boosted
forest has 300 trees, and LightGBM is set as `boosters` says. Those that need it get levels and gaps encoded as
`as_numbers` does. BART (stochtree, with 10 warm-start and 500 MCMC draws) is recorded only.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor

from benchmarks import COMMON, grf
from benchmarks.accuracy.scores import Scores, brier, interval_scores, log_loss, mse, pinball
from benchmarks.boosters import BOOSTERS, RIVALS
from benchmarks.cases import Sample
from benchmarks.encoding import as_numbers

Peer = Callable[[Sample], Scores]

QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


def recorded() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parents[1] / "recorded_peers.csv")


def _numbers(sample: Sample, *, fill: bool = False) -> tuple[np.ndarray, np.ndarray]:
    return as_numbers(sample.X, sample.y, sample.queries, fill=fill)


def _grf(function: str, sample: Sample, **options: float) -> grf.Result:
    X, queries = _numbers(sample)
    return grf.fit_predict(function, X, sample.y, queries, **options)


def grf_forest(sample: Sample) -> Scores:
    result = _grf("regression_forest", sample, variance=True)
    interval = result.prediction[:, None] + np.outer(np.sqrt(result.variance), norm.ppf([0.025, 0.975]))
    return {"mse": mse(sample.truth, result.prediction), **interval_scores(sample.truth, interval)}


def grf_boosted(sample: Sample) -> Scores:
    return {"mse": mse(sample.truth, _grf("boosted_regression_forest", sample, num_trees=300).prediction)}


def econml(sample: Sample) -> Scores:
    from econml.grf import RegressionForest

    X, queries = _numbers(sample, fill=True)
    prediction, *limits = RegressionForest(**COMMON).fit(X, sample.y).predict(queries, interval=True)
    return {"mse": mse(sample.truth, prediction.ravel()), **interval_scores(sample.truth, np.hstack(limits))}


def sklearn_forest(sample: Sample) -> Scores:
    X, queries = _numbers(sample)
    return {"mse": mse(sample.truth, RandomForestRegressor(**COMMON).fit(X, sample.y).predict(queries))}


def sklearn_boosting(sample: Sample) -> Scores:
    model = HistGradientBoostingRegressor(random_state=0).fit(sample.X, sample.y)
    return {"mse": mse(sample.truth, model.predict(sample.queries))}


def quantile_forest(sample: Sample) -> Scores:
    from quantile_forest import RandomForestQuantileRegressor

    X, queries = _numbers(sample, fill=True)
    quantiles = RandomForestQuantileRegressor(**COMMON).fit(X, sample.y).predict(queries, QUANTILES)
    return {"pinball": pinball(sample.truth, quantiles, QUANTILES)}


def grf_classifier(sample: Sample) -> Scores:
    return {"brier": brier(sample.truth, _grf("probability_forest", sample).prediction)}


def sklearn_classifier(sample: Sample) -> Scores:
    X, queries = _numbers(sample)
    return {"brier": brier(sample.truth, RandomForestClassifier(**COMMON).fit(X, sample.y).predict_proba(queries))}


def boosted_regressor(library: str, sample: Sample) -> Scores:
    return {"mse": mse(sample.truth, BOOSTERS[library](sample).fit().predict_queries())}


def boosted_classifier(library: str, sample: Sample) -> Scores:
    return {"log_loss": log_loss(sample.truth, BOOSTERS[library](sample, classes=True).fit().predict_queries())}


REGRESSORS: dict[str, Peer] = {
    "grf": grf_forest,
    "grf_boosted": grf_boosted,
    "econml": econml,
    "sklearn_forest": sklearn_forest,
    "sklearn_boosting": sklearn_boosting,
    **{library: partial(boosted_regressor, library) for library in RIVALS},
}
QUANTILE_REGRESSORS: dict[str, Peer] = {"quantile_forest": quantile_forest}
CLASSIFIERS: dict[str, Peer] = {"grf": grf_classifier, "sklearn_forest": sklearn_classifier}
