import numpy as np
import pytest
from oracles import stochastic_machine

import wfalearn as wl


@pytest.fixture(scope="module")
def model():
    return wl.SpectralModel().fit(stochastic_machine(3, 7, 0).draw(500, np.random.default_rng(0)))


def test_measures_match_a_prefix_by_prefix_count(model):
    rng = np.random.default_rng(1)
    data = [rng.integers(0, 8, n).tolist() for n in (0, 3, 700, 290)] + [[1, 2]] * 3
    truths = [symbol for x in data for symbol in [*x, wl.END]]
    rankings = model.top_k([x[:t] for x in data for t in range(len(x) + 1)])
    places = [r.index(s) if s in r else np.inf for r, s in zip(rankings, truths, strict=True)]
    measures = wl.evaluate(model, data)
    assert measures["next_symbol_error"] == pytest.approx(np.mean(np.array(places) > 0))
    assert measures["ndcg@5"] == pytest.approx(np.mean(1 / np.log2(np.array(places) + 2)))
    assert measures["perplexity"] == pytest.approx(np.exp(-model.score(data)))


def test_spice_score_by_hand(model, tmp_path):
    first, _, third, *_ = [-1 if s is wl.END else s for s in model.top_k([[1]])[0]]
    (tmp_path / "t").write_text(f"0.8 {third} 0.6 {first} 0.4\r\n1.0 99 1.0")
    score = wl.spice_score(model, [[1], [2]], wl.read_targets(tmp_path / "t"))
    assert score == pytest.approx((0.4 + 0.6 / 2) / 0.8 / 2)
    with pytest.raises(wl.InputError, match="3 prefixes but 2 targets"):
        wl.spice_score(model, [[], [], []], wl.read_targets(tmp_path / "t"))


def test_pautomac_score_by_hand(model):
    strings, truth = [[0], [1, 2], []], np.array([0.2, 0.5, 0.3])
    guess = np.exp(model.score_samples(strings))
    expected = 2 ** -(truth @ np.log2(guess / guess.sum()))
    assert wl.pautomac_score(model, strings, truth / 7) == pytest.approx(expected)
