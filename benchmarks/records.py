"""The clustering of records beside TF-IDF, LSA and k-means; its tuning; and its growth."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

from benchmarks.measure import Measurement, duration, heading, measure, row, run_process
from shardlearn import RecordClustering
from shardlearn.records.labels import purity

CORPORA = {"PubMed": "pubmed_drug_reviews", "IJCAI": "ijcai_areas", "Russian": "ru_eight_fields"}
CORPORA |= {"conferences": "cs_conferences"}
OVER_MPI = """import sys, time, pandas as pd
from mpi4py.futures import MPICommExecutor
import shardlearn.records.estimator
with MPICommExecutor() as executor:
    if executor:
        records = pd.read_json(sys.argv[1], lines=True)
        with shardlearn.use_executor(executor):
            for generations in (0, 20):
                started = time.perf_counter()
                model = shardlearn.RecordClustering(12, max_generations=generations, random_state=0)
                model.fit(records, records.label.where(records.index % 5 == 0))
        print(time.perf_counter() - started)"""


def run(data: Path | None) -> Iterator[str]:
    if data is None:
        yield "Skipped: give `--data`."
        return
    paths = {name: data / "records" / f"{file}.jsonl.gz" for name, file in CORPORA.items()}
    # The conference gives the label away.
    corpora = {
        name: pd.read_json(path, lines=True).drop(columns="series", errors="ignore") for name, path in paths.items()
    }
    corpora["PubMed, titles only"] = corpora["PubMed"][["title", "label"]]
    corpora["IJCAI, no keywords"] = corpora["IJCAI"].drop(columns="keywords")
    contenders = {
        "TF-IDF, LSA, k-means": _baseline,
        "default": partial(_ours, RecordClustering, False),
        "tuned": partial(_ours, RecordClustering, True),
        "as published, tuned": partial(_ours, RecordClustering.as_published, True),
    }
    yield from heading("NMI / purity, and time", ["corpus", *contenders, '`"auto"` finds'])
    for name, records in corpora.items():
        fits = list(contenders.values())[: 4 if name in CORPORA else 2]
        cells = [_cell(measure(partial(fit, records), tuple, partial(fit, records[:300], 0), 3, 60)) for fit in fits]
        found = measure(
            lambda _, records=records: RecordClustering(random_state=0).fit(records).n_clusters_, int, int, 1
        )
        size = f"{name}, {len(records):,}, k={records.label.nunique()}"
        yield row([size, *cells, *[""] * (4 - len(cells)), found.qualities[0]])

    yield from heading("Tuning on PubMed over MPI", ["one worker", "two", "speed-up"])
    mpiexec = Path(sys.executable).with_name("mpiexec")
    seconds = [
        float(run_process([mpiexec, "-n", n, sys.executable, "-c", OVER_MPI, paths["PubMed"]], {})[2]) for n in (2, 3)
    ]
    yield row([*map(duration, seconds), f"{seconds[0] / seconds[1]:.2f}"])

    yield from heading("`shardlearn records -k 5 --out`, whole process", ["records", "time", "peak memory", "NMI"])
    with tempfile.TemporaryDirectory() as folder:
        for records in (corpora["conferences"], _recombined(corpora["conferences"], 250_000)):
            records.to_json(path := Path(folder, "records.jsonl"), orient="records", lines=True)
            job = [sys.executable, "-m", "shardlearn", "records", path, "-k", 5, "--out", folder]
            seconds, megabytes, _ = run_process(job, {})
            score = normalized_mutual_info_score(
                records.label, pd.read_csv(Path(folder, "result.csv"), usecols=["cluster"]).cluster
            )
            yield row([f"{len(records):,}", duration(seconds), f"{megabytes:.0f} MB", f"{score:.3f}"])


def _baseline(records: pd.DataFrame, seed: int) -> tuple[float, float]:
    keywords = records.keywords.str.join(" ").fillna("") if "keywords" in records else ""
    texts = records.title + " " + records.get("abstract", "") + " " + keywords
    weights = TfidfVectorizer(sublinear_tf=True, min_df=2, max_df=0.5, stop_words="english").fit_transform(texts)
    scores = normalize(TruncatedSVD(100, random_state=seed).fit_transform(weights))
    return _scores(records, KMeans(records.label.nunique(), n_init=10, random_state=seed).fit_predict(scores), seed)


def _ours(make: Any, is_tuned: bool, records: pd.DataFrame, seed: int) -> tuple[float, float]:
    y = records.label.where(_is_known(records, seed)) if is_tuned else None
    return _scores(records, make(records.label.nunique(), random_state=seed).fit(records, y).labels_, seed)


def _is_known(records: pd.DataFrame, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random(len(records)) < 0.2


def _scores(records: pd.DataFrame, labels: np.ndarray, seed: int) -> tuple[float, float]:
    unseen = ~_is_known(records, seed)
    classes = pd.factorize(records.label)[0][unseen]
    return normalized_mutual_info_score(classes, labels[unseen]), purity(classes, labels[unseen])


def _cell(result: Measurement | str) -> str:
    if isinstance(result, str):
        return result
    return f"{' / '.join(f'{score:.3f}' for score in np.mean(result.qualities, axis=0))}, {duration(result.seconds)}"


def _recombined(records: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each has the title, the abstract and the authors of three different records of one class."""
    drawn = records.sample(count, replace=True, random_state=0).reset_index(drop=True)
    for seed, field in enumerate(("abstract", "authors")):
        drawn[field] = drawn.groupby("label")[field].transform(
            lambda own, seed=seed: own.sample(frac=1, random_state=seed).to_numpy()
        )
    return drawn
