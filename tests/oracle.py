"""The definitions, written slowly in plain Python. Nothing here imports leafbound: it reads a forest's arrays."""

import math
import statistics
from collections import defaultdict


class Oracle:
    """Rows are numbered as in the shuffled sample. A query is a list of encoded features."""

    def __init__(self, forest, sample):
        self.forest = forest
        self.X = sample.X.tolist()
        self.rows, self.trees = range(len(self.X)), range(len(forest.structure_half))
        self.weight = [1.0] * len(self.X) if sample.weight is None else sample.weight.tolist()
        bounds = sample.unit_bounds.tolist()
        self.unit = [unit for unit in range(len(bounds) - 1) for _ in range(bounds[unit], bounds[unit + 1])]
        self.levels = sample.level_counts.tolist()
        self.observed = [[value for value in values if not math.isnan(value)] for values in zip(*self.X, strict=True)]
        self.gapped = [j for j, values in enumerate(self.observed) if len(values) < len(self.X)]
        self.feature = [*range(len(self.levels)), *self.gapped]

    def goes_right(self, tree, column, threshold, value):
        j = self.feature[column]
        if self.levels[j]:
            first_slot = sum(count + 1 for count in self.levels[:j] if count)
            return self.forest.positions[tree][first_slot + int(value)] > threshold
        if not math.isnan(value):
            return value > threshold
        if j in self.gapped:
            return column != j
        return statistics.median(self.observed[j]) > threshold

    def path(self, tree, x):
        """The leaf's number within its tree, and the (column, threshold, went right) of each step to it."""
        splits = self.forest.splits[self.forest.split_bounds[tree] : self.forest.split_bounds[tree + 1]]
        node, steps = 0 if len(splits) else ~0, []
        while node >= 0:
            threshold, column, children = splits[node].tolist()
            right = bool(self.goes_right(tree, column, threshold, x[self.feature[column]]))
            steps.append((column, threshold, right))
            node = int(children[int(right)])
        return ~node, steps

    def leaf(self, tree, x):
        return self.path(tree, x)[0]

    def leaf_count(self, tree):
        return int(self.forest.split_bounds[tree + 1] - self.forest.split_bounds[tree]) + 1

    def members(self, tree, leaf):
        """The estimation rows that the forest has stored for a leaf."""
        place = self.forest.split_bounds[tree] + tree + leaf
        return self.forest.members[self.forest.member_bounds[place] : self.forest.member_bounds[place + 1]].tolist()

    def drew(self, tree, row):
        return bool(int(self.forest.drawn[tree][row // 8]) & (1 << row % 8))

    def in_structure_half(self, tree, row):
        return self.unit[row] % 2 == self.forest.structure_half[tree]

    def estimation_rows(self, tree):
        return [row for row in self.rows if self.drew(tree, row) and not self.in_structure_half(tree, row)]

    def recount(self, tree):
        """Each leaf's estimation rows, found by routing them."""
        leaves = [[] for _ in range(self.leaf_count(tree))]
        for row in self.estimation_rows(tree):
            leaves[self.leaf(tree, self.X[row])].append(row)
        return leaves

    def weights(self, x, row=None):
        """The weight of every row at x. If x is the training row `row`, out of bag."""
        trees, allowed = self.trees, set(self.rows)
        if row is not None:
            allowed = {other for other in self.rows if self.unit[other] != self.unit[row]}
            trees = (
                [tree for tree in self.trees if not self.drew(tree, row)]
                or [tree for tree in self.trees if not self.in_structure_half(tree, row)]
                or self.trees
            )
        alpha = [0.0] * len(self.X)
        for tree in trees:
            members = self.members(tree, self.leaf(tree, x))
            for member in allowed.intersection(members):
                alpha[member] += 1 / len(members)
        if not any(alpha):
            alpha = [float(other in allowed) for other in self.rows]
        total = sum(a * v for a, v in zip(alpha, self.weight, strict=True))
        return [a * v / total for a, v in zip(alpha, self.weight, strict=True)]

    def unit_squares(self, weights):
        sums = defaultdict(float)
        for unit, weight in zip(self.unit, weights, strict=True):
            sums[unit] += weight
        return sum(total**2 for total in sums.values())

    def diameter(self, tree, x):
        """Euclidean, with numbers scaled by their training range, in a domain that is widened to hold x."""
        _, steps = self.path(tree, x)
        cuts = [[step for step in steps if self.feature[step[0]] == j] for j in range(len(x))]
        return math.hypot(*(self._side(tree, j, cuts[j], x[j]) for j in range(len(x))))

    def _side(self, tree, j, cuts, value):
        def holds(other):
            return all(self.goes_right(tree, column, threshold, other) == right for column, threshold, right in cuts)

        if self.levels[j]:
            return float(value == self.levels[j] or sum(map(holds, range(self.levels[j]))) > 1)
        known = self.observed[j] or [0.0]
        domain = known if math.isnan(value) else [*known, value]
        low = max([min(domain), *(threshold for _, threshold, right in cuts if right)])
        high = min([max(domain), *(threshold for _, threshold, right in cuts if not right)])
        holds_missing = holds(math.nan) if j in self.gapped else math.isnan(value)
        length = max(domain) - min(domain) if holds_missing and low <= high else max(high - low, 0.0)
        return length / (max(known) - min(known) or 1.0)

    def errors_by_size(self, y, sizes, forest_size):
        """Each row's squared out-of-bag error when every tree stops at its last node with `size` rows.

        The variance between trees is rescaled to a forest of `forest_size`. NaN without two out-of-bag trees.
        """
        paths = [[self.path(tree, x)[1] for x in self.X] for tree in self.trees]
        nodes = defaultdict(list)
        for tree in self.trees:
            for row in self.estimation_rows(tree):
                for depth in range(len(paths[tree][row]) + 1):
                    nodes[tree, *paths[tree][row][:depth]].append(row)

        def stop(tree, row, size):
            passed = [nodes[tree, *paths[tree][row][:depth]] for depth in range(len(paths[tree][row]) + 1)]
            return ([node for node in passed if len(node) >= size] or passed[:1])[-1]

        def error(row, size):
            stops = [stop(tree, row, size) for tree in self.trees if not self.drew(tree, row)]
            if len(stops) < 2:
                return math.nan
            mass = statistics.fmean(statistics.fmean([self.weight[i] for i in node]) for node in stops)
            misses = [statistics.fmean([self.weight[i] * (y[i] - y[row]) for i in node]) / mass for node in stops]
            mean = statistics.fmean(misses)
            variance = sum((miss - mean) ** 2 for miss in misses) / (len(misses) - 1)
            return mean**2 + variance * (1 / forest_size - 1 / len(misses))

        return [[error(row, size) for size in sizes] for row in self.rows]


def gain(left, y, weight):
    """The fall in the weighted sum of squares when the rows that `left` marks are parted from the rest."""

    def squares(rows):
        mean = sum(weight[i] * y[i] for i in rows) / sum(weight[i] for i in rows)
        return sum(weight[i] * (y[i] - mean) ** 2 for i in rows)

    rows = range(len(y))
    return squares(rows) - squares([i for i in rows if left[i]]) - squares([i for i in rows if not left[i]])
