"""What a section of the page holds. The template escapes all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leafbound.report.images import Image
from leafbound.report.verdict import Verdict


class Listing(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Section:
    heading: str
    finding: str
    reading: str
    images: list[Image]
    tables: Sequence[Listing] = ()


class Page(NamedTuple):
    title: str
    particulars: list[str]
    basis: str
    verdict: Verdict
    sections: Sequence[Section]
