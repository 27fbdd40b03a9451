"""Finished points of sweeps, kept in SQLite under a digest of all that they depend on."""

import hashlib
import inspect
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from orthoecho.core.files import PathLike
from orthoecho.store.codec import fingerprint

# A score, or the reason why there is none.
Outcome: TypeAlias = tuple[float | None, str | None]

VERSION = 1
# Part of every key. Raise it when a release changes what the same settings give.
REVISION = 1
_APPLICATION = 0x6F457377
_MOST_VARIABLES = 900


def _describe(value: Any) -> Any:
    """Plain values that differ whenever two settings or data sets do."""
    value = value.item() if isinstance(value, np.generic) else value
    if hasattr(value, "get_params"):
        # Leaving defaults out keeps a key the same when a release adds a parameter.
        defaults = inspect.signature(type(value)).parameters
        settings = {name: _describe(item) for name, item in value.get_params(deep=False).items()}
        return type(value).__name__, sorted(
            (name, item)
            for name, item in settings.items()
            if repr(item) != repr(_describe(defaults[name].default))
        )
    if is_dataclass(value):
        return type(value).__name__, [_describe(getattr(value, f.name)) for f in fields(value)]
    if isinstance(value, dict):
        return sorted((str(key), _describe(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [*map(_describe, value)]
    if isinstance(value, pd.Series | pd.DataFrame):
        return _describe(pd.util.hash_pandas_object(value).to_numpy())
    if isinstance(value, np.ndarray):
        data = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        return value.shape, value.dtype.str, hashlib.sha256(data).hexdigest()
    if isinstance(value, np.random.RandomState | np.random.Generator):
        raise ValueError("A sweep needs whole numbers as seeds, so that its results can be kept.")
    if value is inspect.Parameter.empty:
        return "no default"
    if callable(value):
        code = getattr(getattr(value, "py_func", value), "__code__", None)
        return fingerprint(value), code and (code.co_code, code.co_names, repr(code.co_consts))
    return value


def digest(*values: Any) -> bytes:
    """A key for some settings and data."""
    return hashlib.sha256(repr(_describe(values)).encode()).digest()[:20]


class Results:
    """Outcomes by key. Each batch is one transaction, so a kill loses no finished batch."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def find(self, keys: Sequence[bytes]) -> dict[bytes, Outcome]:
        """The outcomes that are known."""
        found: dict[bytes, Outcome] = {}
        for start in range(0, len(keys), _MOST_VARIABLES):
            part = keys[start : start + _MOST_VARIABLES]
            slots = ",".join("?" * len(part))
            query = f"SELECT key, score, reason FROM points WHERE key IN ({slots})"
            for key, score, reason in self._connection.execute(query, part):
                found[key] = score, reason
        return found

    def add(self, keys: Sequence[bytes], outcomes: Sequence[Outcome]) -> None:
        """Keep a batch."""
        rows = [(key, *outcome) for key, outcome in zip(keys, outcomes, strict=True)]
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO points VALUES (?, ?, ?)", rows)


@contextmanager
def open_results(path: PathLike | None) -> Iterator[Results]:
    """Open or create a store. None keeps nothing."""
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as connection:
            _prepare(connection)
            yield Results(connection)
    except sqlite3.DatabaseError as error:
        message = f"{path} cannot hold a sweep's results ({error}): name another store."
        raise ValueError(message) from error


def _prepare(connection: sqlite3.Connection) -> None:
    application, version, pages = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "page_count")
    )
    if pages and application != _APPLICATION:
        raise sqlite3.DatabaseError("it belongs to another program")
    if version > VERSION:
        raise sqlite3.DatabaseError("a newer release of orthoecho wrote it")
    connection.executescript(f"""
        PRAGMA synchronous = NORMAL;
        BEGIN IMMEDIATE;
        PRAGMA application_id = {_APPLICATION};
        PRAGMA user_version = {VERSION};
        CREATE TABLE IF NOT EXISTS points
            (key BLOB PRIMARY KEY, score REAL, reason TEXT) WITHOUT ROWID;
        COMMIT;
        PRAGMA journal_mode = WAL;
    """)
