"""The stated domain, held against the training rows."""

from typing import Any

import numpy as np

from leafbound.features.columns import RowError
from leafbound.features.schema import Schema
from leafbound.runtime.arrays import Floats
from leafbound.theory.domain import resolve_domain
from leafbound.theory.statements import Modulus
from leafbound.trees.sample import Sample


class OutsideDomain(RowError):
    def __str__(self) -> str:
        return self.message(self.title, f"{self.row:,}")

    def message(self, title: str, row: object) -> str:
        return f"{title} is {self.found} in row {row}, outside the stated domain. {self.reason}"


def stated_limits(schema: Schema, domain: Any) -> Floats:
    """Lower and upper limits as (2, features), with NaN where none is stated.

    Limits apply to numbers and dates. A boolean runs from 0 to 1, and an ordered category over its positions.
    """
    kinds = np.array([feature.kind for feature in schema.features])

    def to_number(j: int, value: Any) -> float:
        if kinds[j] in ("category", "boolean"):
            return np.nan
        return value if isinstance(value, float) and np.isinf(value) else float(schema.encode_values(j, [value])[0])

    stated = np.array(resolve_domain(domain, schema.names, to_number))
    stated[:, kinds == "boolean"] = [[0.0], [1.0]]
    for j, feature in enumerate(schema.features):
        if feature.ordered:
            stated[:, j] = 0, sum(level is not None for level in feature.levels) - 1
    return stated


def settle_domain(schema: Schema, sample: Sample, domain: Any, modulus: Modulus | None) -> Floats | None:
    """The stated limits, with the training box where none is stated. None if unused."""
    if domain is None and modulus is None:
        return None
    stated = stated_limits(schema, domain)
    if (outside := (stated[0] > sample.X) | (stated[1] < sample.X)).any():
        rows = np.flatnonzero(outside.any(axis=1))
        row = rows[sample.origin[rows].argmin()]
        j = int(outside[row].argmax())
        value = str(schema.decode_values(j, [sample.X[row, j]])[0])
        remedy = "State a domain that holds every training row, or drop the row."
        raise OutsideDomain(f"Column {schema.names[j]!r}", value, int(sample.origin[row]), remedy)
    for j in sample.columns.twinned:
        if modulus is not None and modulus.constants[j] > 0 and np.isnan(stated[:, j]).any():
            raise ValueError(
                f"Column {schema.names[j]!r} has missing values, which count as one domain's width from any "
                f"number. State both of its limits, as in domain={{{schema.names[j]!r}: (lower, upper)}}."
            )
    limits = np.where(np.isnan(stated), sample.columns.box, stated)
    return np.sort(limits, axis=0)  # A column with no observed value has a box of zeros.
