"""A page: its sections, and their HTML. The browser draws the charts, so making one takes no time here."""

import base64
import gzip
import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from shardlearn.atomic import replacing
from shardlearn.tables.paths import PathLike

_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


@dataclass(frozen=True)
class Section:
    """A heading and a note, above a chart, a table or a list of topics."""

    heading: str
    note: str = ""
    chart: dict[str, Any] | None = None  # a Plotly figure
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    topics: Sequence[dict[str, Any]] = ()
    is_wide: bool = False


@dataclass(frozen=True)
class Report:
    """One HTML page that needs no network. A notebook displays it, and `save` writes it."""

    title: str
    answer: str
    sections: list[Section] = field(default_factory=list, repr=False)
    is_live: bool = field(default=False, repr=False)

    @property
    def html(self) -> str:
        return _TEMPLATES.get_template("page.html").render(report=self, plotly=_packed_plotly())

    def save(self, path: PathLike) -> None:
        """An earlier file at `path` stays whole unless this succeeds."""
        with replacing(Path(path)) as draft:
            draft.write_text(self.html, "utf-8", "replace")

    def body(self) -> str:
        """All that differs from one page to another."""
        return _TEMPLATES.get_template("body.html").render(report=self)

    def _repr_html_(self) -> str:
        """In a frame of its own, out of the notebook's reach and it out of the page's."""
        style = "width:100%;height:80vh;border:1px solid #ddd"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


@cache
def _packed_plotly() -> str:
    """Unpacked, it would be nearly 5 MB."""
    script = files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()
    return base64.b64encode(gzip.compress(script, 2, mtime=0)).decode()
