"""Studies of the delay reservoir. The published figures are Morán Costoya's (2016)."""

from itertools import product
from typing import Any

import numpy as np

import orthoecho as oe
from orthoecho import plots
from orthoecho.studies.findings import Findings

_CLASSIC = "Classic: Ikeda, β = 0.9, a ±1 mask, τ = Nθ, θ = 0.2, two Euler steps, no penalty."
_SIZES = [10, 25, 50, 100, 200, 400]


def _both(n_nodes: int = 50, **classic: Any) -> dict[str, Any]:
    return {
        "classic": oe.DelayReservoir.classic(n_nodes=n_nodes, random_state=0, **classic),
        "default": oe.DelayReservoir(n_nodes, random_state=0),
    }


def masking() -> Findings:
    """Masking: each input row is spread over the virtual nodes."""
    figure, panels = plots.new_figure(2, 1, size=(10, 5))
    X, table = [[1.0], [-0.4], [0.2], [-1.1]], []
    for axes, (name, reservoir) in zip(panels, _both(20).items(), strict=True):
        plots.masking(reservoir.fit(X), X, axes).set_title(name)
        table.append(
            {"settings": name, "γ": reservoir.gamma_, "θ": reservoir.theta, "rest": reservoir.rest_}
        )
    return Findings(figure, table, f"20 nodes and four rows. {_CLASSIC}")


def responses() -> Findings:
    """Responses around the fixed-point curve: at its extremes the node is flat, and forgets."""
    figure, panels = plots.new_figure(2, 3)
    X, table = np.random.default_rng(0).uniform(size=(40, 1)), []
    for row, (name, reservoir) in enumerate(_both(gamma=0.1).items()):
        left, middle, right = panels[3 * row : 3 * row + 3]
        curve = oe.fixed_point_curve(reservoir, "phi", np.linspace(0, np.pi, 120))
        plots.fixed_points(curve, left).set_title(f"{name}: states about the rest")
        for phi in np.linspace(0, np.pi, 13).tolist():
            states = reservoir.set_params(phi=phi).fit_transform(X).ravel()[::9]
            left.plot(phi + np.linspace(-0.08, 0.08, len(states)), states, color="grey", lw=0.3)
        for phi in 0.0, np.pi / 2 - reservoir.beta, 2.0:
            memory = oe.memory_capacity(reservoir.set_params(phi=phi))
            plots.memory_function(memory, middle, f"φ = {phi:.2f}").set_title(f"{name}: memory")
            table.append({"settings": name, "φ": phi, "memory capacity": memory.total})
        diagram = oe.bifurcation_diagram(
            reservoir.set_params(bias=0), "beta", np.linspace(0.5, 3, 120)
        )
        plots.bifurcation(diagram, right).set_title(f"{name}: undriven, φ = 2")
    return Findings(figure, table, f"50 nodes. {_CLASSIC} γ = 0.1.")


def _maps(task: str, gamma: float, side: int, repeats: int, published: list[str]) -> Findings:
    figure, panels = plots.new_figure(2, 3)
    table = []
    for row, (name, reservoir) in enumerate(_both(gamma=gamma).items()):
        model = oe.ReservoirRegressor(reservoir, oe.RidgeReadout(0 if name == "classic" else 1e-9))
        axes = {
            "beta": np.linspace(0.1, 1.2, side),
            "gamma": np.linspace(0.05, 1, side) * (1 if name == "classic" else 5),
            "phi": np.linspace(0.1, np.pi - 0.1, side),
        }
        for panel, other in zip(panels[3 * row :], ("gamma", "phi"), strict=False):
            grid = {"beta": axes["beta"], other: axes[other]}
            scores = oe.sweep(model, grid, task=task, store=None)
            plots.heat_map(scores, other, "beta", panel).set_title(name)
        model.set_params(readout=oe.RidgeReadout(0 if name == "classic" else "auto"))
        growth = oe.sweep(model, {"n_nodes": _SIZES}, task=task, repeats=repeats, store=None)
        plots.curve(growth, "n_nodes", panels[3 * row + 2]).set_title(f"{name}, {repeats} masks")
        medians = growth.groupby("n_nodes")[growth.columns[-2]].median()
        sizes = {"50 nodes": medians[50], "400 nodes": medians[400]}
        table.append({"settings": name, **sizes, "published": published[row]})
    settings = f"Maps at 50 nodes. {_CLASSIC} γ = {gamma} and φ = 2 unless varied."
    return Findings(figure, table, settings)


def memory() -> Findings:
    """Memory capacity over β, γ and φ, and its growth with the number of nodes."""
    return _maps("memory", 0.1, 10, 5, ["levels off as N grows; good for φ = 1.6 ± 0.5", ""])


def santafe() -> Findings:
    """The Santa Fe laser, one step ahead: NMSE over β, γ and φ, and with the number of nodes."""
    return _maps("santafe", 0.3, 20, 10, ["best near β = 0.9, γ = 0.3, φ = 2", ""])


