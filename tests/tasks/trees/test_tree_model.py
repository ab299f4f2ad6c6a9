import ast

import numpy as np
import pytest
from oracles import stochastic_machine, strings_up_to, trees_of

import wfalearn as wl

ARITHMETIC = [
    ("E", "E+T", 0.3), ("E", "T", 0.7), ("T", "T*F", 0.3), ("T", "F", 0.7),
    ("F", "(E)", 0.1), ("F", "x", 0.5), ("F", "y", 0.3), ("F", "-F", 0.1),
]  # fmt: skip


SMALL = [tree for size in range(1, 10) for tree in trees_of(size)]


def unary(string):
    return wl.Tree.flat([*((symbol, 1) for symbol in string), ("end", 0)])


def test_on_unary_trees_it_is_the_spectral_model_of_strings():
    strings = strings_up_to(2, 5)
    drawn = stochastic_machine(3, 2, 1).draw(5000, np.random.default_rng(0))
    trees, theirs = wl.TreeModel(3).fit(map(unary, drawn)), wl.SpectralModel(3).fit(drawn)
    np.testing.assert_allclose(
        trees.automaton_.weights(map(unary, strings)), theirs.automaton_.weights(strings), atol=0.01
    )


def test_a_sample_gives_proper_probabilities_near_the_truth(tmp_path):
    """What is below g depends on a state that only the distant root's side shows."""
    g, f = np.diag([0.6, 0.6, 0]), np.zeros((3, 3, 3))
    f[2, 0, 1] = 1
    truth = wl.WTA([0, 0, 1], {"a": [0.36, 0.04, 0], "b": [0.04, 0.36, 0], "g": g, "f": f})
    wl.save(wl.TreeModel().fit(truth.sample(4000)), tmp_path / "m.wfa")
    model, fresh = wl.load(tmp_path / "m.wfa"), truth.sample(1000, 1)
    assert (truth.log_weights(fresh).logs - model.score_samples(fresh)).mean() < 0.02
    assert 0.7 < np.exp(model.score_samples(SMALL)).sum() <= 1
    odd = model.score_samples([("new", "a", "b", "c"), ("f", "a", "b")])
    assert -np.inf < odd[0] < odd[1] == pytest.approx(model.score_samples([("f", "a", "b")])[0])


def test_programs_and_very_deep_trees():
    programs = [ast.parse(f"x = f({n}) + y[{'-' * (n % 3)}1]") for n in range(30)]
    usual, odd = wl.TreeModel().fit(programs).score_samples([programs[0], ast.parse("del x")])
    assert usual > odd + 5
    (deep,) = wl.parse_trees("(g " * 10_000 + "a" + ")" * 10_000)
    assert np.isfinite(wl.TreeModel().fit([deep]).score([deep]))


def test_a_label_must_be_hashable():
    with pytest.raises(wl.InputError, match="not hashable"):
        wl.TreeModel().fit([wl.Tree("f", [["x"], "a"])])


@pytest.mark.parametrize(
    "rules",
    [
        [("E", "E+E", 0.3), ("E", "x", 0.7)],
        ARITHMETIC,
        [("S", "aSSb", 0.15), ("S", "bSSa", 0.15), ("S", "T", 0.7), ("T", "a", 1)],
    ],
    ids=["sums", "arithmetic", "rules alike in the middle"],
)
def test_the_default_model_finds_a_grammar(rules, tmp_path):
    truth = wl.WTA.from_grammar(rules)
    wl.save(wl.TreeModel().fit(truth.sample(1500)), tmp_path / "m.wfa")
    found, fresh = wl.load(tmp_path / "m.wfa").automaton_, truth.sample(200, 1)
    logs = found.log_weights([tree.binarised(collapse=False) for tree in fresh]).logs
    assert np.abs(logs - truth.log_weights(fresh).logs).mean() < 0.1
    assert found.total() == pytest.approx(1)
    assert (truth.weights([tree.unbinarised() for tree in found.sample(50)]) > 0).all()


def test_a_grammar_with_too_many_labels_pools_the_rarest():
    rare = [("S", (f"A{n}", "x"), "y") for n in range(300)]
    model = wl.TreeModel().fit(rare + [("S", ("B", "x"), "z")] * 300)
    assert model.n_states_ <= 200
    assert model.automaton_(("S", ("B", "x"), "z")) == pytest.approx(0.5, abs=0.02)
    assert model.automaton_.total() == pytest.approx(1, abs=0.02)
