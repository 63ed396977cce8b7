"""Unsquared distances keep a few far-out rows from taking a cluster for themselves."""

import numpy as np
from sklearn.datasets import make_blobs

from shardlearn import AntColonyClustering, GeneticKMeans

X, _ = make_blobs(900, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
X = np.vstack([X, [[90, 90], [95, 85]]])
for model in (GeneticKMeans(3, random_state=0), AntColonyClustering(3, random_state=0)):
    print(f"{type(model).__name__}: sizes {sorted(np.bincount(model.fit_predict(X)).tolist())}")
