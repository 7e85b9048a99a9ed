"""The fitted chains, and their answers.

The prediction is the mean of the chains' own. A training row is answered out of bag by the one chain that held it out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leafbound.learners.boosted.coding import Bins, Codes, Singles, code_numbers
from leafbound.learners.boosted.levels import Levels, code_levels
from leafbound.learners.boosted.oblivious import Trees, add_path_moves, sum_row_steps, sum_steps
from leafbound.learners.links import Link
from leafbound.runtime.arrays import Floats, Ints, read_only
from leafbound.runtime.kernels import kernel
from leafbound.runtime.threads import run_all

# A block's codes and margins should stay in the fastest caches.
_ROWS_PER_BLOCK, _FEW_OUTPUTS = 1024, 8
# Under this many rows, it is faster to answer them one at a time.
_FEW_ROWS = 8


class Moves(NamedTuple):
    """The prediction is the baseline plus the sum of the features' moves."""

    baseline: Floats  # (queries, outputs); it differs only between rows that different chains answer
    moves: Floats  # (queries, features, outputs)


class _Scratch(NamedTuple):
    values: Floats  # (rows + 1,), so never empty
    codes: Codes  # (columns, rows)
    leaf: Codes  # (rows,)
    reached: NDArray[np.uint64]  # (trees,)
    sums: Singles  # (moved outputs, rows)


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """Chain c's margin is `start[c] + scale[c] ×` the sum of its steps.

    With two classes the trees have one output, and move the second class's margin only. Where a method takes `rows`,
    they give each query's row in the sample, or -1 for a new one, as in `trees.sample.Queries`.
    """

    link: Link
    start: Floats  # (chains, outputs)
    scale: Floats  # (chains, outputs)
    fold_bounds: Ints  # chain c never saw the sample's rows [c] to [c + 1]
    bins: Bins
    levels: Levels
    trees: Trees

    def predict(self, X: Floats, rows: Ints | None = None) -> Floats:
        """The mean of y: (queries, outputs)."""
        if rows is None:
            return self._in_blocks(X, lambda block: self._means(block).sum(axis=1) / len(self.start))
        prediction = np.empty((len(X), self.start.shape[1]))
        for chains, asked in self._assign(rows):
            prediction[asked] = self.predict_chains(X[asked], chains).sum(axis=1) / len(chains)
        return prediction

    def predict_chains(self, X: Floats, chains: range | None = None) -> Floats:
        """Each chain's own prediction: (queries, chains, outputs)."""
        return self._in_blocks(X, lambda block: self._means(block, chains))

    def chain_of(self, rows: Ints) -> Ints:
        """The chain that held out each of these rows of the sample, or -1 for a row that no chain saw."""
        return np.where(rows < self.fold_bounds[-1], np.searchsorted(self.fold_bounds, rows, "right") - 1, -1)

    def contributions(self, X: Floats, rows: Ints | None = None) -> Moves:
        """How far each feature's splits move the prediction, along the queries' paths, on the scale of y."""
        terms = np.empty((len(X), X.shape[1] + 1, self.start.shape[1]))
        for chains, asked in self._assign(np.full(len(X), -1) if rows is None else rows):
            terms[asked] = self._in_blocks(X[asked], partial(self._mean_terms, chains))
        return Moves(terms[:, -1], terms[:, :-1])

    def _assign(self, rows: Ints) -> list[tuple[range, Ints]]:
        """The sets of chains that answer, each with its queries."""
        own, every = self.chain_of(rows), range(len(self.start))
        return [
            (every if chain < 0 else every[chain : chain + 1], np.flatnonzero(own == chain)) for chain in np.unique(own)
        ]

    def _in_blocks(self, X: Floats, answer: Callable[[Floats], Floats]) -> Floats:
        X, most = read_only(X), _ROWS_PER_BLOCK if self.start.shape[1] <= _FEW_OUTPUTS else _ROWS_PER_BLOCK // 4
        if len(X) <= most:
            return answer(X)
        tasks = [slice(first, first + most) for first in range(0, len(X), most)]
        return np.concatenate(run_all(lambda block: answer(X[block]), tasks))

    def _scratch(self, rows: int) -> _Scratch:
        codes = np.empty((len(self.bins.feature) + len(self.levels.feature), rows), np.uint16)
        sums = np.empty((self.trees.steps.shape[1], rows), np.float32)
        reached = np.empty(len(self.trees.depths), np.uint64)
        return _Scratch(np.empty(rows + 1), codes, np.empty(rows, np.uint16), reached, sums)

    def _means(self, X: Floats, chains: range | None = None) -> Floats:
        chains = chains or range(len(self.start))
        margins, scratch = np.empty((len(X), len(chains), self.start.shape[1])), self._scratch(len(X))
        code_numbers(self.bins, X, scratch.values, scratch.codes)
        _margins(self.levels, self.trees, self.start, self.scale, chains.start, X, scratch, margins)
        return self.link.mean(margins)

    def _mean_terms(self, chains: range, X: Floats) -> Floats:
        """The features' moves and then the baseline, averaged over the chains: (queries, features + 1, outputs)."""
        scratch, features, outputs = self._scratch(len(X)), X.shape[1], self.start.shape[1]
        code_numbers(self.bins, X, scratch.values, scratch.codes)
        means = np.empty((2, 2 << int(self.trees.depths.max(initial=0))))
        terms = np.zeros((len(X), features + 1, outputs))
        for chain in chains:
            by_column = np.zeros((len(scratch.sums), len(scratch.codes) + 1, len(X)))
            _path_moves(self.levels, self.trees, chain, X, scratch, means, by_column)
            moves = np.zeros((features + 1, len(X), outputs))
            for column, feature in enumerate([*self.bins.feature, *self.levels.feature, features]):
                moves[feature, :, -len(by_column) :] += by_column[:, column].T
            moves *= self.scale[chain]
            start = self.start[chain] + moves[-1]
            terms[:, :-1] += self.link.moves_of_mean(start[:, None], moves[:-1].swapaxes(0, 1).copy())
            terms[:, -1] += self.link.mean(start)
        terms /= len(chains)
        # A prediction is summed in 32 bits. The moves share its rounding, so that they add up to it.
        rounding, sizes = self._means(X, chains).mean(axis=1) - terms.sum(axis=1), np.abs(terms[:, :-1])
        terms[:, :-1] += rounding[:, None] * (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300))
        return terms


@kernel
def _margins(
    levels: Levels, trees: Trees, start: Floats, scale: Floats, first: int, X: Floats, scratch: _Scratch, out: Floats
) -> None:
    """Fill `out`, which is (rows, chains from the first, outputs). The numbers are already coded."""
    fixed = out.shape[2] - len(scratch.sums)
    for chain in range(first, first + out.shape[1]):
        code_levels(levels, chain, X, scratch.codes)
        if len(X) < _FEW_ROWS:
            for row in range(len(X)):
                sum_row_steps(trees, chain, scratch.codes[:, row], scratch.reached, scratch.sums[:, row])
        else:
            sum_steps(trees, chain, scratch.codes, scratch.leaf, scratch.sums)
        for k in range(out.shape[2]):
            for row in range(len(X)):
                moved = scale[chain, k] * scratch.sums[k - fixed, row] if k >= fixed else 0.0
                out[row, chain - first, k] = start[chain, k] + moved


@kernel
def _path_moves(
    levels: Levels, trees: Trees, chain: int, X: Floats, scratch: _Scratch, means: Floats, moves: Floats
) -> None:
    code_levels(levels, chain, X, scratch.codes)
    add_path_moves(trees, chain, scratch.codes, scratch.leaf, means, moves)
