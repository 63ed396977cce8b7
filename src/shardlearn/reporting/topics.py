"""The report of a clustering of bibliographic records."""

from typing import Any

import numpy as np
import pyarrow as pa

from shardlearn.engine.threads import Threads
from shardlearn.errors import counted
from shardlearn.records.genes import Genome
from shardlearn.reporting import charts
from shardlearn.reporting.clusters import principal_plane
from shardlearn.reporting.page import Report, Section
from shardlearn.reporting.searches import progress_section, sizes_section, sweep_section

_MEMBER_BYTES = 1_600_000
_MOST_MEMBERS = 15_000
_MAPPED = 1500


def describe(model: Any, fields: pa.Table, labels: np.ndarray, values: np.ndarray) -> Report:
    """`labels` and FRiS `values` are those of the records whose `fields` these are."""
    sizes = np.bincount(labels, minlength=model.n_clusters_)
    members = _members(fields, labels, values, model.n_clusters_)
    topics = [
        {"number": c, "colour": charts.colour(c), "size": counted(sizes[c], "record"), "members": members[c]}
        | {"terms": [charts.shortened(term, 30) for term in model.terms_[c]]}
        | dict(zip(("title", "byline"), _citation(model.pillars_[c]), strict=True))
        for c in np.argsort(-sizes, kind="stable").tolist()
    ]
    note = "The words that set each apart, and the record that stands for it. Members begin with the most typical."
    if (listed := sum(map(len, members))) < len(labels):
        note += f" The {listed:,} most typical of the {len(labels):,} are here."
    sections = [
        Section("Topics", note, topics=topics, is_wide=True),
        *_map(model, fields, labels),
        sizes_section(sizes, "topic", "records"),
        *sweep_section(model.quality_by_k_, model.n_clusters_, "mean FRiS value"),
        *progress_section(model.history_, "fitness"),
        _genes(model),
    ]
    answer = f"{counted(len(labels), 'record')} fall into {counted(len(sizes), 'topic')}."
    if terms := topics[0]["terms"]:
        answer += f" The largest, with {sizes.max():,}, is about {', '.join(terms[:3])}."
    if tuning := model.tuning_:
        answer += (
            f" On {tuning['held_out_labels']:,} labels that tuning never saw, the purity is "
            f"{tuning['held_out_purity']:.2f} and the adjusted mutual information {tuning['held_out_ami']:.2f}."
        )
    return Report(counted(len(sizes), "topic"), answer, sections)


def _members(fields: pa.Table, labels: np.ndarray, values: np.ndarray, clusters: int) -> list[list[tuple[str, str]]]:
    """As many as the page has room for: the same share of each topic."""
    order, sizes = np.lexsort((-values, labels)), np.bincount(labels)
    ranks = (np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)) / sizes[labels[order]]
    chosen = order[np.argsort(ranks, kind="stable")[:_MOST_MEMBERS]]
    members: list[list[tuple[str, str]]] = [[] for _ in range(clusters)]
    room = _MEMBER_BYTES
    for label, record in zip(labels[chosen], _cited(fields, chosen), strict=True):
        citation = _citation(record)
        # In the page, a bracket, ampersand or apostrophe takes six bytes.
        room -= sum(len(text.encode()) + 5 * sum(map(text.count, "<>&'\"\\")) + 4 for text in citation)
        if room < 0:
            break
        members[label].append(citation)
    return members


def _cited(fields: pa.Table, rows: np.ndarray) -> list[dict[str, Any]]:
    shown = ["title", "authors", "year", *["abstract", "keywords"] * (fields["title"].null_count > 0)]
    return fields.select(shown).take(rows).to_pylist()


def _citation(record: dict[str, Any]) -> tuple[str, str]:
    title, authors = record["title"] or record["abstract"] or "; ".join(record["keywords"]), record["authors"]
    names = [charts.shortened(name, 40) for name in authors[:2]] + ["et al."] * (len(authors) > 2)
    byline = " · ".join(filter(None, ["; ".join(names), str(record["year"] or "")]))
    return (title if len(title) <= 200 else f"{title[:199]}…") or "(no title)", byline


def _map(model: Any, fields: pa.Table, labels: np.ndarray) -> list[Section]:
    if model.measure_.projection is None:
        return []
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:_MAPPED])
    points = principal_plane(model.measure_.directions(fields.take(rows), Threads(1)), labels[rows])
    titles = [
        f"{label}: {_citation(record)[0]}" for label, record in zip(labels[rows], _cited(fields, rows), strict=True)
    ]
    names = [f"{c} {''.join(terms[:1])}" for c, terms in enumerate(model.terms_)]
    note = f"{counted(len(rows), 'record')} by subject. Point at one for its title."
    return [Section("Map", note, charts.scatter(points, ["", ""], labels[rows], names, titles))]


def _genes(model: Any) -> Section:
    tuning = model.tuning_
    genomes = {"used": model.genes_}
    note = "How records are compared. A field's gene is its weight; those at zero are left out. Labels would tune them."
    if tuning:
        genomes |= {"tuned": tuning["tuned_genes"]} if tuning["kept"] == "default" else {}
        note = (
            f"The {tuning['kept']} genes were kept. On labels set aside to choose, the tuned ones scored "
            f"{tuning['tuned_fitness']:.3f} and the default ones {tuning['default_fitness']:.3f}."
        )
    names = [name for name in Genome._fields if any(genome[name] for genome in genomes.values())]
    rows = [[name, *(str(genome[name]) for genome in genomes.values())] for name in names]
    return Section("Genes", note, header=["gene", *genomes], rows=rows)
