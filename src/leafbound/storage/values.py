"""Parameters and class labels as JSON. What JSON lacks is an object with one key, which names its type."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from leafbound.archive.container import require
from leafbound.theory.statements import Holder, Noise
from leafbound.trees.partitions import Grid, Mondrian

# Each is saved as its constructor's arguments, in this order.
RECORDS = {
    "holder": (Holder, ("L", "beta")),
    "noise": (Noise, ("max_sd", "tails")),
    "grid": (Grid, ("cells", "shift")),
    "mondrian": (Mondrian, ("lifetime",)),
}
_DTYPE = re.compile(
    r"bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64(\[\d*[a-zA-Z]+\])?|str|bytes|object"
)
_UNSIZED = {"U": "str", "T": "str", "S": "bytes"}


def encode_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": [*_encode_cells(value), list(value.shape)]}
    if isinstance(value, np.generic):
        return {"scalar": _encode_cells(np.asarray(value))}
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if isinstance(value, list):
        return [encode_value(item) for item in value]
    for tag, (kind, arguments) in RECORDS.items():
        if isinstance(value, kind):
            return {tag: [encode_value(getattr(value, name)) for name in arguments]}
    if isinstance(value, dt.date | dt.timedelta):
        return _encode_time(value)
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if hasattr(value, "keys"):
        return {"dict": [encode_value(list(pair)) for pair in value.items()]}
    if isinstance(value, Iterable):
        return {"tuple": encode_value(list(value))}
    raise TypeError(f"A model file cannot hold {value!r}. Use numbers, text, dates, or lists and dicts of them.")


def decode_value(saved: Any) -> Any:
    if isinstance(saved, list):
        return [decode_value(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    ((tag, content),) = saved.items()
    if tag in RECORDS:
        return RECORDS[tag][0](*decode_value(content))
    return _DECODERS[tag](decode_value(content))


def encode_values(named: dict[str, Any]) -> dict[str, Any]:
    return {name: encode_value(value) for name, value in named.items()}


def decode_values(named: dict[str, Any]) -> dict[str, Any]:
    return {name: decode_value(value) for name, value in named.items()}


def _encode_time(value: Any) -> Any:
    # Python's own types hold neither pandas's nanoseconds nor its missing time.
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        return encode_value(value.to_numpy())
    if isinstance(value, dt.timedelta):
        return {"duration": [value.days, value.seconds, value.microseconds]}
    return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}


def _encode_cells(array: np.ndarray) -> list[Any]:
    if array.dtype.kind == "f" and array.dtype.itemsize > 8:
        array = array.astype(np.float64)
    cells = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return [_UNSIZED.get(array.dtype.kind, array.dtype.name), encode_value(cells.ravel().tolist())]


def _decode_cells(dtype: str, cells: list[Any], shape: Iterable[int] = ()) -> np.ndarray:
    require(_DTYPE.fullmatch(dtype), "an array is of an unknown type")
    return (np.fromiter(cells, object) if dtype == "object" else np.array(cells, dtype)).reshape(tuple(shape))


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "array": lambda parts: _decode_cells(*parts),
    "scalar": lambda parts: _decode_cells(*parts)[()],
    "float": float,
    "decimal": Decimal,
    "bytes": bytes.fromhex,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "duration": lambda parts: dt.timedelta(*parts),
    "dict": dict,
    "tuple": tuple,
}
