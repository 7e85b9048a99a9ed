"""Those of the boosted chains, fitted on real tables of 35 to 100,000 rows and on simulations."""

from typing import NamedTuple, TypeVar

Entry = TypeVar("Entry")


class Regime(NamedTuple):
    """The choices that depend on the number of rows."""

    chains: int  # More chains each see more rows, and cost more.
    # The depth of the trees in each stage, and its most rounds. Given long, stumps overfit as they mimic interactions.
    stages: tuple[tuple[int, int], ...]
    patience: int  # The rounds over which a stage's gain is judged. The deviance of few rows is erratic.
    # The mean of the chains overfits later than one chain does. So they go on past the best round, by this share of
    # the rounds that were not stumps. Probabilities do not: they grow too sure.
    overrun: float
    rate: float  # The learning rate for stumps, before anything is explained.
    share: float  # Splits are chosen on this share of the window's rows.
    ridge: float  # A node is shrunk towards its parent by this multiple of the dispersion.


# Few rows are best served by many random trees, and many rows by fewer, well chosen ones.
_SMALL = Regime(12, ((1, 4), (4, 50), (6, 50), (8, 50), (10, 50)), 6, 0.3, 0.11, 0.8, 3.0)
_LARGE = Regime(4, ((1, 2), (4, 8), (7, 40), (10, 60)), 2, 0.0, 0.18, 1.0, 40.0)
# For samples of up to each size.
REGIMES = (
    (1_000, _SMALL),
    (15_000, _SMALL._replace(chains=5, patience=3)),
    (200_000, _LARGE),
    (float("inf"), _LARGE._replace(chains=3)),
)
# Trees deeper than this are tried only if their leaves would hold this many rows on average.
FREE_DEPTH, ROWS_PER_LEAF = 6, 12

# The held-out deviance is checked after each round of this many trees.
TREES_PER_ROUND = 12
# A stage ends when a round lowers the deviance by less than this share, on this many rows. More rows see smaller gains.
LEAST_GAIN, REFERENCE_ROWS = 1e-3, 2_000
# The trees of an overrun have at most this depth.
OVERRUN_DEPTH = 7

# The limit of the learning rate.
HIGHEST_RATE = 0.5
# It is divided by these powers of the depth, and of the share of the deviance that is still unexplained.
RATE_BY_DEPTH, RATE_BY_SIGNAL = 0.4, 0.3
# A deep stage that uses all its rounds was held back by the rate, which is then multiplied by this.
CATCH_UP = 2.0

# A tree's splits are chosen in a window of this many rows. Its steps use all rows. The window doubles until a round's
# gain on it would be this many noise variances, up to a limit.
WINDOW_ROWS, GAIN_IN_WINDOW, WIDEST_WINDOW = 1 << 15, 400, 1 << 18
# A deep tree's window is wider still, to hold this many rows for each leaf.
WINDOW_ROWS_PER_LEAF = 256
# A column's gains are marked down by this share. That halves once it has explained this many noise variances.
DOUBT, PROOF = 0.6, 20.0
# A column whose values each have this many rows on average gets more candidate cuts, to isolate single values.
ROWS_PER_VALUE = 4

# A level is rare if it has fewer units than this multiple of its category's noise-to-signal ratio, within these limits.
RELIABLE, RARE_LEVEL = 2.0, (3, 100)
# A level's mean is shrunk by as many rows as that ratio, within these limits.
LEVEL_PRIOR = (1.0, 10.0)
# With several outputs, levels are ordered along this many principal components.
LEVEL_COMPONENTS = 4

# The race of the links: its rows, chains, stages, and multiple of the learning rate.
RACE_ROWS, RACE_CHAINS, RACE_STAGES, RACE_SPEED = 8_000, 3, ((1, 2), (4, 12)), 2.5
# The log link must win it by this many standard errors, for samples of up to each size. With few rows a wrong
# choice costs more, and the standard error is itself unsure.
RACE_LEAD = ((100, 2.0), (1_000, 1.0), (float("inf"), 0.5))
# For counts and rates, the identity link must win by this many.
RACE_UPSET = 2.0


def by_size(table: tuple[tuple[float, Entry], ...], rows: int) -> Entry:
    """The entry for a sample of this size."""
    return next(entry for most, entry in table if rows <= most)


class RoundPlan(NamedTuple):
    """How the trees of one round are grown."""

    link: int
    depth: int
    rate: float
    window: int
    share: float
    ridge: float
    # Each level marks every column's gain down by a random share of up to this.
    jitter: float = 0.5
    # A node is shrunk towards its parent by λ = least_ridge + ridge × the dispersion.
    least_ridge: float = 0.3
    # A root with a gain of `clear` noise variances is searched for a jump, which needs `sharp` of its own.
    clear: float = 30.0
    sharp: float = 12.0
    # A jump is at least this share of the difference between the two sides of the cut.
    abrupt: float = 0.6
