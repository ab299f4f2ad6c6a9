from collections import Counter

import nltk
import numpy as np
import pytest

import wfalearn as wl
from wfalearn.tasks.parsing.files import read_sentences
from wfalearn.tasks.parsing.latent import (
    Edges,
    LatentRules,
    inside_pass,
    outside_pass,
    rule_gradients,
)

# Whether "with ..." joins the verb or its object depends on the verb, which a plain PCFG forgets.
NOUNS = ["dog", "cat", "fork", "hat"]


def sentence(rng):
    def phrase():
        return f"(NP (D the) (N {rng.choice(NOUNS)}))"

    adjunct = f"(PP (P with) {phrase()})"
    if rng.random() < 0.5:
        return f"(ROOT (S {phrase()} (VP (V hit) {phrase()} {adjunct})))"
    return f"(ROOT (S {phrase()} (VP (V likes) (NP {phrase()} {adjunct}))))"


RNG = np.random.default_rng(0)
TREES = wl.parse_trees("\n".join(sentence(RNG) for _ in range(640)))
TRAIN, TEST = TREES[:600], TREES[600:]
WORDS = [tree.words for tree in TEST]


@pytest.fixture(scope="module")
def parser():
    return wl.Parser().fit(TRAIN)


@pytest.mark.parametrize("method", ["auto", "spectral", "em"])
def test_hidden_states_settle_what_a_plain_grammar_cannot(method, tmp_path):
    wl.save(wl.Parser(method).fit(TRAIN), tmp_path / "p.wfa")
    assert wl.load(tmp_path / "p.wfa").predict(WORDS) == TEST


def test_the_plain_grammar_gives_the_likelier_tree():
    bank = [t for t in TRAIN if "hit" in t.words] + [t for t in TRAIN if "likes" in t.words][:50]
    plain = wl.Parser(n_states=1).fit(bank)
    assert [guess == tree for guess, tree in zip(plain.predict(WORDS), TEST, strict=True)] == [
        "hit" in words for words in WORDS
    ]


@pytest.mark.parametrize(
    "words", [["hit"], ["the", "the"], ["Zork", "(", 3], ["the", "dog", "with"] * 66, ["x"] * 200]
)
def test_every_sentence_gets_a_tree(parser, words):
    (tree,) = parser.predict([words])
    assert tree.words == words
    (tagged,) = parser.predict([words], [["ODD", *"P" * (len(words) - 1)]])
    assert tagged.tags == ["ODD", *"P" * (len(words) - 1)]


def test_unseen_words_are_placed_by_their_context(parser):
    (tree,) = parser.predict([[w.replace("dog", "ox").replace("cat", "elk") for w in WORDS[0]]])
    assert tree.arities == TEST[0].arities


def test_bad_sentences_are_named(parser):
    with pytest.raises(wl.LimitError, match="index 1 has 201 words"):
        parser.predict([["a"], ["a"] * 201])
    with pytest.raises(wl.InputError, match="index 0 has 2 words but 1 tags"):
        parser.predict([["a", "b"]], [["D"]])


def test_brackets_without_labels_are_learned():
    trees = wl.parse_trees(
        "((the dog) (bit (a cat)))\n((a cat) ran)\n((the cat) (bit (the dog)))\n" * 60
    )
    assert trees[1] == wl.Tree("", [wl.Tree("", ["a", "cat"]), "ran"])
    (guess,) = wl.Parser().fit(trees).predict([["a", "dog", "bit", "the", "cat"]])
    assert guess.arities == trees[0].arities


def test_empty_elements_and_function_tags_are_dropped():
    (tree,) = wl.parse_trees(
        "( (S (NP-SBJ-1 (-NONE- *)) (VP=2 (-LRB- -LRB-) (S (-NONE- *T*)) (V go))))"
    )
    assert str(tree.cleaned()) == "(S (VP (-LRB- -LRB-) (V go)))"


def nltk_brackets(tree):
    top = nltk.Tree.fromstring(str(tree))
    leaves = top.treepositions("leaves")
    spans = Counter()
    for place in top.treepositions()[1:]:
        if isinstance(top[place], nltk.Tree) and top[place].height() > 2:
            covered = [i for i, leaf in enumerate(leaves) if leaf[: len(place)] == place]
            spans[top[place].label().split("-")[0], covered[0], covered[-1]] += 1
    return spans


