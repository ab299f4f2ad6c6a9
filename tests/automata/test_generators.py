from collections import Counter

import numpy as np
import pytest
from oracles import Machine, signed_machine, strings_up_to

import wfalearn as wl


@pytest.mark.parametrize("generate", [wl.random_pfa, wl.random_dpfa, wl.random_hmm])
def test_machines_are_distributions_and_their_samples_follow_them(generate):
    wfa = generate(7, 3, mean_length=10)
    machine = Machine(wfa.initial, wfa.transitions, wfa.final)
    np.testing.assert_allclose(wfa.transitions.sum(axis=(0, 2)) + wfa.final, 1)
    drawn = wfa.sample(20_000)
    assert np.mean([len(x) for x in drawn]) == pytest.approx(10, rel=0.1)
    seen = Counter(map(tuple, drawn))
    for string in strings_up_to(3, 3):
        expected = 20_000 * machine.weight(string)
        assert abs(seen[string] - expected) <= 4.5 * expected**0.5


def test_sparsity_is_as_asked():
    arcs = wl.random_pfa(20, 9, symbols_per_state=4, targets_per_symbol=3).transitions > 0
    assert set(arcs.sum(axis=2).ravel()) == {0, 3}
    assert (arcs.any(axis=2).sum(axis=0) == 4).all()
    assert (wl.random_dpfa(20, 9).transitions > 0).sum(axis=2).max() == 1


def test_sampling_refuses_what_is_not_a_distribution():
    with pytest.raises(wl.InputError, match="not negative"):
        wl.WFA(*signed_machine(3, 2, 0)).sample()
    with pytest.raises(wl.InputError, match="diverges"):
        wl.random_hmm(3, 2, mean_length=None).sample()
    with pytest.raises(wl.InputError, match="never stops"):
        wl.random_pfa(3, 2).sample(length=5)
