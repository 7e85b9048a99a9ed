import re
from datetime import datetime
from zipfile import ZipFile

import openpyxl
import pytest

from leafbound.files import workbooks
from leafbound.files.read import read_table

COLUMNS = {"site": ["north", "north", "south"], "day": [datetime(2024, 1, 31)] * 3, "a": [1.5, 2, 3], "b": [4, 5, 3]}


@pytest.fixture
def read(tmp_path):
    def read(cells=None, merged=(), **arguments):
        book = openpyxl.Workbook()
        for row in [["A title"], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]:
            book.active.append(row)
        for place, value in (cells or {}).items():
            book.active[place] = value
        for places in merged:
            book.active.merge_cells(places)
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", **arguments).values.to_pydict()

    return read


@pytest.mark.parametrize("stray", [{}, {"H20000": " "}])
def test_merged_cells_are_read_as_shown(read, stray):
    assert read(stray, ["A1:D1", "A3:A4", "C5:D5"]) == COLUMNS


def test_a_stray_cell_costs_no_rectangle(read, monkeypatch):
    made, cell_text = [], workbooks._cell_text
    monkeypatch.setattr(workbooks, "_cell_text", lambda value, decimal: made.append(value) or cell_text(value, decimal))
    assert read({"Z100000": " "}) == COLUMNS
    assert len(made) < 100


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"A4": "#REF!"}, "'site', row 4: '#REF!' is a spreadsheet's error"),
        ({"D4": "=C4*2"}, "'b', row 4: .* a formula that was saved without its value"),
        ({"A3": "=C3", "A4": "=C4", "A5": "=C5"}, "'site', row 3: .* a formula"),
    ],
)
def test_errors_and_formulas_without_values_are_refused_where_they_are_used(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells)
    assert read(cells, columns=["a"]) == {"a": COLUMNS["a"]}


@pytest.mark.parametrize("stored", [0, 8])
def test_a_zero_that_only_stands_in_for_a_formulas_value_is_refused(read, tmp_path, stored):
    read({"D4": "=C4*4"}, columns=["a"])
    with ZipFile(tmp_path / "t.xlsx") as old, ZipFile(path := tmp_path / "u.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>%d</v>" % stored, old.read(name)))
    if stored:
        assert read_table(path).values["b"].to_pylist() == [4, 8, 3]
    else:
        with pytest.raises(ValueError, match=r"'b', row 4: .* a formula"):
            read_table(path)
