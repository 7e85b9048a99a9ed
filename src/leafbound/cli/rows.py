"""Rows as the user knows them: by their numbers in the file."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from leafbound.features.columns import RowError
from leafbound.files.roles import Roles
from leafbound.results.diagnosis import Diagnosis
from leafbound.spelling import counted, row_listing


def with_target(values: pa.Table, rows: np.ndarray, target: str, notes: list[str]) -> tuple[pa.Table, np.ndarray]:
    """The rows that have a target. The others are counted in a note."""
    known = values[target].is_valid().to_numpy()
    if known.all():
        return values, rows
    if not known.any():
        raise ValueError(f"Column {target!r} is empty, so no row has a target.")
    absent = rows[~known].tolist()
    notes.append(f"Left out {counted(len(absent), 'row')} with no value for {target!r}: {row_listing(absent)}.")
    return values.filter(known), rows[known]


def row_numbers(diagnosis: Diagnosis, rows: np.ndarray) -> dict[str, dict[str, int]]:
    """Metadata by which a later report, too, can give the file's number for each row that the diagnosis names."""
    return {"row_numbers": {str(row): int(rows[row]) for row in diagnosis.wild.rows}} if diagnosis.wild else {}


@contextmanager
def naming_rows(rows: np.ndarray, roles: Roles | None = None) -> Iterator[None]:
    """Put the library's errors, which speak of positions and arguments, in terms of the file's rows and columns."""
    try:
        yield
    except RowError as error:
        column = roles and ({"y": roles.target} | roles.arguments).get(error.title)
        raise ValueError(error.message(f"Column {column!r}" if column else error.title, rows[error.row])) from error
