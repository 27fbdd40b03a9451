import json

import numpy as np
import pandas as pd
import pytest

from orthoecho import plots

NAME = r"cost $\oops$ a_b"


@pytest.fixture
def drawn(run, rng, monkeypatch):
    """Write a table, and keep each figure that is saved."""
    frame = pd.DataFrame({NAME: rng.random(200), "site": rng.choice([r"$\x$", "b", "c"], 200)})
    frame[r"$\y$"] = 5 * frame[NAME] ** 2 + (frame.site == "b") + 0.05 * rng.normal(size=200)
    frame.to_csv("t.csv", index=False)
    figures, save = [], plots.save_figure
    monkeypatch.setattr(
        plots, "save_figure", lambda *given: (figures.append(given[0]), save(*given))
    )
    return figures


def test_a_polynomial_s_effects_residuals_and_sizes(run, drawn, tmp_path):
    found = json.loads(run("fit", "t.csv", "--target", "last", "--plot", "p.png", "--json").out)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    curve, bars, residuals, sizes = drawn[0].axes
    x, effect = curve.lines[1].get_data()
    assert np.ptp(effect - 5 * x**2) < 0.15
    assert np.ptp([bar.get_height() for bar in bars.patches]) == pytest.approx(1, abs=0.05)
    error = found["errors"][r"$\y$"]["polynomial"]["rmse"]
    assert np.sqrt(np.mean(residuals.lines[0].get_ydata() ** 2)) == pytest.approx(error)
    assert sizes.lines[-1].get_ydata() == pytest.approx([error])
    errors = sizes.lines[0].get_ydata()
    assert errors[0] == pytest.approx(pd.read_csv("t.csv").iloc[:, -1].std(), rel=0.03)
    assert errors.min() == pytest.approx(0.05, rel=0.25)


def test_without_folds_it_draws_the_effects_alone(run, drawn):
    run("fit", "t.csv", "--target", "last", "--plot", "p.svg", "--folds", "0")
    assert len(drawn[0].axes) == 2


def test_a_classifier_s_confusion(run, drawn):
    found = json.loads(run("fit", "t.csv", "--target", "site", "--plot", "p.png", "--json").out)
    counts = [int(text.get_text()) for text in drawn[0].axes[0].texts]
    assert counts == np.ravel(found["confusion"]).tolist()


def test_a_reservoir_s_residuals(run, drawn):
    options = "--model", "reservoir", "--set", "n_nodes=20", "--plot", "p.png", "--json"
    error = json.loads(run("fit", "t.csv", "--target", "last", *options).out)["errors"][r"$\y$"]
    residuals = drawn[0].axes[1].lines[0].get_ydata()
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(error["reservoir"]["rmse"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target last --plot p.txt", "not the name of a figure"),
        ("--target last --plot m.png", "overwrite"),
        ("--target site --plot p.png --folds 0", "--folds 2"),
        ("--target last --model reservoir --plot p.png --folds 0", "--folds 2"),
    ],
)
def test_what_cannot_be_drawn_is_refused_before_the_fit(run, drawn, tmp_path, options, message):
    assert message in run("fit", "t.csv", "-o", "m.png", *options.split(), fails=True).err
    assert not (tmp_path / "m.png").exists()
