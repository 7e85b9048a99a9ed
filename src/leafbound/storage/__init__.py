"""Fitted estimators in model files. This is format 2.

A model file is a zip. Its member `leafbound.json` is the header, and the others are arrays.

A name in the file never changes its meaning. To store something new, give it a new name, raise `VERSION` in
`versions.py`, and supply it there for older files. Then `python tests/storage/saved_cases.py` writes that version's
fixtures. The tests open every version's files, and fail when the fitted state gains a field that the format lacks.

Header
------
- `version`, `written_by`: the format's version, and the release that wrote the file.
- `estimator`: `regressor`, `classifier`, `local_linear`, `boosted`, `boosted_classifier` or `causal`.
- `parameters`, `classes`: the constructor's arguments by name, and the class labels or null, as typed values.
- `rows`: false for a file for serving. `metadata`: `metadata_`, or null.
- `schema`: `named`; `response`, a name or null; `calendar`, the feature, cycle and starting day of each further column
  of X; and `features`: each one's `name`, `kind`, `levels`, `origin`, `duration`, `ordered`, `unit` and `scale` (the
  two powers of ten around its usual sizes, or none).
- `seed`: that from which a warm start grows more trees.
- `sample`: `rows`, `weightless_rows`, `outputs`, `weighted`, and `repeats`: whether the units are copies that the fit
  found.
- `plan`: `occupancy`, `share`, `feature_share`, `honesty`, `standardise`, `partition`, `shift`, `max_diameter`,
  `has_cell_sides`, `has_domain`.
- `curve`: the number of `points` in the risk curve, or null.
- `settings`: the parameters as the fit used them, as typed values. They hold a certified fit's statements.
- `parts`: for each part that has a share, its `tag`, its `share`, and what is listed below.
- `outside`: the outside view, null in each key for a plain shard. `best` lists the best blend as `parts` does, with
  `same_as` for a place in `parts`; it is null if the model is that blend. `fall` is each output's fall, then its
  standard error. `forward` is null, or `mse`, `stand_ins`, `recent`, `drift`, `growth` and `horizon`.
- `timeline`: null, or the `column` that holds the time. If that is null, the floats `sample/times` do.
- `tamed`: null or absent, or the second fit for wild responses: its leading `rows`, `plan`, `link`, `parts` and
  `forward`.
- `recalibration`: null or absent, or its `rows`, each output's `y_range`, and whether it stayed `discrete`.
- `link`, `rate`: the link in use; and whether y was divided, and the weights multiplied, by an exposure.
- `arrays`: for each array, the byte places that are stored.

A typed value is itself if JSON has its type. Otherwise it is an object with one key: `tuple`, `dict` (a list of pairs),
`float` (infinity or NaN), `decimal`, `bytes` (hexadecimal), `date` or `datetime` (ISO 8601), `duration` (days, seconds,
microseconds), `scalar` (NumPy type, cells), `array` (type, cells, shape), `holder` (L, beta), `noise` (max_sd, tails),
`grid` (cells, shift) or `mondrian` (lifetime).

Arrays
------
An array is a flat list of 64-bit integers, last axis fastest. The member `name.k` holds byte k of every entry, with
k = 0 the lowest. A place that is not stored is zero.

Floats are kept as their IEEE 754 bits, column by column, in three arrays. `name/distinct` has an entry for each column.
Where it is 0, the column stands in `name/values` as it is. Otherwise `name/values` has that many distinct values, and
`name/codes` has each row's index among them.

- `sample/X`, `sample/y`, `sample/weight`: floats, the rows of positive weight, shuffled by unit. A unit is a group, or
  else a row. A class is a row of indicators.
- `sample/weightless`: floats, the features of the other rows, in the table's order.
- `sample/unit_sizes`, `sample/origin`: the rows in each unit, and each row's place in the table.
- `plan/cell_sides`, `plan/domain`: floats, each feature's cell size, and its lower and upper limit.
- `curve/leaf_size`, `curve/mse`, `curve/std_error`: the risk curve. The last two are floats.
- `forest/…`: the plain forest.
- `tamed/rows`, `tamed/y`: the wild rows' places in the sample; and floats, the tamed responses of those that the second
  fit had. That fit's plan, forest and parts are under `tamed/` too.
- `recalibration/scores`, `recalibration/weight`: floats, each new row's residual / scale, and its weight.

Parts
-----
With two classes, chains and surfaces have one output.

- `plain` has nothing of its own.
- `local_linear` has `ridge`, the forest `slopes/…`, and `slopes/features`, those that have slopes.
- `honest_chains` has `chain_bases`; and for chain N, the forest `chainN/…` without `drawn`, and the floats `steps` and
  `mass` for each leaf. Only format 1 fitted these.
- `oblivious_chains` has `link`, and under `chains/`:

  - `fold_sizes`: the number of the sample's rows, in order, that each chain held out. A rival saw none of the rest.
  - `start`, `scale`: floats, (chains, outputs). A chain's margin is `start` + `scale` × the sum of its steps.
  - `numbers`, `stand_ins`, `edge_counts`, `edges`: for each numeric column, its feature, the float that a missing value
    counts as, and its float edges. A value's code is the number of edges below it.
  - `categories`, `tables`: the feature of each further column; and for each chain and such column, the code of each
    level and then of an unseen one.
  - `depths`: each tree's depth, the same in all chains.
  - `columns`, `cuts`: for each chain, tree and level l, bit l of the leaf's number is set if that column's code is
    above the cut.
  - `steps`, `masses`: the bits of 32-bit floats. Each leaf's step, (chains, outputs, leaves), and the weight of its
    rows, (chains, leaves).

- `smooth` and `shapes` have `number`, `link`, the leading `rows` that have out-of-bag fits, and `surfaces`: each one's
  fits, rank and landmarks. Under `smoothN/`, where N is `number`, all but two arrays are floats:

  - `limits`, `metric_deviation`: each surface's lowest and highest margin, and the error that its metric adds.
  - `out_of_bag`: (rows, outputs).
  - `K/features`, `K/slot_counts`, `K/knots`: surface K's terms. Each is linear between its knots, and has a last slot
    for a missing value.
  - `K/intercept`, `K/additive`, `K/alpha`: by fit, first on all rows and then without each fold. The margin is
    intercept + Σ additive + Σ α / (1 + ‖z − landmark‖²).
  - `K/coordinates`, `K/landmarks`: (slots, rank), whose terms add up to z, and (rank, landmarks).

Forests
-------
Trees cut columns. There is one for each feature, then a twin for each feature that has missing numbers. A missing
number is the lowest finite float in its own column, and the highest in the twin. A row goes right if its value is above
the threshold. For a category, the value is its level's position in that tree.

- `split_counts`: the number of splits in each tree.
- `shapes`: for each split in preorder, 1 if its left child is a split, plus 2 if its right child is.
- `columns`: each split's column.
- `cuts`: for the splits in order of column, k if the threshold is a/2 + b/2, where a and b are the column's k-th
  distinct training value and the next; otherwise 0.
- `thresholds`: floats, those whose cut is 0, in that order.
- `positions`: for each tree and category, each level's position, then that of an unseen level.
- `drawn`: for each tree, a bit for each unit that it drew, eight to an entry, lowest first.
- `leavesT`, in a large forest only: for the eight trees from tree T on, each estimation row's leaf within its tree.

Without those, each tree's estimation rows are sent down it. A file in which a leaf stays empty is refused.
Counting from 0, they are the drawn units that are odd under `single` honesty, and all the drawn units
under `unsplit`. Under `swapped` they are the odd ones in even trees, and the even ones in odd trees.

A causal model
--------------
Beside `schema`, `seed` and `sample`, the header has `treatment` and `instrument` (null, or a `name` and typed `arms`),
whether the propensity is `known`, the outcome's `bounds` or null, and `comparisons`. Each of those has `settings`,
`weighted`, `reach` (the largest possible effect, or null), `leftover` (the likely bias of an average), and a blend's
`plan`, `link` and `parts`.

The floats `treatment` and `instrument` hold each row's dose, or its arm's position. `propensity/` has the floats `mean`
and `overlap`, and the marks `trimmed`. `effectK/` has comparison K's marks of its `rows`, their floats `response` and
`weight`, its blend, and the floats `residuals/outcome`, `treatment`, `lever`, `riesz`, `overlap` and `compliance`.

A file for serving
------------------
Forests have no `drawn`, and every threshold is a float. A smooth part has no `out_of_bag`. All further arrays are
floats. A table is `values`, with a row for each leaf and a last column of weights if the model is `weighted`, and
`limits`, the ends of each mean.

- `outline` has `rows`, `units`, `outputs`, `weighted`, `bounded`, `link`, `parts`, `best`, `time_column` and `forward`.
  Under `outline/` are `X` (lowest, highest, median), `moments` (mean, deviation), `y` (mean, and its variance),
  `gains`, `slopes`, `levels`, and the tables `partN/means` and `partN/nearby` for each forest among the parts.
- `tamed` is null, or the outline of the second fit, under `tamed/`.
- `responses` has, for each output, `knots`, `values`, `discrete`, `ends`, `pulls`, `factors`, and `trends`: those of
  the scale, the centre and each tail. `recalibrated` stands beside it. The arrays are `responseK/knots`, `scores` and
  `values`, the forest `noise_forest`, and the tables `near` and `noise`.

A sharded model
---------------
It is a folder, with an ordinary model file for each shard and for a plain forest's rivals. `leafbound-shards.json`
lists them. Its `estimator` is `regressor`, `boosted` or `causal`, and absent means the first.

Format 1
--------
In place of `settings` and `parts`, the header has `statements` (smoothness and noise, or null) and `blend` (null, or
`shares` of the plain, local linear and boosted parts, with `ridge` and `chain_bases`). The schema lacks `response`,
`calendar`, `ordered`, `unit` and `scale`. The boosted part is `honest_chains`, the link is the identity, and there are
no rates. The outside view is made on first use, and a sharded model has none. The other settings are taken from `plan`,
and from `parameters` where those agree with it.
"""
