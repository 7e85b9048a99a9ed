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
    if given.is_dir():
        raise ValueError(f"Cannot write {given}: it is a folder. Give a file name.")
    if given.exists() and not given.is_file():
        yield given
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {given}: the folder {target.parent} does not exist.")
    temporary = target.with_name(f".{secrets.token_hex(8)}.partial{target.suffix}")
    try:
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(given)) from None
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def check_not_input(output: StrPath, *inputs: StrPath) -> None:
    """Refuse an output that is one of the inputs under any name, or lies in an input folder."""
    target = Path(output).resolve()
    for source in map(Path, inputs):
        if source.is_dir() and target.is_relative_to(source.resolve()):
            raise ValueError(f"The output {output} is inside the input {source}. Write it somewhere else.")
        if source.is_file() and target.exists() and target.samefile(source):
            raise ValueError(f"The output {output} would overwrite the input {source}. Choose another name.")
