"""Reading a table: whole, to fit on it, or in batches, to predict for it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.encoding import Kind
from leafbound.files import numbers
from leafbound.files.atomic import StrPath
from leafbound.files.columns import MISSING, ColumnReader
from leafbound.files.layout import UNNAMED, locate
from leafbound.files.options import TableOptions
from leafbound.files.sources import Block, Source, join_blocks, open_source
from leafbound.runtime.limits import check_limit

_DEFAULTS = TableOptions()
_TOTAL = re.compile(r"((grand |sub)?totals?|totale|totaal|sum|summe|somme|gesamt):?", re.IGNORECASE)
_SUMMED_ROWS = 1_000


@dataclass(frozen=True)
class Table:
    """Typed columns, each row's number in the file, and what the user should be told about the reading."""

    values: pa.Table
    kinds: dict[str, Kind]
    rows: np.ndarray
    notes: list[str]


@dataclass(frozen=True)
class Batch:
    """Some rows of a table.

    `values` has the columns asked for, typed. `original` has every column as the file has it, and
    `original_typed` is the same with the typed numbers, booleans and dates in place of their text.
    """

    values: pa.Table
    original: pa.Table
    original_typed: pa.Table
    rows: np.ndarray
    notes: list[str]


def read_table(
    path: StrPath,
    options: TableOptions = _DEFAULTS,
    *,
    columns: Iterable[str] | None = None,
    drop: Iterable[str] = (),
    require: Iterable[str] = (),
) -> Table:
    """Read `columns` (by default all) except `drop`, and infer their kinds.

    The columns in `require` must exist. Whichever columns the caller names keep the caller's spelling.
    """
    source = open_source(path, options)
    blocks, count = [], 0
    for block, _ in blocks_and_last(source):
        blocks.append(block)
        check_limit("rows", count := count + len(block.rows), f" in {path}")
    notes = list(source.notes)
    cells, rows = _without_labelled_total(source, join_blocks(blocks), notes)

    def positions(names: Iterable[str]) -> set[int]:
        return {position for found in locate(names, source.names, source.place).values() for position in found}

    named = _locate_once([*(columns or ()), *require], source)
    spelling = {position: name for name, position in named.items()}
    chosen = set(spelling).union(_real_columns(source) if columns is None else ()) - positions(drop)
    names = {position: spelling.get(position, source.names[position]) for position in sorted(chosen)}
    _check_distinct(Counter(names.values()), source)
    categories = positions(options.categories)

    reader = ColumnReader(source, options, sorted(chosen - categories), fitting=True)
    kinds: dict[str, Kind] = {}
    values = {}
    for position, name in names.items():
        kinds[name] = "category" if position in categories else reader.infer_kind(cells[position])
        values[name] = reader.convert(position, cells[position], rows, kinds[name])
    table = pa.table(values)
    if source.is_text and _ends_in_sums(table):
        notes.append(f"Left out row {rows[-1]}: it holds the sums of the rows above.")
        table, rows = table[:-1], rows[:-1]
    for position in reader.levels:
        notes.append(f"Read NA in {names[position]!r} as a code like the others. If it is none, pass --missing NA.")
    return Table(table, kinds, rows, notes + _unit_notes(reader, source))


def stream_table(
    path: StrPath,
    kinds: Mapping[str, Kind],
    options: TableOptions = _DEFAULTS,
    levels: Mapping[str, Collection[str | None]] | None = None,
) -> Iterator[Batch]:
    """Yield the table in order, in batches of bounded size. Only the columns in `kinds` are interpreted.

    A category's known `levels` are read as such, even if they are spelled like a missing value.
    """
    source = open_source(path, options)
    positions = _locate_once(kinds, source)
    measured = [positions[name] for name, kind in kinds.items() if kind == "number"]
    reader = ColumnReader(source, options, measured, fitting=False)
    reader.levels = {positions[name]: set(MISSING).intersection(known) for name, known in (levels or {}).items()}
    kept = _real_columns(source)
    names = [source.names[position] for position in kept]
    notes = list(source.notes)
    for block, is_last in blocks_and_last(source):
        cells, rows = _without_labelled_total(source, block, notes) if is_last else block
        original = cells.columns
        values = {name: reader.convert(at, original[at], rows, kinds[name]) for name, at in positions.items()}
        typed = {at: values[name] for name, at in positions.items() if source.is_text and kinds[name] != "category"}
        yield Batch(
            pa.table(values),
            pa.table([original[position] for position in kept], names),
            pa.table([typed.get(position, original[position]) for position in kept], names),
            rows,
            notes + _unit_notes(reader, source) if is_last else notes,
        )
        notes = []


