"""On the driver: a frame's columns in, and a model's outputs added."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_type

from shardlearn.engine.block import Block
from shardlearn.engine.spark import tasks
from shardlearn.engine.spark.rows import Reading
from shardlearn.errors import InputError, listing

_SCALARS = types.NumericType, types.BooleanType


def column(name: str) -> Column:
    """By its whole name, even if that has dots in it."""
    return functions.col(f"`{name.replace('`', '``')}`")


def is_ml_vector(field: types.StructField) -> bool:
    return type(field.dataType).__name__ == "VectorUDT"


def inputs(frame: DataFrame, reading: Reading) -> list[Column]:
    fields = {field.name: field for field in frame.schema}
    selected = []
    for name in reading.columns:
        if name not in fields:
            raise InputError(f"The frame has no column {name!r}. It has: {listing(frame.columns)}.")
        kind = fields[name].dataType
        if is_ml_vector(fields[name]):
            selected.append(_vector_parts(column(name)))
        elif isinstance(getattr(kind, "elementType", kind), _SCALARS) or name in reading.marks:
            selected.append(column(name))
        else:
            raise InputError(f"Column {name!r} is of type {kind.simpleString()}. Cast it to numbers, or leave it out.")
    return selected


def _vector_parts(vectors: Column) -> Column:
    """A dense vector's null list of indices makes Spark's Arrow writer eight times slower than an empty one does."""
    parts = functions.unwrap_udt(vectors)
    indices = functions.coalesce(parts["indices"], functions.array().cast("array<int>"))
    return functions.struct(parts["size"].alias("size"), indices.alias("indices"), parts["values"].alias("values"))


def scalar_names(frame: DataFrame, names: Sequence[str]) -> list[str] | None:
    """The columns' names, if each is one feature."""
    are_scalars = all(isinstance(frame.schema[name].dataType, (*_SCALARS, types.StringType)) for name in names)
    return list(names) if are_scalars else None


def output_column(frame: DataFrame, reading: Reading, fn: Callable[[Block], np.ndarray], is_keyed: bool) -> Column:
    """`fn` of each row, lazily. Its type is found by trying it on a row of zeros."""
    assert reading.width is not None
    trial = fn(Block(np.zeros((1, reading.width)), np.ones(1), np.zeros(1, np.uint64)))
    kind = tasks.as_arrow(trial).type
    compute = partial(tasks.outputs, reading, fn, is_keyed)

    def shardlearn(*columns: pa.Array) -> pa.Array:
        return compute(columns).cast(kind) if len(columns[0]) else pa.array([], kind)

    return functions.arrow_udf(shardlearn, from_arrow_type(kind))(*inputs(frame, reading))
