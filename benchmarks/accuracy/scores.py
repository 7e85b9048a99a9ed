"""Scoring rules. Lower is better, except for coverage."""

import numpy as np

Scores = dict[str, float]


def mse(truth: np.ndarray, prediction: np.ndarray) -> float:
    return float(np.mean((prediction - truth) ** 2))


def covered(truth: np.ndarray, interval: np.ndarray) -> np.ndarray:
    return (interval[:, 0] <= truth) & (truth <= interval[:, 1])


def interval_scores(truth: np.ndarray, interval: np.ndarray, level: float = 0.95) -> Scores:
    """Coverage, width, and Winkler's score: the width plus 2/α times the distance of a miss."""
    lower, upper = interval.T
    width, miss = np.mean(upper - lower), np.mean(np.abs(truth - truth.clip(lower, upper)))
    coverage = np.mean(covered(truth, interval))
    return {"coverage": coverage, "width": width, "interval_score": width + 2 / (1 - level) * miss}


def pinball(truth: np.ndarray, quantiles: np.ndarray, levels: list[float]) -> float:
    error = truth[:, None] - quantiles
    return float(np.mean(error * (np.array(levels) - (error < 0))))


def brier(classes: np.ndarray, probabilities: np.ndarray) -> float:
    """The squared error of the probabilities, summed over the classes."""
    outcomes = np.eye(probabilities.shape[1])[classes]
    return float(np.mean(np.sum((probabilities - outcomes) ** 2, axis=1)))


def log_loss(classes: np.ndarray, probabilities: np.ndarray) -> float:
    """In nats. The floor keeps one probability of zero from making the mean infinite."""
    return float(-np.mean(np.log(probabilities[np.arange(len(classes)), classes].clip(min=1e-15))))


def geometric_mean(ratios: np.ndarray) -> float:
    return float(np.exp(np.mean(np.log(ratios))))
