"""Those of treatment effects, fitted on random studies of the fitting families."""

# A row's weight in the regression for the effect is at least this share of the mean, which bounds its response.
LEAST_WEIGHT = 0.01
# A leaf holds at least this many rows' worth of such weights, and so a few rows of the rarer arm.
ROWS_WORTH = 10
# The outcome is fitted again, up to this many times in all, while the effect explains this much of what it left.
ROUNDS, WORTH_A_ROUND = 3, 0.4
# A fitted propensity is kept above its arm's share times this over √n·log n, and times the second figure at most.
TRIM, MOST_TRIM = 10.0, 0.1
# Overlap is thin where an arm's chance, or the variance of a dose or its instrumented part, is this much of the usual.
THIN = 0.1
# Where there is no overlap, the effect is unsure by this multiple of the spread of the effects and of the noise.
UNSUPPORTED = 0.5
# An instrument is weak below this F statistic. Its local strength counts as at least this share of the usual.
WEAK, LEAST_COMPLIANCE = 10.0, 0.25
# An interval for the effect has this many times the estimated risk as its variance.
WIDENING = 1.5
# A policy's further split must gain this share of what knowing every effect would.
SPLIT_PRICE = 0.01
# What the fits of the baseline and the propensity have both missed is taken to have this correlation, of either sign.
LEFTOVER = 0.8
