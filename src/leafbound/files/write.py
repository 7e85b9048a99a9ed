"""Writing a table batch by batch, as CSV or Parquet."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.text.cells import holds, raw_bytes
from leafbound.features.text.numbers import plain_numbers
from leafbound.files.atomic import StrPath, atomic_path

_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
# A spreadsheet takes these for a signed number or a dash, and runs nothing.
_HARMLESS = r"^ *(?:-+|[-+]\p{Sc}?[.,]?\d[\d.,' \x{a0}\x{202f}]*(?:[eE][-+]?\d+)?[%\p{Sc}]?) *$"
# A terminal would obey these.
_CONTROL = r"[^\P{Cc}\t\n]"


def is_parquet(destination: StrPath | None) -> bool:
    """Whether `table_writer` writes Parquet to this destination."""
    return destination is not None and Path(destination).suffix.lower() in (".parquet", ".pq")


@contextmanager
def table_writer(destination: StrPath | None) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that appends rows: to Parquet, TSV or CSV by suffix, or as CSV to standard output.

    A file appears only if the block succeeds. A repeated column name gets a suffix: x, x_2, x_3.
    """
    suffix = "" if destination is None else Path(destination).suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods", ".json", ".gz", ".zip"):
        raise ValueError(f"Cannot write a {suffix} file. End the name with .csv, .tsv or .parquet.")
    separator = "\t" if suffix == ".tsv" else ","
    with ExitStack() as stack:
        if destination is None:
            sys.stdout.flush()
            stream = sys.stdout.buffer
        else:
            stream = stack.enter_context(stack.enter_context(atomic_path(destination)).open("wb"))
        append: Callable[[pa.Table], None] | None = None

        def start(schema: pa.Schema) -> Callable[[pa.Table], None]:
            if is_parquet(destination):
                import pyarrow.parquet

                return stack.enter_context(pyarrow.parquet.ParquetWriter(stream, schema)).write_table
            _write_lines(pa.table([[name] for name in schema.names], schema.names), stream, separator)
            return lambda table: _write_lines(table, stream, separator)

        def write(table: pa.Table) -> None:
            nonlocal append
            table = table.rename_columns(distinct_names(table.column_names))
            append = append or start(table.schema)
            append(table)

        yield write
        stream.flush()


def _write_lines(table: pa.Table, stream: BinaryIO, separator: str) -> None:
    # Arrow's own writer would put quotes around every number that is passed through as text.
    if len(table):
        fields = [_as_fields(column.combine_chunks()) for column in table.itercolumns()]
        fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "", null_handling="replace")
        lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
        rest = raw_bytes(pc.replace_substring_regex(lines, _CONTROL, "\ufffd") if stream.isatty() else lines)
        while rest := rest[stream.write(rest) :]:  # An unbuffered stream may take only a part.
            pass


def _as_fields(values: pa.Array) -> pa.Array:
    """CSV fields: an apostrophe before what would run as a formula, and quotes where they are needed."""
    try:
        text = values.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # Lists, structs and binary from Parquet.
        text = pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return text
    if holds(text, "=@\t\r") or (holds(text, "+-") and plain_numbers(text) is None):
        runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    if holds(text, '",;\t\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, '[",;\t\r\n]'), quoted, text)
    return text


def distinct_names(names: list[str]) -> list[str]:
    """Repeated names get a suffix: x, x_2, x_3."""
    given, result = set(names), dict[str, None]()
    for name in names:
        candidate, copy = name, 1
        while candidate in result or (copy > 1 and candidate in given):
            copy += 1
            candidate = f"{name}_{copy}"
        result[candidate] = None
    return list(result)
