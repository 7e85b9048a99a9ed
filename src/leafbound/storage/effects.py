"""A causal model in a model file: its study, what its nuisance fits left of each row, and each effect's blend."""

from dataclasses import replace

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.effects.certified import check_trial, read_bounds
from leafbound.effects.comparison import EFFECT_PARTS, Comparison, EffectModel, Residuals, with_response
from leafbound.effects.model import CausalModel
from leafbound.effects.nuisances import Propensity
from leafbound.effects.study import Study, check_study
from leafbound.estimands.effect import Effect
from leafbound.features.treatments import Treatment
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Record
from leafbound.learners.tuning.domain import stated_limits
from leafbound.learners.tuning.settings import read_settings
from leafbound.storage.fitted import read_blend, read_row_weights, read_sample, write_blend, write_sample
from leafbound.storage.schemas import read_schema, write_schema
from leafbound.storage.values import decode_value, decode_values, encode_value, encode_values
from leafbound.theory.arguments import at_least, flag, positive


def write_causal(file: Writer, model: CausalModel) -> Record:
    """Write the arrays, and return the header's part."""
    study, (mean, overlap, trimmed) = model.study, model.propensity
    file.floats("propensity/mean", mean.ravel())
    file.floats("propensity/overlap", overlap.ravel())
    file.integers("propensity/trimmed", trimmed)
    return {
        "schema": write_schema(study.schema),
        "seed": model.seed,
        "sample": write_sample(file, study.sample),
        "treatment": _write_treatment(file, "treatment", study.treatment),
        "instrument": study.instrument and _write_treatment(file, "instrument", study.instrument),
        "known": study.known is not None,
        "bounds": model.bounds,
        "comparisons": [_write_comparison(file.within(f"effect{k}"), each) for k, each in enumerate(model.comparisons)],
    }


def read_causal(file: Reader, header: Record) -> CausalModel:
    schema = read_schema(header["schema"])
    sample = read_sample(file, header["sample"], schema.level_counts)
    require(sample.y.shape[1] == 1 and type(header["seed"]) is int and header["seed"] >= 0, "the study is misshapen")
    treatment = _read_treatment(file, "treatment", header["treatment"], sample.size)
    instrument = header["instrument"] and _read_treatment(file, "instrument", header["instrument"], sample.size)
    arms = len((instrument or treatment).arms)
    mean, overlap = (file.finite(f"propensity/{name}", sample.size, arms or 1) for name in ("mean", "overlap"))
    require(not arms or mean.min() > 0, "a propensity is out of range")
    check_study(study := Study(schema, sample, treatment, instrument, mean if flag("known", header["known"]) else None))
    records, trimmed = header["comparisons"], file.integers("propensity/trimmed", sample.size, below=2) > 0
    require(len(records) == len(study.compared), "the comparisons do not match the arms")
    comparisons = [
        _read_comparison(file.within(f"effect{k}"), each, study, header["seed"]) for k, each in enumerate(records)
    ]
    for each in comparisons:
        bounds = read_bounds(header["bounds"], each.model.settings.smoothness)
    if bounds:
        check_trial(study, bounds)
    return CausalModel(study, Propensity(mean, overlap, trimmed), comparisons, bounds)


def _write_treatment(file: Writer, name: str, treatment: Treatment) -> Record:
    file.floats(name, treatment.values)
    return {"name": treatment.name, "arms": encode_value(treatment.arms)}


def _read_treatment(file: Reader, name: str, record: Record, rows: int) -> Treatment:
    own = Treatment(record["name"], decode_value(record["arms"]), file.finite(name, rows))
    require(isinstance(own.name, str | None) and own.arms.ndim == 1 and len(own.arms) != 1, f"the {name} is misshapen")
    require(own.is_dose or np.isin(own.values, np.arange(len(own.arms))).all(), f"a row of the {name} has no arm")
    return own


def _write_comparison(file: Writer, comparison: Comparison) -> Record:
    model = comparison.model
    file.integers("rows", np.isin(np.arange(comparison.sample.size), comparison.rows, kind="table"))
    file.floats("response", model.sample.y.ravel())
    file.floats("weight", model.sample.row_weights)
    for name, values in comparison.residuals._asdict().items():
        file.floats(f"residuals/{name}", values)
    reach = float(model.blend.range.upper[0])
    return {
        "settings": encode_values(vars(model.settings)),
        "weighted": model.sample.weight is not None,
        "reach": reach if np.isfinite(reach) else None,
        "leftover": comparison.leftover,
        **write_blend(file, model.blend),
    }


def _read_comparison(file: Reader, record: Record, study: Study, seed: int) -> Comparison:
    schema, size = study.schema, study.sample.size
    rows = np.flatnonzero(file.integers("rows", size, below=2))
    require(len(np.unique(study.sample.unit[rows])) >= 2, "a comparison has too few rows")
    weight = read_row_weights(file, "weight", len(rows)) if flag("weighted", record["weighted"]) else None
    sample = with_response(study.sample, rows, file.finite("response", len(rows)), weight)
    settings = read_settings(decode_values(record["settings"]), len(schema.features), Effect)
    modulus = settings.smoothness.resolve(schema.names) if settings.smoothness else None
    estimand = Effect(sample, np.inf if record["reach"] is None else positive("reach", record["reach"]))
    blend = read_blend(file, record, estimand, [PlainForest] if modulus else EFFECT_PARTS, modulus)
    if modulus:
        require(blend.plain.plan.domain is not None, "this model cannot be certified")
        stated_limits(schema, settings.domain)
    model = EffectModel(schema, replace(settings, n_estimators=blend.plain.forest.tree_count), seed, blend)
    residuals = Residuals(*(file.finite(f"residuals/{name}", size) for name in Residuals._fields))
    return Comparison(study.sample, rows, residuals, model, at_least("leftover", record["leftover"], 0))
