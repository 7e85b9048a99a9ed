"""One self-contained HTML page about a fitted model."""

from typing import Any

from leafbound import __version__
from leafbound.docstrings import documented
from leafbound.estimators.causal import CausalForest
from leafbound.files.atomic import StrPath, atomic_path
from leafbound.plots.canvas import shorten
from leafbound.report.effects import effects_page
from leafbound.report.images import ACCENT
from leafbound.report.layout import Page
from leafbound.report.sections import sections
from leafbound.report.subject import Subject
from leafbound.report.verdict import particulars, verdict


@documented
def write_report(
    model: Any,
    path: StrPath,
    title: str | None = None,
    *,
    test: Any = None,
    show_rows: bool = False,
    cost: Any = 0.0,
    lower_is_better: bool = False,
) -> None:
    """Write the verdict on a fitted model, and the figures behind it, as a page that needs no other file.

    Parameters
    ----------
    title : str, optional
        The page's heading. By default it names the target, if the model knows it.
    test : (X, y), optional
        Rows that the model has not seen, on which the page also judges it. A third entry, a dict, may hold their
        other arguments to `evaluate`, such as `sample_weight` or `treatment`.
    show_rows : bool, default False
        Whether to list the least sure training rows, and to name levels that few rows have.

    Examples
    --------
    >>> leafbound.write_report(forest, "report.html", test=(X_new, y_new))
    >>> Path("report.html").exists()
    True
    """
    is_causal = isinstance(model, CausalForest)
    if not is_causal and (cost or lower_is_better):
        raise ValueError("A cost, and which way is better, are for a model of a treatment's effect. Leave them out.")
    subject = None if is_causal else Subject(model, test=test, show_rows=show_rows)
    with atomic_path(path) as temporary, model._threads():
        page = _prediction_page(subject) if subject else effects_page(model, test, cost, lower_is_better)
        temporary.write_text(_as_html(page._replace(title=title or page.title)), encoding="utf-8", errors="replace")


def _prediction_page(subject: Subject) -> Page:
    target, about = subject.metadata.get("target"), particulars(subject.estimator, subject.sample, subject.metadata)
    title = f"Predicting {shorten(target, 80)}" if target else "Model report"
    return Page(title, about, subject.basis, verdict(subject), sections(subject))


def _as_html(page: Page) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("leafbound.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(**page._asdict(), accent=ACCENT, version=__version__)
