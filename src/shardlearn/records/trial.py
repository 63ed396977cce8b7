"""The fitness of a genome: cluster a sample by it, and compare with the labels. This is what workers run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shardlearn.clustering.fris_tax.ledger import into_losses
from shardlearn.clustering.fris_tax.search import Hearing, add_pillars
from shardlearn.engine.threads import Threads
from shardlearn.records.comparisons import Comparison
from shardlearn.records.genes import Alleles, Genome, possible_comparisons
from shardlearn.records.labels import FITNESSES
from shardlearn.records.measure import Corpus, weighted_vectors
from shardlearn.records.similarity import Rivalry
from shardlearn.records.terms import Terms
from shardlearn.records.topics import centred_directions, learn_smoothing, neighbours_for, tapered

_WITNESSES = 3000
_CANDIDATES = 600
_LABELLED = 2000
_STEPS = 255  # in which a comparison is kept


@dataclass(frozen=True)
class Rules:
    """See `RecordClustering` for each."""

    fitness: str
    rivalry: str
    swaps: bool


@dataclass(frozen=True)
class Trial:
    """Every comparison of the sample, made once: a genome only reweights them."""

    rules: Rules
    overlaps: Mapping[Comparison, np.ndarray]  # (witnesses, candidates) uint8
    scores: Mapping[str, np.ndarray]  # (witnesses, dimensions) for each emphasis
    embedded: np.ndarray
    weights: np.ndarray
    labelled: np.ndarray  # places among the witnesses
    classes: np.ndarray  # of those
    candidates: int
    _directions: dict[tuple[Any, ...], np.ndarray] = field(default_factory=dict)

    def similarities(self, genome: Genome) -> np.ndarray:
        vectors = weighted_vectors(genome, self._topical(genome) if genome.topic else self.embedded, self.embedded)
        similarities = vectors @ vectors[: self.candidates].T
        for comparison, weight in genome.comparisons.items():
            similarities += self.overlaps[comparison] * np.float32(weight / genome.total / _STEPS)
        return similarities

    def _topical(self, genome: Genome) -> np.ndarray:
        scores = tapered(self.scores[genome.topic_emphasis], genome.topic_dimensions)
        settings = genome.topic_smoothing, neighbours_for(len(scores), genome.n_clusters)
        key = genome.topic_emphasis, genome.topic_dimensions, *settings
        if key not in self._directions:
            self._directions[key] = learn_smoothing(scores, *settings, Threads(1))[1]
        return self._directions[key]


def prepare_trial(
    corpus: Corpus, base: Genome, alleles: Alleles, rows: np.ndarray, codes: np.ndarray, rules: Rules
) -> Trial:
    """For genomes that differ from `base` in these alleles, judged on the labels of `rows`."""
    drawn, rows = corpus.shuffled[:_WITNESSES], rows[:_LABELLED]
    witnesses = np.append(drawn, np.setdiff1d(rows, drawn))
    candidates = drawn[: max(_CANDIDATES, 3 * max(alleles.get("n_clusters", [base.n_clusters])))]
    sample = corpus.records.take(witnesses)

    def overlaps(comparison: Comparison) -> np.ndarray:
        return np.rint(corpus.part(comparison).similarities(witnesses, candidates) * _STEPS).astype(np.uint8)

    def scores(emphasis: str) -> np.ndarray:
        return corpus.projection(emphasis)[0].scores(terms)

    comparisons = possible_comparisons(base, alleles)
    emphases = alleles.get("topic_emphasis", [base.topic_emphasis]) if base.topic or "topic" in alleles else []
    terms = Terms(sample.fields)
    return Trial(
        rules,
        dict(zip(comparisons, corpus.threads.map(overlaps, comparisons), strict=True)),
        dict(zip(emphases, corpus.threads.map(scores, emphases), strict=True)),
        centred_directions(sample.embedding, corpus.embedding_centre),
        (np.arange(len(witnesses)) < len(drawn)) / len(drawn),  # labelled rows that were not drawn only look on
        np.flatnonzero(is_labelled := np.isin(witnesses, rows)),
        codes[witnesses[is_labelled]],
        len(candidates),
    )


def judge(trial: Trial, genome: Genome) -> tuple[float, list[int]]:
    """Its fitness, and the sizes of its clusters in the sample."""
    if not genome.total:
        return 0.0, []
    rivalry = Rivalry(trial.rules.rivalry == "similarity")
    table = rivalry.apart(trial.similarities(genome))
    into_losses(table, rivalry.virtual_rival(table[:128, :128]))
    labels = next(add_pillars(Hearing(table, trial.weights), [genome.n_clusters], trial.rules.swaps)).labels
    return max(FITNESSES[trial.rules.fitness](trial.classes, labels[trial.labelled]), 0), np.bincount(labels).tolist()
