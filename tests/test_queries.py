import numpy as np
import pytest
from oracles import signed_machine

import wfalearn as wl


@pytest.mark.parametrize(
    "target",
    [
        wl.WFA(*signed_machine(50, 5, 0)),
        wl.WFA(*signed_machine(12, 2, 1, size=2)),
        wl.random_pfa(50, 5),
        wl.random_dpfa(50, 5),
        wl.random_dpfa(50, 5, random_state=22),
        wl.WFA.from_dfa(np.random.default_rng(0).integers(0, 50, (50, 5)), 0, range(0, 50, 2)),
    ],
    ids=["signed", "growing", "pfa", "dpfa", "a state seldom seen", "dfa"],
)
def test_a_rational_function_is_learned_exactly_and_frugally(target):
    asked = []

    def function(strings):
        asked.extend(map(tuple, strings))
        return target.weights(strings)

    learned, n = wl.learn_function(function, target.alphabet), target.minimize().n_states
    assert (learned.is_exact, learned.n_states) == (True, n)
    assert learned.equivalent(target, 1e-6)
    assert (
        len(set(asked))
        == len(asked)
        == learned.n_queries
        <= max(3 * len(target.alphabet) * n**2, 4000)
    )


def test_functions_that_are_zero_on_short_strings():
    learned = wl.learn_function(
        lambda xs: [sum(x[i : i + 4] == list("abba") for i in range(len(x))) for x in xs], "ab"
    )
    assert learned("abbabba" * 9) == pytest.approx(18)
    assert wl.learn_function(lambda xs: [0] * len(xs), "ab").n_states == 0


def test_another_function_is_approximated_within_the_budget(tmp_path):
    def function(strings):
        return [0.5 ** len(x) / (1 + x.count("a")) for x in strings]

    learned = wl.learn_function(function, "ab", 3, max_queries=2000)
    assert (learned.n_states, learned.is_exact) == (3, False)
    assert learned.n_queries <= 2000
    assert 0 < learned.error < 0.01
    assert learned("aba") == pytest.approx(1 / 24, rel=0.02)
    wl.save(learned, tmp_path / "f.wfa")
    assert wl.load(tmp_path / "f.wfa").error == learned.error


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda xs: 1, "a value for each"), (lambda xs: [np.nan] * len(xs), "not finite")],
)
def test_bad_answers_are_named(function, cause):
    with pytest.raises(wl.InputError, match=cause):
        wl.learn_function(function, "ab")


def test_a_mixture_compresses_to_an_automaton_that_predicts_as_well(cli):
    cli("demo", "-o", "log.txt")
    cli("fit", "log.txt", "-o", "m.wfa")
    assert "--states" in cli("compress", "m.wfa").error
    assert "relative error" in cli("compress", "m.wfa", "--states", 10, "--queries", 50_000).err
    assert wl.load("m.small.wfa").n_states <= 10
    small, whole = (
        float(cli("evaluate", m, "log.txt").rows[0]["value"]) for m in ("m.small.wfa", "m.wfa")
    )
    assert small < whole + 0.03


def test_an_automaton_compresses_exactly_or_by_truncation(cli):
    wfa = wl.random_pfa(6, 3)
    wl.save(wfa + wfa, "a.wfa")
    cli("compress", "a.wfa", "-o", "b.wfa")
    assert wl.load("b.wfa").n_states == 6
    assert "l2 distance" in cli("compress", "a.wfa", "--states", 2, "-o", "c.wfa").err


def test_a_given_automaton_predicts_with_its_own_weights():
    for wfa, length in ((wl.random_pfa(6, 3), None), (wl.random_hmm(5, 3, mean_length=None), 9)):
        strings = wfa.sample(20, length)
        np.testing.assert_allclose(
            wl.as_model(3 * wfa).score_samples(strings), wfa.log_weights(strings).logs, atol=1e-5
        )
