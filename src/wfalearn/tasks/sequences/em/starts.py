"""Where training begins: at random, from a spectral model, or from a smaller trained machine."""

import numpy as np

from wfalearn.automata.operators import DenseOperators, HMMOperators
from wfalearn.data.sample import Sample
from wfalearn.predictors.protocol import states_before
from wfalearn.runtime.arrays import Array, sum_rows_by
from wfalearn.tasks.sequences.spectral.learner import quick_filter
from wfalearn.training.em.machine import Machine

MOST_SPECTRAL_TOKENS = 400_000
MOST_LABELLED_TOKENS = 80_000
MOST_CLUSTERED = 20_000
HIGHEST_START_RANK = 250
SPECTRAL_BLUR, SPLIT_BLUR = 0.5, 0.2


def random_start(sample: Sample, n_states: int, dense: bool, rng: np.random.Generator) -> Machine:
    """Return weights near the outcomes' frequencies, uneven enough to tell the states apart."""

    def noise(*shape: int) -> Array:
        return rng.standard_exponential(shape, np.float32) ** 2

    emissions = _frequencies(sample)[:, None] * noise(sample.n_outcomes, n_states)
    if not dense:
        operators = HMMOperators(emissions, noise(n_states, n_states))
        return Machine(noise(2, n_states), operators).normalised()
    matrices = noise(sample.n_outcomes, n_states, n_states)
    matrices *= emissions[:, :, None] * noise(sample.n_outcomes, 1, n_states)
    return _dense_weights(noise(2, n_states), matrices, sample)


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
    operators: DenseOperators | HMMOperators
    if dense:
        operators = DenseOperators(tally((*outcomes, n_states), weights, tokens, labels, onward))
    else:
        moves = tally((n_states, n_states), weights * (tokens != sample.end), labels, onward)
        operators = HMMOperators(tally(outcomes, weights, tokens, labels), moves)
    return _blurred(Machine(starts, operators), SPECTRAL_BLUR, sample, rng)


def split_start(
    counts: Machine, n_states: int, sample: Sample, rng: np.random.Generator
) -> Machine:
    """Copy the busiest states up to `n_states`, and share the arcs unevenly among twins."""
    busiest = np.argsort(-counts.visits, kind="stable")
    origin = np.resize(busiest, n_states)
    shares = 1 / np.bincount(origin, minlength=counts.n_states).astype(np.float32)[origin]

    def uneven(table: Array, spread: float, axis: int) -> Array:
        """Shake the entries, keeping their sums along an axis."""
        shaken = table * np.exp(spread * rng.standard_normal(table.shape, np.float32))
        return shaken * (table.sum(axis, keepdims=True) / (shaken.sum(axis, keepdims=True) + 1e-30))

    def twinned(table: Array) -> Array:
        return uneven(
            table.take(origin, axis=-2).take(origin, axis=-1) * np.outer(shares, shares), 1.0, -1
        )

    operators: DenseOperators | HMMOperators
    if isinstance(counts.operators, HMMOperators):
        emissions = uneven(counts.operators.emissions.take(origin, axis=1) * shares, 0.3, 0)
        operators = HMMOperators(emissions, twinned(counts.operators.moves))
    else:
        operators = DenseOperators(twinned(counts.operators.dense()))
    starts = counts.starts.take(origin, axis=1) * shares
    return _blurred(Machine(starts, operators), SPLIT_BLUR, sample, rng)


def _frequencies(sample: Sample) -> Array:
    return (sample.counts / sample.mass).astype(np.float32)


def _blurred(counts: Machine, blur: float, sample: Sample, rng: np.random.Generator) -> Machine:
    """Give every arc some weight: EM cannot grow one from nothing, and it needs to."""

    def noise(table: Array) -> Array:
        return np.float32(blur) * rng.standard_exponential(table.shape, np.float32)

    n_states, visits = counts.n_states, counts.visits + np.float32(1e-3)
    usual = _frequencies(sample)[:, None] * visits
    starts = counts.starts + (counts.starts.sum(axis=1)[:, None] + 1) / n_states * noise(
        counts.starts
    )
    if not counts.is_dense:
        emissions, moves = counts.operators
        moves = moves + visits[:, None] / n_states * noise(moves)
        return Machine(
            starts, HMMOperators(emissions + usual * noise(emissions), moves)
        ).normalised()
    matrices = counts.operators.matrices
    sources = matrices.sum(axis=2) + blur * usual
    targets = matrices.sum(axis=1) + np.float32(1e-9)
    targets = (1 - blur) * targets / targets.sum(axis=1, keepdims=True) + blur / n_states
    added = noise(matrices)
    added *= sources[:, :, None]
    added *= targets[:, None, :]
    return _dense_weights(starts, np.add(added, matrices, out=added), sample)


def _dense_weights(starts: Array, matrices: Array, sample: Sample) -> Machine:
    if sample.ends:  # where END leads means nothing, so each state has one weight for it
        matrices[-1, :, 0], matrices[-1, :, 1:] = matrices[-1].sum(axis=1), 0
    return Machine(starts, DenseOperators(matrices)).normalised()


def cluster(points: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Label points by direction, with k-means.

    scikit-learn's would start OpenMP threads, whose sums depend on how many there are.
    """

    def unit(rows: Array) -> Array:
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-20))

    points = unit(points)
    some = points[rng.permutation(len(points))[:MOST_CLUSTERED]]
    few = some[: 40 * n_clusters]
    chosen, distances = [0], np.full(len(few), 2.0)
    while len(chosen) < n_clusters:
        distances = np.minimum(distances, np.maximum(1 - few @ few[chosen[-1]], 1e-9))
        chosen.append(rng.choice(len(few), p=distances / distances.sum()))
    centres = few[chosen]
    for _ in range(4):
        sums = sum_rows_by((some @ centres.T).argmax(axis=1), some, n_clusters)
        centres = unit(sums + np.float32(1e-6) * centres)
    return np.concatenate([(part @ centres.T).argmax(axis=1) for part in np.array_split(points, 8)])
