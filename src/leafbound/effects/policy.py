"""Whom to treat, as a small tree. It is chosen on the first three fifths of the units, and valued on the rest."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from leafbound.constants.effects import SPLIT_PRICE
from leafbound.docstrings import documented
from leafbound.effects.averages import Effects, Entry, effects
from leafbound.effects.model import CausalModel
from leafbound.effects.tree_search import Search, Tree, leaf_of, paths
from leafbound.features.encoding import Feature
from leafbound.features.schema import Schema
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_bars
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.tabular import Columns, Prose
from leafbound.results.values import EXACT, MANY_ROWS, MISSING, commonest, round_quantiles, spelled
from leafbound.runtime.arrays import Floats, Ints
from leafbound.trees.sample import TYPICAL_ROWS, Queries

_BINS, _MOST_FEATURES, _MOST_ROWS = 32, 16, 20_000
_LEAST_SHARE = 0.01


class _Binned(NamedTuple):
    """One feature. Bin 0 is for a missing number, or for a level that is rare or unseen."""

    j: int
    feature: Feature
    edges: Floats  # or the codes of the common levels, in the order of their bins
    is_category: bool
    has_gaps: bool

    def __call__(self, X: Floats) -> Ints:
        x = X[:, self.j]
        if self.is_category:
            return (x[:, None] == self.edges) @ np.arange(1, len(self.edges) + 1)
        return np.where(np.isnan(x), 0, 1 + np.searchsorted(self.edges, x))

    def condition(self, cut: int, is_above: bool) -> str:
        name = self.feature.name
        if self.is_category:
            return f"{name} is {'' if is_above else 'not '}one of {', '.join(spelled(self.feature, self.edges[cut:]))}"
        if not cut:
            return f"{name} is {'not ' * is_above}missing"
        (edge,) = spelled(self.feature, self.edges[cut - 1 : cut], EXACT)
        return f"{name} > {edge}" if is_above else f"{name} ≤ {edge}" + f" or {MISSING}" * self.has_gaps


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Policy(Prose):
    """A rule for each leaf, numbered from 0 as they print. Values are in units of the outcome, net of cost.

    Attributes
    ----------
    rules, actions, shares
        Each leaf's conditions, the arm that it gets, and its share of the rows. For a dose, 1 is one more unit.
    value
        The gain for each row over giving everyone the control, on rows that did not choose the tree.
    gain
        The same, over giving everyone `uniform`.
    uniform
        The best single arm, as the choosing rows have it.
    findings, verdict
        What was found, as data and as sentences.

    Examples
    --------
    >>> causal.policy(depth=1, cost=1).actions.tolist()
    [0, 1]
    """

    rules: tuple[str, ...]
    actions: np.ndarray
    shares: Floats
    value: Effects
    gain: Effects
    uniform: Any
    findings: tuple[Finding, ...]
    verdict: tuple[str, ...]
    _schema: Schema
    _columns: list[_Binned]
    _tree: Tree
    _names: list[str]
    basis: str = "estimated"

    def apply(self, X: Any) -> Ints:
        """The number of each row's leaf, which is its place in `rules`.

        Returns
        -------
        ndarray of shape (rows,)
            Whole numbers, from 0.

        Examples
        --------
        >>> causal.policy(depth=1, cost=1).apply([[0.1, 0.5], [0.9, 0.5]]).tolist()
        [0, 1]
        """
        return leaf_of(self._tree, _bins(self._columns, self._schema.encode(X)))

    def predict(self, X: Any) -> np.ndarray:
        """The arm that each row should get.

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `arms_`. For a dose, 1 is one more unit.

        Examples
        --------
        >>> causal.policy(depth=1, cost=1).predict([[0.9, 0.5]]).tolist()
        [1]
        """
        return self.actions[self.apply(X)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each leaf's share of the rows. Those that do not get the control are in colour.

        Examples
        --------
        >>> ax = causal.policy(depth=1, cost=1).plot()
        """
        labels = [f"{k}. {name}" for k, name in enumerate(self._names)]
        is_treated = np.array([action > 0 for _, action in paths(self._tree)])
        return draw_bars(labels, self.shares, is_treated, "{:.0%}".format, "share of the rows", "leaf", ax)

    def _blocks(self) -> Iterable[str | Columns]:
        lines = zip(self.rules, self._names, self.shares, strict=True)
        yield "\n".join(
            f"- {k}. {rule} ({share:.0%} of the rows): {name}." for k, (rule, name, share) in enumerate(lines)
        )
        yield " ".join(self.verdict)


