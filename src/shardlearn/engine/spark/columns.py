"""On the driver: a frame's columns in, and a model's outputs added."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_type

from shardlearn.engine.block import Block
from shardlearn.engine.shards import Needs
from shardlearn.engine.spark import tasks
from shardlearn.engine.spark.rows import Reading
from shardlearn.errors import InputError, listing
from shardlearn.tables.selection import Selection

_SCALARS = types.NumericType, types.BooleanType


def column(name: str) -> Column:
    """By its whole name, even if that has dots in it."""
    return functions.col(f"`{name.replace('`', '``')}`")


def is_ml_vector(field: types.StructField) -> bool:
    return type(field.dataType).__name__ == "VectorUDT"


def select(
    frame: DataFrame, needs: Needs, features: Sequence[str], targets: Sequence[str] = (), weight: str | None = None
) -> Selection:
    kinds = {field.name: field.dataType for field in frame.schema}
    for name in Selection(features, (), targets, weight=weight).columns:
        if name not in kinds:
            raise InputError(f"The frame has no column {name!r}. It has: {listing(frame.columns)}.")
    strings = [name for name in kinds if isinstance(kinds[name], types.StringType)]
    texts = [name for j, name in enumerate(features) if (name in strings if needs.texts is None else j in needs.texts)]
    if (texts or needs.texts) and not scalar_names(frame, features):
        raise InputError("Text cannot be mixed with vectors or arrays. Give featuresCol as a list of plain columns.")
    are_labels = needs.target == "labels" or (len(targets) == 1 and targets[0] in strings)
    is_single = not texts and all(getattr(kinds[n], "elementType", kinds[n]) == types.FloatType() for n in features)
    return Selection(features, texts, targets, are_labels, weight, is_single=is_single)


def inputs(frame: DataFrame, reading: Reading) -> tuple[list[Column], Reading]:
    """The columns to send to Python, and how to read them there."""
    fields, selection = {field.name: field for field in frame.schema}, reading.selection
    may_be_text = {*reading.marks, *selection.texts, *(selection.targets if selection.are_labels else ())}
    selected = []
    for name in selection.columns:
        kind = fields[name].dataType
        if is_ml_vector(fields[name]):
            selected += _vector_parts(column(name))
        elif isinstance(getattr(kind, "elementType", kind), _SCALARS) or name in may_be_text:
            selected.append(column(name))
        else:
            raise InputError(f"Column {name!r} is of type {kind.simpleString()}. Cast it to numbers, or leave it out.")
    return selected, replace(reading, vectors=[name for name in selection.columns if is_ml_vector(fields[name])])


def _vector_parts(vectors: Column) -> list[Column]:
    """Spark's Arrow writer is slower on a struct, and eight times slower on a dense vector's null list of indices."""
    parts = functions.unwrap_udt(vectors)
    return [parts["size"], functions.coalesce(parts["indices"], functions.array().cast("array<int>")), parts["values"]]


def scalar_names(frame: DataFrame, names: Sequence[str]) -> list[str] | None:
    """The columns' names, if each is one feature."""
    are_scalars = all(isinstance(frame.schema[name].dataType, (*_SCALARS, types.StringType)) for name in names)
    return list(names) if are_scalars else None


def output_column(frame: DataFrame, reading: Reading, fn: Callable[[Block], np.ndarray], is_keyed: bool) -> Column:
    """`fn` of each row, lazily. Its type is found by trying it on a row of zeros."""
    assert reading.width is not None
    trial = fn(Block(np.zeros((1, reading.width)), np.ones(1), np.zeros(1, np.uint64)))
    kind = tasks.as_arrow(trial).type
    selected, reading = inputs(frame, reading)
    compute = partial(tasks.outputs, reading, fn, is_keyed)

    def shardlearn(*columns: pa.Array) -> pa.Array:
        return compute(columns).cast(kind) if len(columns[0]) else pa.array([], kind)

    return functions.arrow_udf(shardlearn, from_arrow_type(kind))(*selected)
