"""Those of the forests, the blend and the error models."""

from typing import NamedTuple

# CART. A refined cut must beat the sampled one by this many noise variances.
CLEARLY_BETTER = 4.0
# In a small node, chance gains drown real ones. So until a column has won a large node by this many of those
# margins, its gain there counts about three quarters: half a step of a float's exponent.
PROVEN, DOUBT = 4.0, 1 << 22
# Sorting k levels by their means fits about k degrees of freedom. Past this many levels, and below this
# F statistic, that alone would win a category splits that it does not deserve.
FEW_LEVELS, CLEAR_EFFECT = 8, 4.0

# The share of its rows that a tree draws, which leaves enough out of bag to judge it. Once leaves are as
# small as they can be, only a larger share can narrow them further.
USUAL_SHARE, LARGE_SHARE, SMALLEST_LEAVES = 0.6, 0.85, 2
# K shards divide the variance by K and leave the bias, so cells should be those of K times the rows. A shard's
# part of such a cell is K^(−d/(2β+d)) times what it would choose alone: this exponent is for β = 1 and d = 2.
SHARD_LEAF_EXPONENT = 0.5

# A further slope, and a further part of a blend, must lower the summed squared error by this many noise variances.
SLOPE_PRICE, PART_PRICE = 3.0, 1.0
# `learners/shares.py` has the formula for these.
SHARE_PULL, SHARE_TEMPERATURE = 20.0, 10.0
# Past these many rows, the plain and the local linear forest add nothing to the boosted and smooth parts.
ROWS_FOR_PLAIN, ROWS_FOR_SLOPES = 20_000, 10_000
# Nor does the plain forest, if boosting went on for more trees than this.
FEW_TREES = 300


class Coefficients(NamedTuple):
    """From a part's local sums to its estimated error. `uncertainty/estimated.py` has the formula."""

    sampling: float  # on s²
    bias: float  # on the squared local residual, which is smoothed twice and so shows only part of the bias ...
    noise: float  # ... less this share of the sampling error, which it carries too
    bias_from_variance: float
    centre_variance: float  # an interval centred on prediction + local residual has this much more s² ...
    centre_residual: float  # ... and of the squared local residual ...
    hidden_bias: float  # ... and of that square's mean, for bias that no local sum shows


MEAN_ERROR = Coefficients(1.0, 5.0, 0.2, 0.0, 0.5, 1.0, 2.0)
SLOPE_ERROR = Coefficients(1.0, 3.5, 0.25, 0.0, 0.0, 0.7, 1.0)
CHAIN_ERROR = Coefficients(2.2, 1.0, 0.0, 0.4, 0.6, 1.2, 0.0)
HONEST_CHAIN_ERROR = Coefficients(1.4, 1.0, 0.0, 0.6, 0.6, 0.7, 0.0)
SMOOTH_ERROR = Coefficients(1.4, 0.2, 0.25, 0.0, 1.0, 0.7, 0.0)
# Another sample would move the cuts too. That variance is about this share of spread².
CUT_VARIANCE = 0.1
PART_CORRELATION = 0.5
# The variance between a blend's parts counts this much towards that of its interval's centre.
DISAGREEMENT = 0.5
# An effect too small for tuning to find has about this many times √features the variance of the mean residual.
UNDETECTED = 1.1
# Past the data, f may move this many times as fast as the fit does on the way there. That slope counts as at least this
# share of the fit's mean slope.
STEEPER, LEAST_SLOPE = 2.0, 0.5
# For a functional: a variance from few residuals is itself uncertain, and curvature leaks into slopes.
LINEAR_INFLATION, CURVED_INFLATION = 1.4, 2.0

# No local scale is smaller than about this share of the mean absolute residual, however quiet the neighbours.
QUIETEST = 0.05
# The most by which a local residual is magnified, and the most of the out-of-bag error that more trees remove.
MOST_RESIDUAL_SLOPE, MOST_EXCESS = 2.0, 0.2
# Far is half as far again as all but one training row in 200, and at least 0.3 standard deviations.
FAR_QUANTILE, FAR_FACTOR, NEVER_FAR = 0.995, 1.5, 0.3

# With noise, a learning curve falls as n^−γ for γ up to 1. It falls faster just after the trees have found a
# pattern, and before that it can steepen by this power.
CURVE_EXPONENTS, STEEPENING = (0.2, 1.5), 1.25
