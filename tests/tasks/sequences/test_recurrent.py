"""The rational recurrence, the copier, and lengths that are learned apart."""

import numpy as np
import pytest
from uses import echoes

import wfalearn as wl
from wfalearn.data.batch import Batch
from wfalearn.data.encoding import encode_sample
from wfalearn.predictors import recurrent
from wfalearn.predictors.copying import DISTANCE_BOUNDS, N_KINDS, Copier
from wfalearn.predictors.protocol import one_each, read
from wfalearn.tasks.sequences import streams
from wfalearn.tasks.sequences.recurrent import network as networks
from wfalearn.tasks.sequences.recurrent.network import RecurrentNetwork, Shard
from wfalearn.training.adam import Adam, views
from wfalearn.training.recurrence import RecurrentShape

pytestmark = pytest.mark.usefixtures("little_effort")
SAMPLE = encode_sample(["abcdefgh", "hgaab", "c", "ddaefb"], None, True)[1]


@pytest.fixture(params=["flat", "classes"])
def network(request, monkeypatch):
    """With random weights in double precision, and dropout."""
    if request.param == "classes":
        settings = networks.SETTINGS._replace(most_alone=2, class_scale=1.5, fewest_tied=0)
        monkeypatch.setattr(networks, "SETTINGS", settings)
    rng = np.random.default_rng(0)
    made = RecurrentNetwork(SAMPLE, RecurrentShape(5, 3, 2, 3), 0.2, 1, rng)
    made.adam.weights[:] = rng.normal(0, 0.6, made.adam.weights.shape)
    assert made.vocabulary.is_shared.any() == (request.param == "classes")
    return made


def by_the_formulas(network, sequence, masks=None):
    """Return each token's probability, a step at a time. `masks` gives a step's dropout."""
    layers, (vectors, biases, gains), vocabulary = (
        network.layers,
        network.embeddings,
        network.vocabulary,
    )

    def sigmoid(x):
        return (1 + x / np.sqrt(1 + x * x)) / 2

    def norm(x):
        return x / np.sqrt(np.mean(x * x) + 1e-5)

    def softmax(rows, output):
        weights = np.exp(vectors[rows] @ output + biases[rows])
        return weights / weights.sum()

    seen, cells, found = [[], []], [0.0, 0.0], []
    for step, (last, token) in enumerate(zip([-1, *sequence], sequence, strict=False)):
        first, final, *inner = masks(step) if masks else [1.0] * 4
        x = vectors[vocabulary.inputs[last]].astype(float) * first
        for i, (taps, inward, own_biases, outward) in enumerate(zip(*layers, strict=True)):
            seen[i].insert(0, norm(x))
            mixed = sum(tap * each for tap, each in zip(taps, seen[i], strict=False))
            forget, update, gate = (mixed @ inward).reshape(3, -1) + own_biases
            cells[i] = sigmoid(forget) * cells[i] + (1 - sigmoid(forget)) * update
            x = x + (cells[i] * gate * sigmoid(gate) * inner[i]) @ outward
        output, group = norm(x) * final * gains, vocabulary.classes[token]
        start, stop = vocabulary.bounds[group : group + 2]
        within = softmax(slice(start, stop), output)[token - start]
        found.append(softmax(vocabulary.class_rows, output)[group] * within)
    return found


@pytest.mark.parametrize("at_once", [4, 1024])
def test_the_predictor_follows_the_formulas_in_batches_and_by_steps(network, monkeypatch, at_once):
    monkeypatch.setattr(recurrent, "TOKENS_AT_ONCE", at_once)
    predictor, sequences = network.predictor(), SAMPLE.batch.split(SAMPLE.batch.tokens)
    expected = [by_the_formulas(network, each) for each in sequences]
    np.testing.assert_allclose(read(predictor, SAMPLE.batch).probabilities, np.hstack(expected))
    state = predictor.start(1)
    for token, probability in zip(sequences[0], expected[0], strict=True):
        distribution = predictor.distribution(state)[0]
        stepped = predictor.advance(state, one_each(np.array([token]))).probabilities[0]
        assert (distribution.sum(), distribution[token], stepped) == pytest.approx(
            (1, probability, probability)
        )


def test_the_gradient_matches_finite_differences(network):
    shapes = [part.shape for part in (*network.layers, *network.embeddings)]
    weights = network.adam.weights.astype(np.float64)
    gradient = np.zeros_like(weights)
    network.layers, network.embeddings = networks._parted(weights, shapes)
    network.gradients = [networks._parted(gradient, shapes)]
    batch = SAMPLE.batch
    inputs = network.vocabulary.inputs[batch.shifted(-1, SAMPLE.n_outcomes)]
    network.backpropagate([Shard(batch, inputs, 7)], 1.0)
    first, last, inner = network._masks(len(inputs), 7)

    def loss():
        total = 0.0
        for start, tokens in zip(batch.offsets, batch.split(batch.tokens), strict=False):

            def masks(step, start=start):
                return [mask[start + step] for mask in (first, last, *inner)]

            total -= np.log(by_the_formulas(network, tokens, masks)).sum()
        return total

    rng = np.random.default_rng(1)
    for part, own in zip(views(weights, shapes), views(gradient, shapes), strict=True):
        direction = rng.normal(size=part.shape)
        part += 1e-6 * direction
        above = loss()
        part -= 2e-6 * direction
        assert (above - loss()) / 2e-6 == pytest.approx(np.sum(own * direction), rel=1e-5)
        part += 1e-6 * direction


