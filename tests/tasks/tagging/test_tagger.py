from itertools import pairwise, product

import conllu
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import wfalearn as wl
from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.tasks.tagging.crf import LinearChainCRF, posterior
from wfalearn.tasks.tagging.crf_training import gradients


def sentences(n, seed):
    """Nouns and verbs are new words with telling endings; "run" is either, by what precedes it."""
    rng, X, Y = np.random.default_rng(seed), [], []

    def word(ending):
        return "run" if rng.random() < 0.3 else "".join(rng.choice(list("bdkaiu"), 5)) + ending

    for _ in range(n):
        phrases = [
            (("the", "D"), (word("ness"), "N"))
            if rng.random() < 0.5
            else (("to", "P"), (word("ify"), "V"))
            for _ in range(rng.integers(1, 4))
        ]
        words, tags = zip(*(pair for phrase in phrases for pair in phrase), strict=True)
        X.append(list(words))
        Y.append(list(tags))
    return X, Y


@pytest.mark.parametrize("method", ["auto", "spectral"])
def test_tags_come_from_context_and_spelling(method, tmp_path):
    wl.save(wl.Tagger(method).fit(*sentences(400, 0)), tmp_path / "t.wfa")
    tagger = wl.load(tmp_path / "t.wfa")
    assert tagger.score(*sentences(100, 1)) == 1
    assert tagger.predict([["zzzness"], [], ["zzzify"]])[1] == []
    (chances,) = tagger.predict_proba([["the", 3.5, "?"] * 5000])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert cross_val_score(wl.Tagger(method), *sentences(100, 2), cv=2).min() > 0.9


def test_the_default_reads_the_spelling_of_a_word_in_a_new_place():
    assert wl.Tagger().fit(*sentences(400, 0)).predict([["zzzness", "zzzify"]]) == [["N", "V"]]


def test_the_crfs_posterior_matches_enumeration():
    rng = np.random.default_rng(0)
    scores, transitions = rng.normal(size=(3, 2)), rng.normal(size=(3, 3))
    tags, counts = np.zeros((3, 2)), np.zeros((3, 3))
    for path in product(range(2), repeat=3):
        steps = list(pairwise([2, *path, 2]))
        weight = np.exp(scores[range(3), path].sum() + sum(transitions[step] for step in steps))
        tags[range(3), path] += weight
        for step in steps:
            counts[step] += weight
    found_tags, found_transitions = posterior(scores, np.array([0, 3]), transitions, np.ones(1))
    np.testing.assert_allclose(found_tags, tags / tags[0].sum())
    np.testing.assert_allclose(found_transitions, counts / tags[0].sum())


def test_the_crfs_gradient_matches_finite_differences():
    rng, truth = np.random.default_rng(0), (1, 0, 0)
    scores, transitions = rng.normal(size=(3, 2)).astype(np.float32), rng.normal(size=(3, 3))

    def loss(scores, transitions):
        logs = {
            path: scores[range(3), path].sum()
            + sum(transitions[s] for s in pairwise([2, *path, 2]))
            for path in product(range(2), repeat=3)
        }
        return 3 * (np.logaddexp.reduce(list(logs.values())) - logs[truth])

    index = KeyIndex(np.arange(3))  # each token has one feature, of its own
    crf = LinearChainCRF(index, np.zeros(3, np.int64), index, scores, transitions)
    tags, features = Batch(np.int32(truth), np.array([0, 3])), np.int32([[0], [1], [2]])
    by_scores, by_transitions = gradients(crf, tags, features, np.array([3.0]))
    ds, dt = 1e-6 * rng.normal(size=(3, 2)), 1e-6 * rng.normal(size=(3, 3))
    change = loss(scores + ds, transitions + dt) - loss(scores - ds, transitions - dt)
    assert change / 2 == pytest.approx((by_scores * ds).sum() + (by_transitions * dt).sum(), 1e-4)


def test_symbols_and_tags_may_be_any_values():
    X = [[1, 2, 3], [3, (1, 2)], []]
    Y = [[True, False, True], [True, False], []]
    assert wl.Tagger().fit(X, Y).predict(X) == Y


def test_a_sentence_with_too_few_tags_is_named():
    with pytest.raises(
        wl.InputError, match=r"index 1, which begins \['b', 'c'\], has 2 words but 1"
    ):
        wl.Tagger().fit([["a"], ["b", "c"]], [["X"], ["Y"]])


