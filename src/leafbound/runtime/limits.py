"""The largest jobs that leafbound accepts, and the refusal of larger ones."""

from pathlib import Path

LIMITS = {
    "rows": 100_000_000,
    "columns": 100_000,
    "levels": 1_000_000,
    "classes": 1_000,
    "outputs": 1_000,
    "trees": 100_000,
}

_TRIVIAL_BYTES = 64 * 2**20
_CONTAINER_CAP = Path("/sys/fs/cgroup/memory.max")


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
    """The least of free memory, the room under `ulimit -v`, and the room under a container's cap."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
    if _CONTAINER_CAP.exists() and (text := _CONTAINER_CAP.read_text().strip()).isdigit():
        room.append(int(text) - used.rss)
    return max(min(room), 0)
