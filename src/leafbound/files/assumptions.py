"""The assumptions file: a user's statements of smoothness, noise and domain, in TOML."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from leafbound.features.encoding import Kind
from leafbound.files.atomic import StrPath
from leafbound.files.ranges import describe_range, extremes, spell
from leafbound.theory.statements import Holder, Noise

_BLANK = "?"
_STEPS = {"number": "per unit", "date": "per day", "boolean": "between its values", "category": "between two levels"}

_HEADING = """\
# Assumptions about {target}, for `leafbound fit --assumptions`.
# Replace every "?" with a number that your knowledge of the subject supports.
# Certified figures are true only if these statements are. No data prove them.
"""
_NOISE = """
[noise]
# The largest standard deviation of the target among rows with the same
# features, in the target's units.
max_sd = "?"  # the target runs from {span}
# "any", "subgaussian" or "gaussian". Each assumes more than the one before,
# and gives narrower intervals.
tails = "any"
"""
_OUTCOME = """
[outcome]
# The lowest and highest value that the target can take. The treatment must have
# been assigned at random, with the chances that --propensity gives.
bounds = ["?", "?"]  # the target runs from {span}
"""
# For each kind of model: the section beside the smoothness, its form, and what the smoothness is about.
_FORMS = {
    "regressor": ("noise", _NOISE, "the target's mean"),
    "classifier": (None, "", "a class's probability"),
    "causal": ("outcome", _OUTCOME, "the treatment's effect"),
}
_SMOOTHNESS = """
[smoothness]
# At 1, each constant below is a steepest slope. With an order between 0 and 1,
# it multiplies the feature's change raised to that power.
beta = 1

[smoothness.L]
# The most that {mean} can change, up or down, when one feature
# changes and the others do not. 0 states that the feature has no effect.
{constants}

[domain]
# Optional: the lowest and highest value that a feature can take. Those shown
# are the table's. A feature with missing values needs both, unless its L is 0.
{limits}
"""


def template(features: pa.Table, kinds: Mapping[str, Kind], target: str, y: pa.ChunkedArray, model: str) -> str:
    """A file to fill in. It states nothing by itself, and `read_assumptions` refuses it while a blank is left."""
    (_, form, mean), constants, limits = _FORMS[model], [], []
    for name, kind in kinds.items():
        key, column = _key(name), features[name]
        constants.append(f'{key} = "{_BLANK}"  # {_STEPS[kind]}; {describe_range(column)}')
        if kind in ("number", "date"):
            seen = ", ".join(spell(value, exactly=True) for value in extremes(column))
            limits.append(f'{key} = ["{_BLANK}", "{_BLANK}"]  # {seen}' if column.null_count else f"# {key} = [{seen}]")
    return (
        _HEADING.format(target=repr(target))
        + form.format(span=describe_range(y))
        + _SMOOTHNESS.format(
            mean=mean,
            constants="\n".join(constants),
            limits="\n".join(limits),
        )
    )


def read_assumptions(path: StrPath, model: str) -> dict[str, Any]:
    """The estimator's `smoothness`, `domain` and, if its kind has them, `noise` or `outcome_bounds`."""
    try:
        stated = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}. Write numbers like 0.5, and text in quotes.") from None
    if blanks := list(dict.fromkeys(_blanks(stated))):
        others = f", and {len(blanks) - 1:,} more" if len(blanks) > 1 else ""
        raise ValueError(f'{path} is not filled in. Replace the "{_BLANK}" of {blanks[0]}{others}, with a number.')
    needed = ["smoothness", *filter(None, [_FORMS[model][0]])]
    if absent := [section for section in needed if section not in stated]:
        raise ValueError(f"{path} has no [{absent[0]}] section. `leafbound assumptions` writes a file to fill in.")
    if extra := [section for section in stated if section not in (*needed, "domain")]:
        allowed = ", ".join(f"[{section}]" for section in needed)
        raise ValueError(f"{path} has {extra[0]!r}, but this method takes only {allowed} and [domain].")
    try:
        more: dict[str, Any] = {"noise": Noise.from_json(stated["noise"])} if "noise" in needed else {}
        if "outcome" in needed:
            more["outcome_bounds"] = _bounds(stated["outcome"])
        return {"smoothness": Holder.from_json(stated["smoothness"]), "domain": stated.get("domain") or None, **more}
    except (ValueError, TypeError) as error:
        raise ValueError(f"In {path}: {error}") from None


def _bounds(section: Any) -> tuple[float, ...]:
    if not isinstance(section, dict) or list(section) != ["bounds"]:
        raise ValueError("[outcome] takes one line, such as bounds = [0, 100].")
    return tuple(section["bounds"])


def _blanks(value: Any, keys: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(value, dict):
        for key, entry in value.items():
            yield from _blanks(entry, (*keys, key))
    elif value == _BLANK or (isinstance(value, list) and _BLANK in value):
        yield ".".join(map(_key, keys))


def _key(name: str) -> str:
    if name.isascii() and name.isidentifier():
        return name
    quoted = json.dumps(name, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in quoted)