CONLLU = """# text = Don't go
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t3\taux\t_\t_
2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t_\t_
2.1\tgone\t_\tVERB\t_\t_\t_\t_\t_\t_
3\tgo\tgo\tVERB\tVB\t_\t0\troot\t_\tSpaceAfter=No

1\t#\t#\tSYM\tNN\t_\t0\troot\t_\t_

"""


def test_conllu_is_written_back_with_only_its_tags_changed(cli, tmp_path):
    (tmp_path / "a.conllu").write_text(CONLLU)
    (tmp_path / "bare.conllu").write_text(CONLLU.replace("\tVB\t", "\t_\t"))
    cli("fit", "a.conllu", "--task", "tag", "--label", "xpos")
    assert cli("predict", "a.wfa", "bare.conllu").out == CONLLU
    assert cli("evaluate", "a.wfa", "a.conllu").rows[0]["value"] == "1.0"
    assert "line 3: the word has no xpos" in cli("evaluate", "a.wfa", "bare.conllu").error
    (tmp_path / "plain.txt").write_text("Do n't go\ngo\n")
    assert cli("predict", "a.wfa", "plain.txt").out == "Do\tVB\nn't\tRB\ngo\tVB\n\ngo\tVB\n\n"
    cli("predict", "a.wfa", "plain.txt", "-o", "new.conllu")
    written = conllu.parse((tmp_path / "new.conllu").read_text())
    assert [word["xpos"] for word in written[0]] == ["VB", "RB", "VB"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "a X\n# Y\n\n\nb Z"),
        ("a.tsv", "word\ttag\r\na\tX\r\n#\tY\r\n\t\r\nb\tZ\r\n"),
        ("a.txt", "-DOCSTART- -X- O\n\na p X\n# q Y\n\nb r Z\n"),
        ("a.tsv", "1\ta\tX\n2\t#\tY\n\n1\tb\tZ\n"),
        ("a.txt", "a/X #/Y\nb/Z\n"),
        ("a.csv", "Sentence #,Tag,Word\nS1,X,a\n,Y,#\nS2,Z,b\n"),
        ("a.csv", "Sentence #,Word,POS,Tag\nS1,a,p,X\n,#,q,Y\nS2,b,r,Z\n"),
        ("a.csv", "sentence,word,pos,ner\n1,a,p,X\n1,#,q,Y\n2,b,r,Z\n"),
        ("a.csv", 'Word;Tag\n"a";X\n#;Y\n;\nb;Z\n'),
    ],
)
def test_columns_are_read_however_they_are_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert wl.read_tagged(tmp_path / name)[:2] == ([["a", "#"], ["b"]], [["X", "Y"], ["Z"]])


def test_of_two_columns_of_tags_a_model_reads_its_own(tmp_path):
    (tmp_path / "a.csv").write_text("word,pos,tag\na,p,X\n")
    assert wl.read_tagged(tmp_path / "a.csv", like={"tags": {"p"}}).tags == [["p"]]


def test_a_word_without_its_tag_names_the_line(tmp_path):
    (tmp_path / "a.txt").write_text("a X\nb Y\nc\n")
    with pytest.raises(wl.InputError, match="line 3"):
        wl.read_tagged(tmp_path / "a.txt")


def test_a_treebank_is_read_as_the_conllu_package_reads_it(public_data):
    path = public_data / "tagging" / "en_ewt-ud-dev.conllu"
    theirs = [
        [w for w in s if isinstance(w["id"], int)] for s in conllu.parse(path.read_text("utf-8"))
    ]
    assert wl.read_tagged(path)[:2] == tuple(
        [[w[k] for w in s] for s in theirs] for k in ("form", "upos")
    )


def test_sentences_of_one_length_are_not_taken_for_columns(tmp_path):
    for text, words in [("a b\n\nc d\n", ["a", "b"]), ("a X\nb X\n", ["a", "b"])]:
        (tmp_path / "a.txt").write_text(text)
        assert (
            wl.read_tagged(tmp_path / "a.txt", labelled=False, like={"tags": {"X"}})[0][0] == words
        )


def test_a_row_that_is_short_of_its_header_names_the_line(tmp_path):
    (tmp_path / "a.csv").write_text("sentence,word,tag\n1,a")
    with pytest.raises(wl.InputError, match="line 2"):
        wl.read_tagged(tmp_path / "a.csv")
