"""leafbound assumptions"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from leafbound.cli.fit import Method
from leafbound.cli.flags import ColumnFlags, Reading, TablePath
from leafbound.cli.terminal import show, tell_notes


def assumptions(
    table: TablePath,
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help="A new TOML file. By default, standard output.")] = None,
    flags: ColumnFlags,
    method: Annotated[Method, Option(help="The classifier needs no statement about noise.")] = Method.AUTO,
    reading: Reading,
) -> None:
    """Write a form for the statements that certify a fit.

    Give it the same columns as `fit`. Fill it in, and pass it to `fit --assumptions`.
    """
    from leafbound.cli.training import read_training
    from leafbound.files.assumptions import template
    from leafbound.files.atomic import atomic_path, check_output

    if out:
        check_output(out, table)
        if out.is_file():
            raise ValueError(f"{out} exists, and may hold your statements. Delete it first, or choose another name.")
    data = read_training(table, flags, reading.options(), bool(method.classifies))
    tell_notes(data.notes)
    text = template(data.features, data.kinds, data.roles.target, data.y, method.kind(flags))
    if not out:
        echo(text.encode(), nl=False)
        return
    with atomic_path(out) as temporary:
        temporary.write_text(text, "utf-8")
    show(f'Wrote {out}. Replace each "?" in it, then pass it to `leafbound fit --assumptions`.')
