"""The commands and their options. Their work is imported only once it is asked for, so that help is instant."""

import atexit
import gc
import re
import shlex
from collections.abc import Callable
from enum import StrEnum
from inspect import signature
from typing import Annotated, Any

import typer
from typer import Argument, Option

import shardlearn
from shardlearn.cli.settings import Settings

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


class Metric(StrEnum):
    euclidean = "euclidean"
    cosine = "cosine"


class Engine(StrEnum):
    local = "local"
    spark = "spark"
    mpi = "mpi"


class ReduceMethod(StrEnum):
    pca = "pca"
    cca = "cca"
    opls = "opls"


class Penalty(StrEnum):
    l2 = "l2"
    l1 = "l1"
    elasticnet = "elasticnet"
    l21 = "l21"


class ClusterMethod(StrEnum):
    genetic = "genetic"
    ants = "ants"
    fris = "fris"


Tables = Annotated[list[str], Argument(metavar="TABLE...", help="CSV, Excel, JSON Lines or Parquet files; or globs.")]
Columns = Annotated[
    list[str] | None, Option(metavar="LIST", help="Use only these: names, positions from 1, 2-5, last.")
]
Ignore = Annotated[list[str] | None, Option(metavar="LIST", help="Leave these columns out.")]
Standardize = Annotated[bool, Option("--standardize", help="Give each column mean 0 and deviation 1 first.")]
Cost = Annotated[
    list[str] | None,
    Option(metavar="CLASS=COST", help="The cost of missing a class, or TRUE:PREDICTED=COST. Other mistakes cost 1."),
]
Out = Annotated[str | None, Option(metavar="DIR", help="Write the results into this folder.")]
Json = Annotated[bool, Option("--json", help="Print the summary as one JSON object.")]
Watch = Annotated[bool, Option("--watch", help="Follow the fit on a page in your browser.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Threads.  [default: all cores]")]
EngineOption = Annotated[Engine, Option(help="Where the work runs. Start 'mpi' under mpiexec.")]
Master = Annotated[str | None, Option(metavar="URL", help="The Spark master.  [default: local[*]]")]
Remote = Annotated[str | None, Option(metavar="URL", help="A Spark Connect server, such as sc://host.")]
Separator = Annotated[str | None, Option(metavar="CHAR", help="What parts the cells, or 'tab' or 'space'.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the first row holds names.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1252.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="'.' or ','.")]


def main() -> None:
    # Imports make a million objects that are never garbage, and collecting among them is a third of a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="shardlearn")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"shardlearn {shardlearn.__version__}")
        raise typer.Exit


@app.callback()
def shardlearn_command(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Analyses that search for the best answer, on tables of any size."""


@app.command()
def cluster(
    tables: Tables,
    k: Annotated[str, Option("-k", "--clusters", metavar="K", help="How many; a range to try, 2..20; for fris, auto.")],
    method: Annotated[
        ClusterMethod, Option(help="By squared distances, by unsquared ones, or around typical rows.")
    ] = ClusterMethod.genetic,
    metric: Annotated[Metric, Option(help="How to measure distance.")] = Metric.euclidean,
    max_time: Annotated[float | None, Option(min=0, metavar="SECONDS", help="Search for this long.")] = None,
    merge: Annotated[bool, Option("--merge", help="For fris: join clusters into classes of any shape.")] = False,
    columns: Columns = None,
    ignore: Ignore = None,
    standardize: Standardize = False,
    out: Out = None,
    json: Json = False,
    watch: Watch = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    engine: EngineOption = Engine.local,
    master: Master = None,
    remote: Remote = None,
    separator: Separator = None,
    header: Header = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Sort the rows of a table into clusters."""
    search = {"method": method.value, "metric": metric.value, "max_time": max_time, "merge": merge}
    _perform(cluster, locals(), counts=_cluster_counts(k), **search)


@app.command()
def reduce(
    tables: Tables,
    n: Annotated[int, Option("-n", "--components", min=1, metavar="N", help="How many components.")],
    method: Annotated[ReduceMethod, Option(help="By variance, by correlation, or by prediction.")] = ReduceMethod.pca,
    target: Annotated[list[str] | None, Option(metavar="LIST", help="The targets, or the second view.")] = None,
    classes: Annotated[bool, Option("--classes", help="The target's numbers are classes.")] = False,
    penalty: Annotated[Penalty | None, Option(help="The last three drop variables.")] = None,
    alpha: Annotated[str, Option(metavar="SIZE", help="The penalty's size, or cv to cross-validate.")] = "cv",
    max_features: Annotated[int | None, Option(min=1, metavar="N", help="Keep at most so many variables.")] = None,
    columns: Columns = None,
    ignore: Ignore = None,
    standardize: Standardize = False,
    out: Out = None,
    json: Json = False,
    watch: Watch = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    engine: EngineOption = Engine.local,
    master: Master = None,
    remote: Remote = None,
    separator: Separator = None,
    header: Header = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Project the columns of a table on a few components."""
    if penalty is None and (alpha != "cv" or max_features):
        raise typer.BadParameter("they need --penalty, such as l1.", param_hint="--alpha and --max-features")
    size = {"alpha": _penalty_size(alpha), "max_features": max_features, "penalty": penalty and penalty.value}
    _perform(reduce, locals(), method=method.value, targets=target or [], are_classes=classes, n_components=n, **size)


@app.command()
def classify(
    tables: Tables,
    target: Annotated[str, Option(metavar="COLUMN", help="The column of classes.")],
    cv: Annotated[int | None, Option(min=2, max=100, metavar="FOLDS", help="Also cross-validate.")] = None,
    test: Annotated[list[str] | None, Option(metavar="TABLE", help="Also score these labelled rows.")] = None,
    cost: Cost = None,
    trees: Annotated[int, Option(min=1, metavar="N", help="How many trees.")] = 100,
    parts: Annotated[int | None, Option(min=1, metavar="N", help="Grow them on so many slices of the rows.")] = None,
    columns: Columns = None,
    ignore: Ignore = None,
    out: Out = None,
    json: Json = False,
    watch: Watch = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    engine: EngineOption = Engine.local,
    master: Master = None,
    remote: Remote = None,
    separator: Separator = None,
    header: Header = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Learn to tell classes apart, however rare."""
    scoring = {"target": target, "folds": cv, "test": test or [], "costs": cost or []}
    _perform(classify, locals(), **scoring, n_estimators=trees, n_parts=parts)


@app.command()
def records(
    tables: Annotated[
        list[str], Argument(metavar="FILE...", help="BibTeX, RIS, PubMed, Web of Science, CSV, Excel, JSON or Parquet.")
    ],
    k: Annotated[str, Option("-k", "--clusters", metavar="K", help="How many topics, or auto.")] = "auto",
    labels: Annotated[str | None, Option(metavar="COLUMN", help="Tune on the records that have a label here.")] = None,
    embedding: Annotated[str | None, Option(metavar="COLUMN", help="Compare these vectors too.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="LIST", help="Leave these fields out, such as series.")] = None,
    out: Out = None,
    json: Json = False,
    watch: Watch = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    engine: EngineOption = Engine.local,
    master: Master = None,
    remote: Remote = None,
    separator: Separator = None,
    encoding: Encoding = None,
) -> None:
    """Sort a bibliography into topics, each with a typical paper."""
    if len(counts := _cluster_counts(k) or ["auto"]) > 1:
        raise typer.BadParameter(f"{k!r}. Give one number, or auto.", param_hint="-k")
    _perform(records, locals(), n_clusters=counts[0], labels=labels, embedding=embedding)


@app.command()
def apply(
    model: Annotated[str, Argument(metavar="MODEL", help="A model.shardlearn file, or the folder that holds one.")],
    tables: Tables,
    cost: Cost = None,
    out: Out = None,
    json: Json = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    engine: EngineOption = Engine.local,
    master: Master = None,
    remote: Remote = None,
    separator: Separator = None,
    header: Header = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Apply a fitted model to new rows."""
    _perform(apply, locals(), path=model, costs=cost or [])


def _cluster_counts(text: str) -> range | None:
    if text.strip().lower() == "auto":
        return None
    match = re.fullmatch(r"(\d+)(?:(?:\.\.|-)(\d+))?", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise typer.BadParameter(f"{text!r}. Give a number from 1 up, or a range such as 2..20.", param_hint="-k")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _penalty_size(text: str) -> str | float:
    try:
        return text if text == "cv" else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r}. Give a number, or cv.", param_hint="--alpha") from None


def _command_line(command: Callable[..., None], options: dict[str, Any]) -> str:
    """One that gives the same result. It names no cluster and no login, since those can hold a secret."""
    words = ["shardlearn", command.__name__, *(re.sub("://[^/]*@", "://", path) for path in options["tables"])]
    for name, parameter in signature(command).parameters.items():
        value, flag = options[name], f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        if value == parameter.default or name in ("tables", "out", "json", "watch", "master", "remote"):
            continue
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{name}")
        else:
            words += [word for item in (value if isinstance(value, list) else [value]) for word in (flag, str(item))]
    return shlex.join(words)


def _perform(command: Callable[..., None], options: dict[str, Any], **arguments: Any) -> None:
    settings = Settings.among(options | {"command_line": _command_line(command, options)})
    if (settings.master or settings.remote) and settings.engine != Engine.spark:
        raise typer.BadParameter("they go with --engine spark.", param_hint="--master and --remote")
    if settings.master and settings.remote:
        raise typer.BadParameter("give only one of them.", param_hint="--master and --remote")
    from shardlearn.cli.session import perform

    raise typer.Exit(perform(command.__name__, settings, arguments))
