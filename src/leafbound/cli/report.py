"""leafbound report"""

from pathlib import Path
from typing import Annotated

from typer import Option

from leafbound.cli.flags import Json, ModelPath
from leafbound.cli.terminal import show, show_json


def report(
    model: ModelPath,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
    title: Annotated[str | None, Option(metavar="TEXT", help="The page's heading.")] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page about a model, to hand to a colleague."""
    import leafbound
    from leafbound.files.atomic import check_output

    if model.is_dir():
        raise ValueError(f"{model} is a folder, and `report` takes a model file. For a sharded model, use `predict`.")
    check_output(out, model)
    leafbound.write_report(leafbound.load(model), out, title=title)
    if as_json:
        show_json({"report": out})
    else:
        show(f"Wrote {out}.")
