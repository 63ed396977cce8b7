"""Global clustering, sparse projections and a forest for rare classes: on arrays, large files, MPI and Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shardlearn.clustering.ant_colony.estimator import AntColonyClustering
    from shardlearn.clustering.fris_tax.estimator import FrisTax
    from shardlearn.clustering.genetic.estimator import GeneticKMeans
    from shardlearn.decomposition.estimators import OrthonormalizedPLS, RegularizedCCA, RegularizedPCA
    from shardlearn.engine.executor import use_executor
    from shardlearn.engine.files import scan
    from shardlearn.errors import InputError
    from shardlearn.forest.estimator import CostSensitiveForest
    from shardlearn.model_file import load, save
    from shardlearn.records.estimator import RecordClustering
    from shardlearn.records.reading import read_records
    from shardlearn.reporting.models import report

__version__ = "0.2.0"
__all__ = [
    "AntColonyClustering",
    "CostSensitiveForest",
    "FrisTax",
    "GeneticKMeans",
    "InputError",
    "OrthonormalizedPLS",
    "RecordClustering",
    "RegularizedCCA",
    "RegularizedPCA",
    "load",
    "read_records",
    "report",
    "save",
    "scan",
    "use_executor",
]

# Names load on first use: `--help` and a cluster's workers should not wait for scikit-learn.
_HOMES = {
    "AntColonyClustering": "clustering.ant_colony.estimator",
    "CostSensitiveForest": "forest.estimator",
    "FrisTax": "clustering.fris_tax.estimator",
    "GeneticKMeans": "clustering.genetic.estimator",
    "InputError": "errors",
    "OrthonormalizedPLS": "decomposition.estimators",
    "RecordClustering": "records.estimator",
    "RegularizedCCA": "decomposition.estimators",
    "RegularizedPCA": "decomposition.estimators",
    "load": "model_file",
    "read_records": "records.reading",
    "report": "reporting.models",
    "save": "model_file",
    "scan": "engine.files",
    "use_executor": "engine.executor",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
