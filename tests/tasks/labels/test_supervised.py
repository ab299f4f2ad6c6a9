"""What classifiers and regressors promise, whatever the method."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import signed_machine, strings_up_to
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import wfalearn as wl
from wfalearn.tasks.labels.targets import as_values

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("abc"), RNG.integers(7))) for _ in range(700)]
TRAIN, TEST = WORDS[:600], WORDS[600:]
METHODS = ["auto", "gradient", "completion", "generative", "merging"]


def kind(word):
    return {"a": 7, "b": "seven"}.get(word[:1], (0, 7))


def value(word):
    return 2.0 * word.count("a") - word.count("b") + 3


@pytest.fixture(scope="module", params=METHODS)
def classifier(request):
    return wl.SequenceClassifier(request.param).fit(TRAIN, list(map(kind, TRAIN)))


@pytest.fixture(scope="module", params=METHODS[:3])
def regressor(request):
    return wl.SequenceRegressor(request.param).fit(TRAIN, list(map(value, TRAIN)))


def test_classes_are_learned_and_keep_their_types(classifier, tmp_path):
    wl.save(classifier, tmp_path / "m.wfa")
    chances = classifier.predict_proba([*TEST, "", "a?", "abc" * 3000])
    assert (chances >= 0).all()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    for copy in (wl.load(tmp_path / "m.wfa"), pickle.loads(pickle.dumps(classifier))):
        assert copy.predict(TEST).tolist() == list(map(kind, TEST))
        np.testing.assert_allclose(copy.predict_proba(TEST[:1]), chances[:1])
    assert classifier.predict([]).shape == (0,)


def test_values_are_learned_by_an_automaton(regressor):
    guesses = regressor.predict(TEST)
    assert regressor.score(TEST, list(map(value, TEST))) > 0.995
    np.testing.assert_allclose(regressor.automaton_.weights(TEST), guesses, atol=1e-4)
    assert np.isfinite(regressor.predict(["?a", "ab" * 100_000])).all()


def test_influences_fall_where_the_label_is_decided(classifier):
    influences = classifier.explain(["acbbc", "", "bcaac"])
    assert list(map(len, influences)) == [5, 0, 5]
    assert influences[0].argmax() == influences[2].argmax() == 0


def test_influence_is_the_loss_from_a_typical_symbol():
    model = wl.SequenceRegressor("gradient", max_epochs=3).fit(TRAIN, list(map(value, TRAIN)))
    word = "abcab"
    masked = [word[:i] + "?" + word[i + 1 :] for i in range(5)]
    expected = model.predict([word]) - model.predict(masked)
    np.testing.assert_allclose(model.explain(["c", word])[1], expected, atol=1e-9)


def test_a_sum_of_every_kind_of_member_is_one_automaton():
    rng = np.random.default_rng(1)
    odds = [(w[1:2] == "a") + (w[-2:-1] == "b") + w.count("cc") - 0.7 for w in TRAIN]
    model = wl.SequenceClassifier().fit(TRAIN, odds + rng.normal(0, 0.5, len(TRAIN)) > 0)
    assert len(model.summary().splitlines()) > 4
    probes = [*TEST, "abcabcabcabc"]
    np.testing.assert_allclose(
        model.automaton_.weights(probes), model.decision_function(probes), atol=1e-4
    )


@pytest.mark.parametrize("method", ["gradient", "completion"])
def test_each_of_the_tutorials_methods_recovers_a_random_automaton(method):
    machine, strings = signed_machine(4, 3, seed=5, size=1), strings_up_to(3, 7)
    strings = [strings[i] for i in np.random.default_rng(0).permutation(len(strings))]
    values = list(map(machine.weight, strings))
    model = wl.SequenceRegressor(method).fit(strings[:2000], values[:2000])
    assert model.score(strings[2000:], values[2000:]) > 0.999


@pytest.mark.parametrize("loss", ["logistic", "hinge", "squared", "absolute"])
@pytest.mark.parametrize("method", ["gradient", "completion"])
def test_every_loss_learns(method, loss):
    model = wl.SequenceClassifier(method, loss=loss)
    model.fit(TRAIN[:300], [w[:1] == "a" for w in TRAIN[:300]])
    assert model.score(TEST, [w[:1] == "a" for w in TEST]) > 0.93


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_the_bound_on_the_norm_holds(p):
    model = wl.SequenceRegressor("gradient", n_states=4, norm=p, radius=1.5, max_epochs=30)
    automaton = model.fit(TRAIN, list(map(value, TRAIN))).automaton_
    assert automaton.n_states == 4
    assert 1.45 < automaton.weight_norm(p) <= 1.5


def test_a_spectral_start_needs_few_steps():
    y = [(-1) ** w.count("a") for w in TRAIN]
    scores = [
        wl.SequenceRegressor("gradient", init=init, max_epochs=1).fit(TRAIN, y).score(TRAIN, y)
        for init in ("random", "spectral")
    ]
    assert scores[0] < 0.8 < 0.98 < scores[1]


def test_descent_is_stable_on_long_strings():
    rng = np.random.default_rng(0)
    shares = rng.uniform(0.3, 0.7, 160)
    X = [(rng.random(500) < share).tolist() for share in shares]
    model = wl.SequenceRegressor("gradient", n_states=4, max_epochs=60).fit(X[:120], shares[:120])
    assert model.score(X[120:], shares[120:]) > 0.8


def test_a_wild_learning_rate_never_gives_nan():
    model = wl.SequenceRegressor("gradient", learning_rate=1e30, radius=1e30, max_epochs=2)
    with pytest.raises(wl.DivergenceError, match="learning_rate"):
        model.fit(TRAIN, list(map(value, TRAIN)))
    model.set_params(learning_rate=30, radius=None, max_epochs=5)
    assert np.isfinite(model.fit(TRAIN, list(map(value, TRAIN))).predict(TEST)).all()


@pytest.mark.parametrize("method", METHODS)
def test_the_least_data_is_fitted(method):
    X, y = ["aaa", "bbb", "aa", "b"], ["x", "y", "x", "y"]
    assert wl.SequenceClassifier(method).fit(X, y).predict(X).tolist() == y
    assert wl.SequenceClassifier(method).fit(["", "", ""], [0, 1, 1]).predict([""]) == [1]


def test_heavy_repeats_are_memorised():
    X, y = ["ab", "ba", "aab", "bba"] * 30, [1.0, 5.0, -2.0, 0.5] * 30
    np.testing.assert_allclose(wl.SequenceRegressor().fit(X, y).predict(X[:4]), y[:4], atol=0.02)


@pytest.mark.parametrize("method", ["auto", "generative", "merging"])
def test_weights_tip_a_close_call(method):
    X, y = ["a"] * 6 + ["b"] * 2, [0, 0, 0, 0, 1, 1, 0, 0]
    model = wl.SequenceClassifier(method)
    assert model.fit(X, y).predict(["a"]) == [0]
    assert model.fit(X, y, sample_weight=[1, 1, 1, 0, 9, 9, 1, 1]).predict(["a"]) == [1]
    assert model.set_params(class_weight={1: 10}).fit(X, y).predict(["a"]) == [1]
    assert model.set_params(class_weight="balanced").fit(X, y).predict(["a"]) == [1]


def test_threads_and_names_do_not_change_the_model():
    X, y = TRAIN[:80], np.random.default_rng(0).normal(list(map(value, TRAIN[:80])))
    renamed = [[-ord(s) for s in w] for w in WORDS]
    first = wl.SequenceRegressor(n_jobs=1).fit(X, y).predict(TEST)
    second = wl.SequenceRegressor(n_jobs=2).fit(renamed[:80], y).predict(renamed[600:])
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_scikit_learn_can_drive_it(tmp_path):
    frame = pd.DataFrame({"x": TRAIN, "y": [w.count("a") % 2 for w in TRAIN]})
    model = clone(wl.SequenceClassifier("merging", class_weight={1: 2}))
    assert cross_val_score(model, frame.x, frame.y, cv=2, scoring="roc_auc").min() > 0.99
    wl.save(model.fit(frame.x, frame.y), tmp_path / "m.wfa")
    assert wl.load(tmp_path / "m.wfa").class_weight == {1: 2}


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (wl.SequenceClassifier(), [0, 1], "3 sequences but 2 labels"),
        (wl.SequenceClassifier(), ["x"] * 3, "Every label is 'x'"),
        (wl.SequenceClassifier(), [0, None, 1], "index 1 is missing"),
        (wl.SequenceClassifier(), None, "no labels"),
        (wl.SequenceClassifier(), [[0], [1], [1]], "hashable"),
        (wl.SequenceRegressor(), [0, 1, np.nan], "index 2 is missing"),
        (wl.SequenceRegressor(), [0, -np.inf, 1], "index 1 is infinite"),
        (wl.SequenceRegressor(), ["1", "inf", "2"], "not a finite number"),
        (wl.SequenceRegressor(), ["1", "1,234", "2"], "not a finite number"),
        (wl.SequenceRegressor("merging"), [0, 1, 2], "method must be one of"),
        (wl.SequenceRegressor(loss="hinge"), [0, 1, 2], "loss must be one of"),
        (wl.SequenceRegressor(radius=2), [0, 1, 2], "radius is for the method gradient or"),
        (wl.SequenceClassifier(class_weight={5: 1}), [0, 1, 1], "names 5"),
    ],
)
def test_bad_input_is_refused_with_its_cause(model, y, message):
    with pytest.raises(wl.InputError, match=message):
        model.fit(["a", "b", "ab"], y)


def test_the_command_line_classifies_a_table(cli, tmp_path):
    rows = "".join(f"{w};{'odd' if w.count('a') % 2 else 'even'}\n" for w in TRAIN)
    (tmp_path / "t.csv").write_text("My export\nmolecule;parity\n" + rows)
    (tmp_path / "new.txt").write_text("aaaaaaaaa\nbbbbbbbbbb\n")
    assert "Deterministic automaton, 2 states" in cli("fit", "t.csv", "--task", "classify").err
    assert [row["label"] for row in cli("predict", "t.wfa", "new.txt").rows] == ["odd", "even"]
    assert len(cli("predict", "t.wfa", "new.txt", "--top", 5).rows) == 4
    assert len(cli("predict", "t.wfa", "new.txt", "--explain").rows) == 19
    assert cli("evaluate", "t.wfa", "t.csv").rows[0] == {"metric": "accuracy", "value": "1.0"}
    assert "digraph" in cli("show", "t.wfa", "-o", "-").out
    assert "--task classify" in cli("sample", "t.wfa").error
    assert "does not take --ranking" in cli("predict", "t.wfa", "new.txt", "--ranking").error
    assert "no labels" in cli("evaluate", "t.wfa", "new.txt").error


def test_the_command_line_regresses_on_a_log(cli, tmp_path):
    rows = [f'{i},{s},"{value(w) / 2}"'.replace(".", ",") for i, w in enumerate(TRAIN) for s in w]
    (tmp_path / "t.csv").write_text("\n".join(["case,activity,cost", *rows]))
    assert "--label" in cli("fit", "t.csv", "--task", "regress").error
    cli("fit", "t.csv", "--task", "regress", "--label", "cost", "--states", 3)
    first = cli("predict", "t.wfa", "t.csv").rows[0]
    assert float(first["value"]) == pytest.approx(value(TRAIN[int(first["id"])]) / 2, abs=0.1)
    assert float(cli("evaluate", "t.wfa", "t.csv").rows[2]["value"]) > 0.99


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sequence,label\nab,1\nba,\nbb,0\n", "line 3: the label is missing"),
        ("ab,1\nba,0\nbb,1\naa,0\n", "no header"),
        ("sequence,a,b\nab,1,2\nba,0,2\n", "name one with --label"),
    ],
)
def test_a_table_with_doubtful_labels_is_refused(cli, tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    assert message in cli("fit", "t.csv", "--task", "classify").error


def test_unlabelled_rows_of_a_competitions_file_are_left_out(cli, tmp_path):
    (tmp_path / "t.txt").write_text("+ 0 0\n- 0\n? 0 0 0 0 0\n+\n- 0 0 0\n")
    assert "Left out 1" in cli("fit", "t.txt", "--task", "classify", "--method", "merging").err
    assert [row["label"] for row in cli("predict", "t.wfa", "t.txt").rows] == list("10010")


def test_noisy_labels_do_not_explode_on_longer_strings():
    rng = np.random.default_rng(0)
    model = wl.SequenceRegressor().fit(TRAIN, rng.normal([w.count("ab") for w in TRAIN], 0.3))
    assert model.predict(["abc" * 300])[0] == pytest.approx(300, rel=0.6)


def test_members_that_say_nothing_get_no_weight():
    model = wl.SequenceClassifier().fit(["ab"] * 40, [0] * 30 + [1] * 10)
    np.testing.assert_allclose(model.predict_proba(["ab", "b"]), [[0.75, 0.25]] * 2, atol=0.1)


def test_completion_sees_past_a_large_constant():
    y = [2000 + w.count("a") for w in WORDS]
    assert wl.SequenceRegressor("completion").fit(TRAIN, y[:600]).score(TEST, y[600:]) > 0.95


@pytest.mark.parametrize(
    "cells", [["1,003.25", "2"], ["1.003,25", "2"], ["1 003,25", "2,0"], ["1003,25", "2"]]
)
def test_numbers_are_read_as_people_write_them(cells):
    assert as_values(cells).tolist() == [1003.25, 2]


def test_a_quick_fit_learns_too_and_only_the_default_has_an_effort(cli, tmp_path):
    (tmp_path / "v.csv").write_text(
        "sequence,label\n" + "".join(f"{w},{value(w)}\n" for w in TRAIN if w)
    )
    assert cli("fit", "v.csv", "--task", "regress", "--effort", "quick", "-o", "m").status == 0
    model = wl.load(tmp_path / "m")
    assert model.effort == "quick"
    np.testing.assert_allclose(model.predict(["aab", "cbcbc"]), [6, 1], atol=0.1)
    with pytest.raises(wl.InputError, match="effort is for the method auto"):
        wl.SequenceRegressor("gradient", effort="quick").fit(TRAIN, list(map(value, TRAIN)))
