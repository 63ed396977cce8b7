"""FRiS-Tax finds how many blobs there are, and with `merge` classes of any shape. Writes moons.html."""

from sklearn.datasets import make_blobs, make_moons

from shardlearn import FrisTax, report

blobs, _ = make_blobs(2000, 5, centers=7, random_state=0)
model = FrisTax(random_state=0).fit(blobs)
print(f"{model.n_clusters_} clusters around the rows {model.pillar_indices_}, mean FRiS value {model.quality_:.2f}.")

moons, _ = make_moons(2000, noise=0.07, random_state=0)
model = FrisTax(merge=True, random_state=0).fit(moons)
print(f"{model.n_clusters_} pillars in {model.labels_.max() + 1} classes.")
report(model, moons).save("moons.html")
