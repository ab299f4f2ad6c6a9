"""Where training begins: at random, or from a spectral model."""

import numpy as np

from wfalearn.automata.operators import DenseOperators, HMMOperators
from wfalearn.data.sample import Sample
from wfalearn.predictors.protocol import states_before
from wfalearn.runtime.arrays import Array, sum_rows_by
from wfalearn.tasks.sequences.spectral.learner import quick_filter
from wfalearn.training.em.families import DenseMachine, HMMMachine
from wfalearn.training.em.machine import Machine
from wfalearn.training.em.settings import EM

MOST_SPECTRAL_TOKENS = 400_000
MOST_LABELLED_TOKENS = 80_000
MOST_CLUSTERED = 20_000
HIGHEST_START_RANK = 250


def random_start(sample: Sample, n_states: int, dense: bool, rng: np.random.Generator) -> Machine:
    """Return weights near the outcomes' frequencies, uneven enough to tell the states apart."""

    def noise(*shape: int) -> Array:
        return rng.standard_exponential(shape, np.float32) ** 2

    frequencies = (sample.counts / sample.mass).astype(np.float32)
    emissions = frequencies[:, None] * noise(sample.n_outcomes, n_states)
    if not dense:
        operators = HMMOperators(emissions, noise(n_states, n_states))
        return HMMMachine(noise(2, n_states), operators).normalised()
    matrices = noise(sample.n_outcomes, n_states, n_states)
    matrices *= emissions[:, :, None] * noise(sample.n_outcomes, 1, n_states)
    return DenseMachine.of_counts(noise(2, n_states), matrices, sample.ends)


def spectral_start(sample: Sample, n_states: int, dense: bool, rng: np.random.Generator) -> Machine:
    """Cluster the futures that a spectral model predicts, and count moves between the clusters.

    The spectral model's own weights are signed, so they cannot be used as they are.
    """
    sample = sample.thinned(MOST_SPECTRAL_TOKENS, rng)
    spectral, singular_values = quick_filter(sample, min(n_states, HIGHEST_START_RANK), rng)
    sample = sample.thinned(MOST_LABELLED_TOKENS, rng)
    futures = states_before(spectral, sample.batch)
    labels = cluster((futures * np.sqrt(singular_values)).astype(np.float32), n_states, rng)
    tokens, onward = sample.batch.tokens, np.roll(labels, -1)

    def tally(shape: tuple[int, ...], weights: Array, *cells: Array) -> Array:
        counts = np.bincount(np.ravel_multi_index(cells, shape), weights, np.prod(shape))
        return counts.reshape(shape).astype(np.float32)

    weights, outcomes = sample.token_weights, (sample.n_outcomes, n_states)
    first = tally((n_states,), sample.weights, labels[sample.batch.offsets[:-1]])
    starts = np.array([first, tally((n_states,), weights, labels)])
    if dense:
        operators = DenseOperators(tally((*outcomes, n_states), weights, tokens, labels, onward))
        return DenseMachine(starts, operators).blurred(EM.spectral_blur, sample, rng)
    transitions = tally((n_states, n_states), weights * (tokens != sample.end), labels, onward)
    counts = HMMMachine(starts, HMMOperators(tally(outcomes, weights, tokens, labels), transitions))
    return counts.blurred(EM.spectral_blur, sample, rng)


def cluster(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Label points by direction, with k-means.

    scikit-learn's would start OpenMP threads, whose sums depend on how many there are.
    """

    def unit(rows: Array) -> Array:
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-20))

    points = unit(points)
    some = points[rng.permutation(len(points))[:MOST_CLUSTERED]]
    few = some[: 40 * n_clusters]
    # Seeding by k-means++.
    chosen, distances = [0], np.full(len(few), 2.0)
    while len(chosen) < n_clusters:
        distances = np.minimum(distances, np.maximum(1 - few @ few[chosen[-1]], 1e-9))
        chosen.append(rng.choice(len(few), p=distances / distances.sum()))
    centres = few[chosen]
    for _ in range(4):
        sums = sum_rows_by((some @ centres.T).argmax(axis=1), some, n_clusters)
        centres = unit(sums + np.float32(1e-6) * centres)
    return np.concatenate([(part @ centres.T).argmax(axis=1) for part in np.array_split(points, 8)])
