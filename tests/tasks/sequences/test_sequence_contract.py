"""What every model of sequences promises, whatever its method."""

import datetime
import pickle
import random
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from oracles import stochastic_machine, strings_up_to
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info

import wfalearn as wl

pytestmark = pytest.mark.usefixtures("little_effort")

MAIN = {
    "spectral": wl.SpectralModel(),
    "em": wl.EMModel(),
    "ngram": wl.NGramModel(),
    "merging": wl.MergingModel(),
    "mixture": wl.SequenceModel("quick"),
    "recurrent": wl.RecurrentModel("quick"),
}
VARIANTS = {
    "window": wl.WindowModel("quick"),
    "em-factored": wl.EMModel(8, "factored", 60, early_stopping=False, n_init=1),
    "em-gradient": wl.EMModel(6, "dense", init="random", optimizer="gradient"),
    "em-factored-spectral": wl.EMModel(operators="factored", init="spectral", n_init=1),
    "ngram-closed": wl.NGramModel(2, discounts="closed-form"),
    "spectral-fixed": wl.SpectralModel(6, basis="all", basis_length=2, scale=False),
    "spectral-prefix": wl.SpectralModel(hankel="prefix", basis="matching"),
    "spectral-string": wl.SpectralModel(hankel="string"),
    "spectral-trajectory": wl.SpectralModel(hankel="trajectory"),
}
ALL = MAIN | VARIANTS
MACHINE = stochastic_machine(4, 5, seed=3, evenness=0.1)
DRAWN = [[s + 1 for s in x] for x in MACHINE.draw(900, np.random.default_rng(0))]
TRAIN, TEST = DRAWN[:800], DRAWN[800:]


def maker(template):
    return lambda **parameters: clone(template).set_params(**parameters)


@pytest.fixture(params=MAIN)
def make(request):
    return maker(MAIN[request.param])


@pytest.fixture(params=ALL, scope="module")
def make_any(request):
    return maker(ALL[request.param])


@pytest.fixture(scope="module")
def model(make_any):
    return make_any().fit(TRAIN)


def assert_proper(model, sequences):
    """Distributions are positive and sum to one, and every method tells the same story."""
    column = {symbol: i for i, symbol in enumerate(model.symbols_)}
    scores, surprises = model.score_samples(sequences), model.surprise(sequences)
    for sequence, score, bits in zip(sequences, scores, surprises, strict=True):
        outcomes = [*sequence, wl.END] if model.ends else list(sequence)
        rows = model.predict_proba([sequence[:t] for t in range(len(outcomes))])
        assert (rows > 0).all()
        np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-9)
        chances = [
            row[column.get(s, column[wl.UNKNOWN])] for row, s in zip(rows, outcomes, strict=True)
        ]
        np.testing.assert_allclose(bits, -np.log2(chances), rtol=1e-7, atol=1e-9)
        assert score == pytest.approx(np.log(chances).sum(), rel=1e-7, abs=1e-9)


def test_probabilities_are_proper_and_consistent(model):
    assert model.symbols_ == [1, 2, 3, 4, 5, wl.UNKNOWN, wl.END]
    assert_proper(model, [*TEST[:25], [], [5] * 30, [1, 9, 9, 2]])


def test_it_learns_more_than_symbol_frequencies(model):
    outcomes = np.array([s for x in TEST for s in [*x, 0]])
    best_unigram = np.log(np.bincount(outcomes) / len(outcomes))[outcomes].mean()
    assert model.score(TEST) > best_unigram
    assert model.score(TEST) == pytest.approx(model.score_samples(TEST).sum() / len(outcomes))


def test_unseen_symbols_get_one_finite_low_score(model):
    above, below, usual = model.score_samples([[1, 6, 2], [1, 0, 2], [1, 3, 2]])
    assert -60 < above < usual
    assert above == pytest.approx(below)


