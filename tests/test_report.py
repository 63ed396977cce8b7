"""The pages, in a real browser."""

import json
import re
import shutil
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import twins
from bibliographies import CHINESE, made_up
from playwright.sync_api import expect, sync_playwright
from scipy import sparse
from scipy.spatial.distance import cdist

import shardlearn
from shardlearn import load, report

MARKUP = "</script><img src=x onerror=alert(1)><b>é"
X, LABELS = twins.blobs(300, 3, 4)
TABLE = pd.DataFrame(X, columns=[MARKUP, "b", "c"]).assign(kind=np.array([MARKUP, "1", "two", "три"])[LABELS])

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def visiting(browser, address):
    """Fails on any complaint of the page, any request to elsewhere, and any markup of the user's that took effect."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith((address, "data:", "blob:")) or faults.append(request.url)
    )
    page.set_default_timeout(90_000)
    page.goto(address)
    yield page
    page.wait_for_selector("body[data-ready]")
    assert page.locator("main img, main b, main a, main tspan[style*=bold]").count() == 0
    assert page.locator(".chart:has(svg)").count() == page.locator(".chart").count() > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert faults == []
    page.close()


@pytest.mark.parametrize(
    ("job", "headings"),
    [
        ("cluster -k 2..5", ["Map", "What sets them apart", "Sizes", "How many clusters", "The search"]),
        ("reduce -n 2 --method opls --target kind --penalty l1", ["Scores", "Weights", "Variance", "Penalty path"]),
        ("classify --target kind", ["Confusion matrix", "Precision against recall", "Calibration", "Importances"]),
    ],
)
def test_each_command_writes_a_report(command, browser, job, headings):
    TABLE.to_csv("t.csv", index=False)
    command(*job.split(), "t.csv", "--out", "out")
    with visiting(browser, Path("out/report.html").absolute().as_uri()) as page:
        assert set(headings) < set(page.locator("h2").all_inner_texts())
        assert MARKUP in page.locator("main").inner_text()
        again = page.locator("tr:has(td:text-is('command')) td").last.inner_text().split()[1:]
    command(*again, "--out", "again")
    assert Path("again/result.csv").read_bytes() == Path("out/result.csv").read_bytes()


def test_records_can_be_searched(command, browser):
    records, _ = made_up(letters=CHINESE)
    records.loc[7, "title"] += MARKUP
    records.to_json("t.jsonl", orient="records", lines=True)
    command("records", "t.jsonl", "-k", 3, "--out", "out")
    with visiting(browser, Path("out/report.html").absolute().as_uri()) as page:
        page.wait_for_selector("body[data-ready]")
        assert page.locator("article li").count() == 120
        page.fill("#search", "ONERROR")
        assert page.locator("article:visible li").inner_text().startswith(records.title[7])


WIDE = sparse.random_array((200, 100_000), density=0.001, random_state=0, format="csr")


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (shardlearn.AntColonyClustering(3), X[:, :1], None),
        (shardlearn.GeneticKMeans(500, max_generations=0), np.random.default_rng(0).random((4000, 2)), None),
        (shardlearn.GeneticKMeans(3, metric="cosine"), WIDE, None),
        (shardlearn.GeneticKMeans(1), np.ones((1, 3)), None),
        (shardlearn.FrisTax(metric="precomputed"), cdist(X, X), None),
        (shardlearn.RegularizedPCA(1), WIDE, np.arange(200.0)),
        (shardlearn.RegularizedCCA(), X, X[:, :2] ** 2),
        (shardlearn.CostSensitiveForest(10), X, np.arange(300) % 40),
    ],
    ids=range(8),
)
def test_awkward_shapes_from_python(browser, tmp_path, model, rows, y):
    report(model.fit(rows, y), rows, y, path=tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 5e6
    with visiting(browser, (tmp_path / "page.html").as_uri()) as page:
        assert "nan" not in page.locator(".answer").inner_text()


def test_a_notebook_shows_it_in_a_frame(browser):
    page = browser.new_page()
    page.set_content(report(shardlearn.GeneticKMeans(4).fit(X), X)._repr_html_())
    expect(page.frame_locator("iframe").locator(".chart svg").first).to_be_visible(timeout=60_000)


def test_a_failing_report_costs_no_model(command, monkeypatch):
    TABLE.to_csv("t.csv", index=False)
    command("cluster", "t.csv", "-k", 2, "--out", "out")
    monkeypatch.setattr("shardlearn.reporting.clusters.describe", None)
    assert "there is no report" in command("cluster", "t.csv", "-k", 4, "--out", "out").out
    assert load("out/model.shardlearn").n_clusters == 4
    assert not Path("out/report.html").exists()


@contextmanager
def long_search(*options):
    pd.DataFrame(np.random.default_rng(0).random((4000, 3)), columns=list("abc")).to_csv("t.csv", index=False)
    job = ["cluster", "t.csv", "-k", "30", "--max-time", "3600", "--out", "out", "--json", *options]
    code = "from shardlearn.cli import main; from shardlearn.progress import watching; import sys\n"
    code += "with watching(lambda p: p.stage == 'generation 1' and print('searching', file=sys.stderr)): main()"
    with subprocess.Popen([sys.executable, "-c", code, *job], stdout=-1, stderr=-1, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_live_page_updates_stops_and_becomes_the_report(command, browser):
    with long_search("--watch") as process:
        address = re.search(r"http://127.0.0.1:\d+/[\w-]{32}/", process.stderr.readline())[0]
        for wrong in (address[:-33], address[:-2] + "é/", address + "t.csv", address + "../t.csv"):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(wrong.replace("é", "%C3%A9"))
        with visiting(browser, address) as page:
            page.wait_for_selector("[data-key='The search'] svg")
            points = "document.querySelector('.chart').data[0].x.at(-1)"
            seen = page.evaluate(points)
            expect(page.locator(".answer")).not_to_have_text(page.locator(".answer").inner_text(), timeout=60_000)
            while page.evaluate(points) == seen:
                page.wait_for_timeout(100)
            assert {"Sizes", "Genomes"} < set(page.locator("h2").all_inner_texts())
            page.click("#stop")
            expect(page.locator("h1")).to_have_text("30 clusters", timeout=60_000)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, load("out/model.shardlearn").inertia_) == (0, summary["inertia"])


@pytest.mark.parametrize("has_earlier_model", [False, True])
def test_ctrl_c_keeps_the_best_so_far_but_replaces_nothing(command, has_earlier_model):
    if has_earlier_model:
        TABLE.to_csv("earlier.csv", index=False)
        command("cluster", "earlier.csv", "-k", 2, "--out", "out")
    with long_search() as process:
        assert "searching\n" in process.stderr
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert load("out/model.shardlearn").n_clusters == (2 if has_earlier_model else 30)
