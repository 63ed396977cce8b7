"""The public sets, from the folder that `--data` names, and synthetic ones."""

import csv
import gzip
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import make_blobs

SIPU = ("s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "d31", "r15", "birch1", "birch2")


@cache
def clustering_set(data: Path, name: str) -> np.ndarray:
    folder = data / "clustering"
    if name in SIPU:
        return np.loadtxt(folder / "sipu" / f"{name}.data.gz")
    if name == "libras":
        return np.loadtxt(folder / "movement_libras.data.gz", delimiter=",", usecols=range(90))
    if name == "gestures":
        files = sorted(folder.glob("gesture/*.csv.gz"))
        return np.concatenate([np.loadtxt(file, delimiter=",", skiprows=1, usecols=range(32)) for file in files])
    path = next(path for path in sorted((folder / "mssc").glob(f"{name}.*")) if ".label" not in path.name)
    if name == "d15112":
        with gzip.open(path, "rt") as lines:
            return np.array([line.split()[1:] for line in lines if line.strip()[:1].isdigit()], float)
    if name == "eeg_eye_state":
        return np.loadtxt(path, delimiter=",", comments=["@", "%"], usecols=range(14))
    return np.loadtxt(path, usecols=range(3)) if name == "Skin_NonSkin" else np.loadtxt(path, skiprows=1)


def true_labels(data: Path, name: str) -> np.ndarray:
    return np.loadtxt(data / "clustering" / "sipu" / f"{name}.labels0.gz", dtype=int) - 1


def best_known(data: Path) -> dict[tuple[str, int], float]:
    with (data / "clustering" / "best_known.csv").open() as file:
        return {(line["instance"], int(line["k"])): float(line["objective"]) for line in csv.DictReader(file)}


def blobs(rows: int, features: int, clusters: int, distant: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """With `distant`, the last cluster has only so many rows, far from all the others."""
    X, labels = make_blobs(rows, features, centers=clusters - (distant > 0), random_state=0)
    rng = np.random.default_rng(0)
    far = rng.choice(rows, distant, replace=False)
    X[far], labels[far] = rng.normal(100, 1, (distant, features)), clusters - 1
    return X, labels


def embeddings(rows: int, features: int, topics: int) -> np.ndarray:
    """Overlapping topics in 64 dimensions of falling variance, under noise in all the others."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(topics, 64))[rng.integers(topics, size=rows)] + rng.normal(size=(rows, 64))
    mixing = rng.normal(size=(64, features)) / np.sqrt(np.arange(1, 65))[:, None]
    return (latent @ mixing + rng.normal(size=(rows, features))).astype(np.float32)


def class_means(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([X[labels == label].mean(axis=0, dtype=float) for label in np.unique(labels)])
