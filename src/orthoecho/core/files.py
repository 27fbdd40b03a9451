"""Write files so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

type PathLike = str | os.PathLike[str]


def check_destination(path: PathLike, *inputs: PathLike) -> None:
    """Refuse, before any work is done, a destination that cannot or must not be written."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder: give a file name.")
    if not target.absolute().parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist: create it first.")
    if any(_are_one(target, Path(read)) for read in inputs):
        raise ValueError(f"Writing to {target} would overwrite an input: choose another name.")


def _are_one(first: Path, second: Path) -> bool:
    """Whether two paths lead to the same file, or will once it is made."""
    if first.exists() and second.exists():
        return first.samefile(second)
    # Unlike Path.resolve, this bears a loop of links.
    first, second = Path(os.path.realpath(first)), Path(os.path.realpath(second))
    return first == second or (first.name == second.name and _are_one(first.parent, second.parent))


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a neighbouring file, which replaces ``path`` only once it is complete and on disk."""
    check_destination(path)
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe.
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
