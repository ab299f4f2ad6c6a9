"""Every construction against enumeration."""

import itertools
import math
from functools import cache, reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import Machine, signed_machine, stochastic_machine, strings_up_to
from scipy.linalg import block_diag

import wfalearn as wl

SHORT, MANY = strings_up_to(2, 4), strings_up_to(2, 11)
SEEDS, SIZES = st.integers(0, 999), st.integers(1, 4)


def values(machine, strings=SHORT):
    return np.array([machine.weight(x) for x in strings])


def assert_computes(wfa, expected):
    np.testing.assert_allclose(wfa.weights(SHORT), expected, rtol=1e-8, atol=1e-12)


def finite_machine(n_states, seed):
    """No string is longer than the states, so sums over short strings are exact."""
    machine = signed_machine(n_states, 2, seed, size=2)
    return machine._replace(transitions=np.triu(machine.transitions, 1))


@given(SIZES, SIZES, SEEDS)
def test_algebra(n, m, seed):
    f, g = signed_machine(n, 2, seed), signed_machine(m, 2, seed + 1)
    a, b = wl.WFA(*f), wl.WFA(g.initial, g.transitions[::-1], g.final, [1, 0])
    assert_computes(a + b, values(f) + values(g))
    assert_computes(np.float64(2) * a - b / 4, 2 * values(f) - values(g) / 4)
    assert_computes(a * b, values(f) * values(g))
    assert_computes(a.reverse(), [f.weight(x[::-1]) for x in SHORT])
    assert_computes(a.change_basis(np.eye(n) + np.tri(n)), values(f))
    splits = [sum(f.weight(x[:i]) * g.weight(x[i:]) for i in range(len(x) + 1)) for x in SHORT]
    assert_computes(a.concatenate(b), splits)


@given(SIZES, SEEDS)
def test_star(n, seed):
    f = signed_machine(n, 2, seed)
    f = f._replace(initial=f.initial * 0.4 / max(1, abs(f.weight(()))))

    @cache
    def starred(x):
        pieces = sum(f.weight(x[:i]) * starred(x[i:]) for i in range(1, len(x) + 1))
        return ((not x) + pieces) / (1 - f.weight(()))

    assert_computes(wl.WFA(*f).star(), list(map(starred, SHORT)))


@given(SIZES, SEEDS)
def test_sums_and_norms(n, seed):
    f, g = finite_machine(n, seed), finite_machine(4, seed + 1)
    a, b, x, y = wl.WFA(*f), wl.WFA(*g), values(f), values(g)
    found = a.total(), a.inner(b), a.distance(b), a.norm(), a.norm(4), a.norm(math.inf)
    expected = (
        x.sum(),
        x @ y,
        np.linalg.norm(x - y),
        *(np.linalg.norm(x, p) for p in (2, 4, np.inf)),
    )
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-12)
    hankel = np.array([[g.weight(p + s) for s in SHORT] for p in SHORT])
    singular = np.linalg.svd(hankel)[1][:4]
    np.testing.assert_allclose(b.singular_values(), singular, rtol=1e-6)
    assert b.schatten_norm(1) == pytest.approx(singular.sum(), rel=1e-8)


def test_the_iterative_solver_agrees_with_the_kronecker_matrix():
    f, g = signed_machine(36, 3, 0, size=0.55), signed_machine(30, 3, 1)

    def inner(f, g):
        total = sum(map(np.kron, f.transitions, g.transitions, strict=True))
        ahead = np.linalg.solve(np.eye(len(total)) - total, np.kron(f.final, g.final))
        return np.kron(f.initial, g.initial) @ ahead

    expected = (inner(f, f) + inner(g, g) - 2 * inner(f, g)) ** 0.5
    assert wl.WFA(*f).distance(wl.WFA(*g)) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("length", [20, 40, 90])
def test_sums_of_squares_hold_when_the_weight_is_on_long_strings(length):
    word = wl.WFA.from_dfa({(i, 0): i + 1 for i in range(length)}, 0, [length])
    single = word * wl.WFA([1], [[[0.3]]], [1])
    found = (
        single.norm(),
        single.inner(single) ** 0.5,
        single.distance(2 * single),
        single.singular_values()[0],
    )
    np.testing.assert_allclose(found, 0.3**length, rtol=1e-8)


def test_an_awkward_basis_is_no_distance_away():
    wfa = wl.random_pfa(9, 3)
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=(9, 9)))
    skewed = wfa.change_basis(left * np.geomspace(1, 1e3, 9) @ right)
    assert wfa.distance(skewed) < 1e-8 * wfa.norm()
    assert skewed.norm() == pytest.approx(wfa.norm(), rel=1e-8)


def test_weight_norms():
    wfa = wl.WFA([3, -4], [[[1, -8], [0, 2]]], [1, 1])
    assert (wfa.weight_norm(1), wfa.weight_norm(math.inf)) == (9, 10)
    assert wl.WFA(*stochastic_machine(4, 3, 0)).weight_norm(1, math.inf) == pytest.approx(1)


