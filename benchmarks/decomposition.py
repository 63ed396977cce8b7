"""PCA, CCA and OPLS beside their peers."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, SparsePCA
from sklearn.linear_model import MultiTaskLassoCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from benchmarks.measure import Measurement, duration, heading, measure, row
from shardlearn import OrthonormalizedPLS, RegularizedCCA, RegularizedPCA

COLUMNS = ["case", "ours", "peer", "its time", "ratio", "quality: ours, peer"]
SCALED = {"standardize": True, "standardize_targets": True}  # as PLSRegression does


def run(data: Path | None) -> Iterator[str]:
    yield from heading("Time and quality", COLUMNS)
    X, Y = factors(200_000, 200, 10)
    for name, peer in (("scikit-learn", lambda X: PCA(10).fit(X)), ("one `X.T @ X`", lambda X: X.T @ X)):
        yield _compare("PCA, 200,000 x 200", name, (X,), lambda X: RegularizedPCA(10).fit(X), peer)
    yield _compare(
        "CCA, the same with 10 targets", "cca-zoo", (X, Y), lambda X, Y: RegularizedCCA(10).fit(X, Y), _zoo_cca
    )
    yield _sparse_pca("20,000 x 200", X[:20_000], 20)
    judge = partial(_held_out_r2, X[-20_000:], Y[-20_000:])
    path = lambda X, Y: OrthonormalizedPLS(penalty="l21").fit(X, Y)  # noqa: E731
    lasso = lambda X, Y: MultiTaskLassoCV(alphas=30, n_jobs=2).fit(X, Y)  # noqa: E731
    name = "30 penalties on 5 folds, l2,1 OPLS, 20,000 x 200; held-out R²"
    yield _compare(name, "`MultiTaskLassoCV`", (X[:20_000], Y[:20_000]), path, lasso, judge)
    if data is None:
        yield "\nThe public sets were skipped: give `--data`."
        return
    folder = data / "multivariate"
    yield _sparse_pca("mfeat-pix", _mfeat(folder, "pix"), 10)
    gene, lipid = (pd.read_csv(folder / "nutrimouse" / f"{view}.csv.gz").to_numpy() for view in ("gene", "lipid"))
    yield from _sparse_cca("nutrimouse", gene, lipid)
    yield from _sparse_cca("mfeat fou and kar", _mfeat(folder, "fou"), _mfeat(folder, "kar"))
    corn = loadmat(folder / "corn.mat")
    yield _tuned_opls("corn", corn["X"], corn["Y"], 4)
    for name in ("scm20d", "oes97", "oes10"):
        table = np.loadtxt(folder / f"{name}.arff.gz", delimiter=",", comments=["@", "%"])
        yield _tuned_opls(name, table[:, :-16], table[:, -16:], 5)


def factors(rows: int, width: int, targets: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten factors, each on a tenth of the columns, under unit noise. The targets depend on 20 columns."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(10, width)) * (rng.random((10, width)) < 0.1) * np.linspace(2, 0.7, 10)[:, None]
    X = rng.normal(size=(rows, 10)) @ loadings + rng.normal(size=(rows, width))
    return X, X[:, :20] @ rng.normal(size=(20, targets)) + 5 * rng.normal(size=(rows, targets))


def _compare(
    case: str,
    peer_name: str,
    arrays: tuple[np.ndarray, ...],
    ours: Any,
    peer: Any,
    judge: Callable[[Any], Any] | None = None,
) -> str:
    def timed(fit: Any) -> Measurement | str:
        warm_up = partial(fit, *(array[:: max(len(array) // 300, 1)] for array in arrays))
        return measure(lambda _: fit(*arrays), judge or (lambda _: 0), warm_up, patience=8)

    own, other = timed(ours), timed(peer)
    if isinstance(other, str):
        return row([case, duration(own.seconds), peer_name, other, "", ""])
    quality = f"{own.quality:.4f}, {other.quality:.4f}" if judge else ""
    return row(
        [
            case,
            duration(own.seconds),
            peer_name,
            duration(other.seconds),
            f"{other.seconds / own.seconds:.1f}x",
            quality,
        ]
    )


def _zoo_cca(X: np.ndarray, Y: np.ndarray) -> Any:
    from cca_zoo.linear import CCA

    return CCA(10).fit([X, Y])


def _sparse_pca(name: str, X: np.ndarray, alpha: float) -> str:
    """Each has a fixed penalty. Ours is found beforehand, to keep no more weights than scikit-learn's does."""

    def ours(size: float, X: np.ndarray) -> Any:
        return RegularizedPCA(10, penalty="l1", alpha=size).fit(X)

    def match(_: int) -> tuple[float, int]:
        count, low, high = np.count_nonzero(_fit_sparse_pca(alpha, X).components_), 1e-5, 1e3
        for _ in range(16):
            middle = np.sqrt(low * high)
            low, high = (middle, high) if np.count_nonzero(ours(middle, X).components_) > count else (low, middle)
        return high, count

    size, count = measure(match, tuple, int, 1).qualities[0]
    case = f"sparse PCA, {name}, 10 components, {count} weights; adjusted share of variance"
    peer = partial(_fit_sparse_pca, alpha)
    return _compare(case, "scikit-learn", (X,), partial(ours, size), peer, partial(_adjusted_variance, X))


