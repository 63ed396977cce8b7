"""The passes of a fit: sample witnesses, choose pillars among them, and re-elect those among all rows."""

import operator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from shardlearn.clustering.fris_tax.election import elect
from shardlearn.clustering.fris_tax.geometry import Geometry
from shardlearn.clustering.fris_tax.ledger import into_losses
from shardlearn.clustering.fris_tax.rivals import Pillars, tabulate
from shardlearn.clustering.fris_tax.search import Finding, Hearing, add_pillars
from shardlearn.engine.block import Block
from shardlearn.engine.sampling import sample
from shardlearn.engine.shards import Shards
from shardlearn.engine.threads import Threads
from shardlearn.progress import Progress, emit

MOST_PILLARS = 2000
_NEAR_ENOUGH = 1.01
_VOTERS = 16_000
_VOTER_VALUES = 2**23
_SECONDS_A_CELL = 3e-9  # of a search; only ever used to plan


@dataclass(frozen=True)
class Plan:
    counts: range  # of pillars, of which the best is kept
    swaps: bool = True
    starts: int = 4
    virtual_rival: float | None = None


@dataclass(frozen=True)
class Taxonomy:
    pillars: Pillars
    witnesses: Block
    mass: np.ndarray  # of each pillar's rows
    quality: float  # the mean F of all rows
    qualities: dict[int, float]  # on the witnesses, for each count that was tried


def counts_to_try(n_clusters: int | str, most: int, rows: int, rows_a_pillar: int) -> range:
    if not isinstance(n_clusters, str):
        return range(int(n_clusters), int(n_clusters) + 1)
    least = min(2, most, rows)
    return range(least, max(min(most, rows // rows_a_pillar), least) + 1)


def find_pillars(
    shards: Shards, geometry: Geometry, plan: Plan, rng: np.random.Generator, threads: Threads
) -> Taxonomy:
    emit(Progress("choosing pillars"))
    voters = _draw_voters(shards, rng)
    witnesses = voters.take(slice(max(3000, 40 * plan.counts[-1])))
    candidates = witnesses.take(slice(max(1500, min(12 * plan.counts[-1], 4000), 3 * plan.counts[-1])))
    few = witnesses.take(slice(128))
    virtual_rival = plan.virtual_rival or geometry.virtual_rival(geometry.distances(few, few))
    into_losses(losses := tabulate(geometry, witnesses, candidates, virtual_rival, threads), 1.0)
    hearing = Hearing(losses, witnesses.weights / witnesses.weights.sum())

    counts = range(min(plan.counts[0], len(candidates)), min(plan.counts[-1], len(candidates)) + 1)
    swept = _sweep(hearing, counts, plan.swaps, threads) if len(counts) > 1 else []
    best = [max(swept, key=lambda finding: finding.quality)] if swept else []
    count = len(best[0].pillars) if best else counts[0]
    firsts = [rng.permutation(len(candidates))[: count if start else 0].tolist() for start in range(plan.starts)]
    search = partial(_one_start, hearing, count, plan.swaps)
    findings = best + threads.run(search, firsts, hearing.losses.size * _SECONDS_A_CELL)
    chosen = _best(findings).pillars
    chosen = np.resize(chosen, max(count, plan.counts[0]))  # rows that have weight may be fewer than the pillars
    pillars = Pillars(geometry, candidates.take(chosen), virtual_rival, np.arange(len(chosen), dtype=np.int32))

    if plan.swaps:
        emit(Progress("re-electing"))
        pillars = elect(shards, pillars, voters, threads)
    mass, values = shards.aggregate(pillars.totals, operator.add)
    qualities = {len(finding.pillars): finding.quality for finding in swept}
    return Taxonomy(pillars, witnesses, mass, float(values.sum() / mass.sum()), qualities)


def _best(findings: list[Finding]) -> Finding:
    """By the mean F, which on its own would reward a pillar on an outlier; so only among those of a high F*."""
    least = min(finding.loss for finding in findings)
    return max((one for one in findings if one.loss <= least * _NEAR_ENOUGH), key=lambda finding: finding.quality)


def _draw_voters(shards: Shards, rng: np.random.Generator) -> Block:
    """In random order, so that the first few are a sample too."""
    size = (
        _VOTERS if shards.census.is_sparse else np.clip(_VOTER_VALUES // max(shards.census.features, 1), 6000, _VOTERS)
    )
    drawn = sample(shards.thinned(size), size, int(rng.integers(2**63)))
    return drawn.take(np.argsort(rng.exponential(size=len(drawn)) / drawn.weights))


def _sweep(hearing: Hearing, counts: range, swaps: bool, threads: Threads) -> list[Finding]:
    def along(stretch: range) -> list[Finding]:
        return list(add_pillars(hearing, stretch, swaps))

    step = 10 if swaps else len(counts)  # re-election at every count makes the published search one stretch
    stretches = [counts[start : start + step] for start in range(0, len(counts), step)]
    return list(chain(*threads.run(along, stretches, hearing.losses.size * _SECONDS_A_CELL)))


def _one_start(hearing: Hearing, count: int, swaps: bool, first: list[int]) -> Finding:
    return next(add_pillars(hearing, [count], swaps, first))
