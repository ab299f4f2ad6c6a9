import re
from itertools import product
from string import ascii_lowercase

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
        wl.random_dpfa(50, 5, random_state=12),
        wl.WFA.from_dfa(np.random.default_rng(0).integers(0, 50, (50, 5)), 0, range(0, 50, 2)),
    ],
    ids=["signed", "growing", "pfa", "dpfa", "a state seldom seen", "mostly zero", "dfa"],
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


def matcher(pattern):
    return lambda strings: [bool(re.fullmatch(pattern, "".join(x))) for x in strings]


def test_a_function_that_is_zero_wherever_it_was_asked_is_an_error():
    with pytest.raises(wl.InputError, match=r"zero on all .* examples="):
        wl.learn_function(matcher("elephant"), ascii_lowercase, max_queries=5000)


@pytest.mark.parametrize("pattern", ["cat|dog|bird", "a|zebra", "(ox|yak|horse)*"])
def test_the_part_of_a_sparse_function_that_was_found_is_not_called_exact(pattern):
    learned = wl.learn_function(matcher(pattern), ascii_lowercase, max_queries=60_000)
    assert not learned.is_exact
    assert "examples=" in learned.evidence


def test_a_sparse_function_is_exact_once_every_short_string_is_checked():
    learned = wl.learn_function(matcher("(abb)*"), "ab")
    assert (learned.n_states, learned.is_exact) == (3, True)


def test_a_handful_of_strings_is_exact_only_with_examples():
    blind, shown = (wl.learn_function(matcher("abba"), "ab", known) for known in ((), ["abba"]))
    assert (blind.n_states, blind.is_exact, shown.n_states, shown.is_exact) == (5, False, 5, True)


@pytest.mark.parametrize(
    ("pattern", "alphabet", "examples", "found"),
    [
        ("(hello)*", "helo", (), "hellohello"),
        ("(hello)*", "helo", [""], "hellohello"),
        ("(abcab)*", "abcdef", (), "abcababcab"),
        ("|abcde|aabbccddee|aaabbbcccdddeee", "abcde", (), "abcde"),
        ("a|abcabcab", "abcdef", (), "a"),
        ("a|abcabcab", "abcdef", ["a", "bb"], "a"),
        ("a*|abcabcab", "abcdef", (), "aaa"),
    ],
)
def test_finding_little_of_a_sparse_function_does_not_end_the_search(
    pattern, alphabet, examples, found
):
    learned = wl.learn_function(matcher(pattern), alphabet, examples, max_queries=60_000)
    assert learned(found) == pytest.approx(1)
    assert learned.n_queries > 60_000 / 3 / len(alphabet)
    assert not learned.is_exact


@pytest.mark.parametrize(
    ("pattern", "examples", "n_states"),
    [("cat|dog|bird", ["cat", "dog", "bird"], 9), (".*tion.*", ["nation"], 5)],
)
def test_examples_make_a_sparse_function_learnable(pattern, examples, n_states):
    function = matcher(pattern)
    learned = wl.learn_function(function, ascii_lowercase, examples, max_queries=20_000)
    words = ["cat", "dog", "bird", "cad", "birds", "", "tion", "titionally", "tiontion", "tio"]
    assert (learned.n_states, learned.is_exact) == (n_states, True)
    np.testing.assert_allclose(learned.weights(words), function(words), atol=1e-9)


def test_an_equivalence_oracle_makes_a_lexicon_learnable():
    lexicon = ["weighted", "automata", "weigh", "auto", "quiz"]
    words = [word[:n] for word in lexicon for n in range(len(word) + 1)]

    def counterexample(wfa):
        return next((word for word in words if abs(wfa(word) - (word in lexicon)) > 1e-6), None)

    learned = wl.learn_function(matcher("|".join(lexicon)), ascii_lowercase, (), counterexample)
    assert learned.is_exact
    assert counterexample(learned) is None
    assert learned.total() == pytest.approx(len(lexicon))


def test_an_oracle_that_objects_to_a_right_answer_ends_the_search():
    learned = wl.learn_function(lambda xs: list(map(len, xs)), "ab", counterexample=lambda _: "ab")
    assert (learned.n_states, learned.is_exact) == (2, False)
    assert "tolerance" in learned.evidence


def test_a_rare_pattern_is_found_under_a_function_that_is_seldom_zero():
    learned = wl.learn_function(
        lambda xs: [len(x) + ("lack" in "".join(x)) for x in xs], ascii_lowercase[:13]
    )
    assert learned("black") == pytest.approx(6)


