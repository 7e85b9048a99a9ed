"""leafbound rates study, and leafbound rates learning-curve"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from leafbound.cli.fit import ForestFlags, Method
from leafbound.cli.flags import ColumnFlags, Json, Reading, TablePath, numbers, with_flag_groups
from leafbound.cli.terminal import show_json, tell, tell_notes

Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw the result, as .png, .svg or .pdf.")]


def study(
    problem: Annotated[str, Argument(help="plane, root, line, cone, sparse, uneven or skewed.")] = "plane",
    *,
    sizes: Annotated[list[str] | None, Option(metavar="N,N", help="By default 250,1000,4000,16000.")] = None,
    repeats: Annotated[int, Option(metavar="N", help="New data sets at each size.")] = 10,
    certify: Annotated[bool, Option(help="Whether the forest is told the smoothness and the noise.")] = True,
    forest: ForestFlags,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """True risk and its bounds over growing n, where f is known."""
    from leafbound import HonestForestRegressor
    from leafbound.studies import PROBLEMS, rate_study

    if problem not in PROBLEMS:
        raise ValueError(f"There is no problem {problem!r}. Choose one of: {', '.join(PROBLEMS)}.")
    _check_plot(plot)
    chosen = PROBLEMS[problem]
    estimator = HonestForestRegressor(**forest.parameters(), **chosen.statements if certify else {})
    given: dict[str, Any] = {"sizes": numbers("--sizes", sizes)} if sizes else {}
    _report(rate_study(chosen, estimator, repeats=repeats, random_state=forest.random_state, **given), plot, as_json)


def learning_curve(
    table: TablePath,
    *,
    flags: ColumnFlags,
    method: Annotated[Method, Option(help="auto is boosted, unless a flag needs the plain forest.")] = Method.AUTO,
    forest: ForestFlags,
    reading: Reading,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Estimate what more rows of a table would gain."""
    from leafbound import studies
    from leafbound.cli.methods import build
    from leafbound.cli.rows import naming_rows
    from leafbound.cli.training import read_training

    _check_plot(plot, table)
    data = read_training(table, flags, reading.options(), method.classifies)
    estimator = build(method, forest.parameters(), data.has_labels)
    tell_notes(data.notes)
    with naming_rows(data.rows, data.roles):
        curve = studies.learning_curve(estimator, data.features, data.y, **data.keywords)
    _report(curve, plot, as_json)


def add_to(rates: Typer) -> None:
    for command in (study, learning_curve):
        rates.command()(with_flag_groups(command))


def _check_plot(plot: Path | None, *inputs: Path) -> None:
    from leafbound.files.atomic import check_output

    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"--plot needs a file name that ends in .png, .svg or .pdf, not {plot.name!r}.")
        check_output(plot, *inputs)


def _report(result: Any, plot: Path | None, as_json: bool) -> None:
    if plot:
        from matplotlib.figure import Figure

        from leafbound.files.atomic import atomic_path

        figure = Figure(figsize=(7.5, 4.2), dpi=120, layout="constrained")
        result.plot(figure.subplots())
        with atomic_path(plot) as temporary:
            figure.savefig(temporary, format=plot.suffix[1:])
        tell(f"Wrote {plot}.")
    # `show` would wrap the wide tables, and they hold none of the user's text.
    (show_json if as_json else print)(result)
