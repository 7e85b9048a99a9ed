"""From a table and the user's flags to features, target, weights and groups."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.cli.flags import ColumnFlags
from leafbound.cli.rows import with_target
from leafbound.features.encoding import LARGEST_EXACT_INTEGER, Kind
from leafbound.features.names import is_named_like_id
from leafbound.features.tables import told_by
from leafbound.files.kinds import infer_kind, stored_kind
from leafbound.files.layout import locate
from leafbound.files.options import TableOptions
from leafbound.files.read import read_table
from leafbound.files.roles import Roles, assign_roles, find_grouping, find_identifiers, group_numbers
from leafbound.files.sources import open_source

# With fewer rows than this, a class for every other row may be real.
_ROWS_TO_JUDGE_CLASSES = 50


@dataclass(frozen=True)
class Training:
    """What an estimator is fitted to. `rows` are the numbers in the file, and `left_out` gives reasons."""

    source: str
    roles: Roles
    missing: tuple[str, ...]
    features: pa.Table
    kinds: dict[str, Kind]
    y: pa.ChunkedArray
    weight: pa.ChunkedArray | None
    exposure: pa.ChunkedArray | None
    time: str | pa.ChunkedArray | None  # a feature's name, or else the values
    has_labels: bool
    groups: np.ndarray | None
    rows: np.ndarray
    rows_without_target: int
    left_out: dict[str, str]
    notes: list[str]
    units: dict[str, str]  # of the target, the weights and the exposure, where they have one

    @property
    def keywords(self) -> dict[str, Any]:
        """The arguments of a fit, after X and y."""
        exposure = {} if self.exposure is None else {"exposure": self.exposure}
        return {"sample_weight": self.weight, "groups": self.groups, "time": self.time, **exposure}

    @property
    def metadata(self) -> dict[str, Any]:
        """What the model file keeps for the other commands."""
        units = {"units": self.units} if self.units else {}
        return metadata_for(self.source, self.roles) | {"missing": list(self.missing), **units}


def metadata_for(source: str, roles: Roles) -> dict[str, Any]:
    exposure = {"exposure": roles.exposure} if roles.exposure else {}
    return {"target": roles.target, "source": source, "weights": roles.weights, "groups": roles.groups, **exposure}


class Choice(NamedTuple):
    """The column flags, in the file's own spelling."""

    roles: Roles  # whose features may yet turn out to be IDs
    keep: list[str]  # the features that the user asked for
    labels: list[str]  # the columns that name the groups, and so are no features
    categories: list[str]


def choose_columns(names: list[str], place: str, flags: ColumnFlags) -> Choice:
    lists = flags.columns, flags.drop, flags.keep, flags.categories, flags.group_by
    optional = ([name] if name else [] for name in (flags.weights, flags.exposure, flags.time))
    columns, drop, keep, categories, groups, (target,), weighting, exposure, time = (
        [names[positions[0]] for positions in locate(wanted, names, place).values()]
        for wanted in (*(_split(given, names) for given in lists), [flags.target], *optional)
    )
    _check_one_role({"--target": [target], "--weights": weighting, "--exposure": exposure, "--group-by": groups})
    _check_one_role({"--target": [target], "--time": time})
    _check_one_role({"--target": [target], "--drop": drop, "--keep": keep})
    # One column that names the groups is new for every new group, so it cannot help to predict one.
    keep += columns
    labels = [name for name in groups if name not in keep and (len(groups) == 1 or is_named_like_id(name))]
    roles = assign_roles(names, target, None, next(iter(weighting), None), groups)
    wanted = set(keep if columns else [*set(roles.features) - set(exposure), *keep, *groups]) - {target, *drop}
    roles = replace(roles, features=[name for name in names if name in wanted], exposure=next(iter(exposure), None))
    return Choice(replace(roles, time=next(iter(time), None)), [*keep, *time], labels, categories)


def read_training(path: Path, flags: ColumnFlags, options: TableOptions, classify: bool | None) -> Training:
    """With `classify` None, the target is labels unless it holds numbers."""
    names = open_source(path, options).names
    roles = (choice := choose_columns(names, str(path), flags)).roles
    target, weights, exposure, group_by, used = (
        roles.target,
        roles.weights,
        roles.exposure,
        roles.groups,
        {*roles.names},
    )
    typed = replace(options, categories=(*choice.categories, *choice.labels, *[target] * bool(classify)))
    table = read_table(
        path,
        typed,
        drop=[name for name in names if name not in used],
        require=[target, *group_by, *filter(None, [roles.time])],
    )
    if classify is None and table.kinds.get(target) == "boolean":  # Classes keep the file's own spelling.
        return read_training(path, flags, options, True)
    notes = table.notes
    values, rows = with_target(table.values, table.rows, target, notes)
    classify = table.kinds[target] == "category" if classify is None else classify
    _check_target(target, table.kinds[target], values[target], classify)
    if classify and exposure:
        raise ValueError(f"--exposure is for counts and amounts, and the target {target!r} is taken as labels.")
    for role, name in {"weights": weights, "exposures": exposure}.items():
        if name and table.kinds.get(name) != "number":
            raise ValueError(f"The {role} in {name!r} must be numbers, such as 1 or 0.5.")

    candidates = values.select([name for name in choice.roles.features if name in table.kinds])
    left_out = unfit_columns(candidates, choice, notes)
    features = candidates.drop_columns(list(left_out))
    if not features.num_columns:
        raise ValueError(" ".join([f"No column of {path} is left to predict {target!r} from.", *notes]))
    if not group_by:
        notes += _grouping_notes(features)
    labels = values.select(group_by)
    if long := [name for name in group_by if _may_be_rounded(labels[name])]:
        exact = read_table(path, replace(options, categories=tuple(long)), columns=long)
        own = exact.values.take(np.searchsorted(exact.rows, rows))
        labels = pa.table({name: (own if name in long else labels)[name] for name in group_by})
    named = {"target": target, "weights": weights, "exposure": exposure}
    units = {role: told_by(values.schema.field(name)).get("unit") for role, name in named.items() if name}
    return Training(
        source=path.resolve().name if path.is_dir() else path.name,
        roles=choice.roles,
        missing=options.missing,
        features=features,
        kinds={name: table.kinds[name] for name in features.column_names},
        y=values[target],
        weight=values[weights] if weights else None,
        exposure=values[exposure] if exposure else None,
        time=values[roles.time] if roles.time and roles.time not in features.column_names else roles.time,
        has_labels=classify,
        groups=_groups(labels, rows) if group_by else None,
        rows=rows,
        rows_without_target=len(table.rows) - len(rows),
        left_out=left_out,
        notes=notes,
        units={role: unit for role, unit in units.items() if unit},
    )