def blocks_and_last(source: Source) -> Iterator[tuple[Block, bool]]:
    blocks = source.blocks()
    block = next(blocks, None)
    if block is None:
        raise ValueError(f"{source.place} has column names but no rows.")
    for following in blocks:
        yield block, False
        block = following
    yield block, True


def _locate_once(wanted: Iterable[str], source: Source) -> dict[str, int]:
    found = locate(wanted, source.names, source.place)
    _check_distinct({name: len(positions) for name, positions in found.items()}, source)
    return {name: positions[0] for name, positions in found.items()}


def _check_distinct(counts: Mapping[str, int], source: Source) -> None:
    for name, count in counts.items():
        if count > 1:
            raise ValueError(f"{source.place} has {count} columns named {name!r}. Give each its own name.")


def _real_columns(source: Source) -> list[int]:
    """The positions of all columns but those with neither name nor value, as a trailing separator leaves."""
    empty = {at for at, name in enumerate(source.names) if source.is_text and name == f"{UNNAMED}{at + 1}"}
    blocks = source.blocks()
    while empty and (block := next(blocks, None)):
        empty = {at for at in empty if not pc.max(pc.utf8_trim_whitespace(block.cells[at])).as_py()}
    return [position for position in range(len(source.names)) if position not in empty]


def _without_labelled_total(source: Source, block: Block, notes: list[str]) -> Block:
    """Leave out a last row that starts with "Total" and sums up the others, unless they have that label too."""
    cells, rows = block
    if not source.is_text or len(rows) < 3:
        return block
    column = next(column for column in cells.itercolumns() if column[-1].as_py().strip())
    label = column[-1].as_py()
    if not _TOTAL.fullmatch(label.strip()) or pc.index(column, label).as_py() < len(rows) - 1:
        return block
    if not any(_sums_up(column.combine_chunks()) for column in cells[-_SUMMED_ROWS:].itercolumns()):
        return block
    notes.append(f"Left out row {rows[-1]}, which is labelled {label.strip()!r}.")
    return Block(cells[:-1], rows[:-1])


def _sums_up(cells: pa.Array) -> bool:
    """Whether the last cell is a gap below values, a label below numbers, their mean, or at least their sum."""
    text = pc.utf8_trim_whitespace(cells)
    if not text[-1].as_py():
        return 2 * pc.not_equal(text, "").true_count >= len(text)
    values = numbers.parse_quantities(text, numbers.evident_mark(text) or ".")[0]
    above, last = values[:-1].drop_null().to_numpy(), values[-1].as_py()
    if last is None or not above.any():
        return last is None and 2 * len(above) >= len(text)
    return bool(abs(last) >= 0.999 * abs(above.sum()) or abs(last - above.mean()) < 0.01 * above.std())


def _ends_in_sums(table: pa.Table) -> bool:
    """Whether most numbers in the last row are the sum of three or more different values above them."""
    if len(table) < 4:
        return False
    filled = [c.to_numpy() for c in table.itercolumns() if c.type == pa.float64() and c[-1].is_valid]
    sums = sum(
        abs(np.nansum(values[:-1]) - values[-1]) < 1e-4 * abs(values[-1]) and len(np.unique(values)) > 3
        for values in filled
    )
    return sums > len(filled) / 2


def _unit_notes(reader: ColumnReader, source: Source) -> list[str]:
    return [f"Read {source.names[at]!r} as numbers in {unit!r}." for at, unit in reader.units.items() if unit]
