"""A workbook's sheet as text. Calamine reads values quickly, and openpyxl what Calamine cannot of an xlsx file."""

import re
import warnings
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from python_calamine import CalamineWorkbook

from leafbound.files.layout import HEAD_ROWS, find_header
from leafbound.files.options import TableOptions
from leafbound.files.sources import Block, Source, gather, header_notes, reading
from leafbound.runtime.limits import check_memory

# Both libraries give a formula that was never calculated as an empty cell.
_UNCALCULATED = rb'<c (?![^>]*t="str")[^>]*?r="(\w+)"[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
_ZERO = b"</f><v>0</v>"


def workbook_source(path: Path, options: TableOptions) -> Source:
    with reading(path, "a workbook"), CalamineWorkbook.from_path(path) as book:
        if options.sheet not in (None, *(titles := book.sheet_names)):
            raise ValueError(f"{path} has no sheet {options.sheet!r}. Pass --sheet with one of {titles}.")
        load = cache(partial(_load, path, book, options.decimal or "."))
        wide = (title for title in titles if any(len(row) - row.count("") > 1 for row in load(title)[0].values()))
        rows, merged = load(title := options.sheet or next(wide, titles[0]))
    width, place = max(map(len, rows.values()), default=0), f"Sheet {title!r} of {path}"
    check_memory(24 * width * len(rows), f"{place}, whose cells reach column {width:,},", "Delete any stray cells.")
    for row in rows.values():
        row += [""] * (width - len(row))
    head = [rows.get(number, [""] * width) for number in range(1, HEAD_ROWS + (options.header_row or 0))]
    header_row, _ = find_header(head, options.header_row)
    for left, top, right, bottom in (cells for cells in merged if cells[1] in rows and cells[0] <= width):
        is_data = top > header_row and rows[top].count("") < width - 1  # A title or a note stays in one column.
        for row in filter(None, map(rows.get, range(top, bottom + 1))):
            for at in range(left - 1, min(right, width) if is_data else left):
                row[at] = rows[top][left - 1]
    # In a lone column, an empty row is a missing value.
    numbers = [number for number in (sorted(rows) if width > 1 else range(max(rows) + 1)) if number > header_row]
    columns = zip(*(rows.get(number, [""]) for number in numbers), strict=True)
    names = find_header(head, header_row)[1]
    blocks = [Block(pa.table(list(map(pa.array, columns)), names), np.array(numbers))] if numbers else []
    notes = header_notes(header_row)
    if options.sheet is None and len(titles) > 1:
        notes.append(f"Read the sheet {title!r} of {titles}. --sheet chooses another.")
    percents = cache(partial(_percents, path, title, header_row)) if _is_xlsx(path) else None
    return Source(place, names, partial(gather, blocks, place), notes, percents=percents)


def _load(path: Path, book: CalamineWorkbook, decimal: str, title: str) -> tuple[dict[int, list[str]], list[Any]]:
    """The rows that hold something, by number, and each merged range's left, top, right and bottom. All are from 1."""
    xml = _sheet_xml(path, title) if _is_xlsx(path) else b""
    merged = [range_boundaries(cells.decode()) for cells in re.findall(rb'mergeCell ref="(\w+:\w+)"', xml)]
    corner = re.search(rb'dimension ref="\w+:(\w+)"', xml[:4096])
    # Calamine would hold the whole rectangle out to a stray cell.
    if corner and np.prod(coordinate_to_tuple(corner[1].decode())) > len(xml):
        values = _with_openpyxl(path, title, values_only=True)
    else:
        sheet = book.get_sheet_by_name(title, load_merged_cells=(is_xls := path.suffix.lower() == ".xls"))
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        merged += [(b + 1, a + 1, d + 1, c + 1) for (a, b), (c, d) in (sheet.merged_cell_ranges if is_xls else ())]
    texts = ((number, [_cell_text(value, decimal) for value in row]) for number, row in enumerate(values, 1) if row)
    rows = {number: row for number, row in texts if any(map(str.strip, row))}
    for cell in re.findall(_UNCALCULATED, xml) if b"<f" in xml else ():
        number, column = coordinate_to_tuple(cell.decode())
        row = rows.setdefault(number, [])
        row += [""] * (column - len(row))
        row[column - 1] = "#FORMULA?"
    return rows, merged


def _is_xlsx(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _sheet_xml(path: Path, title: str) -> bytes:
    with (reader := ExcelReader(path, read_only=True, keep_links=False)).archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        xml = b"".join(archive.read(part.target) for sheet, part in reader.parser.find_sheets() if sheet.name == title)
        # XlsxWriter stores 0 for every formula, and asks for them all to be calculated on opening.
        stale = b'fullCalcOnLoad="1"' in archive.read(reader.parser.workbook_part_name)
    return xml.replace(_ZERO, b"</f>") if stale and xml.count(_ZERO) == xml.count(b"</f>") else xml


def _with_openpyxl(path: Path, title: str, **which: Any) -> list[Any]:
    with warnings.catch_warnings(action="ignore"), closing(load_workbook(path, read_only=True, data_only=True)) as book:
        book[title].reset_dimensions()
        return list(book[title].iter_rows(**which))


def _percents(path: Path, title: str, header_row: int) -> set[int]:
    with reading(path, "a workbook"):
        rows = _with_openpyxl(path, title, min_row=header_row + 1, max_row=HEAD_ROWS + header_row)
    formats = {(at, cell.number_format) for row in rows for at, cell in enumerate(row) if cell.value is not None}
    return {at for at, shown in formats if "%" in re.sub(r'"[^"]*"|\\.', "", shown)}


def _cell_text(value: object, decimal: str) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = repr(value).removesuffix(".0")
    # A fourth decimal keeps the number 1.234 apart from the text "1.234", which may mean 1234.
    return (text + "0" if text[-4:-3] == "." and "e" not in text else text).replace(".", decimal)
