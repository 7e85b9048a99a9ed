"""From the arguments of a causal forest's methods to a study, its subgroups and its costs."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from leafbound.effects.assumptions import overlap_faults
from leafbound.effects.model import CausalModel
from leafbound.effects.scores import targets_of
from leafbound.effects.study import Study, check_study
from leafbound.estimators.sampling import Encoded
from leafbound.features.encoding import as_numbers, level_name
from leafbound.features.repeats import are_seen
from leafbound.features.schema import Schema, learn_schema
from leafbound.features.treatments import Treatment, read_as_before, read_propensity, read_treatment
from leafbound.features.vectors import check_aligned, read_groups, read_single, read_weights, response_name
from leafbound.learners.tuning.settings import Settings
from leafbound.results.findings import sentences
from leafbound.results.segments import MOST_LEVELS, By, by_feature, by_values
from leafbound.results.values import Cut
from leafbound.runtime.arrays import Floats
from leafbound.spelling import listing
from leafbound.theory.arguments import finite
from leafbound.trees.sample import Sample, shuffle_sample


class Given(NamedTuple):
    """What comes with the features."""

    y: Any
    treatment: Any
    propensity: Any
    instrument: Any
    sample_weight: Any
    groups: Any

    def encoded(self, schema: Schema, matrix: Floats, weight: Floats | None) -> Encoded:
        outcome = as_numbers(read_single(self.y, "y", len(matrix)))[:, None]
        return Encoded(schema, matrix, outcome, weight, read_groups(self.groups, len(matrix)))

    def study(self, schema: Schema, sample: Sample, treatment: Treatment, instrument: Treatment | None) -> Study:
        if instrument and len(instrument.arms) > 2:
            raise ValueError("An instrument must have two values, or be a number. Merge or drop its other levels.")
        known, rows = read_propensity(self.propensity, instrument or treatment), sample.origin
        known = None if known is None else known[rows]
        check_study(study := Study(schema, sample, treatment.take(rows), instrument and instrument.take(rows), known))
        return study


def read_study(
    X: Any, given: Given, control: Any, settings_for: Callable[[int], Settings], seed: int
) -> tuple[Study, Settings]:
    check_aligned(X, **given._asdict())
    schema, matrix = learn_schema(X)
    weight = read_weights(given.sample_weight, len(matrix))
    if not (kept := _kept(weight, len(matrix))).all():
        schema, matrix = learn_schema(X, keep=kept)
    table = given.encoded(replace(schema, response=response_name(given.y)), matrix, weight)
    treatment, settings = read_treatment(given.treatment, "treatment", kept, control), settings_for(matrix.shape[1])
    instrument = None if given.instrument is None else read_treatment(given.instrument, "instrument", kept)
    # Rows are copies only if they agree in their treatment too.
    schema, sample = table._replace(y=np.column_stack([table.y, treatment.values])).for_fit(settings, seed, True)
    return given.study(schema, replace(sample, y=sample.y[:, :1].copy()), treatment, instrument), settings


def new_study(model: CausalModel, X: Any, given: Given) -> Study:
    """Of the same design as the model's."""
    check_aligned(X, **given._asdict())
    old, matrix = model.study, model.schema.encode(X)
    if (given.instrument is None) != (old.instrument is None):
        fitted = "with" if old.instrument else "without"
        raise ValueError(f"This model was fitted {fitted} an instrument, so give it new rows {fitted} one too.")
    weight = read_weights(given.sample_weight, len(matrix))
    table, kept, counts = given.encoded(old.schema, matrix, weight), _kept(weight, len(matrix)), old.sample.level_counts
    sample = shuffle_sample(matrix, table.y, weight, table.groups, counts + (counts > 0), model.seed)
    if are_seen(sample.X, sample.y, old.sample.X, old.sample.y):
        raise ValueError("Many of these rows are training rows, which would flatter the model. Use heterogeneity().")
    instrument = old.instrument and read_as_before(given.instrument, "instrument", kept, old.instrument)
    return given.study(
        old.schema, sample, read_as_before(given.treatment, "treatment", kept, old.treatment), instrument
    )


def check_target(model: CausalModel, over: Any) -> None:
    """Refuse a population that this kind of study has not, and warn of one that its rows cannot stand for."""
    if not isinstance(over, str) or over not in targets_of(model.study):
        raise ValueError(f"For this study, over must be one of {listing(targets_of(model.study))}, got {over!r}.")
    for k in range(len(model.comparisons)):
        if faults := sentences(overlap_faults(model, k, over)):
            warnings.warn(" ".join(faults), stacklevel=3)


def read_subgroups(study: Study, by: Any, levels: int = MOST_LEVELS, fewest_rows: int = 1) -> By | None:
    """In the order of the sample."""
    if by is None:
        return None
    sample = study.sample
    if isinstance(by, str | int | np.integer):
        if by == study.treatment.name:
            raise ValueError(
                f"{by!r} is the treatment. For the effect within an arm, use over='treated' or 'untreated'."
            )
        j = study.schema.index(by)
        return by_feature(study.schema.features[j], sample.X[:, j], levels, fewest_rows)
    name, (part, labels) = by_values(by, sample.places() >= 0)
    return By(name, Cut(part[np.argsort(np.argsort(sample.origin))], labels))


def read_costs(cost: Any, study: Study) -> Floats:
    """Of each arm beyond the control's."""
    if not isinstance(cost, Mapping):
        return np.full(len(study.compared), finite("cost", cost))
    costs, arms = {level_name(arm): finite("cost", each) for arm, each in cost.items()}, study.treatment.arm_names
    if not set(study.compared) <= set(costs) <= set(arms):
        raise ValueError(f"cost must be a number, or a dict for the arms {listing(study.compared)}, got {cost!r}.")
    return np.array([costs[arm] - costs.get(arms[0], 0) for arm in study.compared])


def _kept(weight: Floats | None, rows: int) -> np.ndarray:
    return np.ones(rows, bool) if weight is None else weight > 0
