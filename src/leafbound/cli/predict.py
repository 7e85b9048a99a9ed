"""leafbound predict"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leafbound.cli.flags import Level, ModelPath, Reading, TablePath, Threads, numbers
from leafbound.cli.terminal import row_counter, show_json, tell, tell_notes, to_json
from leafbound.spelling import counted


class Side(StrEnum):
    BOTH = "both"
    LOWER = "lower"
    UPPER = "upper"


def predict(
    model: ModelPath,
    table: TablePath,
    *,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV, TSV or Parquet file. By default, CSV on standard output.")
    ] = None,
    level: Level = 0.95,
    side: Annotated[Side, Option(help="Both limits, or one alone.")] = Side.BOTH,
    quantiles: Annotated[list[str] | None, Option(metavar="P,Q", help="Add these quantiles of a new response.")] = None,
    exceed: Annotated[
        list[str] | None, Option(metavar="Y,Z", help="Add the probability that a new response is above each.")
    ] = None,
    n_jobs: Threads = None,
    reading: Reading,
    as_json: Annotated[bool, Option("--json", help="Print the rows as JSON or, with --out, a summary.")] = False,
) -> None:
    """Add predictions and their limits to each row of a table.

    mean_lower and mean_upper are limits for the average response of such rows. response_lower and response_upper
    are limits for a single new one. A model of a treatment adds effect, effect_lower and effect_upper instead.
    """
    import leafbound
    from leafbound.cli.answers import Wanted, answer, beside
    from leafbound.cli.queries import stream_queries
    from leafbound.cli.rows import naming_rows
    from leafbound.files.atomic import check_output
    from leafbound.files.write import is_parquet, table_writer
    from leafbound.runtime.threads import read_ahead, writing_behind

    if out:
        check_output(out, model, table)
    wanted = Wanted(level, side.value, numbers("--quantiles", quantiles), numbers("--exceed", exceed))
    forest = leafbound.load(model).set_params(n_jobs=n_jobs, verbose=False)
    rows, outside, notes = 0, 0, list[str]()
    with (
        _json_rows() if as_json and not out else table_writer(out) as writer,
        writing_behind(writer) as write,
        row_counter("Predicting", wanted=bool(out) or not sys.stdout.isatty()) as advance,
    ):
        for batch in read_ahead(stream_queries(forest, table, reading)):
            with naming_rows(batch.rows):
                answers = answer(forest, batch.values, wanted)
            typed = is_parquet(out) if out else as_json
            write(beside(batch.original_typed if typed else batch.original, answers))
            rows += len(answers)
            outside += answers["outside"].combine_chunks().true_count
            notes = batch.notes
            advance(len(answers))
    tell_notes(notes)
    unlike = f"{outside:,} unlike the training data (see 'outside')" if outside else "none unlike the training data"
    tell(f"Wrote {out}: {counted(rows, 'row')}, {unlike}." if out else f"Predicted {counted(rows, 'row')}, {unlike}.")
    if as_json and out:
        show_json({"out": out, "rows": rows, "outside": outside, "basis": forest.basis_, "notes": notes})


@contextmanager
def _json_rows() -> Iterator[Callable[[Any], None]]:
    """Yield a function that appends a table's rows to a JSON array on standard output."""
    opening = "[\n"

    def write(table: Any) -> None:
        nonlocal opening
        for row in table.to_pylist():
            sys.stdout.write(opening + to_json(row))
            opening = ",\n"

    yield write
    print("\n]", flush=True)
