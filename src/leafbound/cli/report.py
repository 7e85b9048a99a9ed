"""leafbound report"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from leafbound.cli.evaluate import Truth
from leafbound.cli.flags import Json, LowerIsBetter, ModelPath, Reading
from leafbound.cli.terminal import show, show_json, tell_notes


def report(
    model: ModelPath,
    *,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    test: Annotated[Path | None, Option(metavar="TABLE", help="Also judge the model on these new rows.")] = None,
    show_rows: Annotated[bool, Option("--show-rows", help="List the least sure training rows on the page.")] = False,
    cost: Annotated[float, Option(metavar="Y", help="For a treatment: that of one row, in the target's units.")] = 0,
    lower_is_better: LowerIsBetter = False,
    truth: Truth,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Write one HTML page about a model, to hand to a colleague."""
    import leafbound
    from leafbound.cli.queries import load_file, read_labelled
    from leafbound.cli.rows import naming_rows
    from leafbound.files.atomic import check_output

    check_output(out, model, *filter(None, [test]))
    forest = load_file(model, "report")
    write = partial(
        leafbound.write_report, forest, out, title, show_rows=show_rows, cost=cost, lower_is_better=lower_is_better
    )
    if test:
        data = read_labelled(forest, model, test, reading, truth)
        tell_notes(data.notes)
        with naming_rows(data.rows, data.roles):
            write(test=(data.features, data.y, data.keywords))
    else:
        write()
    if as_json:
        show_json({"report": out})
    else:
        show(f"Wrote {out}.")
