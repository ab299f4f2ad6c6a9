"""From the spectral estimate to a POMDP, by clustering, EM, and splitting and merging states."""

from typing import NamedTuple

import numpy as np

from wfalearn.predictors.protocol import states_before
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.control.dynamics import absorb_endings
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.refinement import POMDP
from wfalearn.tasks.control.settings import SEARCH
from wfalearn.tasks.control.spectral import SpectralPSR, spectral_psr
from wfalearn.tasks.sequences.em.starts import cluster
from wfalearn.training.em.parameterisation import TrainingData
from wfalearn.training.em.pieces import Pieces
from wfalearn.training.em.runs import Stepwise, batch_em, stepwise_em
from wfalearn.training.em.settings import EM

MOST_STATES, MOST_CELLS, MOST_LABELLED = 96, 4e6, 40_000
MOST_WORK, MOST_ROUNDS, MOST_FAILURES = 300e9, 12, 2


class _Fit(NamedTuple):
    """`score` is the log-likelihood, less a charge for each state, and each weight in use."""

    counts: POMDP
    log_likelihood: float
    score: float


def fit_pomdp(
    logs: Logs, n_states: int | None, rng: np.random.Generator
) -> tuple[POMDP, SpectralPSR]:
    """Return EM's counts, and the spectral estimate that it began from.

    It tries observations that depend on the state alone, and on the action too.
    """
    n_matrices = max(logs.sample.n_symbols, logs.n_actions * logs.n_observations)
    supported = min(logs.sample.mass**0.5, logs.sample.mass / logs.n_observations / 10)
    most = int(np.clip(min((MOST_CELLS / n_matrices) ** 0.5, supported), 2, MOST_STATES))
    spectral = spectral_psr(logs, n_states or most // 2 + 1, rng)
    fewest, most = n_states or 1, n_states or most
    pieces, work, n_failures = Pieces(logs.sample), 0.0, 0
    fits: list[_Fit] = []  # the best first

    def attempt(job: tuple[int, int, TrainingData]) -> _Fit:
        """Start afresh, or from the best so far with more states; then merge what is not needed."""
        n, n_tables, data = job
        if not fits or n_states:
            start = _spectral_start(logs, spectral, int(np.clip(n, fewest, most)), n_tables, data)
        else:
            n = fits[0].counts.n_states
            start = fits[0].counts.retied(n_tables).split(min(n + min(n, 12) + 1, most), data)
        trial = _converged(data, _explored(data, start), 5)
        if fits and len(fits[0].counts.emissions) == n_tables:
            chance_gain = SEARCH.chance_gain * (trial.counts.n_weights - fits[0].counts.n_weights)
            if trial.log_likelihood < fits[0].log_likelihood + chance_gain:
                return trial
        return _shrunk(data, trial, fewest)

    for turn in track(range(MOST_ROUNDS), "Refining", MOST_ROUNDS):
        # One run ties the emissions as the best fit does. In every other round, its rival does not.
        usual = len(fits[0].counts.emissions) if fits else 1
        other = logs.n_actions if usual == 1 else 1
        tyings = usual, usual if turn % 2 else other
        sizes = [2 * spectral.rank + 4] if fits else [2 * spectral.rank + 4, spectral.rank]
        jobs = [(n, k, TrainingData(pieces, None, rng.spawn(1)[0])) for n in sizes for k in tyings]
        before = fits[0].score if fits else -np.inf
        fits = sorted([*fits, *parallel_map(attempt, jobs)], key=lambda fit: -fit.score)
        work += max(data.work for *_, data in jobs)
        if fits[0].score < before + 1e-4 * logs.sample.mass + 1:
            n_failures += 1
        if work > MOST_WORK or n_failures == MOST_FAILURES:
            break
    return _converged(TrainingData(pieces, None, rng), fits[0].counts, 12).counts, spectral


def _spectral_start(
    logs: Logs, spectral: SpectralPSR, n: int, n_tables: int, data: TrainingData
) -> POMDP:
    """Cluster the steps in n states, by the future that is predicted after them."""
    sample = logs.sample.thinned(MOST_LABELLED, data.rng)
    futures = states_before(spectral.predictor, sample.batch) * np.sqrt(spectral.singular_values)
    states = cluster(futures[:, : spectral.rank + 2].astype(np.float32), n, data.rng)
    cells = (sample.batch.tokens * np.int64(n) + states) * n + np.roll(states, -1)
    tally = sum_by(cells, sample.token_weights, sample.n_symbols * n * n).reshape(-1, n, n)
    counts = POMDP.tied(logs, n_tables, np.ones((2, n)), tally * logs.sample.mass / sample.mass)
    return counts.blurred(SEARCH.start_blur, data.rng)


def _explored(data: TrainingData, counts: POMDP) -> POMDP:
    """Run stepwise EM with its longest steps, which move quickly."""
    n_batches = data.train.n_batches(SEARCH.batch_tokens)
    weights = counts.smoothed(EM.longest_step * n_batches).maximise()
    run = Stepwise(data, weights, counts, SEARCH.batch_tokens, first_step=EM.longest_step)
    return stepwise_em(run, SEARCH.n_updates / n_batches)[1]


def _converged(data: TrainingData, counts: POMDP, n_passes: int) -> _Fit:
    counts, log_likelihood = batch_em(data, counts, n_passes, EM.discount, SEARCH.stretching)
    charge = SEARCH.nats_per_weight * counts.n_weights + SEARCH.nats_per_state * counts.n_states
    return _Fit(counts, log_likelihood, log_likelihood - charge)


def _shrunk(data: TrainingData, fit: _Fit, fewest: int) -> _Fit:
    """Merge states while the score holds up, several at a time while that goes well."""
    best, stride = fit, max(fit.counts.n_states // 6, 1)
    margin = SEARCH.near_miss * data.train.sample.mass + SEARCH.patience
    while stride and fit.counts.n_states > fewest and data.work < MOST_WORK / 2:
        counts = fit.counts
        for _ in range(min(stride, counts.n_states - fewest)):
            counts = counts.merge(data)
        trial = _converged(data, counts.blurred(SEARCH.split_blur / 10, data.rng), 3)
        if fit.score - margin < trial.score < fit.score:
            trial = _converged(data, trial.counts, 4)
        if trial.score > best.score - SEARCH.patience:
            fit, best = trial, max(best, trial, key=lambda each: each.score)
        else:
            stride //= 2
    return best


def system_tables(counts: POMDP) -> tuple[Array, Array, Array]:
    """Sum out the rewards, for the initial state, probabilities and rewards of a `System`.

    A little doubt is left in each state, the more the less an action was tried there. The doubtful
    part may show anything, and pays the action's least reward.
    """
    logs, weights, n = counts.logs, counts.maximise(EM.discount), counts.n_states
    transitions, paid = np.zeros((2, logs.n_actions, n, n))
    np.add.at(transitions, logs.label_actions, weights.transitions)
    np.add.at(paid, logs.label_actions, weights.transitions * logs.label_rewards[:, None, None])
    # One more observation stands for any that the logs do not have.
    emissions = np.pad(weights.emissions, ((0, 0), (0, 0), (0, 1))).transpose(0, 2, 1)[:, :, None]
    arrivals = np.pad(counts.emissions.sum(axis=0), ((0, 0), (0, 1))).T + counts.occupancy
    arrivals /= arrivals.sum(axis=1, keepdims=True) * len(arrivals)
    doubts = (SEARCH.doubt / (SEARCH.doubt + counts.tries))[:, None, :, None]
    known, unknown = (1 - doubts) * emissions, doubts * arrivals[:, None]
    least = np.full((logs.n_actions, 1, 1, 1), np.inf)
    np.minimum.at(least[:, 0, 0, 0], logs.label_actions, logs.label_rewards)
    probabilities = known * transitions[:, None] + unknown
    rewards = (known * paid[:, None] + unknown * least) / np.maximum(probabilities, 1e-300)
    initial = counts.starts[0] + counts.occupancy
    return absorb_endings(initial / initial.sum(), probabilities, rewards, logs.endings())
