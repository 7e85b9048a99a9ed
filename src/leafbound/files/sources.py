"""A file as blocks of uninterpreted cells: text from CSV and workbooks, stored types from Parquet."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError

from leafbound.features.text.cells import holds
from leafbound.files.atomic import StrPath
from leafbound.files.layout import HEAD_ROWS, find_header, find_separator
from leafbound.files.options import TableOptions
from leafbound.runtime.limits import check_limit

BLOCK_CELLS = 2_000_000
_CHUNK_BYTES = 1 << 20


class Block(NamedTuple):
    """Consecutive rows, with the number that a spreadsheet would show beside each."""

    cells: pa.Table
    rows: np.ndarray


class Source(NamedTuple):
    """An opened table. Each call of `blocks` reads it from the start, and yields no empty block."""

    place: str
    names: list[str]
    blocks: Callable[[], Iterator[Block]]
    notes: list[str]
    separator: str | None = None
    is_text: bool = True
    percents: Callable[[], set[int]] | None = None  # the positions of a workbook's columns that show 0.1 as 10%


def open_source(path: StrPath, options: TableOptions) -> Source:
    """Open a local file, or a folder of Parquet files."""
    file = Path(path)
    if not file.exists():
        raise ValueError(f"There is no file {path}.")
    if not (file.is_file() or file.is_dir()):
        raise ValueError(f"{path} is a pipe or a device. Save the table to a file first.")
    suffix = file.suffix.lower()
    if file.is_dir() or suffix in (".parquet", ".pq"):
        from leafbound.files.parquet import parquet_source  # Arrow's datasets are slow to import.

        source = parquet_source(file)
    elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        from leafbound.files.workbooks import workbook_source

        source = workbook_source(file, options)
    else:
        source = _open_csv(file, options)
    check_limit("columns", len(source.names), f" in {path}")
    return source


def _open_csv(path: Path, options: TableOptions) -> Source:
    undecodable = (
        f"{path} is not {options.encoding} text. Save it as CSV UTF-8, or name its encoding: "
        "--encoding cp1252 for Excel's CSV in western Europe and America, --encoding utf-16 for Unicode Text."
    )
    head_rows = HEAD_ROWS + (options.header_row or 0)
    with reading(path, "CSV", undecodable), path.open(encoding=options.encoding, newline="") as text:
        lines = list(islice(text, head_rows))
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        if lines and lines[0].count("\0") > 1:
            raise ValueError(undecodable)
        csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
        separator = options.separator or find_separator(lines)
        head = list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != " "))
        # In a lone column, an empty line is a missing value, unless only such lines follow.
        lone = max(map(len, head), default=0) == 1
        last_kept = max((k for k, line in enumerate(chain(lines, text), 1) if line.strip()), default=0) if lone else 0
    # The last row of a full head may have been cut inside a quoted cell.
    whole = head[:-1] if len(lines) == head_rows else head
    # R quotes its row names. Between commas, an extra cell may otherwise be half of a number like 1,5.
    row_names = separator != "," or all(line.startswith('"') for line in lines[:2])
    header_row, names = find_header(whole, options.header_row, row_names)
    keys = [str(position) for position in range(len(names))]

    def chunks() -> Iterator[Block]:
        skipped: list[int] = []
        ragged: list[str] = []

        def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.replace(separator, "").strip():
                ragged.append(
                    f"Row {row.number} of {path} has {row.actual_columns} cells, but the header in row "
                    f"{header_row} has {len(names)}: {row.text[:60]!r}. Mend or delete the row, put quotes "
                    f"around text that holds {separator!r}, or set --separator or --header-row."
                )
                return "error"
            skipped.append(row.number)
            return "skip"

        read = pyarrow.csv.ReadOptions(
            column_names=keys,
            skip_rows_after_names=header_row,
            encoding=options.encoding,
            block_size=max(_CHUNK_BYTES, 2048 * len(names)),
            use_threads=False,  # With threads, Arrow does not know the number of a ragged row.
        )
        parse = pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
        )
        convert = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()))
        last = header_row
        with reading(path, "CSV", undecodable, ragged):
            for batch in pyarrow.csv.open_csv(pa.OSFile(str(path)), read, parse, convert):
                numbers = np.arange(last + 1, last + 1 + len(batch) + len(skipped))
                rows = np.setdiff1d(numbers, skipped, assume_unique=True)[: len(batch)]
                last = rows.max(initial=last)
                skipped[:] = [number for number in skipped if number > last]
                yield _without_blank_rows(pa.Table.from_batches([batch]), rows, last_kept)

    def blocks() -> Iterator[Block]:
        for block in gather(chunks() if len(head) > header_row else (), path):
            _check_quotes(*block, separator, path)
            yield block

    return Source(str(path), names, blocks, header_notes(header_row), separator)


@contextmanager
def reading(path: StrPath, form: str, undecodable: str = "", causes: Iterable[str] = ()) -> Iterator[None]:
    """Turn the libraries' errors into a ValueError about the file."""
    try:
        yield
    except (pa.ArrowException, CalamineError, csv.Error, UnicodeError, OSError, BadZipFile, KeyError) as error:
        if undecodable and (isinstance(error, UnicodeError) or "invalid UTF8" in str(error)):
            raise ValueError(undecodable) from None
        raise ValueError(next(iter(causes), f"Cannot read {path} as {form}: {error}")) from None


def _check_quotes(cells: pa.Table, rows: np.ndarray, separator: str, path: Path) -> None:
    """Text with line breaks has any number of separators, but the rows that a stray quote swallows have theirs."""
    for column in cells.itercolumns():
        if holds(column, "\r\n"):
            breaks = np.asarray(pc.count_substring_regex(column, r"[\r\n][^\r\n]"))
            lacking = breaks * (cells.num_columns - 1) - np.asarray(pc.count_substring(column, separator))
            stray = (breaks > 0) & (lacking >= 0) & (lacking <= breaks * (cells.num_columns - 1) / 10)
            if 2 * breaks[stray].sum() > breaks.sum() and stray.sum() <= max(1, len(rows) / 10):
                raise ValueError(
                    f"Row {rows[(at := stray.argmax())]} of {path} opens a quote that is never closed in its row, and "
                    f"takes in the next {breaks[at]:,}: {column[at].as_py()[:60]!r}. Close or remove it."
                )


def header_notes(header_row: int) -> list[str]:
    return [f"Took the column names from row {header_row}."] if header_row > 1 else []


def _without_blank_rows(cells: pa.Table, rows: np.ndarray, after: int) -> Block:
    blank = rows > after
    for column in cells.itercolumns():
        blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not blank.any():
            return Block(cells, rows)
    return Block(cells.filter(~blank), rows[~blank])


def join_blocks(blocks: list[Block]) -> Block:
    """One block with the rows of all."""
    cells = pa.concat_tables(block.cells for block in blocks)
    return Block(cells, np.concatenate([block.rows for block in blocks]))


def gather(chunks: Iterable[Block], place: object) -> Iterator[Block]:
    """Join small chunks, so that the fixed cost of each column is spread over many rows."""
    pending, size = list[Block](), 0
    for chunk in (chunk for chunk in chunks if len(chunk.rows)):
        if size >= BLOCK_CELLS:
            yield join_blocks(pending)
            pending, size = [], 0
        pending.append(chunk)
        size += len(chunk.rows) * chunk.cells.num_columns
    if not pending:
        raise ValueError(f"{place} has column names but no rows.")
    yield join_blocks(pending)
