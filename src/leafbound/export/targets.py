"""The plain forest, for SHAP and for Treelite. Both get 64-bit thresholds, and one feature for each column of X."""

import warnings
from typing import Any

import numpy as np

from leafbound.docstrings import documented
from leafbound.estimators.base import BaseForest
from leafbound.export.nodes import LEAF, Nodes, each_tree, occupancy, with_thresholds_only
from leafbound.model import Model
from leafbound.runtime.arrays import Floats

# The most nodes that copying subtrees for categories may add to a forest.
_MOST_COPIES = 20_000_000
# SHAP refuses a node without rows, and a copied subtree may have none.
_NEARLY_EMPTY = 1e-12


@documented
def to_matrix(model: BaseForest, X: Any, *, ranks: bool = False) -> Floats:
    """A table as the float64 matrix that an exported forest takes, with the columns in their order at fit.

    Numbers stay as they are, dates become days, categories become codes, and a missing number is NaN.
    The cycles of dates follow the features. With `ranks`, it is the matrix for `to_shap(model, ranks=True)`.

    Returns
    -------
    ndarray of shape (rows, columns)
        A column for each feature, then for each cycle of a date.

    Examples
    --------
    >>> export.to_matrix(forest, X_new).shape
    (200, 2)
    """
    fitted = _sum_of_trees(model)
    matrix = fitted.schema.encode(X).copy()
    if fitted.clock and (later := fitted.clock.is_later(matrix)).any() and len(fitted.forward().stand_ins) > 1:
        warnings.warn(
            f"{later.sum():,} rows are later than the training rows. `predict` averages those over earlier times, "
            "which the exported trees do not.",
            stacklevel=2,
        )
    for feature, thresholds in _thresholds(fitted).items() if ranks else ():
        x = matrix[:, feature]
        matrix[:, feature] = np.where(np.isnan(x), np.nan, np.searchsorted(thresholds, x))
    return matrix


@documented
def to_shap(model: BaseForest, *, ranks: bool = False) -> dict[str, Any]:
    """The forest as the dict that `shap.TreeExplainer` takes. A classifier's outputs are its probabilities.

    The model must be a plain forest without uneven sample weights. SHAP's trees cannot test a set of levels, so a
    category's cut becomes several thresholds, each with a copy of the subtree below. Over 20 million such nodes are
    refused. With background data SHAP numbers nodes in 16 bits, so a tree must then have under 32,768.

    Returns
    -------
    dict
        The argument of `shap.TreeExplainer`.

    Examples
    --------
    >>> import shap
    >>> shap.TreeExplainer(export.to_shap(forest)).shap_values(export.to_matrix(forest, X_new)).shape
    (200, 2)
    """
    fitted = _sum_of_trees(model)
    thresholds = _thresholds(fitted) if ranks else {}
    trees = []
    for original in each_tree(fitted):
        tree = with_thresholds_only(original, len(original.left) + _MOST_COPIES // fitted.forest.tree_count)
        if tree is None:
            raise ValueError(
                "SHAP's trees cannot test a set of levels, and spelling out this forest's categories as thresholds "
                "makes them too large. Merge rare levels, raise min_samples_leaf, or use model.contributions(X)."
            )
        trees.append(_shap_tree(tree, fitted.sample.X, thresholds))
    return {"trees": trees, "input_dtype": np.float64, "internal_dtype": np.float64, "tree_output": "raw_value"}


@documented
def to_treelite(model: BaseForest) -> Any:
    """The forest as a `treelite.Model`. A classifier's outputs are its probabilities.

    Returns
    -------
    treelite.Model
        Its thresholds and leaves are 64-bit, so keep the matrix in float64.

    Examples
    --------
    >>> export.to_treelite(forest).num_tree
    20
    """
    fitted = _sum_of_trees(model)
    try:
        from treelite import model_builder
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "to_treelite needs Treelite, which is in the export extra: pip install treelite."
        ) from error

    trees, outputs = fitted.forest.tree_count, fitted.outputs
    targets, classes = (1, outputs) if fitted.estimand.is_probability else (outputs, 1)
    builder = model_builder.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=model_builder.Metadata(
            num_feature=fitted.sample.X.shape[1],
            task_type="kMultiClf" if classes > 1 else "kRegressor",
            average_tree_output=False,
            num_target=targets,
            num_class=[classes] * targets,
            leaf_vector_shape=(targets, classes),
        ),
        # -1 marks a tree that answers for every target, or every class.
        tree_annotation=model_builder.TreeAnnotation(
            num_tree=trees, target_id=[-1 if targets > 1 else 0] * trees, class_id=[-1 if classes > 1 else 0] * trees
        ),
        postprocessor=model_builder.PostProcessorFunc(name="identity_multiclass" if classes > 1 else "identity"),
        base_scores=[0.0] * outputs,
    )
    for tree in each_tree(fitted):
        _build_tree(builder, tree)
    return builder.commit()


