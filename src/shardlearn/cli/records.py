"""`shardlearn records`."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from shardlearn.cli.desk import Desk
from shardlearn.cli.results import ResultFolder
from shardlearn.errors import InputError, counted, listing
from shardlearn.records.estimator import RecordClustering
from shardlearn.records.fields import FIELDS, field_of
from shardlearn.records.reading import Bibliography, read_bibliography
from shardlearn.records.writing import write_records
from shardlearn.reporting import topics
from shardlearn.reporting.charts import shortened
from shardlearn.tables.columns import same_name
from shardlearn.tables.options import ReadOptions
from shardlearn.tables.parquet import open_parquet
from shardlearn.tables.paths import find_files


def run(desk: Desk, n_clusters: int | str, labels: str | None, embedding: str | None) -> None:
    settings, console = desk.settings, desk.console
    folder, found = _folder(desk), _read(desk)
    frame = found.frame
    column = partial(_column, list(frame.columns))
    ignored = [column(name) for names in settings.ignore or () for name in names.split(",")]
    model = RecordClustering(
        n_clusters,
        fields=[name for name in FIELDS if name not in map(field_of, ignored)],
        embedding=column(embedding) if embedding else None if "embedding" in ignored else "embedding",
        random_state=settings.seed,
        n_jobs=settings.jobs,
        verbose=sys.stderr.isatty(),
    )
    with desk.sending_tasks():
        model.fit(frame, labels and column(labels)).set_params(verbose=False, n_jobs=None)
    absent = [name for name in FIELDS if not frame[name].map(_is_filled).any()]
    used = [*model.fields_, *[model.embedding] * (model.genes_["embedding"] > 0)]
    console.note(f"Comparing {listing(used)}." + f" No record has: {listing(absent)}." * bool(absent))
    _describe(desk, model, used)
    _write(desk, folder, found, model.labels_, model.fris_values_, model)
    desk.publish(model, lambda: topics.describe(model, model._records(frame).fields, model.labels_, model.fris_values_))


def apply(desk: Desk, model: RecordClustering) -> None:
    folder, found = _folder(desk), _read(desk)
    placed = model._place(found.frame)
    sizes = np.bincount(placed["prediction"], minlength=model.n_clusters_).tolist()
    desk.console.summary |= {"features": model.fields_, "n_clusters": model.n_clusters_, "sizes": sizes}
    desk.console.say(
        f"Placed them in {counted(model.n_clusters_, 'topic')}: {listing(list(map(str, sizes)), most=30)}."
    )
    if unsure := int((np.abs(placed["fris"]) < 1e-6).sum()):
        desk.console.note(f"No topic is nearer than another to {counted(unsure, 'record')}, whose fris is 0.")
    _write(desk, folder, found, placed["prediction"], placed["fris"])


def _folder(desk: Desk) -> ResultFolder | None:
    paths, out = find_files(desk.settings.tables), desk.settings.out
    name = "result.parquet" if all(map(open_parquet, paths)) else "result.csv"
    return None if out is None else ResultFolder(Path(out), name).check(paths)


def _read(desk: Desk) -> Bibliography:
    found = read_bibliography(desk.settings.tables, ReadOptions(*desk.settings.dialect))
    counts = listing([f"{path} ({count:,})" for path, count in found.counts.items()])
    desk.console.say(f"Read {counted(len(found.frame), 'record')} from {counts}.")
    desk.console.note(*found.messages)
    desk.console.summary |= {"rows": len(found.frame), "unread": found.unread}
    desk.console.summary["duplicates"] = list(found.duplicates.values())
    return found


def _column(columns: list[str], reference: str) -> str:
    """By its name in the frame, or in the file."""
    name = reference.strip()
    if not (found := name if name in columns else same_name(name, columns) or field_of(name)):
        raise InputError(f"The records have no column {name!r}. They have: {listing(columns, most=60)}.")
    return found


def _is_filled(value: Any) -> bool:
    return bool(value) if isinstance(value, list) else not pd.isna(value)


def _describe(desk: Desk, model: RecordClustering, used: list[str]) -> None:
    console, sizes = desk.console, [round(size) for size in model.cluster_weights_]
    titles = [pillar["title"] for pillar in model.pillars_]
    if tuning := model.tuning_:
        console.say(
            f"Kept the {tuning['kept']} genes: tuned ones, which must win clearly, scored {tuning['tuned_fitness']:.3f}"
            f" and the default {tuning['default_fitness']:.3f}. On {tuning['held_out_labels']:,} other labels: purity "
            f"{tuning['held_out_purity']:.3f}, adjusted mutual information {tuning['held_out_ami']:.3f}."
        )
    console.say(f"Found {counted(model.n_clusters_, 'topic')}: mean FRiS value {model.quality_:.3f}.")
    for topic, (size, terms, title) in enumerate(zip(sizes, model.terms_, titles, strict=True)):
        console.say(
            f"{topic:>4}  {counted(size, 'record')}: {', '.join(terms[:6])}", f"      {shortened(title or '', 110)}"
        )
    console.summary |= {"features": used, "n_clusters": model.n_clusters_, "quality": model.quality_, "sizes": sizes}
    console.summary |= {"terms": model.terms_, "pillars": model.pillar_indices_.tolist(), "pillar_titles": titles}
    console.summary |= {"genes": model.genes_, "tuning": tuning, "seed": desk.settings.seed}


def _write(
    desk: Desk,
    folder: ResultFolder | None,
    found: Bibliography,
    labels: np.ndarray,
    values: np.ndarray,
    model: RecordClustering | None = None,
) -> None:
    if folder is None:
        return desk.console.wrote([])
    frame, added = found.frame, {"cluster": labels, "fris": values.round(6)}
    if model is not None:
        added["is_pillar"] = np.isin(np.arange(len(frame)), model.pillar_indices_)
    if found.duplicates:
        added["duplicate_of"] = np.full(len(frame), None)
        added["duplicate_of"][list(found.duplicates)] = [first for _, first in found.duplicates.values()]
    names = desk.console.free_names(list(added), list(frame.columns))
    result = frame.assign(**dict(zip(names, added.values(), strict=True)))
    return desk.console.wrote(folder.fill(partial(write_records, result, folder.result_name.endswith(".csv")), model))