def test_muon_moves_a_matrix_along_the_singular_vectors_of_its_summed_gradient():
    adam = Adam(26, n_shards=2)
    _, matrix, _ = views(adam.weights, [(1,), (6, 4), (1,)])
    adam.orthogonalise([matrix], 1.0)
    adam.gradients[:] = np.random.default_rng(0).normal(size=(2, 26))
    total = adam.gradients.sum(axis=0)
    left, _, right = np.linalg.svd(total[1:-1].reshape(6, 4), full_matrices=False)
    adam.step(1.0)
    core = -left.T @ matrix @ right.T
    np.testing.assert_allclose(core, np.diag(core.diagonal()), atol=1e-4)
    assert 0.6 < core.diagonal().min() <= core.diagonal().max() < 1.25
    np.testing.assert_allclose(adam.weights[[0, -1]], -np.sign(total[[0, -1]]), atol=1e-3)
    assert not adam.gradients.any()


def test_it_remembers_further_than_any_window_and_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(
        "wfalearn.tasks.sequences.recurrent.learner.SETTINGS",
        networks.SETTINGS._replace(shard_tokens=64, work_share=3),
    )
    data = np.random.default_rng(0).integers(2, 5, (700, 26))
    data[:, 0] = data[:, -1] = np.arange(700) % 2
    data[:, -2] = 9
    one, two = (wl.RecurrentModel("quick", n_jobs=n).fit(data[:600]) for n in (1, 2))
    assert np.mean(two.predict(data[600:, :-1]) == data[600:, -1]) > 0.95
    assert np.array_equal(one.score_samples(data), two.score_samples(data))


def test_the_copier_weighs_each_offer_by_its_distance_and_its_run():
    weights = np.random.default_rng(0).random((len(DISTANCE_BOUNDS), N_KINDS))
    copier, tokens = Copier(weights, np.array([0.5, 0.3, 0.2]), 4), [0, 1, 0, 1, 0, 2, 0, 0, 1]
    state = copier.start(1)
    for place, token in enumerate(tokens):
        expected = copier.frequencies.copy()
        for distance in range(1, min(place, 4) + 1):
            run = 0
            while (
                place - run > distance
                and tokens[place - run - 1] == tokens[place - run - 1 - distance]
            ):
                run += 1
            expected[tokens[place - distance]] += weights[distance - 1, run]
        expected /= expected.sum()
        np.testing.assert_allclose(copier.distribution(state)[0], expected)
        scores = copier.advance(state, Batch(np.array([token], np.int32), np.array([0, 1])))
        assert scores.probabilities[0] == pytest.approx(expected[token])


def test_the_default_copies_what_no_count_has_seen():
    model, later = wl.SequenceModel("quick").fit(echoes(400)), np.array(echoes(50, seed=1))
    assert "Copies from" in model.summary()
    assert np.mean(model.predict(later[:, :12]) == later[:, 12]) > 0.9


@pytest.mark.parametrize("is_streamed", [False, True])
def test_sequences_of_one_length_cost_nothing_for_their_ends(is_streamed, monkeypatch, tmp_path):
    truth = wl.as_model(wl.random_hmm(3, 4, mean_length=None, random_state=1))
    train, test = (truth.sample(n, max_length=30, random_state=n) for n in (600, 200))
    if is_streamed:
        monkeypatch.setattr(streams, "MOST_GATHERED", 100)
        train = wl.Stream.of(wl.Corpus(train))
    wl.save(wl.SequenceModel("quick").fit(train), tmp_path / "m.wfa")
    model = wl.load(tmp_path / "m.wfa")
    assert np.mean(truth.score_samples(test) - model.score_samples(test)) < 0.25
    assert model.predict([test[0], test[0][:29]]).count(wl.END) == 1
    np.testing.assert_allclose(model.predict_proba([test[0], [], test[0] * 2]).sum(axis=1), 1)
    assert np.mean([len(each) == 30 for each in model.sample(200)]) > 0.97
    assert np.isfinite(model.score_samples([[], test[0] * 9])).all()
    assert model.held_out_loss_ == pytest.approx(-model.score(test) / np.log(2), abs=0.08)


def test_ends_that_the_symbols_announce_are_learned_with_them():
    rng = np.random.default_rng(0)
    data = [[*rng.integers(3, size=rng.integers(12, 20)).tolist(), 7] for _ in range(300)]
    assert all(member.ends for member in wl.SequenceModel("quick").fit(data).members_)
