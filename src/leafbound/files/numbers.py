"""Numbers as people write them: decimal commas, grouped digits, currency signs and units."""

import pyarrow as pa
import pyarrow.compute as pc

_SPACE = r"[ \x{a0}\x{202f}]"
_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc}|USD|EUR|GBP|CHF)"
# Only these letters may touch the digits: 12kg is a quantity, but 12B and 2nd are labels.
_UNIT = rf"(?:{_SPACE}?(?:\p{{Sc}}|%|°[CF]?|[kmcµ]?[gm]|m?[ls]|[hkM]|[kM]?(?:Pa|Wh?))|{_SPACE}\pL[\pL/²³]{{0,7}})"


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


def evident_mark(text: pa.Array) -> str | None:
    """The decimal mark under which more cells can be read: 1,5 and 1.234,5 tell, but 1.234 does not."""
    point, comma = (pc.match_substring_regex(text, _quantity(mark)).true_count for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def holds(text: pa.Array, characters: str) -> bool:
    """Whether any cell has one of these ASCII characters. Searching the raw bytes beats any kernel."""
    content = raw_bytes(text).to_pybytes()
    return any(character in content for character in characters.encode())


def raw_bytes(text: pa.Array) -> pa.Buffer:
    """The cells of a string array, end to end."""
    _, offsets, content = text.buffers()
    bounds = memoryview(offsets).cast("i")
    return content[bounds[text.offset] : bounds[text.offset + len(text)]]
