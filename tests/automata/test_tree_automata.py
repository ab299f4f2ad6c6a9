import pickle
from xml.etree import ElementTree

import nltk
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import signed_machine, strings_up_to, trees_of

import wfalearn as wl
from wfalearn.automata.trees.tensors import as_rules

ARITIES = {"a": 0, "b": 0, "g": 1, "f": 2}
NESTED = st.recursive(
    st.sampled_from("xy"),
    lambda inner: st.tuples(st.sampled_from("AB"), st.lists(inner, min_size=1, max_size=4)).map(
        lambda node: (node[0], *node[1])
    ),
)
PCFG = nltk.PCFG.fromstring("""
    S -> S S [0.2] | 'a' T 'b' [0.3] | T [0.5]
    T -> 'a' [0.6] | 'b' S [0.3] | S [0.1]""")


SMALL = [tree for size in range(1, 10) for tree in trees_of(size)]


def random_parts(n, seed, size=0.25):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n), {
        a: rng.normal(size=(n,) * (k + 1)) * size / n ** (k / 2) for a, k in ARITIES.items()
    }


def plain_inside(tensors, tree):
    value = tensors[tree[0]]
    for child in reversed(tree[1:]):
        value = value @ plain_inside(tensors, child)
    return value


@given(NESTED)
def test_binarisation_and_brackets_are_undone_exactly(nested):
    tree = wl.Tree.of(nested)
    for collapse in (True, False):
        binary = tree.binarised(collapse)
        assert max(binary.arities) <= 2
        assert binary.unbinarised() == tree
        assert binary.binarised(collapse).unbinarised() == binary
    assert wl.parse_trees(str(tree)) == [tree]
    assert wl.Tree(tree.label, tree.children) == tree
    if tree.children:
        assert wl.Tree.of(nltk.Tree.fromstring(str(tree))) == tree


def test_weights_and_their_sum_match_enumeration():
    root, tensors = random_parts(3, 0, 0.1)
    wta = wl.WTA(root, tensors)
    expected = np.array([root @ plain_inside(tensors, tree) for tree in SMALL])
    np.testing.assert_allclose(wta.weights(SMALL), expected, atol=1e-15)
    assert wta.total() == pytest.approx(expected.sum(), rel=1e-4)
    assert wta.inner(wta) == pytest.approx(expected @ expected)
    spelled = np.array([wl.Tree.of(tree).words == ["a", "b"] for tree in SMALL])
    assert wta.string_weight("ab") == pytest.approx(expected[spelled].sum(), rel=1e-3)
    np.testing.assert_allclose(
        (wta.inside(SMALL[-1]) * wta.outside(SMALL[-1])).sum(axis=1), expected[-1]
    )
    assert wl.WTA.from_grammar(wta.to_grammar()).string_weight("aba") == pytest.approx(
        wta.string_weight("aba")
    )


def test_a_grammar_is_weighed_as_nltk_weighs_it(tmp_path):
    wl.save(wl.WTA.from_grammar(PCFG), tmp_path / "g.wfa")
    wta = wl.load(tmp_path / "g.wfa")
    (best,) = nltk.ViterbiParser(PCFG).parse(list("aabba"))
    assert wta(best) == pytest.approx(best.prob())
    assert wta.total() == pytest.approx(1)
    assert wta.string_weight("a") == pytest.approx(0.3 / 0.95)
    (again,) = nltk.ViterbiParser(wta.to_nltk()).parse(list("aabba"))
    assert again.prob() == pytest.approx(best.prob())
    drawn = wta.sample(4000)
    assert np.mean([t.words == list("aab") for t in drawn]) == pytest.approx(
        wta.string_weight("aab"), abs=0.02
    )


def test_sums_that_diverge_or_underflow():
    with pytest.raises(wl.DivergenceError):
        wl.WTA([1], {"a": [1], "f": [[[0.3]]]}).total()
    assert wl.WTA([1], {"a": [0.5], "f": [[[0.5]]]}).total() == pytest.approx(1, abs=1e-6)
    tiny = wl.WTA([1], {"a": [1e-100], "f": [[[1]]]})
    assert tiny.string_weight("a" * 6, log=True) == pytest.approx(np.log(42) + 6 * np.log(1e-100))


