"""Cells of text: which stand for no value, and quick looks at their bytes."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

# Letters, roughly, for a pattern. Arrow compiles one at every call, and \pL would be most of the cost of a small table.
LETTERS = r"a-zA-Z\x{b5}\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
# The others can be levels of a category, but they cannot be measurements.
NO_MEASUREMENT = (*MISSING, "na", "n.a.", "NAN", "NaT", "None", "none", "-", "--", "–", "—", ".", "?")
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


def cleaned(cells: pa.Array, missing: Sequence[str] = ()) -> pa.Array:
    """Without the spaces around them, and null where they are among `missing`."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    if holds(text, '"'):  # Arrow keeps the quotes of a cell that has a space before them.
        text = pc.replace_substring_regex(text, '^"([^"]*)"$', r"\1")
    return pc.if_else(pc.is_in(text, pa.array(missing, pa.string())), None, text)


def parse_booleans(text: pa.Array) -> pa.Array:
    """Null where a cell is neither true nor false."""
    return pc.less(pc.index_in(pc.utf8_lower(text), pa.array(_TRUE + _FALSE)), len(_TRUE))


def has_na_code(levels: pa.Array) -> bool:
    """Beside EMEA or Europe, or among codes such as ZA, NA is North America or Namibia. Beside YES and NO it is not."""
    if not pc.equal(levels, "NA").true_count:
        return False
    if pc.match_substring_regex(levels, "(?i)^(EMEA|APAC|APJ|LATAM|Europe|Asia)$").true_count:
        return True
    pairs = pc.and_not(pc.equal(pc.binary_length(levels), 2), pc.is_in(levels, pa.array(["NA", "NO", "OK", "ON"])))
    return pairs.true_count > 0 and not pc.match_substring_regex(levels, "^([A-Z]{2,5})?$").false_count


def holds(text: pa.Array | pa.ChunkedArray, characters: str) -> bool:
    """Whether any cell has one of these ASCII characters. Searching the raw bytes beats any kernel."""
    contents = (raw_bytes(chunk).to_pybytes() for chunk in getattr(text, "chunks", [text]) if len(chunk))
    return any(character in content for content in contents for character in characters.encode())


def raw_bytes(text: pa.Array) -> pa.Buffer:
    """The cells of a string array, end to end."""
    _, offsets, content = text.buffers()
    bounds = memoryview(offsets).cast("i")
    return content[bounds[text.offset] : bounds[text.offset + len(text)]]
