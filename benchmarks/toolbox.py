"""The automaton toolbox: minimisation, truncation, distances, and learning from queries."""

import tempfile
from pathlib import Path

import numpy as np
from harness import isolated, peak_megabytes, spice_file, timed
from spectral import bits, train_and_test

import wfalearn as wl


def signed(n_states, n_symbols, seed):
    """The spectral radius of Σ A[s] ⊗ A[s] is about 0.8."""
    rng = np.random.default_rng(seed)
    transitions = rng.normal(
        0, (0.8 / n_states / n_symbols) ** 0.5, (n_symbols, n_states, n_states)
    )
    return wl.WFA(rng.normal(size=n_states), transitions, rng.normal(size=n_states))


def redundant(n_states, n_symbols):
    half, rng = signed(n_states // 2, n_symbols, 0), np.random.default_rng(0)
    return (half + half).change_basis(np.linalg.qr(rng.normal(size=(n_states, n_states)))[0])


def time_operations(n_states):
    first, second = signed(n_states, 10, 0), signed(n_states, 10, 1)
    times = [timed(first.truncate, 20)[1], timed(first.distance, second)[1]]
    smallest, seconds = timed(redundant(n_states, 10).minimize)
    assert smallest.n_states == n_states // 2
    return [*times, seconds, peak_megabytes()]


def operations():
    yield ["states", "`truncate`", "`distance`", "`minimize`", "process peak"]
    for n_states in (300, 1000):
        *times, peak = isolated("toolbox", "time_operations", n_states)
        yield [n_states, *(f"{seconds:.1f} s" for seconds in times), f"{peak:,.0f} MB"]


def against_splearn():
    wfa = redundant(100, 10)
    with tempfile.TemporaryDirectory() as folder:
        wl.write_automaton(wfa, path := Path(folder) / "a.json")
        n_theirs, theirs = isolated("peer_splearn", "minimise", str(path))
    smallest, ours = timed(wfa.minimize, repeats=3)
    yield ["scikit-splearn", "wfalearn", "speed-up"]
    yield [
        f"{theirs:.2f} s ({n_theirs} states)",
        f"{ours:.3f} s ({smallest.n_states} states)",
        f"**{theirs / ours:.0f}x**",
    ]


def answering_in(dtype, wfa):
    return lambda strings: wfa.weights(strings).astype(dtype)


def queries():
    yield ["machine", "exact", "queries", "of 3·k·n²"]
    for name, target, dtype in [
        ("signed", signed(50, 5, 7), np.float64),
        ("sparse PFA", wl.random_pfa(50, 5, random_state=7), np.float64),
        ("signed, in float32", signed(50, 5, 7), np.float32),
    ]:
        learned = wl.learn_function(answering_in(dtype, target), target.alphabet)
        is_close = learned.distance(target) < 1e-5 * target.norm()
        is_right = learned.equivalent(target, 1e-6) if dtype is np.float64 else is_close
        is_exact = "yes" if is_right and learned.n_states == target.n_states else "no"
        yield [name, is_exact, f"{learned.n_queries:,}", f"{learned.n_queries / 37_500:.0%}"]


def distillation():
    yield ["problem", "mixture", "60 states", "time"]
    for problem in (2, 9):
        train, test = train_and_test(wl.read_sequences(spice_file(problem)))
        model = wl.SequenceModel("quick").fit(train)
        small, seconds = timed(wl.compress, model, 60)
        yield [
            problem,
            f"{bits(model, test):.3f}",
            f"{bits(wl.as_model(small), test):.3f}",
            f"{seconds:.1f} s",
        ]
