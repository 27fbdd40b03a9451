import json

from orthoecho.studies import masks


def test_a_study_without_its_data_says_how_to_fetch_it_and_the_others_run(
    run, tmp_path, monkeypatch
):
    monkeypatch.setenv("ORTHOECHO_DATA", str(tmp_path / "nothing"))
    result = run("study", "santafe", "greedy", "two-rings", "masking", "orthogonality", "-o", "out")
    assert "orthoecho data fetch santafe" in result.err
    numbers = json.loads((tmp_path / "out/results.json").read_text())
    assert [row["explains"] for row in numbers["greedy"]["table"]] == ["78.78%", "99.29%"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 4


def test_trained_masks_beat_drawn_and_tuned_ones(monkeypatch):
    monkeypatch.setattr(masks, "_SIZES", [20])
    monkeypatch.setattr(masks, "_SHOWN", 20)
    figure, (errors,), _ = masks.trained_masks()
    # Which of the two trainings wins on so few nodes depends on the processor's rounding.
    worse = max(errors["trained"], errors["trained, with β and θ"])
    assert 1.5 * worse < errors["tuned"] < errors["drawn"]
    assert [len(axes.patches) for axes in figure.axes[:2]] == [2, 2]
