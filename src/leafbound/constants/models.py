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
# Averaging shards removes at most this share of a model's squared margin, however much of it is called variance.
MOST_FADING = 0.6

# A further slope, and a further part of a blend, must lower the summed squared error by this many noise variances.
SLOPE_PRICE, PART_PRICE = 3.0, 1.0
# `learners/shares.py` has the formula for these.
SHARE_PULL, SHARE_TEMPERATURE = 20.0, 10.0
# Past these many rows, the plain and the local linear forest add nothing to the boosted and smooth parts.
ROWS_FOR_PLAIN, ROWS_FOR_SLOPES = 20_000, 10_000
# On a wide table, the two forests that slopes need would also double the fit's time.
CELLS_FOR_SLOPES = 1_000_000
# Beside boosting, a large table's forest only finds neighbours, so by default a tree draws no more rows than this.
ROWS_PER_NEIGHBOUR_TREE = 200_000
# Nor does the plain forest, if boosting went on for more trees than this.
FEW_TREES = 300


class Coefficients(NamedTuple):
    """From a part's local sums to its risk. `uncertainty/risk.py` has the formula."""

    variance: float  # on s², for the sampling error
    bias: float = 0.0  # on s² again, for the squared bias that tuning trades against it
    spread: float = 0.0
    residual: float = 0.0  # on its square


FOREST_ERROR = Coefficients(variance=1.0, spread=0.13, residual=1.2)
CHAIN_ERROR = Coefficients(variance=2.0, bias=1.0)
SMOOTH_ERROR = Coefficients(variance=1.3, bias=0.3)
SHAPES_ERROR = Coefficients(variance=1.0)
# Parts add up with their shares to this power, which would be 2 if their errors were independent.
SHARE_POWER = 1.5
# Another sample would move a forest's cuts too. That variance is about this share of spread².
CUT_VARIANCE = 0.1
# The variance between a blend's parts counts this much towards its risk.
DISAGREEMENT = 1.5
# An effect too small for tuning to find has about this many times √features the variance of the mean residual.
UNDETECTED = 1.4
# The risk is multiplied by (this floor + what the last doubling of the rows removed ÷ the risk) to this power.
FALL_FLOOR, FALL_POWER = 0.1, 0.3
# It is at least this share of what that doubling surely removed, as if it fell as n^−1.6.
LEAST_LEFT = 0.5
# A risk is itself unsure. An interval has this many times its variance, so that few problems fall short of the level.
WIDENING = 2.3
# The rivals, and each refit, get at most this many rows. A sample of up to `ROWS_FOR_TWO` has both its halves refitted.
OUTSIDE_ROWS, ROWS_FOR_TWO = 6_000, 3_000
# Past the data, f may move this many times as fast as the fit does on the way there. That slope counts as at least this
# share of the fit's mean slope.
STEEPER, LEAST_SLOPE = 2.0, 0.5
# For a functional: a variance from few residuals is itself uncertain, and curvature leaks into slopes.
LINEAR_INFLATION, CURVED_INFLATION = 1.4, 1.6

# No local scale is smaller than about this share of the mean absolute residual, however quiet the neighbours.
QUIETEST = 0.05
# The most by which a local residual is magnified, and the most of the out-of-bag error that more trees remove.
MOST_RESIDUAL_SLOPE, MOST_EXCESS = 2.0, 0.2
# A trend in the residuals is kept if chance would give one this seldom, and each of its knots needs this many units.
TREND_CHANCE, UNITS_PER_KNOT = 0.02, 8
# A level is pulled in by this many of its variances. Knots on the prediction are this many mean residuals apart.
CLEAR_LEVEL, KNOT_GAP = 2.0, 0.25
# A scale from few rows is raised by this many standard errors. A curve goes at most this far past the values seen.
CAUTION, MOST_CARRIED = 1.0, 0.3
# Each tail has a trend in the quantile that leaves this share past it, which stretches it by at most this factor.
TAIL, MOST_TAIL = 0.05, 5.0
# A limit just short of a value that many rows have would miss them all. Within this many scales, it takes them in.
ATOM_PULL = 0.25
# A wild row misses by this many times the most of any row outside the worst share, or the worst few, ...
WILD_FACTOR, WILD_SHARE, WILD_ROWS = 8.0, 0.02, 5
# ... and together they carry this share of the squared error. The fit that tames them gets at most these many rows.
WILD_ERROR, TAMED_ROWS, TAMED_CELLS = 0.5, 100_000, 10_000_000
# Far is half as far again as all but one training row in 200, and at least 0.3 standard deviations.
FAR_QUANTILE, FAR_FACTOR, NEVER_FAR = 0.995, 1.5, 0.3

# The noise may be lower, and higher, than its estimate by these multiples of the risk ...
NOISE_BY_RISK = (1.25, 1.0)
# (A class says little of its probability, so more of that one's pattern stays hidden.)
CLASS_NOISE_BY_RISK = (3.0, 1.0)
# ... and of the standard error of the mean squared residual, which is skewed.
NOISE_BY_CHANCE = (1.6, 2.3)
# Twice the rows remove this share of √(risk × what the last doubling removed).
NEXT_DOUBLING = 0.47
# That gain is unsure by these multiples of itself, of the last one's standard error, and of that of the error.
GAIN_MARGINS = (0.7, 1.5, 1.0)
# Risk falls as n^−γ: the slowest γ, a usual one, and the fastest.
EXPONENTS = (0.2, 0.5, 1.0)

# The forward check refits to these shares of the rows, by time, and judges each refit on the next share.
ORIGINS, NEXT_SHARE = (0.6, 0.7, 0.8, 0.9), 0.1
# A later query may be averaged over the times of the latest of these shares of the rows. Such a window must win by this
# many standard errors.
WINDOWS, WINDOW_DOUBT = (0.0, 0.02, 0.1, 1.0), 0.5
# Drift is matched at these quantiles of the errors. A few origins show too little of it, so it is then multiplied.
DRIFT_LEVELS, DRIFT_INFLATION = (0.5, 0.9), 1.15
# It grows as one of these powers of the time ahead. That is in typical horizons, from a little above 0 to a limit.
DRIFT_GROWTHS, SOONEST, FARTHEST_AHEAD = (0.1, 0.25, 0.5, 0.75), 0.05, 1e6

# A row's risk is weighed against at least this share of the whole error, or no residual could lower it.
LEAST_NOISE = 0.2
# The last doubling's fall counts as at most this multiple of the error that is not noise.
MOST_FALL = 1.5
