"""A page that follows a fit, and ends as its report. It is served to this machine only, behind a random token."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from shardlearn.progress import Progress, watching
from shardlearn.reporting.page import Report, Section
from shardlearn.reporting.searches import progress_section, sizes_section

_PATIENCE = 3.0  # seconds after which a browser that has not asked again counts as closed
_SHOWN_GENOMES = 40
_MOST_ENTRIES = 1000


class LivePage:
    """The fit only leaves its progress here. A page is made when a browser asks, on the server's thread."""

    def __init__(self, title: str, stop: Callable[[], None]) -> None:
        self.address, self.stop = "", stop
        self._title, self._started, self._asked = title, time.monotonic(), -_PATIENCE
        self._latest, self._searched = Progress("starting"), Progress("")
        self._history: list[dict[str, Any]] = []
        self._final: Report | None = None
        self.has_shown_final = threading.Event()

    def __call__(self, progress: Progress) -> None:
        self._latest = progress
        if "mean" in progress.figures:
            is_new_search = next(iter(progress.figures.values())) == 0
            if is_new_search or len(self._history) > _MOST_ENTRIES:
                self._history = [] if is_new_search else self._history[::2]
            self._history.append(progress.figures)
            self._searched = progress

    def finish(self, final: Report) -> None:
        """Returns once an open browser has it."""
        self._final = final
        if time.monotonic() - self._asked < _PATIENCE:
            self.has_shown_final.wait(_PATIENCE)

    def report(self) -> Report:
        self._asked = time.monotonic()
        if self._final is not None:
            return self._final
        latest, details = self._latest, self._searched.details()
        answer = f"{latest.stage.capitalize()}, after {self._asked - self._started:.0f} s."
        if "best" in (figures := self._searched.figures or latest.figures):
            answer += f" The best so far is {figures['best']:.7g}."
        genomes = details.get("genomes", [])[:_SHOWN_GENOMES]
        sections = progress_section(list(self._history), "fitness" if genomes and "fitness" in genomes[0] else "cost")
        if "sizes" in details:
            sections.append(sizes_section(details["sizes"], "cluster", "rows"))
        if genomes:
            rows = [
                [f"{gene:.7g}" if isinstance(gene, float) else str(gene) for gene in own.values()] for own in genomes
            ]
            header = [name.replace("_", " ") for name in genomes[0]]
            sections.append(Section("Genomes", "The current generation.", header=header, rows=rows, is_wide=True))
        return Report(self._title, answer, sections, is_live=True)


@contextmanager
def serving(page: LivePage) -> Iterator[LivePage]:
    """On a free port, for as long as the block lasts."""
    with _Server(page) as server, watching(page):
        page.address = f"http://127.0.0.1:{server.server_port}/{server.token}/"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield page
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    def __init__(self, page: LivePage) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.page, self.token = page, secrets.token_urlsafe(24)

    def handle_error(self, *_: Any) -> None:
        """A browser that hangs up, or a page that cannot be made, is nothing to the fit."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        if (route := self._route()) not in ("", "state"):
            return self.send_error(404)
        report = self.server.page.report()
        self._send(report.body() if route else report.html)
        if not report.is_live:
            self.server.page.has_shown_final.set()
        return None

    def do_POST(self) -> None:
        if self._route() != "stop":
            return self.send_error(404)
        self.server.page.stop()
        return self._send("")

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def _route(self) -> str | None:
        token, slash, route = self.path.removeprefix("/").partition("/")
        return route if slash and secrets.compare_digest(token.encode(), self.server.token.encode()) else None

    def _send(self, text: str) -> None:
        content = text.encode(errors="replace")
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)