def prediction() -> Findings:
    """A prediction of the Santa Fe laser, with its error."""
    laser, table = oe.load_santafe(), []
    figure, panels = plots.new_figure(2, 1, size=(10, 5.5))
    models = {
        "classic, 50 nodes": oe.ReservoirRegressor(oe.DelayReservoir.classic(), oe.RidgeReadout(0)),
        "default, 400 nodes": oe.ReservoirRegressor(),
    }
    for axes, (name, model) in zip(panels, models.items(), strict=True):
        model.set_params(random_state=0).fit(laser[:3000, None], laser[1:3001])
        truth, predicted = laser[3001:4001], model.predict(laser[3000:4000, None])
        plots.prediction(truth[:400], predicted[:400], axes).set_title(name)
        published = "error largest at steep slopes" if "classic" in name else ""
        table.append({"settings": name, "NMSE": oe.nmse(truth, predicted), "published": published})
    return Findings(figure, table, f"3,000 rows train and 1,000 test. {_CLASSIC} γ = 0.3, φ = 2.")


def _rings(
    radii: list[float], readouts: dict[str, dict[str, Any]], published: dict[str, str]
) -> Findings:
    X, y = oe.rings(radii, random_state=0)
    split, table = len(y) * 3 // 4, []
    figure, panels = plots.new_figure(2, len(readouts))
    reservoirs = {
        "classic": oe.DelayReservoir.classic(phi=1.7),
        "default": oe.DelayReservoir(50, mask="uniform"),
    }
    for axes, (name, kind) in zip(panels, product(reservoirs, readouts), strict=True):
        readout = oe.ClassifierReadout(alpha=0 if name == "classic" else "auto", **readouts[kind])
        model = oe.ReservoirClassifier(reservoirs[name], readout, random_state=0)
        plots.class_map(model.fit(X[:split], y[:split]), X, y, axes).set_title(f"{name}, {kind}")
        accuracy = f"{model.score(X[split:], y[split:]):.1%}"
        quoted = published.get(kind, "") if name == "classic" else ""
        table.append({"settings": name, "readout": kind, "accuracy": accuracy, "published": quoted})
    settings = f"Radii {radii}, deviation 0.1; 50 nodes, separated. {_CLASSIC} γ = 0.3, φ = 1.7."
    return Findings(figure, table, settings)


def two_rings() -> Findings:
    """Two rings, of which at best 89.4% can be told apart: both readouts' probabilities."""
    readouts: dict[str, dict[str, Any]] = {
        "logistic": {},
        "linear": {"link": "identity", "relabel": True},
    }
    return _rings([1, 1.25], readouts, dict.fromkeys(readouts, "89.5%"))


def six_rings() -> Findings:
    """Six rings, of which at best 92.4% can be told apart, under each strategy."""
    readouts: dict[str, dict[str, Any]] = {
        name: {"strategy": name} for name in ("multinomial", "ova", "ava")
    }
    readouts["hierarchical"] = {"strategy": "hierarchical", "order": range(6)}
    return _rings(
        [1, 1.55, 1.8, 2.05, 2.5, 3.3], readouts, {"hierarchical": "91.7%", "ova": "fails"}
    )


def heartbeats() -> Findings:
    """Heartbeats: V and F against N and S, trained on the records DS1 and scored on DS2."""
    from orthoecho import ecg
    from orthoecho.data.public import locate

    folder = locate("mitdb")
    test = ecg.read_records(folder, ["DS2"])
    classic = ecg.ClassicBeatClassifier(random_state=0).fit(ecg.read_records(folder, ["DS1"]))
    default = ecg.BeatClassifier(random_state=0).fit(ecg.read_records(folder, ["DS1"], "all"))
    models = {f"classic, {name}": model for name, model in classic.with_each_readout().items()}
    published = {
        "classic, logistic": "F1 0.65: TN 43,807, FN 770, FP 2,286, TP 2,838",
        "classic, linear": "F1 0.27: TN 29,916, FN 499, FP 16,177, TP 3,109",
    }
    table = []
    for name, model in (models | {"default": default}).items():
        scores = model.evaluate(test)["by_class"]["V+F"]
        shown = {figure.upper(): scores[figure] for figure in ("f1", "tn", "fn", "fp", "tp")}
        table.append({"settings": name, **shown, "published": published.get(name, "")})
    figure, (axes,) = plots.new_figure(size=(11, 6))
    record = next(record for record in test if record.name == "233")
    plots.ecg_strip(record.signal, record.fs, default.label(record), 0, axes)
    axes.set_title("Record 233, model-labelled")
    settings = "Classic: 170 raw samples, 150 separated nodes, γ = 0.015, φ = 1.7, threshold 0.2."
    return Findings(
        figure, table, f"MIT-BIH Arrhythmia Database, annotated by cardiologists. {settings}"
    )
