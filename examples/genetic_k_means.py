"""Genetic k-means against ten restarts of k-means, on the digits. Writes digits.html."""

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from shardlearn import GeneticKMeans, report

X = load_digits(as_frame=True).data
model = GeneticKMeans(30, random_state=0).fit(X)
print(f"Cost {model.inertia_:,.0f}, against {KMeans(30, n_init=10, random_state=0).fit(X).inertia_:,.0f}.")
report(model, X).save("digits.html")
