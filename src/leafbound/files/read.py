"""Reading a table: whole, to fit on it, or in batches, to predict for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.docstrings import documented
from leafbound.features.encoding import Feature, Kind
from leafbound.features.text import numbers
from leafbound.features.text.cells import cleaned
from leafbound.files.atomic import StrPath
from leafbound.files.columns import ColumnReader
from leafbound.files.kinds import infer_kind
from leafbound.files.layout import UNNAMED, locate
from leafbound.files.options import TableOptions
from leafbound.files.sources import Block, Source, join_blocks, open_source
from leafbound.files.summaries import labelled_summaries, unlabelled_sums
from leafbound.runtime.limits import check_limit
from leafbound.spelling import row_listing

_DEFAULTS = TableOptions()


class Table(NamedTuple):
    """Typed columns, each row's number in the file, and what the user should be told about the reading."""

    values: pa.Table
    kinds: dict[str, Kind]
    rows: np.ndarray
    notes: list[str]


class Batch(NamedTuple):
    """Some rows of a table. `notes` are about all the rows so far."""

    values: pa.Table  # the features, typed
    original: pa.Table  # every column, as the file has it
    original_typed: pa.Table  # the same, with the features' numbers, booleans and dates in place of their text
    rows: np.ndarray
    notes: list[str]


@documented
def read_table(
    path: StrPath,
    options: TableOptions = _DEFAULTS,
    *,
    columns: Iterable[str] | None = None,
    drop: Iterable[str] = (),
    require: Iterable[str] = (),
    like: Any = None,
    known: Sequence[Feature] = (),
) -> Table:
    """Read a CSV, TSV, Parquet or Excel table as the command line does.

    Parameters
    ----------
    path : str or path
        A local file, or a folder of Parquet.
    options : TableOptions, optional
        What the command line's flags would say, such as `separator`.
    columns, drop, require : list of str, optional
        Read these (by default all), less these, and refuse a table that lacks these. Each keeps your spelling.
    like : estimator, optional
        A fitted model, whose features are read as they were in training.
    known : list, optional
        Further columns of a model's schema to read so.

    Returns
    -------
    Table
        Its `values` are an Arrow table, and its `notes` say what was decided on the way.

    Examples
    --------
    >>> table.to_csv("study.csv", index=False)
    >>> read_table("study.csv", drop=["w"]).values.column_names
    ['a', 'y']
    """
    if like is not None:
        known, options = [*like._model.schema.features, *known], remembered(options, like)
    source, blocks, count = open_source(path, options), [], 0
    for block in source.blocks():
        blocks.append(block)
        check_limit("rows", count := count + len(block.rows), f" in {path}")

    def positions(names: Iterable[str]) -> set[int]:
        return {position for found in locate(names, source.names, source.place).values() for position in found}

    located = _locate_once([*(each.name for each in known), *(columns or ()), *require], source)
    spelling, taught = {at: name for name, at in located.items()}, {located[each.name]: each for each in known}
    cells, rows = _without_summaries(source, join_blocks(blocks), taught, sums := list[int]())
    chosen = set(spelling).union(_real_columns(source) if columns is None else ()) - positions(drop)
    names = {at: spelling.get(at, source.names[at]) for at in sorted(chosen)}
    _locate_once(names.values(), source)
    labels = positions(options.categories)
    features = {
        at: taught.get(at) or Feature(name, "category" if at in labels else infer_kind(cells[at], options))
        for at, name in names.items()
    }
    readers = _readers(source, features, options)
    table = _typed(readers, Block(cells, rows))
    if source.is_text and (found := unlabelled_sums(table)).any():
        table, rows, sums = table.filter(~found), rows[~found], sorted([*sums, *rows[found]])
    return Table(table, {each.name: each.kind for each in features.values()}, rows, _notes(source, sums, readers))


def stream_table(path: StrPath, features: Sequence[Feature], options: TableOptions = _DEFAULTS) -> Iterator[Batch]:
    """Yield the table in order, in batches of bounded size. Only the features' columns are interpreted."""
    source, sums = open_source(path, options), list[int]()
    positions = _locate_once([feature.name for feature in features], source)
    readers = _readers(source, known := {positions[each.name]: each for each in features}, options)
    kept = _real_columns(source)
    names = [source.names[at] for at in kept]
    for block in source.blocks():
        block = _without_summaries(source, block, known, sums)
        values, original = _typed(readers, block), block.cells.columns
        typed = {at: values[each.name] for at, each in known.items() if each.kind != "category"}
        as_written = pa.table([original[at] for at in kept], names)
        as_read = pa.table([typed.get(at, original[at]) for at in kept], names) if source.is_text else as_written
        yield Batch(values, as_written, as_read, block.rows, _notes(source, sums, readers))


def remembered(options: TableOptions, model: Any) -> TableOptions:
    """What stood for a missing value in a model's training table still does."""
    return replace(options, missing=(*options.missing, *getattr(model, "metadata_", {}).get("missing", ())))


def _readers(source: Source, features: dict[int, Feature], options: TableOptions) -> dict[int, ColumnReader]:
    @cache
    def file_mark() -> str | None:
        """The decimal mark that the number columns of a CSV file agree on."""
        for block in source.blocks() if source.separator else ():
            texts = (block.cells[at].combine_chunks() for at, each in features.items() if each.kind == "number")
            if marks := {numbers.evident_mark(cleaned(text)) for text in texts} - {None}:
                return marks.pop() if len(marks) == 1 else None
        return None

    return {at: ColumnReader(source, at, feature, options, file_mark) for at, feature in features.items()}


def _typed(readers: dict[int, ColumnReader], block: Block) -> pa.Table:
    read = [reader.read(block.cells[at], block.rows) for at, reader in readers.items()]
    return pa.table([values for _, values in read], schema=pa.schema(field for field, _ in read))


def _without_summaries(source: Source, block: Block, known: dict[int, Feature], sums: list[int]) -> Block:
    if not (source.is_text and (found := labelled_summaries(block, known)).any()):
        return block
    sums += block.rows[found].tolist()
    return Block(block.cells.filter(~found), block.rows[~found])


def _notes(source: Source, sums: list[int], readers: dict[int, ColumnReader]) -> list[str]:
    left_out = [f"Left out what sums up other rows: {row_listing(sums)}."] if sums else []
    return [*source.notes, *left_out, *(note for reader in readers.values() for note in reader.notes.values())]


def _locate_once(wanted: Iterable[str], source: Source) -> dict[str, int]:
    found = locate(wanted, source.names, source.place)
    if name := next((name for name, positions in found.items() if len(positions) > 1), None):
        raise ValueError(f"{source.place} has {len(found[name])} columns named {name!r}. Give each its own name.")
    return {name: positions[0] for name, positions in found.items()}


def _real_columns(source: Source) -> list[int]:
    """The positions of all columns but those with neither name nor value, as a trailing separator leaves."""
    empty = {at for at, name in enumerate(source.names) if source.is_text and name == f"{UNNAMED}{at + 1}"}
    blocks = source.blocks()
    while empty and (block := next(blocks, None)):
        empty = {at for at in empty if not pc.max(pc.utf8_trim_whitespace(block.cells[at])).as_py()}
    return [position for position in range(len(source.names)) if position not in empty]
