"""Attributes that are computed on first use."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")
Owner = TypeVar("Owner", bound="Recomputes")


class cached_property(functools.cached_property[Value]):
    """The standard one, without the lock that Python 3.11 shares among all the instances of a class.

    Under that lock one model waits for another, and a child forked while it is held waits for ever. Without
    it two threads may both compute a value, and they get the same answer.
    """

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


class Recomputes:
    """A pickle of this leaves out its cached properties and methods."""

    @cached_property
    def _answers(self) -> dict[Any, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        kind = type(self)
        return {
            name: value for name, value in vars(self).items() if not isinstance(getattr(kind, name, 0), cached_property)
        }


def cached_method(method: Callable[[Owner, int], Value]) -> Callable[[Owner, int], Value]:
    """Unlike `functools.cache`, this keeps the answers in their owner, and so does not keep it alive."""

    @functools.wraps(method)
    def answer(owner: Owner, number: int) -> Value:
        if (key := (method.__name__, number)) not in owner._answers:
            owner._answers[key] = method(owner, number)
        return owner._answers[key]

    return answer