def test_prediction_recovers_after_an_unknown_symbol(make):
    model = make().fit(["abc" * n for n in range(2, 7)] * 30)
    assert model.predict(["ab?a", "?b", "abc??ab"]) == ["b", "c", "c"]


def test_ranking_follows_the_distribution_and_omits_unknown(model):
    rows = model.predict_proba(TEST)
    for row, ranking, best in zip(rows, model.top_k(TEST, 99), model.predict(TEST), strict=True):
        assert set(ranking) == {1, 2, 3, 4, 5, wl.END}
        chances = [row[model.symbols_.index(symbol)] for symbol in ranking]
        assert chances == sorted(chances, reverse=True)
        assert best == ranking[0]


def test_a_score_does_not_depend_on_the_batch(model):
    alone = [model.score_samples([x])[0] for x in TEST[:30]]
    np.testing.assert_allclose(model.score_samples(TEST)[:30], alone, rtol=1e-8)


def test_no_sequences_give_empty_results(model):
    assert model.predict_proba([]).shape == (0, 7)
    assert model.top_k([]) == model.surprise([]) == list(model.score_samples([])) == []


def test_the_cursor_agrees_with_batches(model):
    sequence, cursor = [2, 1, 77, 4, 4, 3], model.start()
    for _ in range(2):
        bits = []
        for t, symbol in enumerate([*sequence, wl.END]):
            assert cursor.top_k(3) == model.top_k([sequence[:t]], 3)[0]
            bits.append(cursor.step(symbol))
        np.testing.assert_allclose(bits, model.surprise([sequence])[0], rtol=1e-7)


def test_samples_follow_the_probabilities(model):
    drawn = [tuple(x) for x in model.sample(20_000)]
    strings = [tuple(s + 1 for s in x) for x in strings_up_to(5, 2)]
    expected = np.exp(model.score_samples(strings))
    seen = np.array([drawn.count(string) for string in strings]) / len(drawn)
    assert (abs(seen - expected) < 4.5 * np.sqrt(expected / len(drawn)) + 0.01 * expected).all()
    assert all(x[:2] == [3, 1] and len(x) <= 4 for x in model.sample(50, [3, 1], max_length=4))


