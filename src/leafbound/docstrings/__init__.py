"""Completes the public docstrings when they are imported, so that each parameter's text is written once.

A parameter that a docstring does not describe itself comes from `parameters.py`. An example that uses a name from
`setups.py` gets the lines that define it, so every example runs as `help` shows it.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from textwrap import indent
from typing import Any, Self, TypeVar

from leafbound.docstrings.parameters import FITTED, ITS_AXES, ITSELF, PARAMETERS
from leafbound.docstrings.setups import SETUPS

Documented = TypeVar("Documented", bound=Callable[..., Any])

_HEADING = re.compile(r"^(\w+)\n-+\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\w[\w, ]*?)(?: : .*)?\n(?: .*(?:\n|$))*", re.MULTILINE)
_ORDER = ("Parameters", "Returns", "Attributes", "Examples")
_NAME = re.compile(r"(?<![\w.\"'])[A-Za-z]\w*(?![\w=])")


def documented(target: Documented) -> Documented:
    """Complete the docstring of a function, or those of a class and of its own public methods."""
    if not inspect.isclass(target):
        signature = inspect.signature(target)
        returned = ITS_AXES if "ax" in signature.parameters else ITSELF if signature.return_annotation is Self else ""
        _complete(target, list(signature.parameters.values()), Returns=returned)
        return target
    if "Examples" in (vars(target).get("__doc__") or ""):
        is_estimator = hasattr(target, "fit")
        is_called = is_estimator or "Parameters" in str(target.__doc__)  # A result is not made by the user.
        parameters = list(inspect.signature(target).parameters.values()) if is_called else []
        _complete(target, parameters, Attributes=FITTED * is_estimator)
    for name, member in vars(target).items():
        if inspect.isfunction(member) and name[0] != "_":
            documented(member)
    return target


def _complete(target: Any, parameters: list[inspect.Parameter], **shared: str) -> None:
    if not target.__doc__:  # Python was run with -OO.
        return
    summary, *rest = _HEADING.split(inspect.cleandoc(target.__doc__) + "\n")
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    sections |= {name: f"{sections.get(name, '').strip()}\n{text}" for name, text in shared.items()}
    own = {match[1].split(",")[0]: match for match in _ENTRY.finditer(sections.get("Parameters", ""))}
    described = {name for match in own.values() for name in match[1].split(", ")}
    sections["Parameters"] = "".join(
        own[each.name][0] if each.name in own else _entry(target.__name__, each)
        for each in parameters
        if each.name in own or each.name not in {"self", *described}
    )
    if example := sections.get("Examples"):
        sections["Examples"] = "".join(f">>> {line}\n" for line in _setup(example, set())) + example
    parts = (f"{name}\n{'-' * len(name)}\n{text}" for name in _ORDER if (text := sections.get(name, "").strip()))
    target.__doc__ = "\n\n".join([summary.strip(), *parts])


def _entry(owner: str, parameter: inspect.Parameter) -> str:
    """The most particular text there is: for this function, for a default of None, or for the name alone."""
    name, default = parameter.name, parameter.default
    kind, text = PARAMETERS.get(f"{owner}.{name}") or PARAMETERS.get(f"{name}={default}") or PARAMETERS[name]
    spelled = f'"{default}"' if isinstance(default, str) else default
    note = "" if default is parameter.empty else ", optional" if default is None else f", default {spelled}"
    return f"{name} : {kind}{note}\n{indent(inspect.cleandoc(text), '    ')}\n"


def _setup(code: str, defined: set[str]) -> Iterator[str]:
    """The lines that define what this code uses, each after those that it needs in turn."""
    statements = "\n".join(line for line in code.splitlines() if line.startswith((">>>", "...")))
    for name in _NAME.findall(statements):
        if name in SETUPS and name not in defined and not re.search(rf"^>>> {name} =", statements, re.MULTILINE):
            defined.add(name)
            yield from _setup(f">>> {SETUPS[name].partition(' = ')[2]}", defined)
            yield SETUPS[name]
