"""A whole fit: cluster by the default genome, and with labels see whether a tuned one does better."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shardlearn.clustering.centres.effort import Logbook
from shardlearn.clustering.fris_tax.fitting import Plan, Taxonomy, find_pillars
from shardlearn.engine.shards import Shards
from shardlearn.progress import Progress, emit
from shardlearn.records.genes import Alleles, Genome
from shardlearn.records.labels import FITNESSES, Split
from shardlearn.records.measure import Corpus, Measure
from shardlearn.records.similarity import Similarity
from shardlearn.records.trial import Rules, prepare_trial
from shardlearn.records.tuning import Breeding, Tuner

_SURVEYED_DIMENSIONS = 16, 32, 64
_NEARLY = 0.97
_RESAMPLES = 100


class Topics(NamedTuple):
    measure: Measure
    similarity: Similarity
    taxonomy: Taxonomy
    labels: np.ndarray


@dataclass(frozen=True)
class Sorter:
    """Clusters all records. The shards hold only their keys."""

    corpus: Corpus
    shards: Shards
    rules: Rules
    seed: int

    def sort(self, genome: Genome, counts: range | None = None) -> Topics:
        measure, similarity = self.corpus.measured(genome, self.rules.rivalry == "similarity")
        counts = counts or range(genome.n_clusters, genome.n_clusters + 1)
        plan = Plan(counts, self.rules.swaps, 4 if self.rules.swaps else 1)
        taxonomy = find_pillars(self.shards, similarity, plan, np.random.default_rng(self.seed), self.corpus.threads)
        return Topics(measure, similarity, taxonomy, self.shards.transform(taxonomy.pillars)["prediction"])

    def survey(self, genome: Genome, counts: range) -> dict[int, float]:
        """The mean F at each count, in the topical space where it peaks highest.

        Smoothing makes small clumps, and many dimensions make room for them: both would call for ever more topics.
        So it is unsmoothed, and widens only while that gives clearer clusters.
        """
        best: dict[int, float] = {}
        for dimensions in _SURVEYED_DIMENSIONS:
            surveyed = genome._replace(topic_dimensions=min(dimensions, genome.topic_dimensions), topic_smoothing=0)
            qualities = self.sort(surveyed, counts).taxonomy.qualities
            if max(qualities.values()) <= max(best.values(), default=-1):
                break
            best = qualities
        return best

    def tune(
        self, default: Genome, alleles: Alleles, codes: np.ndarray, breeding: Breeding, log: Logbook
    ) -> tuple[Topics, dict[str, Any]]:
        """The best genome's topics, if it beats the default on labels that it was not tuned on; and the scores."""
        rng, fitness = np.random.default_rng(self.seed), FITNESSES[self.rules.fitness]
        split = Split.of(codes, rng)
        emit(Progress("comparing the fields"))
        trial = prepare_trial(self.corpus, default, alleles, split.tuning, codes, self.rules)
        finalists = Tuner(self.shards, trial, alleles, breeding, rng).finalists(default, log)

        def score(topics: Topics, rows: np.ndarray, by: Callable[..., float] = fitness) -> float:
            return by(codes[rows], topics.labels[rows])

        standing = self.sort(default)
        tuned = max(map(self.sort, finalists), key=lambda topics: score(topics, split.tuning), default=standing)
        # On few labels the worse of two often scores higher, so the win must hold in most resamples.
        resamples = rng.choice(split.choosing, (_RESAMPLES, len(split.choosing)))
        is_won = np.mean([score(tuned, rows) > score(standing, rows) for rows in resamples]) >= 0.7
        kept = tuned if is_won else standing
        return kept, {
            "kept": "tuned" if is_won else "default",
            "default_fitness": score(standing, split.choosing),
            "tuned_fitness": score(tuned, split.choosing),
            "tuned_genes": tuned.measure.genome._asdict(),
            "held_out_labels": len(split.reporting),
            **{f"held_out_{name}": score(kept, split.reporting, by) for name, by in FITNESSES.items()},
        }


def fewest_good(qualities: dict[int, float]) -> int:
    """The fewest topics that are nearly as good as any. Two must win outright: any data falls easily into halves."""
    best = max(qualities, key=qualities.__getitem__)
    return min(k for k in qualities if k == best or (k > 2 and qualities[k] >= _NEARLY * qualities[best]))
