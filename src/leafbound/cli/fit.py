"""leafbound fit"""

import sys
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from leafbound.cli.flags import ColumnFlags, Json, Reading, TablePath, Threads, number
from leafbound.cli.terminal import show, show_json, tell_notes


class Method(StrEnum):
    AUTO = "auto"
    PLAIN = "plain"
    LOCAL_LINEAR = "local-linear"
    BOOSTED = "boosted"
    CLASSIFIER = "classifier"
    PLAIN_CLASSIFIER = "plain-classifier"

    @property
    def classifies(self) -> bool | None:
        """None if that depends on the target."""
        if self in (Method.AUTO, Method.PLAIN, Method.BOOSTED):
            return None
        return self != Method.LOCAL_LINEAR

    def kind(self, flags: ColumnFlags) -> str:
        """Of the model that statements are for."""
        return "causal" if flags.treatment else "classifier" if self.classifies else "regressor"


@dataclass(frozen=True)
class ForestFlags:
    """The estimators' parameters, under their own names."""

    n_estimators: Annotated[int | None, Option("--n-estimators", "--trees", metavar="N", help="By default 200.")] = None
    min_samples_leaf: Annotated[
        str | None, Option(metavar="N", help="The fewest estimation rows in a leaf. By default 'auto'.")
    ] = None
    max_samples: Annotated[float | None, Option(metavar="SHARE", help="The share of rows that a tree draws.")] = None
    max_features: Annotated[
        str | None, Option(metavar="N", help="Features tried at a node: a count, a share, sqrt or log2.")
    ] = None
    partition: Annotated[str | None, Option(metavar="NAME", help="auto, cart, median, mondrian or grid.")] = None
    max_diameter: Annotated[float | None, Option(metavar="SIZE", help="Cut cells until they are this small.")] = None
    random_state: Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same model.")] = 0
    n_jobs: Threads = None

    def parameters(self) -> dict[str, Any]:
        """Those that were given."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        for name in ("min_samples_leaf", "max_features"):
            if not given.get(name, "auto")[:1].isalpha():
                given[name] = number(f"--{name.replace('_', '-')}", given[name])
        return given


def fit(
    table: TablePath,
    *,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    flags: ColumnFlags,
    method: Annotated[Method, Option(help="auto is the most accurate, for numbers or for labels.")] = Method.AUTO,
    link: Annotated[str | None, Option(metavar="NAME", help="auto, identity, log or logit.")] = None,
    assumptions: Annotated[
        Path | None, Option(metavar="FILE", help="Statements to certify under: see `leafbound assumptions`.")
    ] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Grow the trees on this Dask cluster.")] = None,
    shards: Annotated[
        str | None, Option(metavar="N", help="For Parquet too large for memory: a number of shards, or 'auto'.")
    ] = None,
    no_rows: Annotated[
        bool, Option("--no-rows", help="Write a model for serving, without the training table.")
    ] = False,
    forest: ForestFlags,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Fit a model to a table, or the effect of a treatment in it, and say what limits it."""
    import leafbound
    from leafbound.cli import methods, sharded, summary
    from leafbound.cli.rows import naming_rows, row_numbers
    from leafbound.cli.training import read_training
    from leafbound.cluster import on_cluster
    from leafbound.files.assumptions import read_assumptions
    from leafbound.files.atomic import check_output

    statements = read_assumptions(assumptions, method.kind(flags)) if assumptions else {}
    parameters = forest.parameters() | statements | ({"link": link} if link else {})
    cluster = on_cluster(scheduler) if scheduler else nullcontext()
    if shards and no_rows:
        raise ValueError("A sharded model answers from its shards' rows. Leave out --no-rows, or --shards.")
    if shards:
        with cluster:
            sharded.fit(table, out, flags, method, shards, parameters, reading, as_json)
        return
    check_output(out, table, *filter(None, [assumptions]))
    if flags.treatment and no_rows:
        raise ValueError("A treatment's averages and intervals come from the rows. Leave out --no-rows.")
    causal = methods.build_causal(method, parameters) if flags.treatment else None
    is_settled = bool(assumptions or causal)
    data = read_training(table, flags, reading.options(), bool(method.classifies) if is_settled else method.classifies)
    estimator = (causal or methods.build(method, parameters, data.has_labels)).set_params(verbose=sys.stderr.isatty())
    if not as_json:
        show(summary.columns_as_text(data) + ("\n" if data.notes else ""))
    tell_notes(data.notes)

    choose = method == Method.AUTO and not link and isinstance(estimator, leafbound.BoostedForestRegressor)
    with cluster, naming_rows(data.rows, data.roles):
        model = methods.fit_best(estimator, data) if choose else methods.fit(estimator, data)
        diagnosis = model.diagnose()
        model.metadata_ = data.metadata | ({} if causal else row_numbers(diagnosis, data.rows))
        leafbound.save(model.set_params(verbose=False, n_jobs=None), out, rows=not no_rows)
    if not causal:
        diagnosis = diagnosis.in_file(model.metadata_.get("row_numbers", {}))
    held = "which holds the training rows" + " (see --no-rows)" * (not causal)
    kind = "for serving, without the training rows" if no_rows else held
    if as_json:
        show_json({"model": out, "holds_rows": not no_rows, **summary.as_record(data, model), "diagnosis": diagnosis})
    else:
        show(f"\n{summary.method_as_text(model, choose)}\n\n{diagnosis.text()}\n\nWrote {out}, {kind}.")
