"""Finding the size of a penalty: by cross-validation, or from the number of variables to keep."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shardlearn.decomposition.covariance import Streamed
from shardlearn.decomposition.problem import Principal
from shardlearn.decomposition.solver import Solution, Solver
from shardlearn.decomposition.statistics import Statistics, Survey
from shardlearn.decomposition.u_step import TooDenseError
from shardlearn.errors import InputError
from shardlearn.progress import Progress, emit

_ROUGH = 2e-3  # the tolerance of solutions that are only compared
_VARIANCE_FOR_ZEROS = 0.01
_MATCHING_STEPS = 24
_STARTING_STEPS = 4


@dataclass(frozen=True)
class Path:
    alphas: np.ndarray  # from the largest
    scores: np.ndarray  # held out
    weights: list[np.ndarray]  # on all rows
    best: int


def cross_validate(
    survey: Survey, solver: Solver, solver_for: Callable[[Statistics], Solver], count: int
) -> tuple[Path, Solution]:
    """The path of `count` penalties, and the solution at the best."""
    alphas = _alphas(solver, count)
    totals: list[list[np.ndarray]] = []
    for kept, held_out in survey.splits():
        emit(Progress(f"fold {len(totals) + 1}"))
        own = solver_for(kept)
        totals.append([own.problem.held_out_score(found.U, found.ridge, held_out) for found in _along(own, alphas)])
        alphas = alphas[: len(totals[-1])]
    if not totals:
        raise InputError('There are too few rows for alpha="cv". Give alpha as a number.')
    solutions = list(_along(solver, alphas))
    explained, possible = np.sum([fold[: len(solutions)] for fold in totals], axis=0).swapaxes(0, 1)
    scores = (explained / np.where(possible > 0, possible, np.inf)).mean(axis=1)
    # Fewer zeros always reconstruct X better, so PCA gives up a little of the best score for them.
    slack = _VARIANCE_FOR_ZEROS * abs(scores.max()) if isinstance(solver.problem, Principal) else 0
    best = int((scores >= scores.max() - slack).argmax())
    path = Path(alphas[: len(scores)], scores, list(map(solver.weights, solutions)), best)
    return path, solver.solve(alphas[best], solutions[best])


def _alphas(solver: Solver, count: int) -> np.ndarray:
    xx = solver.problem.xx
    if solver.method.is_sparse:
        is_tall = solver.problem.statistics.moments.rows > len(xx.diagonal)
        tops = solver.emptying_alphas()
        return np.geomspace(
            0.95 * tops.max(), max(np.median(tops), 1e-4 * tops.max()) * (1e-3 if is_tall else 1e-2), count
        )
    # A ridge matters between the largest eigenvalue and the smallest.
    total = xx.diagonal.sum() or 1
    return np.geomspace(total, total * (1e-6 if isinstance(xx, Streamed) else 1e-10), count)


def _along(solver: Solver, alphas: np.ndarray) -> Iterator[Solution]:
    """Each starts from the last. On wide data the path ends where it keeps too many variables."""
    solution = None
    with suppress(TooDenseError):
        for alpha in alphas:
            yield (solution := solver.solve(alpha, solution, _ROUGH))


def keep_at_most(solver: Solver, most: int, is_only_a_start: bool) -> tuple[np.ndarray, Solution]:
    """Each component's penalty: one for all would empty the later ones.

    A variable is kept while the pull on it exceeds the penalty. So between short runs of the solver, the penalty moves
    to the pull on the first variable that should be left out. A solution that `is_only_a_start` need not be exact.
    """
    problem, is_grouped = solver.problem, solver.method.penalty == "l21"
    if most >= np.count_nonzero(problem.xx.diagonal):
        return np.zeros(solver.count), solver.solve(0)

    def kept(U: np.ndarray) -> np.ndarray:
        return np.full(solver.count, U.any(axis=1).sum()) if is_grouped else np.count_nonzero(U, axis=0)

    def matching_alphas(found: Solution) -> np.ndarray:
        pulls = np.abs(problem.times(found.V) - problem.xx.times(found.U) + problem.xx.diagonal[:, None] * found.U)
        pulls = np.hypot.reduce(pulls, axis=1, keepdims=True) if is_grouped else pulls
        return np.maximum(np.partition(pulls, -most - 1, axis=0)[-most - 1] / solver.method.lasso_share, floor)

    floor, found = 1e-6 * solver.emptying_alphas(), solver.empty()
    alphas = np.maximum(0.999 * matching_alphas(found), floor)
    paces, last_moves = np.ones(solver.count), np.zeros(solver.count)
    for step in range(_STARTING_STEPS if is_only_a_start else _MATCHING_STEPS):
        found = solver.solve(alphas, found, _ROUGH, 2 + step)
        counts = kept(found.U)
        if found.has_converged and (counts <= most).all() and (counts >= most - (step // 8) * max(most // 20, 1)).all():
            break
        # Of correlated variables, one enters and holds the rest back, and one that leaves lets them in.
        # So a move up is no larger than the excess calls for, and a component that turns back slows down.
        moves = np.log(matching_alphas(found) / alphas)
        moves = np.select(
            [counts < most, counts > most],
            [moves - 0.01, np.minimum(moves, np.log(np.maximum(counts / most, 1))) + 0.01],
        )
        paces = np.where(moves * last_moves < 0, paces * 0.6, np.minimum(paces * 1.15, 1.5))
        alphas, last_moves = alphas * np.exp(paces * moves), np.where(moves != 0, moves, last_moves)
    if is_only_a_start:
        return alphas, replace(found, has_converged=True)
    margins = np.full(solver.count, 0.003)
    for tol, iterations, growth in ((_ROUGH, _MATCHING_STEPS, 0.5), (0, 0, 2)):
        while (is_over := kept((found := solver.solve(alphas, found, tol, iterations)).U) > most).any():
            alphas, margins = alphas * (1 + is_over * margins), margins * (1 + is_over * growth)
    return alphas, found
