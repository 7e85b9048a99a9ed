"""The page below the verdict: each figure, what it shows of this model, and how to read it."""

from functools import partial

import numpy as np

from leafbound.plots.canvas import Axes, shorten
from leafbound.plots.profile import is_categorical
from leafbound.report import plotting
from leafbound.report.held_out import by_segment, on_test_table
from leafbound.report.images import Image, render
from leafbound.report.layout import Listing, Section
from leafbound.report.spelling import beside, percent, quoted, rounded
from leafbound.report.subject import Subject
from leafbound.results.profile import Profile
from leafbound.results.values import MANY_ROWS, commonest, round_quantiles, spelled
from leafbound.spelling import counted

_MOST_OUTPUTS, _MOST_PROFILES, _PROFILE_POINTS = 3, 6, 25
_LISTED_ROWS, _LISTED_FEATURES = 5, 4
# A feature with a smaller share of the importance has a flat profile.
_WORTH_A_PROFILE = 0.01
# Leaf sizes, and uncertainties, within this ratio of each other are alike.
_ALIKE = 1.2


def sections(subject: Subject) -> list[Section]:
    """None for a constant response, which leaves nothing to draw."""
    if not subject.sample.y_variance.any():
        return []
    parts = [on_test_table, _risk_curve, _scale_curve, _error_terms, _leaves, _least_sure, by_segment, _calibration]
    parts += [_importances, _profiles]
    return [section for part in parts if (section := part(subject))]


def _risk_curve(subject: Subject) -> Section:
    used, best = subject.diagnosis.min_samples_leaf, subject.diagnosis.best_leaf_size
    blended = subject.model.blend.had_rivals
    finding = f"{'The plain forest inside this model' if blended else 'This model'} has a leaf size of {used:,}"
    close = max(used, best) <= _ALIKE * min(used, best)
    finding += ", which suits these data." if close else f", and the curve favours {best:,}."
    if blended:
        finding += " The drop from the curve to the dot is what the model gains over that forest."
    return Section(
        "Error against leaf size",
        finding,
        "A forest is many trees. Each sorts similar rows into sets, called leaves, and averages them. Small leaves "
        "follow chance and large ones blur real differences, so the best size is where the curve is lowest.",
        [render(partial(plotting.plot_risk_curve, subject), "Typical miss against leaf size")],
    )


def _scale_curve(subject: Subject) -> Section | None:
    if subject.basis != "certified" or (curve := subject.diagnosis.certified_curve) is None:
        return None
    best = curve.multiple[curve.risk.argmin()]
    return Section(
        "What other leaves would certify",
        f"The curve is lowest at {'the present' if best == 1 else f'{best:g} times the present'} volume.",
        "A certificate allows for the worst case that the statements permit, so it may favour other leaves than the "
        "measured error does. This curve is projected from a few trial trees, and is not itself certified.",
        [render(partial(plotting.plot_scale_curve, subject), "Projected certified error against the volume of a leaf")],
    )


def _error_terms(subject: Subject) -> Section:
    share = np.average(subject.errors.approximation > subject.errors.sampling, weights=subject.weight)
    return Section(
        "Approximation against sampling",
        f"{_about(subject)}Approximation is the larger error for {percent(share)} of rows, and sampling for "
        f"{percent(1 - share)}.",
        f"{_dots(subject)} Above the dashed line, its leaves are too wide to follow the response. Below it, too few "
        "rows stand behind the prediction, and more data would help most.",
        [render(partial(plotting.plot_error_terms, subject), "Approximation error against sampling error, row by row")],
    )


def _leaves(subject: Subject) -> Section:
    occupancy, size = subject.leaves.occupancy.mean(), np.median(subject.effective_sizes)
    return Section(
        "Occupancy and diameter",
        f"An average leaf holds {counted(round(occupancy), 'row')}. Over all the trees, a typical prediction draws "
        f"on about {counted(round(size), subject.units.removesuffix('s'))}.",
        f"{_dots(subject)} It shows how full and how wide that row's leaves are on average. Full, narrow leaves, at "
        "the upper left, are best. Width along a feature that does not matter is harmless.",
        [render(partial(plotting.plot_leaves, subject), "Occupancy against diameter, row by row")],
    )


