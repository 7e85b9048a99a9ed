import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest

from leafbound.theory.statements import Holder, Noise


@pytest.mark.parametrize(
    "statement",
    [Holder(2), Holder(np.array([1, 0]), [1, 0.5]), Holder({"a": np.float32(1)}, 0.5), Noise(1, "gaussian")],
)
def test_statements_are_values(statement):
    for copy in (
        pickle.loads(pickle.dumps(statement)),
        type(statement).from_json(json.loads(json.dumps(vars(statement)))),
    ):
        assert copy == statement != Holder(7)
        assert hash(copy) == hash(statement)
    with pytest.raises(FrozenInstanceError):
        setattr(statement, next(iter(vars(statement))), 3)


def test_a_statement_keeps_its_own_copy():
    constants = {"a": 1}
    holder = Holder(constants)
    constants["a"] = 2
    assert holder == Holder({"a": 1})


@pytest.mark.parametrize(
    ("holder", "constants", "exponents", "euclidean"),
    [
        (Holder(2, 0.5), [2, 2], [0.5, 0.5], True),
        (Holder([2, 0]), [2, 0], [1, 1], False),
        (Holder({"b": 1, "a": 3}, {"b": 1, "a": 0.5}), [3, 1], [0.5, 1], False),
        (Holder(pd.Series({"b": 1, "a": 3})), [3, 1], [1, 1], False),
    ],
)
def test_resolve_and_scale(holder, constants, exponents, euclidean):
    for factor in 1, 3:
        modulus = holder.scaled(factor).resolve(["a", "b"])
        assert modulus.constants.tolist() == [factor * constant for constant in constants]
        assert (modulus.exponents.tolist(), modulus.euclidean) == (exponents, euclidean)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Holder(1, 2), "state beta=1"),
        (lambda: Holder(1, 0), "beta must be above 0"),
        (lambda: Holder(-1), "up or down"),
        (lambda: Holder({"a": np.nan}), r"L\['a'\] must be a finite"),
        (lambda: Holder("2"), "L must be a number"),
        (lambda: Holder([]), "L is empty"),
        (lambda: Holder(1, {"a": 1}), "'a'.*one L for each"),
        (lambda: Holder([1]).resolve(["a", "b"]), "'a', 'b'"),
        (lambda: Holder({"a": 1}).resolve(["a", "b"]), "leaves out 'b'"),
        (lambda: Holder({"a": 1, "c": 1}).resolve(["a"]), "names 'c'"),
        (lambda: Holder.from_json({"L": 1, "betta": 1}), "'L', 'beta'"),
        (lambda: Noise.from_json({}), "'max_sd'"),
        (lambda: Noise(-1), "max_sd"),
        (lambda: Noise(1, "normal"), "'gaussian'"),
    ],
)
def test_errors_say_what_to_state(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()


def test_sentences():
    assert str(Holder(2, 0.5)).endswith("at most 2 times their Euclidean distance to the power 0.5.")
    assert str(Holder({"a\n": 2}, [0.5])).endswith("where L = (2 for 'a\\n') and beta = (0.5).")
    assert str(Noise(1.5, "gaussian")) == "The noise is Gaussian with standard deviation at most 1.5."
