"""A fitted model in a model file. Each reader checks all that the kernels will take on trust."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.estimands.estimand import Estimand
from leafbound.estimands.mean import Mean, Rate
from leafbound.learners.blend import PARTS, Blend
from leafbound.learners.forest import Growth, PlainForest
from leafbound.learners.links import Link
from leafbound.learners.part import Part, Record
from leafbound.learners.rivals import RIVALS
from leafbound.learners.tuning.curve import RiskCurve
from leafbound.learners.tuning.domain import stated_limits
from leafbound.learners.tuning.settings import read_settings
from leafbound.model import Model, OutsideView
from leafbound.runtime.arrays import Floats, Ints, bounds_of
from leafbound.runtime.limits import check_limit
from leafbound.storage.parts import read_parts, write_parts
from leafbound.storage.recalibrations import read_recalibration, write_recalibration
from leafbound.storage.schemas import read_schema, write_schema
from leafbound.storage.times import read_forward, read_timeline, write_forward, write_timeline
from leafbound.storage.values import decode_values, encode_values
from leafbound.theory.arguments import flag, positive, whole
from leafbound.theory.statements import Modulus
from leafbound.trees.geometry import PARTITIONS
from leafbound.trees.grower import Plan
from leafbound.trees.honesty import Honesty
from leafbound.trees.sample import Sample
from leafbound.uncertainty.risk import Fall
from leafbound.uncertainty.wild import Tamed

_PLAN_VALUES: dict[str, Callable[[str, Any], Any]] = {
    "occupancy": whole,
    "share": positive,
    "feature_share": positive,
    "standardise": flag,
    "partition": lambda _, name: name,
    "shift": flag,
    "max_diameter": lambda name, value: None if value is None else positive(name, value),
}
# Fitting keeps y and the weights within this factor of 1, so that their squares fit in a float.
_SCALE = 1e100


def write_model(file: Writer, model: Model) -> Record:
    """Write the arrays, and return the header's part."""
    forests = ForestFormat(model.sample)
    forests.write(file, "forest", model.forest)
    return {
        "schema": write_schema(model.schema),
        "seed": model.seed,
        "sample": write_sample(file, model.sample),
        "plan": _write_plan(file, model.plan),
        "curve": model.measured_curve and _write_curve(file, model.measured_curve),
        "link": model.blend.link.name.lower(),
        "rate": model.estimand.is_rate,
        "settings": encode_values(vars(model.settings)),
        "parts": write_parts(file, forests, model.blend),
        "outside": _write_outside(file, forests, model),
        "timeline": model.timeline and write_timeline(file, model.timeline),
        "tamed": model.outside.tamed and _write_tamed(file.within("tamed"), model.outside.tamed),
        "recalibration": model.recalibration and write_recalibration(file, model.recalibration),
    }


def read_model(file: Reader, header: Record, estimand: type[Estimand], kinds: Sequence[type[Part]]) -> Model:
    """A model of this estimand, with parts of these kinds."""
    schema = read_schema(header["schema"])
    settings = read_settings(decode_values(header["settings"]), len(schema.features), estimand)
    sample = read_sample(file, header["sample"], schema.level_counts)
    plan = _read_plan(
        file, header["plan"], sample, settings.smoothness.resolve(schema.names) if settings.smoothness else None
    )
    if settings.smoothness:
        require(len(kinds) == 1 and plan.domain is not None, "this model cannot be certified")
        stated_limits(schema, settings.domain)
    require(type(header["seed"]) is int and header["seed"] >= 0, "the seed is not a whole number")
    forests = ForestFormat(sample)
    if flag("rate", header["rate"]):
        require(estimand is Mean, "classes have no rate")
        estimand = Rate
    curve = None if header["curve"] is None else _read_curve(file, header["curve"], sample)
    plain = PlainForest(estimand(sample), Growth(forests.read(file, "forest", plan.honesty), plan, curve))
    shares = read_parts(file, forests, header["parts"], plain, kinds)
    blend = Blend(plain, shares, kinds, Link[header["link"].upper()])
    settings = replace(settings, n_estimators=plain.forest.tree_count)
    outside = _read_outside(file, forests, header["outside"], blend)
    timeline = None if header["timeline"] is None else read_timeline(file, header["timeline"], sample)
    require(bool(timeline) == bool(outside.forward), "the timeline and the forward check do not match")
    if record := header.get("tamed"):
        outside.tamed = _read_tamed(file.within("tamed"), record, blend)
    new = read_recalibration(file, record, sample.y.shape[1]) if (record := header.get("recalibration")) else None
    return Model(schema, settings, header["seed"], blend, outside, timeline, new)


