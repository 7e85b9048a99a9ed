"""Paragraphs and tables, as a notebook shows them. A user's words stay text."""

from collections.abc import Iterable, Mapping
from html import escape

from leafbound.spelling import figure, printable

# These classes stop Jupyter from typesetting what stands between two dollar signs.
_FRAME = '<div class="leafbound tex2jax_ignore mathjax_ignore">{}</div>'


class Sentence:
    """A result that a notebook shows as its `str`."""

    def _repr_html_(self) -> str:
        return as_html([str(self)])


def cell_text(value: object) -> str:
    return figure(value) if isinstance(value, float) else printable(str(value))


def as_html(blocks: Iterable[str | Mapping[str, Iterable[object]]]) -> str:
    return _FRAME.format("".join(_paragraphs(each) if isinstance(each, str) else _table(each) for each in blocks))


def _paragraphs(text: str) -> str:
    """Lines that start with "- " follow the others, as a list."""
    lines = [escape(printable(line)) for line in text.split("\n") if line]
    items = "".join(f"<li>{line[2:]}</li>" for line in lines if line.startswith("- "))
    return "".join(f"<p>{line}</p>" for line in lines if not line.startswith("- ")) + f"<ul>{items}</ul>" * bool(items)


def _table(columns: Mapping[str, Iterable[object]]) -> str:
    def row(tag: str, values: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell_text(value))}</{tag}>" for value in values) + "</tr>"

    body = "".join(row("td", values) for values in zip(*columns.values(), strict=True))
    return f"<table><thead>{row('th', columns)}</thead><tbody>{body}</tbody></table>"
