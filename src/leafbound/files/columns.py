"""From a column of cells to values of one kind, or to a message that names the cell in the way."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.encoding import Kind
from leafbound.files import dates, numbers
from leafbound.files.options import TableOptions
from leafbound.files.sources import Source
from leafbound.runtime.caching import cached_property

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
# These can be levels of a category, but they cannot be measurements.
_MISSING_MEASUREMENT = ("na", "n.a.", "NAN", "NaT", "None", "none", "-", "--", "–", "—", ".", "?")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
_SPREADSHEET_ERROR = r"^#[A-Z/0]+[!?]$|^#{3,}$"
_SAMPLE_CELLS = 5_000


class ColumnReader:
    """Reads the columns of one source. What it settles in one block holds for all the others."""

    def __init__(self, source: Source, options: TableOptions, measured: Sequence[int], fitting: bool) -> None:
        """`measured` are the positions of the columns that may bear witness to the decimal mark."""
        self._source, self._options, self._measured, self._fitting = source, options, measured, fitting
        self._missing = pa.array([*MISSING, *options.missing])
        self._missing_measurement = pa.array([*MISSING, *_MISSING_MEASUREMENT, *options.missing])
        self._marks: dict[int, str] = {}
        self._day_first: dict[int, bool] = {}
        self.units: dict[int, str] = {}
        # By position, the spellings of a missing value that are levels of that column.
        self.levels: dict[int, set[str]] = {}

    def infer_kind(self, cells: pa.ChunkedArray) -> Kind:
        """The kind that most cells have, so that a few bad ones are refused rather than obeyed."""
        if pa.types.is_dictionary(cells.type):
            return "category"
        if not _is_text(cells.type):
            return _stored_kind(cells.type) or "category"
        text = self._clean(_flat(cells), self._missing_measurement).drop_null()
        if len(text) > _SAMPLE_CELLS:
            text = text.take(np.random.default_rng(0).integers(len(text), size=_SAMPLE_CELLS))
        text = text.filter(pc.invert(pc.match_substring_regex(text, _SPREADSHEET_ERROR)))
        if not len(text):
            return "number"
        if self._options.date_format is None and numbers.plain_numbers(text) is not None:
            return "category" if _are_padded_codes(text) else "number"
        levels, counts = pc.value_counts(text).flatten()

        def most(like: pa.Array) -> bool:
            return 2 * like.true_count >= len(levels) or 2 * pc.sum(counts.filter(like), min_count=0).as_py() > len(
                text
            )

        if most(dates.looks_like_date(levels, self._options.date_format)):
            return "date"
        if most(numbers.looks_like_number(levels)) and not _are_bands(levels):
            return "category" if _are_padded_codes(text) else "number"
        return "boolean" if most(pc.match_substring_regex(levels, "(?i)^(true|false)$")) else "category"

    def convert(self, position: int, column: pa.ChunkedArray, rows: np.ndarray, kind: Kind) -> pa.Array:
        """The cells as float64, bool, timestamp[us] or string, with null for what is missing."""
        cells = _flat(column)
        stored = _stored_kind(cells.type)
        if kind == "number" and stored in ("number", "boolean"):
            values = cells.cast(pa.float64(), safe=False)
            if self._options.missing:
                values = pc.if_else(pc.is_in(values.cast(pa.string()), self._missing), None, values)
            return self._finite(position, cells, rows, values)
        if kind == stored == "date":
            return cells.cast(dates.DATE, safe=False)
        if not (stored or _is_text(cells.type)):
            name = self._source.names[position]
            raise ValueError(f"Column {name!r} holds {cells.type}, which cannot be used. Convert or --drop it.")
        text = cells.cast(pa.string())
        if kind == "category":
            return self._categories(position, text)
        read = {"number": self._numbers, "boolean": self._booleans, "date": self._dates}[kind]
        return read(position, text, rows)

    def _categories(self, position: int, text: pa.Array) -> pa.Array:
        stated = self._options.missing
        if self._fitting and "NA" not in stated and _has_na_among_codes(self._clean(text.unique(), pa.array([""]))):
            self.levels[position] = {"NA"}
        missing = pa.array([*set(MISSING).difference(self.levels.get(position, ())), *stated], pa.string())
        coded = self._clean(text, missing).dictionary_encode()
        if pc.string_is_ascii(coded.dictionary).false_count == 0:
            return coded.dictionary_decode()
        levels = [unicodedata.normalize("NFC", level) for level in coded.dictionary.to_pylist()]
        return pc.replace_substring(pa.array(levels), "\xa0", " ").take(coded.indices)

    def _booleans(self, position: int, text: pa.Array, rows: np.ndarray) -> pa.Array:
        text = self._clean(text, self._missing_measurement)
        spelling = pc.index_in(pc.utf8_lower(text), pa.array(_TRUE + _FALSE))
        self._check_all_read(position, text, rows, spelling, "is neither true nor false")
        return pc.less(spelling, len(_TRUE))

    def _numbers(self, position: int, text: pa.Array, rows: np.ndarray) -> pa.Array:
        mark = self._decimal_mark(position, text, rows)
        values = None if self._options.missing else numbers.plain_numbers(text, mark)
        if values is None:
            text = self._clean(text, self._missing_measurement)
            values = numbers.plain_numbers(text, mark)
        if values is None or self.units.get(position):
            values, units = numbers.parse_quantities(text, mark)
            problem = f"is not a number with {mark!r} as its decimal mark (--decimal)"
            self._check_all_read(position, text, rows, values, problem)
            self._check_one_unit(position, text, rows, units)
        elif values.null_count < len(values):
            self.units[position] = ""
        return self._finite(position, text, rows, values)

    def _decimal_mark(self, position: int, text: pa.Array, rows: np.ndarray) -> str:
        """The stated mark; else the one that the column shows; else the one that the file shows."""
        if known := self._options.decimal or self._marks.get(position):
            return known
        if not numbers.holds(text, ".,"):
            return "."
        text = self._clean(text, self._missing_measurement)
        has_commas = numbers.holds(text, ",")
        mark = None if has_commas or not any(map(_shows_point, text[:20].to_pylist())) else "."
        mark = mark or numbers.evident_mark(text) or (self._file_mark if self._source.separator else None)
        if mark is None:
            doubtful = pc.and_(pc.match_substring_regex(text, r"\d[.,]\d"), numbers.looks_like_number(text))
            if not doubtful.true_count:
                return "."
            if has_commas or self._source.separator in (";", None):
                problem = "may have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,"
                self._refuse(position, text, rows, doubtful, f"{problem} to say which mark is the decimal one.")
        return self._marks.setdefault(position, mark or ".")

    @cached_property
    def _file_mark(self) -> str | None:
        for block in self._source.blocks():
            columns = (pc.utf8_trim_whitespace(_flat(block.cells[position])) for position in self._measured)
            if marks := {numbers.evident_mark(text) for text in columns if numbers.holds(text, ".,")} - {None}:
                return marks.pop() if len(marks) == 1 else None
        return None

    def _check_one_unit(self, position: int, text: pa.Array, rows: np.ndarray, units: pa.Array) -> None:
        if units.null_count == len(units):
            return
        levels, counts = pc.value_counts(units.drop_null()).flatten()
        unit = self.units.setdefault(position, levels[int(np.argmax(counts))].as_py())
        if (other := pc.not_equal(units, unit)).true_count:
            usual = f"is in {unit!r}" if unit else "has no unit"
            self._refuse(position, text, rows, other, f"differs from the column, which {usual}. {self._advice}")

    def _finite(self, position: int, cells: pa.Array, rows: np.ndarray, values: pa.Array) -> pa.Array:
        if not pc.is_finite(values).false_count:
            return values
        if (infinite := pc.is_inf(values)).true_count:
            self._refuse(position, cells, rows, infinite, f"is infinite. {self._advice}")
        return pc.if_else(pc.is_nan(values), None, values)

    def _dates(self, position: int, text: pa.Array, rows: np.ndarray) -> pa.Array:
        text, date_format = self._clean(text, self._missing_measurement), self._options.date_format
        if date_format is None and (values := dates.iso_dates(text)) is not None:
            return values
        coded = text.dictionary_encode()
        levels = coded.dictionary.to_pylist()
        doubtful = None if date_format else next(filter(dates.needs_order, levels), None)
        if doubtful and position not in self._day_first:
            order = next((order for order in self._date_orders(position) if order is not None), None)
            if order is None:
                problem = "may have the day or the month first. Say which, as in --date-format %d/%m/%Y."
                self._refuse(position, text, rows, pc.equal(text, doubtful), problem)
            self._day_first[position] = order
        day_first = self._day_first.get(position, True)
        moments = [dates.parse_date(level, day_first, date_format) for level in levels]
        values = pa.array(moments, dates.DATE).take(coded.indices)
        self._check_all_read(position, text, rows, values, "is not a date in the expected form (--date-format)")
        return values

    def _date_orders(self, position: int) -> Iterator[bool | None]:
        for block in self._source.blocks():
            text = pc.utf8_trim_whitespace(_flat(block.cells[position]).cast(pa.string()))
            yield dates.evident_day_first(text.drop_null().unique().to_pylist())

    @staticmethod
    def _clean(text: pa.Array, missing: pa.Array) -> pa.Array:
        # Arrow keeps the quotes of a cell that has a space before them.
        text = pc.utf8_trim_whitespace(text)
        if numbers.holds(text, '"'):
            text = pc.replace_substring_regex(text, '^"([^"]*)"$', r"\1")
        return pc.if_else(pc.is_in(text, missing), None, text)

    @property
    def _advice(self) -> str:
        labels = ", or list the column in --categories if it holds labels" if self._fitting else ""
        return f"Correct the cell, or list it in --missing if it stands for no value{labels}."

    def _check_all_read(self, position: int, text: pa.Array, rows: np.ndarray, values: pa.Array, problem: str) -> None:
        if values.null_count > text.null_count:
            unread = pc.and_(text.is_valid(), values.is_null())
            self._refuse(position, text, rows, unread, f"{problem}. {self._advice}")

    def _refuse(self, position: int, cells: pa.Array, rows: np.ndarray, bad: pa.Array, why: str) -> NoReturn:
        first = pc.index(bad, True).as_py()
        name, cell = self._source.names[position], str(cells[first].as_py())[:60]
        raise ValueError(f"Column {name!r}, row {rows[first]}: {cell!r} {why}")


def _shows_point(cell: str | None) -> bool:
    """A shortcut for clean files: 1.5 and 1.2345 can only have a decimal point."""
    whole, _, fraction = (cell or "").partition(".")
    return fraction.isdigit() and len(fraction) != 3 and whole.lstrip("-").isdigit()


def _has_na_among_codes(levels: pa.Array) -> bool:
    """Beside EU and APAC, or ZA and BW, NA is North America or Namibia. Beside YES and NO it is not."""
    if pc.match_substring_regex(levels, "^[A-Z]{2,5}$").false_count:
        return False
    codes = set(levels.drop_null().to_pylist())
    return "NA" in codes and any(len(code) == 2 for code in codes - {"NA", "NO", "OK", "ON"})


def _are_bands(levels: pa.Array) -> bool:
    """A few ranges such as <40 and >=40, with no number among them."""
    return len(levels) <= 10 and not pc.match_substring_regex(levels, r"^[<>≤≥]|\d ?[-–+]").false_count


def _are_padded_codes(text: pa.Array) -> bool:
    """Digits of one width with leading zeros, such as postcodes, name things and measure nothing."""
    shortest, longest = (length.as_py() for length in pc.min_max(pc.binary_length(text)).values())
    return (
        shortest == longest > 2
        and not pc.ascii_is_decimal(text).false_count
        and pc.starts_with(text, "0").true_count > 0
    )


def _flat(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return (column.cast(pa.string()) if _is_text(column.type) else column).combine_chunks()


def _is_text(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def _stored_kind(stored: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored) or types.is_null(stored):
        return "number"
    if types.is_timestamp(stored) or types.is_date(stored):
        return "date"
    return "boolean" if types.is_boolean(stored) else None
