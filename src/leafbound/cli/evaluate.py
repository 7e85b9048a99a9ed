"""leafbound evaluate"""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

from leafbound.cli.flags import Json, Level, ModelPath, Reading, TablePath, Threads
from leafbound.cli.terminal import show, show_json, tell_notes


@dataclass(frozen=True)
class Truth:
    """The columns that a labelled table has beside the features."""

    target: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own target.")] = None
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, the model's own weights. '' means none.")
    ] = None
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own exposure.")] = None


def evaluate(
    model: ModelPath,
    table: TablePath,
    *,
    truth: Truth,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Add the figures for each segment of this column.")] = None,
    level: Level = 0.95,
    n_jobs: Threads = None,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Measure a model's error, coverage and width on new data, and say which features moved."""
    from leafbound.cli.queries import load_file, read_labelled
    from leafbound.cli.rows import naming_rows

    forest = load_file(model, "evaluate").set_params(n_jobs=n_jobs, verbose=False)
    data = read_labelled(forest, model, table, reading, truth, by)
    tell_notes(data.notes)
    with naming_rows(data.rows, data.roles):
        evaluation = forest.evaluate(data.features, data.y, level, by=data.by, **data.keywords)
    if as_json:
        show_json(asdict(evaluation) | {"rows_without_target": data.rows_without_target, "notes": data.notes})
    else:
        show(evaluation.text())
