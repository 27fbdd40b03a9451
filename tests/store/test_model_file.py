import json
import math
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import orthoecho as oe
from orthoecho.store import ModelFileError

X, y = oe.narma10(300, random_state=0)


def fitted(readout=None, **settings):
    reservoir = oe.DelayReservoir(10, **settings)
    return oe.ReservoirRegressor(reservoir, readout, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "model"
    oe.save(fitted(), path)
    return path


def test_a_noisy_stream_resumes(tmp_path):
    stream = fitted(input_noise=0.1, state_noise=0.01, input_delays=[2]).stream()
    stream.run(X[:33])
    oe.save(stream, tmp_path / "stream")
    np.testing.assert_array_equal(oe.load(tmp_path / "stream").run(X), stream.run(X))


def test_a_node_function_must_be_handed_back(tmp_path):
    def gentle(z):
        return math.atan(z)

    model = fitted(node=gentle)
    oe.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="node function 'gentle'"):
        oe.load(tmp_path / "model")
    with pytest.raises(ValueError, match="differs from 'gentle'"):
        oe.load(tmp_path / "model", node=math.tanh)
    loaded = oe.load(tmp_path / "model", node=gentle)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@given(position=st.floats(0, 0.9999), is_cut=st.booleans())
def test_damage_is_refused_or_harmless(saved, position, is_cut):
    data = bytearray(saved.read_bytes())
    at = int(position * len(data))
    data[at] ^= 0x55
    saved.with_name("damaged").write_bytes(data[:at] if is_cut else data)
    try:
        loaded = oe.load(saved.with_name("damaged"))
    except ModelFileError:
        return
    np.testing.assert_array_equal(loaded.predict(X), oe.load(saved).predict(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer than this release"),
        ({"model": {"object": ["Popen", {"dict": []}]}}, "not an orthoecho model"),
        ({"format": "other"}, "not an orthoecho model"),
    ],
)
def test_foreign_and_newer_files(saved, tmp_path, change, message):
    with np.load(saved) as archive:
        header = json.loads(archive["header"].tobytes()) | change
    np.savez(tmp_path / "other.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    with pytest.raises(ModelFileError, match=message):
        oe.load(tmp_path / "other.npz")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    path.write_text("old")
    with pytest.raises(TypeError, match="A Ridge cannot go into a model file"):
        oe.save(fitted(Ridge()), path)

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        oe.save(fitted(), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model", "old")]
