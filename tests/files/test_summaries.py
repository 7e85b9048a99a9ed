import numpy as np
import pytest

from leafbound.features.encoding import Feature
from leafbound.files.read import read_table, stream_table

RNG = np.random.default_rng(0)
NUMBERS = np.column_stack([RNG.uniform(50, 300, 30), RNG.integers(1, 7, 30), RNG.uniform(1000, 3000, 30)]).round(2)
CITIES = np.repeat(["Lyon", "Nice", "Paris"], 10)


def line(city, note, numbers):
    return ",".join([city, note, *(f"{number:.2f}" for number in numbers)])


ROWS = [line(city, "ok", numbers) for city, numbers in zip(CITIES, NUMBERS, strict=True)]
TOTAL, AVERAGE = line("Total", "", NUMBERS.sum(axis=0)), line("Average", "", NUMBERS.mean(axis=0))


def with_subtotals(label, above=False):
    lines = []
    for k in range(0, 30, 10):
        own = [line(label.format(CITIES[k]), "ok", NUMBERS[k : k + 10].sum(axis=0))]
        lines += own + ROWS[k : k + 10] if above else ROWS[k : k + 10] + own
    return lines


@pytest.fixture
def read(tmp_path):
    def read(lines):
        (tmp_path / "t.csv").write_text("\n".join(["city,note,area,rooms,price", *lines]))
        return read_table(tmp_path / "t.csv")

    return read


@pytest.mark.parametrize(
    "lines",
    [
        [*ROWS, TOTAL, AVERAGE],
        [*ROWS, TOTAL, "Source: registry,,,,"],
        [TOTAL, *ROWS],
        [*ROWS[:7], TOTAL, *ROWS[7:]],
        [*ROWS, line("ok", "Grand total:", NUMBERS.sum(axis=0)), line("Mean", "ok", NUMBERS.mean(axis=0))],
        [*ROWS, "Total,,,,99", "Max,,300,6,3000"],
        [line("Yhteensä", "ok", NUMBERS.sum(axis=0)), *ROWS],
        [*with_subtotals("{} Total"), TOTAL],
        with_subtotals("Subtotal", above=True),
        [*with_subtotals(""), line("", "ok", NUMBERS.sum(axis=0))],
    ],
)
def test_summaries_are_left_out_wherever_they_stand(read, lines):
    table = read(lines)
    assert table.values["price"].drop_null().to_pylist() == NUMBERS[:, 2].tolist()
    assert "sums up other rows" in table.notes[0]


@pytest.mark.parametrize("label", ["Total", "Average", "Max", "Sum 41", ""])
@pytest.mark.parametrize("step", [3, 30])
def test_rows_that_only_have_such_a_label_stay(read, label, step):
    lines = [line(label, "ok", NUMBERS[k]) if k % step == 2 else row for k, row in enumerate(ROWS)]
    assert read(lines).values["price"].to_pylist() == NUMBERS[:, 2].tolist()


def test_a_grade_named_average_stays_though_one_of_its_rows_has_a_gap(read):
    lines = [line("Lyon", "Average", NUMBERS[k]) for k in range(5)]
    assert len(read([*lines, "Lyon,Average,,3,2000", *ROWS[5:], TOTAL]).rows) == 31


def test_a_name_or_a_known_level_with_a_gap_is_predicted(read, tmp_path):
    assert len(read([*ROWS[:3], "Max,ok,,3,2000"]).rows) == 4
    assert len(read([*ROWS[:3], "Total,ok,,3,2000"]).rows) == 3
    (batch,) = stream_table(tmp_path / "t.csv", [Feature("city", "category", ("Lyon", "Total"))])
    assert len(batch.rows) == 4


def test_a_total_that_does_not_add_up_is_refused(read):
    with pytest.raises(ValueError, match=r"Row 32 is labelled 'Total'.*not their sum"):
        read([*ROWS, line("Total", "ok", NUMBERS[:20].sum(axis=0))])