def test_exact_blocks_give_the_automaton_back():
    root, tensors = random_parts(4, 1, 1)
    tensors["h"] = np.random.default_rng(0).normal(size=(4,) * 4)
    truth = wl.WTA(root, tensors)
    learned, probes = (
        wl.learn_tree_function(truth.weights, truth.alphabet),
        [*SMALL, ("h", "a", "b", "a")],
    )
    assert learned.n_states == 4
    np.testing.assert_allclose(learned.weights(probes), truth.weights(probes), atol=1e-6)
    block = wl.tree_hankel(truth.weights, ["*", ("f", "a", "*")], ["a", "b"])
    assert block[1, 1] == pytest.approx(root @ plain_inside(tensors, ("f", "a", "b")))


def unary(string):
    return wl.Tree.flat([*((symbol, 1) for symbol in string), ("end", 0)])


def test_on_unary_trees_it_is_the_string_learner():
    wfa, strings = wl.WFA(*signed_machine(3, 2, 0)), strings_up_to(2, 5)
    theirs = wl.reconstruct(wl.hankel_block(wfa, 2))
    ours = wl.learn_tree_function(
        lambda trees: wfa.weights([t.labels[:-1] for t in trees]), [(0, 1), (1, 1), ("end", 0)]
    )
    np.testing.assert_allclose(
        ours.weights(map(unary, strings)), theirs.weights(strings), atol=1e-9
    )
    np.testing.assert_allclose(ours.singular_values(), wfa.singular_values())


def test_singular_values_are_those_of_a_large_block():
    wta = wl.WTA(*random_parts(3, 2, 0.15))
    trees = SMALL[:100]
    contexts = ["*"]
    for _ in range(3):
        inner = contexts
        contexts = ["*", *(("g", c) for c in inner)]
        contexts += [("f", *pair) for c in inner for t in trees[:4] for pair in ((c, t), (t, c))]
    values = np.linalg.svd(wl.tree_hankel(wta.weights, contexts, trees[:24]), compute_uv=False)
    np.testing.assert_allclose(wta.singular_values(), values[:3], rtol=0.02)
    errors = [wta.distance(wta.truncate(n)) for n in (1, 2, 3)]
    assert errors[0] > errors[1] > errors[2] == pytest.approx(0, abs=1e-7)
    assert b"<svg" in wl.plot_truncation(wta).render()


def test_very_deep_trees():
    (deep,) = wl.parse_trees("(g " * 10_000 + "a" + ")" * 10_000)
    assert (
        pickle.loads(pickle.dumps(deep)) == wl.parse_trees(str(deep.binarised().unbinarised()))[0]
    )
    assert wl.WTA([1], {"a": [1], "g": [[0.5]]}).log_weights([deep]).logs == pytest.approx(
        1e4 * np.log(0.5)
    )


def test_a_drawn_tree_keeps_its_text_as_text():
    picture = ElementTree.fromstring(wl.draw(wl.Tree("<b>", ["&", "\0"])).render())
    assert [e.text for e in picture if e.tag.endswith("text")] == ["<b>", "&", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A x)\n(A (B y)\n(A z)", "line 2: the tree that begins here lacks 1"),
        ("(ROOT (B y)\n(ROOT (A z)))", "line 1: the tree that begins here lacks 1"),
        ("(A x)\n\n(A y))", "line 3: a closing bracket"),
        ("(A x) y", "line 1: 'y' stands outside"),
    ],
)
def test_unbalanced_brackets_name_the_line(text, message):
    with pytest.raises(wl.InputError, match=message):
        wl.parse_trees(text)


def test_a_grammar_whose_trees_are_mostly_impossible_is_learned():
    truth = wl.WTA.from_grammar([
        ("E", "E+T", 0.3), ("E", "T", 0.7), ("T", "T*F", 0.3), ("T", "F", 0.7),
        ("F", "(E)", 0.1), ("F", "x", 0.9),
    ])  # fmt: skip
    learned = wl.learn_tree_function(truth.weights, truth.alphabet, examples=truth.sample(25, 1))
    drawn = truth.sample(50)
    np.testing.assert_allclose(learned.weights(drawn), truth.weights(drawn), rtol=1e-6)


