"""The largest jobs that leafbound accepts, and the refusal of larger ones."""

LIMITS = {
    "rows": 100_000_000,
    "columns": 100_000,
    "levels": 1_000_000,
    "classes": 1_000,
    "arms": 100,
    "outputs": 1_000,
    "trees": 100_000,
}

_TRIVIAL_BYTES = 64 * 2**20


def check_limit(kind: str, count: int, where: str = "") -> None:
    """Refuse a count past its limit. `where` names the place, as in " in column 'id'"."""
    if count > LIMITS[kind]:
        raise ValueError(f"{count:,} {kind}{where} is past the limit of {LIMITS[kind]:,}.")


def check_memory(size: float, job: str, advice: str) -> None:
    """Refuse at once a job of `size` bytes that this process cannot hold."""
    if size < _TRIVIAL_BYTES:
        return
    available = _available_bytes()
    if size > available:
        raise MemoryError(
            f"{job} needs about {size / 2**30:,.1f} GiB, and {available / 2**30:,.1f} GiB is free. {advice}"
        )


def _available_bytes() -> int:
    """The least of free memory, the room under `ulimit -v`, and the room under the tightest control group."""
    import proclimits
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    if budget := proclimits.get_memory_budget():
        # The group's own figure of use counts cached files, which would give way: a job that fits must not be refused.
        room.append(budget.limit - used.rss)
    return max(min(room), 0)
