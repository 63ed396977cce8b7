"""Growing trees on one part."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shardlearn.forest.bagging import limit, lot
from shardlearn.forest.columns import MISSING, Binned, Columns, borrow, columns_of, give_back, partition
from shardlearn.forest.splitting import Sample, best_threshold, blank_sample, draw_class, purity
from shardlearn.forest.trees import STACK, Nodes, Trees
from shardlearn.jit import inner, kernel
from shardlearn.jit.random import uniform


class Members(NamedTuple):
    """The rows of a part, grouped by class."""

    order: np.ndarray  # (n,) uint32
    tags: np.ndarray  # (n,) in that order
    bounds: np.ndarray  # (classes + 1,)
    weights: np.ndarray  # (n,) by row, as whole numbers of their class's unit
    units: np.ndarray  # (classes,)


@dataclass(frozen=True)
class Part:
    binned: Binned
    members: Members
    class_weights: np.ndarray


class Rules(NamedTuple):
    features: int  # tried at each node
    is_entropy: bool
    max_depth: int
    min_split: int
    votes_leaf_weight: bool


@dataclass(frozen=True)
class Planting:
    """A few trees to grow. Each has a multiplier for its bag, which also seeds it, and a share of each class."""

    rules: Rules
    multipliers: np.ndarray  # (trees,)
    shares: np.ndarray  # (trees, classes)
    deadline: np.ndarray


class _Scratch(NamedTuple):
    rows: np.ndarray  # each waiting node's rows of each class are a run of these
    spare: np.ndarray
    features: np.ndarray  # a permutation of the columns
    waiting: np.ndarray  # (STACK, 3) node, depth and number of runs
    runs: np.ndarray  # (STACK + 1, classes, 3) class, start and end; the last is the node in hand
    scales: np.ndarray  # (classes,) the weight of one unit
    class_weights: np.ndarray


def grow(part: Part, planting: Planting) -> tuple[list[Trees], np.ndarray]:
    """The trees, and the sum over them of each column's share of the gain in purity."""
    (width, rows), classes = part.binned.shape, len(part.class_weights)
    columns, sample = columns_of(part.binned), blank_sample(classes, rows)
    indices = np.empty(rows + 1, np.uint32), np.empty(rows + 1, np.uint32), np.empty(width, np.int32)
    stacks = np.empty((STACK, 3), np.int64), np.empty((STACK + 1, classes, 3), np.int64)
    nodes = Nodes.blank(2 * rows + 1, rows + classes)
    trees: list[Trees] = []
    importances = np.zeros(width)
    for multiplier, shares in zip(planting.multipliers, planting.shares, strict=True):
        if trees and time.time() > planting.deadline[0]:
            break
        class_weights = part.class_weights * (shares.max() / shares)
        scratch = _Scratch(*indices, *stacks, class_weights * part.members.units, class_weights)
        gains, state = np.zeros(width), np.array([multiplier], np.uint64)
        sizes = _grow(
            columns, part.members, planting.rules, multiplier, limit(shares), state, scratch, sample, nodes, gains
        )
        trees.append(Trees.of_one(nodes, *sizes, multiplier))
        importances += gains / (gains.sum() or 1)
    return trees, importances


@kernel
def _grow(
    columns: Columns,
    members: Members,
    rules: Rules,
    multiplier: np.uint32,
    limits: np.ndarray,
    state: np.ndarray,
    scratch: _Scratch,
    sample: Sample,
    nodes: Nodes,
    gains: np.ndarray,
) -> tuple[int, int]:
    """Overwrites `nodes` with one tree and adds to `gains`. Returns how many nodes and votes it has."""
    _draw_bag(members, multiplier, limits, scratch)
    for column in range(len(scratch.features)):
        scratch.features[column] = column
    for label in range(len(limits)):  # the votes that all pure leaves share
        nodes.vote_classes[label] = label
        nodes.vote_weights[label] = scratch.class_weights[label] if rules.votes_leaf_weight else 1
    node_count, vote_count, height = 1, len(limits), 1
    while height:
        height -= 1
        node, depth, classes = scratch.waiting[height, 0], scratch.waiting[height, 1], scratch.waiting[height, 2]
        runs, size = scratch.runs[STACK], 0
        for slot in range(classes):
            for field in range(3):
                runs[slot, field] = scratch.runs[height, slot, field]
            size += runs[slot, 2] - runs[slot, 1]
        if classes == 1:
            nodes.columns[node], nodes.links[node] = -1, runs[0, 0]
            nodes.thresholds[node] = nodes.shifts[node] = 0
            continue
        for slot in range(classes):
            rows = scratch.rows[runs[slot, 1] : runs[slot, 2]]
            draw_class(sample, slot, rows, members.weights, scratch.scales[runs[slot, 0]], state)
        may_split = classes > 1 and depth < rules.max_depth and size >= rules.min_split
        if may_split and _choose_split(columns, rules, state, scratch, sample, classes, nodes, node, gains):
            nodes.links[node] = node_count
            _divide(columns, scratch, classes, nodes, node, depth, height)
            node_count, height = node_count + 2, height + 2
        else:
            count = _cast_votes(rules, scratch, sample, classes, nodes, vote_count)
            nodes.columns[node], nodes.links[node] = -1 - max(count - 1, 0), vote_count
            nodes.thresholds[node] = nodes.shifts[node] = 0
            vote_count += max(count, 1)
    return node_count, vote_count


