"""A large table as chunks, each of which one task can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from leafbound.cluster.clients import import_extra, later
from leafbound.features.columns import Column, read_column
from leafbound.features.vectors import as_weights, complete
from leafbound.files.roles import Roles, assign_roles
from leafbound.runtime.arrays import Floats


class Chunk(NamedTuple):
    place: str  # what an error calls it
    frame: Any  # a task that reads it


def open_chunks(
    data: Any,
    target: str,
    features: Any,
    weights: str | None,
    groups: Any,
    treatment: str | None = None,
    propensity: str | None = None,
) -> tuple[Roles, list[Chunk]]:
    """The chunks of a Dask DataFrame, or of a Parquet file or folder, in the table's order.

    A treatment, and then its propensity, follow the features, and are read as those are.
    """
    import_extra("distributed")

    def assign(names: list[str]) -> Roles:
        roles = assign_roles(names, target, features, weights, groups)
        further = assign_roles(names, target, list(filter(None, [treatment, propensity])), None, None).features
        if features is not None and (taken := set(further) & set(roles.features)):
            raise ValueError(f"{taken.pop()!r} is the treatment or its propensity. Leave it out of the features.")
        if not (own := [name for name in roles.features if name not in further]):
            raise ValueError(f"No column is left to predict {target!r} from.")
        return replace(roles, features=own + further, treatment=treatment, propensity=propensity)

    if isinstance(data, str | os.PathLike):
        from leafbound.files.parquet import open_parquet

        names, runs = open_parquet(Path(data))
        roles = assign(names)
        return roles, [Chunk(run.place, later(partial(run.read, roles.names))) for run in runs]
    if not nw.dependencies.is_dask_dataframe(data):
        raise TypeError(
            f"data must be a Dask DataFrame or a folder of Parquet files, got a {type(data).__name__}. "
            "For a table that fits in memory, use HonestForestRegressor or another estimator that is not sharded."
        )
    if len(set(names := list(map(str, data.columns)))) < len(names):
        raise ValueError("The table has two columns of one name. Rename or drop one.")
    roles = assign(names)
    frames = data.rename(columns=str)[roles.names].to_delayed()
    return roles, [Chunk(f"partition {number}", frame) for number, frame in enumerate(frames)]


def column_of(frame: Any, name: str) -> Column:
    return read_column(frame[name], f"Column {name!r}")


def weights_of(frame: Any, roles: Roles) -> Floats:
    return np.ones(len(frame)) if roles.weights is None else as_weights(complete(column_of(frame, roles.weights)))


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say which chunk an error's row is counted in."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"In {place}: {error}") from error
