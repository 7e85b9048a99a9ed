"""The sentences of a diagnosis: how good a fit is, what limits it, and what to do next."""

from decimal import ROUND_CEILING, Context

import numpy as np

from leafbound.inference.blend import BlendedModel
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.fit import limited_by
from leafbound.inference.model import Model
from leafbound.inference.scales import CertifiedCurve
from leafbound.inference.tabular import figure
from leafbound.runtime.arrays import Floats

# Below this share of the error, nothing that a better fit removes would be noticed.
_NEGLIGIBLE = 0.05
# A projected gain in certified risk that is smaller than this may be the pilot's own noise.
_WORTH_A_REFIT = 0.15


def accuracy(model: Model, mse: float, score: float) -> str:
    if not model.y_variance.any():
        return "The response is constant, so every prediction is that constant."
    if not model.plan.standardise:  # Only class indicators share their units.
        error = f"has a Brier score of {figure(mse)} (out of bag, summed over the classes)"
    elif len(model.fits) > 1:
        error = f"has a mean squared error of {figure(mse)} (out of bag, summed over the outputs)"
    else:
        error = f"typically misses by {figure(mse**0.5)} (out-of-bag root mean square error)"
    explained = f"{score:.0%}" if 0.005 < score < 0.995 else "none" if score < 0.5 else "over 99%"
    return (
        f"On {_units(model)} that it has not seen, the model {error}, "
        f"and explains {explained} of the variance of the response."
    )


def estimated_limits(model: Model, noise: float, approximation: float, sampling: float) -> list[str]:
    mse, larger = noise + approximation + sampling, limited_by(approximation, sampling)
    sentences: list[str] = []
    if not model.y_variance.any():
        return sentences
    if not len(model.forest.splits):
        sentences.append("No tree made a split, so the plain forest predicts the mean response everywhere.")
    if noise:
        sentences.append(
            f"An estimated {noise / mse:.0%} of the squared error is noise that these features cannot explain, "
            f"{approximation / mse:.0%} is approximation (leaves too wide to follow the response), and "
            f"{sampling / mse:.0%} is sampling (too few rows behind each prediction)."
        )
        if approximation + sampling > _NEGLIGIBLE * mse:
            sentences.append(f"Of the part that can be removed, {larger} is the larger.")
    elif mse:
        sentences.append(
            "Approximation (leaves too wide to follow the response) and sampling (too few rows behind each "
            f"prediction) are estimated to be so large that any noise cannot be told from them; {larger} is the larger."
        )
    return sentences


def estimated_steps(model: Model, noise: float, approximation: float, sampling: float) -> list[str]:
    curve, used, steps = model.curve, model.plan.occupancy, []
    nearest = np.abs(np.log(curve.leaf_size / used)).argmin()
    loss = curve.mse[nearest] - curve.mse.min()
    was_chosen = model.measured_curve is not None or model.plan.partition != "cart"
    if not was_chosen and loss > 2 * curve.std_error[nearest]:
        steps.append(
            f"Set min_samples_leaf to {curve.best_leaf_size:,} instead of {used:,}, or leave it at 'auto': that "
            f"would lower the squared error by about {100 * loss / curve.mse[nearest]:.2g}%."
        )
    units, excess = _units(model), approximation + sampling
    if excess <= _NEGLIGIBLE * (excess + noise):
        return [*steps, f"Measure new features. The error is nearly all noise, so more {units} or tuning gain little."]
    if approximation > sampling and len(model.fits) == 1 and not isinstance(model, BlendedModel):
        steps.append("Try the boosted or the local linear forest. Both remove bias that a leaf's mean cannot.")
    if approximation > sampling:
        steps.append(f"Drop features that do not matter, or collect more {units}. Both let the leaves narrow.")
    else:
        steps.append(f"Collect more {units}, above all where the predictions are least sure.")
    if noise > excess:
        steps.append(f"Measure new features. Most of the error is noise, which more {units} cannot remove.")
    return steps


def certified_limits(model: CertifiedModel, rows: int, approximation: float, sampling: float) -> list[str]:
    """The terms are those of one output, as a mean over that many training rows."""
    if model.check.refuted:
        return [f"The model was given these statements: {model.statements}", str(model.check)]
    where = "the training rows" if rows == model.sample.size else f"{rows:,} random training rows"
    each = " for each output" if len(model.fits) > 1 else ""
    return [
        f"Over {where}, the root mean square error about E[Y | x]{each} is certified to be at most "
        f"{_root_up(approximation + sampling)}, from a bias of at most {_root_up(approximation)} and a standard "
        f"deviation of at most {_root_up(sampling)}; {limited_by(approximation, sampling)} is the larger term.",
        f"That assumes: {model.statements}",
        str(model.check),
    ]


def certified_steps(model: CertifiedModel, curve: CertifiedCurve, shares: Floats) -> list[str]:
    if model.check.refuted:
        return ["Raise L, max_sd or both until the data no longer refute them, and fit again."]
    steps, best, now = [], curve.risk.argmin(), curve.risk[curve.multiple == 1][0]
    if curve.risk[best] < (1 - _WORTH_A_REFIT) * now:
        steps.append(
            f"Use cells of {curve.multiple[best]:g} times the volume, or leave partition and min_samples_leaf at "
            f"'auto': the certified risk would fall by about {1 - curve.risk[best] / now:.0%}."
        )
    if model.plan.partition == "cart":
        steps.append("Leave partition at 'auto'. CART spends half the rows on splits, which a certificate cannot use.")
    modulus = model.smoothness.resolve(model.schema.names)
    if len(shares) > 1 and shares.any():
        state = "a constant for each feature" if modulus.euclidean else "a smaller constant for it"
        steps.append(
            f"{model.schema.names[shares.argmax()]!r} accounts for {shares.max():.0%} of the worst bias. "
            f"State {state} if you can defend that; sensitivity() shows what L is worth."
        )
    rate = 2 / (2 + (1 / modulus.exponents[modulus.constants > 0]).sum())
    steps.append(
        f"Collect more {_units(model)}. At the best rate, twice as many lower the certified risk by {1 - 2**-rate:.0%}."
    )
    return steps


def _root_up(square: float) -> str:
    """A limit stays a limit only if it is rounded up."""
    return figure(float(Context(prec=4, rounding=ROUND_CEILING).create_decimal(square**0.5)))


def _units(model: Model) -> str:
    return "groups" if model.sample.grouped else "rows"
