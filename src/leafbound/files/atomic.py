"""Writing a file so that its destination holds either the old content or the whole new one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(destination: StrPath) -> Iterator[Path]:
    """Yield a temporary path that replaces `destination` once the block has succeeded.

    A link is followed, and a replaced file keeps its permissions. A device or a pipe has no
    content to protect and must not be replaced, so it is yielded itself.
    """
    given = Path(destination)
    if _is_stream(given):
        yield given
        return
    target, temporary = given.resolve(), _create_beside(given)
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def check_output(output: StrPath, *inputs: StrPath) -> None:
    """Refuse, before any long work, an output that is an input or that `atomic_path` could not write."""
    check_not_input(output, *inputs)
    if not _is_stream(Path(output)):
        _create_beside(Path(output)).unlink()


def check_not_input(output: StrPath, *inputs: StrPath) -> None:
    """Refuse an output that is one of the inputs under any name, or lies in an input folder."""
    target = Path(output).resolve()
    for source in map(Path, inputs):
        if source.is_dir() and target.is_relative_to(source.resolve()):
            raise ValueError(f"The output {output} is inside the input {source}. Write it somewhere else.")
        if source.is_file() and target.exists() and target.samefile(source):
            raise ValueError(f"The output {output} would overwrite the input {source}. Choose another name.")


def _is_stream(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _create_beside(given: Path) -> Path:
    """A new, empty file in the destination's folder."""
    target = given.resolve()
    if target.is_dir():
        raise ValueError(f"Cannot write {given}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {given}: the folder {target.parent} does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"Cannot write {given}: it is read-only. Choose another name.")
    temporary = target.with_name(f".{secrets.token_hex(8)}.partial{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(given)) from None
    return temporary