@inner
def _draw_bag(members: Members, multiplier: np.uint32, limits: np.ndarray, scratch: _Scratch) -> None:
    """Make the root the one waiting node."""
    end, classes = np.uint64(0), 0
    for label in range(len(limits)):
        start, below = end, limits[label]
        order = members.order[members.bounds[label] : members.bounds[label + 1]]
        tags = members.tags[members.bounds[label] : members.bounds[label + 1]]
        for i in range(len(order)):
            scratch.rows[end] = order[i]
            end += np.uint64(lot(tags[i], multiplier) < below)
        if end > start:
            scratch.runs[0, classes, 0], scratch.runs[0, classes, 1], scratch.runs[0, classes, 2] = label, start, end
            classes += 1
    scratch.waiting[0, 0], scratch.waiting[0, 1], scratch.waiting[0, 2] = 0, 0, classes


@inner
def _choose_split(
    columns: Columns,
    rules: Rules,
    state: np.ndarray,
    scratch: _Scratch,
    sample: Sample,
    classes: int,
    nodes: Nodes,
    node: int,
    gains: np.ndarray,
) -> bool:
    """Try random columns, and more of them if all so far are constant. Returns whether any was not."""
    features, best = scratch.features, -np.inf
    for tried in range(len(features)):
        if tried >= rules.features and best > -np.inf:
            break
        pick = tried + int(uniform(state) * (len(features) - tried))
        column = features[pick]
        features[pick], features[tried] = features[tried], column
        found, threshold, shift = best_threshold(
            sample, classes, columns.dense[borrow(columns, column)], rules.is_entropy
        )
        give_back(columns, column)
        if found > best:
            best, nodes.columns[node], nodes.thresholds[node], nodes.shifts[node] = found, column, threshold, shift
    if best > -np.inf:
        for slot in range(classes):
            sample.left[slot] = 0
        gains[nodes.columns[node]] += max(best - purity(sample, classes, np.int64(0), rules.is_entropy), 0.0)
    return best > -np.inf


@inner
def _divide(
    columns: Columns, scratch: _Scratch, classes: int, nodes: Nodes, node: int, depth: int, height: int
) -> None:
    """Partition the node's rows, and put its children on the stack: the smaller on top, so that it stays low."""
    runs, bins, middles = (
        scratch.runs[STACK],
        columns.dense[borrow(columns, nodes.columns[node])],
        scratch.runs[STACK - 1],
    )
    left = right = 0
    for slot in range(classes):
        rows = scratch.rows[runs[slot, 1] : runs[slot, 2]]
        count = partition(rows, bins, nodes.thresholds[node], nodes.shifts[node], scratch.spare)
        middles[slot, 0] = runs[slot, 1] + count
        left, right = left + count, right + len(rows) - count
    if left > right and nodes.shifts[node] == 0:  # a value that is missing only later should follow the most rows
        has_missing = False
        for slot in range(classes):
            for i in range(middles[slot, 0], runs[slot, 2]):
                has_missing |= bins[scratch.rows[i]] == MISSING
        nodes.shifts[node] = not has_missing
        nodes.thresholds[node] += not has_missing
    give_back(columns, nodes.columns[node])
    for side in range(2):
        level, count = height + (side == (left > right)), 0
        for slot in range(classes):
            start = middles[slot, 0] if side else runs[slot, 1]
            end = runs[slot, 2] if side else middles[slot, 0]
            run = scratch.runs[level, count]
            run[0], run[1], run[2] = runs[slot, 0], start, end
            count += end > start
        waiting = scratch.waiting[level]
        waiting[0], waiting[1], waiting[2] = nodes.links[node] + side, depth + 1, count


@inner
def _cast_votes(rules: Rules, scratch: _Scratch, sample: Sample, classes: int, nodes: Nodes, first: int) -> int:
    """A mixed leaf's votes: its weighted shares or, as published, its heaviest class with its mean class weight."""
    runs = scratch.runs[STACK]
    nodes.vote_classes[first], nodes.vote_weights[first] = 0, 0  # an empty bag has no opinion
    weight, unweighted, heaviest = 0.0, 0.0, 0
    for slot in range(classes):
        weight += sample.totals[slot]
        unweighted += sample.totals[slot] / scratch.class_weights[runs[slot, 0]]
        heaviest = slot if sample.totals[slot] > sample.totals[heaviest] else heaviest
    if rules.votes_leaf_weight and classes:
        nodes.vote_classes[first], nodes.vote_weights[first] = runs[heaviest, 0], weight / unweighted
        return 1
    for slot in range(classes):
        nodes.vote_classes[first + slot], nodes.vote_weights[first + slot] = runs[slot, 0], sample.totals[slot] / weight
    return classes
