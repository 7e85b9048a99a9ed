"""leafbound recalibrate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from leafbound.cli.evaluate import Truth
from leafbound.cli.flags import Json, Level, ModelPath, Reading, TablePath, Threads
from leafbound.cli.terminal import show, show_json, tell_notes


def recalibrate(
    model: ModelPath,
    table: TablePath,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write. It may be the same one.")],
    truth: Truth,
    level: Level = 0.95,
    n_jobs: Threads = None,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Recalibrate a model's response intervals and quantiles on new rows, without a refit."""
    import leafbound
    from leafbound.cli.queries import class_names, is_causal, load_file, read_labelled
    from leafbound.cli.rows import naming_rows
    from leafbound.files.atomic import check_output
    from leafbound.spelling import counted, figure

    forest = load_file(model, "recalibrate").set_params(n_jobs=n_jobs, verbose=False)
    check_output(out, table)
    if class_names(forest) or is_causal(forest):
        kind = "a model of a treatment" if is_causal(forest) else "a classifier"
        raise ValueError(f"{model} is {kind}, which has no response intervals to recalibrate.")
    data = read_labelled(forest, model, table, reading, truth)
    tell_notes(data.notes)
    with naming_rows(data.rows, data.roles):
        before = forest.evaluate(data.features, data.y, level, **data.keywords)
        after = forest.recalibrate(data.features, data.y, **data.keywords).evaluate(
            data.features, data.y, level, **data.keywords
        )
    leafbound.save(forest.set_params(n_jobs=None), out)
    if as_json:
        figures = {"coverage_before": before.coverage, "width_before": before.width, "width": after.width}
        show_json({"model": out, "rows": after.rows, "level": level, **figures, "notes": data.notes})
    else:
        show(
            f"The {100 * level:g}% interval held {before.coverage:.1%} of these {counted(after.rows, 'response')}. "
            f"Recalibrated on them, its mean width goes from {figure(before.width)} to {figure(after.width)}. "
            f"Predictions are unchanged.\n\nWrote {out}."
        )
