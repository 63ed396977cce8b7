"""What runs on executors. Blocks and results travel as pickles in a binary column, inside one Spark application."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from scipy import sparse

from shardlearn.engine.block import Block, concatenate, rows_per_block
from shardlearn.engine.shards import Census
from shardlearn.engine.spark.rows import Reading
from shardlearn.errors import InputError

PACKED = pa.schema(
    {
        "part": pa.int32(),
        "fault": pa.string(),
        "rows": pa.int64(),
        "weight": pa.float64(),
        "features": pa.int32(),
        "is_single": pa.bool_(),
        "is_sparse": pa.bool_(),
        "is_digest": pa.bool_(),
        "block": pa.binary(),
        "preview": pa.binary(),
        "previewed": pa.int64(),
    }
)
PREVIEW = 32  # one row in so many is kept a second time, so that a sample need not read them all
RESULTS = "part int, result binary"
PIECES = "part int, place long, piece binary"

Batches = Iterator[pa.RecordBatch]


def pack(reading: Reading, digest: Callable[[Block], Any] | None, batches: Batches) -> Batches:
    """One row for each block, with its census. A fault is returned, since raising it would cost a page of Java."""
    try:
        for block in _joined(reading.block(batch.columns) for batch in batches if len(batch)):
            census, kept = Census.of(block), digest(block) if digest else block
            preview = block.take(np.flatnonzero((block.keys % PREVIEW == 0) & (digest is None)))
            yield _packed_row(
                **vars(census),
                is_single=census.dtype == np.float32,
                is_digest=not isinstance(kept, Block),
                block=pickle.dumps(kept, protocol=5),
                preview=pickle.dumps(replace(preview, weights=preview.weights * PREVIEW), protocol=5),
                previewed=len(preview),
            )
    except InputError as error:
        yield _packed_row(fault=str(error))


def fold(fn: Callable[[Block], Any], merge: Callable[[Any, Any], Any], batches: Batches) -> Batches:
    """A partition's blocks as one result, or as none if it is empty."""
    results = (fn(pickle.loads(cell.as_buffer())) for batch in batches for cell in batch[0])
    for first in results:
        yield _result_row(_partition(), reduce(merge, results, first))


def merge_group(merge: Callable[[Any, Any], Any], fan: int, group: pa.Table) -> pa.Table:
    group = group.sort_by("part")
    merged = reduce(merge, (pickle.loads(cell.as_buffer()) for cell in group["result"]))
    return pa.Table.from_batches([_result_row(group["part"][0].as_py() // fan, merged)])


def perform(fn: Callable[[Any, Any], Any], tasks: Sequence[Any], shared: Any, batches: Batches) -> Batches:
    for batch in batches:
        for number in batch["id"].to_pylist():
            yield _result_row(number, fn(shared, tasks[number]))


def deal(split: Callable[[Block], list[Any]], batches: Batches) -> Batches:
    for number, cell in enumerate(cell for batch in batches for cell in batch[0]):
        pieces = pa.array([pickle.dumps(piece, protocol=5) for piece in split(pickle.loads(cell.as_buffer()))])
        parts, place = np.arange(len(pieces), dtype=np.int32), pa.repeat(_partition() * 2**32 + number, len(pieces))
        yield pa.record_batch([parts, place, pieces], ["part", "place", "piece"])


def work_on_part(
    join: Callable[[list[Any]], Any],
    fn: Callable[[Any, Any], Any],
    tasks: Sequence[Sequence[Any]],
    crews: int,
    group: pa.Table,
) -> pa.Table:
    number, crew = group["part"][0].as_py(), group["crew"][0].as_py()
    part = join([pickle.loads(group["piece"][i].as_buffer()) for i in np.argsort(group["place"].to_numpy()).tolist()])
    numbered = list(enumerate(tasks[number], sum(map(len, tasks[:number]))))
    return pa.Table.from_batches([_result_row(place, fn(part, task)) for place, task in numbered[crew::crews]])


def outputs(
    reading: Reading, fn: Callable[[Block], np.ndarray], is_keyed: bool, columns: Sequence[pa.Array]
) -> pa.Array:
    return as_arrow(fn(reading.block(columns, is_keyed)))


def as_arrow(values: np.ndarray) -> pa.Array:
    """Records become a struct, and rows of a matrix become lists."""
    if values.dtype.names:
        return pa.StructArray.from_arrays([as_arrow(values[name]) for name in values.dtype.names], values.dtype.names)
    if values.ndim == 1:
        return pa.array(values)
    offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return pa.ListArray.from_arrays(offsets, pa.array(values.ravel()))


def as_sparse(block: Block) -> Block:
    return block.with_features(sparse.csr_array(block.X))


def _joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Arrow's batches are smaller than a block should be."""
    waiting: list[Block] = []
    for block in blocks:
        if waiting and (block.X.shape[1], type(block.X)) != (waiting[0].X.shape[1], type(waiting[0].X)):
            yield concatenate(waiting)
            waiting = []
        waiting.append(block)
        if sum(map(len, waiting)) + len(block) > rows_per_block(block.X.size / len(block)):
            yield concatenate(waiting)
            waiting = []
    if waiting:
        yield concatenate(waiting)


def _packed_row(**values: Any) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([values | {"part": _partition()}], PACKED)


def _result_row(part: int, result: Any) -> pa.RecordBatch:
    columns = [pa.array([part], pa.int32()), pa.array([pickle.dumps(result, protocol=5)], pa.binary())]
    return pa.record_batch(columns, ["part", "result"])


def _partition() -> int:
    context = TaskContext.get()
    assert context is not None
    return context.partitionId()
