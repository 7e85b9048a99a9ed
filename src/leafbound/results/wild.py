"""What the diagnosis says of the few rows that carry most of the error."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from leafbound.model import Model
from leafbound.results.findings import NAMED_ROWS, Finding, found


class WildRows(NamedTuple):
    """The rows, and the estimated fit without them: that of a second model, on the other rows, out of bag."""

    rows: tuple[int, ...]  # positions in the training table, from 0, the largest error first
    share: float  # of the squared error
    mse_without: float
    score_without: float  # R²


def wild_rows(model: Model) -> WildRows | None:
    if not (tamed := model.tamed):
        return None
    sample, second = model.sample, tamed.blend.plain.sample
    errors = sample.row_weights * (model.blend.residuals**2).sum(axis=1)
    rows = tamed.rows[np.argsort(-errors[tamed.rows], kind="stable")]
    weight = np.where(np.isin(np.arange(second.size), rows), 0, second.row_weights)
    mse = float(np.average(tamed.blend.residuals**2, axis=0, weights=weight).sum())
    variance = np.average((second.y - np.average(second.y, axis=0, weights=weight)) ** 2, axis=0, weights=weight).sum()
    score = float(1 - mse / variance) if variance > 0 else 1.0
    return WildRows(tuple(sample.origin[rows].tolist()), float(errors[rows].sum() / errors.sum()), mse, score)


def wild_findings(wild: WildRows, mse: float) -> tuple[Finding, Finding]:
    """What was found, and the step."""
    named = {"count": len(wild.rows), "rows": wild.rows[:NAMED_ROWS], "in_file": False}
    fit = {"share": wild.share, "mse": wild.mse_without, "score": wild.score_without}
    return found("wild", **named, **fit), found("check_rows", **named, gain=max(1 - wild.mse_without / mse, 0))


def renumbered(finding: Finding, numbers: Mapping[str, int]) -> Finding:
    """With the rows' numbers in their file, if `numbers` has them all. Its keys are positions, as JSON writes them."""
    if finding.kind not in ("wild", "check_rows") or any(str(row) not in numbers for row in finding.figures["rows"]):
        return finding
    rows = tuple(numbers[str(row)] for row in finding.figures["rows"])
    return found(finding.kind, **finding.figures | {"rows": rows, "in_file": True})
