import numpy as np
import pytest
from oracles import Machine, stochastic_machine, strings_up_to
from scipy import sparse
from scipy.sparse.csgraph import structural_rank

import wfalearn as wl
from wfalearn.data.encoding import encode_sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel import recovery
from wfalearn.hankel.basis import Candidates
from wfalearn.hankel.blocks import count_blocks, matching_basis
from wfalearn.hankel.factorisation import truncated_svd

# The example of Balle's tutorial "Automata Learning" (2018).
TUTORIAL = [
    "aa",
    "b",
    "bab",
    "a",
    "bbab",
    "abb",
    "babba",
    "abbb",
    "ab",
    "a",
    "aabba",
    "baa",
    "abbab",
    "baba",
    "bb",
    "a",
]


def block(strings, statistic, prefixes, suffixes):
    encoding, sample = encode_sample(strings, None, ends=True)
    candidates = Candidates(SubstringTrie(sample), statistic, 1e9)

    def cell(prefix, suffix):
        codes = ([encoding.coded.encode(string).tolist()] for string in (prefix, suffix))
        return count_blocks(candidates.trie, candidates.given(*codes)).matrix().sum()

    return np.array([[cell(prefix, suffix) for suffix in suffixes] for prefix in prefixes])


def test_the_tutorials_block():
    expected = [[0.19, 0.06], [0.06, 0.06], [0.0, 0.06], [0.06, 0.06]]
    found = block(TUTORIAL, "string", ["", "a", "b", "ba"], ["a", "b"]) / 16
    np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.mark.parametrize(
    ("statistic", "count"),
    [
        ("prefix", str.startswith),
        ("substring", lambda x, part: sum(x.startswith(part, i) for i in range(len(x) + 1))),
    ],
)
def test_blocks_count_what_their_definitions_say(statistic, count):
    basis = ["", "a", "b", "ba", "abb"]
    expected = [[sum(count(x, p + s) for x in TUTORIAL) for s in basis] for p in basis]
    np.testing.assert_array_equal(block(TUTORIAL, statistic, basis, basis), expected)


def acyclic_machine():
    """Its strings are finite in number, so weighting them all gives the exact blocks."""
    rng = np.random.default_rng(5)
    transitions, final = np.triu(rng.uniform(0.2, 1, (2, 6, 6)), 1), rng.uniform(0.2, 1, 6)
    totals = transitions.sum(axis=(0, 2)) + final
    return Machine(np.eye(6)[0], transitions / totals[:, None], final / totals)


@pytest.mark.parametrize("hankel", ["string", "prefix", "substring"])
@pytest.mark.parametrize("basis", ["all", "frequent", (strings_up_to(2, 5),) * 2], ids=str)
@pytest.mark.parametrize("scale", [True, False])
def test_exact_blocks_give_back_the_machine(hankel, basis, scale):
    machine, strings = acyclic_machine(), strings_up_to(2, 7)
    weights = np.array([machine.weight(string) for string in strings])
    model = wl.SpectralModel(50, hankel, basis, basis_length=5, scale=scale)
    model.fit(strings, sample_weight=weights)
    assert model.n_states_ == 6
    assert "6 states" in model.summary()
    np.testing.assert_allclose(model.automaton_.weights(strings), weights, atol=1e-10)


def test_a_cyclic_machine_is_recovered_through_the_randomised_path():
    machine, strings = stochastic_machine(3, 2, seed=2, stop=0.58), strings_up_to(2, 15)
    weights = np.array([machine.weight(string) for string in strings])
    model = wl.SpectralModel(3, "string", "all", basis_length=7, scale=False)
    model.fit(strings, sample_weight=weights)
    assert min(model.basis_shape_) > 250
    longer = np.random.default_rng(0).integers(0, 2, (20, 25)).tolist()
    expected = np.array([machine.weight(string) for string in longer]) / weights.sum()
    np.testing.assert_allclose(model.automaton_.weights(longer), expected, rtol=1e-7)


