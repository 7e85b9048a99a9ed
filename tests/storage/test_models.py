import copy
import dataclasses
import datetime as dt
import json
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from storage.saved_cases import CASES, FIXTURES, fitted, predictions, queries, table, training

import leafbound as lb
from leafbound.archive.container import HEADER, Reader, Writer
from leafbound.effects.comparison import EFFECT_PARTS
from leafbound.estimands.estimand import Estimand
from leafbound.features.schema import Feature, Schema
from leafbound.features.timeline import Timeline
from leafbound.learners.blend import PARTS, Blend
from leafbound.learners.boosted.coding import Bins
from leafbound.learners.boosted.levels import Levels
from leafbound.learners.boosted.model import BoostedTrees
from leafbound.learners.boosted.oblivious import Trees
from leafbound.learners.forest import Growth
from leafbound.learners.part import Part
from leafbound.learners.smooth.model import SmoothFit
from leafbound.learners.smooth.surface import Surface
from leafbound.learners.tuning.curve import RiskCurve
from leafbound.learners.tuning.settings import Settings
from leafbound.model import Model, OutsideView, add_trees
from leafbound.storage.estimators import ESTIMATORS
from leafbound.storage.values import RECORDS, decode_value, encode_value
from leafbound.storage.versions import VERSION
from leafbound.trees.forest import Forest
from leafbound.trees.grower import Plan
from leafbound.trees.sample import Sample
from leafbound.uncertainty.forward import Forward
from leafbound.uncertainty.response import Recalibration
from leafbound.uncertainty.risk import Fall
from leafbound.uncertainty.wild import Tamed

pytestmark = [pytest.mark.once, pytest.mark.filterwarnings("ignore")]

# What the format stores or rebuilds. To add a field, first teach it to leafbound.storage under a new VERSION.
TAUGHT = {
    Model: "schema settings seed blend outside timeline recalibration",
    Settings: "n_estimators min_samples_leaf max_samples max_features partition max_diameter smoothness noise domain "
    "link",
    Blend: "plain shares kinds link",
    OutsideView: "best fall forward tamed",
    Forward: "mse stand_ins recent drift growth horizon",
    Timeline: "times column",
    Tamed: "rows blend forward",
    Recalibration: "scores weight y_range discrete",
    Fall: "size std_error",
    Plan: "occupancy share feature_share honesty standardise held_out partition cell_sides shift max_diameter "
    "domain modulus",
    Sample: "X y weight unit_bounds origin weightless level_counts has_repeats",
    Forest: "splits split_bounds members member_bounds positions drawn structure_half",
    Growth: "forest plan curve",
    BoostedTrees: "link start scale fold_bounds bins levels trees",
    Bins: "feature stand_in edges edge_bounds",
    Levels: "feature slot_bounds tables",
    Trees: "depths columns cuts steps masses",
    SmoothFit: "link surfaces limits metric_deviation out_of_bag",
    Surface: "features bounds knots intercept additive coordinates landmarks alpha",
    RiskCurve: "leaf_size mse std_error",
    Schema: "features named response calendar",
    Feature: "name kind levels origin duration ordered unit scale",
} | {kind: " ".join(arguments) for kind, arguments in RECORDS.values()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.leafbound"


def reloaded(model, path):
    lb.save(model, path)
    return lb.load(path)


def field_names(kind):
    return list(getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)])


def assert_same(a, b):
    if isinstance(a, Model) and a.outside.fall:
        b.complete_outside()
    if isinstance(a, type):
        assert a is b
    elif dataclasses.is_dataclass(a):
        assert type(a) is type(b)
        for name in field_names(a):
            assert_same(getattr(a, name), getattr(b, name))
    elif isinstance(a, Part | Estimand):
        assert type(a) is type(b)
        assert_same(a.__getstate__(), b.__getstate__())
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()))
    elif isinstance(a, tuple | list):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif sparse.issparse(a):
        assert_same(a.toarray(), b.toarray())
    else:
        np.testing.assert_array_equal(a, b, strict=isinstance(a, np.ndarray))


def answers(model):
    X = queries().set_axis(model.feature_names_in_, axis=1)
    found = [model.predict(X), model.predict_interval(X), model.localize(X), model.weights(X), model.leaves(X)]
    found += [model.oob_prediction_, model.feature_importances_, model.contributions(X), model.predict_interval()]
    return found + ([model.predict_quantiles(X)] if hasattr(model, "predict_quantiles") else [])


