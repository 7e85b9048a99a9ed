"""What a user can state about a table when the file does not settle it."""

import io
from dataclasses import dataclass


@dataclass(frozen=True)
class TableOptions:
    """Each field is the command-line flag of the same name. `None` leaves it to the file."""

    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8"
    header_row: int | None = None
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise ValueError(f"--separator must be one character such as ';', or 'tab', not {mark!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise ValueError(f"--date-format must be a pattern like %d/%m/%Y, not {self.date_format!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise ValueError(f"--header-row counts from 1, so it cannot be {self.header_row}.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise ValueError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None
