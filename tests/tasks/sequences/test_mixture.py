import subprocess
import sys

import numpy as np
import pytest

import wfalearn as wl


def two_kinds(n, seed):
    """Half the sequences are memorised words, and half come from a hidden Markov model."""
    rng = np.random.default_rng(seed)
    words = np.random.default_rng(0).integers(6, 26, (400, 9))
    hidden = wl.random_hmm(10, 6, mean_length=15).sample(n // 2, random_state=seed)
    return [*hidden, *words[rng.integers(0, 400, n // 2)].tolist()]


@pytest.fixture(scope="module")
def model():
    return wl.SequenceModel("quick").fit(two_kinds(4000, 1))


def test_the_mixture_beats_each_member_and_any_fixed_weights(model):
    test = two_kinds(2000, 2)
    assert model.weights_.sum() == pytest.approx(1)
    assert model.score(test) > max(member.score(test) for member in model.members_)
    chances = np.array([2 ** -np.concatenate(member.surprise(test)) for member in model.members_])
    fixed = np.random.default_rng(0).dirichlet(np.ones(len(chances)), 200)
    assert model.score(test) > np.log(fixed @ chances).mean(axis=1).max()


def test_a_probability_lies_between_the_members(model):
    prefixes = [x[:5] for x in two_kinds(40, 3)]
    members = np.array([member.predict_proba(prefixes) for member in model.members_])
    mixed = model.predict_proba(prefixes)
    assert (members.min(axis=0) * 0.999 <= mixed).all()
    assert (mixed <= members.max(axis=0) * 1.001).all()


def test_the_summary_has_a_line_per_member(model):
    assert model.summary().count("%") == len(model.members_) >= 2
    assert not hasattr(model, "automaton_")


def test_every_sequence_is_learned_from_in_the_end():
    rare = [[f"a{i}", f"b{i}"] for i in range(60)]
    data = wl.example_tickets(300) + rare
    for model in (wl.SequenceModel("quick"), wl.EMModel(), wl.NGramModel()):
        model.set_params(alphabet={s for x in data for s in x} | {"new", "newer"}).fit(data)
        assert model.score_samples(rare).min() > model.score_samples([["new", "newer"]])[0] + 2


def test_the_window_automaton_generalises_across_a_gap():
    rng = np.random.default_rng(0)
    data = rng.integers(0, 150, (9000, 5))
    data[:, 4] = data[:, 0]
    model = wl.WindowModel("quick").fit(data[:8500])
    assert np.mean(model.predict(data[8500:, :4]) == data[8500:, 4]) > 0.9


def test_fit_chooses_the_method_that_its_options_need(cli):
    cli("demo", "-o", "tickets.txt")
    cases = {
        (): wl.SequenceModel,
        ("--effort", "quick"): wl.SequenceModel,
        ("--states", 4): wl.EMModel,
        ("--order", 2): wl.NGramModel,
        ("--method", "ngram"): wl.NGramModel,
        ("--basis", "all"): wl.SpectralModel,
    }
    for options, kind in cases.items():
        assert "Held-out loss" in cli("fit", "tickets.txt", "-o", "m.wfa", *options).err
        assert type(wl.load("m.wfa")) is kind
    assert "--states" in cli("fit", "tickets.txt", "--method", "ngram", "--states", 3).error


def test_a_few_long_sequences_keep_how_they_begin():
    rng = np.random.default_rng(1)
    data = ["HELLO" + "".join(rng.choice(list("ab"), 2000)) for _ in range(10)]
    assert wl.SequenceModel("quick").fit(data).predict(["", "HEL"]) == ["H", "L"]


def test_the_commands_load_no_learner_and_no_solver():
    code = (
        "import sys; from wfalearn.tasks.sequences.task import MODEL; MODEL.commands(); "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("sklearn", "scipy.optimize", "scipy.special", "scipy.sparse")
    assert [name for name in loaded if name.startswith(heavy) or name.endswith(".learner")] == []
