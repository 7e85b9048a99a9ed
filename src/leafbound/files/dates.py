"""Dates as people write them. A moment with a UTC offset is moved to UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

DATE = pa.timestamp("us")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
_EITHER_ORDER, *_FIXED_ORDER = (
    re.compile(spelling + _TIME, re.IGNORECASE)
    for spelling in (
        r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})",
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)(?:[-/.](?P<day>\d\d?))?",
        rf"(?:(?P<day>\d\d?)\.?[- /]?)?{_NAME}[- /,]*(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})[- ]{_NAME}(?:[- ](?P<day>\d\d?))?",
        rf"{_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
)
_DATE_LIKE = (
    r"(?i)^(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    r"|\d{4}-(?:0[1-9]|1[0-2])|\d\d?\.?[- /]?\pL{3,9}\.?[- /,]*\d{4}|\d\d?[- ]\pL{3}[- ]\d\d"
    rf"|\d{{4}}[- ]{_NAME}(?:[- ]\d\d?)?"
    rf"|(?:{'|'.join(_MONTHS)})[a-z]*\.?[- ](?:\d\d?,? )?\d{{4}})(?:[T, ]+\d\d?:.*)?$"
)


def looks_like_date(text: pa.Array, date_format: str | None) -> pa.Array:
    """True for a date, and for what is meant as one but needs --date-format, such as 01/02/24."""
    like = pc.match_substring_regex(text, _DATE_LIKE)
    if date_format is None:
        return like
    return pc.or_(like, pa.array([_by_format(cell, date_format) is not None for cell in text.to_pylist()]))


def iso_dates(text: pa.Array) -> pa.Array | None:
    """The dates, if every cell is in ISO 8601."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            text[:8].cast(pa.timestamp("us", zone))
            return text.cast(pa.timestamp("us", zone)).cast(DATE)
    return None


def needs_order(cell: str) -> bool:
    """Whether the cell is one date with the day first, and another with the month first."""
    match = _EITHER_ORDER.fullmatch(cell)
    return match is not None and int(match["first"]) != int(match["second"])


def evident_day_first(cells: Iterable[str]) -> bool | None:
    """Whether the day comes first, judging by the numbers above 12. None if there are none."""
    matches = filter(None, map(_EITHER_ORDER.fullmatch, cells))
    votes = sum((int(match["first"]) > 12) - (int(match["second"]) > 12) for match in matches)
    return votes > 0 if votes else None


def parse_date(cell: str, day_first: bool, date_format: str | None) -> datetime | None:
    """The date in the cell, or None. A stated format replaces the guess at the order of day and month."""
    if date_format and (moment := _by_format(cell, date_format)):
        return moment
    spellings = _FIXED_ORDER if date_format else [_EITHER_ORDER, *_FIXED_ORDER]
    match = next(filter(None, (spelling.fullmatch(cell.lower()) for spelling in spellings)), None)
    if match is None:
        return None
    parts = match.groupdict("")
    if "first" in parts:
        parts["day"], parts["month"] = match.group("first", "second")[:: 1 if day_first else -1]
    month = _MONTHS.index(parts["month"]) + 1 if parts["month"].isalpha() else int(parts["month"])
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    zone = "" if parts["zone"].isalpha() else parts["zone"]
    day = f"{parts['year']}-{month:02}-{int(parts['day'] or 1):02}"
    try:
        return _in_utc(datetime.fromisoformat(f"{day}T{hour:02}{parts['rest']}{zone}"))
    except (ValueError, OverflowError):
        return None


def _by_format(cell: str, date_format: str) -> datetime | None:
    try:
        return _in_utc(datetime.strptime(cell, date_format))
    except (ValueError, OverflowError, re.error):
        return None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
