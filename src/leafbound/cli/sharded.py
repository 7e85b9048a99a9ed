"""leafbound fit --shards"""

from pathlib import Path
from typing import Any

from leafbound.cli.flags import ColumnFlags, Reading, chances, number
from leafbound.cli.terminal import show, show_json, tell_notes
from leafbound.cli.training import check_stored_kinds, choose_columns, metadata_for, unfit_columns
from leafbound.cluster import ShardedBoostedRegressor, ShardedCausalForest, ShardedForestRegressor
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
    regressor = ShardedBoostedRegressor if method == "boosted" else ShardedForestRegressor
    kind: Any = ShardedCausalForest if flags.treatment else regressor
    unusable = {
        f"--method {method}": method not in (["auto"] if flags.treatment else ["auto", "plain", "boosted"]),
        "--max-diameter": "max_diameter" in parameters,
        "--link": "link" in parameters and method != "boosted",
        "--partition": "partition" in parameters and kind is not ShardedForestRegressor,
        "--assumptions": "smoothness" in parameters and kind is not ShardedForestRegressor,
        "--exposure": flags.exposure,
        "--time": flags.time,
        "--instrument": flags.instrument,
        "the flags for reading text, such as --missing": reading != Reading(),
    }
    if flag := next((flag for flag, given in unusable.items() if given), None):
        raise ValueError(
            f"--shards fits fewer kinds of model, to Parquet columns as they are stored. Leave out {flag}."
        )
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

    model, folder = kind(**parameters), out.resolve().parent
    model.set_params(n_shards=shards if shards == "auto" else number("--shards", shards))
    study = {
        "treatment": roles.treatment,
        "control": flags.control,
        "propensity": roles.propensity or chances(flags.propensity),
    }
    given = {"features": features, "weights": roles.weights, "groups": roles.groups, "workspace": folder}
    model.fit(table, roles.target, **given, **(study if roles.treatment else {}))
    model.metadata_ = metadata_for(table.resolve().name, roles)
    save(model.set_params(n_jobs=None), out)
    fitted, rows = model.model_, model.model_.rows
    result = {"average_effect": model.average_effect()} if roles.treatment else {"oob_mse": fitted.oob_mse}
    if as_json:
        figures = {"basis": fitted.basis, "rows": rows, "shards": len(fitted.files), **result}
        show_json({"model": out, "target": roles.target, "features": features, "left_out": left_out, **figures})
        return
    size = f"{counted(len(fitted.files), 'shard')} to {counted(rows, 'row')} and {counted(len(features), 'feature')}"
    if roles.treatment:
        show(f"Fitted {size}. The average effect:\n{result['average_effect']}\nWrote {out}.")
    else:
        show(f"Fitted {size}. The out-of-bag RMSE is about {figure(fitted.oob_mse**0.5)}.\nWrote {out}.")
