import csv

import pyarrow as pa
import pyarrow.parquet as pq

from leafbound.files.write import table_writer


def written(path, *tables):
    with table_writer(path) as write:
        for table in tables:
            write(table)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_formulas_stay_text(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    rows = written(tmp_path / "t.csv", pa.table({"=name": formulas}))
    assert rows == [[f"'{cell}"] for cell in ["=name", *formulas]]


def test_other_cells_come_back_unchanged(tmp_path):
    cells = ["-1.5", "-1,5", "-2e-3", "-5%", "-", "007", "NA", 'say "hi",\nthen go', "é", ""]
    table = pa.table({"text": cells, "x": [-0.5] * 9 + [None]})
    rows = written(tmp_path / "t.csv", table[:3], table[3:])
    assert rows == [["text", "x"], *([cell, "-0.5" if cell else ""] for cell in cells)]


def test_standard_output(capfd):
    with table_writer(None) as write:
        write(pa.table({"a": [1], "b": [[2, 3]]}))
    assert capfd.readouterr().out == 'a,b\n1,"[2, 3]"\n'


def test_parquet_keeps_types_and_tells_names_apart(tmp_path):
    with table_writer(tmp_path / "t.parquet") as write:
        write(pa.table([["=1"], [2.5]], ["a", "a"]))
        write(pa.table([["b"], [3.5]], ["a", "a"]))
    assert pq.read_table(tmp_path / "t.parquet").to_pydict() == {"a": ["=1", "b"], "a_2": [2.5, 3.5]}