def test_a_count_that_saturates_late_is_learned():
    learned = wl.learn_function(lambda xs: [min(len(x), 80) for x in xs], "a")
    assert learned("a" * 200) == pytest.approx(80)


@pytest.mark.parametrize("examples", [(), ["abc", "aabbcc"]])
def test_a_language_that_is_not_regular_is_never_exact(examples):
    def function(strings):
        return [x == sorted("abc" * (len(x) // 3)) for x in strings]

    learned = wl.learn_function(function, "abc", examples, max_queries=20_000)
    assert not learned.is_exact
    assert learned.error > 0.01
    assert learned.n_queries <= 20_000
    assert learned("aaabbbccc") == pytest.approx(1)


def in_single_precision(machine, string):
    state = machine.initial.astype(np.float32)
    for matrix in machine.transitions[string].astype(np.float32):
        state = state @ matrix
    return state @ machine.final.astype(np.float32)


@pytest.mark.parametrize(
    "machine", [wl.random_pfa(10, 4, random_state=1), wl.WFA(*signed_machine(10, 3, 1))]
)
@pytest.mark.parametrize(
    "answer",
    [
        lambda machine, xs: machine.weights(xs).astype(np.float32),
        lambda machine, xs: [in_single_precision(machine, x) for x in xs],
        lambda machine, xs: (3 * machine.weights(xs)).astype(np.float32).astype(float) / 3,
        lambda machine, xs: machine.weights(xs).round(9),
        lambda machine, xs: [float(f"{value:.6g}") for value in machine.weights(xs)],
    ],
    ids=["cast", "computed", "rescaled", "places", "figures"],
)
def test_rounding_is_not_learned_as_states(machine, answer):
    learned = wl.learn_function(lambda xs: answer(machine, xs), machine.alphabet)
    assert learned.n_states == 10
    assert 0 < learned.noise < 1e-5
    assert learned.distance(machine) < 1e-4 * machine.norm()


def test_exact_answers_with_few_digits_are_not_taken_for_rounded():
    def price(strings):
        return [round(1.25 * x.count("a") + 0.01 * ("abba" in "".join(x)), 2) for x in strings]

    learned = wl.learn_function(price, "ab")
    assert (learned.is_exact, learned.noise) == (True, 0)
    assert learned("abba") == pytest.approx(2.51)


@pytest.mark.parametrize("max_queries", [300_000, 4000])
def test_the_error_is_that_of_all_strings(max_queries):
    truth = wl.random_pfa(20, 5, mean_length=60, random_state=2)
    learned = wl.learn_function(truth.weights, truth.alphabet, 8, max_queries=max_queries)
    assert learned.error == pytest.approx(learned.distance(truth) / truth.norm(), rel=0.35)
    drawn = truth.sample(2000)
    misplaced = np.abs(learned.weights(drawn) / truth.weights(drawn) - 1).mean()
    assert misplaced / 2 < learned.l1_error < 2 * misplaced  # both estimates have heavy tails


def test_the_error_of_a_function_that_is_not_rational_matches_enumeration():
    def function(strings):
        return np.array([0.4 ** len(x) * x.count("a") ** 0.5 for x in strings])

    learned = wl.learn_function(function, "ab", 2)
    strings = [x for n in range(14) for x in product("ab", repeat=n)]
    errors = learned.weights(strings) - function(strings)
    assert learned.error == pytest.approx(
        np.linalg.norm(errors) / np.linalg.norm(function(strings)), rel=0.2
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"examples": "ab"}, r"Write \[example\]"),
        ({"examples": ["abc"]}, "'c', which is not in the alphabet"),
        ({"counterexample": ["ab"]}, "must be a function"),
        ({"counterexample": lambda _: False}, "must be a sequence"),
        ({"examples": 3, "n_states": 4}, "given twice"),
    ],
)
def test_bad_evidence_is_named(options, cause):
    with pytest.raises(wl.InputError, match=cause):
        wl.learn_function(lambda xs: list(map(len, xs)), "ab", **options)


def test_another_function_is_approximated_within_the_budget(tmp_path):
    def function(strings):
        return [0.5 ** len(x) / (1 + x.count("a")) for x in strings]

    learned = wl.learn_function(function, "ab", 3, max_queries=2000)
    assert (learned.n_states, learned.is_exact) == (3, False)
    assert learned.n_queries <= 2000
    assert 0 < learned.error < 0.01
    assert learned("aba") == pytest.approx(1 / 24, rel=0.02)
    wl.save(learned, tmp_path / "f.wfa")
    assert wl.load(tmp_path / "f.wfa").report == learned.report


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