def test_scores_on_a_treebank_match_an_independent_scorer(public_data):
    trees = wl.read_trees(public_data / "trees" / "gum_dev.ptb")
    gold = [tree for tree in trees[:80] if len(tree.words) <= 25]
    guesses = wl.Parser("spectral").fit(trees[80:]).predict([tree.words for tree in gold])
    pairs = [(nltk_brackets(a), nltk_brackets(b)) for a, b in zip(guesses, gold, strict=True)]
    expected = 2 * sum((a & b).total() for a, b in pairs) / sum((a + b).total() for a, b in pairs)
    assert 0.5 < wl.bracket_scores(guesses, gold)["f1"] == pytest.approx(expected)


@pytest.mark.parametrize("per_level", [2, 300])
def test_the_passes_by_blocks_match_one_edge_at_a_time(per_level):
    rng, width, n = np.random.default_rng(per_level), 3, 4 * per_level
    tensors = [rng.random((a, b, width)) for a, b in [(3, 2), (1, 3), (3, 3)]]
    rows = np.vstack([tensor.reshape(-1, width) for tensor in tensors])
    rules = LatentRules(np.array([0, 6, 9, 18]), np.int32([2, 3, 3]), rows, np.ones((1, width)))
    levels = np.arange(n) // per_level
    edges = [
        (head, rule, *rng.integers(levels[head] * per_level, size=2))
        for head in range(per_level, n)
        for rule in rng.integers(3, size=3)
    ]
    leaves, tops = (rng.random((n, width)) * (levels == level)[:, None] for level in (0, 3))

    inside, outside, gradients = leaves.copy(), tops.copy(), [0 * tensor for tensor in tensors]
    for head, rule, left, right in edges:
        a, b, _ = tensors[rule].shape
        inside[head, :a] += tensors[rule] @ inside[right] @ inside[left, :b]
    for head, rule, left, right in reversed(edges):
        a, b, _ = tensors[rule].shape
        x, y, z = outside[head, :a], inside[left, :b], inside[right]
        outside[left, :b] += x @ (tensors[rule] @ z)
        outside[right] += np.einsum("a,b,abc->c", x, y, tensors[rule])
        gradients[rule] += np.einsum("a,b,c->abc", x, y, z)

    blocks = Edges.of(np.int32(edges), levels)
    inside_pass(rules, blocks, leaves)
    outside_pass(rules, blocks, leaves, tops)
    found = rule_gradients(rules, Edges.of(np.int32(edges), 0 * levels), leaves, tops)
    np.testing.assert_allclose(leaves, inside)
    np.testing.assert_allclose(tops, outside)
    np.testing.assert_allclose(found.ravel(), np.concatenate([g.ravel() for g in gradients]))


def test_the_command_line_parses(cli, tmp_path):
    (tmp_path / "bank.ptb").write_text("\n\n".join(map(str, TRAIN)))
    cli("fit", "bank.ptb", "--task", "parse", "--method", "spectral")
    (tmp_path / "plain.txt").write_text(" ".join(WORDS[0]))
    assert cli("predict", "bank.wfa", "plain.txt").out == f"{TEST[0]}\n"
    (tmp_path / "tagged.tsv").write_text("the\tD\nhit\tN\n")
    assert "(N hit)" in cli("predict", "bank.wfa", "tagged.tsv").out
    assert cli("evaluate", "bank.wfa", "bank.ptb").rows[0] == {"metric": "f1", "value": "1.0"}


def test_punctuated_lines_are_not_taken_for_columns(tmp_path):
    (tmp_path / "a.txt").write_text("A dog ran .\nA cat slept .\n")
    assert read_sentences(tmp_path / "a.txt", {".", "NN"})[0][1] == ["A", "cat", "slept", "."]


def test_a_sentence_that_opens_with_an_aside_is_not_taken_for_a_tree(tmp_path):
    (tmp_path / "a.txt").write_text("(See above) it works .\n")
    assert read_sentences(tmp_path / "a.txt", {"NN"})[0] == [["(See", "above)", "it", "works", "."]]


def test_a_very_deep_tree_is_parsed_back():
    (deep,) = wl.parse_trees("(g " * 10_000 + "a" + ")" * 10_000)
    assert wl.Parser().fit([deep]).predict([["a"]]) == [deep]
