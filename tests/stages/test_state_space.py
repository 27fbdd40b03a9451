import numpy as np
import pytest

from orthoecho.core.records import RecordError, from_fields, to_fields
from orthoecho.polynomial.terms import term_set
from orthoecho.stages import Stage, StateSpace

# The numbers of states, outputs, outside inputs and components.
SHAPES = [(1, 1, 1, 0), (2, 1, 0, 1), (3, 2, 2, 3), (8, 1, 1, 2)]


def example(rng, order, n_outputs, n_inputs, n_components, n_rows=80):
    """A stable model whose clips act, and rows with some outputs known."""
    terms = np.zeros((0, 0), np.int16)
    if n_components:
        terms = term_set(np.full(n_components, 3), 3)[1:]
    n_variables, width = order + n_inputs + 1, n_outputs + n_inputs
    weights = rng.normal(size=(n_outputs + order, n_variables + len(terms)))
    model = StateSpace(
        centre=rng.normal(size=width),
        scale=rng.uniform(0.5, 2, width),
        weights=0.5 * weights / np.sqrt(weights.shape[1]),
        gain=0.1 * rng.normal(size=(order, n_outputs)),
        projection=0.5 * rng.normal(size=(n_components, n_variables)),
        limits=rng.uniform(0.2, 0.5, n_components),
        terms=terms,
    )
    rows = rng.normal(size=(n_rows, width))
    rows[n_rows // 2 :, :n_outputs] = rows[1, 0] = np.nan
    return model, rows


def naive(model, rows):
    x, p, c, out = np.zeros(model.order), model.n_outputs, model.limits, []
    for row in (rows - model.centre) / model.scale:
        variables = np.r_[x, row[p:], 1]
        s = model.projection @ variables
        z = np.where(np.abs(s) <= c, s, np.sign(s) * c * (2 - c / np.abs(s)))
        y, x = np.split(model.weights @ np.r_[variables, np.prod(z**model.terms, axis=1)], [p])
        x = x + model.gain @ np.nan_to_num(row[:p] - y)
        out.append(model.centre[:p] + model.scale[:p] * y)
    return np.array(out)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_follows_its_equation_through_a_file_and_a_pause(shape, rng):
    model, rows = example(rng, *shape)
    first, second = model.compile(), from_fields(Stage, to_fields(model)).start(0)
    early = first.apply(rows[:30])
    second.restore(first.state)
    np.testing.assert_allclose(np.r_[early, second.apply(rows[30:])], naive(model, rows))


def test_far_out_it_grows_no_faster_than_its_input(rng):
    model, rows = example(rng, 3, 1, 1, 3)
    rows[:, 1] = model.centre[1] + np.where(np.arange(80) < 60, 0, 1e6)
    assert np.abs(model.compile().apply(rows)).max() < 1e7


@pytest.mark.parametrize("name", ["weights", "projection", "gain", "scale", "limits"])
def test_a_damaged_model_is_refused(name, rng):
    fields = to_fields(example(rng, 3, 2, 2, 3)[0])
    fields[name] = fields[name][:, 1:] if fields[name].ndim == 2 else 0 * fields[name]
    with pytest.raises(RecordError):
        from_fields(Stage, fields)
