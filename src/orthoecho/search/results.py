"""Finished points of sweeps, kept in SQLite under a digest of all that they depend on."""

import hashlib
import sqlite3
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Generic

import numpy as np
import pandas as pd

from orthoecho.core.files import PathLike
from orthoecho.core.functions import code_digest, function_digest, plain_function
from orthoecho.core.sources import source_digest
from orthoecho.stages.user_nodes import UserNode
from orthoecho.store.values import HasParameters

# A score, or the reason why there is none.
type Outcome = tuple[float | None, str | None]
type _Row = tuple[bytes, float | None, str | None]

VERSION = 1
_LIBRARIES = "numpy", "scipy", "numba", "sklearn"
_APPLICATION = 0x6F457377
_MOST_VARIABLES = 900
# A commit waits for the disk, and holds up other sweeps that share the store.
_SECONDS_BETWEEN_COMMITS = 0.25


def _describe(value: object) -> object:
    """Plain values that differ whenever two settings or data sets do."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | bytes | float | int | None):
        return value
    # Most values are a point's settings, and the tests below are slow.
    is_plain = type(value) in (dict, tuple)
    if not (is_plain or isinstance(value, type)) and isinstance(value, HasParameters):
        return _origin(type(value)), _describe(value.get_params(deep=False))
    if not is_plain and is_dataclass(value):
        return type(value).__name__, [_describe(getattr(value, f.name)) for f in fields(value)]
    if isinstance(value, dict):
        return sorted((str(key), _describe(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [*map(_describe, value)]
    if isinstance(value, pd.Series | pd.DataFrame):
        return _describe(pd.util.hash_pandas_object(value).to_numpy()), str(value.dtypes)
    if isinstance(value, np.ndarray):
        data = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        return value.shape, value.dtype.str, hashlib.sha256(data).hexdigest()
    if isinstance(value, np.random.RandomState | np.random.Generator):
        raise ValueError("A sweep needs whole numbers as seeds, so that its results can be kept.")
    return _node(value) if callable(value) else value


def _origin(kind: type) -> object:
    """What a class computes with: the version of each ancestor's library, or else its code."""
    found: list[object] = [kind.__module__, kind.__name__]
    for ancestor in kind.__mro__[:-1]:
        package = sys.modules.get(ancestor.__module__.partition(".")[0])
        methods = filter(None, map(plain_function, vars(ancestor).values()))
        version = vars(package).get("__version__") if package else None
        found.append(version or ancestor is Generic or [*map(code_digest, methods)])
    return found


def _node(function: Callable[..., Any]) -> object:
    """A function's code and, if it can be a node, the values that it compiles to."""
    with suppress(ValueError):
        return function_digest(function), _describe(UserNode.of(function).values)
    return function_digest(function)


def libraries() -> list[str]:
    """The name and version of each library that computes scores."""
    return [f"{name} {import_module(name).__version__}" for name in _LIBRARIES]


def computation() -> object:
    """What turns settings into scores: this package's very code, and its libraries' versions."""
    return source_digest(), libraries()


def digest(*values: object) -> bytes:
    """A key for some settings and data."""
    return hashlib.sha256(repr(_describe(values)).encode()).digest()[:20]


class Results:
    """Outcomes by key. A thread commits those that are added, so no work waits for the disk."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._unsaved: deque[_Row] = deque()
        self._is_closing = threading.Event()
        self._error: Exception | None = None
        self._saver = threading.Thread(target=self._keep_saving, daemon=True)
        self._saver.start()

    def find(self, keys: Sequence[bytes]) -> dict[bytes, Outcome]:
        """The outcomes that are stored."""
        found: dict[bytes, Outcome] = {}
        if self._path is None:
            return found
        with _connected(self._path) as connection:
            for start in range(0, len(keys), _MOST_VARIABLES):
                part = keys[start : start + _MOST_VARIABLES]
                slots = ",".join("?" * len(part))
                query = f"SELECT key, score, reason FROM points WHERE key IN ({slots})"
                for key, score, reason in connection.execute(query, part):
                    found[key] = score, reason
        return found

    def add(self, keys: Sequence[bytes], outcomes: Sequence[Outcome]) -> None:
        """Keep a batch, from any thread."""
        if self._error:
            raise self._error
        self._unsaved.extend([(key, *outcome) for key, outcome in zip(keys, outcomes, strict=True)])

    def close(self) -> None:
        """Commit the rest."""
        self._is_closing.set()
        self._saver.join()
        if self._error:
            raise self._error

    def _keep_saving(self) -> None:
        try:
            while not self._is_closing.wait(_SECONDS_BETWEEN_COMMITS):
                self._save()
            self._save()
        except Exception as error:
            self._error = error

    def _save(self) -> None:
        rows = [self._unsaved.popleft() for _ in range(len(self._unsaved))]
        if self._path is None or not rows:
            return
        try:
            _insert(self._path, rows)
        except ValueError:
            if self._path.exists():
                raise
            _insert(self._path, rows)  # It was deleted in the midst of the commit.


def _insert(path: Path, rows: list[_Row]) -> None:
    # Many rows a statement, since each statement waits its turn for the GIL.
    step = _MOST_VARIABLES // 3
    with _connected(path) as connection, connection:
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            slots = ",".join(["(?,?,?)"] * len(part))
            cells = [cell for row in part for cell in row]
            connection.execute(f"INSERT OR REPLACE INTO points VALUES {slots}", cells)


def open_results(path: PathLike | None) -> closing[Results]:
    """Open or create a store, for a ``with`` block. None keeps nothing."""
    if path is None:
        return closing(Results(None))
    with _connected(Path(path)) as connection:
        _drop_log(connection)
    return closing(Results(Path(path).absolute()))


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    """Each use connects anew, so that a store which is deleted midway is simply made again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            _prepare(connection)
            yield connection
    except sqlite3.DatabaseError as error:
        message = f"{path} cannot hold a sweep's results ({error}): name another store."
        raise ValueError(message) from error


def _prepare(connection: sqlite3.Connection) -> None:
    with connection:
        # One transaction, or another process could create the store between two of the reads.
        connection.execute("BEGIN")
        application, version, pages = (
            connection.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "page_count")
        )
    if pages and application != _APPLICATION:
        raise sqlite3.DatabaseError("it belongs to another program")
    if version > VERSION:
        raise sqlite3.DatabaseError("a newer release of orthoecho wrote it")
    if not pages:
        connection.executescript(f"""
            BEGIN IMMEDIATE;
            PRAGMA application_id = {_APPLICATION};
            PRAGMA user_version = {VERSION};
            CREATE TABLE IF NOT EXISTS points
                (key BLOB PRIMARY KEY, score REAL, reason TEXT) WITHOUT ROWID;
            COMMIT;
        """)


def _drop_log(connection: sqlite3.Connection) -> None:
    """Fold in an older store's write-ahead log, which network file systems do not support.

    If another process has the store open, that is left to the next sweep.
    """
    try:
        connection.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
