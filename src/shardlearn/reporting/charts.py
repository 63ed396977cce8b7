"""Plotly figures, as the plain dictionaries that its JavaScript draws."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Figure = dict[str, Any]

_COLOURS = ["#2f6fb0", "#e8832a", "#3a9a5c", "#cf4a45", "#8a67b8", "#2aa7b0", "#d873ad", "#a8a329", "#8c6149"]
_COLOURS += ["#69788c", "#86b6e3", "#f2b872", "#8fd19e", "#ee9d96", "#c0a9dd", "#17466f", "#9c5210", "#1d5c35"]
_COLOURS += ["#822420", "#523678"]
_DIVERGING = [[0, "#1f5c99"], [0.25, "#8dbbe0"], [0.5, "#f7f7f7"], [0.75, "#f0a37f"], [1, "#b5302a"]]
_SEQUENTIAL = [[0, "#f7f9fc"], [1, "#1f5c99"]]
_MOST_IN_A_LEGEND = 12
_MOST_ON_A_MAP = 60  # names
_MOST_POINTS_ON_A_LINE = 300


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def shortened(text: object, most: int) -> str:
    """In the middle, since names often differ only at their ends."""
    whole = " ".join(str(text).split())
    return whole if len(whole) <= most else f"{whole[: most * 2 // 3]}…{whole[1 - most // 3 :]}"


def plain(text: object, most: int = 24) -> str:
    """Plotly reads a few tags in its labels, and the entities that stand for their brackets."""
    return html.escape(shortened(text, most), quote=False)


def numbers(values: Any) -> list[Any]:
    """Short in JSON, and null where not finite."""
    if np.ndim(values) > 1:
        return [numbers(row) for row in values]
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values]


def figure(traces: Iterable[dict[str, Any]], x: str | dict[str, Any], y: str | dict[str, Any], **layout: Any) -> Figure:
    """An axis is its title, or its settings with the title among them."""
    data = list(traces)
    shared = {
        "height": 340,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#3c4656"},
        "colorway": _COLOURS,
        "showlegend": 1 < sum("name" in trace for trace in data) <= _MOST_IN_A_LEGEND,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "itemsizing": "constant"},
        "hovermode": "closest",
        "dragmode": False,
        "uirevision": True,
    }
    return {"data": data, "layout": shared | {"xaxis": _axis(x), "yaxis": _axis(y)} | layout}


def line(name: str, x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, **style: Any) -> dict[str, Any]:
    kept = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS_ON_A_LINE)).astype(int)
    points = {"x": numbers(np.take(x, kept)), "y": numbers(np.take(y, kept))}
    return {"name": plain(name), "mode": "lines+markers" if len(x) <= 40 else "lines", **points} | style


def mark(name: str, x: float, y: float, shade: str = "#1c2430") -> dict[str, Any]:
    marker = {"size": 13, "color": "white", "line": {"width": 3, "color": shade}}
    place = {"x": numbers([x]), "y": numbers([y])}
    return place | {"mode": "markers", "marker": marker, "showlegend": False} | _hover([name])


def columns(values: Any, x: str, y: str, first: int = 0, is_coloured: bool = False, **y_axis: Any) -> Figure:
    """A bar for each of the numbers from `first`."""
    places = list(range(first, first + len(values)))
    shades = list(map(colour, places)) if is_coloured and len(values) <= 100 else colour(0)
    trace = {"type": "bar", "x": places, "y": numbers(values), "marker": {"color": shades}}
    return figure([trace], {"title": x, "showgrid": False} | whole_ticks(len(values)), {"title": y} | y_axis)


def bars(values: Mapping[str, float], x: str, **x_axis: Any) -> Figure:
    trace = {"type": "bar", "orientation": "h", "x": numbers(list(values.values()))} | _hover(values, "x+text")
    return figure([trace], {"title": x} | x_axis, _named(list(values), is_reversed=True), height=90 + 22 * len(values))


def heat_map(
    values: np.ndarray, rows: Sequence[str], across: Sequence[str], x: str, y: str = "", cells: Any = None
) -> Figure:
    """Around zero; or with the text of its `cells`, from 0 to 1."""
    reach = float(np.abs(values).max()) or 1.0
    texts = [[f"{plain(row, 60)} · {plain(other, 60)}" for other in across] for row in rows]
    trace = {"type": "heatmap", "z": numbers(values), "xgap": 1, "ygap": 1, "hovertext": texts, "hoverinfo": "text+z"}
    if cells is None:
        trace |= {
            "colorscale": _DIVERGING,
            "zmin": -reach,
            "zmax": reach,
            "colorbar": {"thickness": 10, "outlinewidth": 0},
        }
    else:
        trace |= {"colorscale": _SEQUENTIAL, "zmin": 0, "zmax": 1, "showscale": False}
        trace |= {"text": cells, "texttemplate": "%{text}"} if len(rows) <= 12 else {}
    y_axis = _named(rows, is_reversed=True) | {"title": y}
    return figure([trace], _named(across) | {"title": x}, y_axis, height=max(110 + 20 * len(rows), 340))


def scatter(
    points: np.ndarray, axes: Sequence[str], groups: np.ndarray, names: Sequence[str], texts: Sequence[str] = ()
) -> Figure:
    """Coloured by group. A few groups get a legend, and more get their names on the map."""
    hovers = texts or [names[group] for group in groups]
    dots = _dots(points) | _hover(hovers)
    dots["marker"] |= {"color": list(map(colour, groups))}
    present = np.unique(groups).tolist()
    if len(present) <= _MOST_IN_A_LEGEND // 2:
        keys = [
            {"x": [None], "y": [None], "mode": "markers", "name": plain(names[g]), "marker": {"color": colour(g)}}
            for g in present
        ]
        return figure([dots | {"showlegend": False}, *keys], *map(plain_title, axes), height=420)
    notes = _names_on_map(points, groups, names) if len(present) <= _MOST_ON_A_MAP else []
    return figure([dots], *map(plain_title, axes), height=420, annotations=notes)


def _names_on_map(points: np.ndarray, groups: np.ndarray, names: Sequence[str]) -> list[dict[str, Any]]:
    """Each at the middle of its group, or a few lines from there if another would cover it."""
    letter = np.ptp(points, axis=0) / (60, 19)  # its width and height
    notes: list[dict[str, Any]] = []
    for group in np.unique(groups):
        text, (x, middle) = plain(names[group], 20), np.median(points[groups == group], axis=0)
        beside = [note["y"] for note in notes if abs(note["x"] - x) < letter[0] * (len(text) + len(note["text"])) / 2]
        places = middle + 1.01 * letter[1] * np.array([0, 1, -1, 2, -2])
        y = next((y for y in places if all(abs(y - other) >= letter[1] for other in beside)), middle)
        notes.append(
            {"x": float(x), "y": float(y), "text": text, "showarrow": False, "bgcolor": "rgba(255,255,255,.7)"}
        )
    return notes


def shaded_scatter(points: np.ndarray, axes: Sequence[str], shades: np.ndarray | None) -> Figure:
    dots = _dots(points)
    if shades is not None:
        dots["marker"] |= {
            "color": numbers(shades),
            "colorscale": "Viridis",
            "colorbar": {"thickness": 10, "outlinewidth": 0},
        }
    return figure([dots], *map(plain_title, axes), height=420)


def plain_title(text: str) -> str:
    return plain(text, 48)


def whole_ticks(count: int) -> dict[str, Any]:
    return {"dtick": 1} if count <= 20 else {}


def _dots(points: np.ndarray) -> dict[str, Any]:
    marker = {"size": 8 if len(points) < 400 else 5, "opacity": 0.75}
    return {"x": numbers(points[:, 0]), "y": numbers(points[:, 1]), "mode": "markers", "marker": marker}


def _hover(texts: Iterable[str], parts: str = "text") -> dict[str, Any]:
    return {"hovertext": [plain(text, 70) for text in texts], "hoverinfo": parts}


def _named(names: Sequence[str], is_reversed: bool = False) -> dict[str, Any]:
    """Ticks at numbers, since Plotly would merge equal names and sort those that look like numbers."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [f"{plain(name)} " for name in names], "showgrid": False}
    return ticks | ({"autorange": "reversed"} if is_reversed else {})


def _axis(given: str | dict[str, Any]) -> dict[str, Any]:
    settings = {"title": given} if isinstance(given, str) else given
    title = {"text": settings.get("title", ""), "standoff": 8}
    return (
        {"automargin": True, "zeroline": False, "gridcolor": "#edeff3", "exponentformat": "power"}
        | settings
        | {"title": title}
    )