def _least_sure(subject: Subject) -> Section:
    j, labels, means, telling = subject.ranges
    name, worst = quoted(subject.model.schema.names[j]), means.argmax()
    finding = (
        f"Predictions are least sure where {name} is {shorten(labels[worst], 48)}. Their uncertainty there is "
        f"{rounded(means[worst])}, against {rounded(means.min())} at best."
        if telling and means.max() > _ALIKE * means.min()
        else "No one feature sets the less sure predictions apart."
    )
    return Section(
        "Where predictions are least sure",
        _about(subject) + finding,
        "Uncertainty is how far a prediction may be from the true average of rows like it. A single measurement "
        "scatters further. Each bar is the mean over rows in one range of a feature.",
        [
            render(
                partial(plotting.plot_uncertainty, subject), f"Uncertainty by {name}", height=_bars_height(len(labels))
            )
        ],
        [_least_sure_rows(subject)] if subject.show_rows else [],
    )


def _least_sure_rows(subject: Subject) -> Listing:
    schema, X, errors = subject.model.schema, subject.rows.X, subject.errors
    columns = list(dict.fromkeys([subject.ranges.feature, *subject.ranking[:_LISTED_FEATURES].tolist()]))[
        :_LISTED_FEATURES
    ]
    order = np.argsort(-subject.uncertainty, kind="stable")
    first_of_unit = np.sort(np.unique(subject.sample.unit[order], return_index=True)[1])
    listed = order[first_of_unit[:_LISTED_ROWS]]
    least = subject.uncertainty[listed[-1]]
    values = [spelled(schema.features[j], X[listed, j]) for j in columns]
    rows = [
        [
            *(shorten(column[row], 30) for column in values),
            beside(errors.prediction[i], least),
            beside(subject.uncertainty[i], least),
        ]
        for row, i in enumerate(listed)
    ]
    among = f" of {len(X):,} chosen at random" if len(X) < subject.sample.size else ""
    return Listing(
        f"The least sure rows{among}{', one from each group' if subject.sample.grouped else ''}",
        [*(shorten(schema.names[j], 30) for j in columns), "prediction", f"uncertainty ({subject.basis})"],
        rows,
    )


def _calibration(subject: Subject) -> Section:
    shown = subject.outputs[:_MOST_OUTPUTS]
    return Section(
        "Calibration",
        "\n".join([*(subject.calibration.verdict[k] for k in shown), _left_out(subject)]).strip(),
        "Rows are sorted by their prediction and averaged in batches. If predictions can be taken at face value, the "
        "dots lie on the dashed line, give or take their bars. “Out of bag” means predicted by a fit that had "
        "not seen the row.",
        [
            render(
                partial(plotting.plot_calibration, subject, output=k),
                f"Observed against predicted {subject.name(k)}",
                *_size(shown),
            )
            for k in shown
        ],
    )


def _importances(subject: Subject) -> Section | None:
    if not subject.importances.any():
        return None
    names, shares = subject.model.schema.names, subject.importances
    leaders = [f"{quoted(names[j])} ({percent(shares[j])})" for j in subject.ranking[:3] if shares[j] >= 0.005]
    height = _bars_height(min(len(names), plotting.MOST_BARS))
    return Section(
        "Which features matter",
        f"The model relies most on {_listed(leaders)}." if leaders else "No feature stands out.",
        "Each bar is a feature's share of what the model explains. Features that move together share the credit, and "
        "a long bar does not show that a feature is a cause.",
        [render(partial(plotting.plot_importances, subject), "Each feature's share of the importance", height=height)],
    )


