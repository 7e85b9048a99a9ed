"""The two tables of a contrast, paired row by row, and the slips that would make it a contrast of nothing."""

from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np

from leafbound.features.columns import Column
from leafbound.features.encoding import level_name
from leafbound.features.schema import Schema
from leafbound.features.tables import as_frame
from leafbound.spelling import listing


def pair_rows(schema: Schema, first: Any, second: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both matrices, with a single row on either side repeated, and which pairs of rows differ."""
    X1, X0 = schema.encode(first), schema.encode(second)
    if len(X1) != len(X0) and 1 not in (len(X1), len(X0)):
        raise ValueError(f"A contrast pairs rows, but its two tables have {len(X1):,} and {len(X0):,}.")
    X1, X0 = np.broadcast_arrays(X1, X0)
    differ = (X1 != X0) & ~(np.isnan(X1) & np.isnan(X0))
    for j, feature in enumerate(schema.features):
        # An unseen level has the last code or, in an ordered category, none.
        if feature.levels and not (np.maximum(X1[:, j], X0[:, j]) < len(feature.levels)).all():
            _check_levels(schema, j, schema.column(first, j), schema.column(second, j))
    unmoved = [name for name, moved in zip(schema.names, differ.any(axis=0), strict=True) if not moved]
    others = _other_changes(schema, first, second)
    for name, was_set in others.items():
        if was_set and (meant := get_close_matches(name.casefold(), [each.casefold() for each in unmoved], 1, 0.8)):
            feature_name = next(each for each in unmoved if each.casefold() == meant[0])
            raise ValueError(f"The contrast sets {name!r}, which is no feature. Did you mean {feature_name!r}?")
    if not differ.any():
        where = f" They differ only in {listing(list(others))}, which the model does not use." if others else ""
        raise ValueError(
            f"The two tables of the contrast do not differ in any feature.{where} "
            f"The features are {listing(schema.names)}."
        )
    return X1, X0, differ.any(axis=1)


def _check_levels(schema: Schema, j: int, first: Column, second: Column) -> None:
    """A level that training lacked may stand on both sides of a pair, but nothing is known of a change to it."""
    feature, changed = schema.features[j], _names(first) != _names(second)
    for column in first, second:
        unseen = (feature.level_codes(column) == len(feature.levels)) & ~(column.missing & feature.ordered)
        if (wrong := changed & unseen).any():
            known = listing([level for level in feature.levels if level is not None])
            column.refuse(wrong if len(unseen) > 1 else unseen, f"a contrast needs a level seen in training: {known}.")


def _other_changes(schema: Schema, first: Any, second: Any) -> dict[str, bool]:
    """The columns that are no features, and differ between the tables or are in one only.

    True marks one that holds a single value in each table, as `assign` leaves it.
    """
    found: dict[str, list[np.ndarray]] = {}
    features = set(schema.names)
    for table in filter(None, map(as_frame, (first, second) if schema.named else ())):
        for position, name in enumerate(table.names or ()):
            if name not in features:
                with suppress(TypeError, ValueError):  # A column that is not in use may hold anything.
                    found[name] = [*found.get(name, []), _names(table.column(position, name))]
    return {
        name: all((cells == cells[0]).all() for cells in sides)
        for name, sides in found.items()
        if len(sides) == 1 or not np.array_equal(sides[0], sides[1])
    }


def _names(column: Column) -> np.ndarray:
    labels, codes = column.distinct()
    return np.array([*map(level_name, labels), None], object)[codes]
