"""Values that a user states per feature: one for all, a sequence in column order, or a dict by column."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from leafbound.spelling import listing


def plain(stated: Any) -> Any:
    """A copy as a dict with string keys, a tuple, or else the single value.

    Anything with keys counts as a dict, so a pandas Series is matched by label and never by position.
    """
    if hasattr(stated, "keys"):
        return {str(name): value for name, value in stated.items()}
    if isinstance(stated, np.ndarray) and stated.ndim == 0:
        return stated[()]
    if isinstance(stated, Iterable) and not isinstance(stated, str | bytes | set | frozenset):
        return tuple(stated)
    return stated


def by_column(what: str, stated: Any, names: Sequence[str]) -> list[Any]:
    """One entry per column from a `plain` value, with None where a dict leaves the column out."""
    if isinstance(stated, dict):
        known = set(names)
        if unknown := [name for name in stated if name not in known]:
            raise ValueError(f"{what} names {listing(unknown)}, which the data lack. The columns are {listing(names)}.")
        return [stated.get(name) for name in names]
    if isinstance(stated, tuple):
        if len(stated) != len(names):
            raise ValueError(
                f"{what} has length {len(stated)}, but needs length {len(names)}: "
                f"one entry for each of the columns {listing(names)}."
            )
        return list(stated)
    return [stated] * len(names)
