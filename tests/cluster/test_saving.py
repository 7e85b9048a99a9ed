import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from leafbound import Holder, Noise, load, save
from leafbound.cluster import ShardedForestRegressor
from leafbound.storage.folders import MANIFEST

pytest.importorskip("distributed")

TABLE = pd.DataFrame(np.random.default_rng(0).random((400, 4)), columns=["a", "b", "v", "y"])


@pytest.fixture(scope="module")
def forests(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table.parquet"
    TABLE.to_parquet(path)
    statements = [{}, {"smoothness": Holder({"a": 1, "b": 0.5}), "noise": Noise(0.5)}]
    return [ShardedForestRegressor(10, n_shards=3, random_state=0, **s).fit(path, "y", weights="v") for s in statements]


@pytest.fixture
def folder(forests, tmp_path):
    save(forests[0], tmp_path / "model")
    return tmp_path / "model"


def assert_holds(folder, forest):
    loaded = load(folder)
    pd.testing.assert_frame_equal(
        loaded.predict_table(TABLE).to_frame(), forest.predict_table(TABLE).to_frame(), check_exact=True
    )
    assert loaded.get_params() == forest.get_params()
    assert len(list(folder.iterdir())) == len(forest.model_.every_file) + 1


def test_saving_again_replaces_the_model(forests, folder):
    assert_holds(folder, forests[0])
    save(forests[1], folder)
    save(load(folder), folder)
    assert_holds(folder, forests[1])


@pytest.mark.parametrize("stop", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_earlier_model_whole(forests, folder, monkeypatch, stop):
    copies = [shutil.copyfile]

    def copy_until_full(source, target):
        if not copies:
            raise stop("No space left on device")
        copies.pop()(source, target)

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(stop, match="No space"):
        save(forests[1], folder)
    assert_holds(folder, forests[0])


def test_a_save_that_is_stopped_at_its_very_end_leaves_the_new_model_whole(forests, folder, monkeypatch):
    def replace_and_stop(source, target):
        os.replace(source, target)  # noqa: PTH105
        if target.name == MANIFEST:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_and_stop)
    with pytest.raises(KeyboardInterrupt):
        save(forests[1], folder)
    assert_holds(folder, forests[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")
def test_an_unsaved_model_outlives_a_forked_child_but_not_its_own_process(run_python, tmp_path):
    TABLE.to_parquet(tmp_path / "table.parquet")
    run_python("""
        import os, sys
        import pyarrow
        from leafbound.cluster import ShardedForestRegressor

        forest = ShardedForestRegressor(2, n_shards=2).fit("table.parquet", "y", features=["a"], workspace=".")
        if not os.fork():
            sys.exit()
        os.wait()
        forest.predict(pyarrow.table({"a": [0.5]}))
    """)
    assert [path.name for path in tmp_path.iterdir()] == ["table.parquet"]


def test_other_files_are_never_replaced(forests, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="holds other files"):
        save(forests[0], tmp_path)
    with pytest.raises(ValueError, match="it is a file"):
        save(forests[0], tmp_path / "notes.txt")
    with pytest.raises(ValueError, match="not a sharded leafbound model"):
        load(tmp_path)


def test_a_damaged_shard_is_named(folder):
    shard = next(folder.glob("shard-*"))
    content = shard.read_bytes()
    shard.write_bytes(content[::-1])
    with pytest.raises(ValueError, match=f"{shard.name} is damaged: its content"):
        load(folder).predict(TABLE)
    shard.write_bytes(content[:-1])
    with pytest.raises(ValueError, match=f"{shard.name} is damaged: it has"):
        load(folder)
    shard.unlink()
    with pytest.raises(ValueError, match=f"{shard.name} is missing"):
        load(folder)


def test_a_damaged_or_later_manifest_is_refused(folder):
    manifest = json.loads(text := (folder / MANIFEST).read_text())
    for content, message in [
        (text[:100], "is damaged"),
        ("[]", "is damaged"),
        (json.dumps(manifest | {"files": manifest["files"][1:]}), "checksum"),
        (json.dumps(manifest | {"version": manifest["version"] + 1}), "Upgrade"),
    ]:
        (folder / MANIFEST).write_text(content)
        with pytest.raises(ValueError, match=message):
            load(folder)


def test_a_saved_model_answers_without_dask(forests, folder, run_python):
    done = run_python("""
        import sys
        sys.modules["dask"] = sys.modules["distributed"] = None
        import pyarrow
        from leafbound import load
        print(load("model").predict(pyarrow.table({"a": [0.5], "b": [0.5]}))[0])
    """)
    assert float(done.stdout) == forests[0].predict(pd.DataFrame({"a": [0.5], "b": [0.5]}))[0]
