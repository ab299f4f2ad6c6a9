"""Fitting a small automaton to the observed cells of a completed block.

The nuclear norm only stands in for the rank, so from few strings it fills the other cells with
values that need more states than the observed ones do.
"""

import numpy as np
from scipy import optimize

from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array

MOST_STATES, MOST_WEIGHTS, MOST_STRINGS = 6, 200, 1000
MOST_STARTS, MOST_STEPS = 12, 150
MOST_WORK = 3e6  # strings × weights², over all the starts
RIDGE = 1e-4  # settles the choice of basis, which the values leave free


def can_refine(n_states: int, n_symbols: int, n_strings: int) -> bool:
    """Tell whether the fit is quick, and has no more degrees of freedom than there are strings."""
    n_weights = n_symbols * n_states**2 + 2 * n_states
    is_small = n_states <= MOST_STATES and n_weights <= MOST_WEIGHTS
    return is_small and n_weights - n_states**2 <= n_strings


class _LeastSquares:
    """Least squares over a flat vector of the initial, transition and final weights."""

    def __init__(self, wfa: WFA, batch: Batch, targets: Array) -> None:
        self.n_states, self.n_symbols, self.targets = wfa.n_states, len(wfa.alphabet), targets
        # Strings are padded with one more symbol, whose matrix is the identity.
        self.codes = np.full((batch.size, batch.lengths.max()), self.n_symbols)
        self.codes[np.arange(self.codes.shape[1]) < batch.lengths[:, None]] = batch.tokens

    def parts(self, weights: Array) -> tuple[Array, Array, Array]:
        n = self.n_states
        return weights[:n], weights[n:-n].reshape(-1, n, n), weights[-n:]

    def _states(self, start: Array, transitions: Array, codes: Array) -> list[Array]:
        padded = np.concatenate([transitions, np.eye(self.n_states)[None]])
        states = [np.tile(start, (len(codes), 1))]
        for symbols in codes.T:
            states.append(np.einsum("xi,xij->xj", states[-1], padded[symbols]))
        return states

    def residuals(self, weights: Array) -> Array:
        initial, transitions, final = self.parts(weights)
        values = self._states(initial, transitions, self.codes)[-1] @ final
        return np.append(values - self.targets, RIDGE * weights)

    def jacobian(self, weights: Array) -> Array:
        initial, transitions, final = self.parts(weights)
        forward = self._states(initial, transitions, self.codes)
        backward = self._states(final, transitions.transpose(0, 2, 1), self.codes[:, ::-1])[::-1]
        rows = np.arange(len(self.codes))
        by_arc = np.zeros((len(rows), self.n_symbols + 1, self.n_states, self.n_states))
        for place, symbols in enumerate(self.codes.T):
            by_arc[rows, symbols] += forward[place][:, :, None] * backward[place + 1][:, None]
        by_weight = np.hstack([backward[0], by_arc[:, :-1].reshape(len(rows), -1), forward[-1]])
        return np.vstack([by_weight, RIDGE * np.eye(len(weights))])


def refined(wfa: WFA, strings: list[tuple], values: Array) -> WFA:
    """Return the best least-squares fit from this automaton, and from some others near it."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(strings))[:MOST_STRINGS]
    unit = float(np.sqrt(np.mean(values**2))) or 1.0
    problem = _LeastSquares(wfa, wfa.encode([strings[i] for i in chosen]), values[chosen] / unit)
    root = unit**0.5
    given = np.concatenate([wfa.initial / root, wfa.transitions.ravel(), wfa.final / root])
    n_starts = int(np.clip(MOST_WORK / (len(chosen) * len(given) ** 2), 1, MOST_STARTS))
    starts = [given, *rng.normal(given, 0.5 / wfa.n_states**0.5, (n_starts - 1, len(given)))]
    best, least = given, np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        for start in starts:
            if np.isfinite(problem.residuals(start)).all():
                fit = optimize.least_squares(
                    problem.residuals, start, problem.jacobian, method="lm", max_nfev=MOST_STEPS
                )
                if fit.cost < least:
                    best, least = fit.x, fit.cost
    initial, transitions, final = problem.parts(best)
    return WFA(initial * unit, transitions, final, wfa.alphabet, has_paths=False)
