from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import wfalearn as wl
from wfalearn.data.batch import Batch
from wfalearn.tasks.transduction.rescorer import Rescorer
from wfalearn.tasks.transduction.rescorer_training import EncoderDecoder, Minibatch
from wfalearn.tasks.transduction.rewriter import Paths
from wfalearn.training.recurrence import RecurrentShape

SHAPE = RecurrentShape(width=4, n_cells=4, n_layers=2, n_taps=3)
OFFSETS = np.array([0, 5, 6, 9])
INPUTS = Batch(np.array([0, 1, 3, 1, 2, 2, 1, 0, 2], np.int32), OFFSETS)
CHUNKS = Batch(np.array([2, 0, 1, 1, 0, 2, 1, 2, 0], np.int32), OFFSETS)


def random_network(dtype):
    rng = np.random.default_rng(0)
    network = EncoderDecoder(SHAPE, 2, 3, rng)
    network.weights = tuple(
        part._make(rng.normal(0, 0.5, array.shape).astype(dtype) for array in part)
        for part in network.weights
    )
    network.gradient = tuple(part._make(map(np.zeros_like, part)) for part in network.weights)
    return network


def test_the_gradient_matches_finite_differences(monkeypatch):
    monkeypatch.setattr(Rescorer, "__post_init__", lambda _: None)  # it wants single precision
    network, rng = random_network(np.float64), np.random.default_rng(1)
    # A mask that is the same at every step can be folded into the weights, which tests it too.
    first, last, *cells = scales = rng.uniform(0.5, 1.5, (6, SHAPE.width))
    network.backpropagate(Minibatch(INPUTS, CHUNKS, [np.tile(x, (9, 1)) for x in scales]), pace=1)

    def loss():
        encoder, decoder, tables = network.weights
        masked = Rescorer(
            encoder._replace(outward=encoder.outward * np.array(cells)[:2, :, None]),
            decoder._replace(outward=decoder.outward * np.array(cells)[2:, :, None]),
            tables._replace(inputs=tables.inputs * first, outputs=tables.outputs * last),
            is_backward=False,
        )
        return -masked.log_probabilities(INPUTS, Paths(CHUNKS, np.arange(3))).sum()

    for part, gradients in zip(network.weights, network.gradient, strict=True):
        for array, gradient in zip(part, gradients, strict=True):
            for place in np.ndindex(array.shape):
                value = array[place]
                array[place] = value + 1e-6
                above = loss()
                array[place] = value - 1e-6
                below = loss()
                array[place] = value
                assert gradient[place] == pytest.approx((above - below) / 2e-6, abs=1e-5)


@pytest.mark.parametrize("is_backward", [False, True])
def test_the_probabilities_of_all_paths_sum_to_one(is_backward):
    rescorer = Rescorer(*random_network(np.float32).weights, is_backward)
    rows = np.repeat([2, 0], [3**3, 3**5])
    every = [path for length in (3, 5) for path in product(range(3), repeat=length)]
    chunks = Batch(np.concatenate(every).astype(np.int32), np.cumsum([0, *map(len, every)]))
    probabilities = np.exp(rescorer.log_probabilities(INPUTS, Paths(chunks, rows)))
    np.testing.assert_allclose(np.bincount(rows, probabilities), [1, 0, 1], atol=1e-5)


def test_arrays_that_do_not_fit_are_refused():
    encoder, decoder, tables = random_network(np.float32).weights
    with pytest.raises(wl.InputError, match="history"):
        Rescorer(encoder, decoder, tables._replace(history=tables.history[1:]), False)
    machine = wl.Transducer("quick").fit(["abc", "cba"], ["ABC", "CBA"]).model_.machine
    with pytest.raises(wl.InputError, match="rescorer does not fit"):
        replace(machine, rescorers=(Rescorer(encoder, decoder, tables, False),))


def test_a_cause_beyond_the_rewriters_window_is_learned():
    """The vowel in the middle of a word decides what a mark seven places later becomes."""
    rng = np.random.default_rng(0)

    def filler(n):
        return "".join(rng.choice(list("ptk"), n))

    words = [f"{filler(4)}{vowel}{filler(6)}?{filler(4)}" for vowel in "ae" * 250]
    rewritten = [word.replace("?", "o" if "a" in word else "i") for word in words]
    model = wl.Transducer("quick").fit(words[:400], rewritten[:400])
    assert model.score(words[400:], rewritten[400:]) > 0.95
