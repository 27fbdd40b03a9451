import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from orthoecho import load_santafe


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_fetch_then_load(public, santafe, run, tmp_path, monkeypatch):
    with serving(public("santafe")) as address:
        monkeypatch.setenv("ORTHOECHO_DATA", str(tmp_path))
        with pytest.raises(FileNotFoundError, match="orthoecho data fetch santafe"):
            load_santafe()
        run("data", "fetch", "santafe", "--mirror", address)
    np.testing.assert_array_equal(load_santafe(), santafe)


def test_a_wrong_download_is_not_kept(run, tmp_path, monkeypatch):
    monkeypatch.setenv("ORTHOECHO_DATA", str(tmp_path / "data"))
    with serving(tmp_path) as address:
        assert "downloaded" in run("data", "fetch", "santafe", "--mirror", address, fails=True).err
        (tmp_path / "santafe_laser.npy").write_bytes(b"something else")
        assert "checksum" in run("data", "fetch", "santafe", "--mirror", address, fails=True).err
    assert not list((tmp_path / "data").rglob("*.npy"))


def test_fetch_mitdb(public, run, tmp_path, monkeypatch):
    with serving(public("mitdb")) as address:
        monkeypatch.setenv("ORTHOECHO_DATA", str(tmp_path))
        run("data", "fetch", "mitdb", "--mirror", address)
    assert len(list((tmp_path / "mitdb").glob("*.dat"))) == 48
