"""The page's account of rows that the model had not seen: a test table, and the error in each segment."""

from scipy.stats import rankdata

from leafbound.features.encoding import Feature
from leafbound.plots.canvas import shorten
from leafbound.report.layout import Listing, Section
from leafbound.report.spelling import percent, quoted, rounded
from leafbound.report.subject import LEVEL, Subject
from leafbound.results.evaluation import row_losses
from leafbound.results.segments import By, Segments, by_feature, measure_segments
from leafbound.results.values import MANY_ROWS
from leafbound.runtime.arrays import Floats, between_parts
from leafbound.spelling import counted
from leafbound.trees.sample import Queries

_MOST_ROWS, _MOST_LEVELS, _MOST_MOVED = 20_000, 12, 10
# Tables are shown for this many features, of this many that are tried.
_SHOWN_FEATURES, _TRIED_FEATURES = 3, 100
_PLAIN_WORDS = {"rmse": "typical miss", "coverage": f"within the {LEVEL:.0%} interval", "width": "its mean width"}


def on_test_table(subject: Subject) -> Section | None:
    if (told := subject.evaluation) is None:
        return None
    rows = [[name, *figures] for name, figures in told.figures().items()]
    tables = [Listing(counted(told.rows, "test row"), ["estimated", "test table", "out of bag"], rows)]
    moved = [
        [shorten(each.feature, 30), shorten(each.event, 48), percent(each.share), percent(each.training_share)]
        for each in told.moved[:_MOST_MOVED]
    ]
    if moved:
        tables.append(Listing("The features that moved most", ["feature", "is", "in the test", "in training"], moved))
    return Section(
        "On the test table",
        " ".join(told.verdict),
        "The model did not learn from these rows. If they come from the same source as the training rows, the two "
        "columns agree up to chance. If they do not, the test table is the better guide to rows like its own.",
        [],
        tables,
    )


def by_segment(subject: Subject) -> Section | None:
    """Along the prediction, the most important feature, and those along which the error varies most."""
    model, sample = subject.model, subject.sample
    if subject.test:
        X, y, weight = subject.test.counted()
        queries, which = Queries(X), "of the test table"
    else:
        rows = sample.spaced_rows(_MOST_ROWS)
        queries, y, weight = Queries(sample.X[rows], rows), sample.y[rows], sample.row_weights[rows]
        which = "out of bag" + f", from {len(rows):,} rows chosen at random" * (len(rows) < sample.size)
    losses, prediction = row_losses(model, queries, y, LEVEL), model.predict(queries)[:, subject.output]
    first, *others = (_cut(model.schema.features[j], queries.X[:, j]) for j in subject.ranking[:_TRIED_FEATURES])
    ranks = rankdata(losses.squared)  # for Kruskal and Wallis's statistic, less its mean under chance
    others.sort(key=lambda by: len(by.cut.labels) - between_parts(by.cut.part, ranks))
    predicted = _cut(Feature(f"predicted {subject.name(subject.output)}", "number"), prediction)
    cuts = [by for by in (predicted, first, *others) if len(by.cut.labels) > 1][: 1 + _SHOWN_FEATURES]
    if not (found := [measure_segments(by, losses, weight) for by in cuts]):
        return None
    return Section(
        "Error by segment" if subject.classes else "Error and coverage by segment",
        f"These figures are {which}. {_weakest(found)}",
        "A model that is good on average can be poor for one kind of row. "
        + (
            "The Brier score is the squared error of the probabilities, and lower is better. "
            if subject.classes
            else f"The interval is for a single new measurement, and should hold about {LEVEL:.0%} of each segment. "
        )
        + "A segment with few rows can look good or bad by chance. A range includes its upper end.",
        [],
        list(map(_listing, found)),
    )


def _cut(feature: Feature, x: Floats) -> By:
    return by_feature(feature, x, _MOST_LEVELS, MANY_ROWS)


def _weakest(found: list[Segments]) -> str:
    errors = [
        (float(error), each, k)
        for each in found
        for k, error in enumerate(each.columns()["brier" if each.mse is None else "mse"])
        if each.rows[k] >= MANY_ROWS
    ]
    if not errors:
        return ""
    error, worst, k = max(errors, key=lambda each: each[0])
    where = f"The error is largest where {quoted(worst.by)} is {shorten(worst.segment[k], 48)}"
    if worst.coverage is None:
        return f"{where}, with a Brier score of {rounded(error)}."
    return f"{where}. There the typical miss is {rounded(error**0.5)}, and the interval holds {worst.coverage[k]:.0%}."


def _listing(segments: Segments) -> Listing:
    columns = segments.spelled()
    rows = [[shorten(name, 48), *cells] for name, *cells in zip(segments.segment, *columns.values(), strict=True)]
    return Listing(
        f"By {shorten(segments.by, 48)}", ["segment", *(_PLAIN_WORDS.get(key, key) for key in columns)], rows
    )
