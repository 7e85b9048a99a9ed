"""A treatment or an instrument as the user gives it, and the known chances of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from leafbound.features.encoding import as_numbers, level_name
from leafbound.features.tables import as_frame
from leafbound.features.vectors import read_complete, read_single, response_name
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.limits import check_limit
from leafbound.spelling import listing

_CONTROLS = {"control", "placebo", "untreated", "none", "no", "false", "0"}
_ROUNDED_SUM = 0.011


class Treatment(NamedTuple):
    name: str | None
    arms: np.ndarray  # their labels, the control first; empty for a dose
    values: Floats  # each row's dose, or the position of its arm

    @property
    def is_dose(self) -> bool:
        return not len(self.arms)

    @property
    def arm_names(self) -> list[str]:
        return list(map(level_name, self.arms.tolist()))

    @property
    def columns(self) -> Floats:
        """An indicator for each arm, or the dose alone."""
        return self.values[:, None] if self.is_dose else np.eye(len(self.arms))[self.values.astype(np.int64)]

    def take(self, rows: Ints) -> "Treatment":
        return self._replace(values=self.values[rows])


def read_treatment(data: Any, title: str, kept: np.ndarray, control: Any = None) -> Treatment:
    """More than two numbers are a dose, unless one is named as the control. Only the `kept` rows count."""
    if data is None or isinstance(data, str):
        raise ValueError(f"{title} must hold one value for each row, as in {title}=table['arm'], got {data!r}.")
    column = read_single(data, title, len(kept), "value")
    if column.kind in ("date", "duration", "other"):
        column.refuse(kept, "give labels that are all text, or all numbers.")
    labels, codes = column.distinct()
    present = np.unique(codes[kept])
    if len(present) < 2:
        raise ValueError(f"{title} is {level_name(labels[present[0]])!r} in every row, so there is nothing to compare.")
    if column.kind == "number" and len(present) > 2 and control is None:
        return Treatment(response_name(data), np.empty(0), as_numbers(column))
    check_limit("arms", len(present), f" in {title}")
    arms = np.array([labels[code] for code in present])
    order = np.argsort(arms, kind="stable")
    names = list(map(level_name, arms[order].tolist()))
    is_ordered = column.kind != "category" or title == "instrument"
    first = _control(names, control, is_ordered, title)
    order = np.append(order[first], np.delete(order, first))
    positions = np.zeros(len(labels))
    positions[present[order]] = np.arange(len(order))
    return Treatment(response_name(data), arms[order], positions[codes])


def read_as_before(data: Any, title: str, kept: np.ndarray, before: Treatment) -> Treatment:
    """Of new rows, which must have the arms that a model was fitted to."""
    if before.is_dose:
        return before._replace(values=as_numbers(read_single(data, title, len(kept))))
    read = read_treatment(data, title, kept, before.arms[0])
    if sorted(read.arm_names) != sorted(before.arm_names):
        raise ValueError(f"{title} has the arms {listing(read.arm_names)}, and the model {listing(before.arm_names)}.")
    positions = np.array([before.arm_names.index(name) for name in read.arm_names], float)
    return before._replace(values=positions[read.values.astype(np.int64)])


def _control(names: list[str], control: Any, is_ordered: bool, title: str) -> int:
    if control is not None:
        matches = [k for k, name in enumerate(names) if name == level_name(control)]
        if not matches:
            raise ValueError(f"The control {level_name(control)!r} is no arm of {title}, which has {listing(names)}.")
        return matches[0]
    usual = [k for k, name in enumerate(names) if name.strip().casefold() in _CONTROLS]
    if len(usual) != 1 and not is_ordered:
        raise ValueError(f"{title} has the arms {listing(names)}. Name the control, as in control={names[0]!r}.")
    return usual[0] if len(usual) == 1 else 0


def read_propensity(data: Any, treatment: Treatment) -> Floats | None:
    """Each row's chance of each arm, or its expected dose: (rows, arms or 1)."""
    if data is None:
        return None
    rows, count = len(treatment.values), len(treatment.arms)
    if isinstance(data, str):
        raise ValueError(f"propensity must be a number, or one for each row, got {data!r}.")
    if count and (by_arm := _by_arm(data)) is not None:
        if sorted(by_arm) != sorted(treatment.arm_names):
            raise ValueError(f"propensity names {listing([*by_arm])}, and the arms are {listing(treatment.arm_names)}.")
        given = np.hstack([_numbers(by_arm[name], rows) for name in treatment.arm_names])
    else:
        given = _numbers(np.tile(data, (rows, 1)) if np.shape(data) == (count,) != (rows,) else data, rows)
    if count == 2 and given.shape[1] == 1:
        given = np.hstack([1 - given, given])
    if given.shape[1] != max(count, 1):
        wanted = f"the chance of each arm, by name or in the order {listing(treatment.arm_names)}"
        raise ValueError(f"propensity must give {wanted if count else 'one expected dose for each row'}.")
    wrong = ((given <= 0) | (given >= 1)).any(axis=1) | (np.abs(given.sum(axis=1) - 1) > _ROUNDED_SUM)
    if count and wrong.any():
        raise ValueError(
            f"propensity gives the arms the chances {np.round(given[wrong.argmax()], 4).tolist()} in row "
            f"{wrong.argmax()} (counting from 0). Each must lie strictly between 0 and 1, and they must sum to 1."
        )
    return given / given.sum(axis=1, keepdims=True) if count > 2 else given


def _by_arm(data: Any) -> dict[str, Any] | None:
    if isinstance(data, Mapping):
        return {level_name(label): chances for label, chances in data.items()}
    if (table := as_frame(data)) is None or table.shape[1] == 1:
        return None
    return {name: as_numbers(table.column(j, "propensity")) for j, name in enumerate(table.names or ())}


def _numbers(data: Any, rows: int) -> Floats:
    columns = read_complete(np.full(rows, data) if np.isscalar(data) else data, "propensity", rows)
    return np.column_stack(list(map(as_numbers, columns)))
