"""Where the table lies in a sheet of text: its separator, its header and its column names."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from leafbound.spelling import listing

HEAD_ROWS = 200
UNNAMED = "unnamed_"
_NUMERIC = re.compile(r"[-+]?\d[\d.,/:-]*(e[-+]?\d+)?", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts most lines to one width. The comma loses ties: it is also a decimal mark."""

    def agreement(separator: str) -> int:
        rows = list(csv.reader(lines, delimiter=separator))
        width = _usual_width(rows)
        return sum(len(row) == width for row in rows) if width > 1 else 0

    best = max("\t;,|", key=agreement)
    return best if agreement(best) else ","


def find_header(rows: Rows, header_row: int | None, row_names: bool = False) -> tuple[int, list[str]]:
    """The header's row number, from 1, and a name for each column below it.

    With `row_names`, a header that is one cell short is R's, which has no cell above the row names.
    """
    if not any(map(_filled, rows)):
        raise ValueError("The table is empty.")
    header_row = header_row or _first_row_of_names(rows) + 1
    if header_row > len(rows) or not _filled(rows[header_row - 1]):
        raise ValueError(f"Row {header_row} is empty, so it cannot be the header. Check --header-row.")
    names = [unicodedata.normalize("NFC", name.strip()) for name in rows[header_row - 1]]
    body = [row for row in rows[header_row:] if _filled(row)]
    if body and all(len(row) == len(names) + 1 for row in body):
        if not any(row[-1].strip() for row in body):
            names.append("")
        elif row_names and len({row[0] for row in body}) == len(body):
            names.insert(0, "")
    while body and not names[-1] and len(names) > _usual_width(body):
        names.pop()
    return header_row, [name or f"{UNNAMED}{place}" for place, name in enumerate(names, 1)]


def locate(wanted: Iterable[str], names: Sequence[str], place: str) -> dict[str, list[int]]:
    """The positions of each wanted name. Failing an exact match, case and word spacing are ignored."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    wanted = dict.fromkeys(wanted)
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
        if name not in wanted:
            loose.setdefault(_fold(name), []).append(position)
    found = {name: exact.get(name) or loose.pop(_fold(name), []) for name in wanted}
    if absent := [name for name, positions in found.items() if not positions]:
        raise ValueError(
            f"{place} has no column {listing(absent)}. Its columns are {listing(names)}. "
            "If those are not the column names, set --header-row, --separator or --sheet."
        )
    return found


def _first_row_of_names(rows: Rows) -> int:
    """Pass over titles and comments, which are narrower than the table, and over a row of group names."""
    width = _usual_width(rows)
    filled = [_filled(row) for row in rows]
    widest = max(count for row, count in zip(rows, filled, strict=True) if len(row) == width)
    # The first column of a header may be blank, above row names.
    wide = [
        index
        for index, row in enumerate(rows)
        if filled[index] > widest / 2 or (filled[index] == 1 and len(row) == widest == 2 and not row[0])
    ]
    index, *below = [index for index in wide if len(rows[index]) >= width - 1]
    if below and filled[index] < min(filled[below[0]], widest):
        unnamed_beyond_first = filled[index] < widest - 1 or bool(rows[index][0].strip())
        next_is_names = not _numeric(rows[below[0]]) and all(_numeric(rows[i]) for i in below[1:])
        if unnamed_beyond_first and next_is_names and len(below) > 1:
            index = below[0]
    numbers = _numeric(rows[index])
    counted_off = numbers == [str(place) for place in range(len(numbers))] and len(numbers) > 1
    like_next_row = bool(below) and 0 < len(_numeric(rows[below[0]])) <= len(numbers)
    if (len(numbers) > filled[index] / 2 or like_next_row) and not counted_off:
        raise ValueError(
            f"Row {index + 1} holds values such as {numbers[0]!r} where column names should be. "
            f"Add a row of names, or pass --header-row {index + 1} if these are the names. "
            "If the cells were cut in the wrong places, set --separator."
        )
    return index


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if _filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _numeric(row: Sequence[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if _NUMERIC.fullmatch(cell)]


def _fold(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