def _sum_of_trees(model: BaseForest) -> Model:
    if not isinstance(model, BaseForest):
        raise TypeError(f"Export takes a fitted leafbound forest, got a {type(model).__name__}.")
    fitted = model._model
    if fitted.blend.had_rivals:
        raise ValueError(
            f"{type(model).__name__} cannot be exported: it blends in regressions which no sum of trees can hold. "
            "Export a HonestForestRegressor or HonestForestClassifier, or use model.contributions(X)."
        )
    if fitted.sample.weight is not None:
        raise ValueError(
            "A forest fitted with sample weights cannot be exported: it predicts a ratio of two sums of trees, "
            "not one sum. Fit without sample_weight, or use model.contributions(X)."
        )
    return fitted


def _thresholds(model: Model) -> dict[int, Floats]:
    """The distinct thresholds of each feature that is not a category, in order."""
    splits = model.forest.splits
    features = model.sample.columns.feature[splits["column"]]
    groups = np.split(splits["threshold"][np.argsort(features)], np.cumsum(np.bincount(features))[:-1])
    return {j: np.unique(group) for j, group in enumerate(groups) if not model.sample.level_counts[j]}


def _shap_tree(tree: Nodes, X: Floats, ranked: dict[int, Floats]) -> dict[str, np.ndarray]:
    thresholds = tree.threshold.copy()
    for feature in ranked.keys() & set(tree.feature.tolist()):
        cuts = tree.feature == feature
        thresholds[cuts] = np.searchsorted(ranked[feature], thresholds[cuts])
    return {
        "children_left": tree.left,
        "children_right": tree.right,
        "children_default": np.where(tree.missing_left, tree.left, tree.right),
        "features": np.where(tree.left == LEAF, LEAF, tree.feature),
        "thresholds": thresholds,
        "values": tree.value,
        "node_sample_weight": _cover(tree, X),
    }


def _cover(tree: Nodes, X: Floats) -> Floats:
    """Each node's rows, with a trace added to every leaf. SHAP needs two children to add up to their parent."""
    cover, levels = occupancy(tree, X), [np.zeros(1, np.int64)]
    cover[cover == 0] = _NEARLY_EMPTY
    while len(levels[-1]):
        levels[-1] = splits = levels[-1][tree.left[levels[-1]] != LEAF]
        levels.append(np.concatenate([tree.left[splits], tree.right[splits]]))
    for splits in reversed(levels):
        cover[splits] = cover[tree.left[splits]] + cover[tree.right[splits]]
    return cover


def _build_tree(builder: Any, tree: Nodes) -> None:
    builder.start_tree()
    nodes = zip(*(part.tolist() for part in tree[:6]), strict=True)
    for node, (left, right, feature, threshold, missing_left, value) in enumerate(nodes):
        builder.start_node(node)
        ways = {"default_left": missing_left, "left_child_key": left, "right_child_key": right}
        if left == LEAF:
            builder.leaf(value if len(value) > 1 else value[0])
        elif node in tree.levels_left:
            codes = np.flatnonzero(tree.levels_left[node]).tolist()
            builder.categorical_test(feature, category_list=codes, category_list_right_child=False, **ways)
        else:
            builder.numerical_test(feature, threshold, opname="<=", **ways)
        builder.end_node()
    builder.end_tree()