def test_expectations_and_the_chance_of_a_pattern():
    f = stochastic_machine(3, 2, 0, stop=0.58)
    f = Machine(f.initial, f.transitions * 0.2, f.final)
    wfa, weights = wl.WFA(*f), values(f, MANY)
    weights /= weights.sum()
    assert wfa.expected_counts()[1] == pytest.approx(weights @ [sum(x) for x in MANY], rel=1e-7)
    assert wfa.expected_length() == pytest.approx(weights @ [len(x) for x in MANY], rel=1e-7)
    odd = wl.WFA.from_dfa([[0, 1], [1, 0]], 0, [1])
    assert wfa.probability_of(odd) == pytest.approx(weights @ [sum(x) % 2 for x in MANY], rel=1e-7)


def test_a_dfa_in_each_spelling():
    nested = {"even": {"a": "odd"}, "odd": {"a": "even", "b": "odd"}}
    flat = {(q, s): r for q, row in nested.items() for s, r in row.items()}
    table = wl.WFA.from_dfa([[1, -1], [0, 1]], 0, [1], "ab")
    for dfa in (
        wl.WFA.from_dfa(nested, "even", {"odd"}),
        wl.WFA.from_dfa(flat, "even", ["odd"]),
        table,
    ):
        assert dfa.weights(["", "a", "ab", "ba", "aba"]).tolist() == [0, 1, 1, 0, 0]


def test_a_large_sparse_machine_stays_sparse():
    n = 50_000
    chain = wl.WFA.from_dfa({(q, q % 3): q + 1 for q in range(n)}, 0, [5, n])
    assert (chain + 2 * chain.reverse()).total() == pytest.approx(6)
    with pytest.raises(wl.LimitError, match="5,000 states"):
        chain.minimize()


@pytest.mark.parametrize(("n_states", "n_symbols"), [(1, 2), (6, 1), (7, 2), (60, 3)])
def test_minimisation_removes_hidden_copies(n_states, n_symbols):
    rng = np.random.default_rng(0)
    f = wl.WFA(*signed_machine(n_states, n_symbols, 0, size=0.9))
    padded = (f + 2 * f).change_basis(rng.normal(size=(2 * n_states,) * 2))
    strings = strings_up_to(n_symbols, 4)
    assert padded.minimize().n_states == n_states
    np.testing.assert_allclose(
        padded.minimize().weights(strings), 3 * f.weights(strings), rtol=1e-7
    )
    assert padded.equivalent(3 * f)
    assert not padded.equivalent(3.00001 * f)
    zero = (padded - 3 * f).minimize()
    assert (zero.n_states, zero([0]), zero.total(), zero.norm()) == (0, 0, 0, 0)


def test_minimisation_ignores_the_units_of_states():
    f = wl.WFA(*signed_machine(4, 2, 0))
    assert f.change_basis(np.diag([1e-6, 1, 1e6, 1])).minimize().n_states == 4


def test_a_counterexample_is_a_shortest_one():
    def cycle(n):
        return wl.WFA.from_dfa(
            {(q, s): (q + (s == "a")) % n for q in range(n) for s in "ab"}, 0, [0]
        )

    assert cycle(40).counterexample(cycle(41)) == ["a"] * 40
    assert cycle(12).equivalent(cycle(3) * cycle(4))
    assert (cycle(3) * cycle(6)).minimize().equivalent(cycle(6))
    assert cycle(2).counterexample(0 * cycle(2)) == []


@given(st.integers(2, 8), SEEDS)
def test_truncation_keeps_within_its_bound(n, seed):
    wfa = wl.WFA(*signed_machine(n, 2, seed, size=0.35))
    assert wfa.singular_value_automaton().distance(wfa) < 1e-7 * wfa.norm()
    for kept in range(1, n):
        assert wfa.truncate(kept).n_states == kept
        assert (
            0 < wfa.truncate(kept).distance(wfa) <= wfa.truncation_bound(kept) * (1 + 1e-6) + 1e-6
        )


@pytest.mark.parametrize("n_states", [2, 30, 70])
def test_divergence_is_refused(n_states):
    growing, small = (wl.WFA(*signed_machine(n_states, 2, 3, size)) for size in (3, 0.2))
    assert [growing.converges(kind) for kind in ("sum", "squares", "absolute")] == [False] * 3
    for ask in (
        growing.total,
        growing.norm,
        lambda: growing.truncate(1),
        lambda: growing.distance(small),
    ):
        with pytest.raises(wl.DivergenceError):
            ask()


@pytest.mark.parametrize("n_states", [2, 30])
def test_states_that_cancel_may_diverge(n_states):
    growing, small = (wl.WFA(*signed_machine(n_states, 2, 3, size)) for size in (3, 0.2))
    assert (growing + small - growing).total() == pytest.approx(small.total())
    assert growing.distance(growing) < 1e-9


