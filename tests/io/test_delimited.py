"""Tables and sheets as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest

from leanplex import InputError
from leanplex.io.project.opening import open_project
from leanplex.io.sheets.base import read_sheet, write_summary
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.base import Edit, TextTable

CLEAN = "CellID,DNA,CD3,X_centroid,Y_centroid\n3,100.5,2.25,1.5,7\n7,200.25,0,2.5,8\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace(",", '","')
    .replace("\n", '"\n"')
    .replace(".", ",")
    .join('" ')[:-2],
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n   \n"),
    "title": "Run 4, by CellID\n\nexported,today\n" + CLEAN,
    "title and CRLF": ("\ufeffRun 4\n\n" + CLEAN).replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.lower(),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "index column": "," + CLEAN.replace("\n3,", "\n0,3,").replace("\n7,", "\n1,7,"),
    "CellIDs with a point": CLEAN.replace("\n3,", "\n3.0,"),
}


def read(path):
    (source,) = open_project(path).sources
    (part,) = source.read(source.find(["DNA", "CD3"]))
    assert len(source.channels) == 2
    return part.cells


def assert_clean(cells):
    assert cells.intensities.tolist() == [[100.5, 2.25], [200.25, 0]]
    assert cells.positions.tolist() == [[1.5, 7], [2.5, 8]]
    assert cells.ids.tolist() == [3, 7]


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_as_the_clean_one(way, tmp_path):
    (tmp_path / "t.csv").write_bytes(SAVED[way].encode())
    assert_clean(read(tmp_path / "t.csv"))


@pytest.mark.parametrize("name", ["t.csv.gz", "S.CSV.GZ"])
def test_gzip(name, tmp_path):
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode()))
    table = TextTable(tmp_path / name)
    table.write(tmp_path / f"out{name}", Edit(table.header))
    assert gzip.decompress((tmp_path / f"out{name}").read_bytes()).decode() == CLEAN
    assert_clean(read(tmp_path / name))


def test_a_mark_within_values_is_no_separator(tmp_path):
    (tmp_path / "t.csv").write_text("note,DNA,CD3\n" + "a;b;c;d;e;f,1,2\n" * 50)
    assert read(tmp_path / "t.csv").intensities.shape == (50, 2)


@pytest.mark.parametrize("rows", [3, 500])
@pytest.mark.parametrize("cut", [0, 1, 3, 9])
def test_a_table_that_is_cut_short_and_padded_is_refused(rows, cut, tmp_path):
    text = "DNA,CD3,Orientation\n" + "1.5,2.5,0.1234\n" * rows
    (tmp_path / "t.csv").write_text(text[: len(text) - cut] + "\0" * 4096)
    with pytest.raises(InputError, match=r"cut short|Check that it is whole"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("CD3", "CD3\xb5").encode("cp1252"), "not UTF-8"),
        (CLEAN[:-6].encode(), "cannot be read"),
        (CLEAN.replace("2.25", "high").encode(), "column CD3 holds 'high' in row 1"),
        (CLEAN.replace("2.25", "inf").encode(), "column CD3 holds 'inf'"),
        (CLEAN.replace("100.5", '"1,005"').encode(), "holds '1,005'"),
        (CLEAN.replace("DNA", "CD3").encode(), "two columns named CD3"),
        (CLEAN.replace("\n7,", "\n3,").encode(), "CellID 3 more than once"),
        (CLEAN.replace("1.5,", ",").encode(), "row 1 of the data has no position"),
        ((CLEAN + "Total,300.75,2.25,4,15\n").encode(), "'Total' as its CellID"),
        (b"Image,Object ID,DNA,CD3\na,5f-1,1,2\nTotal,,1,2\n", "row 2 .* has no Object ID"),
        (b"imageid,CellID,DNA,CD3\na,1,1,2\n,2,1,2\n", "row 2 .* has no imageid"),
        (b"CellID\tDNA\tCD3\n1\t1,234\t5\n", "decimals or thousands"),
        (b"CellID;DNA;CD3\n" + b"1;1,5;2\n" * 200 + b"2;1.234;5\n", "point in 1.234 is ambiguous"),
        (b"c" + b",c" * 6000, "over 5,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_table_is_named_with_its_cause(content, cause, tmp_path):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"t.csv.*{cause}"):
        read(tmp_path / "t.csv")


def test_a_gzip_file_that_is_cut_off_is_refused(tmp_path):
    rows = "".join(f"{n},{n},1,{n},2\n" for n in range(10, 50_000))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress((CLEAN + rows).encode())[:-2000])
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path / "t.csv.gz")


def test_too_many_cells_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("leanplex.io.tables.base.MOST_CELLS", 1)
    (tmp_path / "t.csv").write_text(CLEAN)
    with pytest.raises(InputError, match="over 1 cells"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize("seed", range(20))
def test_any_table_comes_through_exactly(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([0, 1, 40]))
    words = ["a,b", 'say "x"', "two\nlines", "", "007", "NA", "=1+1", "β", " pad ", "1e-320"]
    table = pd.DataFrame({"CellID": rng.permutation(rows).astype(str), "Na/K, ATPase": "1.10"})
    table["CD3"] = [repr(float(x)) for x in rng.lognormal(0, 20, rows)]
    table['a "note"'] = rng.choice(words, rows)
    name = rng.choice(["t.csv", "t.csv.gz", "t.tsv"])
    separator = "\t" if name == "t.tsv" else ","
    table.to_csv(tmp_path / name, index=False, sep=separator)
    added = rng.random(rows)
    edit = Edit([*table.columns, "new"], added={"new": added})
    TextTable(tmp_path / name).write(tmp_path / f"out-{name}", edit)
    back = pd.read_csv(tmp_path / f"out-{name}", sep=separator, dtype=str, na_filter=False)
    assert back.drop(columns="new").to_dict("list") == table.to_dict("list")
    assert list(map(float, back["new"])) == added.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "marker_name\nDNA\nCD3\nCD8\n",
        "DNA\nCD3\nCD8",
        "channel_number,marker_name\n1,DNA\n2,CD3\n3,CD8\n,\n",
        "channel_number;marker_name\n1;DNA\n2;CD3\n3;CD8\n",
        "\ufeffmarker_name,cycle\r\nDNA,1\r\nCD3,1\r\nCD8\r\n",
        "Panel 7\n\nchannel_number,Marker_Name \n1, DNA\n2,CD3 \n3,CD8\n",
    ],
)
def test_a_marker_sheet_reads_as_the_clean_one(text, tmp_path):
    (tmp_path / "markers.csv").write_bytes(text.encode())
    assert MarkerSheet.read(tmp_path / "markers.csv").markers == ["DNA", "CD3", "CD8"]


def test_summaries_hold_no_formula(tmp_path):
    write_summary(
        pd.DataFrame({"=name": ["=cmd()", "@x", "CD3"], "n": [-1.5, 2, 3]}), tmp_path / "s"
    )
    assert (tmp_path / "s").read_text() == "'=name,n\n'=cmd(),-1.5\n'@x,2\nCD3,3\n"
    assert read_sheet(tmp_path / "s", {}).iloc[:, 0].tolist() == ["=cmd()", "@x", "CD3"]
