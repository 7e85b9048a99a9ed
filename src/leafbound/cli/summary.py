"""What `fit` says about the table, the method and the diagnosis."""

from collections import Counter
from typing import Any

from leafbound.cli.methods import name_of
from leafbound.cli.terminal import aligned
from leafbound.cli.training import Training
from leafbound.files.ranges import describe_range
from leafbound.spelling import counted, listing

_MOST_COLUMNS = 40


def columns_as_text(data: Training) -> str:
    """Each feature's kind and range. In a wide table, those that are not numbers come first."""
    groups = f" in {counted(count, 'group')}" if (count := _group_count(data)) else ""
    weighted = f", weighted by {data.roles.weights!r}" if data.roles.weights else ""
    rate = f" for each unit of {data.roles.exposure!r}," if data.roles.exposure else ""
    job = f"Estimating the effect of {data.roles.treatment!r} on" if data.roles.treatment else "Predicting"
    heading = (
        f"{job} {data.roles.target!r}{rate} from {counted(len(data.kinds), 'feature')}, "
        f"on {counted(len(data.rows), 'row')}{groups}{weighted}:"
    )
    names = list(data.kinds)
    if len(names) > _MOST_COLUMNS:
        names.sort(key=lambda name: data.kinds[name] == "number")
    lines = [[name, data.kinds[name], describe_range(data.features[name])] for name in names[:_MOST_COLUMNS]]
    rest = Counter(data.kinds[name] for name in names[_MOST_COLUMNS:])
    lines += [[f"and {count:,} more", kind, ""] for kind, count in rest.items()]
    return f"{heading}\n{aligned(lines)}"


def method_as_text(model: Any, chosen: bool) -> str:
    if name_of(model) == "causal":
        control, *others = model.model_.study.treatment.arm_names or [None]
        dose = "The treatment is taken as a dose. If its numbers name arms, pass --control."
        return f"Fitted the causal forest. {f'It compares {listing(others)} with {control!r}.' if others else dose}"
    why = ", which had the lowest out-of-bag error" if chosen else ""
    blend = getattr(model, "blend_", {})
    parts = ", ".join(f"{share:.0%} {part.replace('_', ' ')}" for part, share in blend.items() if share)
    detail = f"Its prediction is {parts}." if blend else f"Its leaves hold {model.min_samples_leaf_:,} or more rows."
    title = "classifier" if (name := name_of(model)) == "classifier" else f"{name.replace('-', ' ')} forest"
    scale = (
        f" It was fitted on the {link} scale." if (link := getattr(model, "link_", "identity")) != "identity" else ""
    )
    return f"Fitted the {title}{why}. {detail}{scale}"


def as_record(data: Training, model: Any) -> dict[str, Any]:
    return {
        "method": name_of(model),
        "blend": getattr(model, "blend_", None),
        "link": getattr(model, "link_", None),
        "basis": model.basis_,
        "target": data.roles.target,
        "classes": getattr(model, "classes_", None),
        "weights": data.roles.weights,
        "exposure": data.roles.exposure,
        "treatment": data.roles.treatment,
        "arms": getattr(model, "arms_", None),
        "group_by": data.roles.groups,
        "rows": len(data.rows),
        "rows_without_target": data.rows_without_target,
        "groups": _group_count(data),
        "features": data.kinds,
        "left_out": data.left_out,
        "notes": data.notes,
    }


def _group_count(data: Training) -> int | None:
    return None if data.groups is None else int(data.groups.max()) + 1
