"""Bibliographies as databases export them."""

import gzip
import json
import re
import warnings

import pandas as pd
import pytest

from shardlearn import InputError, read_records

EXPECTED = {
    "title": "Größe of 50% & more",
    "authors": ["Müller, Ana", "van Dijk, Bo"],
    "keywords": ["size", "deep sea"],
    "abstract": "First line. Second line.",
    "year": 2019,
    "series": "Ocean Notes",
}
BIBTEX = r"""@string{on = "Ocean Notes"}
@Article{key,
  TITLE = {Gr{\"o}{\ss}e of 50% \& {more}}, author = "M{\"u}ller, Ana and van Dijk, Bo and others",
  keywords = {size, deep sea}, abstract = {First line.
     Second line.}, date = {2019-03}, journal = on
}
"""
RIS = """TY  - JOUR
T1  - Größe of 50% & more
A1  - Müller, Ana
A1  - van Dijk, Bo
KW  - size
deep sea
N2  - First line.
Second line.
Y1  - 2019/03//
JF  - Ocean Notes
ER  -
"""
PUBMED = """PMID- 1
TI  - Größe of 50%
      & more
FAU - Müller, Ana
AU  - Müller A
FAU - van Dijk, Bo
OT  - size
MH  - deep sea
AB  - First line.
      Second line.
DP  - 2019 Mar
JT  - Ocean Notes

"""
WOS = """FN Clarivate
VR 1.0
PT J
AF Müller, Ana
   van Dijk, Bo
TI Größe of 50% & more
DE size; deep
   sea
AB First line. Second line.
SO Ocean Notes
PY 2019
ER

"""
CELLS = [EXPECTED["title"], "Müller, Ana; van Dijk, Bo", "size; deep sea", EXPECTED["abstract"], "2019", "Ocean Notes"]
SCOPUS = pd.DataFrame([CELLS] * 2, columns=["Title", "Authors", "Author Keywords", "Abstract", "Year", "Source title"])
CSL = {
    "title": EXPECTED["title"],
    "author": [{"family": "Müller", "given": "Ana"}, {"family": "Dijk", "non-dropping-particle": "van", "given": "Bo"}],
    "keyword": "size, deep sea",
    "abstract": EXPECTED["abstract"],
    "issued": {"date-parts": [[2019, 3]]},
    "container-title": "Ocean Notes",
}
OPENALEX = {
    "display_name": EXPECTED["title"],
    "authorships": [{"author": {"display_name": name}} for name in EXPECTED["authors"]],
    "keywords": [{"display_name": "size"}, {"display_name": "deep sea"}],
    "abstract_inverted_index": {"line.": [1, 3], "First": [0], "Second": [2]},
    "publication_year": 2019,
    "primary_location": {"source": {"display_name": "Ocean Notes"}},
}
TEXTS = {
    "bibtex": BIBTEX * 2,
    "ris": RIS * 2,
    "pubmed": PUBMED * 2,
    "wos": WOS * 2 + "EF\n",
    "wos_tabbed": "PT\tTI\tAF\tDE\tAB\tPY\tSO\n" + ("\t".join(["J", *CELLS, "\n"])) * 2,
    "csv": SCOPUS.to_csv(index=False),
    "titled_csv": "My search\n\n" + SCOPUS.rename(columns=str.upper).to_csv(index=False, sep=";") + ";;;;;\n",
    "pandas_csv": pd.DataFrame([EXPECTED] * 2).to_csv(),
    "csl": json.dumps([CSL] * 2, indent=1),
    "openalex": json.dumps({"meta": {}, "results": [OPENALEX] * 2}),
    "jsonl": (json.dumps(EXPECTED) + "\n") * 2,
}


