"""The top of the page: how good the model is, what limits it, what to do, and how far all that can be trusted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leafbound.plots.canvas import shorten
from leafbound.report.findings import Findings
from leafbound.report.spelling import counted, percent, quoted, rounded

_MOST_OUTPUTS = 12
# Below this R², the typical miss is within 1% of what guessing achieves.
_USELESS = 0.02


class Score(NamedTuple):
    figure: str
    meaning: str


class Share(NamedTuple):
    name: str
    share: float


@dataclass(frozen=True)
class Verdict:
    lead: str
    scores: list[Score]
    limits: list[str]
    shares: list[Share]
    advice: tuple[str, ...]
    trust: list[str]


def verdict(found: Findings) -> Verdict:
    if not found.model.y_variance.any():
        advice = ("Check that the right column was chosen as the one to predict.",)
        return Verdict(found.diagnosis.verdict[0], [], [], [], advice, _trust(found))
    describe = _of_classes if found.classes else _of_outputs if found.output_count > 1 else _of_one_output
    return Verdict(*describe(found), _limits(found), _shares(found), found.diagnosis.advice, _trust(found))


def particulars(found: Findings) -> list[str]:
    """What was fitted, and to what."""
    sample, source = found.sample, found.metadata.get("source")
    rows = counted(sample.size, "row" if sample.weight is None else "weighted row")
    return [
        *([shorten(source, 60)] if source else []),
        f"{rows} in {counted(sample.unit_count, 'group')}" if sample.grouped else rows,
        counted(sample.X.shape[1], "feature"),
        type(found.estimator).__name__,
    ]


def _of_one_output(found: Findings) -> tuple[str, list[Score]]:
    sample, score = found.sample, found.diagnosis.oob_score
    miss, spread = np.sqrt([found.diagnosis.oob_mse, found.model.y_variance[0]])
    misses = np.abs(found.model.out_of_bag[sample.origin] - sample.y)[:, 0]
    most = np.quantile(misses, 0.9, weights=sample.row_weights, method="inverted_cdf")
    lead = (
        f"On {found.units} that it has not seen, the model typically misses {_target(found)} by {rounded(miss)}. "
        f"Always guessing the average would miss by {rounded(spread)}"
        + (", so the model is of little or no use." if score < _USELESS else ".")
    )
    return lead, [
        Score(rounded(miss), "typical miss (root mean square error)"),
        Score(rounded(most), "nine misses in ten were no larger"),
        Score(percent(max(score, 0)), "of the variation is explained (R²)"),
    ]


def _of_outputs(found: Findings) -> tuple[str, list[Score]]:
    shown = found.outputs[:_MOST_OUTPUTS]
    mse = found.model.oob_mse[shown]
    explained = np.maximum(1 - mse / found.model.y_variance[shown], 0)
    ends = " to ".join(dict.fromkeys(map(percent, (explained.min(), explained.max()))))
    lead = (
        f"The model predicts {found.output_count:,} outputs. On {found.units} that it has not seen, it explains "
        f"{ends} of the variation in {'each' if len(shown) == found.output_count else 'those below'}."
    )
    return lead, [
        Score(rounded(miss), f"typical miss in {found.name(k)}, with {percent(share)} explained")
        for k, miss, share in zip(shown, np.sqrt(mse), explained, strict=True)
    ]


def _of_classes(found: Findings) -> tuple[str, list[Score]]:
    accuracy, commonest = found.estimator.oob_score_, float(found.sample.mean(found.sample.y).max())
    lead = (
        f"On {found.units} that it has not seen, the model picks the right class {percent(accuracy)} of the time. "
        f"Always picking the commonest class would be right {percent(commonest)} of the time."
    )
    return lead, [
        Score(percent(accuracy), f"right, among {found.output_count:,} classes"),
        Score(percent(commonest), "right without a model"),
        Score(percent(max(found.diagnosis.oob_score, 0)), "of the variation is explained by the probabilities"),
    ]


def _target(found: Findings) -> str:
    return quoted(target) if (target := found.metadata.get("target")) else "the response"


def _limits(found: Findings) -> list[str]:
    """The diagnosis, less its opening, which the lead replaces, and the statements, which stand under `_trust`."""
    sentences = found.diagnosis.verdict[1:]
    if not (model := found.certified):
        return list(sentences)
    if model.check.refuted:
        return ["That cannot be said until the statements agree with the data."]
    return [
        *(sentence for sentence in sentences if model.statements not in sentence and sentence != str(model.check)),
        "E[Y | x] is the true average of rows like a given one. The bias, or approximation, comes from averaging rows "
        "that differ. The standard deviation, or sampling error, comes from averaging too few.",
    ]


def _shares(found: Findings) -> list[Share]:
    """The parts of the squared error. Certified terms are upper limits, and are not parts of a whole."""
    diagnosis = found.diagnosis
    if found.certified or not diagnosis.noise:
        return []
    return [
        Share(name, getattr(diagnosis, name) / diagnosis.oob_mse) for name in ("noise", "approximation", "sampling")
    ]


def _trust(found: Findings) -> list[str]:
    if not (model := found.certified):
        unseen = "any row of its group" if found.sample.grouped else "it"
        return [
            f"Every figure here is estimated from the data. Each row was predicted by trees that had not seen "
            f"{unseen}, so the figures should carry over to new {found.units} from the same source. They say little "
            "about conditions that the table does not cover."
        ]
    opening = (
        "The model was given these statements."
        if model.check.refuted
        else "A figure marked certified is proved, provided that these statements by the model's author are true."
    )
    return [
        opening,
        f"Smoothness (L): {model.smoothness}",
        f"Noise (max_sd): {model.noise}",
        str(model.check),
        "All other figures, such as those in large type above, are estimated from the data.",
    ]
