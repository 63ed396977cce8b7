"""Sections on a search, which the live page and the report share."""

from collections.abc import Mapping, Sequence
from typing import Any

from shardlearn.reporting import charts
from shardlearn.reporting.page import Section

_MOST_ISLANDS = 10


def progress_section(history: Sequence[Mapping[str, Any]], measure: str) -> list[Section]:
    if not history:
        return []
    step, last = next(iter(history[0])), history[-1]
    if len(history) == 1:
        note = f"There has been one {step}, whose best {measure} is {last['best']:.7g}."
        return [Section("The search", note, is_wide=True)]
    steps = [entry[step] for entry in history]
    lines = [charts.line(name, steps, [entry[name] for entry in history]) for name in ("best", "mean")]
    for island in range(len(islands) if 1 < len(islands := last.get("islands", ())) <= _MOST_ISLANDS else 0):
        own = [entry for entry in history if island < len(entry["islands"])]
        values = [entry["islands"][island] for entry in own]
        style = {"mode": "lines", "line": {"width": 1, "dash": "dot"}}
        lines.append(charts.line(f"island {island + 1}", [entry[step] for entry in own], values, **style))
    note = f"The best {measure} so far, and the mean of each {step}."
    return [
        Section("The search", note, charts.figure(lines, {"title": step} | charts.whole_ticks(len(steps)), measure))
    ]


def sizes_section(sizes: Any, group: str, unit: str) -> Section:
    chart = charts.columns(sizes, group, unit, is_coloured=True, tickformat=",")
    return Section("Sizes", f"The {unit} in each {group}.", chart)


def sweep_section(scores: Mapping[int, float | None], chosen: int, measure: str) -> list[Section]:
    known = {k: score for k, score in scores.items() if score is not None}
    if len(known) < 2:
        return []
    traces = [charts.line(measure, list(known), list(known.values())), charts.mark("chosen", chosen, known[chosen])]
    chart = charts.figure(traces, {"title": "k"} | charts.whole_ticks(len(known)), measure)
    return [Section("How many clusters", f"The {measure} for each k. The ring marks the choice, {chosen}.", chart)]
