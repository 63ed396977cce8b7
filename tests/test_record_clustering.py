import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bibliographies import CHINESE, CYRILLIC, LATIN, made_up
from engines import column_of, process_pool
from sklearn.base import clone
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, normalized_mutual_info_score

from shardlearn import InputError, RecordClustering, load, read_records, save, use_executor
from shardlearn.records.comparisons import Comparison, compared_items, overlap
from shardlearn.records.labels import adjusted_mutual_information
from shardlearn.records.names import name_key

RECORDS, LABELS = made_up()
QUICK = {"population_size": 12, "max_generations": 4, "random_state": 0}


def fitted(records, k=3, y=None, **parameters):
    return RecordClustering(k, **QUICK | parameters).fit(records, y)


@pytest.mark.parametrize("letters", [LATIN, CYRILLIC, CHINESE], ids=["latin", "cyrillic", "chinese"])
@pytest.mark.parametrize("columns", [["title"], ["title", "abstract", "authors", "keywords", "year"]])
def test_topics_are_found_in_any_script(letters, columns):
    records, labels = made_up(200, 4, letters)
    model = fitted(records[columns][:160], "auto")
    assert adjusted_rand_score(labels, model.predict(records)) > 0.95
    np.testing.assert_array_equal(model.predict(records[:160]), model.labels_)
    assert model.labels_[model.pillar_indices_].tolist() == [0, 1, 2, 3]
    for cluster, terms in enumerate(model.terms_):
        holders = (records.title + records.abstract + records.keywords.str.join(" ")).str.contains(terms[0])
        assert (model.predict(records[holders]) == cluster).mean() > 0.9


def test_frames_of_any_library_and_a_databases_own_columns():
    raw = pd.DataFrame({"Document Title": RECORDS.title, "Authors": RECORDS.authors.str.join("; ")})
    plain = RECORDS[["title", "authors"]]
    for records in (raw, pl.from_pandas(plain), pa.table(plain), plain.to_dict("records")):
        np.testing.assert_array_equal(fitted(records).labels_, fitted(plain).labels_)


@pytest.mark.parametrize("parameters", [{}, {"topical": False}, {"genes": {"keywords": 30, "authors": 30}}])
def test_a_missing_field_counts_neither_way(parameters):
    records = RECORDS.astype(object)
    records.loc[::2, ["abstract", "authors"]] = None
    assert adjusted_rand_score(LABELS, fitted(records, **parameters).labels_) > 0.7


