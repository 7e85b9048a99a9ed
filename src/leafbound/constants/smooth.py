"""Those of the smooth part."""

# --- Additive terms
# The most features that get terms of their own, and the most knots of such a feature, and of any other.
OWN_FEATURES = 48
KNOTS = 33
FEW_KNOTS = 7
# The most columns of one spline, of all splines, and of all the categories that have more than a few levels.
SPLINE_COLUMNS = 16
SPLINE_BUDGET = 256
LEVEL_BUDGET = 256
FEW_LEVELS = 8
# The prior of a spline has generalised covariance |s - t| to this power: 1 is Brownian motion, 3 a cubic spline.
SPLINE_POWER = 2.5
# A feature is skewed if its values correlate less than this with their normal scores.
SKEWED_BELOW = 0.95
# The levels of a category that enter the plain ridge and the focused kernel.
SHARED_LEVELS = 3
# A term stays if its squared z-score passes this price, and passes what one feature in so many shows by chance.
TERM_PRICE = 2.0
CHANCE_FEATURES = 4

# --- Prior variances, in units of the noise
# Where an own term's variance starts, and the broad kernel's.
FIRST_VARIANCE = 0.3
BROAD_VARIANCE = 4.0
# Rounds of updates: for the additive terms, once a kernel has joined them, and after a Newton step.
ROUNDS = 12
KERNEL_ROUNDS = 6
NEWTON_ROUNDS = 2
# The folds, and the further rounds without each, while rounds × columns³ is within this much work.
FOLDS = 8
FOLD_ROUNDS = 3
FOLD_WORK = 1e7

# --- Kernels
# A metric starts with this root mean square distance of a row from the centre.
RADIUS = 0.5
# A feature's part in that goes as (its share of the relevance + the floor / features) to this power.
RELEVANCE_FLOOR = 0.1
RELEVANCE_POWER = 0.4
# No feature is stretched as if its variance were less than this.
LEAST_SPREAD = 0.1
# The most landmarks and inputs of the focused kernel, and the most landmarks and axes of the broad one.
LANDMARKS = 400
INPUTS = 16
BROAD_LANDMARKS = 256
BROAD_RANK = 20

# --- Learning the metric
# It sees so many rows, or one in so many if that is more, through so many landmarks.
METRIC_ROWS = 2000
ROWS_PER_METRIC_ROW = 24
METRIC_LANDMARKS = 80
# A climb ends after so many evaluations, or when its last few have gained less log evidence than this.
METRIC_STEPS = 20
PATIENCE = 4
LEAST_CLIMB = 0.3
# The prior deviation of an additive effect's coefficient meanwhile.
EFFECT_SCALE = 3.0
# What the log evidence must gain for the kernel as a whole, for one input, and for one further entry of the metric.
KERNEL_PRICE = 3.0
INPUT_PRICE = 2.0
ENTRY_PRICE = 2.0

# --- Links
# The first Newton step starts this part of the way from the rival's prediction to the mean.
START_SHRINK = 0.05
# The most further steps. They end once one moves the margins by less than this, in root mean square.
NEWTON_STEPS = 4
SHORT_STEP = 0.2
# No row's curvature counts as less than this part of the mean curvature, which bounds its working response.
LEAST_CURVATURE = 0.1

# --- Giving up
# From so many rows on, no kernel is fitted if a first look has this much more error than the rival, and a
# blend with it would remove less than this part of the rival's error.
ROWS_TO_GIVE_UP = 1500
FAR_BEHIND = 0.02
LEAST_GAIN = 0.005
# From so many rows on, the broad kernel is skipped if the focused one removes this part of the additive fit's error.
ROWS_FOR_ONE_KERNEL = 15_000
SHARP_GAIN = 0.25
# The choice of terms flatters the summed out-of-bag error by about this many noise variances.
OPTIMISM = 5.0
# A fit is dropped if its least-squares share beside the rival is below this by a standard error.
LEAST_SHARE = 0.05

# --- A few shapes
# The most terms, knots of a feature, and rows.
MOST_SHAPES, SHAPE_KNOTS, SHAPE_ROWS = 10, 80, 1 << 16
# The prior odds that a further term is present, and the prior variances of its size, as multiples of its estimate's.
SHAPE_ODDS, SHAPE_SIZES = 1.5, (6.0, 40.0, 1000.0)
# The prior chances of a line, a sharp step, a soft step, a hinge and a dip.
SHAPE_PRIOR = (0.4, 0.2, 0.15, 0.15, 0.1)
# Rivals tune themselves on the folds that judge them, and shapes do not. That is worth this many noise variances.
SHAPE_HEAD_START = 15.0
