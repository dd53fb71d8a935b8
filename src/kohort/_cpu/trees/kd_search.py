"""Neighbours among few columns: a k-d tree whose leaves are panels of points."""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import LANES, load, peek, round_up
from kohort._cpu.simd import bits, fma, lowest_bit, smallest, where, zeros
from kohort._cpu.threads import share
from kohort._cpu.tickets import claimed
from kohort._cpu.tile import pack_panels
from kohort._cpu.trees.kd_order import leaf_count
from kohort._cpu.trees.neighbours import NOBODY, Neighbours, is_better
from kohort._types import Floats, Integers

STACK = 128
_PART = 512
_SLACK = 1 + 1e-12  # a box and a point in it round their distances differently


class KdTree(NamedTuple):
    """Each point has a tag, and each node the range of its points' tags and columns."""

    points: Floats
    panels: Floats
    lightness: Floats
    tags: Integers
    boxes: Floats
    """By node: the greatest lightness, then each column's least and greatest value."""
    spans: Integers
    leaf_size: int


def leaf_size(d: int) -> int:
    """With more columns, a box costs more to test and rules out less."""
    return 16 if d <= 3 else 32 if d <= 8 else 128


@inlined
def enclose(tree: KdTree, node: int, point: int) -> None:
    """Widen a node's box to hold a point."""
    box = tree.boxes[node]
    box[0] = max(box[0], tree.lightness[point])
    for j, value in enumerate(tree.points[point]):
        box[2 * j + 1], box[2 * j + 2] = min(box[2 * j + 1], value), max(box[2 * j + 2], value)


@kernel
def _fit_boxes(tree: KdTree) -> None:
    boxes, leaves = tree.boxes, len(tree.boxes) // 2
    for leaf in range(leaves):
        for point in range(
            leaf * tree.leaf_size, min((leaf + 1) * tree.leaf_size, len(tree.points))
        ):
            enclose(tree, leaves + leaf, point)
    for node in range(leaves - 1, 0, -1):
        for j in range(boxes.shape[1]):
            left, right = boxes[2 * node, j], boxes[2 * node + 1, j]
            boxes[node, j] = min(left, right) if j & 1 else max(left, right)


@kernel
def _retag(tree: KdTree, tags: Integers) -> None:
    spans, leaves = tree.spans, len(tree.spans) // 2
    for leaf in range(leaves):
        low, high = 2**62, -1
        for point in range(leaf * tree.leaf_size, min((leaf + 1) * tree.leaf_size, len(tags))):
            tree.tags[point], low, high = tags[point], min(low, tags[point]), max(high, tags[point])
        spans[leaves + leaf, 0], spans[leaves + leaf, 1] = low, high
    for node in range(leaves - 1, 0, -1):
        spans[node, 0] = min(spans[2 * node, 0], spans[2 * node + 1, 0])
        spans[node, 1] = max(spans[2 * node, 1], spans[2 * node + 1, 1])


@inlined
def _gap(tree: KdTree, node: int, point: int, first: int, last: int) -> float:
    """The squared distance to a node's box; infinite if all its tags are from first to last."""
    if (first <= peek(tree.spans, 2 * node)) & (peek(tree.spans, 2 * node + 1) <= last):
        return np.inf
    d, gap = tree.points.shape[1], 0.0
    for j in range(d):
        x, at = peek(tree.points, point * d + j), node * (2 * d + 1) + 2 * j
        outside = x - min(max(x, peek(tree.boxes, at + 1)), peek(tree.boxes, at + 2))
        gap += outside * outside
    return gap


@inlined
def _scan_leaf(
    tree: KdTree, leaf: int, point: int, first: int, last: int, least: float, best: int
) -> tuple[float, int]:
    d, own = tree.points.shape[1], peek(tree.lightness, point)
    for start in range(leaf * tree.leaf_size, (leaf + 1) * tree.leaf_size, LANES):
        squares = zeros(np.float64, LANES)
        for j in range(d):
            step = load(tree.panels, start * d + j * LANES, LANES) - peek(
                tree.points, point * d + j
            )
            squares = fma(step, step, squares)
        tags, divisors = load(tree.tags, start, LANES), load(tree.lightness, start, LANES) + own
        is_wanted = ((tags < first) | (tags > last)) & (
            squares < divisors * (least * _SLACK + 1e-300)
        )
        if bits(is_wanted):
            costs = where(is_wanted, squares / divisors, np.inf)
            cost = smallest(costs)
            other = start + lowest_bit(bits(costs == cost))
            if is_better(cost, other, least, best):
                least, best = cost, other
    return least, best


