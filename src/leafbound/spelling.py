"""Numbers, names and paragraphs, as a reader would write them."""

import textwrap
from collections.abc import Sequence

WIDEST = 96


def figure(value: float) -> str:
    """A number to four significant digits, without an exponent unless it is very large or small."""
    return f"{value:,.0f}" if 1e4 <= round(abs(value), 0) < 1e15 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], most: int = 12) -> str:
    """Quoted names for a message, cut short when there are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:60]) for name in names[:most]) + rest


def row_listing(rows: Sequence[int], most: int = 5) -> str:
    return "row" + "s" * (len(rows) > 1) + " " + ", ".join(map(str, rows[:most])) + ", ..." * (len(rows) > most)


def printable(text: str) -> str:
    """The text with its control characters spelled out, since a terminal would obey them."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def wrapped(text: str, width: int = WIDEST) -> str:
    """Sentences wrap between words. Indented lines are tables or flags to copy, and stay whole."""

    def wrap(line: str) -> str:
        indent = "  " if line.startswith("- ") else ""
        return textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)

    return "\n".join(line if line.startswith(" ") else wrap(line) for line in map(printable, text.split("\n")))
