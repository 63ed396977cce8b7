"""Tables as people save them."""

import bz2
import gzip
import json
import lzma
from pathlib import Path

import pandas as pd
import pytest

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
    ids=range(12),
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
