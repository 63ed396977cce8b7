"""Spark Params, generated from an estimator's constructor."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from pyspark.ml.param import Param, Params

from shardlearn.errors import InputError, listing

_LOCAL_ONLY = ("random_state", "n_jobs", "verbose")


def algorithm_defaults(estimator: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator).parameters
    return {name: parameter.default for name, parameter in parameters.items() if name not in _LOCAL_ONLY}


def column_defaults(roles: Sequence[str]) -> dict[str, Any]:
    """Each role, such as "label" or "prediction", has a column that is named after it by default."""
    return {f"{role}Col": role for role in roles}


class GeneratedParams(Params):
    """Subclasses get their Params from `members`."""

    _defaults: dict[str, Any]

    def __init__(self, *first: Any, **values: Any) -> None:
        super().__init__()
        self._setDefault(**self._defaults)
        if len(first) > 1:
            raise TypeError(f"Only {next(iter(self._defaults))} may be given by position.")
        self.setParams(**dict(zip(self._defaults, first, strict=False)), **values)

    def setParams(self, **values: Any) -> Any:
        if unknown := sorted(values.keys() - self._defaults.keys()):
            known = listing(list(self._defaults), most=30)
            raise InputError(f"{type(self).__name__} has no parameter {unknown[0]!r}. It has: {known}.")
        return self._set(**values)


def members(estimator: type, defaults: dict[str, Any]) -> dict[str, Any]:
    """A Param for each default, with MLlib's style of getter and setter: `setNClusters` for `n_clusters`."""
    generated: dict[str, Any] = {"_defaults": defaults}
    for name in defaults:
        is_ours = name in algorithm_defaults(estimator)
        about = f"see shardlearn.{estimator.__name__}" if is_ours else "as in MLlib"
        generated[name] = Param(Params._dummy(), name, about, _plain)
        title = "".join(word[0].upper() + word[1:] for word in name.split("_"))
        generated[f"get{title}"] = lambda self, name=name: self.getOrDefault(name)
        generated[f"set{title}"] = lambda self, value, name=name: self.setParams(**{name: value})
    return generated


def _plain(value: Any) -> Any:
    """Params are saved as JSON."""
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
