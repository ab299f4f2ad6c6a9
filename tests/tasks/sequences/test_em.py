from dataclasses import dataclass

import numpy as np
import pytest
from scipy.stats import norm

import wfalearn as wl
from wfalearn.automata.operators import HMMOperators
from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample
from wfalearn.training.em.families import HMMMachine
from wfalearn.training.em.parameterisation import Parameterisation, TrainingData
from wfalearn.training.em.pieces import Pieces
from wfalearn.training.em.runs import Stepwise, batch_em, stepwise_em


def excess_loss(model, machine):
    """Nats per sequence above the true machine's loss."""
    test = machine.sample(3000, random_state=9)
    return (machine.log_weights(test).logs - model.score_samples(test)).mean()


def test_a_small_log_gives_its_own_small_machine():
    model = wl.EMModel().fit(wl.example_tickets())
    automaton = model.automaton_
    assert (automaton.n_states, np.count_nonzero(automaton.transitions)) == (10, 15)
    assert automaton.transitions.min() >= 0
    assert automaton.total() == pytest.approx(1)
    assert automaton(["open", "routine", "fix", "close"]) == pytest.approx(0.42, abs=0.03)


@pytest.mark.parametrize("generate", [wl.random_pfa, wl.random_dpfa, wl.random_hmm])
def test_known_machines_are_learned_far_better_than_by_counting(generate):
    machine = generate(12, 6, mean_length=10)
    data = machine.sample(2000)
    counted = excess_loss(wl.NGramModel().fit(data), machine)
    assert excess_loss(wl.EMModel(n_init=1).fit(data), machine) < counted / 2


@pytest.mark.parametrize("optimizer", ["em", "gradient"])
@pytest.mark.parametrize("init", ["spectral", "random"])
@pytest.mark.parametrize("operators", ["dense", "factored"])
def test_every_start_and_optimizer_learns(operators, init, optimizer):
    machine = wl.random_hmm(4, 6, mean_length=10)
    model = wl.EMModel(16, operators, n_init=1, init=init, optimizer=optimizer)
    data = machine.sample(2000)
    unigram = excess_loss(wl.NGramModel(1).fit(data), machine)
    assert excess_loss(model.fit(data), machine) < unigram / 10


def test_an_endless_hmm_from_one_run():
    machine = wl.random_hmm(5, 6, mean_length=None)
    model = wl.EMModel(ends=False).fit(machine.sample(1, length=40_000))
    test = machine.sample(1, length=20_000, random_state=1)
    assert model.score(test) > machine.log_weights(test).logs[0] / 20_000 - 0.005
    assert model.automaton_.weights([[s] for s in model.symbols_[:-1]]).sum() == pytest.approx(1)


def test_the_epoch_limit_is_never_called_convergence():
    data = wl.random_pfa(5, 4).sample(1000)
    for early_stopping in (True, False):
        model = wl.EMModel(8, "factored", 3, early_stopping, n_init=1).fit(data)
        assert (model.n_epochs_, model.converged_) == (3, False)
    soon_learned = wl.random_pfa(1, 4).sample(1000)
    model = wl.EMModel(8, "factored", 500, n_init=1).fit(soon_learned)
    assert model.converged_
    assert model.n_epochs_ < 500


def test_more_states_than_the_data_can_use_are_capped_and_shown():
    model = wl.EMModel(500).fit(["ab", "abb"] * 20)
    assert model.n_states_ <= 7
    assert "500 asked for" in model.summary()


def test_too_many_dense_weights_are_refused_before_allocating():
    with pytest.raises(wl.LimitError, match="factored"):
        wl.EMModel(200, "dense", alphabet=range(50_000)).fit(np.arange(50_000).reshape(-1, 10))


@pytest.mark.parametrize("name", ["operators", "init", "optimizer", "max_epochs", "n_init"])
def test_bad_settings_are_named(name):
    with pytest.raises(wl.InputError, match=name):
        wl.EMModel(**{name: "other"}).fit(["ab"])


def test_copies_of_a_few_variants_get_the_states_that_they_need():
    variants = ["abcdefghij", "abcdxyzhij", "abklmj", "anopqrstj", "auvwj"]
    assert wl.EMModel().fit(variants * 1000).automaton_.weights(variants).sum() > 0.99


@dataclass(frozen=True, eq=False)
class GaussianHMM(Parameterisation):
    """Unit variances. `moments` holds each state's count and sum, whose ratio is its mean."""

    transitions: np.ndarray
    moments: np.ndarray
    values: np.ndarray  # a token is an index into these

    @property
    def tables(self):
        return self.starts, self.transitions, self.moments

    def with_tables(self, *tables):
        return GaussianHMM(*tables, self.values)

    def expect(self, data, chunks):
        likelihoods = norm.pdf(self.values[:, None], self.moments[1])
        machine = HMMMachine(self.starts, HMMOperators(likelihoods, self.transitions))
        counts, log_likelihood = machine.map(np.float32).expect(data, chunks)
        starts, posteriors, transitions = counts.tables
        moments = np.array([posteriors.sum(axis=0), self.values @ posteriors])
        return self.with_tables(starts, transitions, moments), log_likelihood

    def maximise(self, discount=0.0):
        rows = [(t + 1e-9) / (t + 1e-9).sum(axis=1, keepdims=True) for t in self.tables[:2]]
        return self.with_tables(*rows, self.moments / self.moments[0])

    def split(self, n_states, data):
        raise NotImplementedError


@pytest.mark.parametrize("is_stepwise", [False, True])
def test_real_observations_are_one_more_parameterisation(is_stepwise):
    rng = np.random.default_rng(0)
    states = np.cumsum(rng.random(6000) < 0.1) % 2
    values = rng.normal(np.array([-2.0, 1.0])[states])
    batch = Batch(np.arange(6000, dtype=np.int32), np.arange(0, 6001, 100))
    data = TrainingData(Pieces(Sample(batch, np.ones(60), 6000, False, True)), None, rng)
    counts = GaussianHMM(np.ones((2, 2)), np.ones((2, 2)), np.array([[1, 1], [-0.1, 0.1]]), values)
    if is_stepwise:
        weights = stepwise_em(Stepwise(data, counts.maximise(), counts, 1000), 20)[0]
    else:
        weights = batch_em(data, counts, 40)[0].maximise()
    np.testing.assert_allclose(weights.moments[1], [-2, 1], atol=0.06)
    np.testing.assert_allclose(weights.transitions, [[0.9, 0.1], [0.1, 0.9]], atol=0.02)