def _write_outside(file: Writer, forests: ForestFormat, model: Model) -> Record:
    best, fall, forward = model.outside.best, model.outside.fall, model.outside.forward
    return {
        "best": best and write_parts(file, forests, best, list(model.blend.shares)),
        "fall": fall and np.array(fall).tolist(),
        "forward": write_forward(forward),
    }


def _read_outside(file: Reader, forests: ForestFormat, record: Record, blend: Blend) -> OutsideView:
    outside, plain = OutsideView(), blend.plain
    if record["best"] is not None:
        outside.best = Blend(plain, read_parts(file, forests, record["best"], plain, RIVALS, [*blend.shares]), PARTS)
    if record["fall"] is not None:
        fall = np.array(record["fall"], float).reshape(2, plain.sample.y.shape[1])
        require(np.isfinite(fall).all() and fall.min() >= 0, "the fall in error is out of range")
        outside.fall = Fall(*fall)
    outside.forward = read_forward(record["forward"], plain.sample.y.shape[1])
    return outside


def write_blend(file: Writer, blend: Blend) -> Record:
    """One beside a file's main model, with its own plain forest. Its sample is left to the caller."""
    plain, forests = blend.plain, ForestFormat(blend.plain.sample)
    forests.write(file, "forest", plain.forest)
    plan, link = _write_plan(file, plain.plan), blend.link.name.lower()
    return {"plan": plan, "link": link, "parts": write_parts(file, forests, blend)}


def read_blend(
    file: Reader, record: Record, estimand: Estimand, kinds: Sequence[type[Part]], modulus: Modulus | None
) -> Blend:
    forests, plan = ForestFormat(estimand.sample), _read_plan(file, record["plan"], estimand.sample, modulus)
    plain = PlainForest(estimand, Growth(forests.read(file, "forest", plan.honesty), plan, None))
    return Blend(plain, read_parts(file, forests, record["parts"], plain, kinds), kinds, Link[record["link"].upper()])


def _write_tamed(file: Writer, tamed: Tamed) -> Record:
    """Its rows are the model's leading ones, so only the tamed responses are new."""
    sample = tamed.blend.plain.sample
    file.integers("rows", tamed.rows)
    file.floats("y", sample.y[tamed.rows[tamed.rows < sample.size]].ravel())
    return {"rows": sample.size, **write_blend(file, tamed.blend), "forward": write_forward(tamed.forward)}


def _read_tamed(file: Reader, record: Record, blend: Blend) -> Tamed:
    rows, size = file.integers("rows", below=blend.plain.sample.size), whole("rows", record["rows"])
    sample = blend.plain.sample.head(size, 2)
    y, changed = sample.y.copy(), rows[rows < size]
    require(sample.size == size and 0 < len(rows) < size and (np.diff(rows) > 0).all(), "the tamed rows are wrong")
    y[changed] = file.finite("y", len(changed), y.shape[1])
    require(np.abs(y).max() <= _SCALE, "a response is out of range")
    estimand = type(blend.plain.estimand)(replace(sample, y=y))
    own = read_blend(file, record, estimand, blend.kinds, blend.plain.plan.modulus)
    return Tamed(rows, own, read_forward(record["forward"], y.shape[1]))


def write_sample(file: Writer, sample: Sample) -> Record:
    file.floats("sample/X", sample.X)
    file.floats("sample/y", sample.y)
    file.floats("sample/weightless", sample.weightless)
    if sample.weight is not None:
        file.floats("sample/weight", sample.weight)
    file.integers("sample/unit_sizes", np.diff(sample.unit_bounds))
    file.integers("sample/origin", sample.origin)
    return {
        "rows": sample.size,
        "weightless_rows": len(sample.weightless),
        "outputs": sample.y.shape[1],
        "weighted": sample.weight is not None,
        "repeats": sample.has_repeats,
    }


