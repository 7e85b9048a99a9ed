"""A table written in any supported spelling reads back the same, or is refused."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest

from leafbound.features.schema import learn_schema
from leafbound.files.read import read_table

DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%a %d %b %Y", "%d-%b-%Y"]
CLOCKS = ["", "", " %H:%M", " %I:%M %p", " %H:%M:%S UTC"]
# The decimal mark, and what stands between thousands.
NUMBERS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\xa0")]
UNITS = ["{}", "{}", "${}", "{} €", "{} kg", "{}%", "{} sq ft"]
LEVELS = ["Lyon", "New York", "Zürich", "a, b", 'the "best"', "x;y", "Total", "Average"]


def draw(seed):
    """A table, and its cells in a spelling chosen at random. Both may be small enough to be ambiguous."""
    rng = np.random.default_rng(seed)

    def pick(options):
        return options[rng.integers(len(options))]

    rows, (mark, group), clock, gap = pick([2, 5, 40]), pick(NUMBERS), pick(CLOCKS), pick(["", "NA", "n/a", "NULL"])
    day, truth = pick(DATES) + clock, pick([("false", "true"), ("FALSE", "TRUE")])
    minutes = rng.integers(365, size=rows) * 1440 + bool(clock) * rng.integers(1440, size=rows)
    table = {
        "place": [pick(LEVELS) for _ in range(rows)],
        "day": [datetime(2024, 1, 1) + timedelta(minutes=int(each)) for each in minutes],
        "flag": (rng.random(rows) < 0.5).tolist(),
    }
    cells = {
        "place": list(table["place"]),
        "day": [each.strftime(day) for each in table["day"]],
        "flag": [truth[each] for each in table["flag"]],
    }
    for name in "abc":
        digits, unit = pick([0, 1, 2, 3]), pick(UNITS)
        values = rng.uniform(pick([0.1, -1]), 1, rows) * 10 ** pick([1, 3, 5, 7])
        table[name] = [float(f"{value:.{digits}f}") for value in values]
        spelled = (f"{value:,.{digits}f}".translate({44: group, 46: mark}) for value in table[name])
        cells[name] = [unit.format(text) for text in spelled]
    if rows > 2:
        name, row = pick(list(table)), rng.integers(rows)
        if table["place"][row] not in ("Total", "Average"):  # With a gap, such a row is a summary.
            table[name][row], cells[name][row] = None, gap
    title = pick([[], [], [["Sales in 2024"], []]])
    # Points between thousands with commas between cells would be a decimal mark to any reader.
    separator = pick([";", "\t", "|"] + [","] * (group != "."))
    return table, [*title, list(cells), *zip(*cells.values(), strict=True)], separator, pick(["\n", "\r\n"]), rng


def write(seed, folder):
    table, rows, separator, ending, rng = draw(seed)
    if seed % 10 == 0:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path := folder / "t.xlsx")
    else:
        quoting = csv.QUOTE_ALL if rng.random() < 0.3 else csv.QUOTE_MINIMAL
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
        (path := folder / "t.csv").write_bytes(text.getvalue().encode("utf-8-sig" if seed % 3 else "utf-8"))
    return table, path


class Fitted:
    """Stands for an estimator, of which the reader uses only the schema."""

    def __init__(self, table):
        self._model, (self.schema, _) = self, learn_schema(table)


@pytest.mark.parametrize("first", range(0, 100, 25))
def test_a_table_reads_back_the_same_or_is_refused(first, tmp_path):
    refused = []
    for seed in range(first, first + 25):
        table, path = write(seed, tmp_path)
        try:
            values = read_table(path).values
        except ValueError as error:
            refused.append(str(error))
            continue
        assert values.to_pydict() == table, seed
        assert read_table(path, like=Fitted(values)).values.to_pydict() == table, seed
    assert all("may have" in message for message in refused), refused
    assert len(refused) <= 5