@pytest.mark.parametrize("rate", [0.9999, 1, 1.001])
def test_a_sum_that_barely_fades_is_settled_early(rate, monkeypatch):
    qr, calls = np.linalg.qr, []
    monkeypatch.setattr(np.linalg, "qr", lambda *a, **k: calls.append(1) or qr(*a, **k))
    slow = wl.WFA([1], [[[rate]]], [1])
    if rate < 1:
        assert slow.norm() == pytest.approx((1 - rate**2) ** -0.5)
    else:
        assert not slow.converges("squares")
    assert len(calls) < 2000


def test_mismatched_alphabets_are_named():
    with pytest.raises(wl.InputError, match="different alphabets: only one has"):
        wl.WFA([1], [[[1]]], [1], "a") + wl.WFA([1], [[[1]]], [1], "b")


@given(SEEDS, st.lists(st.integers(0, 1), max_size=4))
def test_semirings_and_the_best_path(seed, string):
    f = Machine(*(part * (part > 0) for part in signed_machine(3, 2, seed)))
    paths = {
        path: f.initial[path[0]]
        * np.prod(f.transitions[string, path[:-1], path[1:]])
        * f.final[path[-1]]
        for path in itertools.product(range(3), repeat=len(string) + 1)
    }
    wfa, total, best = wl.WFA(*f), sum(paths.values()), max(paths.values())
    with np.errstate(divide="ignore"):
        costs = {"log": -np.log(total), "tropical": -np.log(best)}
    for semiring, value in {
        "real": total,
        "max-times": best,
        "boolean": total > 0,
        **costs,
    }.items():
        assert wfa.evaluate([string], semiring)[0] == pytest.approx(value, rel=1e-9)
    path = wfa.best_path(string)
    assert (paths[tuple(path.states)] if path else 0) == pytest.approx(best)


def test_signed_weights_have_no_costs():
    with pytest.raises(wl.InputError, match="negative weights"):
        wl.WFA([1], [[[-1]]], [1]).evaluate([[0]], "tropical")


@pytest.mark.parametrize("seed", range(4))
def test_the_likeliest_strings(seed):
    f = stochastic_machine(4, 2, seed)
    found = wl.WFA(*f).likeliest_strings(8)
    np.testing.assert_allclose([w for _, w in found], np.sort(values(f, MANY))[::-1][:8])
    np.testing.assert_allclose([w for _, w in found], [f.weight(x) for x, _ in found])


@given(SIZES, SEEDS)
def test_blocks_and_reconstruction(n, seed):
    f = signed_machine(n, 2, seed)
    block = wl.hankel_block(wl.WFA(*f), 3, 2)
    expected = [[f.weight((*p, 1, *s)) for s in block.suffixes] for p in block.prefixes]
    np.testing.assert_allclose(block.shifted[1], expected, rtol=1e-8, atol=1e-13)
    np.testing.assert_allclose(block.forward @ block.backward, block.values)
    assert wl.reconstruct(block).n_states == n
    assert_computes(wl.reconstruct(block), values(f))


def test_large_automata_have_the_distance_of_their_small_forms():
    rng = np.random.default_rng(0)
    small = [signed_machine(3, 2, seed) for seed in (0, 1)]
    large = []
    for seed, machine in enumerate(small):
        idle = wl.WFA(*signed_machine(110, 2, seed)[:2], np.zeros(110))
        turn = np.linalg.qr(rng.normal(size=(113, 113)))[0]
        large.append((wl.WFA(*machine) + idle).change_basis(turn))
    ends = [np.concatenate(pair) for pair in ([m[0] for m in small], [small[0][2], -small[1][2]])]
    blocks = [block_diag(*pair) for pair in zip(small[0][1], small[1][1], strict=True)]
    series = np.linalg.inv(np.eye(36) - sum(np.kron(block, block) for block in blocks))
    expected = np.kron(ends[0], ends[0]) @ series @ np.kron(ends[1], ends[1])
    assert large[0].distance(large[1]) == pytest.approx(expected**0.5, rel=1e-9)


def test_a_large_tangled_machine_is_summed_weighed_and_sampled():
    rng, n = np.random.default_rng(0), 4000
    table, accepting = rng.integers(n, size=(n, 3)), rng.random(n) < 0.3
    dfa = wl.WFA.from_dfa(table, 0, np.flatnonzero(accepting).tolist())
    machine = dfa * wl.WFA([1], np.full((3, 1, 1), 0.25), [1])
    ahead = np.zeros(n)
    for _ in range(200):
        ahead = accepting + 0.25 * ahead[table].sum(axis=1)
    assert machine.total() == pytest.approx(ahead[0], rel=1e-12)

    def is_accepted(string):
        return accepting[reduce(lambda state, symbol: table[state, symbol], string, 0)]

    strings = rng.integers(3, size=(20, 900)).tolist()
    signs, logs = machine.log_weights(strings)
    np.testing.assert_array_equal(signs, list(map(is_accepted, strings)))
    np.testing.assert_allclose(logs[signs > 0], 900 * np.log(0.25))
    drawn = machine.sample(5000)
    assert all(map(is_accepted, drawn))
    share = 0.25 * ahead[table[0, 1]] / ahead[0]
    assert np.mean([x[:1] == [1] for x in drawn]) == pytest.approx(share, abs=0.02)
