import numpy as np
import pytest

from wfalearn.data.batch import Batch
from wfalearn.data.encoding import encode_sample
from wfalearn.data.sample import hold_out
from wfalearn.predictors.protocol import read
from wfalearn.predictors.window import Layers, WindowAutomaton, activate, slide
from wfalearn.tasks.transduction.rewriter import FIRST_SYMBOL, WIDTH, Paths, Rewriter
from wfalearn.training.adam import Adam
from wfalearn.training.network import FeedForward, Shape
from wfalearn.training.schedule import Schedule
from wfalearn.training.trainer import Trainer, ValidatedRun, draw_epoch

SCHEDULE = Schedule(0.05, epochs=(2, 5), batch_size=(10, 100), fewest_steps=200)


def random_network(shape, n_codes, bounds, dtype):
    """Biases are random too, so that no unit sits on the rectifier's corner."""
    rng = np.random.default_rng(0)
    network = FeedForward(shape, n_codes, np.array(bounds), rng)
    parts = [rng.normal(0, 0.3, part.shape).astype(dtype) for part in network.layers]
    network.layers = Layers(*parts)
    network.gradient = Layers(*map(np.zeros_like, parts))
    return network


def finite_differences(loss, array, step=1e-6):
    gradient = np.zeros(array.shape)
    for place in np.ndindex(array.shape):
        value = array[place]
        array[place] = value + step
        above = loss()
        array[place] = value - step
        gradient[place] = (above - loss()) / (2 * step)
        array[place] = value
    return gradient


def assert_dense_gradients(network, loss):
    for weights, gradient in zip(network.layers[:4], network.gradient[:4], strict=True):
        assert np.abs(gradient).max() > 0.01
        np.testing.assert_allclose(gradient, finite_differences(loss, weights), atol=1e-6)


@pytest.mark.parametrize("bounds", [range(7), [0, 1, 3, 6]], ids=["flat", "classes"])
def test_the_window_automatons_gradient_matches_finite_differences(bounds):
    network = random_network(Shape(3, 2, 5), 7, bounds, np.float64)
    batch = Batch(np.array([0, 1, 4, 2, 5, 3, 4, 4, 5], np.int32), np.array([0, 5, 9]))
    inputs = np.arange(1, 7, dtype=np.int32)
    automaton = WindowAutomaton(network.layers, inputs, network.bounds)
    minibatch = slide(inputs, batch, *automaton.start(2)), batch.tokens, None

    def loss():
        return -np.log(read(automaton, batch).probabilities).sum()

    network.backpropagate(minibatch, pace=0)
    assert_dense_gradients(network, loss)
    # The rows within classes are moved at once, so a tiny step shows their gradient.
    within = network.layers.within
    before, wanted = within.copy(), finite_differences(loss, within)
    network.within_rate = 1e-7
    network.backpropagate(minibatch, pace=1)
    np.testing.assert_allclose((before - within)[:, :-1] / 1e-7, wanted[:, :-1], atol=1e-5)


@pytest.mark.parametrize("is_backward", [False, True])
def test_the_rewriters_gradient_matches_finite_differences(is_backward, monkeypatch):
    monkeypatch.setattr(Layers, "check", lambda *_: None)  # a rewriter's are in single precision
    network = random_network(Shape(WIDTH, 2, 4), FIRST_SYMBOL + 3 + 3, range(4), np.float64)
    rewriter = Rewriter(network.layers, 2, is_backward)
    offsets = np.array([0, 4, 6])
    inputs = Batch(np.array([0, 1, 1, 2, 1, 2], np.int32), offsets)
    chunks = Batch(np.array([2, 0, 1, 1, 0, 2], np.int32), offsets)
    network.backpropagate((*rewriter.examples(inputs, chunks), None), pace=1)
    paths = Paths(chunks, np.arange(2))
    assert_dense_gradients(network, lambda: -rewriter.log_probabilities(inputs, paths).sum())


def test_the_gradient_under_dropout_matches_finite_differences():
    network, rng = random_network(Shape(3, 2, 6), 5, range(5), np.float64), np.random.default_rng(1)
    windows, outcomes = rng.integers(5, size=(8, 3), dtype=np.int32), rng.integers(4, size=8)
    masks = (rng.random((2, 8, 6)) > 0.3) / 0.7

    def loss():
        weights = activate(network.layers, windows, masks).class_weights
        return -np.log(weights[range(8), outcomes] / weights.sum(axis=1)).sum()

    network.backpropagate((windows, outcomes, masks), pace=1)
    assert_dense_gradients(network, loss)


def test_examples_are_drawn_in_proportion_to_their_weights():
    drawn = draw_epoch(np.array([5, 0, 0.5, 4.5]), 100, 10, np.random.default_rng(0))
    assert drawn.shape == (10, 10)
    assert np.bincount(drawn.ravel()).tolist() == [50, 0, 5, 45]


@pytest.mark.parametrize(
    ("n_examples", "affordable", "plan"),
    [(50, 1e9, (10, 200)), (1e6, 1e9, (100, 50_000)), (1e6, 1e5, (50, 2000))],
)
def test_the_steps_are_bounded_by_the_data_and_by_the_work(n_examples, affordable, plan):
    trainer = Trainer(SCHEDULE, n_examples, affordable)
    assert (trainer.batch_size, trainer.n_steps) == plan


class Unigram:
    """The least network that the protocol allows. It notes the samples that it was shown."""

    def __init__(self, n_outcomes):
        self.adam, self.rng, self.seen = Adam(n_outcomes), np.random.default_rng(0), []

    def minibatches(self, sample, size):
        self.seen.append(sample)
        while True:
            yield from sample.batch.tokens[draw_epoch(sample.token_weights, 1000, size, self.rng)]

    def backpropagate(self, tokens, pace):
        shares = np.exp(self.adam.weights) / np.exp(self.adam.weights).sum()
        self.adam.gradient[:] = len(tokens) * shares - np.bincount(tokens, minlength=len(shares))

    def predictor(self):
        n = len(self.adam.weights)
        classes = np.vstack([np.zeros(n), self.adam.weights])
        layers = Layers(np.zeros((1, 1)), *np.zeros((2, 2, 1)), classes, np.zeros((0, 2)))
        return WindowAutomaton(layers, np.zeros(n, np.int32), np.arange(n + 1))


def test_another_network_is_trained_and_validated_before_it_sees_the_held_out_part():
    rng = np.random.default_rng(0)
    sequences = rng.choice(list("ab"), (300, 19), p=[15 / 19, 4 / 19]).tolist()
    _, sample = encode_sample(sequences, None, True, None)
    split, network = hold_out(sample, rng), Unigram(sample.n_outcomes)
    run = ValidatedRun(network, Trainer(SCHEDULE, sample.mass, 1e9), split)
    assert [seen.mass for seen in network.seen] == [split.train.mass]
    predictor, validation = run.finish()
    assert validation.loss == pytest.approx(0.687, abs=0.03)  # the entropy, in nats
    found = predictor.distribution(predictor.start(1))[0]
    np.testing.assert_allclose(found, [0.75, 0.2, 0, 0.05], atol=0.03)
