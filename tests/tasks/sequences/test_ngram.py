import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import kneser_ney

import wfalearn as wl

TEXTS = st.lists(st.text("abc", max_size=8), min_size=1, max_size=12)


@given(TEXTS, TEXTS, st.integers(1, 5))
def test_probabilities_follow_the_formulas(train, test, order):
    model = wl.NGramModel(order, discounts="closed-form", alphabet="abc").fit(train)
    probability = kneser_ney(train, model.order_, model.discounts_, n_outcomes=5)
    for string, bits in zip(test, model.surprise(test), strict=True):
        marked = ("^", *string, "$")
        expected = [
            probability(marked[max(0, t - model.order_ + 1) : t], marked[t])
            for t in range(1, len(marked))
        ]
        np.testing.assert_allclose(2**-bits, expected, rtol=1e-9)


def zipf_sentences(n, seed):
    rng = np.random.default_rng(seed)
    return [[f"w{x}" for x in np.minimum(rng.zipf(1.4, rng.integers(1, 9)), 400)] for _ in range(n)]


@pytest.mark.skipif(not shutil.which("lmplz"), reason="KenLM's lmplz is not on the PATH")
def test_closed_form_discounts_give_kenlms_model(tmp_path):
    kenlm = pytest.importorskip("kenlm")
    train, test = zipf_sentences(3000, 0), [*zipf_sentences(200, 1), ["w1", "new", "w2"]]
    text = "".join(" ".join(sentence) + "\n" for sentence in train)
    command = [
        "lmplz",
        "-o",
        "4",
        "-S",
        "100M",
        "--arpa",
        tmp_path / "m.arpa",
        "--discount_fallback",
    ]
    subprocess.run(command, input=text, text=True, check=True, capture_output=True)
    peer = kenlm.Model(str(tmp_path / "m.arpa"))
    ours = wl.NGramModel(4, discounts="closed-form").fit(train).score_samples(test)
    np.testing.assert_allclose(
        ours / np.log(10), [peer.score(" ".join(x)) for x in test], rtol=1e-3
    )


def test_fitted_discounts_do_not_overfit_at_high_order():
    machine = wl.random_pfa(6, 5, symbols_per_state=5)
    train, test = machine.sample(2000), machine.sample(1000, random_state=1)
    closed = {
        n: wl.NGramModel(n, discounts="closed-form").fit(train).score(test) for n in range(1, 8)
    }
    fitted = wl.NGramModel(7).fit(train)
    assert fitted.score(test) > max(closed.values()) - 0.001 > closed[7] + 0.05
    assert fitted.held_out_loss_ == pytest.approx(-fitted.score(test) / np.log(2), abs=0.05)


def test_the_order_grows_as_far_as_it_pays():
    rng = np.random.default_rng(0)
    data = [mark + "-" * 6 + mark for mark in rng.choice(list("xyz"), 300)]
    model = wl.NGramModel().fit(data)
    assert model.order_ >= 8
    assert model.predict(["y------"]) == ["y"]
    assert wl.NGramModel().fit(rng.integers(0, 4, (1, 50_000))).order_ <= 2


def test_a_higher_order_does_no_harm_where_counts_are_large():
    rng = np.random.default_rng(0)
    odds = rng.dirichlet(np.full(12, 5.0))
    train, test = rng.choice(12, (2, 40_000, 25), p=odds)
    best = np.log(odds[test]).mean()
    assert wl.NGramModel(4, ends=False).fit(train).score(test) > best - 5e-4


def test_sequences_score_alike_alone_and_among_many():
    model = wl.NGramModel(4).fit(zipf_sentences(500, 0))
    sentences = [*zipf_sentences(300, 1), [], ["new"] * 200, *zipf_sentences(50, 2)]
    alone = [model.score_samples([sentence])[0] for sentence in sentences]
    assert model.score_samples(sentences * 30).tolist() == alone * 30
    bits = [each.sum() for each in model.surprise(sentences)]
    np.testing.assert_allclose(bits, np.divide(alone, -np.log(2)))
