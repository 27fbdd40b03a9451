import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import orthoecho as oe

X, y = oe.narma10(4000, random_state=0)
STATES = oe.DelayReservoir(20, random_state=0).fit_transform(X)


def series(readout=None):
    return oe.ReservoirRegressor(oe.DelayReservoir(20), readout, random_state=0)


@pytest.mark.parametrize(
    ("model", "rows"), [(series(), X), (oe.RidgeReadout(), STATES), (oe.RecursiveReadout(), STATES)]
)
def test_it_foretells_the_error_on_new_rows_and_is_saved(model, rows, tmp_path):
    with pytest.raises(NotFittedError):
        model.validation_error_  # noqa: B018
    model.fit(rows[100:2000], y[100:2000])
    fresh = oe.nmse(y[2000:], model.predict(rows[2000:]))
    assert model.validation_error_ == pytest.approx(fresh, rel=0.2)
    oe.save(model, tmp_path / "m")
    assert oe.load(tmp_path / "m").validation_error_ == model.validation_error_


@pytest.mark.parametrize(
    "model",
    [
        oe.RidgeReadout(1.0),
        oe.RecursiveReadout(1.0),
        oe.RecursiveReadout(forgetting=0.99),
        oe.OrthogonalLeastSquares(),
        oe.GLMReadout(),
        series(Ridge()),
    ],
)
def test_it_is_none_where_no_rows_were_held_out(model):
    assert model.fit(X[:200], y[:200]).validation_error_ is None


def test_it_lapses_once_it_describes_another_model():
    model = oe.RecursiveReadout().fit(STATES[:500], y[:500])
    assert model.partial_fit(STATES[500:600], y[500:600]).validation_error_ is None
    in_other_units = STATES[:500] * np.logspace(-6, 0, 20)
    assert model.fit(in_other_units, y[:500]).validation_error_ is None
