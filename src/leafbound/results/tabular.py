"""Results that hold one entry for each query: they print as a table, and convert to a dataframe."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields
from textwrap import indent
from typing import Any, ClassVar

import narwhals as nw
import numpy as np

from leafbound.display import as_html, cell_text
from leafbound.docstrings import documented
from leafbound.spelling import wrapped

Columns = dict[str, np.ndarray]

_SHOWN_ROWS, _MOST_ROWS = 10, 1000


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Tabular:
    _rows_shown: ClassVar[int] = _SHOWN_ROWS

    def columns(self) -> dict[str, np.ndarray]:
        """The result as a table.

        Returns
        -------
        dict
            A one-dimensional array for each column's name.

        Examples
        --------
        >>> "risk" in forest.localize(X_new).columns()
        True
        """
        columns: dict[str, np.ndarray] = {}
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray) and value.ndim <= 2:
                columns |= by_output(field.name, value)
        return columns

    def to_frame(self, backend: str = "pandas") -> Any:
        """The result as a dataframe.

        Parameters
        ----------
        backend : "pandas", "polars" or "pyarrow", default "pandas"
            The library, which must be installed.

        Returns
        -------
        dataframe
            With the same columns as `columns`.

        Examples
        --------
        >>> len(forest.predict_table(X_new).to_frame())
        200
        """
        columns = self.columns()
        if basis := getattr(self, "basis", None):
            columns["basis"] = np.full(len(self), basis)
        text_as_lists = {name: c.tolist() if c.dtype.kind in "OU" else c for name, c in columns.items()}
        return nw.from_dict(text_as_lists, backend=backend).to_native()  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(next(iter(self.columns().values())))

    def __repr__(self) -> str:
        return "\n".join(filter(None, [text_table(self._shown(), self._rows_shown), wrapped(self._note())]))

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def _blocks(self) -> Iterable[str | Columns]:
        return abridged(self._shown(), self._rows_shown), self._note()

    def _shown(self) -> dict[str, np.ndarray]:
        return self.columns()

    def _note(self) -> str:
        return ""


@documented
class Prose(ABC):
    @abstractmethod
    def _blocks(self) -> Iterable[str | Columns]:
        """Paragraphs and tables. A line that starts with "- " is an item of a list."""

    def text(self) -> str:
        """As it prints, but with no line broken.

        Returns
        -------
        str
            Paragraphs.

        Examples
        --------
        >>> told = forest.diagnose()
        >>> told.verdict[0] in told.text()
        True
        """
        blocks = (
            each if isinstance(each, str) else indent(text_table(each, _MOST_ROWS), "  ") for each in self._blocks()
        )
        return "\n\n".join(filter(None, blocks))

    def __repr__(self) -> str:
        return wrapped(self.text())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise print a dict's own items.


def abridged(columns: Columns, most: int) -> Columns:
    """Past `most` rows, the middle is left out."""
    if len(next(iter(columns.values()))) <= most:
        return columns
    return {name: np.array([*own[: most // 2], "...", *own[-(most // 2) :]], object) for name, own in columns.items()}


def text_table(columns: Columns, most: int = _SHOWN_ROWS) -> str:
    """Aligned columns."""
    cells = [[cell_text(name), *map(cell_text, values)] for name, values in abridged(columns, most).items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return "\n".join("  ".join(line).rstrip() for line in zip(*aligned, strict=True))


def by_output(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """One column or, with a second axis, the columns `name_0`, `name_1`, ..."""
    return {name: values} if values.ndim == 1 else {f"{name}_{k}": column for k, column in enumerate(values.T)}


def one_output(values: Any, output: int) -> Any:
    """Of an array with an entry for each query, and perhaps an axis for the outputs."""
    return np.reshape(values, (len(values), -1))[:, output]
