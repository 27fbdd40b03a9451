"""The store of a sweep."""

import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from orthoecho.search import results
from orthoecho.search.results import open_results

RELEASED = Path(__file__).parents[1] / "store/released/1/sweep.sqlite"


def query(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def test_a_store_that_many_create_at_once_serves_them_all(tmp_path):
    together = threading.Barrier(6, timeout=60)

    def add(path, key):
        together.wait()
        with open_results(path) as store:
            store.add([key], [(1.0, None)])

    with ThreadPoolExecutor(6) as pool:
        for path in (tmp_path / str(attempt) for attempt in range(10)):
            list(pool.map(add, [path] * 6, [bytes([key]) for key in range(6)]))
            assert query(path, "SELECT count(*) FROM points") == [(6,)]


@pytest.mark.parametrize("moment", range(4))
def test_a_store_created_while_it_is_being_opened_is_not_foreign(moment, tmp_path, monkeypatch):
    connect, statements = sqlite3.connect, []

    def rival(statement):
        statements.append(statement)
        if len(statements) == moment + 1:
            # If the file is locked it gives up, and SQLite drops a tracer's error.
            with closing(connect(tmp_path / "s", timeout=0)) as other:
                results._prepare(other)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(rival)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    with open_results(tmp_path / "s") as store:
        assert store.find([b"key"]) == {}


def test_a_released_store_opens_whole_and_loses_its_log(tmp_path):
    (tmp_path / "killed").mkdir()
    live, path = shutil.copy(RELEASED, tmp_path / "s"), tmp_path / "killed/s"
    with closing(sqlite3.connect(live)) as database:
        with database:
            database.execute("INSERT INTO points VALUES (x'00', 7, NULL)")
        rows = {key: tuple(rest) for key, *rest in database.execute("SELECT * FROM points")}
        for name in "s", "s-wal", "s-shm":
            shutil.copy(tmp_path / name, path.parent)
        with open_results(live) as store:  # Though another program has it open.
            assert store.find(list(rows)) == rows
    with open_results(path) as store:
        assert store.find(list(rows)) == rows
    assert query(path, "PRAGMA journal_mode") == [("delete",)]
    assert list(path.parent.iterdir()) == [path]


def test_a_new_store_has_no_log_and_commits_while_work_goes_on(tmp_path):
    with open_results(tmp_path / "s") as store:
        store.add([b"key"], [(None, "why")])
        for _ in range(3000):
            if query(tmp_path / "s", "SELECT * FROM points"):
                break
            time.sleep(0.01)
        assert query(tmp_path / "s", "SELECT * FROM points") == [(b"key", None, "why")]
        assert query(tmp_path / "s", "PRAGMA journal_mode") == [("delete",)]


def test_an_interruption_loses_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_results(tmp_path / "s") as store:
        store.add([b"%d" % key for key in range(1000)], [(1.0, None)] * 1000)
        raise KeyboardInterrupt
    assert query(tmp_path / "s", "SELECT count(*) FROM points") == [(1000,)]


def test_a_store_may_be_deleted_midway(tmp_path):
    with open_results(tmp_path / "cache/s") as store:
        shutil.rmtree(tmp_path / "cache")
        store.add([b"key"], [(1.0, None)])
    assert query(tmp_path / "cache/s", "SELECT key FROM points") == [(b"key",)]


def test_a_failed_commit_is_reported(tmp_path):
    with pytest.raises(ValueError, match="no such table"), open_results(tmp_path / "s") as store:
        query(tmp_path / "s", "DROP TABLE points")
        store.add([b"key"], [(1.0, None)])


def test_another_program_s_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "s")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE points (x);")
    before = (tmp_path / "s").read_bytes()
    with pytest.raises(ValueError, match="another program"), open_results(tmp_path / "s"):
        pass
    assert (tmp_path / "s").read_bytes() == before
