"""Each parameter's type and text. "fit.X" is for one function, and "X=None" for wherever that is the default."""

_ROWS = "array of shape (rows,)"
_TABLE = "array or dataframe"

_OF_ESTIMATORS = {
    "n_estimators": (
        "int",
        """The number of trees. In a boosted or causal estimator, this and the next three shape only its plain forest,
        which finds each query's neighbours. Boosting chooses its own trees.""",
    ),
    "min_samples_leaf": (
        'int or "auto"',
        """The fewest estimation rows in any leaf. "auto" minimises the certified risk if there are statements, and
        out-of-bag error if not.""",
    ),
    "max_samples": (
        "float",
        """The share of its structure rows, and of its estimation rows, that a tree draws without replacement. By
        default 0.6, or 0.85 when leaves are as small as they can be, or 1 for a partition that ignores y. Beside
        boosting, it is by default no more than 200,000 rows.""",
    ),
    "max_features": ('int, float, "sqrt", "log2" or None', "How many features a CART node tries: a count or a share."),
    "warm_start": (
        "bool",
        """Whether `fit` keeps the plain forest's trees, and adds more up to `n_estimators`. A change of the data, or
        of another parameter that shapes the fit, is then refused.""",
    ),
    "n_jobs": ("int", "Threads. None and -1 mean all cores. Results never depend on it."),
    "random_state": ("int, Generator or RandomState", "The seed. None follows `np.random.seed`."),
    "verbose": ("bool", "Whether to show progress bars on standard error."),
    "partition": (
        '"auto", "cart", "median", "mondrian", "grid", Grid or Mondrian',
        'How cells are cut. "auto" is CART or, with statements, whichever of the others certifies the least risk.',
    ),
    "max_diameter": ("float", "Cells are cut until they are this small. Where the leaf size forbids that, it wins."),
    "smoothness": (
        "Holder",
        """How fast E[Y | x] can change. With `noise`, or alone for classes, it certifies every figure about E[Y | x].
        Only a plain forest can certify, and the others refuse it.""",
    ),
    "noise": ("Noise", "How far a response can stray from its mean. It goes with `smoothness`."),
    "domain": (
        "(lower, upper), or a dict of them by column",
        "The box in which the features lie. By default the training box, widened to hold each query.",
    ),
    "link": (
        '"auto", "identity", "log" or "logit"',
        """The scale on which effects add up. "auto" is "logit" for a 0/1 response. If y is never negative, it takes
        whichever of the other two has less held-out error. Predictions are always the mean of y.""",
    ),
    "n_shards": (
        'int or "auto"',
        """Fewer are more accurate, and each must fit in a worker's memory with its trees. "auto" gives a shard about
        250,000 rows, or 5,000,000 cells if that is less. The limit is 10,000.""",
    ),
}

_OF_DATA = {
    "fit.X": (_TABLE, "The features: numbers, booleans, text, categories and dates, with missing values allowed."),
    "X": (_TABLE, "Rows with the training features. A table's columns are found by name, and an array's by position."),
    "X=None": (_TABLE, "Rows with the training features. By default the training rows, each answered out of bag."),
    "y": (_ROWS, "Each row's response, or a classifier's label. The plain regressor also takes (rows, outputs)."),
    "sample_weight": (_ROWS, "Each row's weight in every mean. Rows of weight zero are dropped first."),
    "groups": (
        "array of shape (rows,) or (rows, k)",
        """Rows with the same label are one unit: they are drawn together, and their errors may be dependent. A sharded
        estimator takes the names of one or more columns, and sends each unit to one shard.""",
    ),
    "exposure": (
        _ROWS,
        """The time, area or number at risk over which each y was counted. Every answer is then about the rate,
        y / exposure, and each row weighs as much as its exposure.""",
    ),
    "time": (
        f"str, int or {_ROWS}",
        """When each row happened: a column of X, or dates or numbers. By default a date among the features. The model
        is then also judged on later rows than it learned from, and such rows' intervals allow for that error.""",
    ),
    "treatment": (
        _ROWS,
        """Each row's arm, or its dose. Labels, booleans and two numbers are arms. More numbers are a dose, unless
        `control` names one of them.""",
    ),
    "control": (
        "label",
        """The arm with which the others are compared. By default the lower number, False, or the one label such as
        "control", "placebo", "none" or "no".""",
    ),
    "propensity": (
        "float, array, dict or dataframe",
        """The known chance of treatment, for all rows or for each. Several arms take a dict or frame by label, or
        columns in the order of `arms_`. For a dose it is the expected dose, and with an instrument it is the
        instrument's. By default it is fitted.""",
    ),
    "instrument": (_ROWS, "Two values, or numbers, that move the outcome only by moving the treatment."),
    "data": ("Dask DataFrame, or the path of a Parquet file or folder", "The whole table."),
    "target": ("str", "The column of responses. A missing value is an error."),
    "features": ("list of str", "By default, every column that has no other role."),
    "weights": ("str", "The column of sample weights."),
    "workspace": (
        "path",
        """A folder that this process and every worker see under one name, with room for the table twice over and the
        model. By default the temporary folder, which serves on one machine. The shards stay there until the estimator
        is gone: `leafbound.save` keeps them.""",
    ),
}

