"""Every public name is in the reference, and has a full docstring whose example runs."""

import doctest
import inspect
import pkgutil
import re
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import leafbound

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
LISTED = [name for page in sorted(REFERENCE.glob("*.rst")) for name in re.findall(r"~(\S+)", page.read_text("utf-8"))]


def own_methods(cls):
    """Scikit-learn's methods, and the routing ones that it generates, have its docstrings."""
    methods = inspect.getmembers(cls, inspect.isfunction)
    return [each for name, each in methods if name[0] != "_" and each.__module__.startswith("leafbound")]


def documented_objects():
    listed = [pkgutil.resolve_name(name) for name in LISTED]
    methods = [method for each in listed if inspect.isclass(each) for method in own_methods(each)]
    # An override without a docstring shows that of the method which it overrides.
    return list({inspect.getdoc(each): each for each in reversed([*listed, *methods])}.values())


def section(text, name):
    found = re.search(rf"^{name}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


each_object = pytest.mark.parametrize("target", documented_objects(), ids=lambda each: each.__qualname__)


def test_the_reference_lists_every_public_name():
    names = []
    for name in leafbound.__all__:
        value = getattr(leafbound, name)
        names += [getattr(value, each) for each in value.__all__] if inspect.ismodule(value) else [value]
    listed = [pkgutil.resolve_name(name) for name in LISTED]
    assert [each for each in names if callable(each) and each not in listed] == []


@each_object
def test_a_docstring_gives_every_parameter_and_the_result(target):
    text, signature = inspect.getdoc(target), inspect.signature(target)
    entries = re.findall(r"^(\w[\w, ]*) : .+\n    \S", section(text, "Parameters"), re.MULTILINE)
    is_result = inspect.isclass(target) and not entries and not hasattr(target, "fit")
    if is_result:
        assert section(text, "Attributes")
    else:
        assert {name for entry in entries for name in entry.split(", ")} == set(signature.parameters) - {"self"}
    if not inspect.isclass(target):
        assert bool(section(text, "Returns")) == (signature.return_annotation is not None)


@each_object
def test_its_example_runs_as_help_shows_it(target, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(target), {}, target.__qualname__, None, None)
    result = doctest.DocTestRunner().run(example)
    plt.close("all")
    assert result.attempted > 0
    assert result.failed == 0
