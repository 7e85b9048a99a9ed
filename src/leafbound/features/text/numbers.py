"""Numbers as people write them: decimal commas, grouped digits, currency signs and units."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.text.cells import LETTERS, holds

_PLAINLY_POINT = re.compile(r"-?(\d+\.(\d\d?|\d{4,})|(0|\d{4,})\.\d+)")
_SPACE = r"[ \x{a0}\x{202f}]"
_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc}|USD|EUR|GBP|CHF)"
# Only these letters may touch the digits: 12kg is a quantity, but 12B and 2nd are labels.
_SYMBOL = r"\p{Sc}|%|°[CF]?|[kmcµ]?[gm][2²3³]?|m?[ls]|[hkM]|[kM]?(?:Pa|Wh?)|lbs?|oz|(?:sq)?ft|mi|mph|km/h|min"
_UNIT = rf"(?:{_SPACE}?(?:{_SYMBOL})|(?:{_SPACE}[{LETTERS}][{LETTERS}/²³.]*){{1,3}})"


def _digits(mark: str) -> str:
    """An unsigned number whose decimal mark is `mark`, with digits grouped by threes or in the Indian way."""
    group = rf"(?:[{',' if mark == '.' else '.'}'’]|{_SPACE})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
    return rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def _quantity(mark: str) -> str:
    sign, currency = "[-+−]?", rf"(?P<currency>{_CURRENCY}?){_SPACE}?"
    return rf"^(?P<sign>{sign}){currency}(?P<digits>{sign}{_digits(mark)})(?P<unit>{_UNIT}?)$"


_NUMBER_LIKE = rf"^[-+−(<>~≤≥ ]*{_CURRENCY}?{_SPACE}?[-−]?(?:{_digits('.')}|{_digits(',')}){_UNIT}?[-)*]?$"


def plain_numbers(text: pa.Array, mark: str = ".") -> pa.Array | None:
    """The numbers, if every cell is digits with at most a sign, a decimal mark and an exponent."""
    if mark == ",":
        if holds(text, "."):
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        text[:8].cast(pa.float64())  # A cast builds an error for every bad cell, so try a few first.
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def parse_quantities(text: pa.Array, mark: str) -> tuple[pa.Array, pa.Array]:
    """Each cell's number and its unit or currency. Both are null where the cell is no quantity."""
    parts = pc.extract_regex(text, _quantity(mark))
    sign, currency, digits, unit = parts.flatten()
    digits = pc.replace_substring(pc.binary_join_element_wise(sign, digits, ""), "−", "-")
    digits = pc.replace_substring(pc.replace_substring_regex(digits, rf"[^-+\deE{mark}]", ""), mark, ".")
    digits = pc.if_else(pc.match_substring_regex(digits, "^[-+]{2}"), None, digits)
    return digits.cast(pa.float64()), pc.utf8_trim_whitespace(pc.binary_join_element_wise(currency, unit, ""))


def looks_like_number(text: pa.Array) -> pa.Array:
    """True for a quantity, and for what is meant as one though it cannot be read, such as <0.5."""
    return pc.match_substring_regex(text, _NUMBER_LIKE)


def are_labels(levels: pa.Array) -> bool:
    """A few ranges such as <40 and >=40, or numbers with words that vary, such as 12 Main St and 1 Very poor."""
    units = (
        pc.replace_substring_regex(levels.filter(looks_like_number(levels)), f"^[^{LETTERS}]*", "").unique().to_pylist()
    )
    wordy = all(units) and any(len(unit) > 8 or " " in unit for unit in units)
    if wordy and len(units) > (1 if len(levels) <= 20 else 5):
        return True
    return len(levels) <= 10 and not pc.match_substring_regex(levels, r"^[<>≤≥]|\d ?[-–+]").false_count


def are_padded_codes(text: pa.Array) -> bool:
    """Digits with leading zeros, such as postcodes, name things and measure nothing. Some may have lost theirs."""
    if pc.ascii_is_decimal(text).false_count:
        return False
    lengths = pc.binary_length(text)
    return 2 < (pc.max(lengths.filter(pc.starts_with(text, "0"))).as_py() or 0) == pc.max(lengths).as_py()


def evident_mark(text: pa.Array) -> str | None:
    """The decimal mark under which more cells can be read: 1,5 and 1.234,5 tell, but 1.234 does not."""
    if not holds(text, ",") and any(_PLAINLY_POINT.fullmatch(cell or "") for cell in text[:20].to_pylist()):
        return "."  # Compiling the patterns below would be most of the cost of a wide table.
    for cells in (text[:200], text) if holds(text, ".,") else ():
        point, comma = (pc.match_substring_regex(cells, _quantity(mark)).true_count for mark in ".,")
        if point != comma:
            return "." if point > comma else ","
    return None


def are_doubtful(text: pa.Array) -> pa.Array:
    return pc.and_(pc.match_substring_regex(text, r"\d[.,]\d"), looks_like_number(text))


def possible_marks(text: pa.Array, is_usual: Callable[[np.ndarray], bool]) -> set[str]:
    """The decimal mark that the cells show; else the one that gives numbers of the usual size; else both."""
    if (mark := evident_mark(text)) or not (doubtful := are_doubtful(text)).true_count:
        return {mark or "."}
    return {mark for mark in ".," if is_usual(np.asarray(parse_quantities(text.filter(doubtful), mark)[0]))} or {*".,"}


def look_grouped(text: pa.Array) -> bool:
    """Whether 80.000 stands beside 950. With a decimal mark, they would be 80 and 950, or 80.000 and 950.000."""
    return all(pc.match_substring_regex(text, each).true_count for each in (r"[.,]\d\d0", r"^[^.,]*\d[^.,]*$"))


def roughly(text: pa.Array) -> np.ndarray:
    """The numbers, with NaN for any other cell. All are NaN in a column that is mostly words."""
    if (values := plain_numbers(text := pc.if_else(pc.equal(text, ""), None, text))) is not None:
        return np.asarray(values)
    if 2 * looks_like_number(head := text.drop_null()[:200]).true_count < len(head):
        return np.full(len(text), np.nan)
    return np.asarray(parse_quantities(text, evident_mark(text) or ".")[0])