def _split(given: Sequence[str] | None, names: Sequence[str]) -> list[str]:
    """Commas part the names, unless the whole is itself a column's name."""
    parts = (part.strip() for each in given or () for part in ([each] if each in names else each.split(",")))
    return [part for part in parts if part]


def _check_one_role(roles: dict[str, list[str]]) -> None:
    taken: dict[str, str] = {}
    for flag, names in roles.items():
        for name in names:
            if taken.setdefault(name, flag) != flag:
                raise ValueError(f"{name!r} is given to both {taken[name]} and {flag}. Take it out of one.")


def _check_target(name: str, kind: Kind, y: pa.ChunkedArray, classify: bool) -> None:
    if kind == "date":
        raise ValueError(f"The target {name!r} holds dates. Turn them into numbers, such as days since a start.")
    if kind != "number" and not classify:
        raise ValueError(
            f"The target {name!r} holds labels such as {str(y[0])[:60]!r}, not numbers. "
            "To predict each label's probability, pass --method classifier."
        )
    if classify and len(y) >= _ROWS_TO_JUDGE_CLASSES and (classes := pc.count_distinct(y).as_py()) > len(y) / 2:
        raise ValueError(
            f"The target {name!r} has {classes:,} different values in {len(y):,} rows, too many to be classes. "
            "Merge rare classes. If these are measurements, write them as numbers, and leave out --method classifier."
        )


def unfit_columns(table: pa.Table, choice: Choice, notes: list[str]) -> dict[str, str]:
    """The columns that make no features, with the reasons. Each gets a note."""
    empty = {name: "it is empty" for name in table.column_names if table[name].null_count == len(table)}
    identifiers = find_identifiers(table.select([name for name in table.column_names if name not in choice.keep]))
    identifiers |= {name: "it names the groups" for name in choice.labels if name in table.column_names}
    reasons = identifiers | empty
    for name, reason in reasons.items():
        remedy = "" if name in empty else f" To use it as a feature, pass {_flag('--keep', [name])}."
        notes.append(f"Left out the column {name!r}: {reason}.{remedy}")
    return reasons


def check_stored_kinds(head: pa.Table, choice: Choice) -> None:
    """Shards take Parquet's columns as they are stored. Refuse those that would otherwise be read as another kind."""
    for name, column in zip(head.column_names, head.itercolumns(), strict=True):
        stored = stored_kind(column.type) or "category"
        kind = "category" if name in choice.categories else infer_kind(column, TableOptions())
        if kind != stored and column.null_count < len(column):
            remedy = f", or pass {_flag('--categories', [name])} if it holds labels" if stored == "category" else ""
            raise ValueError(
                f"Column {name!r} is stored as {column.type}, and --shards cannot read a {kind} from "
                f"{str(column.drop_null()[0])[:60]!r}. Store it as a {kind}{remedy}."
            )


def _may_be_rounded(column: pa.ChunkedArray) -> bool:
    return column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= LARGEST_EXACT_INTEGER


def _grouping_notes(features: pa.Table) -> list[str]:
    if not (grouping := find_grouping(features)):
        return []
    return [
        f"The {len(features):,} rows look like {grouping.groups:,} groups. Rows of one group help to predict each "
        "other, so the measured error is too small for a new group. If new groups are what you will predict, add:\n"
        f"  {_flag('--group-by', grouping.columns)}"
    ]


def _groups(table: pa.Table, rows: np.ndarray) -> np.ndarray:
    unnamed = np.logical_and.reduce([column.is_null().to_numpy() for column in table.itercolumns()])
    if unnamed.any():
        raise ValueError(
            f"Column {table.column_names[0]!r}, row {rows[unnamed.argmax()]}: the cell is empty, so the row has no "
            "group. Fill it in, with a label of its own if the row stands alone."
        )
    return group_numbers(table)


def _flag(flag: str, names: list[str]) -> str:
    """The flag as it is typed into a shell."""
    values = names if any("," in name for name in names) else [",".join(names)]
    return " ".join(f"{flag} {shlex.quote(value)}" for value in values)
