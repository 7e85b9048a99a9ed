"""A schema in a model's header."""

from dataclasses import asdict, fields, replace
from typing import Any

from leafbound.archive.container import require
from leafbound.features.calendar import CYCLES, Cycle
from leafbound.features.encoding import Feature
from leafbound.features.schema import Schema
from leafbound.runtime.limits import check_limit

# Format 1 has none of these fields of a feature.
_OPTIONAL = {"ordered": False, "unit": "", "scale": []}


def write_schema(schema: Schema) -> dict[str, Any]:
    return {
        "named": schema.named,
        "response": schema.response,
        "calendar": [list(column) for column in schema.calendar],
        "features": [
            asdict(each) | {"levels": list(each.levels), "scale": list(each.scale)} for each in schema.features
        ],
    }


def read_schema(record: Any) -> Schema:
    """Refuses whatever `write_schema` could not have written."""
    require(
        isinstance(record, dict) and set(record) - {"response", "calendar"} == {"named", "features"},
        "the schema's fields are wrong",
    )
    require(isinstance(record["features"], list) and record["features"], "the schema lists no features")
    check_limit("columns", len(record["features"]))
    require(isinstance(record["named"], bool), "'named' is not true or false")
    require(isinstance(record.get("response"), str | None), "the response's name is not text")
    schema = Schema(tuple(map(_read_feature, record["features"])), record["named"], record.get("response"))
    require(len(set(schema.names)) == len(schema.features), "two features share a name")
    calendar = tuple(Cycle(*each) for each in record.get("calendar", ()))
    is_dated = all(
        type(j) is type(day) is int and j in schema.dates and name in CYCLES and 0 <= day <= 366
        for j, name, day in calendar
    )
    require(is_dated, "a column of the calendar is not the cycle of a date")
    return replace(schema, calendar=calendar)


def _read_feature(record: Any) -> Feature:
    keys = [field.name for field in fields(Feature)]
    require(isinstance(record, dict) and {*record, *_OPTIONAL} == set(keys), "a feature's fields are wrong")
    name, kind, levels, origin, duration, ordered, unit, scale = ((_OPTIONAL | record)[key] for key in keys)
    require(isinstance(name, str), "a feature's name is not text")
    require(kind in ("number", "boolean", "date", "category"), f"{name!r} is of an unknown kind")
    require(type(origin) is int and origin.bit_length() < 1024, f"the origin of {name!r} is not an integer")
    require(kind == "number" or not origin, f"{name!r} cannot have an origin")
    require(duration is False or (duration is True and kind == "date"), f"{name!r} cannot be a duration")
    require(ordered is False or (ordered is True and kind == "category"), f"{name!r} cannot be ordered")
    require(isinstance(unit, str) and (kind == "number" or not unit), f"{name!r} has a wrong unit")
    require(isinstance(scale, list) and len(scale) in (0, 2), f"{name!r} has a wrong scale")
    require(all(type(power) is int and abs(power) < 400 for power in scale), f"{name!r} has a wrong scale")
    require(isinstance(levels, list) and bool(levels) == (kind == "category"), f"{name!r} has wrong levels")
    check_limit("levels", len(levels), f" in column {name!r}")
    texts = levels[:-1] if levels and levels[-1] is None else levels
    require(all(isinstance(level, str) for level in texts), f"a level of {name!r} is not text")
    distinct = list(dict.fromkeys(texts)) if ordered else sorted(set(texts))
    require(texts == distinct, f"the levels of {name!r} are not sorted and distinct")
    return Feature(name, kind, tuple(levels), origin, duration, ordered, unit, tuple(scale))