def read_sample(file: Reader, record: Record, level_counts: Ints) -> Sample:
    rows, outputs = whole("rows", record["rows"]), whole("outputs", record["outputs"])
    weightless_rows = whole("weightless_rows", record["weightless_rows"], smallest=0)
    check_limit("rows", rows + weightless_rows)
    check_limit("outputs", outputs)
    X = file.matrix("sample/X", rows, len(level_counts))
    weightless = file.matrix("sample/weightless", weightless_rows, len(level_counts))
    _check_cells(X, level_counts, unseen=False)
    _check_cells(weightless, level_counts, unseen=True)
    y = file.matrix("sample/y", rows, outputs)
    require(np.abs(y).max() <= _SCALE, "a response is out of range")
    weight = read_row_weights(file, "sample/weight", rows) if flag("weighted", record["weighted"]) else None
    sizes = file.integers("sample/unit_sizes", below=rows)
    require(len(sizes) >= 2 and sizes.all() and sizes.sum() == rows, "the units do not divide the rows")
    origin = file.integers("sample/origin", rows, below=rows + weightless_rows)
    require(np.bincount(origin).max() == 1, "two rows have one place in the table")
    return Sample(X, y, weight, bounds_of(sizes), origin, weightless, level_counts, flag("repeats", record["repeats"]))


def read_row_weights(file: Reader, name: str, rows: int) -> Floats:
    weight = file.vector(name, rows)
    require(weight.min() >= 1 / _SCALE and weight.max() == 1, "a weight is out of range")
    return weight


def _check_cells(X: Floats, level_counts: Ints, unseen: bool) -> None:
    require(not np.isinf(X).any(), "a feature is infinite")
    codes, limits = X[:, level_counts > 0], level_counts[level_counts > 0] + unseen
    require(((codes >= 0) & (codes < limits) & (codes == np.floor(codes))).all(), "a category code has no level")


def _write_plan(file: Writer, plan: Plan) -> Record:
    record = {name: np.asarray(getattr(plan, name)).item() for name in _PLAN_VALUES}
    for name in ("cell_sides", "domain"):
        record[f"has_{name}"] = (values := getattr(plan, name)) is not None
        if values is not None:
            file.floats(f"plan/{name}", values)
    return record | {"honesty": plan.honesty.name.lower()}


def _read_plan(file: Reader, record: Record, sample: Sample, modulus: Modulus | None) -> Plan:
    features = len(sample.level_counts)
    plan = Plan(
        **{name: check(name, record[name]) for name, check in _PLAN_VALUES.items()},
        honesty=Honesty[record["honesty"].upper()],
        cell_sides=file.vector("plan/cell_sides", features) if record["has_cell_sides"] else None,
        domain=file.matrix("plan/domain", 2, features) if record["has_domain"] else None,
        modulus=modulus,
    )
    require(plan.occupancy <= sample.size and max(plan.share, plan.feature_share) <= 1, "the plan is out of range")
    require(plan.partition in PARTITIONS, "the partition is unknown")
    cart_honesty = Honesty.SWAPPED if modulus is None else Honesty.SINGLE
    honesty = cart_honesty if plan.partition == "cart" else Honesty.UNSPLIT
    require(plan.honesty is honesty, "the honesty does not suit the partition")
    sides, domain = plan.cell_sides, plan.domain
    require(plan.partition in ("cart", "median") if sides is None else sides.min() >= 0, "the cells have no size")
    if domain is not None:
        outside = (domain[0] > sample.X) | (domain[1] < sample.X)
        is_box = np.isfinite(domain).all() and (domain[0] <= domain[1]).all()
        require(is_box and not outside.any(), "the domain does not hold the training rows")
    return plan


def _write_curve(file: Writer, curve: RiskCurve) -> Record:
    file.integers("curve/leaf_size", curve.leaf_size)
    file.floats("curve/mse", curve.mse)
    file.floats("curve/std_error", curve.std_error)
    return {"points": len(curve.leaf_size)}


def _read_curve(file: Reader, record: Record, sample: Sample) -> RiskCurve:
    points = whole("points", record["points"])
    sizes = file.integers("curve/leaf_size", points, below=2 * sample.size)
    require((np.diff(sizes, prepend=0) > 0).all(), "the curve's leaf sizes do not rise")
    errors = np.array([file.vector("curve/mse", points), file.vector("curve/std_error", points)])
    require(np.isfinite(errors).all() and errors.min() >= 0, "the curve's errors are out of range")
    return RiskCurve(leaf_size=sizes, mse=errors[0], std_error=errors[1])