def test_inside_times_outside_is_the_weight_at_any_arity():
    rng = np.random.default_rng(3)
    tensors = {label: rng.normal(size=(3,) * (n + 1)) for n, label in enumerate("xuvw")}
    tree = ("w", ("u", "x"), ("w", "x", ("v", "x", "x"), "x"), ("v", ("u", "x"), "x"))

    def inside(node):
        tensor = tensors[node[0]]
        for child in reversed(node[1:]):
            tensor = tensor @ inside(child)
        return tensor

    root = rng.normal(size=3)
    for stored in (tensors, {label: as_rules(tensor) for label, tensor in tensors.items()}):
        machine = wl.WTA(root, stored)
        products = (machine.inside(tree) * machine.outside(tree)).sum(axis=1)
        np.testing.assert_allclose(products, root @ inside(tree))


CHAINS = [wl.Tree.flat([("g", 1)] * depth + [("a", 0)]) for depth in range(250)]
ARITHMETIC = [
    ("E", "E+T", 0.3), ("E", "T", 0.7), ("T", "T*F", 0.3), ("T", "F", 0.7),
    ("F", "(E)", 0.1), ("F", "x", 0.5), ("F", "y", 0.3), ("F", "-F", 0.1),
]  # fmt: skip


@pytest.mark.parametrize(
    ("of_depth", "others", "n_states"),
    [
        (lambda n: n % 10, [], 10),
        (lambda n: min(n, 10), [], 11),
        (lambda n: min(n, 70), [], 71),
        (lambda n: min(n, 10), [("f", 2)], 11),
    ],
)
def test_a_function_that_only_deep_trees_show_is_learned(of_depth, others, n_states):
    learned = wl.learn_tree_function(
        lambda trees: [of_depth(tree.labels.count("g")) for tree in trees],
        [("g", 1), ("a", 0), *others],
    )
    assert (learned.n_states, learned.is_exact) == (n_states, True)
    np.testing.assert_allclose(learned.weights(CHAINS), list(map(of_depth, range(250))), atol=1e-6)


def test_rounded_values_of_trees_give_the_true_number_of_states():
    truth = wl.WTA(*random_parts(5, 0, 0.6))
    learned = wl.learn_tree_function(
        lambda trees: truth.weights(trees).astype(np.float32), truth.alphabet
    )
    assert (learned.n_states, learned.is_exact) == (5, True)
    np.testing.assert_allclose(learned.weights(SMALL), truth.weights(SMALL), atol=1e-5)


def test_an_approximate_tree_automaton_reports_its_error(tmp_path):
    truth = wl.WTA(*random_parts(5, 0))
    wl.save(wl.learn_tree_function(truth.weights, truth.alphabet, 2), tmp_path / "f.wfa")
    learned, expected = wl.load(tmp_path / "f.wfa"), truth.weights(SMALL)
    error = np.linalg.norm(learned.weights(SMALL) - expected) / np.linalg.norm(expected)
    assert (learned.n_states, learned.is_exact) == (2, False)
    assert learned.error == pytest.approx(error, rel=0.1)


def test_a_grammar_is_exact_only_with_evidence():
    truth = wl.WTA.from_grammar(ARITHMETIC)
    drawn = truth.sample(100)

    def counterexample(wta):
        agrees = np.isclose(wta.weights(drawn), truth.weights(drawn), atol=1e-15)
        return None if agrees.all() else drawn[agrees.argmin()]

    assert not wl.learn_tree_function(truth.weights, truth.alphabet, max_queries=20_000).is_exact
    taught = wl.learn_tree_function(truth.weights, truth.alphabet, counterexample=counterexample)
    assert taught.is_exact
    assert taught.distance(truth) < 1e-6
    with pytest.raises(wl.InputError, match="zero on all"):
        wl.learn_tree_function(lambda trees: [0] * len(trees), truth.alphabet, max_queries=2000)
