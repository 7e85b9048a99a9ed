"""Rows that sum up other rows, wherever they stand: totals, subtotals and averages."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafbound.features.encoding import Feature
from leafbound.features.text import numbers
from leafbound.features.text.cells import holds
from leafbound.files.sources import Block

_IN_LABELS = "aumAUM"  # Every label has one of these, and no plain number.
_TOTAL = r"(?i)^\s*(.*[ -])?((sub|zwischen|gesamt)?(tota+l[es]?|s[uo]m(me)?)|gesamt)([ :(].*)?$"
_LABEL = rf"{_TOTAL}|^\s*((.* )?(average|avg|mean)|mittelwert|moyenne|median|min(imum)?|max(imum)?|count)([:. ].*)?$"


def labelled_summaries(block: Block, known: dict[int, Feature]) -> np.ndarray:
    """Rows with a label such as Total, unless training had it as a level, that have gaps, sums or means."""
    labels = pa.nulls(len(block.rows), pa.string())
    for at, column in enumerate(block.cells.itercolumns()):
        if holds(column, _IN_LABELS) and pc.any(like := pc.match_substring_regex(column, _LABEL)).as_py():
            levels = pa.array(known[at].levels if at in known else (), pa.string())
            labels = pc.coalesce(labels, pc.if_else(pc.and_not(like, pc.is_in(column, levels)), column, None))
    marked = np.asarray(labels.is_valid())
    if not 0 < marked.sum() < len(marked) - 1:
        return np.zeros_like(marked)
    labels, columns, odd = labels.drop_null().combine_chunks(), [], np.zeros(marked.sum(), bool)
    for column in block.cells.itercolumns():
        text = pc.utf8_trim_whitespace(column.combine_chunks())
        columns.append(numbers.roughly(text))
        for usual in np.asarray(pc.not_equal(text, "")), ~np.isnan(columns[-1]):  # A gap, or a label among numbers.
            odd |= ~usual[marked] & usual[~marked].all()
    summed, averaged, beyond, towering = _shares(columns, marked)
    count = np.bincount(label := np.asarray(labels.dictionary_encode().indices))[label]
    is_total = np.asarray(pc.match_substring_regex(labels, _TOTAL))
    odd &= (odd & is_total).any()  # Without a total nearby, Max is a name.
    lone_total = is_total & (count == 1)  # A block may hold only some of the rows that it covers.
    found = np.bincount(label, odd | (summed + averaged >= 0.5) | (lone_total & (beyond > 0.5)))[label] > 0.7 * count
    if (doubtful := lone_total & ~found & (towering > 0.5)).any():
        raise ValueError(
            f"Row {block.rows[marked][doubtful][0]} is labelled {labels[doubtful.argmax()].as_py()[:60]!r} and is far "
            "larger than the others, but is not their sum. Delete it if it is a total, or else change its label."
        )
    marked[marked] = found
    return marked


def unlabelled_sums(table: pa.Table) -> np.ndarray:
    """A row that tops most columns with their sum, and the rows without a label that close runs with theirs."""
    columns = [column.to_numpy() for column in table.itercolumns() if column.type == pa.float64()]
    peaks = (np.flatnonzero(sizes == np.fmax.reduce(sizes)) for sizes in map(np.abs, columns))
    tops = np.bincount([rows[0] for rows in peaks if len(rows) == 1], minlength=len(table))
    gaps = [np.asarray(column.is_null()) for column in table.itercolumns() if column.type != pa.float64()]
    found = np.zeros(len(table), bool)
    for marked in (*(gap for gap in gaps[:1] if gap.sum() > 1), (tops == tops.max()) & (tops > len(columns) / 4)):
        if 0 < marked.sum() <= len(table) / 4:
            sums = _shares(columns, marked, fewest=3)[0] > 0.5
            found[marked] |= sums & (sums.mean() > 0.7)
    return found


def _shares(columns: list[np.ndarray], marked: np.ndarray, fewest: int = 2) -> np.ndarray:
    """The shares of each marked row's numbers that are a sum; else a mean; past the sum of all; twice any other.

    Sums and means are of the unmarked rows just above it, just below it, or all. A sum needs `fewest` terms.
    """
    run, tallies = np.cumsum(marked), np.zeros((5, marked.sum()))
    for values in columns:
        own, rest = values[marked], values[others := ~marked & np.isfinite(values)]
        if (np.abs(rest) == np.abs(rest).max(initial=0))[rest != 0].all():  # Zeros and ones add up by chance.
            continue
        with np.errstate(all="ignore"):
            by_run = [np.bincount(run[others], each, len(own) + 1) for each in (rest, None, rest != 0)]
            total, count, terms = (np.array([x[:-1], x[1:], np.full(len(own), x.sum())]) for x in by_run)
            summed = ((np.abs(total - own) < 5e-4 * (size := np.abs(own))) & (terms >= fewest)).any(axis=0)
            averaged = ((np.abs(total / count - own) < 0.01 * rest.std()) & (count > 1)).any(axis=0) & ~summed
            large = [(size > limit) & (len(rest) > 9) for limit in (np.abs(rest).sum(), 2 * np.abs(rest).max())]
            tallies += summed, averaged, *large, ~np.isnan(own)
    return tallies[:4] / np.maximum(tallies[4], 1)