@inlined
def nearest(
    tree: KdTree, point: int, first: int, last: int, least: float, stack: Floats
) -> tuple[float, int]:
    """The cheapest point up to `least` whose tag is not from `first` to `last`, and its cost.

    The search climbs from the point's own leaf, and descends into each sibling on the way.
    """
    leaves, own, best = len(tree.spans) // 2, peek(tree.lightness, point), NOBODY
    node = climbed = leaves + point // tree.leaf_size
    gap, depth = _gap(tree, node, point, first, last), np.uintp(0)
    while True:
        lightest = peek(tree.boxes, node * tree.boxes.shape[1])
        if gap < (own + lightest) * (least * _SLACK + 1e-300):
            if node < leaves:
                left = _gap(tree, 2 * node, point, first, last)
                right = _gap(tree, 2 * node + 1, point, first, last)
                node, gap = 2 * node + (right < left), min(left, right)
                stack[depth, 0], stack[depth, 1] = node ^ 1, max(left, right)
                depth += np.uintp(1)
                continue
            least, best = _scan_leaf(tree, node - leaves, point, first, last, least, best)
        if depth:
            depth -= np.uintp(1)
            node, gap = int(stack[depth, 0]), stack[depth, 1]
        elif climbed > 1:
            node, climbed = climbed ^ 1, climbed >> 1
            gap = _gap(tree, node, point, first, last)
        else:
            return least, best


@kernel
def _find(
    tickets: Integers,
    worker: int,
    tree: KdTree,
    queries: Integers,
    ceilings: Floats,
    stacks: Floats,
    out: Neighbours,
) -> None:
    for first in claimed(tickets, len(queries), _PART):
        for point in queries[first : first + _PART]:
            group = tree.tags[point]
            ceiling = ceilings[group]
            if out.costs[point] <= ceiling:
                cost, out.points[point] = nearest(
                    tree, point, group, group, ceiling, stacks[worker]
                )
                out.costs[point] = cost
                if cost < ceiling:
                    ceilings[group] = cost


class KdSearch:
    """A `NeighbourSearch`, for points that `kd_order` has sorted."""

    def __init__(self, points: Floats, lightness: Floats, threads: int) -> None:
        (m, d), self.threads = points.shape, threads
        size = leaf_size(d)
        room, nodes = round_up(m, size), 2 * leaf_count(m, size)
        padded, light = np.full((room, d), np.inf), np.ones(room)
        padded[:m], light[:m] = points, lightness
        boxes = np.tile([0, *[np.inf, -np.inf] * d], (nodes, 1))
        tags, spans = np.zeros(room, np.int64), np.zeros((nodes, 2), np.int64)
        self.tree = KdTree(
            points, pack_panels(padded, padded.dtype), light, tags, boxes, spans, size
        )
        _fit_boxes(self.tree)

    def tag(self, tags: Integers) -> None:
        """Give each point a tag."""
        _retag(self.tree, tags)

    def leaves_within(self, points: Integers, squares: Floats) -> float:
        """The share of the leaves that lie within these squared distances of some points."""
        tree, shares = self.tree, []
        boxes = tree.boxes[len(tree.boxes) // 2 :][: -(-len(tree.points) // tree.leaf_size)]
        low, high = boxes[:, 1::2].copy(), boxes[:, 2::2].copy()
        for x, square in zip(tree.points[points], squares, strict=True):
            outside = x - np.clip(x, low, high)
            shares.append(np.mean(np.einsum("ij,ij->i", outside, outside) <= square))
        return float(np.mean(shares))

    def find(self, queries: Integers, groups: Integers, ceilings: Floats, out: Neighbours) -> None:
        self.tag(groups)
        (m, d), stacks = self.tree.points.shape, np.empty((self.threads, STACK, 2))
        work = len(queries) * d * min(m / 4, 50 * 2 ** min(d, 30))
        share(_find, self.tree, queries, ceilings, stacks, out, threads=self.threads, work=work)
