"""Automata that give a sequence several scores, such as one for each class."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wfalearn.automata.algebra import from_arcs, joined
from wfalearn.automata.lockstep import by_position, map_chunks
from wfalearn.automata.operators import Arcs, DenseOperators, SparseOperators
from wfalearn.automata.recursions import backward, forward
from wfalearn.automata.wfa import WFA
from wfalearn.data.batch import Batch
from wfalearn.predictors import protocol
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.protocol import Predictor
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.errors import require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import stored

LARGEST_LOG_SCALE = 200.0  # past it a score stops growing, so that sums and squares stay finite


class Scorer(Protocol):
    def scores(self, batch: Batch) -> Array:
        """Return a row of scores for each sequence. Any code may occur."""

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        """Return what each token adds to `scores[i] @ contrasts[i]` of its sequence."""

    def automaton(self, contrast: Array, n_symbols: int) -> WFA:
        """Return the automaton for `scores @ contrast`, over the codes."""

    def describe(self) -> str: ...


@stored("OutputAutomaton")
@dataclass(frozen=True, eq=False)
class OutputAutomaton:
    """A weighted automaton with a column of `finals` for each score.

    The last operator stands for a typical symbol, and reads every code that has none of its own.
    """

    initial: Array
    operators: DenseOperators | SparseOperators
    finals: Array

    def __post_init__(self) -> None:
        check_array("initial", self.initial, np.float64, None)
        check_array("finals", self.finals, np.float64, self.n_states, None)
        self.operators.check(self.n_states)
        require(self.operators.n_symbols, "There is no operator for unknown symbols.")

    @classmethod
    def of(cls, initial: Array, matrices: Array, finals: Array, shares: Array) -> "OutputAutomaton":
        """Add the typical operator, which is the mean of the others."""
        typical = np.tensordot(shares / (shares.sum() or 1), matrices, 1)
        typical = typical if shares.any() else np.eye(len(initial))
        parts = initial, np.concatenate([matrices, typical[None]]), finals
        initial, matrices, finals = (np.array(part, np.float64, order="C") for part in parts)
        return cls(initial, DenseOperators(matrices), finals)

    @property
    def n_states(self) -> int:
        return len(self.initial)

    def _known(self, batch: Batch) -> Batch:
        return Batch(np.minimum(batch.tokens, self.operators.n_symbols - 1), batch.offsets)

    def scores(self, batch: Batch) -> Array:
        def score(chunk: Batch) -> Array:
            reached = forward(self.operators, chunk, self.initial)
            return reached.states @ self.finals * scales_of(reached.log_scales)[:, None]

        chunks = map_chunks(score, self._known(batch))
        return protocol.gather(chunks, np.empty((batch.size, self.finals.shape[1])))

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        """A token's influence is what the score would lose if a typical symbol took its place."""
        typical = self.operators.take(np.array([self.operators.n_symbols - 1])).dense()[0]
        batch, out = self._known(batch), np.empty(len(batch.tokens))
        for rows, reached in map_chunks(
            lambda chunk: forward(self.operators, chunk, self.initial, keep=True), batch
        ):
            chunk = batch.take(rows)
            finals = contrasts[rows] @ self.finals.T * scales_of(reached.log_scales)[:, None]
            ahead = backward(self.operators, chunk, reached, finals, keep=True).trellis
            places = batch.positions(rows)
            out[places] = np.repeat((reached.states * finals).sum(axis=1), chunk.lengths)
            out[places[by_position(chunk)]] -= (reached.trellis @ typical * ahead).sum(axis=1)
        return out

    def automaton(self, contrast: Array, n_symbols: int) -> WFA:
        codes = np.minimum(np.arange(n_symbols), self.operators.n_symbols - 1)
        return WFA(self.initial, self.operators.take(codes), self.finals @ contrast)

    def describe(self) -> str:
        is_dense = isinstance(self.operators, DenseOperators)
        return f"{'Weighted' if is_dense else 'Deterministic'} automaton, {self.n_states} states"


def scales_of(log_scales: Array) -> Array:
    return np.exp(np.minimum(log_scales, LARGEST_LOG_SCALE))


