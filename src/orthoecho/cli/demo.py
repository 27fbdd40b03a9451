"""``orthoecho demo``."""

import time
from pathlib import Path

from orthoecho.cli.options import RandomSeed
from orthoecho.cli.output import print_table, say, working


def demo(*, plot: Path = Path("orthoecho-demo.png"), seed: RandomSeed = 0) -> None:
    """Fit models to simulated data, offline, and draw the results.

    Parameters
    ----------
    plot
        Where to save the figure.
    """
    import orthoecho as oe
    from orthoecho import plots

    plots.check_figure_path(plot)
    figure, axes = plots.new_figure(1, 1, size=(9, 3.5))
    with working("Fitting (the first run also compiles the kernels)"):
        laser = oe.lorenz_haken(5001, random_state=seed)
        X, y, split = laser[:-1, None], laser[1:], 4000
        classic = oe.ReservoirRegressor(oe.DelayReservoir.classic(), oe.RidgeReadout(0))
        rows = []
        for name, model in ("classic, 50 nodes", classic), ("default", oe.ReservoirRegressor()):
            model.set_params(random_state=seed).fit(X[:100], y[:100])  # Loads the kernels.
            started = time.perf_counter()
            model.fit(X[:split], y[:split])
            milliseconds = round(1000 * (time.perf_counter() - started))
            predicted = model.predict(X[split:])
            rows.append([name, oe.nmse(y[split:], predicted), milliseconds])
    say("A delay reservoir predicts a simulated chaotic laser one step ahead:")
    print_table(["", "NMSE on unseen data", "fit, ms"], rows)
    plots.prediction(y[split:][:300], predicted[:300], axes[0]).set(
        title="A chaotic laser, one step ahead", ylabel="intensity"
    )
    plots.save_figure(figure, plot)
    say(f"\nThe figure is in {plot}.")
