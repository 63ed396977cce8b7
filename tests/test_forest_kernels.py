"""Each kernel of the forest against its twin."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from shardlearn import CostSensitiveForest
from shardlearn.engine.block import numbered_block
from shardlearn.forest.bagging import BAG, row_tags
from shardlearn.forest.binning import learn_binning
from shardlearn.forest.calibration import calibrate
from shardlearn.forest.out_of_bag import average_precision, precision_recall


def rough_rows(seed, rows=300):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).round(1)
    y = (X[:, 0] + rng.normal(size=rows) > 0.5).astype(int) + (X[:, 1] + rng.normal(size=rows) > 1)
    X[rng.random(X.shape) < 0.15] = np.nan
    return X, y


def is_drawn(model, rows):
    """(rows, trees)"""
    tags = row_tags(np.arange(rows, dtype=np.uint64), model.forest_.seed).astype(np.uint64)
    return tags[:, None] * model.forest_.trees.multipliers % 2**32 < int(BAG * 2**32)


def walk(trees, tree, bins):
    nodes, (first_node, first_vote) = trees.nodes, trees.sizes[:tree].sum(axis=0)
    node = first_node
    while nodes.columns[node] >= 0:
        goes_right = (int(bins[nodes.columns[node]]) + int(nodes.shifts[node])) % 256 > nodes.thresholds[node]
        node = first_node + nodes.links[node] + goes_right
    votes = first_vote + nodes.links[node] + np.arange(-nodes.columns[node])
    return np.bincount(nodes.vote_classes[votes], nodes.vote_weights[votes], 3)


@pytest.mark.parametrize("seed", range(4))
def test_a_bin_is_the_number_of_edges_below(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(levels, size=2000) for levels in (1, 2, 3, 9, 128, 255, 10**6)]).astype(float)
    X[rng.random(X.shape) < 0.05] = np.nan
    binning = learn_binning(numbered_block(X, None, 0), [])
    for column, edges, bins in zip(X.T, binning.edges, binning.apply(numbered_block(X, None, 0)), strict=True):
        np.testing.assert_array_equal(bins, np.where(np.isnan(column), 255, np.searchsorted(edges, column)))
        assert len(np.unique(bins)) >= min(len(np.unique(column)), 240)


@pytest.mark.parametrize("seed", range(3))
def test_votes_are_those_of_walking_each_tree(seed):
    X, y = rough_rows(seed)
    model = CostSensitiveForest(9, max_depth=6, random_state=seed).fit(X, y)
    forest, block = model.forest_, numbered_block(X, None, 0)
    votes = np.array([[walk(forest.trees, tree, bins) for tree in range(9)] for bins in forest.binning.apply(block).T])
    np.testing.assert_allclose(model.predict_votes(X), votes.mean(axis=1), atol=1e-6)
    absent = ~is_drawn(model, len(X))
    expected = (votes * absent[:, :, None]).sum(axis=1) / np.maximum(absent.sum(axis=1), 1)[:, None]
    np.testing.assert_allclose(forest.out_of_bag_votes(block), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_stump_takes_the_best_split_and_votes_as_published(seed, criterion):
    X, y = rough_rows(seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    settings = {"max_depth": 1, "max_features": 1.0, "criterion": criterion, "random_state": seed}
    model = CostSensitiveForest.as_published(1, **settings).fit(X, y, weights)
    mass, bag = np.bincount(y, weights), is_drawn(model, len(y))[:, 0]
    weighted = weights * (mass.max() / mass)[y] * bag

    def impurity(goes_left):
        sides = [side[side > 0] for side in (np.bincount(y, weighted * rows) for rows in (goes_left, ~goes_left))]
        if criterion == "gini":
            return sum(side.sum() - side @ side / side.sum() for side in sides if len(side))
        return sum(-side @ np.log(side / side.sum()) for side in sides if len(side))

    splits = [
        (x <= t) | (np.isnan(x) & left) for x in X.T for t in np.unique(x[~np.isnan(x)]) for left in (False, True)
    ]
    nodes, bins = model.forest_.trees.nodes, model.forest_.binning.apply(numbered_block(X, None, 0))
    goes_left = bins[nodes.columns[0]] + nodes.shifts[0] <= nodes.thresholds[0]
    assert impurity(goes_left) == pytest.approx(min(map(impurity, splits)))
    vote = walk(model.forest_.trees, 0, bins[:, goes_left.argmax()])
    assert vote.argmax() == np.bincount(y, weighted * goes_left).argmax()
    assert vote.max() == pytest.approx((weighted * goes_left).sum() / (weights * bag * goes_left).sum(), rel=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_calibration_recovers_the_probabilities_that_drew_the_labels(classes):
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(classes) / 2, 40_000)
    truth = (shares + 0.01) ** 1.7 * 0.2 ** np.arange(classes)
    truth /= truth.sum(axis=1, keepdims=True)
    labels = (truth.cumsum(axis=1) < rng.random((len(truth), 1))).sum(axis=1)
    calibration = calibrate(shares, labels, np.ones(len(labels)), np.bincount(labels).astype(float))
    assert np.abs(calibration.probabilities(shares) - truth).mean() < 0.005


def test_average_precision_is_scikit_learns():
    rng = np.random.default_rng(0)
    y, scores, weights = rng.random(500) < 0.2, rng.random(500).round(1), rng.random(500)
    expected = average_precision_score(y, scores, sample_weight=weights)
    assert average_precision(*precision_recall(y, scores, weights)) == pytest.approx(expected)
