"""From a table and the user's flags to features, target, weights and groups."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.cli.flags import ColumnFlags, chances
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
    arguments: dict[str, Any]  # of a fit, but for X, y and the groups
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
        return self.arguments | {"groups": self.groups}

    @property
    def metadata(self) -> dict[str, Any]:
        """What the model file keeps for the other commands."""
        units = {"units": self.units} if self.units else {}
        is_boolean = {"yes_or_no": True} if self.y.type == pa.bool_() else {}
        return metadata_for(self.source, self.roles) | {"missing": list(self.missing), **units, **is_boolean}


def metadata_for(source: str, roles: Roles) -> dict[str, Any]:
    others = {role: name for role, name in roles.arguments.items() if role not in ("sample_weight", "time")}
    return {"target": roles.target, "source": source, "weights": roles.weights, "groups": roles.groups, **others}


class Choice(NamedTuple):
    """The column flags, in the file's own spelling."""

    roles: Roles  # whose features may yet turn out to be IDs
    keep: list[str]  # the features that the user asked for
    labels: list[str]  # the columns that name the groups, and so are no features
    categories: list[str]


def choose_columns(names: list[str], place: str, flags: ColumnFlags) -> Choice:
    def find(wanted: Sequence[str | None]) -> list[str]:
        return [names[places[0]] for places in locate(list(filter(None, wanted)), names, place).values()]

    lists = flags.columns, flags.drop, flags.keep, flags.categories, flags.group_by
    columns, drop, keep, categories, groups = (find(_split(given, names)) for given in lists)
    given = {role: getattr(flags, role) for role in ("weights", "exposure", "treatment", "instrument", "time")}
    given["propensity"] = flags.propensity if chances(flags.propensity) is None else None
    (target,), single = find([flags.target]), {role: find([name])[0] for role, name in given.items() if name}
    apart = {f"--{role}": [name] for role, name in single.items() if role != "time"}
    time = [single["time"]] if "time" in single else []
    _check_one_role({"--target": [target], **apart, "--group-by": groups})
    _check_one_role({"--target": [target], "--time": time})
    _check_one_role({"--target": [target], "--drop": drop, "--keep": keep})
    _check_study(flags)
    # One column that names the groups is new for every new group, so it cannot help to predict one.
    keep += columns
    labels = [name for name in groups if name not in keep and (len(groups) == 1 or is_named_like_id(name))]
    roles = assign_roles(names, target, None, single.pop("weights", None), groups)
    others = set(roles.features) - {name for (name,) in apart.values()}
    wanted = set(keep if columns else [*others, *keep, *groups]) - {target, *drop}
    chosen: dict[str, Any] = {**single, "features": [name for name in names if name in wanted]}
    roles = replace(roles, **chosen)
    return Choice(roles, [*keep, *time], labels, categories)


def _check_study(flags: ColumnFlags) -> None:
    for name in ("exposure", "time") if flags.treatment else ("control", "propensity", "instrument"):
        if getattr(flags, name) is not None:
            fault = "does not go with --treatment. Leave it out" if flags.treatment else "needs --treatment COLUMN"
            raise ValueError(f"--{name} {fault}.")


def read_training(path: Path, flags: ColumnFlags, options: TableOptions, classify: bool | None) -> Training:
    """With `classify` None, the target is labels unless it holds numbers."""
    names = open_source(path, options).names
    roles = (choice := choose_columns(names, str(path), flags)).roles
    target, weights, exposure, group_by = roles.target, roles.weights, roles.exposure, roles.groups
    # Classes and named arms keep the file's own spelling.
    labelled = [target] * bool(classify) + [roles.treatment or ""] * (flags.control is not None)
    table = read_table(
        path,
        replace(options, categories=(*choice.categories, *choice.labels, *labelled)),
        drop=list(set(names) - set(roles.names)),
        require=[target, *group_by, *filter(None, [roles.time, roles.treatment, roles.instrument, roles.propensity])],
    )
    if classify is None and table.kinds.get(target) == "boolean":
        return read_training(path, flags, options, True)
    notes = table.notes
    values, rows = with_target(table.values, table.rows, target, notes)
    classify = table.kinds[target] == "category" if classify is None else classify
    _check_target(target, table.kinds[target], values[target], classify, bool(roles.treatment))
    if classify and exposure:
        raise ValueError(f"--exposure is for counts and amounts, and the target {target!r} is taken as labels.")
    for role, name in {"weights": weights, "exposures": exposure, "propensities": roles.propensity}.items():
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
    named = {"target": target, "weights": weights, "exposure": exposure, "treatment": roles.treatment}
    units = {role: told_by(values.schema.field(name)).get("unit") for role, name in named.items() if name}
    arguments: dict[str, Any] = {key: values.select([name]) for key, name in roles.arguments.items()}
    stated = {"control": flags.control, "propensity": chances(flags.propensity)}
    stated["time"] = roles.time if roles.time in features.column_names else None
    arguments |= {key: value for key, value in stated.items() if value is not None}
    return Training(
        source=path.resolve().name if path.is_dir() else path.name,
        roles=choice.roles,
        missing=options.missing,
        features=features,
        kinds={name: table.kinds[name] for name in features.column_names},
        y=values[target],
        arguments=arguments,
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


def _check_target(name: str, kind: Kind, y: pa.ChunkedArray, classify: bool, is_outcome: bool) -> None:
    if kind == "date":
        raise ValueError(f"The target {name!r} holds dates. Turn them into numbers, such as days since a start.")
    if is_outcome and kind == "category":
        raise ValueError(
            f"The target {name!r} holds labels such as {str(y[0])[:60]!r}. An effect needs numbers, or yes and no."
        )
    if kind != "number" and not classify and not is_outcome:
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
