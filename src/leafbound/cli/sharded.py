"""leafbound fit --shards"""

from pathlib import Path
from typing import Any

from leafbound.cli.flags import Reading, Roles, number
from leafbound.cli.terminal import counted, show, show_json, tell_notes
from leafbound.cli.training import find_columns, split_names, unfit_columns
from leafbound.cluster import ShardedForestRegressor
from leafbound.cluster.parts import leading_rows
from leafbound.cluster.saving import save_sharded
from leafbound.files.atomic import check_not_input
from leafbound.files.shards import check_destination
from leafbound.inference.tabular import figure

_ROWS_TO_FIND_IDS = 10_000


def fit(
    table: Path,
    out: Path,
    roles: Roles,
    method: str,
    shards: str,
    parameters: dict[str, Any],
    reading: Reading,
    as_json: bool,
) -> None:
    unusable = {
        f"--method {method}": method not in ("auto", "plain"),
        "--max-diameter": "max_diameter" in parameters,
        "--categories": roles.categories,
        "the flags for reading text, such as --missing": reading != Reading(),
    }
    if flag := next((flag for flag, given in unusable.items() if given), None):
        raise ValueError(f"--shards fits the plain forest to Parquet columns as they are stored. Leave out {flag}.")
    check_not_input(out, table)
    check_destination(out)
    head = leading_rows(table, _ROWS_TO_FIND_IDS)
    names, notes = head.column_names, list[str]()
    columns, drop, keep, groups, (target,), weighting = (
        find_columns(given, names, str(table))
        for given in (
            *(split_names(given, names) for given in (roles.columns, roles.drop, roles.keep, roles.group_by)),
            [roles.target],
            [roles.weights] if roles.weights else [],
        )
    )
    unused = {target, *drop, *(set(groups + weighting) - set(keep + columns))}
    candidates = [name for name in names if name not in unused and (not columns or name in keep + columns)]
    # A column that is empty in the leading rows may have values later on.
    judged = head.select([name for name in candidates if head[name].null_count < len(head)])
    left_out = unfit_columns(judged, keep + columns, [], notes)
    features, weights = [name for name in candidates if name not in left_out], next(iter(weighting), None)
    tell_notes(notes)

    model = ShardedForestRegressor(**parameters)
    model.set_params(n_shards=shards if shards == "auto" else number("--shards", shards))
    model.fit(table, target, features=features, weights=weights, groups=groups, workspace=out.resolve().parent)
    model.metadata_ = {"target": target, "source": table.resolve().name, "weights": weights, "groups": groups}
    save_sharded(model.set_params(n_jobs=None), out)
    rows = model.model_.rows
    if as_json:
        fitted = {"basis": model.basis_, "rows": rows, "shards": model.n_shards_, "oob_mse": model.oob_mse_}
        show_json({"model": out, "target": target, "features": features, "left_out": left_out, **fitted})
    else:
        show(
            f"Fitted {counted(model.n_shards_, 'shard')} to {counted(rows, 'row')} and "
            f"{counted(len(features), 'feature')}. The out-of-bag RMSE is about {figure(model.oob_mse_**0.5)}.\n"
            f"Wrote {out}."
        )
