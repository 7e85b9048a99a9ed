"""leafbound rates: one subcommand for each calculator."""

from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer import Option

import leafbound
from leafbound.cli.flags import Json, Level, number, numbers
from leafbound.cli.terminal import aligned, show, show_json

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Work out risk bounds, rates and sample sizes.")


def _fraction(typed: object) -> float:
    try:
        return float(number("It", str(typed)))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _real(text: str, *flags: str) -> Any:
    """A flag for a number, which may be typed as a fraction."""
    return Option(*flags, help=text, metavar="NUMBER", parser=_fraction)


Beta = Annotated[float, _real("The order of smoothness, β.")]
Features = Annotated[int, Option("--d", "--features", metavar="N", help="The number of features.")]
Rows = Annotated[int, Option("--n", "--rows", metavar="N", help="The number of estimation rows.")]
Approximation = Annotated[float, _real("A in R(h) = A h^(2β) + B/(n h^d).", "--A")]
Sampling = Annotated[float, _real("B in R(h). On a grid, the noise variance.", "--B")]
Feasible = Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="The range in which h must lie.")]
WholeCells = Annotated[bool, Option("--whole-cells", help="Make 1/h a whole number.")]


@app.command()
def bound(
    constant: Annotated[float, _real("The Hölder constant: at β = 1, the steepest slope.", "--L")],
    diameter: Annotated[float, _real("The largest diameter of a leaf, δ.")],
    noise_variance: Annotated[float, _real("The largest variance of the noise, σ².")],
    occupancy: Annotated[float, _real("The fewest estimation rows in a leaf, m.")],
    beta: Beta = 1,
    as_json: Json = False,
) -> None:
    """The risk bound L²δ^(2β) + σ²/m."""
    risk = leafbound.rates.risk_bound(constant, beta, diameter, noise_variance, occupancy)
    _print(as_json, risk, total=risk.total, limited_by=risk.limited_by)


@app.command()
def exponent(
    approximation: Annotated[float, _real("a, where E[D^(2β)] falls as n^-a.")],
    sampling: Annotated[float, _real("b, where occupancy grows as n^b.")],
    as_json: Json = False,
) -> None:
    """The power of n at which the risk falls."""
    rates, powers = leafbound.rates, (approximation, sampling)
    _print(as_json, exponent=rates.risk_exponent(*powers), limited_by=rates.limiting_term(*powers))


@app.command()
def minimax(
    beta: Annotated[list[str] | None, Option(metavar="B,B", help="The order, or one for each feature.")] = None,
    d: Annotated[int | None, Option("--d", "--features", metavar="N", help="The number of features.")] = None,
    as_json: Json = False,
) -> None:
    """The best exponent that any estimator can have."""
    orders = numbers("--beta", beta) or [1]
    if len(orders) == 1 and d is None:
        raise ValueError("Give the number of features as --d, or one order for each as in --beta 1,0.5.")
    _print(as_json, exponent=leafbound.rates.minimax_exponent(orders if len(orders) > 1 else orders[0], d))


@app.command()
def scale(
    a: Approximation,
    b: Sampling,
    n: Rows,
    d: Features,
    beta: Beta = 1,
    feasible: Feasible = None,
    whole_cells: WholeCells = False,
    as_json: Json = False,
) -> None:
    """The cell side h with the least risk."""
    best = leafbound.rates.optimal_scale(a, b, n, d, beta, feasible, whole_cells)
    _print(as_json, best, risk=best.risk)


@app.command()
def rows(
    risk: Annotated[float, _real("The risk to reach.")],
    a: Approximation,
    b: Sampling,
    d: Features,
    beta: Beta = 1,
    feasible: Feasible = None,
    whole_cells: WholeCells = False,
    as_json: Json = False,
) -> None:
    """The estimation rows needed to reach a risk."""
    best = leafbound.rates.rows_needed(risk, a, b, d, beta, feasible, whole_cells)
    _print(as_json, best, risk=best.risk)


@app.command()
def occupancy(
    n: Rows,
    cell_probability: Annotated[float, _real("The least probability of a cell.")],
    cells: Annotated[int, Option(metavar="N", help="The number of cells.")] = 1,
    as_json: Json = False,
) -> None:
    """How evenly random rows fill fixed cells."""
    _print(as_json, leafbound.rates.random_occupancy(n, cell_probability, cells))


@app.command()
def grid(
    cells: Annotated[int, Option(metavar="N", help="Cells along a side.")],
    d: Features,
    shift: Annotated[bool, Option(help="Whether the grid is shifted at random.")] = True,
    as_json: Json = False,
) -> None:
    """The diameter and cells of a grid on the unit cube."""
    _print(as_json, leafbound.rates.grid_facts(cells, d, shift))


@app.command()
def mondrian(
    lifetime: Annotated[float, _real("The lifetime, λ.")],
    d: Features,
    at: Annotated[float, _real("Every coordinate of the query.")] = 0.5,
    as_json: Json = False,
) -> None:
    """The diameter and cells of a Mondrian partition."""
    _print(as_json, leafbound.rates.mondrian_facts(lifetime, d, at))


@app.command()
def median(
    depth: Annotated[int, Option(metavar="N", help="Cuts on each path.")], d: Features, as_json: Json = False
) -> None:
    """The sides and cells of a median partition."""
    _print(as_json, leafbound.rates.median_facts(depth, d))


@app.command()
def width(
    bias: Annotated[float, _real("The largest bias.")],
    sd: Annotated[float, _real("The largest standard deviation.")],
    level: Level = 0.95,
    tails: Annotated[str, Option(metavar="NAME", help="any, subgaussian or gaussian.")] = "any",
    sides: Annotated[int, Option(metavar="N", help="1 or 2.")] = 2,
    as_json: Json = False,
) -> None:
    """The half-width of an interval that allows for bias."""
    if not 0 < level < 1:
        raise ValueError(f"--level must be between 0 and 1, such as 0.95, not {level:g}.")
    half_width = float(leafbound.rates.half_width(bias, sd, 1 - level, tails, sides))
    _print(as_json, half_width=half_width, critical_value=half_width / sd if sd else None)


def _print(as_json: bool, result: Any = None, **more: Any) -> None:
    figures = (asdict(result) if result else {}) | more
    if as_json:
        show_json(figures)
    else:
        show(aligned([[name.replace("_", " "), _spelled(v)] for name, v in figures.items() if v is not None]))


def _spelled(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_spelled, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
