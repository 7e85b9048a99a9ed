"""leafbound evaluate"""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from leafbound.cli.flags import Json, Level, LowerIsBetter, ModelPath, Reading, TablePath, Threads
from leafbound.cli.terminal import plain, show, show_json, tell_notes


@dataclass(frozen=True)
class Truth:
    """The columns that a labelled table has beside the features."""

    target: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own target.")] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, the model's own weights. '' means none.")
    ] = None
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own exposure.")] = None
    treatment: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own treatment.")] = None
    instrument: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own instrument.")] = None
    propensity: Annotated[
        str | None, Option(metavar="P", help="The known chance of treatment in this table. By default it is fitted.")
    ] = None


def evaluate(
    model: ModelPath,
    table: TablePath,
    *,
    truth: Truth,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Add the figures for each segment of this column.")] = None,
    level: Level = 0.95,
    lower_is_better: LowerIsBetter = False,
    n_jobs: Threads = None,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Measure a model's error, coverage and width on new data, and say which features moved.

    For a model of a treatment, judge its effects on a new study.
    """
    from leafbound.cli.queries import is_causal, load_file, read_labelled
    from leafbound.cli.rows import naming_rows

    forest = load_file(model, "evaluate").set_params(n_jobs=n_jobs, verbose=False)
    if by if is_causal(forest) else lower_is_better:
        raise ValueError(f"{'--by' if by else '--lower-is-better'} does not apply to this kind of model. Leave it out.")
    data = read_labelled(forest, model, table, reading, truth, by)
    tell_notes(data.notes)
    with naming_rows(data.rows, data.roles):
        own = {"lower_is_better": lower_is_better} if is_causal(forest) else {"by": data.by}
        evaluation = forest.evaluate(data.features, data.y, level=level, **own, **data.keywords)
    if as_json:
        show_json(plain(evaluation) | {"rows_without_target": data.rows_without_target, "notes": data.notes})
    else:
        show(evaluation.text())
