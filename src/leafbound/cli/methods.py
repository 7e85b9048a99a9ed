"""From --method to a fitted estimator."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from leafbound.cli.fit import Method
from leafbound.cli.training import Training
from leafbound.estimators.causal import CausalForest
from leafbound.estimators.classifiers import BoostedForestClassifier, HonestForestClassifier
from leafbound.estimators.regressors import BoostedForestRegressor, HonestForestRegressor, LocalLinearForestRegressor
from leafbound.learners.links import Link
from leafbound.model import OutsideView

_NAMES: dict[type, str] = {
    HonestForestRegressor: "plain",
    LocalLinearForestRegressor: "local-linear",
    BoostedForestRegressor: "boosted",
    HonestForestClassifier: "classifier",
    BoostedForestClassifier: "classifier",
    CausalForest: "causal",
}
_PLAIN_ONLY = {"smoothness": "--assumptions", "partition": "--partition", "max_diameter": "--max-diameter"}


def build(method: Method, parameters: dict[str, Any], has_labels: bool) -> Any:
    """The estimator to fit. Where the method leaves it open, that is the boosted one, unless a flag needs another."""
    flag = next((flag for name, flag in _PLAIN_ONLY.items() if name in parameters), None)
    if flag and method in (Method.LOCAL_LINEAR, Method.BOOSTED):
        raise ValueError(f"{flag} applies to the plain forest and the classifier. Leave out --method {method}.")
    kind: type = BoostedForestClassifier if has_labels else BoostedForestRegressor
    if flag or method in (Method.PLAIN, Method.PLAIN_CLASSIFIER):
        kind = HonestForestClassifier if has_labels else HonestForestRegressor
    elif method == Method.LOCAL_LINEAR:
        kind = LocalLinearForestRegressor
    if "link" in parameters and kind is not BoostedForestRegressor:
        raise ValueError("--link applies to the boosted forest for a target of numbers. Leave it out.")
    return kind(**parameters)


def build_causal(method: Method, parameters: dict[str, Any]) -> CausalForest:
    unusable = [f"--{name.replace('_', '-')}" for name in parameters if name not in CausalForest().get_params()]
    if unusable := [f"--method {method}"] * (method != Method.AUTO) + unusable:
        raise ValueError(f"{unusable[0]} does not go with --treatment. Leave it out.")
    return CausalForest(**parameters)


def name_of(model: Any) -> str:
    return _NAMES[type(model)]


def fit(estimator: Any, data: Training) -> Any:
    y = pa.table({data.roles.target: data.y}) if data.roles.treatment else data.y  # Its sentences name the outcome.
    return estimator.fit(data.features, y, **data.keywords)


def fit_best(boosted: BoostedForestRegressor, data: Training) -> Any:
    """The regressor with the lowest out-of-bag error.

    The boosted fit tries the other two where they may help, and drops each part that does not lower that
    error. What it keeps is therefore the winner.
    """
    model, parameters = fit(boosted, data).model_, boosted.get_params()
    with boosted._threads():
        if model.tamed:  # Wild responses decided that contest, and the fit that tames them needs every kind of part.
            return boosted
    blend, _ = model.blend, parameters.pop("link")
    for kind in (HonestForestRegressor, LocalLinearForestRegressor):
        if {*map(type, blend.shares)} <= {*kind._parts}:
            best, blend = kind(**parameters), replace(blend, kinds=kind._parts, link=Link.IDENTITY)
            settings = replace(model.settings, link="identity")
            best._adopt(replace(model, settings=settings, blend=blend, outside=OutsideView()), n_outputs_=1)
            return best
    return boosted
