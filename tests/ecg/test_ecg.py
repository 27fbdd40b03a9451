import json
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import wfdb
from scipy.signal import resample_poly

from orthoecho import ecg, save
from orthoecho.ecg.scoring import pair_up, score_labels


@pytest.fixture(scope="module")
def model(public):
    records = ecg.read_records(public("mitdb"), ["106,116,208,209,215,223"], "all")
    return ecg.BeatClassifier(60, random_state=0).fit(records)


@pytest.fixture(scope="module")
def record(public):
    whole = ecg.read_record(public("mitdb") / "119", annotator="atr")
    is_early = whole.beats < 100_000
    return ecg.Record(
        whole.signal[:100_000], 360, "119", "MLII", whole.beats[is_early], whole.labels[is_early]
    )


def f1(record, beats, name):
    found = np.rint(beats["time"].to_numpy() * 360)
    pairs = pair_up(record.beats, record.labels, found, beats["label"].to_numpy("U1"), 360)
    return score_labels(*pairs)["by_class"][name]["f1"]


@pytest.mark.parametrize(
    ("split", "counts"), [("DS1", [45866, 944, 3788, 415, 8]), ("ds2", [44259, 1837, 3221, 388, 7])]
)
def test_beat_counts(public, split, counts):
    records = ecg.read_records(public("mitdb"), [split])
    assert {record.lead for record in records} == {"MLII"}
    found = Counter(np.concatenate([record.labels for record in records]))
    assert [found[name] for name in "NSVFQ"] == counts


@pytest.mark.parametrize(("fs", "gain"), [(360, 1), (128, 1000), (250, -1), (1000, 1e-3)])
def test_other_rates_units_and_polarity(model, record, fs, gain):
    signal = gain * resample_poly(record.signal, fs, 360, padtype="edge") + 7
    beats = model.label(ecg.Record(signal, fs))
    assert min(f1(record, beats, "V"), f1(record, beats, "N")) > 0.97


def test_flat_and_missing_stretches_hold_no_beats(model, record):
    signal = record.signal.copy()
    signal[20_000:30_000], signal[50_000:56_000], signal[70_000::997] = 0.0, np.nan, np.nan
    beats = model.label(ecg.Record(signal, 360))
    assert not (
        beats["sample"].between(20_050, 29_950) | beats["sample"].between(50_050, 55_950)
    ).any()
    assert f1(record, beats, "V") > 0.85
    assert np.isfinite(beats["probability"]).all()


def test_no_beats_in_noise_or_silence(model, rng):
    for signal in rng.normal(size=30_000), np.zeros(9000), np.full(9000, np.nan), np.arange(9000.0):
        assert model.label(ecg.Record(signal, 360)).empty


def test_a_single_beat(model, record):
    assert len(model.label(record, beats=record.beats[:1])) == 1


def test_missed_and_false_beats_are_counted():
    truth, found = np.array([100, 500, 900]), np.array([110, 130, 700, 905])
    pairs = pair_up(truth, np.array(list("VVN")), found, np.array(list("VNVN")), 360)
    outcome = score_labels(*pairs)["by_class"]["V"]
    assert (outcome["tp"], outcome["fn"], outcome["fp"]) == (1, 1, 1)


def test_label_writes_three_files_and_keeps_the_annotations(run, public, model, tmp_path):
    for ending in "hea", "dat", "atr":
        shutil.copy(public(f"mitdb/114.{ending}"), tmp_path)
    save(model, "m")
    for _ in range(2):
        assert "lead MLII" in run("ecg", "label", "114", "--model", "m").out
    table, marks = pd.read_csv("114.beats.csv"), wfdb.read_annotations("114.beats")
    assert (list(marks.sample_indices), list(marks.symbols)) == (
        list(table["sample"]),
        list(table.label),
    )
    assert (tmp_path / "114.beats.png").stat().st_size > 10_000
    assert (
        "is kept"
        in run("ecg", "label", "114", "--model", "m", "--annotations", "114.atr", fails=True).err
    )
    assert (tmp_path / "114.atr").read_bytes() == public("mitdb/114.atr").read_bytes()


def test_label_a_table(run, model, record):
    save(model, "m")
    np.savetxt("lead.csv", record.signal)
    assert "--fs" in run("ecg", "label", "lead.csv", "--model", "m", fails=True).err
    run("ecg", "label", "lead.csv", "--model", "m", "--fs", 360, "-o", "out")
    assert f1(record, pd.read_csv("out/lead.beats.csv"), "V") > 0.97


def test_the_classic_protocol_scores_both_readouts(run, public):
    run("ecg", "train", public("mitdb"), "--records", "106", "208", "--classic", "-o", "m")
    result = run("ecg", "score", public("mitdb"), "--records", "106", "--model", "m", "--json")
    assert "flatter" in result.err
    scores = json.loads(result.out)
    assert all(scores[name]["by_class"]["V+F"]["f1"] > 0.9 for name in ("logistic", "linear"))