def read(path, content=None):
    """The frame, and all warnings as one text."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return read_records(path), " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
@pytest.mark.parametrize("name", TEXTS)
def test_every_format_gives_the_same_record(tmp_path, name, encoding, ending):
    frame, _ = read(tmp_path / "export.txt", TEXTS[name].replace("\n", ending).encode(encoding))
    assert frame[list(EXPECTED)].to_dict("records") == [EXPECTED] * 2


def test_binary_formats(tmp_path):
    SCOPUS.to_excel(tmp_path / "a.xlsx", index=False)
    pd.DataFrame([EXPECTED] * 2).to_parquet(tmp_path / "b.parquet")
    (tmp_path / "c.ris.gz").write_bytes(gzip.compress(TEXTS["ris"].encode()))
    assert read(tmp_path)[0][list(EXPECTED)].to_dict("records") == [EXPECTED] * 6


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (BIBTEX + "@article{broken, title = {No end,\n" + BIBTEX, "line 7"),
        (RIS + RIS.replace("ER  -\n", "") + RIS, "line 12"),
        (RIS + RIS.replace("TY  - JOUR\n", "") + RIS, "line 12"),
        (BIBTEX + "@article{typo, title = {Bees} year = 2003}\n" + BIBTEX, "line 7"),
        (TEXTS["jsonl"] + '{"title": "cut', "line 3"),
        (TEXTS["csv"] + "only,three,cells\n", "line 4"),
    ],
    ids=range(6),
)
def test_a_record_that_cannot_be_read_is_listed(tmp_path, content, place):
    frame, said = read(tmp_path / "export", content)
    assert len(frame) == 2
    assert f"Could not read 1 record. {tmp_path / 'export'}, {place}:" in said


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Lee K., Kim J.-H.", ["Lee K.", "Kim J.-H."]),
        ("Dos Santos, H.B.", ["Dos Santos, H.B."]),
        ("Lee, K., Kim, J.", ["Lee, K.", "Kim, J."]),
        ("Lee, K., Jr., Kim, J.", ["Lee, K. Jr.", "Kim, J."]),
        ("Kay Lee, Jo Kim and Al Wu", ["Kay Lee", "Jo Kim", "Al Wu"]),
        ("Lee, Kay (123); Kim, Jo (456)", ["Lee, Kay", "Kim, Jo"]),
        ("[No author name available]", []),
    ],
)
def test_authors_are_split(tmp_path, cell, names):
    assert read(tmp_path / "t.csv", f'Title,Authors,Shelf\nA,"{cell}",007\n')[0].loc[
        0, ["authors", "Shelf"]
    ].tolist() == [names, "007"]


def test_a_column_that_says_more_than_its_field_stays(tmp_path):
    frame, said = read(tmp_path / "t.csv", "Title,Authors,Date\nA,Food and Drug Agency,2024-05-01\nB,,in press\n")
    assert (frame.Date.tolist(), frame.Authors[0]) == (["2024-05-01", "in press"], "Food and Drug Agency")
    assert re.search("no year in 1 date .* 'in press'", said)
    plain, said = read(tmp_path / "t.csv", 'Title,Authors,Year,Journal\nA,"Lee, K.; Wu, A.",2024,Ice\nB,,,\n')
    assert (len(plain.columns), said) == (7, "")


def test_other_columns_are_joined_across_files_and_keep_their_digits(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"title": "A", "n": 2**53 + 1, "m": 2**70 + 1, "tag": "x"}]))
    (tmp_path / "b.csv").write_text("Title,TAG\nB,y\n")
    frame = read(tmp_path)[0]
    assert (int(frame.n[0]), int(frame.m[0]), frame.tag.tolist()) == (2**53 + 1, 2**70 + 1, ["x", "y"])


def test_half_an_emoji_in_json_costs_no_record(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([{"title": "Cut \ud83d"}]))
    assert read_records(tmp_path / "t.json").title.tolist() == ["Cut \ufffd"]


def test_duplicates_across_files_are_reported_and_kept(tmp_path):
    (tmp_path / "a.csv").write_text("Title,DOI\nThe tides of the northern seas,\nOne,10.1/X\nEditorial,\n")
    (tmp_path / "b.csv").write_text("Title,DOI\nEditorial,\nThe Tides of the Northern Seas.,\nTwo,doi:10.1/x\n")
    frame, said = read(tmp_path)
    assert len(frame) == 6
    assert re.search(r"2 duplicate records: .*b.csv, line 3 = .*a.csv, line 2; .*line 4 = .*line 3", said)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Some notes\nabout nothing\n", "no format of bibliography"),
        ("a,b\n1,2\n", "no format of bibliography"),
        ("Title,Year\n", "has no record"),
        ('[{"name": 1}]', "no title, abstract or keywords"),
        ('[{"title": "cut', "not JSON"),
        ('Title,Year\n"Open,1\nNext,2\n', "line 2: a quoted cell"),
    ],
)
def test_bad_files(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "export", content)


def test_every_public_export_gives_its_count(data):
    counts = dict(re.findall(r"(?m)^\| `([\w.]+)` \|[^|]+\| (\d+) \|", (data / "README-records.md").read_text("utf-8")))
    for path in (data / "records/exports").iterdir():
        frame, said = read(path)
        assert (len(frame), "Could not read" in said) == (int(counts[path.name]), False), path.name
