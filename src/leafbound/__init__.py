"""Honest forests that say how far each prediction can be trusted, and what limits it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leafbound import cluster as cluster
    from leafbound import export as export
    from leafbound import rates as rates
    from leafbound import report as report
    from leafbound import studies as studies
    from leafbound.estimators.causal import CausalForest as CausalForest
    from leafbound.estimators.classifiers import BoostedForestClassifier as BoostedForestClassifier
    from leafbound.estimators.classifiers import HonestForestClassifier as HonestForestClassifier
    from leafbound.estimators.regressors import BoostedForestRegressor as BoostedForestRegressor
    from leafbound.estimators.regressors import HonestForestRegressor as HonestForestRegressor
    from leafbound.estimators.regressors import LocalLinearForestRegressor as LocalLinearForestRegressor
    from leafbound.report.page import write_report as write_report
    from leafbound.results.diagnosis import Diagnosis as Diagnosis
    from leafbound.results.localization import Localization as Localization
    from leafbound.saving import load as load
    from leafbound.saving import save as save
    from leafbound.theory.statements import Holder as Holder
    from leafbound.theory.statements import Noise as Noise
    from leafbound.trees.partitions import Grid as Grid
    from leafbound.trees.partitions import Mondrian as Mondrian

__version__ = "0.1.0"

# Names are imported on first use, so that `leafbound --help` waits for neither scikit-learn nor Numba.
_HOMES = {
    "BoostedForestClassifier": "estimators.classifiers",
    "BoostedForestRegressor": "estimators.regressors",
    "CausalForest": "estimators.causal",
    "Diagnosis": "results.diagnosis",
    "Grid": "trees.partitions",
    "Holder": "theory.statements",
    "HonestForestClassifier": "estimators.classifiers",
    "HonestForestRegressor": "estimators.regressors",
    "LocalLinearForestRegressor": "estimators.regressors",
    "Localization": "results.localization",
    "Mondrian": "trees.partitions",
    "Noise": "theory.statements",
    "load": "saving",
    "save": "saving",
    "write_report": "report.page",
}
_MODULES = ["cluster", "export", "rates", "report", "studies"]
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"leafbound.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'leafbound' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"leafbound.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
