"""Tables as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import threading
from encodings import cp1252
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from shardlearn import scan
from shardlearn.engine.shards import Needs

CLEAN = """town,höhe,shops,side
Münster,0.5,11,n
Cádiz,1.25,12,n
Nîmes,0.75,10,n
Västerås,7.5,1070,s
Orléans,8.5,1072,s
Liège,8.0,1068,s
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_AS_CLEAN = {
    "semicolons.csv": EUROPEAN.encode(),
    "thousands.csv": EUROPEAN.replace(";107", ";1.07").replace(";106", ";1.06").encode(),
    "tabs.tsv": CLEAN.replace(",", "\t").encode(),
    "pipes.txt": CLEAN.replace(",", "|").encode(),
    "spaces.txt": CLEAN.replace(",", "   ").encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows.CSV": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CLEAN.replace("\n", "\r").encode(),
    "title.csv": f"Six towns,,,\n,,,\n{HEADER}{''.join(ROWS[:2])}\n,,,\n{''.join(ROWS[2:])}\n\n".encode(),
    "units.csv": f"{HEADER},m,count,\n{''.join(ROWS)}".encode(),
    "rule.csv": f"{HEADER}-,-,-,\n{''.join(ROWS)}".encode(),
    "total.csv": f"{CLEAN}Total,26.5,3243,\n".encode(),
    "a b 'c' [1].csv.GZ": gzip.compress(CLEAN.encode()),
    "t.csv.bz2": bz2.compress(CLEAN.encode()),
    "t.csv.xz": lzma.compress(CLEAN.encode()),
}


def cluster(command, content, *options, name="t.csv", code=0):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    outcome = command("cluster", name, "-k", 2, "--json", "--out", "out", *options, code=code)
    return outcome.err if code else json.loads(outcome.out)


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_gives_the_result_of_the_clean_file(command, name):
    expected, result = cluster(command, CLEAN), Path("out/result.csv").read_bytes()
    summary = cluster(command, SAME_AS_CLEAN[name], name=name)
    assert (summary["features"], summary["inertia"]) == (["höhe", "shops"], expected["inertia"])
    assert Path("out/result.csv").read_bytes() == result


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("10,n", "10,n,more"), "line 4: this row has 5 cells"),
        (CLEAN.replace(",10,n", ""), "line 4: this row has 2 cells"),
        ("\n" + CLEAN.replace("1072", "1o72"), "line 7, column 'shops': '1o72' is not a number"),
        (CLEAN.replace("0.5,11", "<0.1,<5"), "line 2, column 'höhe': '<0.1' is not a number"),
        (CLEAN.replace("7.5", "inf"), "line 5, column 'höhe': the value is infinite"),
        (HEADER + ROWS[0] * 99 + ROWS[1].replace(",n", ',"n') + ROWS[3] * 9, "line 101: a quoted cell"),
        ('a,b\n"1,234",1\n"5,678",3\n', "may mark decimals or thousands"),
        ("1,2,8z\n4,5,6\n7,8,3\n", "Give --header or --no-header"),
        ("a,b\nx,y\nz,w\n", "no column of numbers"),
        (HEADER, "no rows"),
        ("", "is empty"),
        (bytes(range(256)) * 9, "not text, a spreadsheet or Parquet"),
        (b"PAR1 and no more", "as Parquet"),
    ],
    ids=range(13),
)
def test_is_refused_with_its_place(command, content, message):
    assert message in cluster(command, content, code=1)
    assert not Path("out").exists()


def test_a_typo_far_down_is_found(command):
    content = "a,b\n" + "1.5,2.25\n" * 700_000 + "1.5,2..5\n"
    assert "line 700002, column 'b'" in cluster(command, content, code=1)


def test_a_truncated_archive_is_refused(command):
    assert "Cannot read" in cluster(command, gzip.compress(CLEAN.encode())[:-20], name="t.csv.gz", code=1)


@pytest.mark.parametrize(
    ("first", "options", "rows"),
    [("3.5,1,4,1", (), 4), ("3.5,1,4,1", ("--header",), 3), ("0,1,2,3", (), 3), ("0,1,2,3", ("--no-header",), 4)],
)
def test_a_first_row_of_numbers_is_judged_aloud_or_by_flag(command, first, options, rows):
    summary = cluster(command, f"{first}\n5.5,9,2,6\n5.1,3,5,8\n9.5,7,9,3\n", *options)
    assert summary["rows"] == rows
    assert bool(summary["notes"]) != bool(options)


