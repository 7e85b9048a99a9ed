"""Results that hold one entry for each query: they print as a table, and convert to a dataframe."""

import textwrap
from dataclasses import dataclass, fields
from typing import Any

import narwhals as nw
import numpy as np

_SHOWN_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Tabular:
    def columns(self) -> dict[str, np.ndarray]:
        """The fields that are arrays. One with a second axis gives the columns `name_0`, `name_1`, ..."""
        columns = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray) and value.ndim == 1:
                columns[field.name] = value
            elif isinstance(value, np.ndarray) and value.ndim == 2:
                columns |= {f"{field.name}_{k}": column for k, column in enumerate(value.T)}
        return columns

    def to_frame(self, backend: str = "pandas") -> Any:
        """A dataframe of `"pandas"`, `"polars"` or `"pyarrow"`."""
        columns = self.columns()
        if basis := getattr(self, "basis", None):
            columns["basis"] = np.full(len(self), basis)
        text_as_lists = {name: c.tolist() if c.dtype.kind in "OU" else c for name, c in columns.items()}
        return nw.from_dict(text_as_lists, backend=backend).to_native()  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def __repr__(self) -> str:
        return text_table(self.columns())


def text_table(columns: dict[str, np.ndarray]) -> str:
    """Aligned columns. Past ten rows, the middle is left out."""
    rows = len(next(iter(columns.values())))
    half = _SHOWN_ROWS // 2
    shown = [*range(half), None, *range(rows - half, rows)] if rows > _SHOWN_ROWS else list(range(rows))
    cells = [
        [_cell(name), *("..." if i is None else _cell(values[i]) for i in shown)] for name, values in columns.items()
    ]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("  ".join(line).rstrip() for line in zip(*aligned, strict=True))


def with_note(table: str, note: str) -> str:
    return f"{table}\n{textwrap.fill(note, 96)}"


def figure(value: float) -> str:
    """A number to four significant digits, without an exponent unless it is very large or small."""
    return f"{value:,.0f}" if 1e4 <= round(abs(value), 0) < 1e15 else f"{value:.4g}"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return figure(value)
    # A terminal would obey the control characters in a user's names.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))
