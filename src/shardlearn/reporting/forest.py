"""The report of a forest."""

from typing import Any

import numpy as np

from shardlearn.errors import counted
from shardlearn.forest.out_of_bag import g_mean
from shardlearn.reporting import charts
from shardlearn.reporting.page import Report, Section

_SHOWN_CLASSES = 25
_SHOWN_FEATURES = 15


def describe(model: Any, tested: np.ndarray | None = None) -> Report:
    """Out of bag; and by the confusion matrix of any `tested` rows."""
    labels, confusion = list(map(str, model.classes_)), model.oob_confusion_matrix_
    rows, right = confusion.sum(axis=1), confusion.diagonal()
    recall, precision = (right / np.where(total > 0, total, np.nan) for total in (rows, confusion.sum(axis=0)))
    table = [
        [charts.shortened(labels[c], 60), f"{rows[c]:,.0f}", *(_share(shares[c]) for shares in (recall, precision))]
        for c in range(len(labels))
    ]
    names = model._feature_names or [f"x{j}" for j in range(model.n_features_in_)]
    order = np.argsort(-model.feature_importances_, kind="stable")[:_SHOWN_FEATURES]
    importances = charts.bars(
        {names[j]: model.feature_importances_[j] for j in order}, "share of the gain", tickformat=".1~%"
    )
    sections = [
        _confusion(
            "Confusion matrix", "Out of bag: each row is judged only by trees that never saw it.", confusion, labels
        ),
        *_curves(getattr(model, "oob_curves_", {}), labels, recall, precision),
        Section("Importances", f"The features that split the classes best, of {len(names):,}.", importances),
        Section("Each class", "Out of bag.", header=["class", "rows", "recall", "precision"], rows=table),
    ]
    if tested is not None:
        note = f"G-mean {g_mean(tested):.3f}. Rows that the forest was fitted on would flatter it here."
        sections.append(_confusion("On the given rows", note, tested, labels))
    rarest = int(model.class_counts_.argmin())
    answer = (
        f"The rarest class, {charts.shortened(labels[rarest], 40)}, is {rows[rarest] / rows.sum():.2%} of "
        f"{counted(round(rows.sum()), 'row')}. The forest finds {_share(recall[rarest])} of it, and is right "
        f"{_share(np.nan_to_num(precision[rarest]))} of the times that it says so; "
        f"the G-mean is {model.oob_g_mean_:.3f}."
    )
    return Report(f"A forest for {len(labels):,} classes", answer, sections)


def _confusion(heading: str, note: str, confusion: np.ndarray, labels: list[str]) -> Section:
    rows = confusion.sum(axis=1, keepdims=True)
    shares = confusion / np.maximum(rows, 1e-300)
    shown = np.sort(np.argsort(shares.diagonal(), kind="stable")[:_SHOWN_CLASSES])
    names = [labels[c] for c in shown]
    cells = [[f"{count:,.0f}" for count in row] for row in confusion[np.ix_(shown, shown)]]
    note += f" Shown: the {len(shown)} classes that are missed most." * (len(shown) < len(labels))
    return Section(
        heading, note, charts.heat_map(shares[np.ix_(shown, shown)], names, names, "predicted", "true", cells)
    )


def _curves(curves: dict[int, Any], labels: list[str], recall: np.ndarray, precision: np.ndarray) -> list[Section]:
    if not curves:
        return []
    trade, trust = [], []
    for number, (c, own) in enumerate(curves.items()):
        style = {"line": {"color": charts.colour(number)}}
        recalls, precisions = [0, *own["recall"]], own["precision"][:1] + own["precision"]
        trade.append(charts.line(labels[c], recalls, precisions, mode="lines", **style))
        trade.append(charts.mark(f"{labels[c]}: operating point", recall[c], precision[c], charts.colour(number)))
        trust.append(charts.line(labels[c], own["predicted"], own["observed"], **style))
    ideal = {
        "x": [0, 1],
        "y": [0, 1],
        "mode": "lines",
        "line": {"color": "#98a1af", "dash": "dot"},
        "showlegend": False,
    }

    def square(traces: list[dict[str, Any]], *titles: str) -> charts.Figure:
        return charts.figure(traces, *({"title": title, "range": [-0.03, 1.03]} for title in titles), showlegend=True)

    return [
        Section(
            "Precision against recall",
            "The ring is the operating point, which the costs set.",
            square(trade, "recall", "precision"),
        ),
        Section(
            "Calibration",
            "On the dotted line, a probability means what it says.",
            square([ideal, *trust], "predicted probability", "observed share"),
        ),
    ]


def _share(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.1%}"
