"""The top of the page: how good the model is, what limits it, what to do, and how far all that can be trusted."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from leafbound.plots.canvas import shorten
from leafbound.report.spelling import percent, quoted, rounded
from leafbound.report.subject import Subject
from leafbound.spelling import counted
from leafbound.trees.sample import Sample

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


def verdict(subject: Subject) -> Verdict:
    if not subject.sample.y_variance.any():
        advice = ("Check that the right column was chosen as the one to predict.",)
        return Verdict(subject.diagnosis.verdict[0], [], [], [], advice, _trust(subject))
    describe = _of_classes if subject.classes else _of_outputs if subject.output_count > 1 else _of_one_output
    return Verdict(*describe(subject), _limits(subject), _shares(subject), subject.diagnosis.advice, _trust(subject))


def particulars(estimator: Any, sample: Sample, metadata: dict[str, Any]) -> list[str]:
    """What was fitted, and to what."""
    source = metadata.get("source")
    rows = counted(sample.size, "row" if sample.weight is None else "weighted row")
    return [
        *([shorten(source, 60)] if source else []),
        f"{rows} in {counted(sample.unit_count, 'group')}" if sample.grouped else rows,
        counted(estimator.n_features_in_, "feature"),
        type(estimator).__name__,
    ]


def _of_one_output(subject: Subject) -> tuple[str, list[Score]]:
    sample, score, deviance = subject.sample, subject.diagnosis.oob_score, subject.diagnosis.deviance
    miss, spread = np.sqrt([subject.diagnosis.oob_mse, subject.sample.y_variance[0]])
    later = subject.diagnosis.forward_mse
    misses = np.abs(subject.model.blend.residuals)[:, 0]
    most = np.quantile(misses, 0.9, weights=sample.row_weights, method="inverted_cdf")
    lead = (
        f"On {subject.units} that it has not seen, the model typically misses {_target(subject)} by {rounded(miss)}. "
        f"Always guessing the average would miss by {rounded(spread)}"
        + (", so the model is of little or no use." if score < _USELESS else ".")
    )
    return lead, [
        Score(rounded(miss), "typical miss (root mean square error)"),
        *([] if later is None else [Score(rounded(later**0.5), "typical miss on rows later than those learned from")]),
        Score(rounded(most), "nine misses in ten were no larger"),
        Score(percent(max(score, 0)), "of the variation is explained (R²)"),
        *([] if deviance is None else [Score(rounded(deviance), "mean Poisson deviance (lower is better)")]),
    ]


def _of_outputs(subject: Subject) -> tuple[str, list[Score]]:
    shown = subject.outputs[:_MOST_OUTPUTS]
    mse = subject.model.blend.oob_mse[shown]
    explained = np.maximum(1 - mse / subject.sample.y_variance[shown], 0)
    ends = " to ".join(dict.fromkeys(map(percent, (explained.min(), explained.max()))))
    lead = (
        f"The model predicts {subject.output_count:,} outputs. On {subject.units} that it has not seen, it explains "
        f"{ends} of the variation in {'each' if len(shown) == subject.output_count else 'those below'}."
    )
    return lead, [
        Score(rounded(miss), f"typical miss in {subject.name(k)}, with {percent(share)} explained")
        for k, miss, share in zip(shown, np.sqrt(mse), explained, strict=True)
    ]


def _of_classes(subject: Subject) -> tuple[str, list[Score]]:
    loss, area = subject.diagnosis.log_loss, subject.diagnosis.auc
    accuracy, commonest = subject.estimator.oob_score_, float(subject.sample.mean(subject.sample.y).max())
    lead = (
        f"On {subject.units} that it has not seen, the model picks the right class {percent(accuracy)} of the time. "
        f"Always picking the commonest class would be right {percent(commonest)} of the time."
    )
    return lead, [
        Score(percent(accuracy), f"right, among {subject.output_count:,} classes"),
        Score(percent(commonest), "right without a model"),
        Score(percent(max(subject.diagnosis.oob_score, 0)), "of the variation is explained by the probabilities"),
        Score(rounded(loss or 0), "log loss (lower is better)"),
        *([] if area is None else [Score(f"{area:.3f}", "AUC (0.5 is chance, and 1 is perfect)")]),
    ]


def _target(subject: Subject) -> str:
    name = quoted(target) if (target := subject.metadata.get("target")) else "the response"
    return f"the rate of {name}" if subject.model.estimand.is_rate else name


def _limits(subject: Subject) -> list[str]:
    """The diagnosis, less its opening, which the lead replaces, and the statements, which stand under `_trust`."""
    findings = subject.diagnosis.findings[1:]
    if not (check := subject.model.check):
        return list(map(str, findings))
    if check.refuted:
        return ["That cannot be said until the statements agree with the data."]
    return [
        *(str(finding) for finding in findings if finding.kind in ("wild", "certified_risk")),
        "E[Y | x] is the true average of rows like a given one. The bias, or approximation, comes from averaging rows "
        "that differ. The standard deviation, or sampling error, comes from averaging too few.",
    ]


def _shares(subject: Subject) -> list[Share]:
    """The parts of the squared error. Certified terms are upper limits, and are not parts of a whole."""
    diagnosis = subject.diagnosis
    if subject.model.check or not diagnosis.noise:
        return []
    return [
        Share(name, getattr(diagnosis, name) / diagnosis.oob_mse) for name in ("noise", "approximation", "sampling")
    ]


def _trust(subject: Subject) -> list[str]:
    if not (check := subject.model.check):
        unseen = "any row of its group" if subject.sample.grouped else "it"
        return [
            f"Every figure here is estimated from the data. Each row was predicted by a fit that had not seen "
            f"{unseen}, so the figures should carry over to new {subject.units} from the same source. They say little "
            "about conditions that the table does not cover."
        ]
    opening = (
        "The model was given these statements."
        if check.refuted
        else "A figure marked certified is proved, provided that these statements by the model's author are true."
    )
    return [
        opening,
        f"Smoothness (L): {check.smoothness}",
        f"Noise (max_sd): {check.noise}",
        str(check),
        "All other figures, such as those in large type above, are estimated from the data.",
    ]
