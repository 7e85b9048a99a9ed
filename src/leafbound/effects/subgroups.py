"""The average effects of a study's subgroups, with their covariance. Those of disjoint studies pool."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from leafbound.effects.assumptions import SIGNIFICANCE, wald_p_value
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import Estimate, Scores
from leafbound.effects.study import FEWEST_IN_ARM
from leafbound.results.segments import By
from leafbound.runtime.arrays import Floats

# Standard errors by which a subgroup's treatment may stray from what its features predict.
_TELLING = 5.0
_NO_INFLUENCE = np.empty(0)


class Subgroups(NamedTuple):
    found: dict[str, Estimate]  # by label. The whole study is one subgroup, whose label is empty.
    covariance: Floats  # with a diagonal of zeros. Subgroups covary where a unit has rows in both.
    mass: Floats  # each one's weight in the target

    @property
    def lacking(self) -> list[str]:
        return [label for label, each in self.found.items() if np.isinf(each.std_error)]

    def differences(self) -> Iterator[tuple[str, Estimate]]:
        """Each subgroup less each earlier one."""
        labels, found, full = list(self.found), list(self.found.values()), self._full()
        for a, b in combinations(range(len(found)), 2):
            error = np.sqrt(max(full[a, a] + full[b, b] - 2 * full[a, b], 0))
            freedom = min(found[a].freedom, found[b].freedom)
            yield (
                f"{labels[b]} less {labels[a]}",
                Estimate(found[b].estimate - found[a].estimate, error, freedom, _NO_INFLUENCE),
            )

    def equality_p_value(self) -> float:
        """Each variance is raised as Student's t would raise it, since small subgroups' own are unsure."""
        full, figures = self._full(), np.array([[each.estimate, each.freedom] for each in self.found.values()])
        kept = np.flatnonzero(np.isfinite(full.diagonal()))
        scale, steps = np.sqrt(1 + 3 / figures[kept, 1]), np.diff(np.eye(len(kept)), axis=0)
        return wald_p_value(
            steps @ figures[kept, 0], steps @ (full[np.ix_(kept, kept)] * np.outer(scale, scale)) @ steps.T
        )

    def _full(self) -> Floats:
        """An instrument that is too weak in a subgroup leaves it out of every comparison."""
        bounded = (np.isfinite(each.limits(1 - SIGNIFICANCE)).all() for each in self.found.values())
        return self.covariance + np.diag(
            np.where([*bounded], [each.std_error**2 for each in self.found.values()], np.inf)
        )


def measure_subgroups(model: CausalModel, k: int, over: str, by: By | None) -> Subgroups:
    study, scores, assigned = model.study, model.scores(k, over), model.study.assigned
    if by is None:
        return Subgroups({"": scores.mean()}, np.zeros((1, 1)), np.array([scores.weight @ scores.share]))
    (part, labels), found, units = by.cut, {}, []
    for number, label in enumerate(labels):
        own = scores.take(np.flatnonzero(is_in := part == number))
        sides = [is_in] if assigned.is_dose else [is_in & (assigned.values == arm) for arm in (0, k + 1)]
        found[label] = _unmeasured(own) if min(map(study.units_among, sides)) < FEWEST_IN_ARM else own.mean()
        units.append(np.unique(own.unit))
    influence = np.concatenate([each.influence for each in found.values()])
    shared = sparse.csr_array((influence, np.concatenate(units), np.cumsum([0, *map(len, units)])))
    covariance = (shared @ shared.T).toarray() * (1 - np.eye(len(labels)))
    return Subgroups(found, covariance, np.bincount(part, scores.weight * scores.share).astype(float))


def without_units(part: Subgroups, weight_scale: float) -> Subgroups:
    """All that pooling needs, for a study with no instrument."""
    found = {label: each._replace(influence=_NO_INFLUENCE) for label, each in part.found.items()}
    return Subgroups(found, part.covariance, weight_scale * part.mass)


def pool_subgroups(parts: Sequence[Subgroups]) -> Subgroups:
    """Their variances add by the squares of their shares, and their biases by the shares."""
    labels = list(dict.fromkeys(label for part in parts for label in part.found))
    places = [[labels.index(label) for label in part.found] for part in parts]
    figures, mass = np.zeros((4, len(parts), len(labels))), np.zeros((len(parts), len(labels)))
    for k, (part, at) in enumerate(zip(parts, places, strict=True)):
        figures[:, k, at] = np.transpose([(*each[:3], each.bias) for each in part.found.values()])
        mass[k, at] = part.mass
    estimate, error, freedom, bias = figures
    # A study that cannot measure a subgroup's error has no say in it, unless none can.
    is_measured = np.isfinite(error) & (mass > 0)
    share = np.where(is_measured.any(axis=0), mass * is_measured, freedom > 0)
    share /= share.sum(axis=0)
    variance = (share**2 * np.where(share > 0, error**2 - bias**2, 0)).sum(axis=0)
    bias, covariance = (share * bias).sum(axis=0), np.zeros((len(labels), len(labels)))
    for part, at, own in zip(parts, places, share, strict=True):
        covariance[np.ix_(at, at)] += np.outer(own[at], own[at]) * part.covariance
    pooled = zip((share * estimate).sum(axis=0), np.sqrt(variance + bias**2), freedom.sum(axis=0), bias, strict=True)
    found = [Estimate(mean, sd, degrees, _NO_INFLUENCE, allowance) for mean, sd, degrees, allowance in pooled]
    return Subgroups(dict(zip(labels, found, strict=True)), covariance, mass.sum(axis=0))


def check_subgroups(model: CausalModel, by: By) -> None:
    """Scores are right only in subgroups that say nothing of the treatment beyond what the features do."""
    sample, (part, labels) = model.study.sample, by.cut
    for comparison in model.comparisons:
        terms = sparse.csr_array((sample.row_weights * comparison.residuals.lever, (part, sample.unit)))
        if (strays := np.abs(terms.sum(axis=1)) > _TELLING * np.sqrt((terms**2).sum(axis=1))).any():
            raise ValueError(
                f"by={by.name!r} tells who was treated, beyond what the features do (see {labels[strays.argmax()]!r}). "
                "For the effect within an arm, use over='treated' or 'untreated'. Otherwise, if it was fixed before "
                "the treatment, add it to the features."
            )


def _unmeasured(scores: Scores) -> Estimate:
    """The model's own mean, with no limits."""
    mean = float(np.average(scores.effect, weights=scores.weight))
    return Estimate(mean, np.inf, 1.0, np.zeros(len(np.unique(scores.unit))))
