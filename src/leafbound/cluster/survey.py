"""The first pass over a large table: its size, and one schema for all its chunks."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from leafbound.cluster.chunks import Chunk, column_of, naming, weights_of
from leafbound.cluster.clients import compute, later
from leafbound.features.encoding import Feature, learn_feature
from leafbound.features.schema import Schema
from leafbound.files.roles import Roles
from leafbound.runtime.limits import check_limit

# Surveys are merged in a tree, so that no task holds every chunk's levels.
_MERGED_AT_ONCE = 16


class Survey(NamedTuple):
    """Features are learned from the rows of positive weight."""

    rows: list[int]  # in each chunk
    kept: int  # rows of positive weight
    features: dict[str, Feature]  # those that have a value
    incomplete: set[str]  # the features that have a missing cell


def survey_table(chunks: list[Chunk], roles: Roles) -> tuple[Schema, Survey]:
    tasks = [later(partial(_survey_chunk, chunk.place, roles), chunk.frame) for chunk in chunks]
    while len(tasks) > 1:
        tasks = [later(_merge, *tasks[k : k + _MERGED_AT_ONCE]) for k in range(0, len(tasks), _MERGED_AT_ONCE)]
    survey = compute(tasks)[0] if tasks else _merge()
    if not survey.kept:
        raise ValueError(f"Every weight in {roles.weights!r} is zero." if any(survey.rows) else "The table is empty.")

    def settled(name: str) -> Feature:
        feature = survey.features.get(name, Feature(name, "number"))
        has_missing_level = feature.kind == "category" and name in survey.incomplete
        return replace(feature, levels=(*feature.levels, None)) if has_missing_level else feature

    return Schema(tuple(map(settled, roles.features)), named=True, response=roles.target), survey


def _survey_chunk(place: str, roles: Roles, frame: Any) -> Survey:
    features, incomplete = {}, set()
    if not len(frame):
        return Survey([0], 0, {}, set())
    with naming(place):
        keep = weights_of(frame, roles) > 0
        for name in roles.features:
            column = column_of(frame, name)
            if (keep & column.missing).any():
                incomplete.add(name)
            # A chunk in which a column is empty says nothing of its kind.
            if (observed := keep & ~column.missing).any():
                features[name] = learn_feature(name, column, observed)
    return Survey([len(frame)], int(keep.sum()), features, incomplete)


def _merge(*surveys: Survey) -> Survey:
    versions: dict[str, list[Feature]] = {}
    for survey in surveys:
        for name, feature in survey.features.items():
            versions.setdefault(name, []).append(feature)
    return Survey(
        rows=[rows for survey in surveys for rows in survey.rows],
        kept=sum(survey.kept for survey in surveys),
        features={name: _merge_feature(name, each) for name, each in versions.items()},
        incomplete={name for survey in surveys for name in survey.incomplete},
    )


def _merge_feature(name: str, versions: list[Feature]) -> Feature:
    kinds = sorted({"duration" if feature.duration else feature.kind for feature in versions})
    if len(kinds) > 1:
        raise ValueError(
            f"Column {name!r} is of kind {kinds[0]} in one part of the table, and {kinds[1]} in another. "
            "Store it as one type throughout."
        )
    # Parts that declare different orders leave the table with none.
    ordered = all(feature.ordered and feature.levels == versions[0].levels for feature in versions)
    levels = versions[0].levels if ordered else sorted({str(level) for each in versions for level in each.levels})
    powers = [power for feature in versions for power in feature.scale]
    scale = (min(powers), max(powers)) if powers else ()
    check_limit("levels", len(levels), f" in column {name!r}")
    origins = sorted(feature.origin for feature in versions if feature.origin) or [0]
    return replace(versions[0], levels=tuple(levels), origin=origins[len(origins) // 2], ordered=ordered, scale=scale)
