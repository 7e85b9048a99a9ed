"""A fitted model in a model file. Each reader checks all that the kernels will take on trust."""

from typing import Any

import numpy as np

from leafbound.features.schema import Schema
from leafbound.files.archive import Reader, Writer, require
from leafbound.files.saved_forest import ForestFormat
from leafbound.files.saved_values import decode_value, encode_value
from leafbound.inference.blend import BlendedModel
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.chains import Chain
from leafbound.inference.curve import RiskCurve
from leafbound.inference.local_linear import LocalSlopes
from leafbound.inference.model import Model
from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.limits import check_limit
from leafbound.theory.arguments import finite, positive, whole
from leafbound.theory.statements import Holder, Modulus, Noise
from leafbound.trees.geometry import PARTITIONS
from leafbound.trees.grower import Plan
from leafbound.trees.honesty import Honesty
from leafbound.trees.sample import Sample

Record = dict[str, Any]

_HONESTY = {"swapped": Honesty.SWAPPED, "single": Honesty.SINGLE, "unsplit": Honesty.UNSPLIT}
# Fitting keeps y and the weights within this factor of 1, so that their squares fit in a float.
_SCALE = 1e100


def write_model(file: Writer, model: Model) -> Record:
    """Write the arrays, and return the header's part."""
    forests = ForestFormat(model.sample)
    forests.write(file, "forest", model.forest)
    return {
        "schema": model.schema.to_json(),
        "seed": model.seed,
        "sample": _write_sample(file, model.sample),
        "plan": _write_plan(file, model.plan),
        "curve": model.measured_curve and _write_curve(file, model.measured_curve),
        "statements": encode_value([model.smoothness, model.noise]) if isinstance(model, CertifiedModel) else None,
        "blend": _write_blend(file, forests, model) if isinstance(model, BlendedModel) else None,
    }


def read_model(file: Reader) -> Model:
    header = file.header
    schema = Schema.from_json(header["schema"])
    certified = header["statements"] is not None
    smoothness, noise = decode_value(header["statements"]) if certified else (None, None)
    require(not certified or (isinstance(smoothness, Holder) and isinstance(noise, Noise)), "a statement is missing")
    sample = _read_sample(file, header["sample"], schema.level_counts)
    plan = _read_plan(file, header["plan"], sample, smoothness.resolve(schema.names) if smoothness else None)
    forests = ForestFormat(sample)
    require(type(header["seed"]) is int and header["seed"] >= 0, "the seed is not a whole number")
    parts: Record = {
        "schema": schema,
        "sample": sample,
        "forest": forests.read(file, "forest", plan.honesty),
        "plan": plan,
        "seed": header["seed"],
        "measured_curve": None if header["curve"] is None else _read_curve(file, header["curve"], sample),
    }
    if header["blend"] is not None:
        require(plan.honesty is Honesty.SWAPPED and sample.y.shape[1] == 1, "this forest cannot be part of a blend")
        return BlendedModel(**parts, **_read_blend(file, header["blend"], forests))
    return CertifiedModel(**parts, smoothness=smoothness, noise=noise) if smoothness and noise else Model(**parts)


def _write_sample(file: Writer, sample: Sample) -> Record:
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
    }


def _read_sample(file: Reader, record: Record, level_counts: Ints) -> Sample:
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
    weight = file.vector("sample/weight", rows) if _flag(record, "weighted") else None
    require(weight is None or (weight.min() >= 1 / _SCALE and weight.max() == 1), "a weight is out of range")
    sizes = file.integers("sample/unit_sizes", below=rows)
    require(len(sizes) >= 2 and sizes.all() and sizes.sum() == rows, "the units do not divide the rows")
    origin = file.integers("sample/origin", rows, below=rows + weightless_rows)
    require(np.bincount(origin).max() == 1, "two rows have one place in the table")
    unit_bounds = np.concatenate([[0], np.cumsum(sizes)])
    return Sample(
        X=X,
        y=y,
        weight=weight,
        unit_bounds=unit_bounds,
        origin=origin,
        weightless=weightless,
        level_counts=level_counts,
    )


def _check_cells(X: Floats, level_counts: Ints, unseen: bool) -> None:
    require(not np.isinf(X).any(), "a feature is infinite")
    codes, limits = X[:, level_counts > 0], level_counts[level_counts > 0] + unseen
    require(((codes >= 0) & (codes < limits) & (codes == np.floor(codes))).all(), "a category code has no level")


