"""``orthoecho demo``."""

import time
from pathlib import Path
from typing import Any

from orthoecho.cli.options import RandomSeed
from orthoecho.cli.output import print_table, say
from orthoecho.core.progress import working


def demo(*, plot: Path = Path("orthoecho-demo.png"), seed: RandomSeed = 0) -> None:
    """Fit models to simulated data, offline, and draw the results.

    Parameters
    ----------
    plot
        Where to save the figure.
    """
    from orthoecho import plots

    plots.check_figure_path(plot)
    figure, axes = plots.new_figure(1, 2, size=(11, 3.6))
    with working("Fitting (the first run also compiles the kernels)"):
        laser, table = _predict_a_laser(axes[0], seed), _model_a_table(axes[1], seed)
    header = ["", "NMSE on new data", "fit, ms"]
    say("A delay reservoir predicts a simulated chaotic laser one step ahead:")
    print_table(header, laser)
    say("\nA polynomial learns Ishigami's function of three inputs from 100 rows:")
    print_table(header, table)
    plots.save_figure(figure, plot)
    say(f"\nThe figure is in {plot}.")


def _trial(name: str, model: Any, X: Any, y: Any, n_train: int) -> list[Any]:
    from orthoecho import nmse

    model.fit(X[:20], y[:20])  # Loads the kernels.
    started = time.perf_counter()
    model.fit(X[:n_train], y[:n_train])
    milliseconds = round(1000 * (time.perf_counter() - started))
    return [name, nmse(y[n_train:], model.predict(X[n_train:])), milliseconds]


def _predict_a_laser(axes: Any, seed: int) -> list[list[Any]]:
    import orthoecho as oe
    from orthoecho import plots

    laser = oe.lorenz_haken(5001, random_state=seed)
    X, y = laser[:-1, None], laser[1:]
    parts = oe.DelayReservoir.classic(), oe.RidgeReadout(0)
    classic = oe.ReservoirRegressor(*parts, random_state=seed)
    default = oe.ReservoirRegressor(random_state=seed)
    rows = [
        _trial("classic, 50 nodes", classic, X, y, 4000),
        _trial("default", default, X, y, 4000),
    ]
    plots.prediction(y[4000:4200], default.predict(X[4000:4200]), axes)
    axes.set(title="A chaotic laser, one step ahead", ylabel="intensity")
    return rows


def _model_a_table(axes: Any, seed: int) -> list[list[Any]]:
    import numpy as np

    import orthoecho as oe
    from orthoecho import plots

    X = np.random.default_rng(seed).uniform(-np.pi, np.pi, (2100, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    model = oe.PolynomialRegressor()
    rows = [_trial("linear", oe.RidgeReadout(), X, y, 100), _trial("default", model, X, y, 100)]
    plots.selection_path(model.selection_path(), axes)
    axes.set(title="Ishigami's function, term by term")
    return rows
