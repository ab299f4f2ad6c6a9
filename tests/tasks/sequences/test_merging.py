import numpy as np
import pytest

import wfalearn as wl


def run(table, string):
    state = 0
    for symbol in string:
        state = table[state][symbol]
    return state


def draw(rng, n, longest, n_symbols=2):
    return [rng.integers(n_symbols, size=rng.integers(longest)).tolist() for _ in range(n)]


TABLES = {
    "parity": [[1, 0], [0, 1]],
    "mod 3": [[1, 0], [2, 1], [0, 2]],
    **{
        f"random {s}": np.random.default_rng(s).integers(10, size=(10, 2)).tolist()
        for s in range(3)
    },
}


@pytest.mark.parametrize("method", ["merging", "auto"])
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_regular_language_is_identified(table, method):
    X = draw(np.random.default_rng(0), 3000, 14)
    model = wl.SequenceClassifier(method).fit(X, [run(table, x) % 2 for x in X])
    assert model.automaton_.equivalent(wl.WFA.from_dfa(table, 0, range(1, len(table), 2)))


def test_any_labels_are_reproduced_by_a_dfa_for_each_class():
    rng = np.random.default_rng(0)
    X = list(set(map(tuple, draw(rng, 300, 9, 3))))
    y = rng.integers(3, size=len(X))
    model, probes = wl.SequenceClassifier("merging").fit(X, y), draw(rng, 200, 12, 3)
    assert (model.predict(X) == y).all()
    for label in range(3):
        accepted = model.automaton_for(label).weights(probes)
        np.testing.assert_allclose(accepted, model.predict(probes) == label)
    assert "5 states" in wl.SequenceClassifier("merging", n_states=5).fit(X, y).summary()


def test_alergia_finds_a_known_machine():
    truth = wl.random_dpfa(6, 3, random_state=2)
    learned = wl.MergingModel().fit(truth.sample(20_000)).automaton_
    assert learned.n_states == truth.minimize().n_states
    assert learned.total() == pytest.approx(1)
    assert learned.distance(truth) < 0.01
    assert np.count_nonzero(learned.transitions, axis=2).max() == 1
