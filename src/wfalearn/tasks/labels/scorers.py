"""Automata that give a sequence several scores, such as one for each class."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from wfalearn.automata.lockstep import by_position, map_chunks, per_sequence
from wfalearn.automata.operators import Arcs, DenseOperators, SparseOperators, joined
from wfalearn.automata.recursions import backward, forward
from wfalearn.automata.wfa import WFA, from_arcs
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
    def of(cls, initial: Array, matrices: Array, finals: Array, shares: Array) -> OutputAutomaton:
        """Add the typical operator, which is the mean of the others."""
        typical = np.tensordot(shares / (shares.sum() or 1), matrices, 1)
        typical = typical if shares.any() else np.eye(len(initial))
        parts = initial, np.concatenate([matrices, typical[None]]), finals
        initial, matrices, finals = (np.array(part, np.float64, order="C") for part in parts)
        return cls(initial, DenseOperators(matrices), finals)

    @property
    def n_states(self) -> int:
        return len(self.initial)

    def scores(self, batch: Batch) -> Array:
        def score(chunk: Batch) -> Array:
            reached = forward(self.operators, chunk, self.initial)
            return reached.states @ self.finals * scales_of(reached.log_scales)[:, None]

        return per_sequence(score, clipped(batch, self.operators.n_symbols), self.finals.shape[1])

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        """A token's influence is what the score would lose if a typical symbol took its place."""
        typical = self.operators.take(np.array([self.operators.n_symbols - 1])).dense()[0]
        batch, out = clipped(batch, self.operators.n_symbols), np.empty(len(batch.tokens))
        run = partial(forward, self.operators, initial=self.initial, keep=True)
        for rows, reached in map_chunks(run, batch):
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
        kind = "Deterministic" if self.operators.layout.is_sparse else "Weighted"
        return f"{kind} automaton, {self.n_states} states"


def clipped(batch: Batch, n_codes: int) -> Batch:
    """Let the last of `n_codes` codes stand for every later one."""
    return Batch(np.minimum(batch.tokens, n_codes - 1), batch.offsets)


def by_class(scores: Array) -> Array:
    """Give each class a column. Where two share one score, the first scores zero."""
    return scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])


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
        return clipped(batch, end).followed_by(end)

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
    moving = Arcs(symbols, sources, targets, np.ones(len(logs)))
    adding = Arcs(symbols, sources, np.full(len(logs), n), logs)
    arcs = [moving, adding, any_symbol(np.array([n]), np.array([n]), n_symbols)]
    return coded_automaton(np.arange(n + 1) == model.initial, arcs, np.append(ends, 1), n_symbols)


def coded_automaton(initial: Array, arcs: list[Arcs], final: Array, n_symbols: int) -> WFA:
    """Build an automaton over the codes."""
    return from_arcs(initial, joined(*arcs), final, range(n_symbols))


def any_symbol(sources: Array, targets: Array, n_symbols: int) -> Arcs:
    """Return arcs of weight 1 from each source to its target, for every symbol."""
    pairs, symbols = np.divmod(np.arange(len(sources) * n_symbols), n_symbols)
    return Arcs(symbols, sources[pairs], targets[pairs], np.ones(len(symbols)))


@stored("ScorerSum", max_length="reach", fallback="far")
@dataclass(frozen=True, eq=False)
class ScorerSum:
    """A weighted sum of scorers, and a constant. Past `max_length`, `fallback` scores instead."""

    parts: tuple[Scorer, ...]
    weights: Array
    bias: Array
    max_length: int = 0
    fallback: ScorerSum | None = None

    def __post_init__(self) -> None:
        check_array("weights", self.weights, np.float64, len(self.parts))
        check_array("bias", self.bias, np.float64, None)

    def _terms(self) -> zip:
        return zip(self.parts, self.weights.tolist(), strict=True)

    def scores(self, batch: Batch) -> Array:
        constant = np.tile(self.bias, (batch.size, 1))
        scores = sum((weight * part.scores(batch) for part, weight in self._terms()), constant)
        if self.fallback and len(rows := np.flatnonzero(batch.lengths > self.max_length)):
            scores[rows] = self.fallback.scores(batch.take(rows))
        return scores

    def influences(self, batch: Batch, contrasts: Array) -> Array:
        terms = (weight * part.influences(batch, contrasts) for part, weight in self._terms())
        out = sum(terms, np.zeros(len(batch.tokens)))
        if self.fallback and len(rows := np.flatnonzero(batch.lengths > self.max_length)):
            out[batch.positions(rows)] = self.fallback.influences(batch.take(rows), contrasts[rows])
        return out

    def automaton(self, contrast: Array, n_symbols: int) -> WFA:
        terms = [part.automaton(contrast * weight, n_symbols) for part, weight in self._terms()]
        if self.bias @ contrast or not terms:
            terms.append(WFA([1], np.ones((n_symbols, 1, 1)), [self.bias @ contrast]))
        near = sum(terms[1:], terms[0])
        if self.fallback is None:
            return near
        lengths, far = np.arange(self.max_length + 1), self.fallback.automaton(contrast, n_symbols)
        counting = any_symbol(lengths[:-1], lengths[1:], n_symbols)
        is_short = coded_automaton(lengths == 0, [counting], np.ones(len(lengths)), n_symbols)
        return (far + (near - far) * is_short).trim()

    @property
    def machine(self) -> Any:
        """The one part, if it is an `OutputAutomaton`; or else None."""
        return self.parts[0] if list(map(type, self.parts)) == [OutputAutomaton] else None

    @property
    def is_dfa(self) -> bool:
        """Only state merging gives sparse operators."""
        return bool(self.machine) and self.machine.operators.layout.is_sparse

    def dfa_arcs(self) -> Arcs:
        """Return a DFA's arcs, without those of the typical symbol."""
        arcs = self.machine.operators.arcs()
        return arcs.take(arcs.symbols < self.machine.operators.n_symbols - 1)

    def acceptor(self, label: int, n_symbols: int) -> WFA:
        """Return the DFA of one class. A string that finds no arc goes to a sink."""
        scores = np.vstack([self.machine.finals * self.weights + self.bias, self.bias])
        accepts = by_class(scores).argmax(axis=1) == label
        arcs, sink = [self.dfa_arcs()], self.machine.n_states
        if accepts[sink]:
            is_missing = np.ones((n_symbols, sink + 1), bool)
            is_missing[arcs[0].symbols, arcs[0].sources] = False
            symbols, sources = np.nonzero(is_missing)
            arcs.append(Arcs(symbols, sources, np.full_like(sources, sink), np.ones(len(sources))))
        initial = np.append(self.machine.initial, 0)
        return coded_automaton(initial, arcs, accepts.astype(float), n_symbols).trim()

    def describe(self) -> str:
        if len({type(part) for part in self.parts}) == 1 < len(self.parts):
            return f"{self.parts[0].describe()} (the mean of {len(self.parts)})"
        return " + ".join(part.describe() for part in self.parts) or "A constant"
