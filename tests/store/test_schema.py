"""Whatever is changed in a file, it is refused or it answers as before."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import orthoecho as oe
from orthoecho.core.records import Record, declared_fields
from orthoecho.store import ModelFileError, read
from tests.store import kinds

RELEASED = Path(__file__).parent / "released/2"
PATHS = sorted(RELEASED.rglob("*.npz"))
each_kind = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def members(path):
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def write(path, header, arrays):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def places(value, path=()):
    """Every key and index in a JSON value, as a path."""
    items = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else []
    )
    for key, item in items:
        yield (*path, key), item
        yield from places(item, (*path, key))


def resized(array):
    for axis in range(array.ndim):
        if array.shape[axis]:
            yield np.delete(array, -1, axis)
            yield np.concatenate([array, array.take([-1], axis)], axis)


def widths(contents):
    return contents.model.stages[0].n_inputs, contents.model.stages[-1].n_outputs


@pytest.fixture
def current(path, tmp_path):
    oe.save(oe.load(path, node=kinds.saturating), tmp_path / "current.npz")
    return members(tmp_path / "current.npz")


@each_kind
def test_no_array_can_change_its_length(current, tmp_path):
    header, arrays = current
    for name, array in arrays.items():
        with pytest.raises(ModelFileError, match="has the shape"):
            read(
                write(
                    tmp_path / "changed.npz",
                    header,
                    arrays | {name: next(resized(array), array[None])},
                )
            )


@each_kind
def test_a_stage_s_array_must_fit_the_rest_whatever_the_header_says(current, tmp_path):
    header, arrays = current
    for where, item in places(header["model"]["stages"]):
        if isinstance(item, dict) and "$array" in item and where[-1] not in ("probes", "labels"):
            name, shape = f"array{item['$array']}", item["shape"]
            for other in resized(arrays[name]):
                item["shape"] = list(other.shape)
                with suppress(ModelFileError):
                    changed = read(write(tmp_path / "changed.npz", header, arrays | {name: other}))
                    # A stage that stands alone may take or give rows of any width.
                    assert widths(changed) != widths(read(tmp_path / "current.npz"))
                    assert changed.model.parts == []
            item["shape"] = shape


@each_kind
def test_in_an_old_file_a_changed_length_never_changes_a_prediction(path, tmp_path, rng):
    header, arrays = members(path)
    expected = kinds.output(oe.load(path, node=kinds.saturating))
    changes = [(name, other) for name, array in arrays.items() for other in resized(array)]
    for index in rng.permutation(len(changes))[:25]:
        name, other = changes[index]
        try:
            model = oe.load(
                write(tmp_path / "changed.npz", header, arrays | {name: other}),
                node=kinds.saturating,
            )
        except ModelFileError:
            continue
        # A forecaster's backtest and a basis have lengths that nothing else repeats.
        if not isinstance(model, oe.Forecaster | oe.PolynomialBasis) and path.stem != "Unfitted":
            np.testing.assert_array_equal(kinds.output(model), expected)


@pytest.mark.parametrize(
    "path", [RELEASED / f"{name}.npz" for name in ("Hardware", "Equation", "Stream")]
)
def test_every_field_is_needed_and_has_its_type(current, tmp_path):
    header, arrays = current
    free = {"parameters", "outputs", "inputs", "shape", "tuning"}
    for where, item in list(places(header["model"])):
        if isinstance(where[-1], str) and not free.intersection(where[:-1]):
            owner = header["model"]
            for key in where[:-1]:
                owner = owner[key]
            *_, key = where
            for wrong in {}, {key: 1 if key in free else [[]]}:
                del owner[key]
                owner |= wrong
                with pytest.raises(ModelFileError):
                    read(write(tmp_path / "changed.npz", header, arrays))
                owner[key] = item


@pytest.mark.parametrize("path", [RELEASED / "Hardware.npz"])
@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        ("oversampling", 0, r"stages\[0\].oversampling is not from 1"),
        ("delay_steps", 10**12, "delay_steps is not from"),
        ("delay_steps", 30, "the state's line does not fit"),
        ("beta", {"$float": "nan"}, "beta is not finite"),
        ("node", "sine", "node must be one of"),
        ("theta", 99.0, "unstable"),
        ("extra", 1, "extra is unknown"),
    ],
)
def test_a_fault_is_named(current, tmp_path, field, value, fault):
    header, arrays = current
    header["model"]["stages"][0][field] = value
    with pytest.raises(ModelFileError, match=fault):
        oe.load(write(tmp_path / "changed.npz", header, arrays))


@each_kind
def test_a_file_holds_no_attribute_s_name(current):
    names = {where[-1] for where, _ in places(current[0]) if isinstance(where[-1], str)}
    assert not [name for name in names if name != name.strip("_")]


def test_the_manual_is_enough_to_read_a_file(tmp_path):
    """A readout, evaluated from the JSON and the arrays alone."""
    model = oe.GLMReadout("poisson").fit(kinds.X, kinds.t % 4)
    oe.save(model, tmp_path / "model.npz")
    header, arrays = members(tmp_path / "model.npz")
    affine, link = header["model"]["stages"]
    weights, offsets = (arrays[f"array{affine[name]['$array']}"] for name in ("weights", "offsets"))
    assert (header["version"], link["link"]) == (3, "log")
    np.testing.assert_allclose(np.exp(kinds.X @ weights[0] + offsets), model.predict(kinds.X))


def test_every_kind_and_field_is_in_the_manual():
    def descendants(base):
        return [own for child in base.__subclasses__() for own in (child, *descendants(child))]

    page = (Path(__file__).parents[2] / "docs/model-file.md").read_text("utf-8")
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", page.replace("```", "")))))
    for record in descendants(Record):
        names = {record.kind, *declared_fields(record)} - {""}
        assert names <= words, record
