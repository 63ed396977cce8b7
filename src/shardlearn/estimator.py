"""What every estimator shares: turning any input into shards, and checking parameters."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from shardlearn.engine.block import Block, Inspection, densified
from shardlearn.engine.local import array_shards
from shardlearn.engine.preparation import Preparation
from shardlearn.engine.shards import Needs, Shards, Source, Step, after_steps
from shardlearn.engine.threads import open_threads
from shardlearn.errors import InputError, listing
from shardlearn.progress import progress_bar


class ShardedEstimator(BaseEstimator):
    """A scikit-learn estimator that sees its input only as shards."""

    n_jobs: int | None
    random_state: Any
    verbose: bool | int
    n_features_in_: int
    feature_names_in_: np.ndarray
    preparation_: Preparation

    @contextmanager
    def _fitting(self, X: Any, sample_weight: Any) -> Iterator[Shards]:
        """The shards to fit on. If the block fails, the earlier fit is left as it was."""
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise InputError(f"n_jobs must be a number of threads, or -1 for all cores. It is {self.n_jobs!r}.")
        earlier = dict(vars(self))
        for name in fitted_state(self):
            delattr(self, name)
        try:
            with ExitStack() as stack:
                if self.verbose:
                    stack.enter_context(progress_bar(type(self).__name__))
                yield stack.enter_context(self._open(X, sample_weight, is_fit=True))
        except BaseException:
            self.__dict__ = earlier
            raise

    @contextmanager
    def _applying(self, X: Any, sample_weight: Any = None) -> Iterator[Shards]:
        """The shards to apply the fitted model to, prepared as those of the fit were."""
        check_is_fitted(self)
        with self._open(X, sample_weight, is_fit=False) as shards:
            yield reduce(Shards.map, self._preparing_steps(), shards)

    def _preparing_steps(self) -> list[Step]:
        return [densified, self.preparation_] if hasattr(self, "preparation_") else []

    def _scorer(self) -> Callable[[Block], np.ndarray]:
        """What the model says of prepared rows, as `records`. It is sent to workers, so it must not hold `self`."""
        raise NotImplementedError

    def _row_scorer(self) -> Callable[[Block], np.ndarray]:
        """As `_scorer`, for rows as the user has them."""
        return partial(after_steps, self._preparing_steps(), self._scorer())

    @property
    def _allows_missing(self) -> bool:
        return hasattr(self, "preparation_")

    @contextmanager
    def _open(self, X: Any, sample_weight: Any, is_fit: bool) -> Iterator[Shards]:
        allow_missing = self._allows_missing
        if isinstance(X, Source):
            if sample_weight is not None:
                raise InputError("sample_weight is for arrays. For files, name the column: scan(..., weight=NAME).")
            with X.open(Needs(self.n_jobs, self._feature_names, allow_missing)) as shards:
                self._match_features(shards, is_fit)
                yield shards
        else:
            X = self._matrix(X, is_fit)
            inspect = Inspection(self._feature_names, allow_missing)
            with open_threads(self.n_jobs) as threads:
                yield array_shards(X, _weights(sample_weight, X.shape[0]), inspect, threads)

    @property
    def _feature_names(self) -> list[str] | None:
        return self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None

    def _matrix(self, X: Any, is_fit: bool) -> Any:
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in (np.float64, np.float32)
        # scikit-learn's checks take longer than a small fit, or a prediction for one row.
        if is_plain and is_fit:
            self.n_features_in_ = X.shape[1]
            return X
        if is_plain and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
            return X
        if type(X).__module__.startswith("pyarrow"):
            X = X.to_pandas()
        if hasattr(self, "preparation_") and set(self._feature_names or ()) <= set(getattr(X, "columns", ())):
            X = X[self._feature_names]  # a model from the command line picks its columns, here as there
        _refuse_text_columns(X)
        is_single = hasattr(X, "columns") and {str(kind).lower() for kind in X.dtypes} == {"float32"}
        dtype = np.float32 if is_single else [np.float64, np.float32]
        X = validate_data(self, X, reset=is_fit, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X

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
        return all(vector.shape == (self.n_features_in_,) for vector in vectors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def fitted_state(estimator: BaseEstimator) -> dict[str, Any]:
    """The attributes that `fit` set."""
    return {name: value for name, value in vars(estimator).items() if name.endswith("_")}


def _weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight must have one number for each of {rows} rows. Its shape is {weights.shape}.")
    return np.ascontiguousarray(np.broadcast_to(weights, rows))


def _refuse_text_columns(X: Any) -> None:
    """scikit-learn would name only a cell that it cannot convert."""
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        kinds = zip(X.columns, X.dtypes, strict=True)
        texts = [str(name) for name, kind in kinds if str(kind).lower().startswith(("str", "date", "large_str"))]
        if texts:
            raise InputError(f"These columns are not numbers: {listing(texts)}. Leave them out, or encode them.")