def test_the_format_knows_every_field():
    assert {kind: field_names(kind) for kind in TAUGHT} == {kind: names.split() for kind, names in TAUGHT.items()}


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_the_saved_one(name, path):
    model = fitted(name)
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert loaded.get_params() == model.get_params()
    assert_same(model.model_, loaded.model_)
    assert_same(answers(model), answers(loaded))
    assert str(loaded.diagnose()) == str(model.diagnose())
    grown = [
        each.set_params(warm_start=True, n_estimators=11).fit(**training(name)) for each in (copy.copy(model), loaded)
    ]
    assert_same(grown[0].model_, grown[1].model_)


@pytest.mark.parametrize("partition", ["cart", "median", lb.Grid(7), lb.Mondrian(9.0)])
def test_leaves_are_refilled_on_awkward_columns(partition, path):
    values = np.array([np.nan, -1e300, -0.0, 0.0, 5e-324, 1e-323, 1.0, np.nextafter(1, 2), 1e300])
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = pd.DataFrame({k: random.choice(random.choice(values, 4), 60) for k in "abc"})
        X["level"], X["empty"] = random.integers(1 + 2 * seed, size=60).astype(str), np.nan
        model = lb.HonestForestRegressor(4, min_samples_leaf=1, partition=partition, random_state=seed)
        model.set_params(max_diameter=0.5 if seed % 2 else None).fit(X, random.normal(size=60))
        assert_same(model.model_, reloaded(model, path).model_)


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("*/*.leafbound")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_files_of_every_version_open(saved):
    model = lb.load(saved)
    with np.load(saved.with_suffix(".npz")) as expected:
        for name, found in predictions(model).items():
            np.testing.assert_allclose(found, expected[name], rtol=1e-9, atol=1e-12)
    assert model.n_estimators == 8
    assert model.basis_ == ("certified" if "certified" in saved.stem else "estimated")
    assert np.isfinite(model.predict_interval()).all()
    assert model.set_params(warm_start=True, n_estimators=9).fit(**training(saved.stem)).apply(queries()).shape == (
        12,
        9,
    )


@pytest.mark.parametrize("saved", sorted(FIXTURES.glob("*/sharded*/")), ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_folders_of_every_version_open(saved):
    table = lb.load(saved).predict_table(queries())
    with np.load(saved.with_suffix(".npz")) as expected:
        np.testing.assert_allclose(table.prediction, expected["prediction"], rtol=1e-9)
    assert (table.mean_lower < table.mean_upper).all()


def test_the_fixtures_hold_every_kind_of_part():
    models = [lb.load(saved).model_ for saved in FIXTURES.glob("*/*.leafbound")]
    models += [each.model for each in lb.load(FIXTURES / "v2" / "effects" / "arms.leafbound").model_.comparisons]
    assert {type(part) for model in models for part in model.blend.shares} == {*PARTS, *EFFECT_PARTS}


def test_first_version_chains_can_be_saved_again(path):
    model = lb.load(FIXTURES / "v1" / "boosted.leafbound")
    assert model.blend_["boosted"] > 0
    assert_same(answers(model), answers(reloaded(model, path)))


def test_a_first_version_file_is_certified_by_what_its_fit_was_told(path):
    header, arrays = unpacked("certified_grid", version=1)
    header["parameters"] |= {"smoothness": {"holder": [0.001, 1]}, "partition": "cart", "min_samples_leaf": -1}
    repack(path, header, arrays)
    changed = lb.load(path)
    assert_same(changed.predict_interval(), lb.load(FIXTURES / "v1" / "certified_grid.leafbound").predict_interval())
    with pytest.raises(ValueError, match="partition has changed"):
        changed.set_params(warm_start=True, min_samples_leaf=1).fit(**training("certified_grid"))


def test_this_version_has_fixtures_with_every_parameter():
    written = {}
    for saved in filter(Path.is_file, (FIXTURES / f"v{VERSION}").rglob("*.leafbound")):
        with ZipFile(saved) as archive:
            header = json.loads(archive.read(HEADER))
        written[header["estimator"]] = set(header["parameters"])
    assert written == {name: set(estimator().get_params()) for name, estimator in ESTIMATORS.items()}


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 2**70, -np.inf, "é\ud800", b"\xff", Decimal("1.10"), [1, (2, {3: "x", "dict": None})]),
        *(np.float32(0.1), np.uint64(2**63), np.True_, np.str_("a"), np.array([[0.5, np.inf]]), np.timedelta64(3, "h")),
        *(dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3, tzinfo=dt.UTC), dt.timedelta(1, 2, 3)),
        *(np.array(["2020-01-02", "NaT"], "M8[ns]"), lb.Holder([1, 2], [1, 0.5]), lb.Mondrian(), lb.Noise(1)),
    ],
    ids=ascii,
)
def test_a_value_survives_json(value):
    assert repr(decode_value(json.loads(json.dumps(encode_value(value), allow_nan=False)))) == repr(value)


