"""One Estimator and one Model that serve every method."""

import re
from collections.abc import Sequence
from copy import copy, deepcopy
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame, types
from sklearn.utils.validation import check_is_fitted

from shardlearn.engine.spark.columns import column, output_column, scalar_names, select
from shardlearn.engine.spark.rows import Reading
from shardlearn.engine.spark.shards import Frame, detach
from shardlearn.errors import InputError, listing
from shardlearn.estimator import ShardedEstimator
from shardlearn.spark.params import GeneratedParams, algorithm_defaults, column_defaults, members
from shardlearn.spark.persistence import Persistent
from shardlearn.tables.layout import free_name

_MODELS: dict[type, type["SparkModel"]] = {}


class _Stage(GeneratedParams, Persistent):
    _estimator: type[ShardedEstimator]
    _outputs: Sequence[str]

    def _columns(self, role: str) -> list[str]:
        columns = self.getOrDefault(f"{role}Col")
        return [columns] if isinstance(columns, str) else list(columns)


class SparkEstimator(_Stage, Estimator):
    def _fit(self, dataset: DataFrame) -> "SparkModel":
        parameters = {name: self.getOrDefault(name) for name in algorithm_defaults(self._estimator)}
        local = self._estimator(**parameters, random_state=self.getOrDefault("seed") % 2**64)
        local._check_parameters()
        self._fit_local(local, dataset)
        model = _MODELS[self._estimator]()
        model._local = local
        return self._copyValues(model._resetUid(self.uid))

    def _fit_local(self, local: Any, dataset: DataFrame) -> None:
        needs, weight = local._needs(is_fit=True), self.getOrDefault("weightCol") or None
        selection = select(
            dataset, needs, self._columns("features"), self._columns("label") if needs.target else (), weight
        )
        local.fit(Frame(dataset, Reading(selection)))
        detach(local)


class SparkModel(_Stage, Model):
    """The fitted attributes of the scikit-learn estimator, such as `inertia_`, can be read from it."""

    _local: ShardedEstimator

    def to_local(self) -> Any:
        """The scikit-learn estimator. It has no attribute with an entry for each row, such as `labels_`."""
        return deepcopy(self._configured())

    def _configured(self) -> ShardedEstimator:
        """With this stage's own values of the parameters that can change after a fit."""
        return copy(self._local).set_params(**{name: self.getOrDefault(name) for name in self._local._adjustable})

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self._local, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        wanted = {role: name for role in self._outputs if (name := self.getOrDefault(f"{role}Col"))}
        taken = {name.lower() for name in dataset.columns}
        for role, name in wanted.items():
            if name.lower() in taken:
                raise InputError(f"The frame has a column {name!r} already. Drop it, or set {role}Col.")
        scratch = free_name("shardlearn", dataset.columns)
        scored = dataset.withColumn(scratch, self._scored(dataset))
        kinds = scored.schema[scratch].dataType
        assert isinstance(kinds, types.StructType)
        for role, name in wanted.items():
            values = column(scratch)[role]
            if self._local._target and isinstance(kinds[role].dataType, types.NumericType):
                values = values.cast("double")  # which MLlib's evaluators insist on
            is_vector = isinstance(kinds[role].dataType, types.ArrayType)
            scored = scored.withColumn(name, array_to_vector(values) if is_vector else values)
        return scored.drop(scratch)

    def _scored(self, dataset: DataFrame) -> Column:
        """A struct of the outputs."""
        local, features = self._configured(), self._columns("features")
        if local._feature_names and sorted(features) == sorted(local._feature_names):
            features = local._feature_names
        needs = local._needs(is_fit=False)
        reading = Reading(select(dataset, needs, features), {}, needs.allow_missing, local.n_features_in_)
        scored = output_column(dataset, reading, local._row_scorer(), is_keyed=False)
        if local._feature_names and scalar_names(dataset, features) not in (None, local._feature_names):
            raise InputError(f"featuresCol must be the columns of the fit: {listing(local._feature_names)}.")
        return scored


def wrap(estimator: type[ShardedEstimator], outputs: Sequence[str], inputs: Sequence[str] = ()) -> tuple[Any, Any]:
    """The Spark Estimator and Model of an estimator whose `_scorer` gives these outputs."""
    columns = column_defaults(("features", *inputs, *outputs)) | {"weightCol": None}
    return generate(estimator, columns, outputs, SparkEstimator, SparkModel)


def generate(
    estimator: type[ShardedEstimator], columns: dict[str, Any], outputs: Sequence[str], fitter: type, model: type
) -> tuple[Any, Any]:
    """Subclasses of these two stages, with Params for the estimator's parameters and the columns."""
    defaults, name = algorithm_defaults(estimator) | columns | {"seed": 0}, estimator.__name__
    body = members(estimator, defaults) | {"_estimator": estimator, "_outputs": outputs, "__module__": __package__}
    about = f"`shardlearn.{name}` on Spark. Its parameters are: {', '.join(defaults)}."
    _MODELS[estimator] = type(f"{name}Model", (model,), body | {"__doc__": SparkModel.__doc__})
    return type(name, (fitter,), body | {"__doc__": about}), _MODELS[estimator]


def from_local(local: ShardedEstimator, **columns: Any) -> SparkModel:
    """A fitted estimator as a Spark Model. `featuresCol` is by default the columns of its fit, if they had names."""
    if type(local) not in _MODELS:
        raise InputError(f"A {type(local).__name__} has no Spark model. Give one of shardlearn's fitted estimators.")
    check_is_fitted(local)
    parameters = {name: getattr(local, name) for name in algorithm_defaults(type(local))}
    names = [re.sub(r"\[\d+]$", "", name) for name in local._feature_names or ()]  # v[0], v[1] came from column v
    model = _MODELS[type(local)](
        **parameters | ({"featuresCol": list(dict.fromkeys(names))} if names else {}) | columns
    )
    model._local = deepcopy(local)
    return model
