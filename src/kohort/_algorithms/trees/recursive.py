"""Top-down trees by recursive flat clustering (Steinbach, Karypis & Kumar 2000).

A split's height is its cluster's sum of squares. Each cluster draws its own random numbers, so the
top of the tree is the same however far it is grown.
"""

import heapq
from dataclasses import dataclass, field

import numpy as np

from kohort._algorithms.trees.halving import (
    FEW_ROWS,
    Halver,
    by_kmeans,
    first_from_the_rest,
    sum_of_squares,
)
from kohort._cpu.exact import PlainSearch
from kohort._cpu.trees.bisect import halve_to_the_end
from kohort._cpu.trees.merges import Merges, joined, linkage_matrix, renamed, room_for, selected
from kohort._passes import Shard
from kohort._rows.base import Rows
from kohort._rows.subset import subset
from kohort._types import Floats, Integers


@dataclass(order=True)
class _Leaf:
    """Ordered as they are split. `number` is the leaf's place among the present ones."""

    rank: tuple[float, int, int]
    number: int = field(compare=False)
    members: Integers = field(compare=False)
    cost: float = field(compare=False)
    seed: int = field(compare=False)


def _one_merge(gone: int, kept: int, cost: float) -> Merges:
    return Merges(np.array([gone]), np.array([kept]), np.array([cost]))


def _undone(splits: Merges) -> Floats:
    count = len(splits.costs)
    return linkage_matrix(selected(splits, np.arange(count)[::-1]), count + 1)


class Splitting:
    """A growing tree. Split t leaves one side in leaf ``parents[t]``, and makes leaf t + 1."""

    def __init__(self, rows: Rows, halver: Halver, by_size: bool, rng: np.random.Generator) -> None:
        self.rows, self.halver, self.by_size = rows, halver, by_size
        self.leaves = [self._leaf(0, np.arange(len(rows)), sum_of_squares(rows), rng)]
        self.parents: list[int] = []
        self.centres: list[Floats] = []
        self.splits = [room_for(0)]

    def grow(self, count: int, height: float = -1) -> None:
        """Split until there are `count` leaves, or the next is no higher than `height`."""
        while len(self.leaves) < count and self.leaves[0].cost > height:
            leaf = heapq.heappop(self.leaves)
            halves, split, centres = self._split(leaf, len(self.parents) + 1)
            for half in halves:
                heapq.heappush(self.leaves, half)
            self.parents.append(leaf.number)
            self.centres.append(centres)
            self.splits.append(split)

    def leaf_of_each_row(self) -> Integers:
        """The number of each row's leaf."""
        numbers = np.empty(len(self.rows), np.intp)
        for leaf in self.leaves:
            numbers[leaf.members] = leaf.number
        return numbers

    def tree_over_leaves(self, leaves: Integers) -> Floats:
        """The linkage matrix of the splits so far, given `leaf_of_each_row`."""
        return _undone(renamed(joined(self.splits), leaves))

    def tree_over_rows(self) -> Floats:
        """The linkage matrix, after splitting what is left down to single rows."""
        parts, sizes, waiting = [room_for(0)], [np.empty(0, int)], sorted(self.leaves)
        while waiting:
            leaf = waiting.pop()
            members, m = leaf.members, len(leaf.members)
            if leaf.cost == 0:
                parts.append(Merges(members[:-1], members[1:], np.zeros(m - 1)))
                sizes.append(np.arange(m, 1, -1))
            elif self.halver is by_kmeans and m <= FEW_ROWS:
                splits, counts = halve_to_the_end(self.rows.take(members))
                parts.append(
                    renamed(splits._replace(costs=splits.costs.clip(0, leaf.cost)), members)
                )
                sizes.append(counts)
            else:
                halves, split, _ = self._split(leaf, 0)
                waiting += halves
                parts.append(split)
                sizes.append(np.array([m]))
        rest, size = joined(parts), np.concatenate(sizes)
        keys = (-rest.costs, -size, rest.costs == 0) if self.by_size else (-size, -rest.costs)
        return _undone(joined([*self.splits, selected(rest, np.lexsort(keys))]))

    def _leaf(self, number: int, members: Integers, cost: float, rng: np.random.Generator) -> _Leaf:
        worth = len(members) if self.by_size and cost else cost
        rank = -worth, -len(members), int(members[0])
        return _Leaf(rank, number, members, cost, int(rng.integers(2**63)))

    def _split(self, leaf: _Leaf, number: int) -> tuple[list[_Leaf], Merges, Floats]:
        rows, rng = subset(self.rows, leaf.members), np.random.default_rng(leaf.seed)
        is_second, costs, centres = (
            self.halver(rows, rng) if leaf.cost else first_from_the_rest(rows)
        )
        first, second = leaf.members[~is_second], leaf.members[is_second]
        costs = np.minimum(costs, leaf.cost) * [len(first) > 1, len(second) > 1]
        halves = [
            self._leaf(leaf.number, first, costs[0], rng),
            self._leaf(number, second, costs[1], rng),
        ]
        return halves, _one_merge(first[0], second[0], leaf.cost), centres


def follow_splits(rows: Rows, parents: Integers, centres: Floats) -> Integers:
    """The leaf that each row reaches, going to the nearer centre at every split."""
    threads = rows.like(np.ones((1, rows.shape[1])), None).threads

    def follow(shard: Shard) -> Integers:
        X, leaves = shard.take(np.arange(len(shard))), np.zeros(len(shard), np.int32)
        members = [np.arange(len(shard))]
        for parent, pair in zip(parents, centres, strict=True):
            own = members[parent]
            is_second = PlainSearch(X.take(own, 0), threads, 2).assign(pair) == 1
            leaves[own[is_second]] = len(members)
            members[parent] = own[~is_second]
            members.append(own[is_second])
        return leaves

    return rows.collect(follow)
