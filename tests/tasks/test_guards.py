"""Calls that cannot mean what they say are refused, by every estimator that they apply to."""

from datetime import date
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import wfalearn as wl

pytestmark = pytest.mark.usefixtures("little_effort")

RNG = np.random.default_rng(0)
SENTENCES = [text.split() for text in ("a white whale", "the whale", "I saw a whale")] * 5
FLOATS = RNG.normal(size=(100, 10))
IDS = [[f"e{number:x}" for number in row] for row in RNG.integers(1 << 40, size=(100, 10))]
COLUMN, LENGTHS = RNG.integers(3, size=(60, 1)), [10, 20, 30]
SHUFFLED = np.random.default_rng(0).permutation(1000).reshape(100, 10)


def spelled(table, name):
    return [list(map(name, row)) for row in table.tolist()]


def classifier(**options):
    return wl.SequenceClassifier("merging", **options)


@pytest.mark.parametrize(
    "text",
    [
        ["the white whale"],
        ["whale"],
        np.array(["the white whale"]),
        pd.Series(["a whale"]),
        [["a"], "the whale"],
        wl.Corpus(["the white whale"]),
    ],
    ids=repr,
)
def test_a_word_model_refuses_strings_though_it_knows_letters(text):
    model = wl.NGramModel(2).fit(SENTENCES)
    labelled = classifier().fit(SENTENCES, [0, 1, 1] * 5)
    calls = [model.score_samples, model.predict, model.surprise, model.unknown_symbols]
    calls += [labelled.predict, lambda X: wl.evaluate(model, X), lambda X: wl.outlook(model, X)]
    for call in calls:
        with pytest.raises(wl.InputError, match=r"not characters.*as a list"):
            call(text)


@pytest.mark.parametrize(
    ("symbols", "refused", "accepted"),
    [
        (["a", "I", "the"], ["the", "a whale"], ["a", ""]),
        (["a", "b", "c"], [], ["a b c", "abc", "ab ba", "a?z"]),
        (["a", "b", " "], [], ["a b a", "the white whale"]),
        (["<s>", "a", "</s>"], [], ["aa", "a?", "aa aa"]),
        (["t", "a", "p", "tʃ"], ["tʃ a t"], ["tap"]),
    ],
)
def test_strings_are_taken_where_symbols_are_characters(symbols, refused, accepted):
    model = wl.NGramModel(2).fit([symbols])
    for text in accepted:
        assert model.score_samples([text]) == model.score_samples([list(text)])
    for text in refused:
        with pytest.raises(wl.InputError, match="not characters"):
            model.score_samples([text])


@pytest.mark.parametrize("training", [SENTENCES, [[1, 2, 3]] * 15, ["anna", "bob", "al"] * 5])
def test_a_list_is_taken_as_it_is_given(training):
    model = wl.NGramModel(2).fit(training)
    labelled = classifier().fit(training, [0, 1, 1] * 5)
    calls = [model.score_samples, model.predict, model.surprise, model.unknown_symbols]
    calls += [labelled.predict, lambda X: wl.evaluate(model, X), lambda X: wl.outlook(model, X)]
    for call in [*calls, lambda X: wl.anomalies(model, X), model.partial_fit]:
        call([["a", " ", "b"]])
        call(wl.Corpus([["a", " ", "b"], []])[:1])


def test_a_character_model_scores_spaced_letters():
    model = wl.NGramModel(2).fit(["anna", "bob"])
    assert model.score_samples(["a b c"]) == model.score_samples([list("a b c")])


def test_transducers_and_parsers_of_words_refuse_strings():
    model = wl.Transducer("quick").fit(SENTENCES, SENTENCES)
    trees = wl.parse_trees("(S (D a) (N I)) (S (D the) (N whale))")
    for call in (
        lambda: model.predict(["a whale"]),
        lambda: model.predict(SENTENCES, lexicon=["a whale"]),
        lambda: model.score(SENTENCES[:1], ["a white whale"]),
        lambda: wl.Parser("spectral", n_states=1).fit(trees).predict(["the whale"]),
    ):
        with pytest.raises(wl.InputError, match="not characters"):
            call()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FLOATS, "1,000 distinct symbols among 1,000.*measurements"),
        (FLOATS.round(3), "measurements"),
        (FLOATS.astype(np.float32), "measurements"),
        (FLOATS.astype(str), "measurements"),
        (FLOATS.tolist() * 3, "measurements"),
        ([FLOATS.ravel()] + [[]] * 99, "measurements"),
        (IDS, "identifiers"),
        (np.arange(1000).reshape(100, 10), "identifiers"),
        (RNG.integers(1 << 40, size=(100, 10)), "identifiers"),
        ([[f"case {number}"] * 4 for number in range(600)], "identifiers"),
        (spelled(np.arange(1000).reshape(100, 10), "row {}".format), "identifiers"),
        (spelled(SHUFFLED, lambda n: uuid5(NAMESPACE_OID, str(n))), "identifiers"),
        (spelled(SHUFFLED, lambda n: f"{n // 60}:{n % 60:02}"), "identifiers"),
        (spelled(SHUFFLED, lambda n: str(date.fromordinal(730_000 + n))), "identifiers"),
    ],
    ids=range(14),
)
def test_symbols_that_never_recur_are_refused(data, cause):
    labels = np.arange(len(data)) % 2
    for model in (wl.NGramModel(), wl.SequenceClassifier(), wl.SequenceRegressor()):
        with pytest.raises(wl.InputError, match=f"{cause}.*alphabet="):
            model.fit(data, labels)
    with pytest.raises(wl.InputError, match=f"{cause.split('.*')[-1]}.*wl.Corpus"):
        wl.Transducer().fit(data, ["ab"] * len(data))


