"""What kind of values a column of cells holds, and which cells hold none."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.encoding import Kind
from leafbound.features.text import dates, numbers
from leafbound.features.text.cells import NO_MEASUREMENT, cleaned
from leafbound.files.options import TableOptions

SPREADSHEET_ERROR = r"^#[A-Z/0_]+[!?]$|^#{3,}$"
_SAMPLE_CELLS = 5_000


def infer_kind(column: pa.ChunkedArray, options: TableOptions) -> Kind:
    """The kind that most cells have, so that a few bad ones are refused rather than obeyed."""
    if pa.types.is_dictionary(column.type):
        return "category"
    if (cells := flat(column)).type != pa.string():
        return stored_kind(cells.type) or "category"
    text = whole = cleaned(cells, [*NO_MEASUREMENT, *options.missing]).drop_null()
    if len(text) > _SAMPLE_CELLS:
        text = text.take(np.random.default_rng(0).integers(len(text), size=_SAMPLE_CELLS))
    text = text.filter(pc.invert(pc.match_substring_regex(text, SPREADSHEET_ERROR)))
    if not len(text) or (options.date_format is None and numbers.plain_numbers(text) is not None):
        return "category" if numbers.are_padded_codes(whole) else "number"
    levels, counts = pc.value_counts(text).flatten()

    def most(like: pa.Array) -> bool:
        return 2 * like.true_count >= len(levels) or 2 * np.sum(counts.filter(like).to_numpy()) > len(text)

    if most(dates.looks_like_date(levels, options.date_format)):
        return "date"
    if most(numbers.looks_like_number(levels)) and not numbers.are_labels(levels):
        return "category" if numbers.are_padded_codes(whole) else "number"
    return "boolean" if most(pc.match_substring_regex(levels, "(?i)^(true|false)$")) else "category"


def stored_kind(stored: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored) or types.is_null(stored):
        return "number"
    if types.is_timestamp(stored) or types.is_date(stored):
        return "date"
    return "boolean" if types.is_boolean(stored) else None


def flat(column: pa.ChunkedArray) -> pa.Array:
    """One array, without a dictionary, in which all text is of one type."""
    stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return (
        column.cast(stored)
        .cast(pa.string() if stored in (pa.large_string(), pa.string_view()) else stored)
        .combine_chunks()
    )
