"""A file as blocks of uninterpreted cells: text from CSV and workbooks, stored types from Parquet."""

import csv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook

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


@dataclass(frozen=True)
class Source:
    """An opened table. Each call of `blocks` reads it from the start, and yields no empty block."""

    place: str
    names: list[str]
    blocks: Callable[[], Iterator[Block]]
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    is_text: bool = True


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
        source = _open_workbook(file, options)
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
        separator = options.separator or find_separator(lines)
        head = list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != " "))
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
        last, last_cell = header_row, ""
        with reading(path, "CSV", undecodable, ragged):
            for batch in pyarrow.csv.open_csv(pa.OSFile(str(path)), read, parse, convert):
                numbers = np.arange(last + 1, last + 1 + len(batch) + len(skipped))
                rows = np.setdiff1d(numbers, skipped, assume_unique=True)[: len(batch)]
                last = rows.max(initial=last)
                skipped[:] = [number for number in skipped if number > last]
                last_cell = batch.columns[-1][-1].as_py() if len(batch) else last_cell
                yield _without_blank_rows(pa.Table.from_batches([batch]), rows)
        if "\n" in last_cell and not _ends_in_quote(path):
            raise ValueError(f"Row {last} of {path} opens a quote that is never closed. Close or remove it.")

    has_rows = len(head) > header_row
    return Source(str(path), names, lambda: gather(chunks() if has_rows else ()), _header_notes(header_row), separator)


def _open_workbook(path: Path, options: TableOptions) -> Source:
    with reading(path, "a workbook"), CalamineWorkbook.from_path(path) as workbook:
        titles = workbook.sheet_names
        if options.sheet is not None and options.sheet not in titles:
            raise ValueError(f"{path} has no sheet {options.sheet!r}. Pass --sheet with one of {titles}.")
        load = cache(partial(workbook.get_sheet_by_name, load_merged_cells=False))
        title = options.sheet or next((title for title in titles if load(title).width > 1), titles[0])
        values = load(title).to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[_cell_text(value, options.decimal or ".") for value in row] for row in values]
    header_row, names = find_header(grid[: HEAD_ROWS + (options.header_row or 0)], options.header_row)
    columns = [pa.array(column[header_row:], pa.string()) for column in zip(*grid, strict=True)]
    block = _without_blank_rows(pa.table(columns, names), np.arange(header_row, len(grid)) + 1)
    notes = _header_notes(header_row)
    if options.sheet is None and len(titles) > 1:
        notes.append(f"Read the sheet {title!r} of {titles}. --sheet chooses another.")
    return Source(f"Sheet {title!r} of {path}", names, lambda: gather([block]), notes)


@contextmanager
def reading(path: StrPath, form: str, undecodable: str = "", causes: Iterable[str] = ()) -> Iterator[None]:
    """Turn the libraries' errors into a ValueError about the file."""
    try:
        yield
    except (pa.ArrowException, CalamineError, csv.Error, UnicodeError, OSError) as error:
        if undecodable and (isinstance(error, UnicodeError) or "invalid UTF8" in str(error)):
            raise ValueError(undecodable) from None
        raise ValueError(next(iter(causes), f"Cannot read {path} as {form}: {error}")) from None


def _ends_in_quote(path: Path) -> bool:
    """Arrow lets an open quote swallow the rest of the file; a closed one is among the last bytes."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 6))
        return b'"' in file.read()


def _cell_text(value: object, decimal: str) -> str:
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # A fourth decimal keeps the number 1.234 apart from the text "1.234", which may mean 1234.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)


def _header_notes(header_row: int) -> list[str]:
    return [f"Took the column names from row {header_row}."] if header_row > 1 else []


def _without_blank_rows(cells: pa.Table, rows: np.ndarray) -> Block:
    blank = np.ones(len(rows), dtype=bool)
    for column in cells.itercolumns():
        blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not blank.any():
            return Block(cells, rows)
    return Block(cells.filter(~blank), rows[~blank])


def join_blocks(blocks: list[Block]) -> Block:
    """One block with the rows of all."""
    cells = pa.concat_tables(block.cells for block in blocks)
    return Block(cells, np.concatenate([block.rows for block in blocks]))


def gather(chunks: Iterable[Block]) -> Iterator[Block]:
    """Join small chunks, so that the fixed cost of each column is spread over many rows."""
    pending: list[Block] = []
    size = 0
    for chunk in chunks:
        if len(chunk.rows):
            pending.append(chunk)
            size += len(chunk.rows) * chunk.cells.num_columns
        if size >= BLOCK_CELLS:
            yield join_blocks(pending)
            pending, size = [], 0
    if pending:
        yield join_blocks(pending)