@stored("ClassModels")
@dataclass(frozen=True, eq=False)
class ClassModels:
    """A model of sequences for each class. The scores are log-likelihoods, or their difference."""

    predictors: tuple[Predictor, ...]

    def __post_init__(self) -> None:
        sizes = {predictor.n_outcomes for predictor in self.predictors}
        require(len(sizes) == 1, "The classes' models have different alphabets.")

    @property
    def _outputs(self) -> Array:
        """What each class's log-likelihood adds to each score."""
        n_classes = len(self.predictors)
        return np.eye(n_classes) - 1 / n_classes if n_classes > 2 else np.array([[-1.0], [1.0]])

    def _closed(self, batch: Batch) -> Batch:
        end = self.predictors[0].n_outcomes - 1
        return Batch(np.minimum(batch.tokens, end - 1), batch.offsets).followed_by(end)

    def scores(self, batch: Batch) -> Array:
        closed = self._closed(batch)
        logs = [protocol.log_probabilities(predictor, closed) for predictor in self.predictors]
        return np.transpose(logs) @ self._outputs

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        closed = self._closed(batch)
        out = np.zeros(len(closed.tokens))
        for predictor, factors in zip(self.predictors, self._outputs @ contrasts.T, strict=True):
            logs = np.log(protocol.read(predictor, closed).probabilities)
            out += logs * np.repeat(factors, closed.lengths)
        return np.delete(out, closed.offsets[1:] - 1)

    def automaton(self, contrast: Array, n_symbols: int) -> WFA:
        pairs = zip(self.predictors, self._outputs @ contrast, strict=True)
        first, *others = (_log_automaton(model, n_symbols) * factor for model, factor in pairs)
        return sum(others, first)

    def describe(self) -> str:
        is_ngram = isinstance(self.predictors[0], BackoffAutomaton)
        return f"{'An n-gram model' if is_ngram else 'A mixture of automata'} for each class"


def _log_automaton(model: Predictor, n_symbols: int) -> WFA:
    """Follow the contexts, and at each step add the log-probability to one more state."""
    if not isinstance(model, BackoffAutomaton):
        raise AttributeError("The logarithm of a mixture is not a weighted automaton.")
    n = model.n_states
    check_memory(200.0 * n * n_symbols, "The automaton", "use the estimator")
    sources, symbols = np.divmod(np.arange(n * n_symbols), n_symbols)
    targets = sources.astype(np.int32)
    logs = np.log(model.advance((targets,), protocol.one_each(symbols)).probabilities)
    ends = np.log(model.distribution((np.arange(n, dtype=np.int32),))[:, -1])
    arcs = joined(
        Arcs(symbols, sources, targets, np.ones(len(logs))),
        Arcs(symbols, sources, np.full(len(logs), n), logs),
        any_symbol(np.array([n]), np.array([n]), n_symbols),
    )
    return from_arcs(np.arange(n + 1) == model.initial, arcs, np.append(ends, 1), range(n_symbols))


def any_symbol(sources: Array, targets: Array, n_symbols: int) -> Arcs:
    """Return arcs of weight 1 from each source to its target, for every symbol."""
    symbols = np.tile(np.arange(n_symbols), len(sources))
    return Arcs(
        symbols, sources.repeat(n_symbols), targets.repeat(n_symbols), np.ones(len(symbols))
    )


@stored("ScorerSum")
@dataclass(frozen=True, eq=False)
class ScorerSum:
    """A weighted sum of scorers, and a constant. Past the length `reach`, `far` scores instead."""

    parts: tuple[Scorer, ...]
    weights: Array
    bias: Array
    reach: int = 0
    far: "ScorerSum | None" = None

    def __post_init__(self) -> None:
        check_array("weights", self.weights, np.float64, len(self.parts))
        check_array("bias", self.bias, np.float64, None)

    def _terms(self) -> zip:
        return zip(self.parts, self.weights.tolist(), strict=True)

    def scores(self, batch: Batch) -> Array:
        constant = np.tile(self.bias, (batch.size, 1))
        scores = sum((weight * part.scores(batch) for part, weight in self._terms()), constant)
        if self.far and len(rows := np.flatnonzero(batch.lengths > self.reach)):
            scores[rows] = self.far.scores(batch.take(rows))
        return scores

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        terms = (weight * part.influences(batch, contrasts) for part, weight in self._terms())
        out = sum(terms, np.zeros(len(batch.tokens)))
        if self.far and len(rows := np.flatnonzero(batch.lengths > self.reach)):
            out[batch.positions(rows)] = self.far.influences(batch.take(rows), contrasts[rows])
        return out

    def automaton(self, contrast: Array, n_symbols: int) -> WFA:
        terms = [part.automaton(contrast * weight, n_symbols) for part, weight in self._terms()]
        if self.bias @ contrast or not terms:
            terms.append(WFA([1], np.ones((n_symbols, 1, 1)), [self.bias @ contrast]))
        near = sum(terms[1:], terms[0])
        if self.far is None:
            return near
        lengths, far = np.arange(self.reach + 1), self.far.automaton(contrast, n_symbols)
        counting = any_symbol(lengths[:-1], lengths[1:], n_symbols)
        is_short = from_arcs(lengths == 0, counting, np.ones(len(lengths)), range(n_symbols))
        return (far + (near - far) * is_short).trim()

    def describe(self) -> str:
        if len({type(part) for part in self.parts}) == 1 < len(self.parts):
            return f"{self.parts[0].describe()} (the mean of {len(self.parts)})"
        return " + ".join(part.describe() for part in self.parts) or "A constant"