_OF_QUESTIONS = {
    "level": ("float", "The intervals' level, between 0 and 1."),
    "side": ('"both", "lower" or "upper"', "One limit alone leaves the other open."),
    "of": (
        '"mean" or "response"',
        """The interval for E[Y | x] allows for bias, and shrinks with more data. That for a new Y also holds its
        noise, and is always estimated.""",
    ),
    "return_std": ("bool", "Whether also to return each answer's root mean square error, bias included."),
    "quantiles": ("list of float", "Levels strictly between 0 and 1, at which to give quantiles of a new Y."),
    "exceed": ("list of float", "Thresholds, for each of which to give the chance that a new Y is above it."),
    "feature": ("str or int", "A feature's name or position."),
    "profile.by": ("dict", "Values of other features: one curve for each combination."),
    "values": ("list", "The feature's values. By default up to 25, which span the middle 98% of the training rows."),
    "at": (_TABLE, "Rows over which the other features are averaged. By default the training rows."),
    "by": (
        f"str, int or {_ROWS}",
        """A column of X, or one value for each row, by which to cut the rows. Each of up to 100 levels is a segment.
        Dates, and numbers with more than 12 values, are cut at round values into five ranges.""",
    ),
    "over": (
        '"all", "treated", "untreated", "overlap" or "compliers"',
        """The population. "overlap" weights each row by how evenly its like are treated. A dose has only that and
        "all", and an instrument has those and "compliers".""",
    ),
    "lower_is_better": ("bool", "Whether a treatment helps by lowering the outcome."),
    "cost": ("float or dict", "Of treating one row, in units of the outcome. A dict gives each arm's."),
    "model": ("estimator", "A fitted leafbound model."),
    "path": ("str or path", "The file. One that is written replaces an old one only once it is whole."),
    "ranks": (
        "bool",
        """Set it, in `to_shap` and `to_matrix` alike, if the explainer gets background data: SHAP then rounds
        thresholds to 32 bits. Each number becomes its rank among the thresholds, which rounding cannot move.""",
    ),
    "k": ("int", "How many rows to give for each query."),
    "row": ("int", "The query's position."),
    "ax": ("matplotlib Axes", "Where to draw. By default, on a new pyplot figure."),
    "output": ("int", "With several outputs, classes or arms, the position of the one to draw."),
    "output=None": (
        "int",
        """The position of the output to draw. By default the first that varies, the second of two classes, or the
        commonest of more.""",
    ),
}

_OF_THEORY = {
    "L": ("float", "The Hölder constant: f changes by at most L × distance^β."),
    "beta": ("float", "The Hölder order β. Leaf means gain nothing from an order above 1."),
    "d": ("int", "The number of features."),
    "n": ("int", "The number of estimation rows."),
    "noise_variance": ("float", "σ², the largest variance of y at any x."),
    "occupancy": ("float", "m, the fewest estimation rows in a leaf."),
    "approximation": ("float", "a: the mean of diameter^(2β) falls as n^−a."),
    "sampling": ("float", "b: the occupancy grows as n^b."),
    "A": ("float", "The constant of the approximation term. For a grid on the unit cube it is L²d^β."),
    "B": ("float", "The constant of the sampling term. For rows spread equally over a grid it is σ²."),
    "feasible": ("(smallest, largest)", "Limits on the scale h. Either may be None."),
    "whole_cells": ("bool", "Whether h must be one of 1, 1/2, 1/3, …, the sides that divide the unit cube."),
    "alpha": ("float", "The chance that the interval misses."),
    "tails": (
        '"any", "subgaussian" or "gaussian"',
        "What is known of the noise. Each is narrower than the one before.",
    ),
    "sides": ("1 or 2", "With 1, only errors in one direction count."),
}

PARAMETERS = _OF_ESTIMATORS | _OF_DATA | _OF_QUESTIONS | _OF_THEORY

ITSELF, ITS_AXES = "self\n    The estimator.", "matplotlib Axes\n    The one that was drawn on."
FITTED = """\
basis_ : str
    Whether the intervals for single rows' means, or effects, are "certified" or "estimated".
n_features_in_, feature_names_in_
    As in scikit-learn.
metadata_ : dict
    Absent until you set it. A model file keeps its JSON values.
"""
