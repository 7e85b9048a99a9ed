"""The largest jobs that leafbound accepts, and the refusal of larger ones."""

LIMITS = {
    "rows": 100_000_000,
    "columns": 100_000,
    "levels": 1_000_000,
    "classes": 1_000,
    "outputs": 1_000,
    "trees": 100_000,
}


def check_limit(kind: str, count: int, where: str = "") -> None:
    """Refuse a count past its limit. `where` names the place, as in " in column 'id'"."""
    if count > LIMITS[kind]:
        raise ValueError(f"{count:,} {kind}{where} is past the limit of {LIMITS[kind]:,}.")
