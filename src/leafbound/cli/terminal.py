"""What the commands print: results on standard output, and all else on standard error."""

import json
import math
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

from leafbound.spelling import WIDEST, printable, wrapped


def show(text: object) -> None:
    print(_fitted(str(text)), flush=True)


def tell(text: str) -> None:
    """Away from a terminal a message stays on one line, where a search of the log finds it."""
    print(
        _fitted(text) if sys.stderr.isatty() else "\n".join(map(printable, text.split("\n"))),
        file=sys.stderr,
        flush=True,
    )


def tell_notes(notes: Sequence[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def show_json(record: object) -> None:
    print(to_json(record, indent=2), flush=True)


def to_json(record: object, indent: int | None = None) -> str:
    """Strict JSON: what is not a finite number is null."""
    return json.dumps(plain(record), indent=indent, allow_nan=False, default=str)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Columns of text, flush left."""
    columns = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    padded = [[cell.ljust(width) for cell in column] for column in columns for width in [max(map(len, column))]]
    return "\n".join("  " + "  ".join(line).rstrip() for line in zip(*padded, strict=True))


@contextmanager
def row_counter(label: str, wanted: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds rows to a progress bar, which shows only on a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    parts = label, BarColumn(), "{task.completed:,.0f} rows", TimeElapsedColumn()
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=None)
        yield lambda rows: progress.advance(task, rows)


def _fitted(text: str) -> str:
    return wrapped(text, min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST))


def plain(value: Any) -> Any:
    """As dicts, lists, text and finite numbers."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value) if field.name[0] != "_"}
    return plain(value.tolist()) if hasattr(value, "tolist") else value
