import hashlib
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from orthoecho import load_santafe
from orthoecho.data.public import DATA_SETS, fetch, locate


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


RECORDS = [f"{record}.{ending}" for record in (100, 101) for ending in ("atr", "dat", "hea")]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The address of a small stand-in for mitdb, whose listing also names an unwanted file."""
    folder = tmp_path / "mirror"
    folder.mkdir()

    def publish(file, text):
        (folder / file).write_text(text)
        return hashlib.sha256(text.encode()).hexdigest()

    listing = "".join(f"{publish(file, file * 9)} {file}\n" for file in [*RECORDS, "notes.htm"])
    checksums = {"SHA256SUMS.txt": publish("SHA256SUMS.txt", listing)}
    monkeypatch.setitem(DATA_SETS, "mitdb", DATA_SETS["mitdb"]._replace(checksums=checksums))
    monkeypatch.setenv("ORTHOECHO_DATA", str(tmp_path / "data"))
    with serving(folder) as address:
        yield address


def test_an_interrupted_fetch_is_refused_and_resumes(mirror, run, tmp_path):
    def interrupt(file):
        if file == "101.atr":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch("mitdb", mirror, interrupt)
    with pytest.raises(FileNotFoundError, match=r"101\.atr.*`orthoecho data fetch mitdb` again"):
        locate("mitdb")
    assert "incomplete" in run("ecg", "train", "-o", "m", fails=True).err
    (tmp_path / "mirror/100.dat").unlink()  # It must not be asked for twice.
    assert fetch("mitdb", mirror) == locate("mitdb")


@pytest.mark.parametrize("file", ["101.hea", "SHA256SUMS.txt"])
def test_a_file_cut_short_is_refused_and_mended(mirror, file):
    path = fetch("mitdb", mirror) / file
    whole = path.read_bytes()
    path.write_bytes(whole[:10])
    with pytest.raises(FileNotFoundError, match=file):
        locate("mitdb")
    assert fetch("mitdb", mirror) == locate("mitdb")
    assert path.read_bytes() == whole


@pytest.mark.parametrize("name", DATA_SETS)
def test_a_whole_folder_is_found_and_nothing_is_written_to_it(name, public):
    changed = public(name).stat().st_mtime_ns
    assert locate(name) == public(name)
    assert public(name).stat().st_mtime_ns == changed


def test_an_unknown_data_set_is_named():
    with pytest.raises(ValueError, match="choose from santafe, mitdb"):
        locate("mit")
