"""One self-contained HTML page about a fitted model."""

from typing import Any

from leafbound import __version__
from leafbound.files.atomic import StrPath, atomic_path
from leafbound.plots.canvas import shorten
from leafbound.report.images import ACCENT
from leafbound.report.sections import sections
from leafbound.report.subject import Subject
from leafbound.report.verdict import particulars, verdict


def write_report(
    model: Any, path: StrPath, title: str | None = None, *, test: Any = None, show_rows: bool = False
) -> None:
    """Write the verdict on a fitted model, and the figures behind it, as a page that needs no other file.

    Parameters
    ----------
    model : a fitted leafbound estimator
    path : str or path
        An existing file is replaced only once the new page is whole.
    title : str, optional
        The page's heading. By default it names the target, if the model knows it.
    test : (X, y), optional
        Rows that the model has not seen, on which the page also judges it. A third entry, a dict, may hold their
        `sample_weight` and `exposure`.
    show_rows : bool, default False
        Whether to list the least sure training rows, and to name levels that few rows have.
    """
    subject = Subject(model, test=test, show_rows=show_rows)
    with atomic_path(path) as temporary, subject.threads():
        temporary.write_text(_page(subject, title or _default_title(subject)), encoding="utf-8", errors="replace")


def _default_title(subject: Subject) -> str:
    target = subject.metadata.get("target")
    return f"Predicting {shorten(target, 80)}" if target else "Model report"


def _page(subject: Subject, title: str) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("leafbound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        title=title,
        particulars=particulars(subject),
        basis=subject.basis,
        verdict=verdict(subject),
        sections=sections(subject),
        accent=ACCENT,
        version=__version__,
    )