def test_an_embedding_is_compared_too():
    vectors = np.eye(2)[np.arange(120) // 60] + np.random.default_rng(0).normal(0, 0.05, (120, 2))
    records = pd.DataFrame({"title": "the same", "embedding": list(vectors)})
    model = fitted(records, 2)
    assert adjusted_rand_score(vectors.argmax(axis=1), model.labels_) == 1
    with pytest.raises(InputError, match="3 numbers"):
        model.predict([{"title": "x", "embedding": [1, 2, 3]}])


@pytest.mark.parametrize(
    ("comparison", "one", "other", "expected"),
    [
        (Comparison("title"), "Deep  Sea.", "deep sea", 1),
        (Comparison("title", 1), "deep sea", "deep seas", 1),
        (Comparison("title", 1), "deep sea", "deep seals", 0),
        (Comparison("authors"), ["Müller, Ana", "Bo Li"], ["Muller A.", "Wu, X"], 0.5),
        (Comparison("keywords", 2), ["colour", "x"], ["color"], 0.5**0.5),
        (Comparison("abstract", by_shingles=True), "a b c d", "b c d e", 0.5),
        (Comparison("udc"), "519.6", "519.8", 0.75),
        (Comparison("year"), 2001, 2002, 0),
        (Comparison("series"), "Notes", None, np.nan),
    ],
)
def test_comparisons(comparison, one, other, expected):
    items = compared_items(comparison, pa.array([one, other]))
    found = overlap(items.take([0]), items.take([1]), comparison.edits)
    assert found[0, 0] == pytest.approx(expected, nan_ok=True)


def test_one_person_has_one_key():
    assert len({name_key(name) for name in ("Lai, Li", "L. Lai", "Lai L.Y.", "Li Lai", "LAI, L")}) == 1
    assert name_key("Глазова Мария Александровна") == name_key("Глазова М.А.")  # noqa: RUF001


@pytest.mark.parametrize("seed", range(5))
def test_adjusted_mutual_information_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(seed + 2, size=40)
    clusters = np.where(rng.random(40) < 0.6, classes, rng.integers(4, size=40))
    assert adjusted_mutual_information(classes, clusters) == pytest.approx(
        adjusted_mutual_info_score(classes, clusters)
    )


def by_journal():
    """Labels that cut across the topics, and that only one field tells."""
    records, _ = made_up(300)
    labels = np.random.default_rng(0).integers(2, size=300)
    return records.assign(series=[f"Journal {label}{row % 8 == 0}" for row, label in enumerate(labels)]), labels


def test_tuning_finds_the_field_that_matters_and_k():
    records, labels = by_journal()
    y = [label if row < 150 else None for row, label in enumerate(labels)]
    model = fitted(records, "auto", y, population_size=30, max_generations=10)
    assert (model.tuning_["kept"], model.tuning_["held_out_labels"], len(model.history_)) == ("tuned", 30, 11)
    assert (
        normalized_mutual_info_score(labels[150:], model.labels_[150:])
        > 0.5
        > fitted(records, 2).score(records, labels)
    )


def test_the_default_stays_where_tuning_gains_nothing():
    model = fitted(RECORDS, y=LABELS)
    assert (model.tuning_["kept"], model.genes_) == ("default", fitted(RECORDS).genes_)
    assert model.tuning_["held_out_purity"] == 1


def test_labels_never_enter_the_similarity():
    noise = np.random.default_rng(0).choice(["ab", "cd"], 120)
    for y in ("series", "label", noise.tolist()):
        model = fitted(RECORDS.assign(series=noise, label=noise), 2, y)
        assert "series" not in model.fields_
        assert model.tuning_["held_out_ami"] < 0.3


def test_as_published_stops_at_a_purity_of_four_fifths():
    model = RecordClustering.as_published(random_state=0).fit(RECORDS, LABELS)
    assert model.history_[-1]["best"] >= 0.8
    assert len(model.history_) < 21
    assert model.genes_["topic"] == 0


def test_genomes_on_other_processes_give_the_same_model():
    records, labels = by_journal()
    expected = fitted(records, 2, labels, n_jobs=1)
    with process_pool() as pool, use_executor(pool):
        model = clone(expected).fit(records, labels)
    assert (model.genes_, model.tuning_) == (expected.genes_, expected.tuning_)


def test_a_saved_model_places_records_alike(tmp_path):
    model = fitted(
        RECORDS, genes={"authors": 3, "fuzzy_authors": True, "edits": 1, "abstract": 1, "fuzzy_abstract": True}
    )
    save(model, tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").score_samples(RECORDS), model.fris_values_, atol=1e-4)


def test_a_few_records_and_records_with_no_known_word():
    model = fitted(["Red apples", "Green apples", "Fast cars", "Slow cars"], 2)
    assert adjusted_rand_score([0, 0, 1, 1], model.labels_) == 1
    assert model.score_samples([{"title": "unheard"}, {"title": None}]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((RECORDS[:2],), "3 clusters from 2 records"),
        ((RECORDS[:0],), "0 records"),
        ((np.ones((5, 2)),), "title column"),
        (("library.bib",), "read_records"),
        ((pd.DataFrame({"title": [None] * 5}),), "is empty"),
        ((RECORDS, 3, [1, 2]), "each of 120 records"),
        ((RECORDS, 3, "topic"), "no column 'topic'"),
    ],
    ids=range(7),
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        fitted(*arguments)


def test_public_corpus(data):
    records = read_records(data / "records/ru_eight_fields.jsonl.gz")
    assert normalized_mutual_info_score(records.label, fitted(records, 8).labels_) > 0.7


def test_the_command_and_apply(command):
    entries = [
        f"@article{{k, title={{{row.title}}}, author={{{' and '.join(row.authors)}}}}}"
        for row in RECORDS[:60].itertuples()
    ]
    Path("a.bib").write_text("\n".join(entries), "utf-8-sig")
    RECORDS[60:][["title"]].assign(cluster="=1+1").to_csv("b.csv", index=False)
    summary = json.loads(command("records", "a.bib", "b.csv", "-k", 3, "--out", "o", "--json").out)
    assert sum("No record has: keywords, abstract, year, series, udc" in note for note in summary["notes"]) == 1
    result = pd.read_csv("o/result.csv")
    assert (summary["rows"], adjusted_rand_score(LABELS, result.cluster_2), result.cluster[60]) == (120, 1, "'=1+1")
    assert sorted(summary["pillars"]) == np.flatnonzero(result.is_pillar).tolist()
    command("apply", "o", "a.bib", "--out", "again")
    assert pd.read_csv("again/result.csv").cluster.tolist() == result.cluster_2[:60].tolist()
    Path("new.csv").write_text("Title\nzzzz qqqq zzzz qqqq zzzz qqqq\nZzzz qqqq zzzz qqqq zzzz qqqq.\n")
    assert "to 2 records, whose fris is 0" in command("apply", "o", "new.csv", "--out", "again").out
    assert pd.read_csv("again/result.csv").duplicate_of.fillna("").tolist() == ["", "new.csv, line 2"]
    assert "no column 'topic'" in command("records", "a.bib", "--labels", "topic", code=1).err


@pytest.mark.modes("local")
def test_on_spark(spark):
    from shardlearn.spark import RecordClustering

    records = RECORDS.assign(row=range(120), known=[str(c) if row % 2 else None for row, c in enumerate(LABELS)])
    frame = spark.createDataFrame(pa.table(records))
    model = RecordClustering(3, labelCol="known", population_size=4, max_generations=1).fit(frame)
    assert len(model.history_) == 2
    assert adjusted_rand_score(LABELS, column_of(model.transform(frame), "prediction")) == 1
