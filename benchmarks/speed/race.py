"""Running one job in several libraries, and setting each result beside leafbound's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from benchmarks.cases import Cases, among
from benchmarks.markdown import Row

Figures = dict[str, float]


@dataclass(frozen=True)
class Race:
    libraries: list[str] | None  # None runs them all.
    cases: list[str] | None  # Likewise.
    scale: float

    def rows(self, full_size: int) -> int:
        return max(round(full_size * self.scale), min(full_size, 500))

    def chosen(self, cases: Cases) -> Cases:
        """The chosen cases, at this race's scale."""
        return {
            name: replace(case, rows=self.rows(case.rows), queries=self.rows(case.queries))
            for name, case in among(cases, self.cases).items()
        }

    def run(self, libraries: Iterable[str], measure: Callable[[str], Figures], *ratios: str) -> list[Row]:
        """One row a library. The figures named in `ratios` are also given as multiples of leafbound's."""
        rows: dict[str, dict[str, object]] = {}
        ours: Figures = {}
        for library in libraries:
            if self.libraries and library not in self.libraries:
                continue
            try:
                figures = measure(library)
            except ModuleNotFoundError as error:
                rows[library] = {"Note": f"skipped: {error.name} is not installed"}
                continue
            if library == "leafbound":
                ours = figures
            multiples = {f"{name}, × leafbound": figures[name] / ours[name] for name in ratios if name in ours}
            rows[library] = {**figures, **multiples}
        return [{"Library": library, **row} for library, row in rows.items()]
