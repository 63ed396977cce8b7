"""Every estimator on every shape, size and kind of input, in one process, beside its fastest peer."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.grid_cases import METHODS, SHAPES, SIZES, Case, Method, make_case
from benchmarks.measure import Measurement, duration, heading, measure, ratio, row
from shardlearn import scan

CELLS = [(shape, "array") for shape in SHAPES] + [("tall", "pandas"), ("sparse", "sparse"), ("tall", "Parquet")]
COLUMNS = ["input", "fit", "fastest peer", "fastest as good", "apply", "fastest peer", "quality: ours, fastest peer's"]
_PEERS_LIMIT = 60  # seconds


def run(data: Path | None) -> Iterator[str]:
    for name, method in METHODS.items():
        yield from heading(f"`{name}`; quality is the {method.about}", COLUMNS)
        for shape, kind in CELLS:
            yield from cells(method, shape, kind, list(SIZES.values()))


def cells(method: Method, shape: str, kind: str, sizes: list[int]) -> Iterator[str]:
    contenders = dict(method.contenders)
    for size in sizes:
        case = make_case(shape, size)
        with tempfile.TemporaryDirectory() as folder:
            results = {name: _measure(method, name, case, kind, Path(folder)) for name in contenders}
        ours = results.pop("ours")
        assert isinstance(ours, Measurement), (shape, kind, size, ours)
        peers = {name: np.median(own.qualities, axis=0) for name, own in results.items() if not isinstance(own, str)}
        # A peer that is slow and not the fastest would only be slower at ten times the size.
        for name in [name for name in peers if peers[name][0] > max(0.6, 2 * min(own[0] for own in peers.values()))]:
            del contenders[name]
        label = f"{shape}, {case.X.shape[0]:,} x {case.X.shape[1]}" + f", {kind}" * (kind not in ("array", "sparse"))
        yield row([label, *_verdict(method, np.median(ours.qualities, axis=0), peers, results)])


def _verdict(method: Method, ours: np.ndarray, peers: dict[str, np.ndarray], results: dict[str, Any]) -> list[str]:
    def fastest(among: dict[str, np.ndarray], step: int) -> str:
        name = min(among, key=lambda name: among[name][step], default=None)
        return f"{ratio(among[name][step], ours[step])} {name}" if name else "none"

    if not peers:
        return [duration(ours[0]), min(results.values()), "", duration(ours[1]), "", f"{abs(ours[2]):.4g}"]
    as_good = {name: own for name, own in peers.items() if own[2] >= ours[2] - method.slack * abs(ours[2])}
    quality = f"{abs(ours[2]):.4g}, {abs(min(peers.values(), key=lambda own: own[0])[2]):.4g}"
    return [duration(ours[0]), fastest(peers, 0), fastest(as_good, 0), duration(ours[1]), fastest(peers, 1), quality]


def _measure(method: Method, name: str, case: Case, kind: str, folder: Path) -> Measurement | str:
    fitted = case.head(2 * len(case.groups) // 3) if method.target == "groups" else case
    job = partial(
        _job, method, name, case, *(_source(own, kind, folder / str(len(own.groups))) for own in (fitted, case)), fitted
    )
    few = fitted.head(600)
    warm_up = partial(_job, method, name, few, *[_source(few, kind, folder / "few")] * 2, few, 0)
    judge = lambda done: (*done[:2], method.quality(case, *done[2:]))  # noqa: E731
    return measure(
        job,
        judge,
        warm_up,
        3 if len(case.groups) > 1000 else 21,
        patience=1.5,
        limit=180 if name == "ours" else _PEERS_LIMIT,
    )


def _source(case: Case, kind: str, path: Path) -> Any:
    if kind in ("array", "sparse"):
        return case.X
    frame = pd.DataFrame(case.X).add_prefix("x")
    if kind == "Parquet" and not path.exists():
        frame.assign(groups=case.groups, Y0=case.Y[:, 0], Y1=case.Y[:, 1], Y2=case.Y[:, 2]).to_parquet(path)
    return path if kind == "Parquet" else frame


def _job(method: Method, name: str, case: Case, to_fit: Any, to_apply: Any, fitted: Case, seed: int) -> tuple[Any, ...]:
    """The seconds to fit and to apply, each with any reading; the model; and its output."""
    model, y = method.contenders[name](case.k, seed), method.target and getattr(fitted, method.target)
    features, targets = [f"x{j}" for j in range(case.X.shape[1])], {"groups": ["groups"], "Y": ["Y0", "Y1", "Y2"]}

    def read(source: Any) -> Any:
        if not isinstance(source, Path):
            return source
        return (
            scan(source, features, targets.get(method.target))
            if name == "ours"
            else pd.read_parquet(source, columns=features)
        )

    started = time.perf_counter()
    model.fit(read(to_fit), None if name == "ours" and isinstance(to_fit, Path) else y)
    fitting, applying = time.perf_counter() - started, []
    while len(applying) < 9 and sum(applying) < 0.1:
        started = time.perf_counter()
        output = getattr(model, method.verb)(read(to_apply))
        applying.append(time.perf_counter() - started)
    return fitting, np.median(applying), model, np.asarray(output)
