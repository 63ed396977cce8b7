"""shardlearn's estimators as `pyspark.ml` Estimators and Models, under the same names."""

from shardlearn.errors import require_extra

require_extra("pyspark", "spark")

import shardlearn  # noqa: E402
from shardlearn.spark.records import wrap_records  # noqa: E402
from shardlearn.spark.stages import from_local, wrap  # noqa: E402

GeneticKMeans, GeneticKMeansModel = wrap(shardlearn.GeneticKMeans, outputs=["prediction"])
AntColonyClustering, AntColonyClusteringModel = wrap(shardlearn.AntColonyClustering, outputs=["prediction"])
FrisTax, FrisTaxModel = wrap(shardlearn.FrisTax, outputs=["prediction", "fris"])
RecordClustering, RecordClusteringModel = wrap_records()
CostSensitiveForest, CostSensitiveForestModel = wrap(
    shardlearn.CostSensitiveForest, inputs=["label"], outputs=["rawPrediction", "probability", "prediction"]
)
RegularizedPCA, RegularizedPCAModel = wrap(shardlearn.RegularizedPCA, outputs=["output"])
RegularizedCCA, RegularizedCCAModel = wrap(
    shardlearn.RegularizedCCA, inputs=["label"], outputs=["output", "prediction"]
)
OrthonormalizedPLS, OrthonormalizedPLSModel = wrap(
    shardlearn.OrthonormalizedPLS, inputs=["label"], outputs=["output", "prediction"]
)

__all__ = [
    "AntColonyClustering",
    "AntColonyClusteringModel",
    "CostSensitiveForest",
    "CostSensitiveForestModel",
    "FrisTax",
    "FrisTaxModel",
    "GeneticKMeans",
    "GeneticKMeansModel",
    "OrthonormalizedPLS",
    "OrthonormalizedPLSModel",
    "RecordClustering",
    "RecordClusteringModel",
    "RegularizedCCA",
    "RegularizedCCAModel",
    "RegularizedPCA",
    "RegularizedPCAModel",
    "from_local",
]
