import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import substring_counts

import wfalearn as wl
from wfalearn.data.encoding import encode_sample
from wfalearn.data.numbering import number_values
from wfalearn.data.prefixes import PrefixTree
from wfalearn.data.sample import hold_out
from wfalearn.data.substrings import SubstringTrie

SEQUENCES = st.lists(st.lists(st.integers(0, 3), max_size=9), min_size=1, max_size=8)


@given(st.lists(st.text(max_size=6), max_size=6))
def test_a_corpus_gives_back_its_strings(strings):
    assert list(wl.Corpus(strings)) == [list(string) for string in strings]


def test_parts_of_a_corpus_keep_ids_and_labels():
    corpus = wl.Corpus(["ab", "", "cz"], ids=["x", "y", "z"], labels=[1, 2, 3])
    assert corpus[-1] == ["c", "z"]
    for part in (corpus[:2], corpus[[0, 1]], corpus[np.array([True, True, False])]):
        assert (list(part), part.ids, part.labels) == ([["a", "b"], []], ["x", "y"], [1, 2])
        assert list(part.alphabet) == ["a", "b"]


@pytest.mark.parametrize("symbols", ["aba", [1, None], [wl.END], [[1]], 5])
def test_a_bad_alphabet_is_refused(symbols):
    with pytest.raises(wl.InputError):
        wl.Alphabet(symbols)


@given(SEQUENCES)
def test_the_trie_counts_every_substring(sequences):
    encoding, sample = encode_sample(sequences, range(4), ends=True)
    trie = SubstringTrie(sample)
    while trie.depth < 4 and trie.most_new_nodes:
        trie.grow()
    marked = [[trie.start, *encoding.codes[x].tolist(), sample.end] for x in sequences]
    expected = substring_counts(marked, 4)
    assert len(trie) == len(expected) + 1
    for string, count in expected.items():
        node = trie.find(string)
        assert trie.counts[node] == count
        assert (trie.head[node], trie.tail[node]) == (trie.find(string[:-1]), trie.find(string[1:]))


@given(SEQUENCES, st.integers(0, 5))
def test_a_split_shares_out_every_occurrence(sequences, seed):
    _, sample = encode_sample([*sequences, [0, 1] * 200], None, ends=True)
    split = hold_out(sample, np.random.default_rng(seed))
    assert split.held.mass > 0
    assert split.train.mass > 0
    np.testing.assert_allclose(split.train.counts + split.held.counts, sample.counts)


def test_thinning_keeps_the_share_of_a_heavy_sequence():
    rare = np.random.default_rng(0).integers(1, 9, (5000, 8)).tolist()
    _, sample = encode_sample([[0] * 8, *rare], None, ends=True, sample_weight=[5000] + [1] * 5000)
    for seed in range(5):
        thinned = sample.thinned(4000, np.random.default_rng(seed))
        assert thinned.n_tokens == pytest.approx(4000, rel=0.2)
        assert thinned.weights.max() / thinned.weights.sum() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    "pool",
    [range(5), [0, 255, 256, -1], [True, 2, 3], [7, "7", 0.5], [f"s{n}" for n in range(400)]],
    ids=["small", "large", "with a bool", "mixed", "many"],
)
def test_long_lists_come_back_with_their_types(pool):
    rng = np.random.default_rng(0)
    rows = [[pool[0]] * 5000] + [
        [pool[i] for i in rng.integers(len(pool), size=n)] for n in rng.integers(90, size=200)
    ]
    assert repr(list(wl.Corpus(rows))) == repr(rows)


@pytest.mark.parametrize("low", [0, -3, 10**12])
def test_arrays_of_integers_are_read_as_lists_are(low):
    table = np.random.default_rng(0).integers(low, low + 9, (30, 4))
    assert repr(list(wl.Corpus(table))) == repr(table.tolist())
    ragged = [row[: i % 5] for i, row in enumerate(table)]
    assert list(wl.Corpus(ragged)) == [row.tolist() for row in ragged]


@given(st.lists(st.text("ab", max_size=4), max_size=30))
def test_repeats_and_prefixes_are_each_numbered_once(strings):
    corpus = wl.Corpus(strings)
    distinct, inverse = corpus.batch.distinct()
    kept = ["".join(x) for x in wl.Corpus.from_codes(distinct, corpus.alphabet)]
    assert kept == list(dict.fromkeys(strings))
    assert [kept[i] for i in inverse] == strings
    prefixes = [x[: n + 1] for x in strings for n in range(len(x))]
    numbered = list(dict.fromkeys(["", *prefixes]))
    assert [numbered[node] for node in PrefixTree.of(corpus.batch).nodes] == prefixes


@pytest.mark.parametrize(
    "odd", ["", "event_02", "event_012", "é" * 4, "é" * 5, "a\0", "\0", "\ud800", 1, np.str_("a")]
)
def test_many_strings_are_numbered_as_a_dictionary_would(odd):
    rows = [["a", "event_01", "bc"], [], ("a", "event_03", "", "a")] * 4000
    rows += [["event_013", odd, "a"], ["event_013"]]
    batch, values = number_values(rows)
    assert values == list(dict.fromkeys(value for row in rows for value in row))
    assert batch.split([values[code] for code in batch.tokens]) == list(map(list, rows))
