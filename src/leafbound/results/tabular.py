"""Results that hold one entry for each query: they print as a table, and convert to a dataframe."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import narwhals as nw
import numpy as np

from leafbound.spelling import figure, printable, wrapped

_SHOWN_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Tabular:
    def columns(self) -> dict[str, np.ndarray]:
        """The fields that are arrays."""
        columns: dict[str, np.ndarray] = {}
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray) and value.ndim <= 2:
                columns |= by_output(field.name, value)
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
        return "\n".join(filter(None, [text_table(self._shown()), wrapped(self._note())]))

    def _shown(self) -> dict[str, np.ndarray]:
        return self.columns()

    def _note(self) -> str:
        return ""


class Prose(ABC):
    @abstractmethod
    def text(self) -> str:
        """As it prints, but with no line broken."""

    def __repr__(self) -> str:
        return wrapped(self.text())


def text_table(columns: dict[str, np.ndarray], most: int = _SHOWN_ROWS) -> str:
    """Aligned columns. Past `most` rows, the middle is left out."""
    rows = len(next(iter(columns.values())))
    half = most // 2
    shown = [*range(half), None, *range(rows - half, rows)] if rows > most else list(range(rows))
    cells = [
        [_cell(name), *("..." if i is None else _cell(values[i]) for i in shown)] for name, values in columns.items()
    ]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("  ".join(line).rstrip() for line in zip(*aligned, strict=True))


def by_output(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """One column or, with a second axis, the columns `name_0`, `name_1`, ..."""
    return {name: values} if values.ndim == 1 else {f"{name}_{k}": column for k, column in enumerate(values.T)}


def _cell(value: object) -> str:
    return figure(value) if isinstance(value, float) else printable(str(value))
