"""New records beside the pillars of a fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from shardlearn.clustering.fris_tax.rivals import Pillars
from shardlearn.engine.block import numbered_block
from shardlearn.engine.threads import Threads
from shardlearn.errors import InputError
from shardlearn.records.fields import SCHEMA
from shardlearn.records.measure import Measure, Records


@dataclass(frozen=True)
class Placer:
    measure: Measure
    pillars: list[dict[str, Any]]  # their fields
    vectors: np.ndarray  # theirs
    virtual_rival: float

    def place(self, records: Records, threads: Threads) -> np.ndarray:
        """As `Pillars` scores them."""
        measure, count, width = self.measure, len(self.pillars), len(self.measure.embedding_centre)
        embedding = records.embedding if records.embedding.size and width else np.zeros((len(records.fields), width))
        if embedding.shape[1] != width:
            raise InputError(f"These embeddings have {embedding.shape[1]} numbers, and those of the fit had {width}.")
        vectors = measure.vectors(measure.directions(records.fields, threads), embedding)
        fields = pa.concat_tables([pa.Table.from_pylist(self.pillars, SCHEMA), records.fields])
        similarity = measure.similarity(np.vstack([self.vectors, vectors]), measure.parts(fields))
        keys = numbered_block(np.empty((len(fields), 0)), None, 0)
        pillars = Pillars(similarity, keys.take(slice(count)), self.virtual_rival, np.arange(count, dtype=np.int32))
        return pillars(keys.take(slice(count, None)))