def _profiles(subject: Subject) -> Section | None:
    shown = subject.outputs[:_MOST_OUTPUTS]
    most = _MOST_PROFILES if len(shown) == 1 else _MOST_PROFILES // 2
    features = [j for j in subject.ranking[:most] if subject.importances[j] >= _WORTH_A_PROFILE]
    grids = {int(j): None if subject.show_rows else _shared_values(subject, j) for j in features}
    answers = [subject.estimator.profile(j, values=grid) for j, grid in grids.items() if grid is None or len(grid)]
    if not answers:
        return None
    size = _size(answers * len(shown))
    return Section(
        "How the prediction changes with each feature",
        "The most important features come first. The further the prediction moves, the stronger the effect."
        + _left_out(subject),
        "One feature is varied while the others keep their values in the table. The shaded band is the "
        f"95% range ({subject.basis}) for the whole line, not for a single measurement. The line describes the data, "
        "and need not be what would happen if you changed the feature.",
        [image for k in shown for image in _profile_images(subject, answers, k, *size)],
    )


def _shared_values(subject: Subject, j: int) -> np.ndarray:
    """Points for a profile that give no row away: values that many rows have, or a grid between round numbers."""
    feature, x = subject.model.schema.features[j], subject.sample.X[:, j]
    values, sizes = np.unique(known := np.sort(x[~np.isnan(x)]), return_counts=True)
    if feature.kind in ("category", "boolean") or (len(values) <= _PROFILE_POINTS and (sizes >= MANY_ROWS).all()):
        return feature.decode(values[np.sort(commonest(sizes, _PROFILE_POINTS, MANY_ROWS))])
    ends = round_quantiles(known, np.array([0.01, 0.99]), 0.008) if len(known) >= MANY_ROWS else known[:0]
    return feature.decode(4 * np.linspace(ends[0] / 4, ends[1] / 4, _PROFILE_POINTS) if len(ends) == 2 else ends)


def _profile_images(subject: Subject, answers: list[Profile], output: int, width: float, height: float) -> list[Image]:
    ends = np.concatenate([plotting.band(answer, output).ravel() for answer in answers])
    ends = ends[np.isfinite(ends)]

    def draw(answer: Profile, ax: Axes) -> None:
        plotting.draw_answer(subject, answer, output, ax)
        across = is_categorical(answer.value)
        ax.update_datalim(np.column_stack([ends, ends]), updatex=across, updatey=not across)
        ax.autoscale_view()

    return [
        render(
            partial(draw, answer),
            f"{subject.name(output)} against {quoted(answer.feature)}",
            width,
            max(height, 0.6 + 0.18 * len(answer.value) * is_categorical(answer.value)),
        )
        for answer in answers
    ]


def _about(subject: Subject) -> str:
    """What comes before a finding about single rows."""
    caveat = "These figures rest on refuted statements. " if subject.basis == "refuted" else ""
    if subject.output_count == 1:
        return caveat
    return f"{caveat}This is about {'the ' if subject.classes else ''}{subject.name(subject.output)}. "


def _left_out(subject: Subject) -> str:
    if len(subject.outputs) <= _MOST_OUTPUTS:
        return ""
    which = f"{_MOST_OUTPUTS} commonest classes" if subject.classes else f"first {_MOST_OUTPUTS} outputs"
    return f" Only the {which} of {subject.output_count:,} are shown."


def _dots(subject: Subject) -> str:
    if subject.rows.size < subject.sample.size:
        return f"Each dot is one of {subject.rows.size:,} rows chosen at random."
    return "Each dot is a row of the table."


def _size(images: list[int] | list[Profile]) -> tuple[float, float]:
    """Several images stand in a grid, and each is smaller."""
    return (4.7, 3.0) if len(images) == 1 else (3.4, 2.6)


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _bars_height(bars: int) -> float:
    return max(0.6 + 0.27 * bars, 1.8)
