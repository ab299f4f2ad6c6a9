"""What each learner of sequences adds to a fitted model. Its estimator describes the attributes."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from wfalearn.automata.operators import weights_of
from wfalearn.automata.wfa import WFA
from wfalearn.data.encoding import Encoding
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.copying import Copier
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.lengths import Stopped
from wfalearn.predictors.mixture import Mixture
from wfalearn.predictors.recurrent import RecurrentAutomaton
from wfalearn.predictors.window import WindowAutomaton
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.tags import stored
from wfalearn.tasks.sequences.model import FittedAutomaton, FittedSequences

# What a given automaton leaves to any symbol. Signed weights were estimated, and get more.
FLOOR, SIGNED_FLOOR = 1e-9, 1e-2


@stored("FittedSequenceModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedMixture(FittedSequences):
    """What `SequenceModel` learns."""

    members: tuple[FittedSequences, ...]
    weights: Array

    def describe(self) -> str:
        lines = ["weight  held-out bits  member"]
        for place in np.argsort(-self.weights, kind="stable"):
            member = self.members[place]
            loss = "-" if member.held_out_loss is None else f"{member.held_out_loss:.3f}"
            lines.append(f"{self.weights[place]:6.1%}  {loss:>13}  {member.describe()}")
        if isinstance(self.predictor, Stopped):
            lines.append("Lengths are learned apart from the symbols, so the members have no END")
        return "\n".join(lines)


@stored("FittedNGramModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedNGram(FittedSequences):
    """What `NGramModel` learns."""

    predictor: BackoffAutomaton
    order: int
    discounts: Array

    def describe(self) -> str:
        return f"Kneser-Ney {self.order}-gram with {self.predictor.n_arcs:,} arcs"


@stored("FittedWindowModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedWindow(FittedSequences):
    """What `WindowModel` learns."""

    predictor: WindowAutomaton

    def describe(self) -> str:
        n_weights = sum(part.size for part in self.predictor.layers)
        return f"Window automaton over {self.predictor.width} symbols with {n_weights:,} weights"


@stored("FittedRecurrentModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRecurrent(FittedSequences):
    """What `RecurrentModel` learns."""

    predictor: RecurrentAutomaton

    def describe(self) -> str:
        layers, embeddings = self.predictor.layers, self.predictor.embeddings
        n_layers, _, n_cells = layers.biases.shape
        n_weights = sum(part.size for part in (*layers, *embeddings))
        return f"Rational recurrence of {n_layers} x {n_cells} cells with {n_weights:,} weights"


@stored("FittedCopier")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedCopier(FittedSequences):
    """The member of a mixture that copies from earlier in the sequence."""

    predictor: Copier

    def describe(self) -> str:
        return f"Copies from the last {self.predictor.window:,} symbols"


@stored("FittedEMModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedEM(FittedAutomaton):
    """What `EMModel` learns."""

    n_epochs: int
    converged: bool
    learning_curve: list[tuple[float, float]]
    n_states_asked: int | None = None

    def describe(self) -> str:
        size, operators = f"{self.n_states} states", self.filter.operators
        if self.n_states_asked not in (None, self.n_states):
            size += f" (of {self.n_states_asked} asked for)"
        if operators.layout.moves is not None:
            return f"Hidden Markov model with {size}"
        n_arcs = sum(weights.size for weights in weights_of(operators).values())
        return f"Probabilistic automaton with {size} and {n_arcs:,} arcs"


@stored("FittedMergingModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedMerging(FittedAutomaton):
    """What `MergingModel` learns."""

    significance: float

    def describe(self) -> str:
        n_arcs = len(self.automaton.arcs().values)
        return f"Deterministic automaton with {self.n_states} states and {n_arcs:,} arcs"


@stored("FittedSpectralModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSpectral(FittedAutomaton):
    """What `SpectralModel` learns: a mixture of the automaton and a trigram, in that order."""

    predictor: Mixture
    basis_shape: tuple[int, int]
    basis_length: tuple[int, int]
    singular_values: Array
    noise_level: float | None
    fallback_share: float
    final_weights: Array
    search: list[dict[str, Any]]
    n_states_asked: int | None = None

    @property
    def filter(self) -> Filter:
        return cast(Filter, self.predictor.members[0])

    def _final(self) -> Array:
        return self.final_weights

    def describe(self) -> str:
        is_capped = (self.n_states_asked or 0) > self.n_states
        note = f" (the block's rank; {self.n_states_asked} were asked for)" if is_capped else ""
        lines = [
            f"Spectral automaton with {self.n_states} states{note}, from a block of "
            f"{self.basis_shape[0]:,} x {self.basis_shape[1]:,} strings up to length "
            f"{max(self.basis_length)}",
            f"A trigram fallback has {self.fallback_share:.0%} of the weight",
        ]
        if self.noise_level is not None:
            n_clear = (self.singular_values > self.noise_level).sum()
            lines.insert(1, f"{n_clear} of its singular values stand above the noise")
        return "\n".join(lines)


@stored("FittedGivenModel")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedGiven(FittedAutomaton):
    """An automaton that was not learned here."""

    @classmethod
    def of(cls, wfa: WFA, ends: bool | None = None) -> FittedGiven:
        """Read an automaton as a model, as `as_model` describes."""
        # These load SciPy's solvers, which a command that only opens a model does not need.
        from wfalearn.automata.sums import is_endless
        from wfalearn.predictors.given import filter_of

        ends = not is_endless(wfa) if ends is None else ends
        encoding = Encoding(wfa.alphabet, np.arange(len(wfa.alphabet), dtype=np.int32), ends)
        predictor = filter_of(wfa, ends, SIGNED_FLOOR if wfa.is_signed else FLOOR)
        return cls(encoding=encoding, predictor=predictor)

    def describe(self) -> str:
        return f"Given automaton with {self.n_states} states"