def test_a_stream_of_identifiers_is_refused(monkeypatch):
    monkeypatch.setattr("wfalearn.tasks.sequences.streams.MOST_GATHERED", 10)
    with pytest.raises(wl.InputError, match="identifiers"):
        wl.NGramModel().fit(wl.Stream.of(wl.Corpus(IDS)))


def test_a_tagger_refuses_measurements_but_reads_the_spelling_of_rare_words():
    tags = [[word[-1] for word in row] for row in IDS]
    assert wl.Tagger(max_epochs=3).fit(IDS, tags).score(IDS, tags) > 0.9
    with pytest.raises(wl.InputError, match=r"distinct words.*measurements"):
        wl.Tagger().fit(FLOATS, tags)
    with pytest.raises(wl.InputError, match=r"distinct tags.*identifiers"):
        wl.Tagger().fit(tags, IDS)


@pytest.mark.parametrize(
    "data",
    [
        [[f"w{rank}" for rank in row] for row in RNG.zipf(1.1, (150, 10))],
        [[f"{code / 100 + 100.001:.3f}" for code in row] for row in RNG.zipf(1.3, (900, 9)) % 900],
        RNG.permutation(1000).reshape(100, 10),
        ["".join(map(chr, range(0x4E00, 0x4E00 + 1000)))],
        FLOATS.round(1),
        FLOATS[:5],
        IDS[:20],
        IDS * 2,
    ],
    ids=["words", "diagnoses", "numbered", "characters", "binned", "few", "few ids", "recurring"],
)
def test_large_vocabularies_and_small_corpora_fit(data):
    assert np.isfinite(wl.NGramModel(2).fit(data).score(data))


@pytest.mark.parametrize("kind", [np.float64, np.float32, str])
def test_levels_that_recur_fit_however_many_digits_they_have(kind):
    data = (np.arange(256) / 255).astype(kind)[RNG.integers(0, 256, (200, 50))]
    assert len(wl.NGramModel(2).fit(data).symbols_) == 258


@pytest.mark.parametrize(
    "name", ["w{}".format, "node{}".format, str, lambda n: 7 * n, lambda n: (n,)]
)
def test_renaming_a_large_vocabulary_changes_nothing(name):
    numbered = np.random.default_rng(0).permutation(50_000).reshape(-1, 10)
    first, second = (wl.NGramModel(2).fit(X).score(X) for X in (numbered, spelled(numbered, name)))
    assert first == pytest.approx(second)


def test_a_declared_alphabet_overrules_the_refusal():
    symbols = FLOATS.ravel()
    assert len(wl.NGramModel(2, alphabet=symbols).fit(FLOATS).symbols_) == 1002
    assert len(wl.NGramModel(2, alphabet=symbols).partial_fit(FLOATS).symbols_) == 1002
    assert len(wl.NGramModel(2).fit(wl.Corpus(FLOATS, alphabet=symbols)).symbols_) == 1002


def test_lengths_are_not_taken_for_labels():
    for model in (classifier(), wl.SequenceRegressor(), wl.Tagger(), wl.Transducer()):
        for call in (model.fit, model.score):
            with pytest.raises(wl.InputError, match=r"np\.split"):
                call(COLUMN, LENGTHS)


def test_a_real_y_is_not_taken_for_lengths():
    for y in (np.ones(60, int), np.arange(60) % 3):  # both add up to the number of rows
        assert np.isfinite(cross_val_score(wl.NGramModel(1), COLUMN, y, cv=2)).all()


def test_a_column_without_lengths_is_pointed_out():
    with pytest.warns(UserWarning, match=r"60 sequences of one symbol.*X\.ravel") as caught:
        wl.NGramModel(1).fit(COLUMN)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    "seed",
    [np.random.RandomState, np.int64, lambda n: np.random.Generator(np.random.MT19937(n))],
    ids=["RandomState", "int64", "Generator"],
)
def test_numpy_seeds_are_taken_everywhere(seed):
    words, labels = ["ab", "abb", "ba", "bba"] * 5, [0, 0, 1, 1] * 5
    trees = wl.parse_trees("(S (D a) (N b)) (S (D c) (N b))")
    wl.SequenceRegressor("gradient", max_epochs=1, random_state=seed(0)).fit(words, labels)
    wl.Tagger(max_epochs=1, random_state=seed(0)).fit(words, words)
    wl.Transducer("quick", random_state=seed(0)).fit(words, words)
    wl.Parser(n_states=2, max_epochs=1, random_state=seed(0)).fit(trees)
    wl.TreeModel(2, random_state=seed(0)).fit(trees)
    assert wl.example_tickets(9, seed(1)) == wl.example_tickets(9, seed(1))
    assert wl.example_tickets(9, seed(1)) != wl.example_tickets(9, seed(2))
    machine = wl.random_pfa(3, 2, random_state=seed(0))
    assert machine.sample(9, random_state=seed(1)) == machine.sample(9, random_state=seed(1))


def test_fit_names_a_column_of_ids_and_can_be_overruled(cli):
    rows = (f"{n // 5},{n * 7 % 1000},step{n % 5}\n" for n in range(1000))
    Path("log.csv").write_text("Case,Row,Activity\n" + "".join(rows))
    command = ["fit", "log.csv", "--symbol", "Row", "--order", 2]
    for output in ("-o", "--update"):
        error = cli(*command, output, "m.wfa").error
        assert 'The column "Row" has 1,000 distinct symbols' in error
        assert "--symbol" in error
        assert "--keep-symbols" in error
    for output in ("-o", "--update"):
        assert cli(*command, output, "m.wfa", "--keep-symbols").status == 0
        assert len(wl.load("m.wfa").symbols_) == 1002
