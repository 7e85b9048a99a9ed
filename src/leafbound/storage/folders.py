"""A sharded model's folder: one ordinary model file for each shard, and a manifest that lists them.

A shard's file is named by a digest of its content. So a new model's files never replace an old one's, and
replacing the manifest, which is atomic, turns the folder from one whole model into the other.
"""

import hashlib
import json
import re
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from leafbound.archive.container import blaming, require
from leafbound.estimators.estimator import Estimator
from leafbound.files.atomic import StrPath, atomic_path
from leafbound.storage.estimators import read_file, write_file
from leafbound.storage.versions import STAMP, check_version

MANIFEST = "leafbound-shards.json"
_SHARD_NAME = re.compile(r"shard-[0-9a-f]{32}\.leafbound")
_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.partial\.\w+")
_REMEDY = "Copy the folder again from its source, or fit again."


class ShardFile(NamedTuple):
    name: str
    size: int  # in bytes


def write_shard(folder: Path, estimator: Estimator[Any], is_whole: bool = False) -> ShardFile:
    """Writing the same shard twice, as after a worker's death, leaves one file.

    One that `is_whole` answers for its own errors, and so keeps its outside view.
    """
    unnamed = folder / f".{secrets.token_hex(8)}.partial.leafbound"
    write_file(estimator, unnamed, is_shard=not is_whole)
    file = ShardFile(_name_for(unnamed), unnamed.stat().st_size)
    unnamed.replace(folder / file.name)
    return file


def read_shard(folder: Path, file: ShardFile) -> Any:
    return read_file(_verified(folder, file)).model_


def check_destination(path: StrPath) -> None:
    """Refuse a place that holds anything but a sharded model, or the remains of an interrupted save."""
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"Cannot write {path}: it is a file, and a sharded model is a folder. Choose another name.")
    if not folder.resolve().parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {folder.resolve().parent} does not exist.")
    names = [entry.name for entry in folder.glob("*")]
    if MANIFEST not in names and not all(_SHARD_NAME.fullmatch(n) or _PARTIAL_NAME.fullmatch(n) for n in names):
        raise ValueError(f"Cannot write {path}: it holds other files. Give a new or an empty folder.")


def write_folder(path: StrPath, source: Path, files: Sequence[ShardFile], record: dict[str, Any]) -> None:
    """Copy the shards from `source`, and list them with `record`. On failure, a model at `path` stays whole."""
    check_destination(path)
    content = STAMP | {"files": files, "model": record}
    manifest = json.dumps(content | {"checksum": _checksum(content)}, indent=1).encode()
    folder = Path(path)
    folder.mkdir(exist_ok=True)
    earlier = _shard_names(folder)
    try:
        for file in files:
            with atomic_path(folder / file.name) as temporary:
                shutil.copyfile(_verified(source, file), temporary)
        with atomic_path(folder / MANIFEST) as temporary:
            temporary.write_bytes(manifest)
    finally:
        # A signal may arrive just after the manifest is replaced, so the folder itself says which model stands.
        replaced = (folder / MANIFEST).is_file() and (folder / MANIFEST).read_bytes() == manifest
        _keep_only(folder, {file.name for file in files} if replaced else earlier)


def read_folder(path: StrPath) -> tuple[list[ShardFile], dict[str, Any]]:
    """The shards' files and the record. A shard's size is checked now, and its content whenever it is read."""
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        raise ValueError(f"{path} is not a sharded leafbound model: there is no {MANIFEST} in it.")
    with blaming(f"{folder / MANIFEST} is damaged"):
        content = json.loads((folder / MANIFEST).read_bytes())
    check_version(content, folder / MANIFEST)
    with blaming(f"{folder / MANIFEST} is damaged"):
        require(content.pop("checksum") == _checksum(content), "its checksum does not match")
        files, record = [ShardFile(*entry) for entry in content["files"]], content["model"]
        require(files and all(_SHARD_NAME.fullmatch(file.name) for file in files), "a shard has a wrong name")
        require(len({file.name for file in files}) == len(files), "a shard is listed twice")
    for file in files:
        _present(folder, file)
    return files, record


def _present(folder: Path, file: ShardFile) -> Path:
    path = folder / file.name
    if not path.is_file():
        raise ValueError(f"The shard {path} is missing, or this machine cannot see it. {_REMEDY}")
    if (size := path.stat().st_size) != file.size:
        raise ValueError(f"The shard {path} is damaged: it has {size:,} bytes, and should have {file.size}. {_REMEDY}")
    return path


def _verified(folder: Path, file: ShardFile) -> Path:
    path = _present(folder, file)
    if _name_for(path) != file.name:
        raise ValueError(f"The shard {path} is damaged: its content has changed since it was written. {_REMEDY}")
    return path


def _name_for(path: Path) -> str:
    with path.open("rb") as stream:
        return f"shard-{hashlib.file_digest(stream, 'sha256').hexdigest()[:32]}.leafbound"


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, allow_nan=False).encode()).hexdigest()


def _shard_names(folder: Path) -> set[str]:
    return {entry.name for entry in folder.iterdir() if _SHARD_NAME.fullmatch(entry.name)}


def _keep_only(folder: Path, names: set[str]) -> None:
    for name in _shard_names(folder) - names:
        (folder / name).unlink()
