"""Merging the closest pair of centres, one at a time: Ward, centroid and median, with no matrix.

Clusters are tagged in order of birth, and a pair is the concern of its younger cluster. Each keeps
a lower bound on its cheapest pair, and looks again only when that bound is the lowest of all
(Müllner 2011).
"""

from typing import NamedTuple

import numpy as np

from kohort._cpu.compiler import inlined, kernel
from kohort._cpu.memory import LANES, peek
from kohort._cpu.trees.kd_search import STACK, KdTree, enclose, nearest
from kohort._cpu.trees.merges import WARD, Merges, room_for, selected, share_of
from kohort._cpu.trees.neighbours import NOBODY
from kohort._cpu.trees.tournament import set_key, winner
from kohort._types import Floats, Integers

_VALUES_PER_CALL = 1 << 28


class Clusters(NamedTuple):
    """By point of the tree, each cluster's size and its partner's tag; by tag, its point."""

    sizes: Floats
    partners: Integers
    places: Integers


@inlined
def move_centre(method: int, centres: Floats, sizes: Floats, gone: int, kept: int) -> None:
    """Make the kept cluster the union of the two."""
    share = share_of(method, sizes[gone], sizes[kept])
    for j in range(centres.shape[1]):
        centres[kept, j] += share * (centres[gone, j] - centres[kept, j])
    sizes[kept] += sizes[gone]


@inlined
def _note_oldest(tree: KdTree, leaf: int) -> None:
    """Update the least tags above a leaf, so that searches skip what is younger or gone."""
    first, node = leaf * tree.leaf_size, len(tree.spans) // 2 + leaf
    oldest = peek(tree.tags, first)
    for point in range(first, min(first + tree.leaf_size, len(tree.points))):
        oldest = min(oldest, peek(tree.tags, point))
    while node > 1 and tree.spans[node, 0] != oldest:
        tree.spans[node, 0] = oldest
        oldest, node = min(oldest, tree.spans[node ^ 1, 0]), node >> 1


@inlined
def _unite(method: int, tree: KdTree, clusters: Clusters, gone: int, kept: int, tag: int) -> None:
    move_centre(method, tree.points, clusters.sizes, gone, kept)
    for j, value in enumerate(tree.points[kept]):
        tree.panels[kept // LANES, j, kept % LANES] = value
    tree.panels[gone // LANES, 0, gone % LANES] = np.inf
    if method == WARD:
        tree.lightness[kept] = 0.5 / clusters.sizes[kept]
    clusters.places[tree.tags[gone]] = clusters.places[tree.tags[kept]] = NOBODY
    tree.tags[kept], tree.tags[gone], clusters.places[tag] = tag, len(clusters.places), kept
    _note_oldest(tree, gone // tree.leaf_size)
    _note_oldest(tree, kept // tree.leaf_size)
    node = len(tree.spans) // 2 + kept // tree.leaf_size
    while node:
        enclose(tree, node, kept)
        node >>= 1


@kernel
def _steps(
    method: int,
    tree: KdTree,
    clusters: Clusters,
    queue: Floats,
    tag: int,
    stack: Floats,
    out: Merges,
) -> None:
    done = 0
    while done < len(out.costs):
        point = winner(queue)
        other = clusters.places[clusters.partners[point]]
        if other != NOBODY:
            is_larger = clusters.sizes[point] >= clusters.sizes[other]
            gone, point = (other, point) if is_larger else (point, other)
            out.gone[done], out.kept[done], out.costs[done] = gone, point, queue[1]
            _unite(method, tree, clusters, gone, point, tag + done)
            set_key(queue, gone, np.inf)
            done += 1
        cost, other = nearest(tree, point, tree.tags[point], len(clusters.places), np.inf, stack)
        clusters.partners[point] = tree.tags[other]
        set_key(queue, point, cost)


def merge_centres(
    method: int, tree: KdTree, clusters: Clusters, queue: Floats, tag: int, count: int
) -> Merges:
    """Make `count` merges. `queue` holds the bounds, and `tag` is the first unused tag."""
    out, stack, batch = (
        room_for(count),
        np.empty((STACK, 2)),
        _VALUES_PER_CALL // tree.points.size + 1,
    )
    for done in range(0, count, batch):
        part = selected(out, slice(done, done + batch))
        _steps(method, tree, clusters, queue, tag + done, stack, part)
    return out
