"""The clustering of bibliographic records as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from shardlearn.clustering.centres.effort import Logbook
from shardlearn.clustering.fris_tax.estimator import PillarClusterer
from shardlearn.engine.block import Inspection
from shardlearn.engine.local import array_shards
from shardlearn.engine.threads import open_threads
from shardlearn.errors import InputError, listing
from shardlearn.jit.clock import time_limit
from shardlearn.records.fields import FIELDS, field_of, is_present
from shardlearn.records.fitting import Sorter, Topics, fewest_good
from shardlearn.records.frames import as_frame, as_records
from shardlearn.records.genes import ALLELES, Alleles, Genome, default_genome, free_alleles, is_allowed, widest_genome
from shardlearn.records.labels import FITNESSES, UNKNOWN, adjusted_mutual_information, are_labels_in, label_codes
from shardlearn.records.measure import Corpus, Records
from shardlearn.records.placing import Placer
from shardlearn.records.trial import Rules
from shardlearn.records.tuning import Breeding

_LEAST_LABELS = 20
_RECORDS_A_TOPIC = 5  # at least, where their number is to be found
_PAPERS_MOST_CLUSTERS = 15


class RecordClustering(PillarClusterer):
    """Sorts bibliographic records into topics, each with a typical record. With some labels, it tunes itself.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" keeps the fewest whose mean FRiS value is within 3% of the highest. With labels it is a gene.
    fields : list of str, optional
        Which of title, authors, keywords, abstract, year, series and udc to use. By default, all.
    embedding : str, default="embedding"
        A column of vectors, which are compared too if there is one.
    genes : dict, optional
        Genes to hold fixed, such as `{"authors": 3}`. `genes_` shows them all.
    max_clusters : int, default=40
        The most that "auto" tries.
    topical : bool, default=True
        Compare records by topic. Otherwise there are only the paper's 13 genes.
    rivalry : {"distance", "similarity"}, default="distance"
        Take F from the distances 1 - m, or from the similarities m as the paper does.
    swaps : bool, default=True
        See `FrisTax`.
    fitness : {"ami", "purity"}, default="ami"
        Adjusted mutual information with the labels. Purity always rises with the number of clusters.
    population_size, max_generations : int, default=40 and 20
    n_elite : int, optional
        Parents that replace the worst children. By default all parents compete with the children.
    min_fitness : float, default=0
        A genome below it has no children.
    target_fitness : float, optional
        Stop at a genome this fit.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads. By default, all cores.
    verbose : bool, default=False

    Attributes
    ----------
    labels_, fris_values_, quality_, quality_by_k_, n_clusters_, pillar_indices_, cluster_weights_
        As in `FrisTax`.
    pillars_ : list of dict
        The fields of each cluster's pillar record.
    terms_ : list of list of str
        The words that set each cluster apart, the most telling first.
    fields_ : list of str
        Those that were used.
    genes_ : dict
    history_ : list of dict
        For each generation: `generation`, `seconds`, the `best` fitness so far, and the population's `mean`.
    tuning_ : dict or None
        Which genome was `kept`, by its `default_fitness` and `tuned_fitness` on labels that it was not tuned on;
        and `held_out_ami` and `held_out_purity`, on `held_out_labels` labels that served for neither.

    Examples
    --------
    >>> from shardlearn import RecordClustering
    >>> titles = ["Stars and galaxies", "Dwarf galaxies", "Dwarf stars", "Gene editing", "Cell editing", "Cell gene"]
    >>> labels = RecordClustering(2, random_state=0).fit([{"title": title} for title in titles]).labels_
    >>> len(set(labels[:3])), len(set(labels[3:])), len(set(labels))
    (1, 1, 2)
    """

    _row_noun = "record"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        fields: Sequence[str] | None = None,
        embedding: str | None = "embedding",
        genes: Mapping[str, Any] | None = None,
        max_clusters: int = 40,
        topical: bool = True,
        rivalry: str = "distance",
        swaps: bool = True,
        fitness: str = "ami",
        population_size: int = 40,
        max_generations: int = 20,
        n_elite: int | None = None,
        min_fitness: float = 0.0,
        target_fitness: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._remember(locals())

    @classmethod
    def as_published(cls, n_clusters: int | str = "auto", **changes: Any) -> Self:
        """The paper's 13 genes and form of F, bred for a purity of 0.8."""
        published: dict[str, Any] = {"topical": False, "rivalry": "similarity", "swaps": False, "fitness": "purity"}
        published |= {"n_elite": 0, "min_fitness": 0.2, "target_fitness": 0.8, "max_clusters": _PAPERS_MOST_CLUSTERS}
        return cls(n_clusters, **published | changes)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster a frame such as `read_records` returns. `y` is labels, None where unknown, or their column's name."""
        self._check_parameters()
        with time_limit(None) as deadline, self._renewed(), open_threads(self.n_jobs) as threads:
            records, codes = self._read(as_frame(X), y)
            shards = array_shards(np.empty((len(codes), 0)), None, Inspection(), threads)
            counts, rng = self._counts(len(codes), _RECORDS_A_TOPIC), self._generator()
            classes = codes.max() + 1
            default = self._default(records, int(np.clip(classes or counts[-1], counts[0], counts[-1])))
            alleles = self._alleles(default, counts, classes) if classes else {}
            corpus = Corpus(records, widest_genome(default, alleles, counts[-1]), rng, threads)
            sorter = Sorter(corpus, shards, self._settings(Rules), int(rng.integers(2**63)))
            log, self.tuning_, qualities = Logbook(deadline, self.max_generations + 1), None, {}
            if alleles:
                topics, self.tuning_ = sorter.tune(default, alleles, codes, self._settings(Breeding), log)
            elif len(counts) > 1:
                qualities = sorter.survey(default, counts)
                topics = sorter.sort(self._default(records, fewest_good(qualities)))
            else:
                topics = sorter.sort(default)
            self._adopt_topics(sorter, topics, records)
            self.history_, self.quality_by_k_ = log.entries, qualities
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """As `fit`, which takes the labels too."""
        return self.fit(X, y).labels_

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each record's most similar pillar."""
        return self._place(X)["prediction"]

    def score_samples(self, X: Any) -> np.ndarray:
        """Each record's FRiS value."""
        return self._place(X)["fris"]

    def score(self, X: Any, y: Any = None) -> float:
        """The adjusted mutual information with the labels that are known; without any, the mean FRiS value."""
        placed = self._place(X)
        codes = label_codes([None] * len(placed) if y is None else y, len(placed))
        if (is_known := codes != UNKNOWN).any():
            return adjusted_mutual_information(codes[is_known], placed["prediction"][is_known])
        return float(placed["fris"].mean())

    def _place(self, X: Any) -> np.ndarray:
        with open_threads(self.n_jobs) as threads:
            return self._placer().place(self._records(X), threads)

    def _records(self, X: Any) -> Records:
        return as_records(as_frame(X), self.fields_, self.embedding)

    def _placer(self) -> Placer:
        check_is_fitted(self)
        return Placer(self.measure_, self.pillars_, self.pillar_vectors_, self.virtual_rival_)

    def _read(self, frame: pd.DataFrame, y: Any) -> tuple[Records, np.ndarray]:
        """The records without any field that holds the labels, and the codes of the labels that can be tuned on."""
        if absent := {y if isinstance(y, str) else None, self.embedding} - {None, "embedding", *frame.columns}:
            known = listing(list(map(str, frame.columns)), most=40)
            raise InputError(f"There is no column {absent.pop()!r}. There are: {known}.")
        y = frame[y] if isinstance(y, str) else y
        codes = np.full(len(frame), UNKNOWN) if y is None else label_codes(y, len(frame))
        wanted = [name for name in self.fields or FIELDS if name != field_of(getattr(y, "name", None))]
        records = as_records(frame, wanted, self.embedding)
        self.fields_ = [name for name in FIELDS if is_present(records.fields[name]).any()]
        if copies := [name for name in self.fields_ if are_labels_in(records.fields[name], codes)]:
            self.fields_ = [name for name in self.fields_ if name not in copies]
            records = as_records(frame, self.fields_, self.embedding)
        if not self.fields_ and not records.embedding.size:
            raise InputError("Every field of every record is empty. Give records with titles, at least.")
        if y is not None and (np.count_nonzero(codes != UNKNOWN) < _LEAST_LABELS or codes.max() < 1):
            message = (
                f"Tuning needs {_LEAST_LABELS} labelled records, of two classes or more. The labels were not used."
            )
            warnings.warn(message, stacklevel=3)
            codes[:] = UNKNOWN
        return records, codes

    def _default(self, records: Records, clusters: int) -> Genome:
        genome = default_genome(clusters, self.fields_, bool(self.topical), records.embedding.size > 0)
        genome = genome._replace(**self.genes or {})
        self._require("genes", genome.total > 0, "such that some comparison has weight")
        return genome

    def _alleles(self, default: Genome, counts: range, classes: int) -> Alleles:
        counts = counts[: max(max(2 * classes, _PAPERS_MOST_CLUSTERS) - counts[0] + 1, 1)]
        alleles = free_alleles(default, counts, self.fields_)
        return {name: values for name, values in alleles.items() if name not in (self.genes or {})}

    def _adopt_topics(self, sorter: Sorter, topics: Topics, records: Records) -> None:
        self._adopt(sorter.shards, topics.taxonomy)
        self.measure_, self.genes_ = topics.measure, topics.measure.genome._asdict()
        self.pillars_ = records.fields.take(self.pillar_indices_).to_pylist()
        self.pillar_vectors_ = topics.similarity.vectors[self.pillar_indices_]
        self.terms_ = sorter.corpus.terms.distinguishing(self.labels_[sorter.corpus.anchors], self.n_clusters_)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        are_fields = self.fields is None or (not isinstance(self.fields, str) and set(self.fields) <= set(FIELDS))
        self._require("fields", are_fields, f"a list of some of {listing(FIELDS)}")
        self._require("genes", isinstance(self.genes, Mapping | None), "a dict")
        for name, value in (self.genes or {}).items():
            self._require("genes", name in ALLELES, f"a dict with some of the keys {listing(list(ALLELES), 20)}")
            self._require("genes", is_allowed(name, value), f"such that {name!r} is like {list(ALLELES[name])}")
        self._require_choice("rivalry", ("distance", "similarity"))
        self._require_choice("fitness", FITNESSES)
        self._require_count("population_size", least=2)
        self._require_count("max_generations", least=0)
        self._require_count("n_elite", least=0, optional=True)
        self._require_number("min_fitness", most=1)
        self._require_number("target_fitness", most=1, optional=True)

    def _fits_together(self) -> bool:
        smoothing = self.measure_.smoothing  # the only part whose figures reach a kernel
        is_sound = smoothing is None or 0 <= smoothing.neighbours <= len(smoothing.anchors) == len(smoothing.pulls)
        return is_sound and len(self.pillars_) == len(self.terms_) == len(self.pillar_vectors_) == self.n_clusters_

    def _rehearse(self) -> None:
        self._check_threads()
        self._place(pd.DataFrame(self.pillars_).assign(**{self.embedding or "embedding": None}))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.two_d_array = False
        tags.input_tags.dict = tags.input_tags.string = True
        return tags
