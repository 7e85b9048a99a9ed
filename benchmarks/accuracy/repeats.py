"""The sections that refit on many fresh samples: the split of the error, and contrasts and bands."""

from typing import Any

import numpy as np

import leafbound
from benchmarks import COMMON, REGRESSORS
from benchmarks.accuracy.trial import Trial
from benchmarks.cases import SIMULATIONS
from benchmarks.markdown import print_table

SPLIT_REPEATS, SPLIT_QUERIES, CLEARLY = 16, 300, 3
QUESTION_REPEATS, GROUPS, GROUP_SIZE = 100, 200, 5
GRID = np.linspace(0.02, 0.98, 10)
TRUTHS = {
    "linear": lambda X: 2 * X[:, 0] + X[:, 1] + 0.5 * X[:, 3],
    "curved": lambda X: 2 * np.sin(5 * X[:, 0]) + 2 * X[:, 1] * X[:, 3] + X[:, 2],
}


def split(trial: Trial) -> None:
    """Compare `limited_by` with the Monte Carlo bias² and variance, at the queries where one is 3× the other."""
    rows = []
    for name in trial.estimators:
        for case, simulation in trial.chosen(SIMULATIONS).items():
            first = simulation.draw(0)
            queries, truth = first.queries[:SPLIT_QUERIES], first.truth[:SPLIT_QUERIES]
            samples = map(simulation.draw, range(SPLIT_REPEATS))
            found = [_regressor(name).fit(sample.X, sample.y).localize(queries) for sample in samples]
            errors = np.array([each.prediction for each in found]) - truth
            says_bias = np.array([each.limited_by == "approximation" for each in found])
            variance = errors.var(axis=0, ddof=1)
            bias = errors.mean(axis=0) ** 2 - variance / SPLIT_REPEATS
            by_bias, by_variance = bias > CLEARLY * variance, variance > CLEARLY * bias
            estimated = [np.mean([getattr(each, term) for each in found]) for term in ("approximation", "sampling")]
            rows.append(
                {
                    "Estimator": name,
                    "Case": case,
                    "True share of bias²": max(bias.mean(), 0) / np.mean(errors**2),
                    "Estimated": estimated[0] / sum(estimated),
                    "Clear queries": np.mean(by_bias | by_variance),
                    "Agreement there": np.mean((says_bias == by_bias)[:, by_bias | by_variance]),
                }
            )
    print_table(f"The split of the error, over {SPLIT_REPEATS} samples", rows)


def questions(trial: Trial) -> None:
    """Grouped rows: features 1 and 3, the treatment, are constant in a group, which also shares half the noise."""
    rows = []
    for name in trial.estimators:
        for shape, f in TRUTHS.items():
            results = [_ask(name, f, seed) for seed in range(QUESTION_REPEATS)]
            row = {"Estimator": name, "f": shape}
            for question in results[0]:
                coverage, width = np.mean([result[question] for result in results], axis=0)
                row[question] = f"{coverage:.2f} ({width:.1f}×)" if shape == "linear" else f"{coverage:.2f}"
            rows.append(row)
    print_table(f"Coverage at 95% over {QUESTION_REPEATS} grouped samples (width over least squares')", rows)


def _regressor(name: str) -> Any:
    return getattr(leafbound, REGRESSORS[name])(**COMMON)


def _ask(name: str, f: Any, seed: int) -> dict[str, tuple[float, float]]:
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(GROUPS), GROUP_SIZE)
    X = rng.random((len(groups), 4))
    X[:, 1], X[:, 3] = rng.random(GROUPS)[groups], (rng.random(GROUPS) < 0.5)[groups]
    y = f(X) + 0.7 * rng.normal(size=GROUPS)[groups] + 0.7 * rng.normal(size=len(X))
    model = _regressor(name).fit(X, y, groups=groups)

    design = np.column_stack([np.ones(len(X)), X])
    inverse = np.linalg.inv(design.T @ design)
    scores = (design * (y - design @ inverse @ design.T @ y)[:, None]).reshape(GROUPS, GROUP_SIZE, -1).sum(axis=1)
    covariance = inverse @ scores.T @ scores @ inverse

    def judge(answer: Any, truth: Any, terms: Any, band: bool = False) -> tuple[float, float]:
        held = (answer.lower <= truth) & (truth <= answer.upper)
        terms = np.atleast_2d(terms)
        linear = 2 * (2.448 if band else 1.96) * np.sqrt((terms @ covariance * terms).sum(axis=1))  # Scheffé's band
        return float(np.all(held) if band else np.mean(held)), float(np.mean((answer.upper - answer.lower) / linear))

    Q, effect = X[::4], np.eye(5)[4]
    treated, untreated = _with(Q, 3, 1), _with(Q, 3, 0)
    effects, along = f(treated) - f(untreated), [_with(X, 0, value) for value in GRID]
    return {
        "Mean contrast": judge(model.contrast(treated, untreated, average=True), effects.mean(), effect),
        "Row contrasts": judge(model.contrast(treated, untreated), effects, effect),
        "Average": judge(model.average(Q), f(Q).mean(), [1, *Q.mean(axis=0)]),
        "Band": judge(
            model.profile(0, values=GRID),
            np.array([f(rows).mean() for rows in along]),
            [[1, *rows.mean(axis=0)] for rows in along],
            band=True,
        ),
    }


def _with(X: np.ndarray, feature: int, value: float) -> np.ndarray:
    return np.where(np.arange(X.shape[1]) == feature, value, X)
