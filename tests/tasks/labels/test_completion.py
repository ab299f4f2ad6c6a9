import numpy as np
import pytest
from oracles import signed_machine, strings_up_to

import wfalearn as wl

TUTORIAL = {"bab": 1, "bbb": 0, "aaa": 3, "a": 1, "ab": 1, "aa": 2, "aba": 2, "bb": 0}


def test_the_tutorials_eight_strings():
    block = wl.complete_hankel(list(TUTORIAL), list(TUTORIAL.values()), penalty=1e-3)
    cells = {
        "".join(p + s): block.values[i, j]
        for i, p in enumerate(block.prefixes)
        for j, s in enumerate(block.suffixes)
    }
    assert {x: cells[x] for x in TUTORIAL} == pytest.approx(TUTORIAL, abs=0.03)
    model = wl.SequenceRegressor("completion").fit(list(TUTORIAL), list(TUTORIAL.values()))
    np.testing.assert_allclose(model.predict(list(TUTORIAL)), list(TUTORIAL.values()), atol=0.3)


@pytest.mark.parametrize(
    ("loss", "p", "limit"),
    [
        ("squared", 1, {"penalty": 0.01}),
        ("squared", 1, {"radius": 8.0}),
        ("absolute", 1, {"penalty": 0.02}),
        ("squared", 2, {"penalty": 0.01}),
        ("absolute", 2, {"radius": 3.0}),
    ],
)
def test_the_optimum_is_cvxpys(loss, p, limit):
    cp = pytest.importorskip("cvxpy")
    rng, machine, strings = (
        np.random.default_rng(0),
        signed_machine(2, 2, 3, 1),
        strings_up_to(2, 5),
    )
    X = [strings[i] for i in rng.integers(len(strings), size=50)]
    y = np.array(list(map(machine.weight, X)))
    y = rng.normal(y / y.std(), 0.1)
    block = wl.complete_hankel(X, y, loss=loss, norm=p, **limit)
    numbers = {}
    cells = [
        numbers.setdefault(u + v, len(numbers)) for u in block.prefixes for v in block.suffixes
    ]
    h = cp.Variable(len(numbers))
    matrix, errors = cp.reshape(h[cells], block.values.shape, "C"), h[[numbers[x] for x in X]] - y
    norm = cp.normNuc(matrix) if p == 1 else cp.norm(matrix, "fro")
    risk = (cp.sum_squares(errors) if loss == "squared" else cp.norm1(errors)) / len(y)
    cost = risk + limit.get("penalty", 0) * (norm if p == 1 else cp.sum_squares(matrix))
    best = cp.Problem(cp.Minimize(cost), [norm <= limit.get("radius", 1e3)]).solve()
    ours = np.empty(len(numbers))
    ours[cells] = block.values.ravel()
    assert (ours[cells] == block.values.ravel()).all()  # the ties are exact
    h.value = ours
    assert norm.value <= limit.get("radius", 1e3) * (1 + 1e-9)
    assert cost.value == pytest.approx(best, rel=3e-3)


@pytest.mark.parametrize("limit", [{"penalty": 1e-4}, {"radius": 10.0}])
def test_the_tutorials_block_gives_the_count_of_a(limit):
    wfa = wl.reconstruct(wl.complete_hankel(list(TUTORIAL), list(TUTORIAL.values()), **limit))
    strings = ["".join("ab"[s] for s in x) for x in strings_up_to(2, 5)]
    assert wfa.n_states == 2
    np.testing.assert_allclose(wfa.weights(strings), [x.count("a") for x in strings], atol=0.05)


def test_a_completed_block_gives_the_machine_behind_it():
    machine, strings = signed_machine(3, 2, 1, size=1), strings_up_to(2, 5)
    values = np.array(list(map(machine.weight, strings)))
    seen = np.random.default_rng(0).permutation(len(strings))[:45]
    block = wl.complete_hankel([strings[i] for i in seen], values[seen], penalty=1e-5)
    np.testing.assert_allclose(
        wl.reconstruct(block).weights(strings), values, atol=0.02 * values.std()
    )
    assert wl.reconstruct(block, 2).n_states == 2


@pytest.mark.parametrize("lengths", [(4, 3), (3, 4)])
def test_a_block_holds_its_own_shifts(lengths):
    machine, strings = signed_machine(8, 2, 0, size=1), strings_up_to(2, 9)[::20]
    wfa = wl.reconstruct(wl.hankel_block(wl.WFA(*machine), *lengths)._replace(shifted={}))
    assert wfa.n_states == 8
    np.testing.assert_allclose(wfa.weights(strings), list(map(machine.weight, strings)), atol=1e-7)


def test_a_block_that_does_not_show_a_symbol_is_refused():
    with pytest.raises(wl.InputError, match="does not show what 'a' does"):
        wl.reconstruct(wl.HankelBlock([(), ("a", "a")], [()], np.ones((2, 1)), {}))


def test_a_completed_automaton_has_no_paths_also_after_saving(tmp_path):
    model = wl.SequenceRegressor("completion").fit(["", "a", "aa", "aaa"], [8, 4, 2, 1])
    wl.save(model, tmp_path / "m.wfa")
    assert not wl.load(tmp_path / "m.wfa").automaton_.has_paths
