import numpy as np
import pytest
from scipy.stats import norm

import orthoecho as oe
from benchmarks.problems import load_vowels

SIX = [1, 1.55, 1.8, 2.05, 2.5, 3.3]


def ring_accuracy(model, radii, seed=0):
    model.fit(*oe.rings(radii, 1500, random_state=seed))
    return model.score(*oe.rings(radii, 4000, random_state=99))


def classic(readout, seed):
    reservoir = oe.DelayReservoir.classic(phi=1.7, mode="separated")
    return oe.ReservoirClassifier(reservoir, readout, random_state=seed)


@pytest.mark.parametrize(
    ("readout", "radii", "published"),
    [
        (oe.ClassifierReadout(alpha=0), [1, 1.25], 0.895),
        (oe.ClassifierReadout(link="identity", alpha=0, relabel=True), [1, 1.25], 0.895),
        (oe.ClassifierReadout("hierarchical", alpha=0, order=range(6)), SIX, 0.917),
        (oe.ClassifierReadout("hierarchical", alpha=0), SIX, 0.917),
    ],
)
def test_classic_rings(readout, radii, published):
    scores = [ring_accuracy(classic(readout, seed), radii, seed) for seed in range(3)]
    assert np.median(scores) == pytest.approx(published, abs=0.015)


@pytest.mark.parametrize("strategy", ["multinomial", "ova", "ava", "hierarchical"])
def test_every_strategy_nears_the_best_possible_on_six_rings(strategy):
    best = 1 - 2 * norm.cdf(-np.diff(SIX) / 0.2).sum() / 6
    model = oe.ReservoirClassifier(
        oe.DelayReservoir(100), oe.ClassifierReadout(strategy), random_state=0
    )
    assert ring_accuracy(model, SIX) > best - 0.015


def test_polynomials_on_rings():
    assert ring_accuracy(oe.PolynomialClassifier(), SIX) > 0.909


def test_japanese_vowels(public):
    public("japanese_vowels/ae.train")
    train, test = load_vowels("train"), load_vowels("test")
    scores = [oe.ReservoirClassifier(random_state=s).fit(*train).score(*test) for s in range(5)]
    assert np.median(scores) >= 0.985


@pytest.mark.parametrize("n_stretches", [0, 2])
def test_sequences_are_pooled_alone_and_from_rest(n_stretches, rng):
    sequences = [rng.normal(size=(2 * length, 2)) for length in range(1, 31)]
    labels = np.arange(30) % 3
    readout = oe.ClassifierReadout(alpha=1.0)
    model = oe.ReservoirClassifier(oe.DelayReservoir(7), readout, n_stretches=n_stretches)
    states = [*map(model.fit(sequences, labels).reservoir_.transform, sequences)]
    pooled = [s.reshape(2, -1, 7).mean(axis=1).ravel() if n_stretches else s[-1] for s in states]
    expected = readout.fit(pooled, labels).predict_proba(pooled)
    np.testing.assert_allclose(model.predict_proba(sequences[::-1]), expected[::-1], atol=1e-7)
    with pytest.raises(ValueError, match="a list of sequences"):
        model.predict(sequences[0])


def test_setting_a_default_changes_nothing(rng):
    sequences, labels = [*rng.normal(size=(30, 9, 2))], np.arange(30) % 3
    plain = oe.ReservoirClassifier(oe.DelayReservoir(7), random_state=0)
    expected = plain.fit(sequences, labels).predict_proba(sequences)
    plain.set_params(readout__alpha="auto").fit(sequences, labels)
    np.testing.assert_array_equal(plain.predict_proba(sequences), expected)