def test_pandas_values_survive():
    for time in (pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timestamp(0, tz="Asia/Tokyo"), pd.Timedelta(1)):
        assert decode_value(encode_value(time)) == time
    assert pd.isna(decode_value(encode_value(pd.NaT)))
    assert decode_value(encode_value(pd.Series({"a": 1.0}))) == {"a": 1.0}


@pytest.mark.parametrize(
    "labels",
    [
        *([False, True], [-1.0, 2.0], ["a", "é"], [b"a", b"b"], [2**70, 1], [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
        *(np.array([1, 2], np.uint8), np.array(["2020-01-01", "2021-01-01"], "M8[ns]"), np.array(["a", "b"], object)),
    ],
    ids=ascii,
)
def test_class_labels_keep_their_type(labels, path):
    X = table(40)
    model = lb.HonestForestClassifier(2, min_samples_leaf=2).fit(X, np.asarray(labels)[X.flag.to_numpy(int)])
    assert_same(model.predict(X), reloaded(model, path).predict(X))


def test_a_generator_becomes_the_seed_that_was_used(path):
    model = lb.HonestForestRegressor(4, random_state=np.random.default_rng(0)).fit(**training("regressor"))
    assert_same(model.model_, reloaded(model, path).fit(**training("regressor")).model_)


def test_metadata_is_kept_and_must_be_json(path):
    model = copy.copy(fitted("regressor"))
    model.metadata_ = {"target": "strength", "dropped": ["id"]}
    assert reloaded(model, path).metadata_ == model.metadata_
    model.metadata_ = {"when": dt.date.today()}
    with pytest.raises(TypeError, match="metadata_"):
        lb.save(model, path)


def test_only_a_fitted_estimator_is_saved(path):
    with pytest.raises(NotFittedError):
        lb.save(lb.HonestForestRegressor(), path)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        lb.save(path, fitted("regressor"))


def test_a_full_disk_leaves_the_old_file(path, monkeypatch):
    lb.save(fitted("regressor"), path)
    before = path.read_bytes()

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Writer, "finish", full)
    with pytest.raises(OSError, match="No space"):
        lb.save(fitted("classifier"), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def unpacked(name, version=VERSION):
    saved = FIXTURES / f"v{version}" / f"{name}.leafbound"
    with ZipFile(saved) as archive:
        file = Reader(archive, saved.stat().st_size)
        return file.header, {name: file.integers(name) for name in file.header["arrays"]}


def repack(path, header, arrays):
    with ZipFile(path, "w") as archive:
        file = Writer(archive)
        for name, words in arrays.items():
            file.integers(name, words)
        file.finish(header)


@pytest.mark.parametrize("name", ["weighted_groups", "certified_cart", "median", "local_linear"])
def test_a_large_forest_lists_its_rows_leaves(name, path, monkeypatch):
    monkeypatch.setattr("leafbound.archive.forests._MOST_MEMBERS_TO_FIND", 0)
    monkeypatch.setattr("leafbound.trees.members.TREES_AT_A_TIME", 3)
    assert_same(fitted(name).model_, reloaded(fitted(name), path).model_)
    with ZipFile(path) as archive:
        file = Reader(archive, path.stat().st_size)
        header, arrays = file.header, {name: file.integers(name) for name in file.header["arrays"]}
    for leaf in (0, -1, 10**6):
        repack(path, header, arrays | {"forest/leaves3": np.full_like(arrays["forest/leaves3"], leaf)})
        with pytest.raises(ValueError, match="a leaf is empty"):
            lb.load(path)


def test_foreign_and_newer_files_are_named_as_such(path):
    for write in (lambda: path.write_bytes(b""), lambda: path.write_text("a,b\n"), lambda: ZipFile(path, "w").close()):
        write()
        with pytest.raises(ValueError, match="not a leafbound model file"):
            lb.load(path)
    repack(path, {"version": VERSION + 1}, {})
    with pytest.raises(ValueError, match="Upgrade leafbound"):
        lb.load(path)


@pytest.mark.parametrize(
    ("case", "array", "word", "fault"),
    [
        ("regressor", "forest/shapes", 3, "wrong shape"),
        ("regressor", "forest/shapes", 0, "wrong shape"),
        ("regressor", "forest/columns", 7, "columns is out of range"),
        ("regressor", "forest/cuts", 149, "past its column"),
        ("regressor", "forest/positions", 0, "order of the levels"),
        ("regressor", "forest/drawn", 0, "leaf is empty"),
        ("regressor", "forest/drawn", 255, "does not exist"),
        ("regressor", "sample/origin", 0, "one place"),
        ("regressor", "sample/unit_sizes", 2, "do not divide"),
        ("regressor", "sample/X/values", np.float64(5).view(np.int64), "code has no level"),
        ("regressor", "sample/y/values", -1, "response is out of range"),
        ("weighted_groups", "sample/weight/values", 0, "weight is out of range"),
        ("certified_grid", "plan/cell_sides/values", -1, "no size"),
        ("local_linear", "slopes/features", 3, "wrong feature"),
        ("boosted", "chain0/steps/values", -1, "chain's leaf"),
        ("boosted_rate", "chains/steps", 2**32 - 1, "chain's leaf"),
        ("boosted_rate", "chains/columns", 99, "columns is out of range"),
        ("boosted_rate", "chains/depths", 16, "depths is out of range"),
        ("boosted_rate", "chains/fold_sizes", 99, "folds do not divide"),
        ("boosted_rate", "chains/numbers", 9, "numbers is out of range"),
        ("boosted", "smooth0/0/features", 9, "features is out of range"),
        ("boosted", "smooth0/0/knots/values", 0, "knots do not rise"),
        ("boosted", "smooth0/out_of_bag/values", -1, "not finite"),
    ],
)
def test_each_invariant_is_checked(case, array, word, fault, path):
    header, arrays = unpacked(case, version=1 if array.startswith("chain0") else VERSION)
    arrays[array][:] = word
    repack(path, header, arrays)
    with pytest.raises(ValueError, match=f"damaged.*{fault}"):
        lb.load(path)


def test_a_declared_size_is_checked_before_it_is_allocated(path):
    header, arrays = unpacked("regressor")
    header["sample"]["rows"] = 99_000_000
    repack(path, header, arrays)
    with pytest.raises(ValueError, match="wrong length"):
        lb.load(path)


def opened(path):
    try:
        return lb.load(path)
    except ValueError as error:
        message = str(error)
    assert message.startswith(str(path))
    return None


def test_damaged_bytes_are_refused_or_harmless(path):
    original, random = reloaded(fitted("weighted_groups"), path), np.random.default_rng(0)
    whole = path.read_bytes()
    for size in range(0, len(whole), 97):
        path.write_bytes(whole[:size])
        assert opened(path) is None
    for place in random.integers(len(whole), size=400):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << int(random.integers(8))
        path.write_bytes(damaged)
        if model := opened(path):
            assert_same(original.model_, model.model_)


ODD_WORDS = [0, 1, -1, 2, 255, 2**31, 2**62, *np.array([0.5, -1, 7, 1e99, 1e308, np.inf, np.nan]).view(np.int64)]
ODD_VALUES = [None, True, False, 0, -1, 1, 3, 10**30, 0.5, 1e308, 1e-308, "", "grid", "single", [], [1], {}, {"a": 1}]


def mutate_array(arrays, random):
    name = random.choice([name for name, words in arrays.items() if len(words)])
    words = arrays[name] = arrays[name].copy()
    place, other = random.integers(len(words), size=2)
    match random.integers(5):
        case 0:
            words[place] = ODD_WORDS[random.integers(len(ODD_WORDS))]
        case 1:
            words[place] ^= 1 << int(random.integers(int(words.max()).bit_length() + 1) % 63)
        case 2:
            words[[place, other]] = words[[other, place]]
        case 3:
            words[place] += random.choice([-1, 1])
        case 4:
            arrays[name] = np.resize(words, place if other % 2 else len(words) + 1)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key]) if key != "arrays" else ()


def mutate_header(header, random):
    spots = list(places(header))
    holder, key = spots[random.integers(len(spots))]
    if random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = ODD_VALUES[random.integers(len(ODD_VALUES))]


@pytest.mark.parametrize(
    ("name", "trials"),
    [
        *((name, 60) for name in ("weighted_groups", "mondrian", "certified_cart", "certified_classifier")),
        *((name, 40) for name in ("boosted", "boosted_rate", "boosted_classifier")),
    ],
)
def test_whatever_loads_can_be_used(name, trials, path):
    (whole_header, whole_arrays), random, used = unpacked(name), np.random.default_rng(trials), 0
    for trial in range(trials):
        header, arrays = copy.deepcopy(whole_header), dict(whole_arrays)
        mutate_array(arrays, random) if trial % 2 else mutate_header(header, random)
        repack(path, header, arrays)
        if model := opened(path):
            # With another schema, the queries are no longer this model's. Its own rows still are.
            assert len(model.localize().prediction) == len(table())
            if header["schema"] == whole_header["schema"]:
                answers(model)
            assert (
                add_trees(model.model_, dataclasses.replace(model.model_.settings, n_estimators=9)).forest.tree_count
                == 9
            )
            used += 1
    assert used