def choose_policy(model: CausalModel, depth: int, costs: Floats, sign: int, level: float) -> Policy:
    """The rewards are the effects that a refit to the choosing rows predicts, which are far less noisy than scores."""
    study, sample, arms = model.study, model.study.sample, range(len(model.comparisons))
    stages = [model.stages(k)[-2:][0] for k in arms]
    start = max(stage.judged.start for stage in stages)
    choosing = Queries(sample.X[: min(start, _MOST_ROWS)])
    rewards = _net(np.hstack([stage.blend.predict(choosing) for stage in stages]), costs, sign)
    by_arm = [stage.blend.contributions(choosing.take(slice(TYPICAL_ROWS))).var(axis=0)[0] for stage in stages]
    moves = study.schema.by_feature(np.sum(by_arm, axis=0))
    favoured = np.sort(np.argsort(-moves, kind="stable")[: min(np.count_nonzero(moves), _MOST_FEATURES) or 1])
    columns = [_binned(model, j, choosing.X[:, j], rewards) for j in favoured]
    rewards *= sample.row_weights[: choosing.size, None]
    price, fewest = SPLIT_PRICE * np.ptp(rewards, axis=1).sum(), max(int(_LEAST_SHARE * choosing.size), MANY_ROWS)
    tree = Search(_bins(columns, choosing.X), rewards, price, fewest).best(depth)

    leaves, uniform = paths(tree), int(rewards.sum(axis=0).argmax())
    leaf, actions = leaf_of(tree, _bins(columns, sample.X)), np.array([action for _, action in leaves])
    value, gain = (_value(model, start, actions[leaf], rival, costs, sign, level) for rival in (0, uniform))
    labels = np.arange(2) if study.treatment.is_dose else study.treatment.arms
    names = _action_names(model)
    findings = [found("policy_value", rows=sample.size - start, control=names[0], **value._figures(level))]
    if uniform and len(leaves) > 1:
        findings.append(found("policy_gain", uniform=names[uniform], **gain._figures(level)))
    # A later cut of the same side of a feature says all that an earlier one does.
    tightest = ({(column, side): cut for column, cut, side in steps} for steps, _ in leaves)
    conditions = ([columns[column].condition(cut, side) for (column, side), cut in each.items()] for each in tightest)
    return Policy(
        rules=tuple(" and ".join(each) or "everyone" for each in conditions),
        actions=labels[actions],
        shares=np.bincount(leaf, sample.row_weights) / sample.row_weights.sum(),
        value=value,
        gain=gain,
        uniform=labels[uniform],
        findings=tuple(findings),
        verdict=sentences(findings),
        _schema=study.schema,
        _columns=columns,
        _tree=tree,
        _names=[names[action] for action in actions],
    )


def _net(effect: Floats, costs: Floats, sign: int) -> Floats:
    """The control's zero, and then each arm's gain: (rows, actions)."""
    return np.pad(sign * effect - costs, ((0, 0), (1, 0)))


def _value(model: CausalModel, start: int, action: Ints, rival: int, costs: Floats, sign: int, level: float) -> Effects:
    """Of these actions over giving everyone the `rival`, on the rows from `start`."""
    scores = [model.scores(k).take(slice(start, None)) for k in range(len(model.comparisons))]
    gains = _net(np.column_stack([each.values for each in scores]), costs, sign)
    choice = np.eye(gains.shape[1])[action[start:]] - np.eye(gains.shape[1])[rival]
    part, terms = scores[0].weight / scores[0].weight.sum(), (choice * gains).sum(axis=1)
    riesz = (choice[:, 1:] * np.column_stack([each.riesz for each in scores])).sum(axis=1)
    estimate = float(part @ terms)
    own = replace(scores[0], riesz=riesz).with_error(estimate, part * (terms - estimate), part * choice.any(axis=1))
    return effects([Entry("", "", own.beside(model.average(0)))], level, scalar=True)


def _action_names(model: CausalModel) -> list[str]:
    arms = model.study.treatment.arm_names
    if arms in (["0", "1"], ["False", "True"]):
        return ["no treatment", "the treatment"]
    return list(map(repr, arms)) or ["the same dose", "one more unit"]


def _bins(columns: list[_Binned], X: Floats) -> Ints:
    return np.array([column(X) for column in columns])


def _binned(model: CausalModel, j: int, x: Floats, rewards: Floats) -> _Binned:
    """Levels are ordered along the direction in which the rewards differ most."""
    feature = model.schema.features[j]
    if model.study.sample.level_counts[j]:
        counts = np.bincount(codes := x.astype(np.int64))
        common = commonest(counts, _BINS, MANY_ROWS)
        centred = rewards - rewards.mean(axis=0)
        means = np.bincount(codes, centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1])[common] / counts[common]
        return _Binned(j, feature, common[np.argsort(means, kind="stable")].astype(float), True, False)
    known = np.sort(x[~np.isnan(x)])
    values, counts = np.unique(known, return_counts=True)
    is_few = len(values) <= _BINS and (counts >= MANY_ROWS).all()
    edges = values[:-1] if is_few else round_quantiles(known, np.arange(1, _BINS) / _BINS, 0.3 / _BINS)
    return _Binned(j, feature, edges, False, len(known) < len(x))
