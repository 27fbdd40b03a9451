"""Keep compiled kernels on disk.

Numba's own cache takes no lock and checks nothing that it loads. So it only ever sees a scratch
folder of this process. Between processes, that folder is kept as a zip file: its checksums reveal
damage, and it is replaced whole.
"""

import hashlib
import os
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numba
import platformdirs

from orthoecho.core.files import atomic_write
from orthoecho.core.sources import source_digest

type Dispatcher = Any  # Numba's compiled function.
type Signature = tuple[object, ...]  # Numba's types of the arguments.

_setting_folder = threading.Lock()


def compiled(
    function: Callable[..., object], signature: Signature, **options: object
) -> Dispatcher:
    """Load or compile one version of a function. Any trouble with the disk means compiling."""
    name = f"{function.__name__}-{hashlib.sha256(str(signature).encode()).hexdigest()[:16]}.zip"
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("orthoecho")
    # Numba misses edits to a callee's file, so the folder is named after all the kernels' sources.
    entry = Path(root, "kernels", source_digest(b"orthoecho.core.compiled"), name)
    with suppress(OSError), TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = _unpacked(entry, Path(scratch))
        with _setting_folder:
            usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
            try:
                dispatcher = numba.njit(cache=True, **options)(function)
            finally:
                numba.config.CACHE_DIR = usual
        dispatcher.compile(signature)
        if dispatcher.stats.cache_misses:
            _pack(folder, entry)
        return dispatcher
    return numba.njit(signature, **options)(function)


def _unpacked(entry: Path, scratch: Path) -> Path:
    """A folder that holds all of the entry, or nothing."""
    try:
        with zipfile.ZipFile(entry) as archive:
            archive.extractall(scratch / "whole")
    except Exception:  # Damage can surface as almost any error in the parser.
        return scratch / "empty"
    return scratch / "whole"


def _pack(folder: Path, entry: Path) -> None:
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(entry) as file, zipfile.ZipFile(file, "w") as archive:
            for path in folder.rglob("*.nb?"):
                archive.writestr(path.relative_to(folder).as_posix(), path.read_bytes())
