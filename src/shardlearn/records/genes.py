"""What can be tuned in the similarity of records, and how the paper breeds it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from shardlearn.records.comparisons import Comparison
from shardlearn.records.fields import FIELDS
from shardlearn.records.topics import EMPHASES

Alleles = Mapping[str, Sequence[Any]]
"""The values that each gene may take."""

_MUTATED_SHARE = 0.25  # of the children, and of the genes of each of those


class Genome(NamedTuple):
    """The paper's 13 genes in its order, and then ours. A field's gene is its weight."""

    edits: int = 0
    abstract: float = 0
    udc: float = 0
    keywords: float = 0
    authors: float = 0
    series: float = 0
    title: float = 0
    year: float = 0
    fuzzy_authors: bool = False
    fuzzy_title: bool = False
    fuzzy_keywords: bool = False
    fuzzy_abstract: bool = False
    n_clusters: int = 2
    topic: float = 0
    topic_dimensions: int = 8
    topic_smoothing: int = 2
    topic_emphasis: str = "balanced"
    embedding: float = 0

    @property
    def comparisons(self) -> dict[Comparison, float]:
        """Those of the fields that have weight, with that weight."""
        return {self._comparison(field): getattr(self, field) for field in FIELDS if getattr(self, field)}

    @property
    def total(self) -> float:
        """Of the weights."""
        return sum(self.comparisons.values()) + self.topic + self.embedding

    @property
    def effect(self) -> tuple[Any, ...]:
        """The same for genomes that differ only in genes that are switched off."""
        topical = self.topic_dimensions, self.topic_smoothing, self.topic_emphasis
        weights = [*self.comparisons.items(), (topical, self.topic), ("embedding", self.embedding)]
        return self.n_clusters, *((part, round(weight / self.total, 9)) for part, weight in weights if weight)

    def _comparison(self, field: str) -> Comparison:
        is_fuzzy = getattr(self, f"fuzzy_{field}", False)
        return (
            Comparison(field, by_shingles=is_fuzzy) if field == "abstract" else Comparison(field, self.edits * is_fuzzy)
        )


_DIMENSIONS = 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256
ALLELES: Alleles = (
    dict.fromkeys(("edits", "abstract", "keywords", "authors", "title"), range(4))
    | dict.fromkeys(("udc", "series", "year"), range(2))
    | {name: (False, True) for name in Genome._fields if name.startswith("fuzzy")}
    | dict.fromkeys(("topic", "embedding"), (0, 3, 10, 30, 100))
    | {"topic_dimensions": _DIMENSIONS, "topic_smoothing": (0, 1, 2, 4, 8), "topic_emphasis": tuple(EMPHASES)}
)


def is_allowed(gene: str, value: Any) -> bool:
    """By hand, a gene may also be set between its alleles, and a weight above them."""
    if gene in (*FIELDS, "topic", "embedding"):
        return isinstance(value, int | float) and 0 <= value < np.inf
    alleles = ALLELES[gene]
    return value in alleles or (type(value) is type(alleles[0]) is int and alleles[0] <= value <= alleles[-1])


def default_genome(clusters: int, fields: Collection[str], is_topical: bool, has_embedding: bool) -> Genome:
    """Matching fields literally adds little to the topical comparison, which reads them all but the year."""
    if is_topical and set(fields) - {"year"}:
        dimensions = min(max(3 * clusters, 8), _DIMENSIONS[-1])
        return Genome(n_clusters=clusters, topic=30, topic_dimensions=dimensions, embedding=30 * has_embedding)
    weights: dict[str, Any] = dict.fromkeys(set(fields) - {"year", "series"} or fields, 1)
    return Genome(**weights, n_clusters=clusters, fuzzy_abstract=True, embedding=30 * has_embedding)


def free_alleles(default: Genome, counts: range, fields: Collection[str]) -> Alleles:
    """Of the genes that can make a difference to these records."""
    live = {"edits", *fields, *(f"fuzzy_{name}" for name in fields), *["embedding"] * (default.embedding > 0)}
    alleles: dict[str, Sequence[Any]] = {name: values for name, values in ALLELES.items() if name in live}
    if default.topic:
        alleles |= {name: ALLELES[name] for name in ("topic", "topic_smoothing")}
        alleles["topic_emphasis"] = [name for name in EMPHASES if name == "balanced" or name in fields]
        alleles["topic_dimensions"] = [d for d in _DIMENSIONS if min(counts[0] / 2, 128) < d <= max(6 * counts[-1], 16)]
    return {name: values for name, values in (alleles | {"n_clusters": counts}).items() if len(values) > 1}


def widest_genome(default: Genome, alleles: Alleles, clusters: int) -> Genome:
    dimensions = max([default.topic_dimensions, *alleles.get("topic_dimensions", ())])
    return default._replace(n_clusters=clusters, topic_dimensions=dimensions)


def possible_comparisons(default: Genome, alleles: Alleles) -> list[Comparison]:
    ways = [name for name in alleles if name == "edits" or name.startswith("fuzzy")]
    ones: dict[str, Any] = {name: 1 for name in FIELDS if name in alleles}
    weighted = default._replace(**ones)
    choices = (dict(zip(ways, values, strict=True)) for values in product(*(alleles[name] for name in ways)))
    return sorted({comparison for choice in choices for comparison in weighted._replace(**choice).comparisons})


def redrawn(genome: Genome, alleles: Alleles, share: float, rng: np.random.Generator) -> Genome:
    """With this share of the genes that can vary drawn anew."""
    names = rng.permutation(list(alleles))[: max(round(share * len(alleles)), 1)].tolist()
    return genome._replace(**{name: alleles[name][int(rng.integers(len(alleles[name])))] for name in names})


def cross(one: Genome, other: Genome, rng: np.random.Generator) -> Genome:
    cut = rng.integers(1, len(one))
    return Genome._make(one[:cut] + other[cut:])


def mutate(children: list[Genome], alleles: Alleles, rng: np.random.Generator) -> list[Genome]:
    is_mutated = rng.permutation(len(children)) < _MUTATED_SHARE * len(children)
    return [redrawn(c, alleles, _MUTATED_SHARE, rng) if own else c for c, own in zip(children, is_mutated, strict=True)]
