"""leafbound fit --shards"""

from pathlib import Path
from typing import Any

from leafbound.cli.flags import ColumnFlags, Reading, number
from leafbound.cli.terminal import show, show_json, tell_notes
from leafbound.cli.training import check_stored_kinds, choose_columns, metadata_for, unfit_columns
from leafbound.cluster import ShardedForestRegressor
from leafbound.files.atomic import check_not_input
from leafbound.files.parquet import parquet_source
from leafbound.saving import save
from leafbound.spelling import counted, figure
from leafbound.storage.folders import check_destination

_ROWS_TO_FIND_IDS = 10_000


def fit(
    table: Path,
    out: Path,
    flags: ColumnFlags,
    method: str,
    shards: str,
    parameters: dict[str, Any],
    reading: Reading,
    as_json: bool,
) -> None:
    unusable = {
        f"--method {method}": method not in ("auto", "plain"),
        "--max-diameter": "max_diameter" in parameters,
        "--link": "link" in parameters,
        "--exposure": flags.exposure,
        "--time": flags.time,
        "--treatment": flags.treatment,
        "the flags for reading text, such as --missing": reading != Reading(),
    }
    if flag := next((flag for flag, given in unusable.items() if given), None):
        raise ValueError(f"--shards fits the plain forest to Parquet columns as they are stored. Leave out {flag}.")
    check_not_input(out, table)
    check_destination(out)
    source, notes = parquet_source(table), list[str]()
    roles = (choice := choose_columns(source.names, str(table), flags)).roles
    head = next(source.blocks()).cells[:_ROWS_TO_FIND_IDS]
    # A column that is empty in the leading rows may have values later on.
    left_out = unfit_columns(
        head.select([name for name in roles.features if head[name].null_count < len(head)]), choice, notes
    )
    features = [name for name in roles.features if name not in (*left_out, *choice.labels)]
    check_stored_kinds(head.select(features), choice)
    tell_notes(notes)

    model, folder = ShardedForestRegressor(**parameters), out.resolve().parent
    model.set_params(n_shards=shards if shards == "auto" else number("--shards", shards))
    model.fit(table, roles.target, features=features, weights=roles.weights, groups=roles.groups, workspace=folder)
    model.metadata_ = metadata_for(table.resolve().name, roles)
    save(model.set_params(n_jobs=None), out)
    fitted, rows = model.model_, model.model_.rows
    if as_json:
        figures = {"basis": fitted.basis, "rows": rows, "shards": len(fitted.files), "oob_mse": fitted.oob_mse}
        show_json({"model": out, "target": roles.target, "features": features, "left_out": left_out, **figures})
    else:
        show(
            f"Fitted {counted(len(fitted.files), 'shard')} to {counted(rows, 'row')} and "
            f"{counted(len(features), 'feature')}. The out-of-bag RMSE is about {figure(fitted.oob_mse**0.5)}.\n"
            f"Wrote {out}."
        )
