"""A genome made concrete: what it learns from the records of a fit, and how that measures other records."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardlearn.engine.threads import Threads
from shardlearn.records.comparisons import Comparison, compared_items
from shardlearn.records.genes import Genome
from shardlearn.records.similarity import Part, Similarity, stacked, usual_overlap
from shardlearn.records.terms import Terms
from shardlearn.records.topics import (
    Projection,
    Smoothing,
    centred_directions,
    learn_projection,
    learn_smoothing,
    mean_direction,
    neighbours_for,
    tapered,
)

_ANCHORS = 10_000
_CHUNK = 5000  # records


class Records(NamedTuple):
    fields: pa.Table
    embedding: np.ndarray  # (records, dimensions), with zeros where there is none

    def take(self, rows: np.ndarray) -> "Records":
        return Records(self.fields.take(rows), self.embedding[rows])


@dataclass(frozen=True)
class Measure:
    genome: Genome
    projection: Projection | None
    smoothing: Smoothing | None
    embedding_centre: np.ndarray
    usual: list[float]  # for each of the genome's comparisons
    is_reciprocal: bool

    def directions(self, fields: pa.Table, threads: Threads) -> np.ndarray:
        """The topical ones."""
        projection, smoothing = self.projection, self.smoothing
        if projection is None or smoothing is None:
            return np.empty((len(fields), 0), np.float32)

        def of_chunk(start: int) -> np.ndarray:
            return smoothing.directions(projection.scores(Terms(fields.slice(start, _CHUNK))))

        return np.concatenate(threads.run(of_chunk, range(0, len(fields), _CHUNK), seconds=0.1))

    def vectors(self, directions: np.ndarray, embedding: np.ndarray) -> np.ndarray:
        return weighted_vectors(self.genome, directions, centred_directions(embedding, self.embedding_centre))

    def similarity(self, vectors: np.ndarray, parts: Mapping[Comparison, Part]) -> Similarity:
        shares = {comparison: weight / self.genome.total for comparison, weight in self.genome.comparisons.items()}
        return Similarity(self.is_reciprocal, parts, shares, vectors)

    def parts(self, fields: pa.Table) -> dict[Comparison, Part]:
        return {
            comparison: Part(comparison, compared_items(comparison, fields[comparison.field].combine_chunks()), usual)
            for comparison, usual in zip(self.genome.comparisons, self.usual, strict=True)
        }


def weighted_vectors(genome: Genome, topical: np.ndarray, embedded: np.ndarray) -> np.ndarray:
    weighted = [(genome.topic, topical), (genome.embedding, embedded)]
    return stacked(len(topical), [(weight / genome.total, vectors) for weight, vectors in weighted if weight])


class Corpus:
    """The records of a fit. Whatever several genomes need of them is worked out once."""

    def __init__(self, records: Records, widest: Genome, rng: np.random.Generator, threads: Threads) -> None:
        """No genome may have more dimensions or clusters than the `widest`."""
        self.records, self.threads, self.size = records, threads, len(records.fields)
        self.shuffled = rng.permutation(self.size)
        self.anchors = np.sort(self.shuffled[: max(_ANCHORS, 20 * widest.n_clusters)])
        self.embedding_centre = mean_direction(records.embedding)
        self._dimensions, self._seed = widest.topic_dimensions, int(rng.integers(2**32))
        self._projections: dict[str, tuple[Projection, np.ndarray]] = {}
        self._parts: dict[Comparison, Part] = {}

    @cached_property
    def terms(self) -> Terms:
        """Of the anchors."""
        return Terms(self.records.fields if len(self.anchors) == self.size else self.records.fields.take(self.anchors))

    def projection(self, emphasis: str) -> tuple[Projection, np.ndarray]:
        """With the anchors' scores."""
        if emphasis not in self._projections:
            self._projections[emphasis] = learn_projection(self.terms, emphasis, self._dimensions, self._seed)
        return self._projections[emphasis]

    def part(self, comparison: Comparison) -> Part:
        if comparison not in self._parts:
            items = compared_items(comparison, self.records.fields[comparison.field].combine_chunks())
            self._parts[comparison] = Part(comparison, items, usual_overlap(comparison, items, self.shuffled[:600]))
        return self._parts[comparison]

    def measured(self, genome: Genome, is_reciprocal: bool) -> tuple[Measure, Similarity]:
        projection = smoothing = directions = None
        if genome.topic:
            widest, scores = self.projection(genome.topic_emphasis)
            projection, scores = widest.narrowed(genome.topic_dimensions), tapered(scores, genome.topic_dimensions)
            neighbours = neighbours_for(len(scores), genome.n_clusters)
            smoothing, directions = learn_smoothing(scores, genome.topic_smoothing, neighbours, self.threads)
        parts = {comparison: self.part(comparison) for comparison in genome.comparisons}
        usual = [part.usual for part in parts.values()]
        measure = Measure(genome, projection, smoothing, self.embedding_centre, usual, is_reciprocal)
        if directions is None or len(directions) < self.size:
            directions = measure.directions(self.records.fields, self.threads)
        return measure, measure.similarity(measure.vectors(directions, self.records.embedding), parts)
