"""What an algorithm may ask of its data, wherever the data is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np
from scipy import sparse

from shardlearn.engine.block import Block
from shardlearn.errors import InputError

Result = TypeVar("Result")
Task = TypeVar("Task")
Shared = TypeVar("Shared")
Step = Callable[[Block], Block]


@dataclass(frozen=True)
class Census:
    rows: int
    weight: float
    features: int
    dtype: np.dtype
    is_sparse: bool

    @classmethod
    def of(cls, block: Block) -> "Census":
        X = block.X
        return cls(len(block), float(block.weights.sum()), X.shape[1], X.dtype, sparse.issparse(X))

    def merge(self, other: "Census") -> "Census":
        rows, weight = self.rows + other.rows, self.weight + other.weight
        return Census(rows, weight, self.features, self.dtype, self.is_sparse)

    def checked(self) -> "Census":
        if self.rows == 0:
            raise InputError("The data has no rows. At least one is needed.")
        if self.weight == 0:
            raise InputError("All sample weights are zero. At least one must be above zero.")
        return self


@dataclass(frozen=True)
class Needs:
    """What an estimator asks of a source."""

    n_jobs: int | None = None
    features: Sequence[str] | None = None  # the columns that a fitted model reads, if it knows their names
    allow_missing: bool = False
    texts: Sequence[int] | None = ()  # the features to read as codes of levels; None for all that are not numbers
    target: Literal["labels", "any"] | None = None  # with "any", one column of text is labels, and others are numbers
    # For a method of one pass: what it makes of a block. An engine that keeps blocks may keep this in their place.
    digest: Callable[[Block], Any] | None = None


@dataclass(frozen=True)
class Regrouping:
    """How rows are dealt into parts, each of which one worker can hold."""

    split: Callable[[list[int], Block], list[Any]]  # a block's piece of each of these parts
    join: Callable[[list[Any]], Any]  # a part from its pieces, which are in the order of the rows
    part_bytes: int


class Source(ABC):
    """Rows that are not an array: files, a Spark frame, or shards that are open already."""

    @abstractmethod
    def open(self, needs: Needs) -> AbstractContextManager["Shards"]: ...


class Shards(Source):
    """Rows in blocks. The functions that it is given must be pure, and picklable by name."""

    feature_names: list[str] | None = None
    text_features: Sequence[int] = ()
    keys_are_rows = True  # their numbers, as opposed to hashes
    _steps: tuple[Step, ...] = ()

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many tasks can run at once. Only a search against the clock may depend on it."""

    @abstractmethod
    def aggregate(self, fn: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        """One pass: `fn` of every block, merged in a fixed order."""

    @abstractmethod
    def transform(self, fn: Callable[[Block], np.ndarray]) -> Any:
        """One output row for each row, left where the data is."""

    @abstractmethod
    def run(
        self, fn: Callable[[Shared, Task], Result], tasks: Sequence[Task], shared: Shared, seconds: float
    ) -> list[Result]:
        """`fn(shared, task)` for independent tasks, in order.

        `seconds` is a guess at the time of one task, from which an engine judges whether sending them away pays.
        """

    @abstractmethod
    def regroup(
        self, regrouping: Regrouping, fn: Callable[[Any, Task], Result], tasks: Sequence[Sequence[Task]]
    ) -> list[Result]:
        """`fn(part, task)` for each of `tasks[p]` on part p, in order. Parts stay where the workers are."""

    @cached_property
    def census(self) -> Census:
        return self.aggregate(Census.of, Census.merge).checked()

    def thinned(self, rows: int) -> "Shards":
        """For drawing a sample: at least so many random rows that stand for all, if the engine has them at hand."""
        return self

    def at_hand(self) -> "Shards":
        """For many passes: the same rows, brought to this process if they are few and each pass is a job to start."""
        return self

    def map(self, step: Step, census: Census | None = None) -> Self:
        """The same rows, with `step` applied to each block as it is read. A known census saves a pass."""
        mapped = copy(self)
        mapped._steps = (*self._steps, step)
        vars(mapped).pop("census", None)
        if census is not None:
            mapped.census = census
        return mapped

    def open(self, needs: Needs) -> AbstractContextManager["Shards"]:
        return nullcontext(self)


def after_steps(steps: Sequence[Step], fn: Callable[[Block], Result], block: Block) -> Result:
    for step in steps:
        block = step(block)
    return fn(block)


def merge_each(left: list[Any], right: list[Any]) -> list[Any]:
    """For a pass that gives several results, each with a `merge` of its own."""
    return [one.merge(other) for one, other in zip(left, right, strict=True)]
