"""From a column of cells to values of one kind, or to a message that names the cell in the way."""

import json
import unicodedata
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.encoding import Feature
from leafbound.features.tables import FIELD_KEY
from leafbound.features.text import dates, numbers
from leafbound.features.text.cells import MISSING, NO_MEASUREMENT, cleaned, has_na_code, holds, parse_booleans
from leafbound.files.kinds import SPREADSHEET_ERROR, flat, stored_kind
from leafbound.files.options import TableOptions
from leafbound.files.sources import Source
from leafbound.spelling import listing

_MOST_NAMED = 10
_ADVICE = "Correct the cell, list it in --missing if it stands for no value, or fit labels with --categories."


class ColumnReader:
    """Reads one column as `feature`, with whatever training taught of it. What one block settles holds for all."""

    def __init__(
        self, source: Source, at: int, feature: Feature, options: TableOptions, file_mark: Callable[[], str | None]
    ) -> None:
        self._source, self._position, self._options, self._file_mark = source, at, options, file_mark
        self.feature, self.name = feature, source.names[at]
        self._mark = options.decimal
        self._day_first: bool | None = None
        self._unit: str | None = None
        self._unseen: dict[str, None] = {}
        self.notes: dict[str, str] = {}  # by subject

    def read(self, column: pa.ChunkedArray, rows: np.ndarray) -> tuple[pa.Field, pa.Array]:
        """The cells as float64, bool, timestamp[us] or string, with null for what is missing."""
        self._cells, self._rows = (cells := flat(column)), rows
        kind, stored, told = self.feature.kind, stored_kind(cells.type), dict[str, object]()
        if not stored and cells.type != pa.string():
            raise ValueError(f"Column {self.name!r} holds {cells.type}, which cannot be used. Convert or --drop it.")
        if kind == "number":
            values = cells.cast(pa.float64(), safe=False) if stored in (kind, "boolean") else self._numbers()
            values, told = self._finite(values), {"unit": self._unit} if self._unit else {}
        elif kind == "category":
            values = self._categories()
            if pa.types.is_dictionary(column.type) and column.type.ordered:
                orders = {tuple(chunk.dictionary.cast(pa.string()).to_pylist()) for chunk in column.chunks}
                told = {"order": orders.pop()} if len(orders) == 1 else {}
        elif kind == "date":
            values = cells.cast(dates.DATE, safe=False) if stored == kind else self._dates()
        else:
            values = parse_booleans(text := self._text())
            self._check(_unread(text, values), f"is neither true nor false. {_ADVICE}")
        del self._cells  # A copy of the column's text, which only a refusal needs.
        metadata = {FIELD_KEY: json.dumps(told)} if told else None
        return pa.field(self.feature.name, values.type, metadata=metadata), values

    def _text(self) -> pa.Array:
        return cleaned(self._cells, [*NO_MEASUREMENT, *self._options.missing])

    def _categories(self) -> pa.Array:
        coded, stated = self._cells.cast(pa.string()).dictionary_encode(), self._options.missing
        known = self.feature.levels
        if not known and "NA" not in stated and has_na_code(cleaned(coded.dictionary)):
            known = ("NA",)
            self.notes["NA"] = f"Read NA in {self.name!r} as a code like the others. If it is none, pass --missing NA."
        levels = cleaned(coded.dictionary, [*(text for text in MISSING if text not in known), *stated])
        if holds(levels, "#") and (errors := pc.match_substring_regex(levels, SPREADSHEET_ERROR)).true_count:
            self._check(pc.and_not(errors, pc.is_in(levels, pa.array(known, pa.string()))).take(coded.indices), "")
        if pc.string_is_ascii(levels).false_count:
            composed = [level and unicodedata.normalize("NFC", level) for level in levels.to_pylist()]
            levels = pc.replace_substring(pa.array(composed), "\xa0", " ")
        return (self._as_trained(levels) if self.feature.levels else levels).take(coded.indices)

    def _as_trained(self, levels: pa.Array) -> pa.Array:
        spelled, known = levels.to_pylist(), self.feature.levels
        for at, level in enumerate(spelled):
            if (code := self.feature.code_of(level)) < len(known):
                spelled[at] = known[code]
            elif level and len(self._unseen) <= _MOST_NAMED:
                self._unseen[level] = None
        if unseen := list(self._unseen):
            names = listing(unseen[:_MOST_NAMED]) + " and others" * (len(unseen) > _MOST_NAMED)
            self.notes["levels"] = f"Column {self.name!r} has levels that training lacked: {names}."
        return pa.array(spelled, pa.string())

    def _numbers(self) -> pa.Array:
        text = self._cells.cast(pa.string())
        mark = self._decimal_mark(text)
        values = None if self._options.missing else numbers.plain_numbers(text, mark)
        if values is None:
            values = numbers.plain_numbers(text := self._text(), mark)
        if values is None or self._unit:
            values, units = numbers.parse_quantities(text := self._text(), mark)
            self._check(_unread(text, values), f"is not a number with the decimal mark {mark!r} (--decimal). {_ADVICE}")
            self._check_unit(units)
        elif values.null_count < len(values):
            self._unit = ""
        percents = self._source.percents
        if percents and self._unit == "" and self.feature.takes_percent(values) and self._position in percents():
            values, self._unit = pc.round(pc.multiply(values, 100), 12), "%"  # A workbook stores 10% as 0.1.
        return values

    def _decimal_mark(self, text: pa.Array) -> str:
        """The stated mark; else the one that the column shows; else the one on which training and the file agree."""
        if self._mark or not holds(text, ".,"):
            return self._mark or "."
        self._mark = numbers.evident_mark(text := self._text())
        if not self._mark and (doubtful := numbers.are_doubtful(text)).true_count:
            by_commas = "." if self._source.separator == "," and not holds(text, ",") else None
            shown = None if numbers.look_grouped(text) else self._file_mark() or by_commas
            if len(marks := numbers.possible_marks(text, self.feature.is_usual) & {*(shown or ".,")}) != 1:
                problem = "may have a decimal mark or a thousands separator. Pass --decimal . or --decimal ,"
                self._check(doubtful, f"{problem} to say which mark is the decimal one.")
            self._mark = marks.pop()
        return self._mark or "."

    def _check_unit(self, units: pa.Array) -> None:
        if self._unit is None and units.null_count < len(units):
            levels, counts = pc.value_counts(units.drop_null()).flatten()
            self._unit = levels[int(np.argmax(counts))].as_py()
        if (trained := self.feature.unit) and self._unit not in (None, "", trained):
            self._check(pc.equal(units, self._unit), f"is not in {trained!r}, as it was in training. Convert it.")
        usual = f"is in {self._unit!r}" if self._unit else "has no unit"
        self._check(pc.not_equal(units, self._unit or ""), f"differs from the column, which {usual}. {_ADVICE}")
        if self._unit and not trained:
            self.notes["unit"] = f"Read {self.name!r} as numbers in {self._unit!r}."

    def _finite(self, values: pa.Array) -> pa.Array:
        if self._options.missing and self._cells.type != pa.string():
            values = pc.if_else(pc.is_in(values.cast(pa.string()), pa.array(self._options.missing)), None, values)
        # Maps mark "no data" with the largest float.
        self._check(pc.greater(pc.abs(values), 1e300), f"is infinite, or nearly. {_ADVICE}")
        return pc.if_else(nan, None, values) if (nan := pc.is_nan(values)).true_count else values

    def _dates(self) -> pa.Array:
        text, date_format = self._text(), self._options.date_format
        if date_format is None and (values := dates.iso_dates(text)) is not None:
            return values
        if not date_format and self._day_first is None and (doubtful := dates.need_order(text)).true_count:
            texts = (cleaned(flat(block.cells[self._position])) for block in self._source.blocks())
            self._day_first = next((first for first in map(dates.evident_day_first, texts) if first is not None), None)
            if self._day_first is None:
                self._check(doubtful, "may have the day or the month first. Say which, as in --date-format %d/%m/%Y.")
        values = dates.parse_dates(text, self._day_first, date_format)
        self._check(_unread(text, values), f"is not a date in the expected form (--date-format). {_ADVICE}")
        return values

    def _check(self, bad: pa.Array, why: str) -> None:
        if bad.true_count:
            cell = cleaned(self._cells[(first := pc.index(bad, True).as_py()) :][:1])
            if pc.match_substring_regex(cell, SPREADSHEET_ERROR).true_count:
                why = f"is a spreadsheet's error, or a formula that was saved without its value. {_ADVICE}"
            raise ValueError(f"Column {self.name!r}, row {self._rows[first]}: {cell[0].as_py()[:60]!r} {why}")


def _unread(text: pa.Array, values: pa.Array) -> pa.Array:
    return pc.and_(text.is_valid(), values.is_null())
