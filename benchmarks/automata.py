"""Every operation on automata, on machines of odd shapes, at three sizes."""

import numpy as np
from methods import reloaded
from shapes import cell

import wfalearn as wl
from wfalearn.automata.operators import Arcs
from wfalearn.automata.wfa import from_arcs


def stochastic(n_states, n_symbols, arcs_a_state):
    """Each state has some arcs at random, and stops one time in ten."""
    rng, size = np.random.default_rng(0), n_states * arcs_a_state
    sources = np.arange(n_states).repeat(arcs_a_state)
    chances = 0.9 * rng.dirichlet(np.full(arcs_a_state, 0.3), n_states).ravel()
    arcs = Arcs(
        rng.integers(n_symbols, size=size), sources, rng.integers(n_states, size=size), chances
    )
    return from_arcs(np.eye(1, n_states)[0], arcs, np.full(n_states, 0.1), range(n_symbols))


# The number of weights grows tenfold from the second size to the third.
MACHINES = {
    "dense: 3, 60, 190 states": [(n, 4, 8 * n) for n in (3, 60, 190)],
    "sparse: 10, 600, 6,000 states": [(n, 4, 4) for n in (10, 600, 6000)],
    "8 states: 10, 5,000, 50,000 symbols": [(8, k, k) for k in (10, 5000, 50_000)],
}


def strings(machine):
    return np.random.default_rng(0).integers(len(machine.alphabet), size=(500, 20))


def parity(machine):
    return wl.WFA.from_dfa(np.repeat([[1], [0]], len(machine.alphabet), axis=1), 0, [0])


OPERATIONS = {
    "`weights`, 10,000 symbols": lambda a: a.weights(strings(a)),
    "`evaluate`, tropical": lambda a: a.evaluate(strings(a), "tropical"),
    "`best_path`, 1,000 symbols": lambda a: a.best_path(strings(a).ravel()[:1000]),
    "`sample`, 1,000 strings": lambda a: a.sample(1000),
    "`likeliest_strings`": lambda a: a.likeliest_strings(),
    "`+`, `concatenate`, `star`, `reverse`": lambda a: (
        a + a,
        a.concatenate(a),
        a.star(),
        a.reverse(),
    ),
    "`total`, `expected_length`": lambda a: (a.total(), a.expected_length()),
    "`probability_of` a DFA": lambda a: a.probability_of(parity(a)),
    "`minimize`": lambda a: a.minimize(),
    "`equivalent`": lambda a: a.equivalent(a),
    "`norm`": lambda a: a.norm(),
    "`truncate`": lambda a: a.truncate(2),
    "`save` and `load`": reloaded,
}


def every_operation():
    yield ["", *MACHINES]
    machines = [[stochastic(*size) for size in sizes] for sizes in MACHINES.values()]
    for name, operation in OPERATIONS.items():
        yield [name, *(cell(operation, each, repeats=2) for each in machines)]
