import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import leafbound
from leafbound.runtime.caching import cached_property


def test_a_value_is_computed_once_and_one_instance_never_waits_for_another():
    both_inside = threading.Barrier(2, timeout=30)

    class Meeting:
        @cached_property
        def place(self):
            return both_inside.wait()

    meetings = [Meeting(), Meeting()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda meeting: meeting.place, meetings))
    assert sorted(places) == [0, 1]
    assert [meeting.place for meeting in meetings] == places


def test_no_module_uses_the_locking_one():
    modules = Path(leafbound.__file__).parent.rglob("*.py")
    imports = [(path, line) for path in modules for line in path.read_text("utf-8").splitlines()]
    assert [
        path.name for path, line in imports if line.startswith("from functools") and "cached_property" in line
    ] == []