def _fit_sparse_pca(alpha: float, X: np.ndarray) -> Any:
    return SparsePCA(10, alpha=alpha, random_state=0).fit(X)


def _adjusted_variance(X: np.ndarray, model: Any) -> float:
    centred = X - X.mean(axis=0)
    return (np.linalg.qr(centred @ model.components_.T, mode="r").diagonal() ** 2).sum() / (centred**2).sum()


def _held_out_r2(X: np.ndarray, Y: np.ndarray, model: Any) -> float:
    return r2_score(Y, model.predict(X))


def _on_folds(fit: Any, X: np.ndarray, Y: np.ndarray) -> list[tuple[Any, np.ndarray]]:
    return [(fit(X[kept], Y[kept]), held) for kept, held in KFold(5, shuffle=True, random_state=0).split(X)]


def _tuned_opls(name: str, X: np.ndarray, Y: np.ndarray, count: int) -> str:
    def judge(fits: list[tuple[Any, np.ndarray]]) -> float:
        return r2_score(
            Y[np.concatenate([held for _, held in fits])], np.vstack([m.predict(X[held]) for m, held in fits])
        )

    ours = partial(_on_folds, lambda X, Y: OrthonormalizedPLS(count, penalty="l2", **SCALED).fit(X, Y))
    peer = partial(_on_folds, lambda X, Y: PLSRegression(count).fit(X, Y))
    return _compare(
        f"tuned OPLS, {name}, {count} components, 5 fits; held-out R²", "`PLSRegression`", (X, Y), ours, peer, judge
    )


def _sparse_cca(name: str, X: np.ndarray, Y: np.ndarray) -> Iterator[str]:
    """Each has a fixed penalty. Ours is found beforehand, to keep about as many variables of X as the peer does."""
    X, Y = ((view - view.mean(axis=0)) / view.std(axis=0) for view in (X, Y))

    def judge(fits: list[tuple[Any, np.ndarray]]) -> float:
        return np.mean(
            [np.corrcoef(X[held] @ u[:, c], Y[held] @ v[:, c])[0, 1] for (u, v), held in fits for c in range(2)]
        )

    def ours(alpha: float, X: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = RegularizedCCA(2, penalty="elasticnet", alpha=alpha).fit(X, Y)
        return model.components_.T, model.y_weights_.T

    for peer_name, peer in ZOO.items():
        count = measure(
            lambda _, peer=peer: peer(X, Y), lambda weights: np.count_nonzero(weights[0]) // 2, partial(peer, X, Y), 1
        )
        count = count.quality if isinstance(count, Measurement) else 10
        alpha = RegularizedCCA(2, penalty="elasticnet", max_features=count).fit(X, Y).alpha_.mean()
        case = f"sparse CCA, {name}, 2 components of {count} variables, 5 fits; held-out correlation"
        yield _compare(
            case, peer_name, (X, Y), partial(_on_folds, partial(ours, alpha)), partial(_on_folds, peer), judge
        )


def _zoo_sparse(name: str, settings: dict[str, Any], X: np.ndarray, Y: np.ndarray) -> list[np.ndarray]:
    from cca_zoo import sparse

    return getattr(sparse, name)(2, random_state=0, **settings).fit([X, Y]).weights_


ZOO = {
    "cca-zoo `PMDCCA`": partial(_zoo_sparse, "PMDCCA", {"l1_bound": [0.35, 1.0]}),
    "cca-zoo `IPLSCCA`": partial(_zoo_sparse, "IPLSCCA", {"alpha": [0.05, 0.01]}),
}


def _mfeat(folder: Path, view: str) -> np.ndarray:
    return np.loadtxt(folder / "mfeat" / f"mfeat-{view}.csv.gz", delimiter=",", skiprows=1)[:, :-1]
