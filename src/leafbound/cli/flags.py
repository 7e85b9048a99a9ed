"""The arguments and flags that several commands share."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from leafbound.files.options import TableOptions

TablePath = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV, Parquet or Excel file.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A file written by `leafbound fit`.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Level = Annotated[float, Option(metavar="P", help="The intervals' level, between 0 and 1.")]
LowerIsBetter = Annotated[bool, Option("--lower-is-better", help="For a treatment: a lower target is the aim.")]
Threads = Annotated[int | None, Option("--n-jobs", metavar="N", help="Threads. By default, all cores.")]


@dataclass(frozen=True)
class ColumnFlags:
    """What each column is for."""

    target: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
    columns: Annotated[list[str] | None, Option(metavar="A,B", help="Use only these as features.")] = None
    drop: Annotated[list[str] | None, Option(metavar="A,B", help="Leave these out.")] = None
    keep: Annotated[list[str] | None, Option(metavar="A,B", help="Features, though they look like IDs.")] = None
    categories: Annotated[list[str] | None, Option(metavar="A,B", help="Columns whose numbers are labels.")] = None
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="What the target was counted over. The model then predicts a rate.")
    ] = None
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="When each row happened. By default, a column of dates.")
    ] = None
    treatment: Annotated[
        str | None, Option(metavar="COLUMN", help="Estimate this column's effect on the target: arms, or a dose.")
    ] = None
    control: Annotated[str | None, Option(metavar="ARM", help="The arm with which the others are compared.")] = None
    propensity: Annotated[
        str | None, Option(metavar="P", help="The known chance of treatment: a number, a column, or ARM=P,ARM=P,...")
    ] = None
    instrument: Annotated[str | None, Option(metavar="COLUMN", help="What moved the treatment, and nothing else.")] = (
        None
    )
    group_by: Annotated[
        list[str] | None, Option(metavar="A,B", help="Rows that agree in these columns are one group.")
    ] = None


@dataclass(frozen=True)
class Reading:
    """How the file is written, where it does not show that itself."""

    separator: Annotated[str | None, Option(metavar="CHAR", help="What stands between cells, or 'tab'.")] = None
    decimal: Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: '.' or ','.")] = None
    date_format: Annotated[str | None, Option(metavar="PATTERN", help="Such as %d/%m/%Y.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8"
    header_row: Annotated[int | None, Option(metavar="N", help="The row that holds the column names.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None
    missing: Annotated[list[str] | None, Option(metavar="TEXT", help="Stands for no value. Repeatable.")] = None

    def options(self) -> TableOptions:
        return replace(TableOptions(**asdict(self)), missing=tuple(self.missing or ()))


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer should see it: each dataclass parameter is spread into one flag for each field."""
    groups, flat = {}, list[inspect.Parameter]()
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            flat += inspect.signature(group).parameters.values()
        else:
            flat.append(parameter)

    def run(**given: Any) -> None:
        built = {name: group(*(given.pop(field.name) for field in fields(group))) for name, group in groups.items()}
        command(**given, **built)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])  # type: ignore[attr-defined]
    return run


def number(flag: str, text: str) -> float:
    """A number as typed: 5, 0.25 or 1/4. Whole numbers stay whole, since a count and a share differ."""
    top, slash, bottom = text.partition("/")
    try:
        return float(top) / float(bottom) if slash else int(text) if text.strip().isdecimal() else float(text)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"{flag} takes a number such as 0.25 or 1/4, not {text!r}.") from None


def numbers(flag: str, given: Sequence[str] | None) -> list[float]:
    """The numbers of a flag that may be repeated, or hold several with commas between them."""
    return [number(flag, text) for each in given or () for text in each.split(",")]


def chances(text: str | None) -> float | dict[str, float] | None:
    """What --propensity states: one chance, or one for each arm. None if it names a column."""
    if text and "=" in text:
        pairs = (each.rpartition("=") for each in text.split(","))
        return {arm.strip(): number("--propensity", chance) for arm, _, chance in pairs}
    return number("--propensity", text) if text and re.fullmatch(r"[\d.]+(/[\d.]+)?", text) else None
