"""Numbers and features' values, as a reader would write them."""

import numpy as np

from leafbound.features.schema import Schema
from leafbound.inference.tabular import figure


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def feature_value(schema: Schema, j: int, code: float) -> str:
    """An entry of the matrix, in the user's terms."""
    value = None if np.isnan(code) else schema.decode_values(j, [code])[0]
    if value is None:
        return "(missing)"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value.astype("M8[s]"), "auto")).replace("T", " ")
    if isinstance(value, np.timedelta64):
        return str(value.astype("m8[ms]").item()).removesuffix(", 0:00:00")
    return figure(value) if isinstance(value, float) else str(value)
