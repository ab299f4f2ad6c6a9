"""The estimator of probabilistic automata."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample
from wfalearn.runtime.errors import check_choice, check_count, count_or_auto
from wfalearn.tasks.sequences.baselines import baseline_bits
from wfalearn.tasks.sequences.em.member import em_model
from wfalearn.tasks.sequences.em.search import EMOptions, fit_em
from wfalearn.tasks.sequences.estimator import AutomatonEstimator
from wfalearn.tasks.sequences.kinds import FittedEM
from wfalearn.training.em.optimizers import OPTIMIZERS

FAMILIES = {"auto": None, "dense": True, "factored": False}


@dataclass(repr=False, eq=False)
class EMModel(AutomatonEstimator):
    """A probabilistic automaton, learned by stepwise expectation-maximisation.

    Args:
        n_states: The number of states, less any that go unused. `"auto"` splits and merges states
            while the held-out loss falls.
        operators: `"dense"` trains a matrix per symbol, and keeps the arcs that are used;
            `"factored"` is a hidden Markov model.
        max_epochs: The most passes over the data in a run.
        early_stopping: Whether a run ends when its held-out loss stalls.
        n_init: The number of independent runs for each kind of operators.
        max_states: The most states that `"auto"` may use.
        init: `"spectral"` or `"random"`. `"auto"` is spectral for dense operators.
        optimizer: `"em"`, or `"gradient"` for Adam on the likelihood.

    The other arguments are those of `SequenceModel`.

    Attributes:
        n_epochs_: The passes made by the run that was kept.
        converged_: Whether that run ended because its held-out loss stalled, and not at a limit.
        learning_curve_: Its `(epoch, held-out bits per symbol)` at each check.

    Examples:
        >>> model = wl.EMModel(2, "factored", max_epochs=20).fit(["abab", "ab", "ababab"] * 20)
        >>> model.predict(["aba"])
        ['b']
    """

    model_class = FittedEM

    n_states: int | str = "auto"
    operators: str = "auto"
    max_epochs: int | str = "auto"
    early_stopping: bool = True
    n_init: int | str = "auto"
    _: KW_ONLY
    max_states: int | None = None
    init: str = "auto"
    optimizer: str = "em"

    def _learn(self, sample: Sample, encoding: Encoding, rng: np.random.Generator) -> FittedEM:
        check_choice("operators", self.operators, FAMILIES)
        check_choice("init", self.init, ("auto", "spectral", "random"))
        check_choice("optimizer", self.optimizer, OPTIMIZERS)
        if self.max_states is not None:
            check_count("max_states", self.max_states)
        options = EMOptions(
            n_states=count_or_auto("n_states", self.n_states),
            dense=FAMILIES[self.operators],
            max_epochs=count_or_auto("max_epochs", self.max_epochs),
            early_stopping=bool(self.early_stopping),
            n_init=count_or_auto("n_init", self.n_init),
            max_states=self.max_states,
            init=self.init,
            optimizer=self.optimizer,
        )
        fit = fit_em(sample, options, rng)
        baselines, asked = baseline_bits(fit.validation), options.n_states
        return replace(em_model(fit, encoding), baseline_losses=baselines, n_states_asked=asked)
