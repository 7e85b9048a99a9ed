"""Rows as the user knows them: by their numbers in the file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from leafbound.cli.terminal import counted

_POSITION = re.compile(r"in row ([\d,]*\d)(?: \(counting from 0\)|(?=, outside the stated domain))")
_MOST_LISTED = 5


def with_target(values: pa.Table, rows: np.ndarray, target: str, notes: list[str]) -> tuple[pa.Table, np.ndarray]:
    """The rows that have a target. The others are counted in a note."""
    known = values[target].is_valid().to_numpy()
    if known.all():
        return values, rows
    if not known.any():
        raise ValueError(f"Column {target!r} is empty, so no row has a target.")
    absent = rows[~known]
    listed = ", ".join(map(str, absent[:_MOST_LISTED])) + (", ..." if len(absent) > _MOST_LISTED else "")
    where = f"row {listed}" if len(absent) == 1 else f"rows {listed}"
    notes.append(f"Left out {counted(len(absent), 'row')} with no value for {target!r}: {where}.")
    return values.filter(known), rows[known]


@contextmanager
def naming_rows(rows: np.ndarray, target: str | None = None, weights: str | None = None) -> Iterator[None]:
    """Put the library's errors, which speak of positions and arguments, in terms of the file's rows and columns."""
    try:
        yield
    except (ValueError, TypeError) as error:
        message = _POSITION.sub(lambda found: f"in row {rows[int(found[1].replace(',', ''))]}", str(error))
        for argument, column in (("y", target), ("sample_weight", weights)):
            if message.startswith(f"{argument} holds"):
                message = f"Column {column!r}{message.removeprefix(argument)}"
        raise ValueError(message) from error