def test_identifiers_are_left_out_and_carried_intact(command):
    lines = [f"{i},{900 + 7 * i},00{i % 9},{10**18 + 3 * i},{i % 2}.5," for i in range(12)]
    summary = cluster(command, "\n".join([",customer_id,zip,card,x,cluster", *lines]))
    assert summary["features"] == ["x"]
    result = Path("out/result.csv").read_text().splitlines()
    assert result[0] == "column1,customer_id,zip,card,x,cluster,cluster_2"
    assert [line[:-2] for line in result[1:]] == lines


def test_text_stays_text(command):
    cells = ["=1+1", "@SUM(A1)", "-2+3", "a,b", 'say "hi"', "two\nlines", "-4", "-"]
    cluster(command, pd.DataFrame({"=name": cells, "x": [-1.5, 2] * 4}).to_csv(index=False))
    result = pd.read_csv("out/result.csv")
    assert result["'=name"].tolist() == ["'=1+1", "'@SUM(A1)", "'-2+3", *cells[3:]]
    assert result["x"].tolist() == [-1.5, 2] * 4


def numbers_in(path, **options):
    with scan(path, **options).open(Needs(allow_missing=True)) as shards:
        return shards.transform(lambda block: block.X)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("seed", range(60))
def test_a_random_table_in_a_random_dialect_gives_its_numbers_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(rng.integers(8, 40), rng.integers(2, 7))) * 10.0 ** rng.integers(4)).round(2)
    values[2:, 1:][rng.random(values[2:, 1:].shape) < 0.05] = np.nan
    separator = rng.choice([",", ";", "\t", "|", " "])
    mark, padding = rng.choice([".", ","]), "" if separator == " " else rng.choice(["", " "])
    missing = rng.choice(["NA", "n/a", "null", "?", "NaN", *[""] * (separator != " ")])
    rows = [[missing if np.isnan(v) else f"{padding}{v:.2f}".replace(".", mark) for v in row] for row in values]
    if rng.random() < 0.7:
        rows = [[f"größe{j}" for j in range(values.shape[1])], *rows]
        rows = [[*row, rng.choice(["Cádiz", 'a "b"', "c,d;e"])] for row in rows] if rng.random() < 0.5 else rows
        rows = [["Survey"], [], *rows] if rng.random() < 0.3 else rows
    rows.insert(rng.integers(4, len(rows)), [])
    ending, quoting = rng.choice(["\n", "\r\n", "\r"]), int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path = tmp_path / rng.choice(["t.csv", "T.TXT", "t.csv.gz"])
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    np.testing.assert_array_equal(numbers_in(path), values)


def test_a_workbook_and_json_lines_give_the_result_of_the_clean_file(command):
    expected, result = cluster(command, CLEAN), pd.read_csv("out/result.csv")
    frame = pd.read_csv(io.StringIO(CLEAN))
    with pd.ExcelWriter(book := io.BytesIO()) as writer:
        pd.DataFrame(["About these data"]).to_excel(writer, sheet_name="cover")
        frame.to_excel(writer, sheet_name="towns", index=False, startrow=2, startcol=1)
        writer.sheets["towns"]["B1"] = "Six towns"
        frame.to_excel(writer, sheet_name="copy")
    for name, content in {"t.jsonl": frame.to_json(orient="records", lines=True), "T.XLSX": book.getvalue()}.items():
        summary = cluster(command, content, name=name)
        assert summary["inertia"] == expected["inertia"]
        pd.testing.assert_frame_equal(pd.read_csv("out/result.csv"), result)
    assert "Read only the sheet 'towns' of T.XLSX, not 'copy', 'cover'." in summary["notes"]


def test_json_lines_with_nested_and_late_members(command):
    lines = [{"id": 10**20 + i, "at": {"x": i / 2}, "v": [i, 1.5]} for i in range(5)] + [{"late": "007", "v": [1, 2]}]
    summary = cluster(command, "\n".join(map(json.dumps, lines)))
    assert (summary["features"], summary["cells_filled"]) == (["at.x", "v[0]", "v[1]"], {"at.x": 1})
    assert Path("out/result.csv").read_text().splitlines()[2].startswith("100000000000000000001,0.5,1,1.5,,")
    assert "line 3: this is not a whole JSON object" in cluster(command, '{"a": 1}\n\n{"a": \n', code=1)


def test_a_typo_in_a_workbook_is_placed(command):
    pd.DataFrame({"a": [1.5, 2, "3x", 4], "b": range(5, 9)}).to_excel(book := io.BytesIO(), index=False)
    assert "row 4, column 'a': '3x'" in cluster(command, book.getvalue(), name="t.xlsx", code=1)