def _write_plan(file: Writer, plan: Plan) -> Record:
    if plan.cell_sides is not None:
        file.floats("plan/cell_sides", plan.cell_sides)
    if plan.domain is not None:
        file.floats("plan/domain", plan.domain)
    return {
        "occupancy": int(plan.occupancy),
        "share": float(plan.share),
        "feature_share": float(plan.feature_share),
        "honesty": next(name for name, honesty in _HONESTY.items() if honesty is plan.honesty),
        "standardise": bool(plan.standardise),
        "partition": plan.partition,
        "shift": bool(plan.shift),
        "max_diameter": plan.max_diameter,
        "has_cell_sides": plan.cell_sides is not None,
        "has_domain": plan.domain is not None,
    }


def _read_plan(file: Reader, record: Record, sample: Sample, modulus: Modulus | None) -> Plan:
    features = len(sample.level_counts)
    plan = Plan(
        occupancy=whole("occupancy", record["occupancy"]),
        share=positive("share", record["share"]),
        feature_share=positive("feature_share", record["feature_share"]),
        honesty=_HONESTY[record["honesty"]],
        standardise=_flag(record, "standardise"),
        partition=record["partition"],
        cell_sides=file.vector("plan/cell_sides", features) if _flag(record, "has_cell_sides") else None,
        shift=_flag(record, "shift"),
        max_diameter=None if record["max_diameter"] is None else positive("max_diameter", record["max_diameter"]),
        domain=file.matrix("plan/domain", 2, features) if _flag(record, "has_domain") else None,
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


def _write_blend(file: Writer, forests: ForestFormat, model: BlendedModel) -> Record:
    if model.slopes:
        forests.write(file, "slopes", model.slopes.forest)
        file.integers("slopes/features", model.slopes.features)
    for number, chain in enumerate(model.chains):
        forests.write_splits(file, f"chain{number}", chain.forest)
        file.floats(f"chain{number}/steps", chain.steps)
        file.floats(f"chain{number}/mass", chain.mass)
    return {
        "shares": model.shares.tolist(),
        "ridge": float(model.slopes.ridge) if model.slopes else None,
        "chain_bases": [float(chain.base) for chain in model.chains],
    }


def _read_blend(file: Reader, record: Record, forests: ForestFormat) -> Record:
    shares = np.array([finite("a share", share) for share in record["shares"]])
    require(len(shares) == 3 and shares.min() >= 0 and np.isclose(shares.sum(), 1), "the shares do not sum to one")
    slopes = None if record["ridge"] is None else _read_slopes(file, record["ridge"], forests)
    chains = tuple(_read_chain(file, f"chain{k}", base, forests) for k, base in enumerate(record["chain_bases"]))
    require(bool(shares[1]) == bool(slopes) and bool(shares[2]) == bool(chains), "the shares do not match the parts")
    # A training row's variance is taken between the chains other than its own.
    require(not chains or 3 <= len(chains) <= forests.sample.unit_count, "the number of chains is out of range")
    return {"slopes": slopes, "chains": chains, "shares": shares}


def _read_slopes(file: Reader, ridge: Any, forests: ForestFormat) -> LocalSlopes:
    level_counts = forests.sample.level_counts
    features = file.integers("slopes/features", below=len(level_counts))
    require(len(set(features)) == len(features) and not level_counts[features].any(), "a slope has a wrong feature")
    forest = forests.read(file, "slopes", Honesty.SWAPPED)
    return LocalSlopes(forest=forest, features=features, ridge=positive("ridge", ridge))


def _read_chain(file: Reader, name: str, base: Any, forests: ForestFormat) -> Chain:
    forest = forests.read_splits(file, name, Honesty.SWAPPED)
    steps, mass = (file.vector(f"{name}/{part}", int(forest.leaf_bounds[-1])) for part in ("steps", "mass"))
    require(np.isfinite([steps, mass]).all() and mass.min() >= 0, "a chain's leaf is out of range")
    return Chain(base=finite("a chain's base", base), forest=forest, steps=steps, mass=mass)


def _flag(record: Record, name: str) -> bool:
    require(isinstance(record[name], bool), f"{name} is not true or false")
    return bool(record[name])
