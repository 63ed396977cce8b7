"""What every estimator shares: turning any input into shards, and checking parameters."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import fields, replace
from functools import partial, reduce
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from shardlearn.arrays import as_matrix, as_target, as_weights
from shardlearn.engine.block import Block, Inspection, densified, numbered_block
from shardlearn.engine.frames import column_names, select_columns
from shardlearn.engine.local import array_shards
from shardlearn.engine.preparation import Preparation
from shardlearn.engine.shards import Needs, Shards, Source, Step, after_steps
from shardlearn.engine.threads import open_threads
from shardlearn.errors import InputError, MemoryShortageError, listing
from shardlearn.progress import progress_bar


class ShardedEstimator(BaseEstimator):
    """A scikit-learn estimator that sees its input only as shards."""

    _takes_any_value = False  # text and missing values, as well as numbers
    _target: Literal["labels", "any"] | None = None  # see Needs
    _adjustable: tuple[str, ...] = ()  # parameters that can change after a fit

    n_jobs: int | None
    random_state: Any
    verbose: bool | int
    n_features_in_: int
    feature_names_in_: np.ndarray
    preparation_: Preparation

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...  # the parameters, which `_remember` sets

    def _remember(self, arguments: dict[str, Any]) -> None:
        """For `__init__`, with its `locals()`: scikit-learn wants each parameter kept as it is, under its own name."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @contextmanager
    def _renewed(self) -> Iterator[None]:
        """Around a fit. If the block fails, the earlier fit is left as it was."""
        self._check_threads()
        earlier = dict(vars(self))
        for name in fitted_state(self):
            delattr(self, name)
        try:
            with progress_bar(type(self).__name__) if self.verbose else nullcontext():
                yield
        except BaseException as error:
            self.__dict__ = earlier
            if isinstance(error, MemoryError) and not isinstance(error, InputError):
                remedy = "Use fewer columns or threads, or fit on scan() of files, which need not fit in memory"
                raise MemoryShortageError(f"The fit ran out of memory ({error}). {remedy}.") from None
            raise

    @contextmanager
    def _fitting(self, X: Any, sample_weight: Any, y: Any = None) -> Iterator[Shards]:
        """The shards to fit on."""
        with self._renewed(), self._open(X, y, sample_weight, self._needs(is_fit=True), is_fit=True) as shards:
            if self._takes_any_value:
                self.text_features_ = list(shards.text_features)
            yield shards

    @contextmanager
    def _applying(
        self, X: Any, sample_weight: Any = None, y: Any = None, target: Literal["labels", "any"] | None = None
    ) -> Iterator[Shards]:
        """The shards to apply the fitted model to, prepared as those of the fit were."""
        check_is_fitted(self)
        needs = replace(self._needs(is_fit=False), target=target)
        with self._open(X, y, sample_weight, needs, is_fit=False) as shards:
            yield reduce(Shards.map, self._preparing_steps(), shards)

    def _preparing_steps(self) -> list[Step]:
        return [densified, self.preparation_] if hasattr(self, "preparation_") else []

    def _scorer(self) -> Callable[[Block], np.ndarray]:
        """What the model says of prepared rows, as `records`. It is sent to workers, so it must not hold `self`."""
        raise NotImplementedError

    def _row_scorer(self) -> Callable[[Block], np.ndarray]:
        """As `_scorer`, for rows as the user has them."""
        return partial(after_steps, self._preparing_steps(), self._scorer())

    def _needs(self, is_fit: bool) -> Needs:
        allow_missing = self._takes_any_value or hasattr(self, "preparation_")
        texts = None if is_fit and self._takes_any_value else getattr(self, "text_features_", ())
        return Needs(self.n_jobs, self._feature_names, allow_missing, texts, self._target if is_fit else None)

    @contextmanager
    def _open(self, X: Any, y: Any, sample_weight: Any, needs: Needs, is_fit: bool) -> Iterator[Shards]:
        if isinstance(X, Source):
            if sample_weight is not None or (needs.target and y is not None):
                raise InputError("y and sample_weight are for arrays. For files: scan(..., target=NAME, weight=NAME).")
            with X.open(needs) as shards:
                self._match_features(shards, is_fit)
                yield shards
        else:
            matrix, texts = self._matrix(X, needs, is_fit)
            rows, inspect = matrix.shape[0], Inspection(self._feature_names, needs.allow_missing)
            target = as_target(y, rows, needs.target, type(self).__name__) if needs.target else None
            with open_threads(self.n_jobs) as threads:
                shards = array_shards(matrix, as_weights(sample_weight, rows), inspect, threads, target)
                shards.text_features = texts
                yield shards

    @property
    def _feature_names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _matrix(self, X: Any, needs: Needs, is_fit: bool) -> tuple[Any, list[int]]:
        """Also returns which features are text."""
        names, wanted = column_names(X), self._feature_names
        if names and wanted and needs.allow_missing and names != wanted and set(wanted) <= set(names):
            X, names = select_columns(X, wanted), wanted  # these models pick their columns by name
        matrix, texts = as_matrix(X, needs.texts, self)
        if is_fit:
            self.n_features_in_ = matrix.shape[1]
        is_named = bool(names) and any(isinstance(name, str) for name in names or ())
        # scikit-learn's check takes longer than a small fit, so it is called only where it has something to do.
        if matrix.shape[1] != self.n_features_in_ or (names if is_named else None) != wanted:
            validate_data(self, pd.DataFrame(columns=names) if names else matrix, reset=is_fit, skip_check_array=True)
        return matrix, texts

    def _match_features(self, shards: Shards, is_fit: bool) -> None:
        names = shards.feature_names
        count = len(names) if names else shards.census.features
        if is_fit:
            self.n_features_in_ = count
            if names:
                self.feature_names_in_ = np.array(names, object)
        elif count != self.n_features_in_:
            raise InputError(f"The data has {count} features, but the model was fitted on {self.n_features_in_}.")
        elif names and self._feature_names and names != self._feature_names:
            raise InputError(f"The features must be those of the fit, in order: {listing(self._feature_names)}.")

    def _generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return self.random_state
        if isinstance(self.random_state, Integral):
            self._require_count("random_state", least=0)
            return np.random.default_rng(int(self.random_state))
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _settings(self, kind: type) -> Any:
        """A dataclass of some of the parameters, for the functions that know nothing of estimators."""
        return kind(**{field.name: getattr(self, field.name) for field in fields(kind)})

    def _check_threads(self) -> None:
        is_count = self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)
        self._require("n_jobs", is_count, "a number of threads, or -1 for all cores")

    def _require_count(self, name: str, least: int = 1, optional: bool = False) -> None:
        value = getattr(self, name)
        is_count = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
        self._require(name, is_count or (optional and value is None), f"a whole number, {least} or more")

    def _require_number(self, name: str, least: float = 0, most: float = math.inf, optional: bool = False) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, Real) and least <= float(value) <= most and math.isfinite(value)
        wanted = f"a number from {least} to {most}" if most < math.inf else f"a number, {least} or more"
        self._require(name, is_number or (optional and value is None), wanted)

    def _require_choice(self, name: str, choices: Collection[str | None]) -> None:
        value = getattr(self, name)
        self._require(name, isinstance(value, str | None) and value in choices, " or ".join(map(repr, choices)))

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {wanted}. It is {getattr(self, name)!r}.")

    def _check_parameters(self) -> None:
        """Raise `InputError` for a parameter that is out of range."""

    def _fits_together(self) -> bool:
        """Whether a loaded state has the shapes that the kernels rely on: they check no index."""
        vectors = list(vars(self.preparation_).values()) if hasattr(self, "preparation_") else []
        if hasattr(self, "feature_names_in_"):
            vectors.append(self.feature_names_in_)
        are_named = all(isinstance(name, str) for name in self._feature_names or ())
        return are_named and all(vector.shape == (self.n_features_in_,) for vector in vectors)

    def _rehearse(self) -> None:
        """Apply a loaded state that fits together to one row, so that a part of the wrong type fails now."""
        self._check_threads()
        self._row_scorer()(numbered_block(np.zeros((1, self.n_features_in_)), None, 0))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def fitted_state(estimator: BaseEstimator) -> dict[str, Any]:
    """The attributes that `fit` set."""
    return {name: value for name, value in vars(estimator).items() if name.endswith("_")}
