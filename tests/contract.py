"""What every engine promises. `python -m contract FOLDER` under mpiexec checks MPI."""

import operator
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import twins

from shardlearn.engine.sampling import sample
from shardlearn.engine.shards import Needs, Regrouping
from shardlearn.errors import InputError

X, LABELS = twins.blobs(40_000, 3, 6)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))


class Home:
    """Where X and WEIGHTS live. `gather` brings what `transform` gave to this process."""

    def __init__(self, source, gather=np.asarray):
        self.source, self.gather = source, gather

    def open(self):
        return self.source.open(Needs(n_jobs=2))


@contextmanager
def parquet_home(folder):
    import pandas as pd

    from shardlearn import scan
    from shardlearn.engine import files

    frame = pd.DataFrame(X, columns=list("abc")).assign(w=WEIGHTS)
    for number, part in enumerate([frame[:9], frame[:0], frame[9:25_000], frame[25_000:]]):
        part.to_parquet(Path(folder, f"{number}.parquet"), index=False, row_group_size=7000)
    with mock.patch.object(files, "MEMORY_BYTES", 0):
        yield Home(scan(folder, weight="w"))


def _first_column(block):
    return block.X[:, 0].tolist()


def _weighted_sum(block):
    return block.weights @ block.X


def _keys(block):
    return block.keys.tolist()


def _shifted(amount, block):
    return block.with_features(block.X + amount)


def _row_sums(block):
    return block.X.sum(axis=1)


def _pick(shared, task):
    return shared[task]


def _by_sign(parts, block):
    return [block.X[(block.X[:, 0] >= 0) == part, 0] for part in parts]


def _refuse(block):
    raise InputError("These rows will not do.")


def counts_its_rows(home):
    with home.open() as shards:
        census = shards.census
    assert (census.rows, census.features, census.dtype, census.is_sparse) == (len(X), 3, np.float64, False)
    np.testing.assert_allclose(census.weight, WEIGHTS.sum())


def aggregates_every_row_once_in_a_fixed_order(home):
    with home.open() as shards:
        assert shards.aggregate(_first_column, operator.add) == X[:, 0].tolist()
        np.testing.assert_allclose(shards.aggregate(_weighted_sum, operator.add), WEIGHTS @ X)


def keys_tell_rows_apart_and_samples_repeat(home):
    with home.open() as shards:
        assert len(set(shards.aggregate(_keys, operator.add))) == len(X)
        drawn = sample(shards, 2000, seed=1)
        np.testing.assert_array_equal(drawn.X, sample(shards, 2000, seed=1).X)
    np.testing.assert_allclose([len(drawn), drawn.weights.sum()], [2000, WEIGHTS.sum()], rtol=0.1)


def transforms_each_row_after_its_steps(home):
    with home.open() as shards:
        sums = shards.map(partial(_shifted, 1)).map(partial(_shifted, 2)).transform(_row_sums)
        np.testing.assert_allclose(shards.aggregate(_weighted_sum, operator.add), WEIGHTS @ X)
    np.testing.assert_allclose(home.gather(sums), X.sum(axis=1) + 9)


def runs_tasks_in_order(home):
    with home.open() as shards:
        for seconds in (0, 60):
            assert shards.run(_pick, [4, 0, 3, 3, 1], "abcde", seconds) == list("eaddb")
        assert shards.run(_pick, [], "abcde", 60) == []


def regroups_rows_into_parts(home):
    with home.open() as shards:
        for part_bytes in (1, 2**40):
            regrouping = Regrouping(_by_sign, np.concatenate, part_bytes)
            found = shards.map(partial(_shifted, 1)).regroup(regrouping, _pick, [[0, -1, 5], [7, 1]])
            below, above = X[X[:, 0] < -1, 0] + 1, X[X[:, 0] >= -1, 0] + 1
            assert found == [*below[[0, -1, 5]], *above[[7, 1]]]


def passes_on_an_error_as_it_was_raised(home):
    try:
        with home.open() as shards:
            shards.aggregate(_refuse, operator.add)
    except InputError as error:
        assert str(error) == "These rows will not do."
    else:
        raise AssertionError("no error")


def clusters(home):
    from shardlearn import GeneticKMeans

    model = GeneticKMeans(6, random_state=0).fit(home.source)
    np.testing.assert_allclose(model.inertia_, twins.partition_cost(X, LABELS, WEIGHTS))
    nearest = twins.squared_distances(X, model.cluster_centers_).argmin(axis=1)
    np.testing.assert_array_equal(home.gather(model.labels_), nearest)


PROMISES = [
    counts_its_rows,
    aggregates_every_row_once_in_a_fixed_order,
    keys_tell_rows_apart_and_samples_repeat,
    transforms_each_row_after_its_steps,
    runs_tasks_in_order,
    regroups_rows_into_parts,
    passes_on_an_error_as_it_was_raised,
    clusters,
]

if __name__ == "__main__":
    from mpi4py.futures import MPICommExecutor

    from shardlearn import use_executor

    with MPICommExecutor() as executor:
        if executor is not None:
            with use_executor(executor), parquet_home(sys.argv[1]) as home:
                for promise in PROMISES:
                    promise(home)
                    print(promise.__name__)
