"""A blend's parts in a model file."""

from collections.abc import Sequence

import numpy as np

from leafbound.archive.container import Reader, Writer, require
from leafbound.archive.forests import ForestFormat
from leafbound.learners.blend import Blend
from leafbound.learners.forest import PlainForest
from leafbound.learners.part import Part, Record
from leafbound.theory.arguments import positive, whole


def write_parts(file: Writer, forests: ForestFormat, blend: Blend, written: Sequence[Part] = ()) -> list[Record]:
    """A part that is `written` already is named by its place there."""
    return [
        {"share": share, "same_as": written.index(part)}
        if part in written
        else {
            "share": share,
            "tag": part.tag,
            **(part if forests.has_rows else part.without_rows()).write(file, forests),
        }
        for part, share in blend.shares.items()
    ]


def read_parts(
    file: Reader,
    forests: ForestFormat,
    records: list[Record],
    plain: PlainForest,
    kinds: Sequence[type[Part]],
    written: Sequence[Part] = (),
) -> dict[Part, float]:
    by_tag, shares = {kind.tag: kind for kind in kinds}, {}
    for record in records:
        if "same_as" in record:
            part = written[whole("same_as", record["same_as"], smallest=0)]
        else:
            part = by_tag[record["tag"]].read(file, forests, record, plain)
        shares[part] = positive("a share", record["share"])
    require(np.isclose(sum(shares.values()), 1), "the shares do not sum to one")
    return shares
