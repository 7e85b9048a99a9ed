"""leafbound evaluate"""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from leafbound.cli.flags import Json, Level, ModelPath, Reading, TablePath, Threads
from leafbound.cli.terminal import show, show_json, tell_notes


def evaluate(
    model: ModelPath,
    table: TablePath,
    *,
    target: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own target.")] = None,
    weights: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, the model's own weights. '' means none.")
    ] = None,
    exposure: Annotated[str | None, Option(metavar="COLUMN", help="By default, the model's own exposure.")] = None,
    level: Level = 0.95,
    n_jobs: Threads = None,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Measure a model's error, coverage and width on new data."""
    import leafbound
    from leafbound.cli.queries import metadata_of, read_labelled
    from leafbound.cli.rows import naming_rows

    if model.is_dir():
        raise ValueError(f"{model} is a folder, and `evaluate` takes a model file. For a sharded model, use `predict`.")
    forest = leafbound.load(model).set_params(n_jobs=n_jobs, verbose=False)
    target = target or metadata_of(forest).get("target")
    if not target:
        raise ValueError(f"{model} does not name its target. Pass --target with the column of true values.")
    exposure = exposure or metadata_of(forest).get("exposure")
    if bool(exposure) != forest.model_.estimand.is_rate:
        remedy = "was fitted without an exposure. Leave out" if exposure else "predicts a rate. Name its column with"
        raise ValueError(f"{model} {remedy} --exposure.")
    data = read_labelled(forest, table, reading, target, weights, exposure)
    tell_notes(data.notes)
    with naming_rows(data.rows, data.roles):
        evaluation = forest.evaluate(data.features, data.y, level, **data.keywords)
    if as_json:
        show_json(asdict(evaluation) | {"rows_without_target": data.rows_without_target, "notes": data.notes})
    else:
        show(evaluation.text())
