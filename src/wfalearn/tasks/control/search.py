"""From the spectral estimate to a POMDP, by clustering, EM, and splitting and merging states."""

from typing import NamedTuple

import numpy as np

from wfalearn.predictors.protocol import states_before
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.control.logs import Logs
from wfalearn.tasks.control.refinement import Counts, Fitted, Refiner
from wfalearn.tasks.control.spectral import SpectralPSR, spectral_psr
from wfalearn.tasks.control.system import absorb_endings
from wfalearn.tasks.sequences.em.starts import cluster
from wfalearn.training.em.expectation import Pieces

MOST_STATES, MOST_CELLS = 96, 4e6
MOST_LABELLED = 40_000
WORK, STEPS = 300e9, 200
MOST_TURNS, MOST_FAILURES = 12, 2
PATIENCE = 40.0  # nats that a merge may lose, in case the next ones win them back
DISCOUNT, DOUBT = 0.5, 0.3
SHAKE, BLUR, STICKINESS = 0.7, 0.01, 0.97


class LearnedSystem(NamedTuple):
    """The parts of a `System`, the count of each action in each state, and EM's counts."""

    initial: Array
    chances: Array
    payoffs: Array
    tries: Array
    spectral: SpectralPSR
    counts: Counts


class _Search(Refiner):
    def begin(self, spectral: SpectralPSR, n: int) -> Counts:
        """Cluster the steps by the future that is predicted after them."""
        sample = self.logs.sample.thinned(MOST_LABELLED, self.rng)
        tokens, states = sample.batch.tokens, states_before(spectral.predictor, sample.batch)
        futures = (states * np.sqrt(spectral.singular_values))[:, : spectral.rank + 2]
        labels = cluster(futures.astype(np.float32), n, self.rng)
        cells = (tokens * np.int64(n) + labels) * n + np.roll(labels, -1)
        tally = sum_by(cells, sample.token_weights, sample.n_symbols * n * n).reshape(-1, n, n)
        return self.blurred(
            self.tied(np.ones((2, n)), tally * self.logs.sample.mass / sample.mass), 0.3
        )

    def blurred(self, counts: Counts, blur: float) -> Counts:
        """Give every weight a chance: EM cannot grow one from nothing."""
        starts, moves, sights = counts
        even = starts.mean(axis=1, keepdims=True) + 0.1
        usual = sights.sum(axis=1, keepdims=True) * (counts.visits / counts.visits.sum())[:, None]
        around = moves.mean(axis=2, keepdims=True) + 0.2 * moves.mean(axis=(1, 2), keepdims=True)
        return Counts._make(
            table + blur * (spread + 1e-3) * self.rng.standard_exponential(table.shape)
            for table, spread in zip(counts, (even, around, usual), strict=True)
        )

    def split(self, counts: Counts, n: int) -> Counts:
        """Copy states up to n, the busier the likelier, and shake the copies."""
        luck = np.sqrt(counts.visits) * self.rng.standard_exponential(counts.n_states)
        origin = np.resize(np.argsort(-luck), n)
        onto = np.eye(counts.n_states)[:, origin] / np.bincount(origin)[origin]
        starts, moves, sights = counts.mapped(onto)
        # Twins keep to their own kind, or they could not carry a memory through several steps.
        is_twinned, generation = np.bincount(origin)[origin] > 1, np.arange(n) // counts.n_states
        leanings = np.where(generation[:, None] == generation, STICKINESS, -STICKINESS)
        moves = moves * (1 + leanings * np.outer(is_twinned, is_twinned))
        shaken = (t * self.rng.lognormal(0, SHAKE, t.shape) for t in (starts, moves, sights))
        return self.blurred(Counts._make(shaken), BLUR)

    def merged(self, counts: Counts) -> Counts:
        """Join the two states whose counts are most alike, by the likelihood that it would cost."""
        chances, tries, n = self.chances(counts), self.by_action(counts.moves), counts.n_states
        # What a state shows, and what is seen a step and two steps after it.
        matrices, actions = self.matrices(chances), self.logs.actions
        sooner = matrices.sum(axis=2)
        later = (chances.moves @ sooner.T).transpose(1, 0, 2) / self.logs.n_actions
        rows = np.hstack([
            chances.sights.transpose(1, 0, 2).reshape(n, -1),
            sooner.T,
            later.reshape(n, -1),
        ])  # fmt: skip
        weights = np.hstack([
            counts.sights.sum(axis=2).T.repeat(self.logs.n_observations, axis=1),
            tries[actions].T,
            tries[self.logs.move_actions].T.repeat(len(actions), axis=1),
        ]) + 1e-9  # fmt: skip
        roots, costs = np.sqrt(rows), np.full((n, n), np.inf)
        for i in range(1, n):
            shared = weights[:i] * weights[i] / (weights[:i] + weights[i])
            costs[i, :i] = (shared * (roots[:i] - roots[i]) ** 2).sum(axis=1)
        self.work += 60.0 * n * rows.size
        gone, kept = np.unravel_index(costs.argmin(), costs.shape)
        onto = np.eye(n)
        onto[gone] = onto[kept]
        return counts.mapped(np.delete(onto, gone, axis=1))

    def shrunk(self, fitted: Fitted, least: int) -> Fitted:
        """Merge states while the score holds up, several at a time while that goes well."""
        best, stride = fitted, max(fitted.counts.n_states // 6, 1)
        margin = 0.003 * self.logs.sample.mass + PATIENCE
        while fitted.counts.n_states > least and self.work < WORK / 2:
            counts = fitted.counts
            for _ in range(min(stride, counts.n_states - least)):
                counts = self.merged(counts)
            trial = self.settle(self.blurred(counts, BLUR / 10), 3, DISCOUNT)
            if fitted.score - margin < trial.score < fitted.score:
                trial = self.settle(trial.counts, 4, DISCOUNT)
            if trial.score > best.score - PATIENCE:
                fitted, best = trial, max(best, trial, key=lambda each: each.score)
            elif stride == 1:
                break
            else:
                stride //= 2
        return best

    def attempt(
        self, spectral: SpectralPSR, best: Fitted | None, first: int, sizes: range
    ) -> Fitted:
        """Start afresh, or from the best so far with more states; then merge what is not needed."""
        if best is None or len(sizes) == 1:
            start = self.begin(spectral, int(np.clip(first, sizes[0], sizes[-1])))
        else:
            n = best.counts.n_states
            start = self.split(self.retied(best.counts), min(n + min(n, 12) + 1, sizes[-1]))
        trial = self.settle(self.wander(start, STEPS), 5, DISCOUNT)
        if best and len(best.counts.sights) == self.n_views:
            chance_gain = 0.3 * (trial.counts.n_weights - best.counts.n_weights)
            if trial.log_likelihood < best.log_likelihood + chance_gain:
                return trial
        return self.shrunk(trial, sizes[0])

    def parts(self, counts: Counts) -> tuple[Array, Array, Array, Array]:
        """Sum out the rewards. A little doubt is left in each state, the more the less was tried.

        The doubtful part may show anything, and pays the action's least reward.
        """
        logs, chances, n = self.logs, self.chances(counts, DISCOUNT), counts.n_states
        moves, paid = np.zeros((2, logs.n_actions, n, n))
        np.add.at(moves, logs.move_actions, chances.moves)
        np.add.at(paid, logs.move_actions, chances.moves * logs.move_rewards[:, None, None])
        sights = np.pad(chances.sights, ((0, 0), (0, 0), (0, 1))).transpose(0, 2, 1)[:, :, None]
        arrivals = (
            np.pad(counts.sights.sum(axis=0), ((0, 0), (0, 1))).T
            + counts.visits / counts.visits.sum()
        )
        arrivals /= arrivals.sum(axis=1, keepdims=True) * len(arrivals)
        tries = self.by_action(counts.moves)
        doubts = (DOUBT / (DOUBT + tries))[:, None, :, None]
        known, unknown = (1 - doubts) * sights, doubts * arrivals[:, None]
        least = np.full((logs.n_actions, 1, 1, 1), np.inf)
        np.minimum.at(least[:, 0, 0, 0], logs.move_actions, logs.move_rewards)
        total = known * moves[:, None] + unknown
        payoffs = (known * paid[:, None] + unknown * least) / np.maximum(total, 1e-300)
        initial = counts.starts[0] + counts.visits / counts.visits.sum()
        return initial / initial.sum(), total, payoffs, tries


def fit_system(logs: Logs, n_states: int | None, rng: np.random.Generator) -> LearnedSystem:
    """Search with observations that depend on the state alone, and on the action too."""
    n_matrices = max(logs.sample.n_symbols, logs.n_actions * logs.n_observations)
    supported = min(logs.sample.mass**0.5, logs.sample.mass / logs.n_observations / 10)
    most = int(np.clip(min((MOST_CELLS / n_matrices) ** 0.5, supported), 2, MOST_STATES))
    spectral = spectral_psr(logs, n_states or most // 2 + 1, rng)
    sizes = range(n_states, n_states + 1) if n_states else range(1, most + 1)
    pieces, work, n_failures = Pieces(logs.sample), 0.0, 0
    fits: list[tuple[Fitted, _Search]] = []

    def attempt(job: tuple[bool, int, np.random.Generator]) -> tuple[Fitted, _Search]:
        search = _Search(logs, pieces, job[0], job[2])
        return search.attempt(spectral, fits[0][0] if fits else None, job[1], sizes), search

    for turn in track(range(MOST_TURNS), "Refining", MOST_TURNS):
        is_shared = not fits or len(fits[0][0].counts.sights) == 1
        kinds = is_shared, is_shared == bool(turn % 2)
        firsts = [2 * spectral.rank + 4, spectral.rank][: 1 + (not fits)]
        jobs = [(kind, first, rng.spawn(1)[0]) for first in firsts for kind in kinds]
        before, fresh = fits[0][0].score if fits else -np.inf, list(parallel_map(attempt, jobs))
        fits = sorted([*fits, *fresh], key=lambda fit: -fit[0].score)
        work += max(search.work for _, search in fresh)
        n_failures += fits[0][0].score < before + 1e-4 * logs.sample.mass + 1
        if work > WORK or n_failures == MOST_FAILURES:
            break
    best, search = fits[0]
    counts = search.settle(best.counts, 12, DISCOUNT).counts
    initial, chances, payoffs, tries = search.parts(counts)
    initial, chances, payoffs = absorb_endings(initial, chances, payoffs, logs.endings())
    tries = np.pad(tries, ((0, 0), (0, len(initial) - counts.n_states)))
    return LearnedSystem(initial, chances, payoffs, tries, spectral, counts)
