from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leafbound.features.encoding import Feature
from leafbound.files import sources
from leafbound.files.options import TableOptions
from leafbound.files.read import read_table, stream_table

CLEAN = "site,mass,day\nnorth,1234.5,2024-01-31\nsouth,-2,2024-02-01\nnorth,,2024-03-04\n"
EXPECTED = {
    "site": ["north", "south", "north"],
    "mass": [1234.5, -2, None],
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 4)],
}
KINDS = {"site": "category", "mass": "number", "day": "date"}


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "t[1]*.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_CELLS", 1)
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 1)


def batches(path, kinds, **options):
    return list(stream_table(path, [Feature(*each) for each in kinds.items()], TableOptions(**options)))


def streamed(path, kinds, **options):
    return pa.concat_tables(batch.values for batch in batches(path, kinds, **options)).to_pydict()


def column(file, cells, **options):
    path = file("k;v\n" + "".join(f"a;{cell}\n" for cell in cells))
    return read_table(path, TableOptions(**options)).values["v"].to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Site report\n\n" + CLEAN,
        "Site report,,\n,,\n" + CLEAN + ",,\n\n  \n",
        "Where,What,\n" + CLEAN,
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", '"$1,234.50"').replace("-2", "-$2"),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
        CLEAN + "Total,1232.5,\n",
    ],
)
def test_untidy_files_give_the_clean_result(file, text):
    table = read_table(file(text))
    assert (table.values.to_pydict(), table.kinds) == (EXPECTED, KINDS)
    assert streamed(file(text), KINDS) == EXPECTED


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,5", "1.234"], {}, [1.5, 1234]),
        (["1.234", "0.123"], {}, [1.234, 0.123]),
        (["1.234", "2"], {"decimal": ","}, [1234, 2]),
        (["1 234,5", "−2"], {}, [1234.5, -2]),
        (["12 kg", "3kg", "-"], {}, [12, 3, None]),
        (["1", "-999"], {"missing": ("-999",)}, [1, None]),
        (["007", "120"], {}, ["007", "120"]),
        (["1", "4+"], {"categories": ("v",)}, ["1", "4+"]),
        (["1st", "2nd", "None"], {}, ["1st", "2nd", "None"]),
        (["<6", "6-8", ">8"], {}, ["<6", "6-8", ">8"]),
        (["1960 Feb"], {}, [datetime(1960, 2, 1)]),
        (["TRUE", "false"], {}, [True, False]),
        (["1/31/2024", "2/1/2024 1:30 PM"], {}, [datetime(2024, 1, 31), datetime(2024, 2, 1, 13, 30)]),
        (["31 Jan 2024", "February 1, 2024"], {}, [datetime(2024, 1, 31), datetime(2024, 2, 1)]),
        (["01/02/24"], {"date_format": "%d/%m/%y"}, [datetime(2024, 2, 1)]),
        (["2024-01-01T05:30+05:30"], {}, [datetime(2024, 1, 1)]),
        (["Fri 30 Aug 2024", "Monday, April 1st, 2024"], {}, [datetime(2024, 8, 30), datetime(2024, 4, 1)]),
        (["Fri Aug 30 10:00:00 GMT+0200 2024"], {}, [datetime(2024, 8, 30, 8)]),
        (["2024/01/02", "13/01/2024", "03/01/2024"], {}, [datetime(2024, 1, day) for day in (2, 13, 3)]),
        (["1,200 sq ft", "95.5 sq ft"], {}, [1200, 95.5]),
        (["45m2", "60 m2"], {}, [45, 60]),
        (["12 Main St", "7 Elm Road"], {}, ["12 Main St", "7 Elm Road"]),
        (["Heat (1995)", "May", "2020 Q1"], {}, ["Heat (1995)", "May", "2020 Q1"]),
        (["01234", "1234", "90210"], {}, ["01234", "1234", "90210"]),
    ],
)
def test_spellings(file, cells, options, expected):
    assert column(file, cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "about 3"], "'v', row 4: 'about 3'"),
        (["1.5", "#DIV/0!", "2"], "'v', row 3: '#DIV/0!'"),
        (["#REF!", "#REF!", "#REF!", "2"], "'v', row 2: '#REF!'"),
        (["<0.5", "<0.1", "2"], "'v', row 2: '<0.5'"),
        (["1 kg", "2 kg", "3 lb"], "'v', row 4: '3 lb'"),
        (["1.5", "2.5", "3,5"], "'v', row 4: '3,5'"),
        (["1", "inf"], "row 3: 'inf' is infinite"),
        (["2", "1.234"], "row 3: '1.234'.*--decimal"),
        (["1", "-1.7976931348623157e+308"], "row 3: '-1.797.*is infinite, or nearly"),
        (["a", "#REF!", "b"], "'v', row 3: '#REF!' is a spreadsheet's error"),
        (["31/01/2024", "30/01/2024", "01/29/2024"], "row 4: '01/29/2024'"),
        (["31 Jan 2024", "30 Jan 2024", "2024"], "row 4: '2024'"),
        (["31-Jan-24"], "row 2: '31-Jan-24'.*--date-format"),
        (["31 Jan 2024", "31 Jan 2024 10:00 EST"], "row 3"),
        (["01/02/2024"], "row 2: '01/02/2024'.*--date-format"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "row 3: '2024-02-30'"),
        (["1", "2;3", "4"], "Row 3 .* has 3 cells"),
        ([], "no rows"),
    ],
)
def test_refusals_name_the_cell(file, cells, message):
    with pytest.raises(ValueError, match=message):
        column(file, cells)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Row 2 .* never closed"),
        ('a,b\n1,"as is\n2,y\n3,pipe 3/4"\n4,z\n', "Row 2 .* never closed in its row, and takes in the next 2"),
        ('a,b,c\n1,ok,2\n2,"x,3\n3,y",4\n', "Row 3 .* never closed"),
        ("km\tprice\n0\t300\n42.375\t194\n", "'km', row 3: '42.375'.*--decimal"),
        ("km,litres\n950,1.6\n80.000,1.2\n", "'km', row 3: '80.000'.*--decimal"),
        ("a,b\n1,2,5\n2,3,5\n", "Row 2 .* 3 cells"),
        ("1,2.5\n3,4.5\n", "--header-row 1"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
    ],
)
def test_refused_layouts(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(file(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(file, encoding):
    path = file("a,b\ncafé,1\n", encoding)
    with pytest.raises(ValueError, match="--encoding"):
        read_table(path)
    assert read_table(path, TableOptions(encoding=encoding)).values["a"].to_pylist() == ["café"]


@pytest.mark.parametrize("header", [",x,y", '"x","y"'])
def test_row_names_get_a_column_name(file, header):
    assert list(read_table(file(f'{header}\n"1",5,6\n"2",7,8\n')).kinds) == ["unnamed_1", "x", "y"]


def test_unused_columns_are_not_judged_and_pass_through(file):
    path = file("X,code,code,bad\n1,007,NA,1\n2,010,ZA,oops\n")
    assert read_table(path, drop=["code", "bad"]).kinds == {"X": "number"}
    assert read_table(path, columns=["x"]).kinds == {"x": "number"}
    (batch,) = batches(path, {"x": "number"})
    assert [cells[0].as_py() for cells in batch.original.columns] == ["1", "007", "NA", "1"]
    assert [cells[0].as_py() for cells in batch.original_typed.columns] == [1, "007", "NA", "1"]


def test_an_unlabelled_row_of_sums_is_left_out(file):
    table = read_table(file("a,b\n1,10\n2,20\n4,40\n7,70\n"))
    assert table.rows.tolist() == [2, 3, 4]
    assert "row 5" in table.notes[0]


@pytest.mark.usefixtures("small_blocks")
def test_late_evidence_settles_every_batch(file):
    path = file("x;d\n" + "1.234;01/02/2024\n" * 2000 + "0,5;13/02/2024\n")
    assert len(batches(path, {"x": "number"})) > 3
    values = streamed(path, {"x": "number", "d": "date"})
    assert (set(values["x"]), values["d"][0]) == ({1234, 0.5}, datetime(2024, 2, 1))


@pytest.mark.usefixtures("small_blocks")
def test_a_late_bad_cell_has_its_true_row(file):
    path = file("Title\nx,y\n" + '1.5,"two\nlines"\n\n \n' * 1000 + "oops,a\n")
    with pytest.raises(ValueError, match="row 3003: 'oops'"):
        streamed(path, {"x": "number"})


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").values.to_pydict() == EXPECTED
    sheet["B6"] = "#DIV/0!"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="'mass', row 6: '#DIV/0!'"):
        read_table(tmp_path / "t.xlsx", TableOptions(sheet="Data"))


def test_a_workbook_tells_stored_numbers_from_doubtful_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["stored", "typed"])
    book.active.append([1.234, "1.234"])
    book.save(tmp_path / "t.xlsx")
    assert streamed(tmp_path / "t.xlsx", {"stored": "number"}) == {"stored": [1.234]}
    with pytest.raises(ValueError, match=r"'typed', row 2.*--decimal"):
        read_table(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", TableOptions(decimal=","))
    assert table.values.to_pydict() == {"stored": [1.234], "typed": [1234]}


def test_a_parquet_folder_is_read_in_natural_order(tmp_path):
    (tmp_path / "site=a").mkdir()
    for part, x in [(2, 1), (10, 2.5)]:
        columns = {"x": [x], "d": [date(2024, 1, 1)], "p": [Decimal("1.5")], "tags": [[1]]}
        pq.write_table(pa.table(columns), tmp_path / "site=a" / f"part.{part}.parquet")
    assert read_table(tmp_path, drop=["tags"]).values.to_pydict() == {
        "x": [1, 2.5],
        "d": [datetime(2024, 1, 1)] * 2,
        "p": [1.5] * 2,
        "site": ["a"] * 2,
    }
    with pytest.raises(ValueError, match="'tags' holds list"):
        read_table(tmp_path)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx"])
def test_a_damaged_file_is_a_value_error(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(ValueError, match="Cannot read"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["EU", "NA", "APAC", ""], {}, ["EU", "NA", "APAC", None]),
        (["EU", "NA"], {"missing": ("NA",)}, ["EU", None]),
        (["EMEA", "NA", "LATAM"], {}, ["EMEA", "NA", "LATAM"]),
        (["YES", "NO", "NA"], {}, ["YES", "NO", None]),
        (["red", "NA"], {}, ["red", None]),
    ],
)
def test_na_is_a_level_among_codes(file, cells, options, expected):
    assert column(file, cells, **options) == expected


def test_text_with_line_breaks_is_no_stray_quote(file):
    notes = ["1 Main St,\nParis", "two\nlines", "a, b, c\nd"]
    path = file("n,note\n" + "".join(f'{k},"{note}"\n' for k, note in enumerate(notes)))
    assert read_table(path).values["note"].to_pylist() == notes


def test_lines_past_the_csv_modules_limit(file):
    names = [f"a_rather_long_name_{k}" for k in range(7000)]
    path = file("\n".join(map(",".join, [names, ["1.5"] * 7000, ["2.5"] * 7000])))
    assert read_table(path, columns=names[-1:]).values.to_pydict() == {names[-1]: [1.5, 2.5]}


def test_known_levels_are_never_missing(file):
    (batch,) = stream_table(file("v\nN/A\nNA\n"), [Feature("v", "category", ("N/A",))])
    assert batch.values["v"].to_pylist() == ["N/A", None]


@pytest.mark.parametrize(("last", "rows"), [("6,30", 4), ("14,90", 3), ("4.67,30", 3), ("6,", 3)])
def test_a_row_labelled_total_stays_unless_it_sums_up_the_others(file, last, rows):
    path = file(f"firm,a,b\nShell,2,10\nBP,4,20\nEni,8,70\nTotal,{last}\n")
    assert len(read_table(path).rows) == len(streamed(path, {"a": "number"})["a"]) == rows


def test_a_folder_states_typed_columns_and_keeps_leading_zeros(tmp_path):
    for dose, code in [("0.5", "00501"), ("2", "10001")]:
        (folder := tmp_path / f"dose={dose}" / f"zip={code}").mkdir(parents=True)
        pq.write_table(pa.table({"x": [1]}), folder / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).values.to_pydict() == {"x": [1, 1], "dose": [0.5, 2], "zip": ["00501", "10001"]}
