"""Numbers and features' values, as a reader would write them."""

import numpy as np

from leafbound.features.schema import Schema
from leafbound.plots.canvas import shorten
from leafbound.runtime.arrays import Floats
from leafbound.spelling import figure


def rounded(value: float) -> str:
    """Three significant digits."""
    return figure(float(f"{value:.3g}"))


def percent(share: float) -> str:
    """A share that is neither nothing nor all does not round to either."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def beside(value: float, error: float) -> str:
    """A value, down to the second digit of its error."""
    if not 1e-9 < error < 1e9:
        return figure(value)
    return f"{value:z,.{max(1 - int(np.floor(np.log10(error))), 0)}f}"


def quoted(name: object, width: int = 48) -> str:
    """A user's word, set off from the sentence around it."""
    return f"“{shorten(name, width)}”"


def feature_values(schema: Schema, j: int, codes: Floats) -> list[str]:
    """Entries of the matrix in the user's terms. Numbers have four digits, or more if they lie close together."""
    values, digits = schema.decode_values(j, codes), 4
    if values.dtype.kind == "f" and len(known := np.unique(values[~np.isnan(codes)])) > 1:
        digits = max(digits, 3 + int(np.log10(np.abs(known).max() / np.ptp(known))))
    pairs = zip(values, np.isnan(codes), strict=True)
    return ["(missing)" if missing or value is None else _spell(value, digits) for value, missing in pairs]


def _spell(value: object, digits: int) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value.astype("M8[s]"), "auto")).replace("T", " ")
    if isinstance(value, np.timedelta64):
        return str(value.astype("m8[ms]").item()).removesuffix(", 0:00:00")
    if isinstance(value, float):
        return figure(value) if digits == 4 else f"{value:,.{digits}g}"
    return str(value)
