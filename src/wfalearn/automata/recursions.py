"""The forward-backward pass, rescaled at every step so that it holds at any length and sign."""

from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.gradients import step_back
from wfalearn.automata.lockstep import read_column
from wfalearn.automata.operators import Operators, cutoff_for, step, weights_of
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel


class Forward(NamedTuple):
    """`initial @ A[x]` is `states[i] * exp(log_scales[i])` for sequence i."""

    states: Array
    log_scales: Array
    trellis: Array
    """The state before each token, position by position. Empty unless it was asked for."""
    norms: Array

    def plain(self) -> Array:
        """Return the last states at their true scale."""
        return self.states * np.exp(self.log_scales)[:, None]

    """What the state after each of those was divided by."""


def forward(
    operators: Operators, batch: Batch, initial: Array, keep: bool = False, cutoff: float = 0.0
) -> Forward:
    """Run sequences, longest first, from one initial vector or one each. Costs a step a token."""
    n_states, n_kept = initial.shape[-1], len(batch.tokens) if keep else 0
    states = np.empty((batch.size, n_states), initial.dtype)
    states[:] = initial
    trellis, norms = np.empty((n_kept, n_states), states.dtype), np.empty(n_kept, states.dtype)
    result = Forward(states, np.zeros(batch.size), trellis, norms)
    _forward(operators, *batch, tuple(result), cutoff_for(operators, n_states, cutoff))
    return result


def step_each(operators: Operators, symbols: Array, states: Array) -> Forward:
    """Read one symbol from each state, or each of the symbols from one state."""
    batch = Batch(symbols.astype(np.int32), np.arange(len(symbols) + 1, dtype=np.int64))
    return forward(operators, batch, states)


def after_each_symbol(operators: Operators, state: Array) -> Array:
    """Return `state @ A[s]` for every symbol."""
    if not operators.n_symbols:
        return np.empty((0, len(state)))
    return step_each(operators, np.arange(operators.n_symbols), state).plain()


class Backward(NamedTuple):
    """Derivatives of the sum over sequences of `forward.states[i] @ finals[i]`, scales held fixed.

    That is f(x) / exp(log_scale), so a loss's own derivative goes into `finals` as a factor.
    """

    initial: Array
    """By each sequence's initial vector."""
    operators: Any
    """By each stored weight, in the shape of the operators."""
    trellis: Array
    """By the unscaled state after each token of `forward.trellis`. Empty unless asked for."""


def backward(
    operators: Any,
    batch: Batch,
    reached: Forward,
    finals: Array,
    keep: bool = False,
    cutoff: float = -1.0,
    into: Any = None,
) -> Backward:
    """Run back over a kept forward pass. Costs two steps a token.

    States that the forward pass weighted at most `cutoff` are taken to be unreachable. A negative
    cutoff gives the exact gradient, at weights of zero too. `into` is a gradient to add to.
    """
    gradient = zeros_like(operators) if into is None else into
    kept = np.empty_like(reached.trellis if keep else reached.trellis[:0])
    result = Backward(np.array(finals, reached.states.dtype, order="C"), gradient, kept)
    _backward(operators, *batch, (reached.trellis, reached.norms), tuple(result), cutoff)
    return result


def zeros_like(operators: Any) -> Any:
    """Return operators of the same structure with every weight zero."""
    return operators._replace(**{k: np.zeros_like(v) for k, v in weights_of(operators).items()})


@kernel
def _forward(operators: Any, tokens: Array, offsets: Array, result: tuple, cutoff: Any) -> None:
    states, log_scales, trellis, norms = result
    n_rows, n_states = states.shape
    symbols, stepped = np.empty(n_rows, np.int32), np.empty_like(states)
    # Norms are multiplied up and logged rarely: a logarithm costs as much as a small step.
    products = np.empty(n_rows)
    for i in range(n_rows):
        products[i] = 1.0
    kept, real = 0, states.dtype.type
    for position in range(offsets[1] - offsets[0]):
        width = read_column(tokens, offsets, position, symbols)
        step(operators, symbols[:width], states[:width], stepped[:width], cutoff)
        for i in range(width):
            norm = real(0)
            for j in range(n_states):
                norm += abs(stepped[i, j])
            if norm < np.finfo(states.dtype).tiny:
                norm = real(1)
            if len(trellis):
                for j in range(n_states):
                    trellis[kept, j] = states[i, j]
                norms[kept] = norm
                kept += 1
            inverse = real(1) / norm
            for j in range(n_states):
                states[i, j] = stepped[i, j] * inverse
            if 1e-150 < products[i] * norm < 1e150:
                products[i] *= norm
            else:
                log_scales[i] += np.log(products[i]) + np.log(norm)
                products[i] = 1.0
    for i in range(n_rows):
        log_scales[i] += np.log(products[i])


@kernel
def _backward(
    operators: Any, tokens: Array, offsets: Array, reached: tuple, result: tuple, cutoff: float
) -> None:
    trellis, norms = reached
    betas, gradient, kept = result
    n_rows, n_states = betas.shape
    symbols, after = np.empty(n_rows, np.int32), np.empty_like(betas)
    stop, real = len(trellis), betas.dtype.type
    for position in range(offsets[1] - offsets[0] - 1, -1, -1):
        width = read_column(tokens, offsets, position, symbols)
        start = stop - width
        for i in range(width):
            inverse = real(1) / norms[start + i]
            for j in range(n_states):
                after[i, j] = betas[i, j] * inverse
            if len(kept):
                for j in range(n_states):
                    kept[start + i, j] = after[i, j]
        vectors = trellis[start:stop], after[:width], betas[:width]
        step_back(operators, symbols[:width], vectors, gradient, cutoff)
        stop = start