def test_saving_and_pickling_keep_the_model(model, tmp_path):
    wl.save(model, tmp_path / "m.wfa")
    for copy in (wl.load(tmp_path / "m.wfa"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert copy.get_params() == model.get_params()
        assert copy.symbols_[-1] is wl.END
        assert copy.summary() == model.summary()
        np.testing.assert_array_equal(copy.predict_proba(TEST), model.predict_proba(TEST))


@pytest.mark.parametrize(
    "symbols",
    [
        [-7, 10**30, 4, 0, 90],
        [3, 0.3, "3", (3,), b"3"],
        [
            ("a", 1),
            ("a", (2.5, None)),
            np.datetime64(7, "ns"),
            datetime.date(2020, 1, 2),
            float("inf"),
        ],
    ],
)
def test_symbols_are_opaque_and_keep_their_type(make, symbols, tmp_path):
    def renamed(sequences):
        return [[symbols[s - 1] for s in x] for x in sequences]

    wl.save(make().fit(renamed(TRAIN)), tmp_path / "m.wfa")
    model = wl.load(tmp_path / "m.wfa")
    assert {(type(s), s) for s in model.symbols_[:-2]} == {(type(s), s) for s in symbols}
    expected = make().fit(TRAIN).score_samples(TEST)
    np.testing.assert_allclose(model.score_samples(renamed(TEST)), expected, rtol=1e-12)


def test_a_declared_alphabet_is_kept_and_makes_models_comparable(make):
    models = [make(alphabet="zcba").fit(data * 20) for data in (["ab", "aab"], ["cb", "ccb"])]
    assert all(m.symbols_ == [*"zcba", wl.UNKNOWN, wl.END] for m in models)
    assert_proper(models[0], ["z", "czb"])
    first, second = (m.score_samples(["aab", "ccb"]) for m in models)
    assert first[0] > second[0]
    assert first[1] < second[1]


@pytest.mark.parametrize(
    "data",
    [[""], ["", "", "a"], list("abcab"), ["abcab"], ["a"], ["a", "aaa", "aa"], ["abc"] * 50,
     ["the cat", "the dog", "a cat", "a dog"]],
    ids=str,
)  # fmt: skip
def test_tiny_and_degenerate_data_fits(make_any, data):
    assert_proper(make_any().fit(data), [*data[:4], "", "ba?"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "no sequences"),
        ([[1, 2], [1, None]], "index 1 of the sequence at index 1 is None"),
        ([[1.0, float("nan")]], "nan, a missing value"),
        ([["a", pd.NA]], "missing value"),
        ("abc", "one string"),
        ([1, 2, 3], "not a sequence"),
        (["ab", None], "index 1 is None"),
        ([[[1], [2]]], "not hashable"),
        (pd.DataFrame({"x": ["ab"]}), "table"),
    ],
)
def test_bad_data_names_its_cause(make, data, cause):
    with pytest.raises(wl.InputError, match=cause):
        make().fit(data)


def test_bad_options_name_their_cause(make):
    with pytest.raises(wl.InputError, match="'c', which is not in the alphabet"):
        make(alphabet="ab").fit(["abc"])
    for weights in ([1], [1, -1], [0, 0], [1, np.nan]):
        with pytest.raises(wl.InputError, match="sample_weight"):
            make().fit(["a", "b"], sample_weight=weights)
    with pytest.raises(NotFittedError):
        make().predict(["a"])


def test_prefixes_that_cannot_be_meant_are_refused(model):
    with pytest.raises(wl.InputError, match="not characters"):
        model.predict(["12"])
    with pytest.raises(wl.InputError, match="end is implied"):
        model.score_samples([[1, wl.END]])


def test_a_word_model_that_knows_a_letter_refuses_a_string(make):
    model = make().fit([["a", "white", "whale"], ["the", "whale"]])
    with pytest.raises(wl.InputError, match="not characters"):
        model.score_samples(["the white whale"])
    with pytest.raises(wl.InputError, match="not characters"):
        model.sample(1, prefix="a white")


def test_measurements_are_refused_as_symbols(make):
    values = np.random.default_rng(0).normal(size=(100, 10))
    for fit in (make().fit, make().partial_fit):
        with pytest.raises(wl.InputError, match=r"1,000 distinct symbols.*measurements.*alphabet="):
            fit(values)


def test_a_joined_array_with_lengths_is_refused_with_a_remedy_that_works(make):
    sequences = [x for x in TRAIN[:20] if x]
    X, lengths = np.concatenate(sequences)[:, None], list(map(len, sequences))
    model = make().fit(np.split(np.ravel(X), np.cumsum(lengths)[:-1]))
    assert model.score(TEST) == make().fit(sequences).score(TEST)
    for method in (model.fit, model.partial_fit, model.score, model.score_samples, model.predict):
        for joined in (X, X.ravel(), X.tolist()):
            with pytest.raises(wl.InputError, match=r"np\.split\(np\.ravel\(X\)"):
                method(joined, lengths)
        with pytest.raises(wl.InputError, match=r"np\.split"):
            method(X, lengths=lengths)


def test_a_random_state_seeds_a_model(make, tmp_path):
    one, two = (make(random_state=np.random.RandomState(0)).fit(TRAIN[:60]) for _ in range(2))
    assert one.sample(5, random_state=np.random.RandomState(1)) == two.sample(
        5, random_state=np.random.RandomState(1)
    )
    wl.save(one, tmp_path / "m.wfa")
    assert wl.load(tmp_path / "m.wfa").score(TEST) == two.score(TEST)
    with pytest.raises(wl.InputError, match="random_state"):
        make(random_state="seven").fit(TRAIN)


def test_no_loss_is_called_held_out_when_nothing_was(make):
    assert make().fit(["abc"]).held_out_loss_ is None


def test_weights_are_copies(make):
    copies = [2, 0, 1, 3] * 50
    repeated = [x for x, n in zip(TRAIN, copies, strict=False) for _ in range(n)]
    weighted = make().fit(TRAIN[:200], sample_weight=copies)
    np.testing.assert_allclose(
        weighted.score_samples(TEST), make().fit(repeated).score_samples(TEST)
    )


def test_fractional_weights_give_proper_probabilities(make):
    weights = np.random.default_rng(0).exponential(1e-4, len(TRAIN))
    assert_proper(make().fit(TRAIN, sample_weight=weights), TEST[:10])


def test_containers_are_interchangeable(make):
    expected = make().fit(TRAIN[:200]).score_samples(TEST)
    containers = [
        (tuple(x) for x in TRAIN[:200]),
        [np.array(x, int) for x in TRAIN[:200]],
        pd.Series(TRAIN[:200], index=range(500, 700)),
        wl.Corpus([*TRAIN, [99]])[:200],
    ]
    for data in containers:
        np.testing.assert_array_equal(make().fit(data).score_samples(TEST), expected)


def test_a_seed_gives_one_model_at_any_number_of_threads(make):
    data = stochastic_machine(6, 8, seed=3, stop=0.05).draw(900, np.random.default_rng(1))
    one, three = (make(n_jobs=n).fit(data).score_samples(data) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_million_symbols_score_finitely(model):
    sequence = np.random.default_rng(0).integers(1, 6, 1_000_000)
    assert -2e7 < model.score_samples([sequence])[0] < -1e6


def test_one_endless_sequence(make):
    text = "abcabd" * 3000
    model = make(ends=False).fit([text])
    assert model.symbols_ == [*"abcd", wl.UNKNOWN]
    assert model.predict(["cab", "dab", "bcabdab"]) == ["d", "c", "c"]
    assert [len(x) for x in model.sample(5, max_length=2)] == [2] * 5
    assert_proper(model, ["bdabc", "a", ""])
    with pytest.raises(wl.InputError, match="maximum length"):
        model.sample(1)


def test_a_large_alphabet_costs_what_was_seen(make):
    data = np.random.default_rng(0).permutation(50_000).reshape(-1, 10).tolist()
    tracemalloc.start()
    model = make().fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e9  # symbols × states² would be 4 GB at 100 states
    assert_proper(model, [data[0], [7, 7, -1]])


def test_scikit_learn_tools_work_on_ragged_lists(make):
    search = GridSearchCV(make(), {"ends": [False, True]}, cv=2, n_jobs=2).fit(TRAIN[:200])
    scores = cross_val_score(make(), wl.Corpus(TRAIN[:200]), cv=2, n_jobs=2)
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(scores.mean())
    scores = cross_val_score(make(), wl.Corpus(TRAIN[:200]), cv=2)  # here, where effort is cut
    assert scores[0] == pytest.approx(make().fit(TRAIN[100:200]).score(TRAIN[:100]))


def test_states_are_features_for_a_pipeline(make):
    if not hasattr(make(), "transform"):
        pytest.skip("this model has no single state vector")
    tickets = [x[:-1] for x in wl.example_tickets(400)] + [x[:2] for x in wl.example_tickets(400)]
    labels = [x[-1] in ("routine", "urgent") for x in tickets]
    pipeline = make_pipeline(make(), StandardScaler(), LogisticRegression())
    assert pipeline.fit(tickets, labels).score(tickets, labels) > 0.97


def test_global_state_is_left_alone(make):
    def snapshot():
        legacy = np.random.get_state()  # noqa: NPY002
        threads = [pool["num_threads"] for pool in threadpool_info()]
        return list(warnings.filters), random.getstate(), legacy[1].tolist(), legacy[2], threads

    before = snapshot()
    make().fit(TRAIN[:100]).sample(3)
    assert snapshot() == before
