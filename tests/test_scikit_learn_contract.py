import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from shardlearn import (
    AntColonyClustering,
    CostSensitiveForest,
    FrisTax,
    GeneticKMeans,
    OrthonormalizedPLS,
    RegularizedCCA,
    RegularizedPCA,
)

WEIGHTS_AS_REPEATS = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
    "a random search takes another path on repeated rows",
)


@parametrize_with_checks(
    [GeneticKMeans(3), AntColonyClustering(3), FrisTax(3), CostSensitiveForest(30)],
    expected_failed_checks=lambda _: WEIGHTS_AS_REPEATS,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:With .* columns", "ignore:Component")
@parametrize_with_checks([RegularizedPCA(), RegularizedCCA(), OrthonormalizedPLS()])
def test_scikit_learns_own_checks_with_no_exception(estimator, check):
    check(estimator)
