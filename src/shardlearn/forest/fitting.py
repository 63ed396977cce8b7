"""The passes of a fit: sample for the bins, grow on parts, and score the rows out of bag."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shardlearn.engine.block import NARROW, Block, densified
from shardlearn.engine.labels import Classes
from shardlearn.engine.sampling import draw, drawn_together
from shardlearn.engine.shards import Regrouping, Shards, merge_each
from shardlearn.forest.bagging import BAG, tree_multipliers
from shardlearn.forest.binning import Binning, learn_binning
from shardlearn.forest.growing import Planting, Rules, grow
from shardlearn.forest.levels import LevelCounts, learn_levels
from shardlearn.forest.out_of_bag import Ballots
from shardlearn.forest.parts import PART_BYTES, Partitioning, class_shares, row_folds
from shardlearn.forest.scoring import Forest
from shardlearn.forest.trees import Trees
from shardlearn.jit.clock import Deadline
from shardlearn.progress import Progress, emit

_SAMPLE = 8192
_DENSE_VALUES = 2**24  # sparse data no larger than this is as well dense
_BYTES_A_ROW = 24  # besides its bins
_TASKS = 32
_RARE_ROWS_A_SPLIT_ROW = 300  # where rare rows are many, leaves of one or two only learn their noise
_THINNEST = 200  # rows of a class


@dataclass(frozen=True)
class Design:
    """See `CostSensitiveForest` for each."""

    n_estimators: int
    n_parts: int | None
    share_rare: bool
    balance_trees: bool
    thin_common: bool
    criterion: str
    max_features: str | float
    max_depth: int | None
    min_samples_split: int | None
    vote: str


@dataclass(frozen=True)
class Grown:
    forest: Forest
    ballots: Ballots
    importances: np.ndarray
    parts: int


def grow_forest(
    shards: Shards,
    classes: Classes,
    categorical: list[int],
    design: Design,
    rng: np.random.Generator,
    deadline: Deadline,
) -> Grown:
    census, seed = shards.census, int(rng.integers(2**62))
    shards = shards.map(classes.encode, census)
    if census.is_sparse and (
        census.features <= NARROW or census.rows * census.features <= _DENSE_VALUES or categorical
    ):
        shards = shards.map(densified, replace(census, is_sparse=False))
    emit(Progress("binning"))
    binning, row_bytes = _learn_bins(shards, classes, categorical, seed)

    capacity = PART_BYTES / row_bytes
    parts = design.n_parts or min(math.ceil(census.rows / capacity), design.n_estimators)
    shares = class_shares(classes.rows, parts, capacity, design.share_rare, may_thin=design.n_parts is None)
    partitioning = Partitioning(parts, shares, binning, seed, design.balance_trees)
    plantings = _plantings(design, len(binning.sources), shares * classes.rows, parts, rng, deadline)
    emit(Progress("growing"))
    regrouping = Regrouping(partitioning.split, partitioning.join, int(shares @ classes.rows * row_bytes))
    grown = shards.regroup(regrouping, grow, plantings)

    forest = Forest(binning, Trees.joined([tree for trees, _ in grown for tree in trees]), len(classes.rows), seed)
    importances = np.bincount(binning.sources, sum(gains for _, gains in grown))
    emit(Progress("calibrating"))
    return Grown(forest, shards.aggregate(forest.ballots, Ballots.merge), importances / (importances.sum() or 1), parts)


def _learn_bins(shards: Shards, classes: Classes, categorical: list[int], seed: int) -> tuple[Binning, float]:
    """Also returns the bytes that a binned row takes."""
    census = shards.census
    size = _SAMPLE if census.is_sparse else max(min(_SAMPLE, _DENSE_VALUES // census.features), 512)
    draw_balanced = partial(draw, replace(census, weight=len(classes.mass)), size, seed + 4)
    survey = partial(_survey, draw_balanced, 1 / classes.mass, categorical, seed)
    drawn, counts = shards.aggregate(survey, _merge_surveys)
    rows = drawn_together(drawn)
    levels = [learn_levels(feature, own, classes.mass) for feature, own in zip(categorical, counts, strict=True)]
    binning = learn_binning(rows, levels)
    return binning, _BYTES_A_ROW + (5 * rows.X.size / len(rows) if binning.is_sparse else len(binning.sources))


def _plantings(
    design: Design, columns: int, rows: np.ndarray, parts: int, rng: np.random.Generator, deadline: Deadline
) -> list[list[Planting]]:
    """For each part, its trees in a few tasks."""
    rules = Rules(
        _features_a_node(design.max_features, columns),
        design.criterion == "entropy",
        int(design.max_depth or 2**62),
        int(design.min_samples_split or np.clip(rows.min() / _RARE_ROWS_A_SPLIT_ROW, 2, 20)),
        design.vote == "leaf_weight",
    )
    multipliers = tree_multipliers(design.n_estimators, rng)
    shares = BAG * _thinning(rows, design.n_estimators, design.thin_common)
    plantings = []
    for part in range(parts):
        trees = np.arange(part, design.n_estimators, parts)
        count = min(len(trees), max(_TASKS // parts, 4))
        plantings.append(
            [Planting(rules, multipliers[trees[i::count]], shares[trees[i::count]], deadline.at) for i in range(count)]
        )
    return plantings


def _thinning(rows: np.ndarray, trees: int, is_wanted: bool) -> np.ndarray:
    """(trees, classes) the share of each class that a tree may draw from.

    A tree that sees every common row fences the rare ones in tightly, which is precise, but gives a row just outside
    no vote at all. So some trees see fewer, down to a balanced sample, and votes fade with distance. The fewer the
    rare rows, the fewer such trees: there is then little to calibrate the fading on.
    """
    thinned, thinnest = np.clip(rows.min() / 350, 0.25, 0.7), max(rows.min(), _THINNEST)
    steps = np.minimum(np.linspace(1, 0, trees) / thinned, 1) if is_wanted else np.ones(trees)
    most = thinnest * max(rows.max() / thinnest, 1) ** steps
    return np.where(steps[:, None] < 1, np.minimum(most[:, None] / rows, 1), 1)


def _features_a_node(setting: str | float, columns: int) -> int:
    if isinstance(setting, str):
        return int(math.log2(columns)) + 1 if setting == "log2+1" else max(round(math.sqrt(columns)), 1)
    return max(int(setting * columns), 1) if isinstance(setting, float) else min(int(setting), columns)


Survey = tuple[list[Block], list[LevelCounts]]


def _survey(
    draw_balanced: Callable[[Block], list[Block]],
    class_weights: np.ndarray,
    categorical: list[int],
    seed: int,
    block: Block,
) -> Survey:
    """A sample in which the classes weigh alike, and the levels of each categorical feature."""
    drawn = draw_balanced(replace(block, weights=block.weights * class_weights[block.y]))
    if not categorical:
        return drawn, []
    block = block if block.weights.all() else block.take(np.flatnonzero(block.weights))
    folds = row_folds(block.keys, seed)
    return drawn, [LevelCounts.of(block.X[:, feature], folds, block.y, block.weights) for feature in categorical]


def _merge_surveys(left: Survey, right: Survey) -> Survey:
    return left[0] + right[0], merge_each(left[1], right[1])
