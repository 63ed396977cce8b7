"""Each kernel against its twin."""

import time

import numba
import numpy as np
import pytest
import twins
from scipy import sparse

from shardlearn.clustering.centres.breathing import Plan, breathe
from shardlearn.clustering.centres.nearest import find_nearest
from shardlearn.clustering.centres.seeding import draw_seeds
from shardlearn.clustering.centres.summary import summarise
from shardlearn.clustering.centres.sums import squared_errors, tally
from shardlearn.clustering.centres.tiles import weighted_points
from shardlearn.clustering.genetic.crossover import one_point, regional, uniform
from shardlearn.engine.block import numbered_block
from shardlearn.engine.local import Gathered
from shardlearn.engine.sampling import sample
from shardlearn.jit.clock import Deadline, now


def random_case(seed):
    rng = np.random.default_rng(seed)
    rows, features, k = rng.integers(80, 200), rng.integers(1, 40), rng.integers(1, 70)
    return rng.normal(size=(rows, features)), rng.normal(size=(k, features)), rng.uniform(0.1, 3, rows), rng


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("f8", 1, 0),
        ("f4", 1, 0),
        ("f8", 1, 1e9),
        ("f8", 1e100, 0),
        ("f8", 1e-100, 0),
        ("f4", 1e25, 0),
        ("f4", 1e-22, 0),
    ],
)
def test_nearest_centre_is_exact_at_any_scale(seed, dtype, scale, offset):
    X, centres, _, _ = random_case(seed)
    X, centres = (X * scale + offset).astype(dtype), (centres * scale + offset).astype(dtype)
    np.testing.assert_array_equal(find_nearest(X, centres), twins.squared_distances(X, centres).argmin(axis=1))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_nearest_centre_of_sparse_rows(seed, dtype):
    X, centres, _, rng = random_case(seed)
    X = (X * (rng.random(X.shape) < 0.2)).astype(dtype)
    expected = twins.squared_distances(X, centres).argmin(axis=1)
    np.testing.assert_array_equal(find_nearest(sparse.csr_array(X), centres), expected)


def test_nearest_centre_settles_what_float32_cannot():
    rng = np.random.default_rng(0)
    centres = np.array([[-1.0, 0], [1, 0], [1, 0], [1e7, 1e7]])
    X = np.column_stack([rng.normal(0, 1e-9, 500), rng.normal(size=500)])
    np.testing.assert_array_equal(find_nearest(X, centres), X[:, 0] > 0)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_tally(seed, container):
    X, centres, weights, _ = random_case(seed)
    labels = find_nearest(container(X), centres)
    sums, squared = tally(container(X), weights, centres, labels), twins.squared_distances(X, centres).min(axis=1)
    np.testing.assert_allclose(squared_errors(container(X), centres, labels), squared)
    np.testing.assert_allclose(sums.squared, np.bincount(labels, weights * squared, len(centres)), atol=1e-9)
    np.testing.assert_allclose((centres + sums.shifts)[sums.mass > 0], twins.means(X, labels, weights), atol=1e-12)
    assert sums.scatter == pytest.approx(twins.partition_cost(X, labels, weights))


def test_seeds_follow_weight_times_squared_distance():
    X, weights = np.array([[0.0], [1], [3]]), np.array([1e12, 9, 3])
    points, rng = weighted_points(X, weights, np.float32), np.random.default_rng(0)
    seconds = [draw_seeds(points, 2, rng)[0][1] for _ in range(2000)]
    assert np.mean(np.equal(seconds, 2)) == pytest.approx(27 / 36, abs=0.03)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("patience", [0, 5])
def test_descent_ends_where_no_single_move_gains(seed, patience):
    X, centres, weights, rng = random_case(seed)
    k = 2 + len(centres) // 2
    plan = Plan(k, 1000, patience, np.inf)
    found, cost, _ = breathe(weighted_points(X, weights, np.float32), centres, plan, Deadline().at, rng)
    squared = twins.squared_distances(X, found)
    labels = squared.argmin(axis=1)
    assert len(set(labels)) == k
    assert cost == pytest.approx(twins.partition_cost(X, labels, weights), rel=1e-5)
    mass = np.bincount(labels, weights)
    for i, own in enumerate(labels):
        if (labels == own).sum() > 1:
            joining = np.delete(squared[i] * mass / (mass + weights[i]), own).min()
            assert joining >= squared[i, own] * mass[own] / (mass[own] - weights[i]) * (1 - 1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_merging_is_wards(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(40, 3)), rng.uniform(0.5, 2, 40)
    labels = np.arange(40)
    while len(names := np.unique(labels)) > 30:
        mergers = [np.where(labels == b, a, labels) for a in names for b in names if a < b]
        labels = min(mergers, key=lambda merged: twins.partition_cost(X, merged, weights))
    points = weighted_points(X, weights, np.float32)
    _, cost, _ = breathe(points, X, Plan(30, 0, 0, 0.0), Deadline().at, rng)
    assert cost == pytest.approx(twins.partition_cost(X, labels, weights), rel=1e-5)


def test_summary_keeps_the_weight_the_mean_and_the_sum_of_squares():
    rng = np.random.default_rng(0)
    X, weights = rng.standard_t(2, (5000, 4)), rng.uniform(0, 2, 5000)
    shards = Gathered(numbered_block(X, weights, 0))
    summary = summarise(shards, sample(shards, 600, 0), 200, None, rng)
    assert len(summary.points) < 300
    assert summary.weights.sum() == pytest.approx(weights.sum())
    np.testing.assert_allclose(summary.weights @ summary.points, weights @ X)
    assert summary.weights @ (summary.points**2).sum(1) + summary.scatter == pytest.approx(weights @ (X**2).sum(1))


@pytest.mark.parametrize("crossover", [one_point, uniform, regional])
def test_crossing_one_clustering_in_two_orders_keeps_it(crossover):
    rng = np.random.default_rng(0)
    mother = rng.normal(size=(9, 2))
    father = rng.permutation(mother) + 1e-9
    children = [crossover(mother, father, rng) for _ in range(20)]
    assert any(0 < np.isin(child[:, 0], father[:, 0]).sum() < 9 for child in children)
    for child in children:
        assert set(twins.squared_distances(child, mother).argmin(axis=1)) == set(range(9))


def test_kernels_read_pythons_clock():
    clock = numba.njit(lambda: now())
    clock()
    before, reading, after = time.time(), clock(), time.time()
    assert before - 1e-5 <= reading <= after + 1e-5