@pytest.mark.filterwarnings("ignore:Left out")
def test_cells_that_span_lines_far_down_lose_no_row(tmp_path):
    notes = ["plain"] * 150_000 + ["a\n1.5,b\n" * 40] * 20_000
    pd.DataFrame({"x": np.arange(170_000) + 0.5, "note": notes}).to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_array_equal(numbers_in(tmp_path / "t.csv")[:, 0], np.arange(170_000) + 0.5)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("oddity", ["spaces", "long line", "lines in a cell"])
def test_a_file_of_many_pieces_gives_every_row_once(tmp_path, encoding, ending, oddity):
    rows = [f"{i}.5,Cádiz {'.' * 200}" for i in range(60_000)]
    rows[50_000] += {"spaces": "\n  \n,", "long line": "." * 3_000_000, "lines in a cell": ""}[oddity]
    if oddity == "lines in a cell":
        rows[30_000:] = [f'{i}.5,"a\n1.5,b\n{"." * 200}"' for i in range(30_000, 60_000)]
    (tmp_path / "t.csv").write_text("\n".join(["Towns", "", "x,town", *rows]), encoding, newline=ending)
    np.testing.assert_array_equal(numbers_in(tmp_path / "t.csv")[:, 0], np.arange(60_000) + 0.5)


def test_no_thread_of_arrow_runs_python(tmp_path, monkeypatch):
    """One that does so as Python exits aborts the process. Python names a thread that it did not start a dummy."""
    threads, decode = set(), cp1252.IncrementalDecoder.decode

    def watched(*arguments, **options):
        threads.add(threading.current_thread().name)
        return decode(*arguments, **options)

    monkeypatch.setattr(cp1252.IncrementalDecoder, "decode", watched)
    (tmp_path / "t.csv").write_text("año,x\n" + "2.5,1.5\n" * 1000, "cp1252")
    assert len(numbers_in(tmp_path / "t.csv", encoding="cp1252")) == 1000
    assert threads
    assert not any(name.startswith("Dummy") for name in threads)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_gaps_and_empty_rows_far_down_change_no_other_row(tmp_path, separator, mark):
    plain = "1.5,2\n" * 400_000
    content = f"a,b\n{plain},\n,3\n{plain}NA,4\n,\n1 000.5,5\n{plain}Total,2400012\n"
    (tmp_path / "t.csv").write_text(content.replace(",", separator).replace(".", mark))
    numbers = numbers_in(tmp_path / "t.csv")
    odd = np.flatnonzero(numbers[:, 1] != 2)
    assert (len(numbers), odd.tolist()) == (1_200_003, [400_000, 800_001, 800_002])
    np.testing.assert_array_equal(numbers[odd], [[np.nan, 3], [np.nan, 4], [1000.5, 5]])


def test_a_company_named_total_is_a_row(command):
    assert cluster(command, "company,x,y\nShell,1,2\nBP,1,3\nEni,8,9\nTotal,9,9\n")["rows"] == 4


def test_half_an_emoji_in_json_costs_no_row(command):
    notes = ["cut \ud83d", "whole \U0001f600", "\\ud83d", "\ude00"]
    cluster(command, "\n".join(json.dumps({"x": x / 2, "note": note}) for x, note in enumerate(notes)))
    assert pd.read_csv("out/result.csv").note.tolist() == ["cut \ufffd", *notes[1:3], "\ufffd"]


def test_a_first_row_that_is_no_header_and_no_data(command):
    assert cluster(command, "24 2\n" + "1.5 3\n4 7\n" * 12)["rows"] == 24
    Path("t.csv").write_text("p,x,a\ne,y,a\np,x,b\ne,y,b\n")
    assert json.loads(command("classify", "t.csv", "--target", 1, "--json").out)["rows"] == 4


def test_apply_reads_codes_as_the_fit_did(command):
    Path("t.csv").write_text("code,y\n" + "007,a\n7,b\nx,c\n" * 20)
    Path("new.csv").write_text("CODE\n7\n007\n")
    command("classify", "t.csv", "--target", "y", "--out", "o")
    command("apply", "o", "new.csv", "--out", "p")
    assert pd.read_csv("p/result.csv").prediction.tolist() == ["b", "a"]


@pytest.mark.filterwarnings("ignore:Left out")
def test_public_tables_have_the_shape_in_their_readme(data):
    listed = re.findall(
        r"(?m)^\| `([\w./-]+\.gz)` \|[^|]+\| ([\d,]+) x (\d+) \|(.*?)\|",
        (data / "README-tabular.md").read_text("utf-8"),
    )
    regular = [entry for entry in listed if ".tsp" not in entry[0]]
    assert len(regular) > 40
    for name, rows, columns, label in regular:
        table = scan(next(data.rglob(name))).table
        shape = sum(map(len, table.parts[0].batches(table.names))), len(table.names)
        assert shape == (int(rows.replace(",", "")), int(columns) + ("last" in label)), name
