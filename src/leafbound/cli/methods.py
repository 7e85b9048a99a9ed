"""From --method to a fitted estimator."""

from dataclasses import replace
from typing import Any

from leafbound.cli.training import Training
from leafbound.estimators.classifiers import HonestForestClassifier
from leafbound.estimators.regressors import BoostedForestRegressor, HonestForestRegressor, LocalLinearForestRegressor

ESTIMATORS: dict[str, Any] = {
    "plain": HonestForestRegressor,
    "local-linear": LocalLinearForestRegressor,
    "boosted": BoostedForestRegressor,
    "classifier": HonestForestClassifier,
}
_PLAIN_ONLY = {"smoothness": "--assumptions", "partition": "--partition", "max_diameter": "--max-diameter"}


def build(method: str, parameters: dict[str, Any]) -> Any:
    """The estimator to fit. For "auto" that is the boosted one, unless a flag needs the plain forest."""
    flag = next((flag for name, flag in _PLAIN_ONLY.items() if name in parameters), None)
    if method == "auto":
        method = "plain" if flag else "boosted"
    if flag and method in ("local-linear", "boosted"):
        raise ValueError(f"{flag} applies to the plain forest and the classifier. Leave out --method {method}.")
    return ESTIMATORS[method](**parameters)


def name_of(model: Any) -> str:
    return next(name for name, estimator in ESTIMATORS.items() if type(model) is estimator)


def fit(estimator: Any, data: Training) -> Any:
    return estimator.fit(data.features, data.y, data.weight, data.groups)


def fit_best(boosted: BoostedForestRegressor, data: Training) -> Any:
    """The regressor with the lowest out-of-bag error.

    The boosted fit holds the other two, and drops each part that does not lower that error. What it keeps
    is therefore the winner.
    """
    blend = fit(boosted, data).model_.blend
    simpler = (
        kind
        for kind in (HonestForestRegressor, LocalLinearForestRegressor)
        if {*map(type, blend.shares)} <= {*kind._parts}
    )
    best = next(simpler, BoostedForestRegressor)(**boosted.get_params())
    best._adopt(replace(boosted.model_, blend=replace(blend, had_rivals=not blend.is_plain)), n_outputs_=1)
    return best