@pytest.mark.parametrize("hankel", ["string", "prefix", "substring", "trajectory"])
def test_error_falls_as_the_root_of_the_sample_size(hankel):
    transitions = np.array([[[0.7, 0.1], [0.05, 0.1]], [[0.1, 0.1], [0.05, 0.8]]])
    endless, strings = hankel == "trajectory", strings_up_to(2, 4)
    machine = Machine(np.array([0.9, 0.1]), transitions * 0.75, np.full(2, 0.25))
    if endless:
        machine = Machine(np.array([1 / 3, 2 / 3]), transitions, np.ones(2))
    truth = np.array([machine.weight(string) for string in strings])

    def error(size, seed):
        rng = np.random.default_rng(seed)
        data = machine.draw(1, rng, length=4 * size) if endless else machine.draw(size, rng)
        model = wl.SpectralModel(2, hankel, "all", basis_length=2, ends=not endless).fit(data)
        return np.linalg.norm(model.automaton_.weights(strings) - truth)

    small, large = (np.mean([error(size, seed) for seed in range(8)]) for size in (500, 18_000))
    assert 3.5 < small / large < 10  # √36 = 6


def test_short_recordings_of_an_endless_process_are_not_taken_to_stop():
    machine = stochastic_machine(2, 2, seed=4, stop=0)._replace(final=np.ones(2))
    data = machine.draw(20_000, np.random.default_rng(0), length=6)
    automaton = wl.SpectralModel(2, basis="all", basis_length=2, ends=False).fit(data).automaton_
    strings = strings_up_to(2, 8)
    expected = [machine.weight(string) for string in strings]
    np.testing.assert_allclose(automaton.weights(strings), expected, atol=0.01)


def test_truncated_svd_agrees_with_lapack():
    rng = np.random.default_rng(0)
    factors = [
        sparse.csr_array(rng.normal(size=(400, 60)) * 0.7 ** np.arange(60)),
        sparse.csr_array(rng.normal(size=(60, 500))),
    ]
    product = (factors[0] @ factors[1]).toarray()
    left, values, right = truncated_svd(factors, 8, rng)
    np.testing.assert_allclose(values, np.linalg.svd(product)[1][:8], rtol=1e-6)
    np.testing.assert_allclose(left.T @ product @ right, np.diag(values), atol=1e-9)


def test_bases_have_the_strings_that_they_promise():
    data = stochastic_machine(4, 4, seed=0).draw(60, np.random.default_rng(0))
    sample = encode_sample(data, None, ends=True)[1]
    whole, pruned = (Candidates(SubstringTrie(sample), "substring", 1e9) for _ in range(2))
    everything, frequent = whole.all((4, 4)), pruned.frequent((4, 4), 30)
    for all_nodes, nodes in zip(everything, frequent, strict=True):
        assert sorted(pruned.trie.counts[nodes]) == sorted(whole.trie.counts[all_nodes])[-30:]
    rank = structural_rank(
        sparse.csr_array(count_blocks(whole.trie, everything).matrix().toarray())
    )
    matched = count_blocks(whole.trie, matching_basis(whole.trie, everything)).matrix()
    assert matched.shape == (rank, rank)
    assert structural_rank(sparse.csr_array(matched.toarray())) == rank < len(everything.rows)


def test_rows_and_columns_have_their_own_lengths():
    model = wl.SpectralModel(2, "prefix", "all", basis_length=(2, 0)).fit(TUTORIAL)
    assert model.basis_shape_ == (7, 2)  # ε a b aa ab ba bb; ε and the end


def test_factored_operators_equal_dense_ones(monkeypatch):
    rng = np.random.default_rng(0)
    data = np.minimum(rng.zipf(1.3, (400, 6)), 300).tolist()
    settings = {"n_states": 45, "basis": "frequent", "basis_length": 1}
    dense = wl.SpectralModel(**settings).fit(data)
    monkeypatch.setattr(recovery, "ALWAYS_DENSE_BYTES", 0)
    factored = wl.SpectralModel(**settings).fit(data)
    assert type(factored.automaton_.operators) is not type(dense.automaton_.operators)
    np.testing.assert_allclose(factored.score_samples(data), dense.score_samples(data), rtol=1e-6)
    first, second = factored.automaton_, dense.automaton_
    np.testing.assert_allclose(first.transitions, second.transitions, atol=1e-10)
    np.testing.assert_allclose(first.operators.total(), second.operators.total(), atol=1e-10)
    np.testing.assert_allclose(first.weights(data), second.weights(data), rtol=1e-6)


def test_the_svd_survives_a_driver_that_does_not_converge(monkeypatch):
    def fail(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr(np.linalg, "svd", fail)
    block = sparse.csr_array(np.outer([3.0, 4.0, 0.0], [5.0, 12.0]))
    left, values, right = truncated_svd([block], 2, np.random.default_rng(0))
    np.testing.assert_allclose(values, [5 * 13])
    np.testing.assert_allclose(left * values @ right.T, block.toarray(), atol=1e-12)
