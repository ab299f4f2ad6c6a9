"""What reads single paths: Viterbi in an HMM, and the refusal after a change of basis."""

import itertools
import math

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from oracles import stochastic_machine, strings_up_to

import wfalearn as wl
from wfalearn.automata.operators import HMMOperators

WORDS = ["cat", "cot", "act", "at", "to", "tot"]


def lexicon():
    moves = {(word[:i], word[i]): word[: i + 1] for word in WORDS for i in range(len(word))}
    return wl.WFA.from_dfa(moves, "", WORDS)


def test_the_textbook_viterbi_path():
    hmm = wl.WFA.from_hmm([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]])
    path = hmm.best_path([0, 1, 2])
    assert path.states == [0, 0, 1, 1]
    assert math.exp(path.log_weight) == pytest.approx(0.6 * 0.5 * 0.7 * 0.4 * 0.3 * 0.6)
    assert hmm.best_path([]) == ([0], pytest.approx(0))


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_is_hmmlearns(seed):
    rng, peer = np.random.default_rng(seed), CategoricalHMM(4, n_features=3)
    peer.startprob_ = np.append(rng.dirichlet(np.ones(3)), 0)
    peer.transmat_ = np.hstack([rng.dirichlet(np.ones(3), 4), np.zeros((4, 1))])
    peer.emissionprob_ = rng.dirichlet(np.ones(3), 4)
    hmm, string = wl.from_hmmlearn(peer), rng.integers(3, size=seed + 1)
    log_weight, states = peer.decode(string[:, None])
    rescaled = hmm.change_basis(np.diag([1, 2, 5, 9]))
    for same in (hmm, hmm.trim(), hmm.with_alphabet([2, 7, 1, 0]), rescaled):
        path = same.best_path(string)
        assert path.states == [*states, peer.transmat_[states[-1]].argmax()]
        assert path.log_weight == pytest.approx(log_weight)
        assert same.evaluate([string], "tropical")[0] == pytest.approx(-log_weight)
        assert same.evaluate([string], "max-times")[0] == pytest.approx(math.exp(log_weight))
        assert same.evaluate([string], "log")[0] == pytest.approx(-peer.score(string[:, None]))


def test_the_last_state_of_an_hmm_that_stops_emits_the_end():
    rng, string = np.random.default_rng(0), [0, 1, 1]
    start, moves = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    emissions = rng.dirichlet(np.ones(3), 3).T.copy()
    weights = {
        path: start[path[0]]
        * moves[path[:-1], path[1:]].prod()
        * emissions[[*string, 2], path].prod()
        for path in itertools.product(range(3), repeat=4)
    }
    path = wl.WFA(start, HMMOperators(emissions[:2], moves), emissions[2]).best_path(string)
    assert tuple(path.states) == max(weights, key=weights.get)
    assert math.exp(path.log_weight) == pytest.approx(max(weights.values()))


CHANGES = {
    "minimize": lambda a: a.minimize(),
    "truncate": lambda a: a.truncate(3),
    "singular form": lambda a: a.singular_value_automaton(),
    "change_basis": lambda a: a.change_basis(np.tri(a.n_states)),
    "reconstruct": lambda a: wl.reconstruct(wl.hankel_block(a, 2)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_basis_refuses_single_paths(change):
    dfa = lexicon()
    changed = CHANGES[change](dfa)
    pairs = wl.WFA(
        changed.initial,
        changed.operators,
        changed.final,
        [(s, s) for s in "acot"],
        changed.has_paths,
    )
    derived = [
        changed, 2 * changed, dfa + changed, changed * dfa, dfa.concatenate(changed),
        changed.star(), changed.reverse(), changed.with_alphabet("tacox").trim(),
        dfa + changed.with_alphabet("toca"), wl.convert(changed, "prefix", "string"),
        wl.IOWFA.from_pairs(pairs).invert().compose(dfa).project(),
    ]  # fmt: skip
    for wfa in derived:
        for semiring in ("boolean", "tropical", "max-times"):
            with pytest.raises(wl.InputError, match="change of basis"):
                wfa.evaluate(WORDS, semiring)
        with pytest.raises(wl.InputError, match="change of basis"):
            wfa.best_path("cat")
    np.testing.assert_allclose(changed.evaluate(WORDS, "real"), changed.weights(WORDS), atol=1e-12)


def test_paths_survive_what_keeps_them():
    dfa, strings = lexicon(), ["".join("acot"[s] for s in x) for x in strings_up_to(4, 3)]
    renumbered = dfa.change_basis(3 * np.eye(dfa.n_states)[::-1])
    for same in (renumbered, dfa.reverse().reverse(), dfa * dfa, dfa + dfa):
        assert same.evaluate(strings, "boolean").tolist() == [x in WORDS for x in strings]
    minimal = wl.WFA(*stochastic_machine(3, 2, 0))
    assert minimal.minimize().best_path([0, 1]) == minimal.best_path([0, 1])


def test_a_change_of_basis_made_elsewhere_shows_in_its_rounding():
    dfa = lexicon()
    noise = np.random.default_rng(0).normal(0, 1e-17, dfa.transitions.shape)
    rounded = wl.WFA(dfa.initial, dfa.transitions + noise, dfa.final, dfa.alphabet)
    assert rounded.equivalent(dfa)
    with pytest.raises(wl.InputError, match="change of basis"):
        rounded.evaluate(WORDS, "boolean")
