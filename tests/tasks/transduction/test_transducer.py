from functools import cache

import numpy as np
import pytest

import wfalearn as wl
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import number_symbols
from wfalearn.tasks.transduction.edits import align
from wfalearn.tasks.transduction.lexicon import Lexicon

RNG = np.random.default_rng(0)
WORDS = sorted({"".join(RNG.choice(list("aecxht"), RNG.integers(1, 7))) for _ in range(450)})
TRAIN, TEST = [w for i, w in enumerate(WORDS) if i % 8], WORDS[::8]


def sounds(word):
    """x is two sounds, h none, and c depends on the letter after it."""
    return list(
        word.replace("ce", "se").replace("c", "k").replace("x", "ks").replace("h", "").upper()
    )


@pytest.fixture(scope="module")
def model():
    return wl.Transducer("quick").fit(TRAIN, list(map(sounds, TRAIN)))


def test_rules_with_context_are_learned_from_unaligned_pairs(model, tmp_path):
    wl.save(model, tmp_path / "t.wfa")
    assert wl.load(tmp_path / "t.wfa").score(TEST, list(map(sounds, TEST))) > 0.95
    assert model.edits_("t", "T") > 100 * model.edits_("t", "A")


def test_the_k_best_are_distinct_and_in_order(model):
    for word, guesses in zip(TEST[:9], model.top_k(TEST[:9], 3), strict=True):
        outputs, chances = zip(*guesses, strict=True)
        assert len(set(map(tuple, outputs))) == 3
        assert 1 + 1e-9 >= sum(chances) >= chances[0] >= chances[1] >= chances[2] > 0
        assert outputs[0] == model.predict([word])[0]


def test_odd_inputs_still_give_outputs(model):
    empty, unknown, long = model.predict(["", "ta?ta", "ta" * 200])
    assert empty == []
    assert set(unknown) <= set("AEKST")
    assert unknown[:2] == unknown[-2:] == ["T", "A"]
    assert long == list("TA" * 200)
    assert model.predict([]) == []
    with pytest.raises(wl.LimitError, match="index 1 has 2,001"):
        model.predict(["a", "a" * 2001])


def test_a_lexicon_bounds_the_outputs(model):
    assert model.predict(["tax", "", "??"], ["TAKSE", "E"])[:2] == [list("TAKSE"), ["E"]]
    assert model.predict(["ta"], {"TAT": 1, "TAA": 1e6}) == [list("TAA")]
    assert model.predict(["ta"], {"TAT": 1e6, "TAA": 1}) == [list("TAT")]


def test_unknown_symbols_are_copied_where_most_are():
    model = wl.Transducer("quick").fit(TRAIN[::4], [word + "s" for word in TRAIN[::4]])
    assert model.predict(["aßt"]) == [list("aßts")]


def test_alignment_and_search_match_a_plain_recursion():
    batch, _ = number_symbols(["", *WORDS[::3]])
    rows, costs = batch.split(batch.tokens.tolist()), np.random.default_rng(1).uniform(1, 9, (7, 7))

    @cache
    def distance(x, y):
        moves = [(i, j) for i, j in ((1, 1), (1, 0), (0, 1)) if len(x) >= i and len(y) >= j]
        options = (
            costs[x[0] if i else -1, y[0] if j else -1] + distance(x[i:], y[j:]) for i, j in moves
        )
        return min(options, default=0)

    probes = batch.take(np.arange(0, batch.size, 20))
    found = Lexicon.of(batch).nearest(costs, probes, 3, margin=99)
    for x, nearest in zip(rows[::20], found, strict=True):
        distances = np.array([distance(tuple(x), tuple(y)) for y in rows])
        np.testing.assert_allclose(distances[nearest], np.sort(distances)[:3])
    edits = align(costs, probes, batch.take(found[:, 2]))
    assert costs[edits.inputs, edits.outputs].sum() == pytest.approx(edits.costs.sum())


@pytest.mark.parametrize("n_symbols", [4, 70])
def test_search_misses_no_word_where_copies_are_cheap(n_symbols):
    rng = np.random.default_rng(n_symbols)
    costs = rng.uniform(2, 7, (n_symbols + 1, n_symbols + 1))
    np.fill_diagonal(costs, 0.1)
    costs[0, -1] = 0.05  # one symbol would rather be deleted
    drawn = [rng.zipf(1.3, rng.integers(9)) % n_symbols for _ in range(400)]
    batch = Batch(np.concatenate(drawn).astype(np.int32), np.cumsum([0, *map(len, drawn)]))
    words, probes = batch.window(slice(0, 360)).distinct()[0], batch.window(slice(350, 400))
    for row, nearest in enumerate(Lexicon.of(words).nearest(costs, probes, 5, margin=3)):
        every = align(costs, probes.take(np.full(words.size, row)), words).costs
        wanted = np.sort(every[every <= every.min() + 3])[:5]
        np.testing.assert_allclose(every[nearest[nearest >= 0]], wanted)


@pytest.mark.parametrize(
    "content",
    [
        "ox\tɒ k s\nah\tɑː h\n",
        "My words\n\nWord;IPA\r\nox;ɒ k s\r\n;\r\nah;ɑː h",
        'output,input,note\n"ɒ k s",ox,1\nɑː h,ah,2\n',
        "ox  ɒ k s\nah  ɑː h\n",
    ],
)
def test_pairs_are_read_however_they_are_saved(tmp_path, content):
    (tmp_path / "p.txt").write_bytes(content.encode())
    inputs, outputs = wl.read_pairs(tmp_path / "p.txt")
    assert list(inputs) == [list("ox"), list("ah")]
    assert list(outputs) == [["ɒ", "k", "s"], ["ɑː", "h"]]


def test_the_command_line_transduces(cli, tmp_path, model):
    wl.save(model, tmp_path / "t.wfa")
    (tmp_path / "p.tsv").write_text("tax\tTAKS\nthat\tTAAT\n")
    (tmp_path / "words.txt").write_text("TAKS\t5\nTAAT\t2\n")
    assert [row["output"] for row in cli("predict", "t.wfa", "p.tsv").rows] == ["TAKS", "TAT"]
    assert [row["value"] for row in cli("evaluate", "t.wfa", "p.tsv").rows] == ["0.5", "0.125"]
    assert cli("evaluate", "t.wfa", "p.tsv", "--lexicon", "words.txt").rows[0]["value"] == "0.0"
    (tmp_path / "bad.tsv").write_text("a\tA\nb\tB\nc\n")
    assert "line 3" in cli("fit", "bad.tsv", "--task", "transduce").error


def test_a_lexicon_keeps_words_that_differ_in_unseen_symbols():
    model, names = wl.Transducer("quick").fit(TRAIN[::4], TRAIN[::4]), ["Mat", "Pat", "R2", "C3"]
    assert model.predict(names, lexicon=names) == list(map(list, names))


def test_later_files_are_read_as_the_first_was(tmp_path):
    (tmp_path / "first.tsv").write_text("\t0,0\n1000\t1,000\n")
    (tmp_path / "inputs.txt").write_text("4,200\n5,300\n")
    like = wl.read_pairs(tmp_path / "first.tsv", sequence="2", label="1").inputs.reading
    assert list(wl.read_pairs(tmp_path / "first.tsv", like=like).outputs) == [[], list("1000")]
    assert wl.read_pairs(tmp_path / "inputs.txt", labelled=False, like=like)[0][0] == list("4,200")
