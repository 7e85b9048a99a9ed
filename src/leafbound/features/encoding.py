"""One feature: what is learned from its training column, and how its cells become floats."""

import datetime as dt
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NoReturn

import numpy as np

from leafbound.features.columns import CellKind, Column, as_numpy_time, kind_of, read_column
from leafbound.runtime.caching import cached_property
from leafbound.runtime.limits import check_limit

Kind = Literal["number", "boolean", "date", "category"]

LARGEST_EXACT_INTEGER = 2**53
_INTEGERS = frozenset({int, np.int8, np.int16, np.int32, np.int64})
_NUMBERS = _INTEGERS | {float, np.float32, np.float64}
_DAY = np.timedelta64(1, "D")
_MICROSECONDS_PER_DAY = 86_400_000_000
_ROWS_FOR_SCALE = 500
_DECIMAL = re.compile(r"(?:\+|(-))?0*(\d+)(?:[.,]0{1,2}|(\.\d*[1-9])0*)?")
_PLURALS = {"number": "numbers", "boolean": "booleans", "date": "dates", "duration": "durations", "category": "text"}


@dataclass(frozen=True)
class Feature:
    """A column as the forest knows it.

    `levels` are a category's names, then None if training had missing cells. They are sorted, unless it is
    `ordered`: then they are all the declared ones, and the forest takes their positions for numbers. `origin` is
    subtracted from integers too large for a float to tell apart. `duration` marks a "date" that is a length of time.

    `unit` and `scale` say how to read later tables. The one is what a file wrote beside the numbers, and the other
    the two powers of ten between which their usual sizes lay.
    """

    name: str
    kind: Kind
    levels: tuple[str | None, ...] = ()
    origin: int = 0
    duration: bool = False
    ordered: bool = False
    unit: str = field(default="", compare=False)
    scale: tuple[int, ...] = field(default=(), compare=False)

    @cached_property
    def is_plain(self) -> bool:
        """Whether any finite number stands for itself."""
        return self.kind == "number" and not self.origin and self.unit != "%"

    def code_of(self, level: str | None) -> int:
        """A level's position, or `len(levels)` for an unseen one. Another spelling counts if it fits only one."""
        if level is None or level in self._level_codes:
            return self._level_codes.get(level, len(self.levels))
        return self._loose_codes.get(_loosely(level), len(self.levels))

    def level_codes(self, column: Column) -> np.ndarray:
        labels, codes = column.distinct()
        return np.array([self.code_of(name) for name in (*map(level_name, labels), None)])[codes]  # -1 is the last.

    def is_usual(self, values: np.ndarray, power: int = 0) -> bool:
        """Whether these numbers, times 10 to the `power`, are mostly of the size that training had."""
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        return bool(self.scale and len(sizes) and self.scale[0] <= np.median(np.log10(sizes)) + power <= self.scale[1])

    def takes_percent(self, shares: Any) -> bool:
        """Whether training had 10, and not 0.1, for cells that show these shares as percentages."""
        return self.unit == "%" or (bool(self.scale) and self._needs_hundred(np.asarray(shares)))

    def encode(self, column: Column) -> np.ndarray:
        """The column as floats: numbers as they are, dates in days, categories as positions in `levels`."""
        if self.kind == "category":
            codes = self.level_codes(column).astype(np.float64)
            return self._ranks(column, codes) if self.ordered else codes
        if self.kind == "date":
            return _days(_convert(column, "duration") if self.duration else _dates(column))
        values = self._numbers(column)
        if self.kind == "boolean" and (wrong := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            column.refuse(wrong, "it held booleans when the model was fitted.")
        return values

    def encode_cell(self, cell: Any) -> float:
        """What `encode` gives for a cell of the commonest types, at a tiny part of its cost. Else, an infinity."""
        given = type(cell)
        if self.kind == "category":
            if given is str or given in _INTEGERS:
                return self._level_codes.get(str(cell), np.inf)
            if not self.ordered and (cell is None or (given in _NUMBERS and cell != cell)):
                return self._level_codes.get(None, len(self.levels))
        elif cell is None:
            return np.nan
        elif self.is_plain and given in _NUMBERS:
            return np.inf if given is int and abs(cell) > LARGEST_EXACT_INTEGER else float(cell)
        elif self.kind == "boolean" and given in (bool, np.bool_):
            return float(cell)
        return np.inf

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Encoded values in the user's terms. A missing or unseen level, or a missing boolean, is None."""
        missing = np.isnan(codes)
        if self.kind == "category":
            positions = np.where(missing, len(self.levels), codes).round().astype(np.int64)
            return np.array([*self.levels, None], dtype=object)[positions]
        if self.kind == "boolean":
            return np.where(missing, np.array(None), codes > 0.5) if missing.any() else codes > 0.5
        if self.kind == "date":
            elapsed = np.round(codes * _MICROSECONDS_PER_DAY).astype("timedelta64[us]")
            return elapsed if self.duration else np.datetime64(0, "us") + elapsed
        return codes + float(self.origin)

    def _ranks(self, column: Column, codes: np.ndarray) -> np.ndarray:
        """An undeclared level has no place. It counts as missing only where that marks the row as outside."""
        unseen = codes == len(self.levels)
        if self.levels[-1] is None and unseen.any():
            column.refuse(unseen, "the order of levels in training has no place for it. Correct it, or make it None.")
        return np.where(unseen | column.missing, np.nan, codes)

    def _numbers(self, written: Column) -> np.ndarray:
        """In training's unit. Numbers without one are taken to be in it, unless they are shares for percentages."""
        column = written
        if _is_text(written):
            from leafbound.features.text.frames import read_booleans, read_numbers

            column = read_booleans(written) if self.kind == "boolean" else read_numbers(written, self.is_usual)
        values = as_numbers(column, self.origin)
        if self.unit and column.unit not in ("", self.unit):
            written.refuse(~column.missing, f"it is in {column.unit!r}, and was in {self.unit!r} in training.")
        if self.unit == "%" and not column.unit and not (np.abs(values) > 1).any() and self._needs_hundred(values):
            advice = "Multiply them by 100 or, if they are percentages, write them as text such as '0.5%'."
            written.refuse(np.abs(values) > 0, f"training had percentages, and these look like shares of 1. {advice}")
        if column.unit == "%" and self.scale and not self.unit and (sized := np.abs(values) > 0).any():
            if self.is_usual(values) == self.is_usual(values, power=-2):
                advice = "Leave out the %, and write the numbers as training did."
                written.refuse(sized, f"it is in '%', and training may have had 10% as 10 or as 0.1. {advice}")
            return values if self.is_usual(values) else values / 100
        return values

    def _needs_hundred(self, values: np.ndarray) -> bool:
        return not self.is_usual(values) and self.is_usual(values, power=2)

    @cached_property
    def _level_codes(self) -> dict[str | None, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def _loose_codes(self) -> dict[str, int]:
        keys = [_loosely(level) for level in self.levels if level is not None]
        counts = Counter(keys)
        return {key: code for code, key in enumerate(keys) if counts[key] == 1}


def learn_feature(name: str, column: Column, keep: np.ndarray) -> Feature:
    """The feature that a training column makes. Levels and origin come from the rows in `keep`."""
    if column.kind == "other":
        _refuse_mixture(column)
    if column.kind == "category":
        return Feature(name, "category", _levels(name, column, keep), ordered=bool(column.order))
    if column.kind == "number":
        return Feature(name, "number", origin=_origin(column, keep), unit=column.unit, scale=_scale(column, keep))
    if column.kind == "boolean":
        return Feature(name, "boolean")
    return Feature(name, "date", duration=column.kind == "duration")


def _refuse_mixture(column: Column) -> NoReturn:
    """Show the first cell that is not of the column's commonest kind."""
    kinds = np.array([kind_of(type(label)) for label in column.labels])[column.values]
    names, counts = np.unique(kinds[~column.missing & (kinds != "other")], return_counts=True)
    if len(names) == 0:
        column.refuse(~column.missing, "use numbers, booleans, dates or text.")
    usual = names[counts.argmax()]
    column.refuse(
        ~column.missing & (kinds != usual),
        f"other rows hold {_PLURALS[usual]}. Correct the cell or make it None; "
        "if the column holds categories, convert all of it to text.",
    )


def level_name(label: Any) -> str:
    """A label as text, the same in every library and dtype: 1, 1.0 and "1" are one level."""
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    if isinstance(label, dt.date | np.datetime64):
        return str(np.datetime_as_string(as_numpy_time(label), unit="auto"))
    if isinstance(label, float | np.floating | Decimal):
        return str(int(label)) if float(label).is_integer() else str(float(str(label)))
    return str(label)


def _loosely(level: str) -> str:
    """A level without what programs and typists change in passing: case, spacing, and a number's idle zeros."""
    text = " ".join(unicodedata.normalize("NFC", level).casefold().split())
    number = _DECIMAL.fullmatch(text)
    return "".join(number.groups("")) if number else text


def as_numbers(column: Column, origin: int = 0) -> np.ndarray:
    """A column of numbers less `origin`, with NaN where it is missing. Refuses text and infinity."""
    column = _convert(column, "number")
    values = _subtract(column.values, origin) if origin else column.values.astype(np.float64)
    values[column.missing] = np.nan
    if (infinite := np.isinf(values)).any():
        column.refuse(infinite, "infinity is not allowed. Replace it with a finite number.")
    return values


def _levels(name: str, column: Column, keep: np.ndarray) -> tuple[str | None, ...]:
    labels, codes = column.distinct()
    counts = np.bincount(codes[keep] + 1, minlength=len(labels) + 1)
    seen = column.order or [labels[position] for position in np.flatnonzero(counts[1:]).tolist()]
    check_limit("levels", len(seen) + bool(counts[0]), f" in column {name!r}")
    names = list(dict.fromkeys(map(level_name, seen))) if column.order else sorted(set(map(level_name, seen)))
    return (*names, None) if counts[0] else tuple(names)


def _scale(column: Column, keep: np.ndarray) -> tuple[int, ...]:
    """The powers of ten around the middle 90% of the sizes, zeros aside."""
    step = len(keep) // _ROWS_FOR_SCALE + 1
    sizes = np.abs(column.values[::step][keep[::step] & ~column.missing[::step]].astype(np.float64))
    powers = np.sort(np.log10(sizes[(sizes > 0) & (sizes < np.inf)]))
    tail = len(powers) // 20
    return (int(np.floor(powers[tail])), int(np.ceil(powers[-1 - tail]))) if len(powers) else ()


def _origin(column: Column, keep: np.ndarray) -> int:
    """Zero, unless a float would round the integers. Then their median, which a stray 0 cannot move."""
    if column.values.dtype.kind == "f":
        return 0
    values = column.values[keep & ~column.missing]
    if len(values) == 0 or max(int(values.max()), -int(values.min())) <= LARGEST_EXACT_INTEGER:
        return 0
    middle = len(values) // 2
    return int(np.partition(values, middle)[middle])


def _subtract(values: np.ndarray, origin: int) -> np.ndarray:
    if values.dtype.kind == "f":
        return values.astype(np.float64) - float(origin) - (origin - int(float(origin)))
    if values.dtype.itemsize < 8:
        values = values.astype(np.int64)
    # In halves of 32 bits, each exact as a float, so that no integer overflows.
    high = (values // 2**32).astype(np.float64) - origin // 2**32
    low = (values % 2**32).astype(np.float64) - origin % 2**32
    return high * 2.0**32 + low


def _days(column: Column) -> np.ndarray:
    """Days since 1970, as whole days plus a fraction, so that every time unit gives the same float."""
    if column.missing.all():
        return np.full(len(column.missing), np.nan)
    times = np.where(column.missing, column.values[column.missing.argmin()], column.values)
    whole = times.astype(f"{times.dtype.kind}8[D]")
    return np.where(column.missing, np.nan, whole.astype(np.int64) + (times - whole) / _DAY)


def _convert(column: Column, kind: CellKind, parse: Callable[[str], Any] = str) -> Column:
    """The column as this kind, or an error at its first cell of another. Text is first given to `parse`."""
    accepted = ("number", "boolean") if kind == "number" else (kind,)
    if column.kind in accepted:
        return column
    labels, codes = column.distinct()
    labels = [parse(label) if isinstance(label, str) else label for label in labels]
    wrong = np.array([*(kind_of(type(label)) not in accepted for label in labels), False])[codes]
    if wrong.any():
        column.refuse(wrong, f"expected {_PLURALS[kind]}. Correct the cell, or convert the column.")
    return read_column(np.fromiter([*labels, None], object)[codes], column.title)


def _is_text(column: Column) -> bool:
    return column.kind == "category" and {type(label) for label in column.labels} in ({str}, {np.str_})


def _dates(column: Column) -> Column:
    if _is_text(column) and any(isinstance(_parse_date(label), str) for label in column.labels):
        from leafbound.features.text.frames import read_dates

        return read_dates(column)
    return _convert(column, "date", _parse_date)


def _parse_date(text: str) -> dt.datetime | str:
    try:
        return dt.datetime.fromisoformat(text)
    except ValueError:
        return text
