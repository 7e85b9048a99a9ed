"""What a section of the page holds. The template escapes all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leafbound.report.images import Image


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
