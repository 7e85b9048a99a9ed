"""Dates as people write them, read by dateutil. A moment with a UTC offset is moved to UTC."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from dateutil.parser import parse

from leafbound.features.text.cells import LETTERS

DATE = pa.timestamp("us")
_EITHER_ORDER = r"^\D*(?P<first>\d\d?)[-/. ]+(?P<second>\d\d?)[-/. ]+\d{4}"

# Meant as a date, even if it cannot be read without --date-format: 01/02/24, or 3 Mär 2024.
_THREE_PARTS = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/](\d\d?|L{3})[-/]\d\d(\d\d)?|\d\d\.\d\d\.\d\d|\d\d? L{3} \d\d"
    r"|\d\d?\.? ?(L{3,9}|\d\d?\.)\.? ?\d{4})([T, ]+\d\d?:.*)?$"
).replace("L", f"[{LETTERS}]")
_DAY_AND_CLOCK = r"^(?P<day>.*?)(?:(?:T|[, ]+)(?P<clock>\d\d?:\d\d.*?)(?P<year> \d{4})?)?$"
_DEFAULT = datetime(2000, 1, 1)


def looks_like_date(text: pa.Array, date_format: str | None) -> pa.Array:
    meant = pc.match_substring_regex(text, _THREE_PARTS)
    tried = pc.and_not(pc.match_substring_regex(text, "." if date_format else r"(1[89]|20)\d\d"), meant)
    return pc.or_(meant, parse_dates(pc.if_else(tried, text, None), None, date_format).is_valid())


def iso_dates(text: pa.Array) -> pa.Array | None:
    """The dates, if every cell is in ISO 8601."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            text[:8].cast(pa.timestamp("us", zone))
            return text.cast(pa.timestamp("us", zone)).cast(DATE)
    return None


def need_order(text: pa.Array) -> pa.Array:
    """True for a cell that is one date with the day first, and another with the month first."""
    return pc.not_equal(*_leading_numbers(text))


def evident_day_first(text: pa.Array) -> bool | None:
    """Whether the day comes first, judging by the numbers above 12. None if there are none."""
    first, second = (pc.greater(numbers, 12).true_count for numbers in _leading_numbers(text))
    return None if first == second else first > second


def parse_dates(text: pa.Array, day_first: bool | None, date_format: str | None) -> pa.Array:
    """Null where a cell is no date. A stated format replaces the guess at the order of day and month."""
    if date_format:
        stated = _each_distinct(text, lambda cell: _in_utc(datetime.strptime(cell, date_format)), DATE)
        tried = pc.and_not(stated.is_null(), pc.match_substring_regex(text, _EITHER_ORDER))
        return pc.coalesce(stated, parse_dates(pc.if_else(tried, text, None), None, None))
    # Days and times of day repeat far more than moments do, so each is read apart.
    day, clock, year = pc.extract_regex(text, _DAY_AND_CLOCK).flatten()
    days = _each_distinct(pc.binary_join_element_wise(day, year, ""), lambda cell: _day(cell, day_first), DATE)
    return pc.add(days, _each_distinct(clock, _since_midnight, pa.duration("us")))


def _leading_numbers(text: pa.Array) -> list[pa.Array]:
    return [part.cast(pa.int8()) for part in pc.extract_regex(text, _EITHER_ORDER).flatten()]


def _each_distinct(text: pa.Array, read: Callable[[str], Any], stored: pa.DataType) -> pa.Array:
    coded = text.dictionary_encode()
    values = [None] * len(coded.dictionary)
    for position, cell in enumerate(coded.dictionary.to_pylist()):
        with suppress(ValueError, ArithmeticError, re.error):
            values[position] = read(cell)
    return pa.array(values, stored).take(coded.indices)


def _day(cell: str, day_first: bool | None) -> datetime | None:
    """dateutil fills in an absent month or century, and swaps a day and month that do not fit. Here those are None."""
    either = re.match(_EITHER_ORDER, cell)
    day = parse(cell, default=_DEFAULT, dayfirst=bool(either and day_first), tzinfos=_offset)
    swapped = either and day_first is not None and day.day != int(either["first" if day_first else "second"])
    has_month = either or day.month > 1 or parse(cell, default=_DEFAULT.replace(month=3), ignoretz=True).month != 3
    return _in_utc(day) if has_month and not swapped and f"{day.year:04}" in re.findall(r"\d+", cell) else None


def _since_midnight(clock: str) -> timedelta:
    clock = re.sub(r"(GMT|UTC)(?=[-+])", "", clock)  # dateutil takes GMT+3 to be west of Greenwich.
    return _in_utc(parse(clock, default=_DEFAULT, tzinfos=_offset)) - _DEFAULT if clock else timedelta()


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise ValueError(f"The offset of {name} is unknown.")
    return seconds


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
