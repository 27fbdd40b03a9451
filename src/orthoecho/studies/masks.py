"""What a mask gains by being trained."""

import numpy as np
from matplotlib.axes import Axes

import orthoecho as oe
from orthoecho import plots
from orthoecho.studies.findings import Findings

_SIZES, _SHOWN = [10, 20, 50, 100], 50
_N_TRAIN, _TRIALS = 4000, 60
# Tuning may move what training does, and the input gain. Neither may add a delayed input.
_SPACE = {
    "beta": (0.2, 1.15), "phi": (-0.4, 1.1), "theta": (0.3, 2.0, "log"),
    "gamma": (0.01, 2.0, "log"), "bias": (0.01, 1.5, "log"),
}  # fmt: skip


def trained_masks() -> Findings:
    """Trained masks: a few nodes do the work of many."""
    figure, (masks, biases, sizes) = plots.new_figure(1, 3)
    X, y = oe.narma10(6000, random_state=0)
    known, table = (X[:_N_TRAIN], y[:_N_TRAIN]), []
    for n_nodes in _SIZES:
        drawn = oe.ReservoirRegressor(oe.DelayReservoir(n_nodes), random_state=0).fit(*known)
        models = {
            "drawn": drawn,
            "tuned": oe.tune(
                drawn, *known, trials=_TRIALS, space=_SPACE, random_state=0, progress=False
            ),
            "trained": oe.train_mask(drawn, *known, progress=False),
            "trained, with β and θ": oe.train_mask(
                drawn, *known, ["beta", "theta"], progress=False
            ),
        }
        errors = {
            name: oe.nmse(y[_N_TRAIN:], one.predict(X[_N_TRAIN:])) for name, one in models.items()
        }
        table.append({"nodes": n_nodes} | errors)
        if n_nodes == _SHOWN:
            _draw_drives(
                {name: models[name].reservoir_ for name in ("drawn", "trained")}, masks, biases
            )
    for name in errors:
        sizes.loglog(_SIZES, [row[name] for row in table], "o-", label=name)
    sizes.set(xlabel="nodes", ylabel="NMSE on new rows", title="NARMA10")
    sizes.set_xticks(_SIZES, map(str, _SIZES))
    sizes.tick_params(axis="x", which="minor", labelbottom=False)
    sizes.legend(loc="lower left", fontsize="small", framealpha=0)
    sizes.set_ylim(bottom=sizes.get_ylim()[0] / 3)
    settings = (
        f"The default reservoir and a linear readout, on {_N_TRAIN:,} rows, with no delayed input. "
        f"Tuning has {_TRIALS} trials of β, φ, θ and the sizes of the mask and the bias."
    )
    return Findings(figure, table, settings)


def _draw_drives(reservoirs: dict[str, oe.DelayReservoir], masks: Axes, biases: Axes) -> None:
    edges = np.arange(_SHOWN + 1)
    # The colours are those of the same models' errors.
    for colour, (name, reservoir) in zip(("C0", "C2"), reservoirs.items(), strict=True):
        for axes, values in (
            (masks, reservoir.gamma_ * reservoir.mask_[0]),
            (biases, reservoir.bias_),
        ):
            axes.stairs(values, edges, baseline=None, color=colour, label=name, linewidth=1.5)
    masks.set(xlabel="node", ylabel="γ × mask", title=f"The mask of {_SHOWN} nodes")
    biases.set(xlabel="node", ylabel="bias", title="Its bias")
    masks.legend()
