import numpy as np
import pytest
from oracles import stochastic_machine

import wfalearn as wl


def test_defaults_come_near_the_true_machine():
    machine, rng = stochastic_machine(5, 4, seed=7, stop=0.1), np.random.default_rng(0)
    model, test = wl.SpectralModel().fit(machine.draw(8000, rng)), machine.draw(1000, rng)
    truth = sum(np.log(machine.weight(x)) for x in test) / sum(len(x) + 1 for x in test)
    assert 3 <= model.n_states_ <= 10
    assert model.score(test) > truth - 0.01
    assert model.automaton_.total() == pytest.approx(1, abs=0.02)


def test_the_automaton_remembers_what_a_trigram_cannot():
    model = wl.SpectralModel().fit(wl.example_tickets())
    prefixes = [["open", kind, "ask", "reply", "fix"] for kind in ("routine", "urgent")]
    symbols, probabilities = model.rank(prefixes, 1)
    assert symbols == [["close"], ["review"]]
    assert probabilities.min() > 0.93


def test_negative_weights_still_give_probabilities():
    machine, rng = stochastic_machine(8, 6, seed=0), np.random.default_rng(0)
    model = wl.SpectralModel(30, basis="all", basis_length=2).fit(machine.draw(200, rng))
    test = machine.draw(300, rng)
    assert (model.automaton_.weights(test) < 0).mean() > 0.05
    assert np.isfinite(model.score_samples(test)).all()
    assert model.predict_proba(test).min() > 0


def test_a_basis_too_large_is_refused_with_an_estimate():
    data = np.random.default_rng(0).integers(0, 50, (2000, 20))
    with pytest.raises(wl.LimitError, match=r"needs about \d.* GB.*basis_length"):
        wl.SpectralModel(2000, basis="all", basis_length=6).fit(data)
    with pytest.raises(wl.LimitError, match="basis of strings of length"):
        wl.SpectralModel(2, basis="all", basis_length=20, max_memory=0.01).fit(data)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"n_states": 0}, "n_states"),
        ({"n_states": 2.5}, "n_states"),
        ({"hankel": "factor"}, "hankel must be one of"),
        ({"basis": "best"}, "basis must be one of"),
        ({"basis": (["z"], ["a"])}, "None of the basis's prefixes"),
        ({"basis_length": -1}, "basis_length"),
        ({"hankel": "string", "ends": False}, "needs ends=True"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(wl.InputError, match=cause):
        wl.SpectralModel(**settings).fit(["ab", "ba"])


def test_spice_problem_9(public_data):
    model = wl.SpectralModel().fit(wl.read_sequences(public_data / "spice/9.spice.train"))
    prefixes = wl.read_sequences(public_data / "spice/9.spice.prefix.public")
    targets = wl.read_targets(public_data / "spice/9.spice.target.public")
    assert wl.spice_score(model, prefixes, targets) > 0.95


def test_recordings_of_unequal_length_all_count():
    tickets = wl.example_tickets()
    automaton = wl.SpectralModel(12, basis_length=4, ends=False).fit(tickets).automaton_
    for kind in ("duplicate", "routine", "urgent"):
        share = np.mean([ticket[1] == kind for ticket in tickets])
        assert automaton(["open", kind]) == pytest.approx(share, abs=0.02)


def test_too_few_states_do_not_ruin_the_probabilities():
    tickets = wl.example_tickets()
    assert wl.SpectralModel(4, basis_length=2).fit(tickets).score(tickets) > -0.45


def test_an_empty_basis_is_named():
    with pytest.raises(wl.InputError, match="longer basis_length"):
        wl.SpectralModel(2, "string", "matching", basis_length=1).fit(wl.example_tickets(50))
