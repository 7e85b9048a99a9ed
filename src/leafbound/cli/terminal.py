"""What the commands print: results on standard output, and all else on standard error."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from typing import Any

_WIDEST = 96


def show(text: object) -> None:
    print("\n".join(_wrapped(printable(line)) for line in str(text).split("\n")), flush=True)


def tell(text: str) -> None:
    """Away from a terminal a message stays on one line, where a search of the log finds it."""
    lines = map(printable, text.split("\n"))
    print("\n".join(map(_wrapped, lines) if sys.stderr.isatty() else lines), file=sys.stderr, flush=True)


def tell_notes(notes: Sequence[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def show_json(record: object) -> None:
    print(to_json(record, indent=2), flush=True)


def to_json(record: object, indent: int | None = None) -> str:
    """Strict JSON: what is not a finite number is null."""
    return json.dumps(_plain(record), indent=indent, allow_nan=False, default=str)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Columns of text, flush left."""
    columns = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    padded = [[cell.ljust(width) for cell in column] for column in columns for width in [max(map(len, column))]]
    return "\n".join("  " + "  ".join(line).rstrip() for line in zip(*padded, strict=True))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """The text with its control characters spelled out, since a terminal would obey them."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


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


def _wrapped(line: str) -> str:
    """Sentences wrap between words. Indented lines are tables or flags to copy, and stay whole."""
    if line.startswith(" "):
        return line
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    indent = "  " if line.startswith("- ") else ""
    return textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    return _plain(value.tolist()) if hasattr(value, "tolist") else value
