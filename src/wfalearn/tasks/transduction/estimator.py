"""The estimator that rewrites a sequence as another of any length."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.data.corpus import Sequences, number_symbols
from wfalearn.data.encoding import checked_weights, find_encoding
from wfalearn.data.reading import reading_of
from wfalearn.data.vocabulary import DECLARE_CORPUS, check_vocabulary, has_declared_alphabet
from wfalearn.runtime.errors import LimitError, check_choice, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.estimator import ReadingEstimator
from wfalearn.tasks.lengths import refusing_lengths
from wfalearn.tasks.model import on_model
from wfalearn.tasks.transduction.alignment import PairSample
from wfalearn.tasks.transduction.learner import fit_ensemble
from wfalearn.tasks.transduction.model import FittedTransducer, check_lengths
from wfalearn.tasks.transduction.settings import EFFORTS

MOST_EDITS = 1e7


@dataclass(repr=False, eq=False)
class Transducer(ReadingEstimator):
    """Rewrites a sequence as another, such as a word as its sounds. It finds its own alignments.

    Args:
        effort: `"quick"`, `"normal"` or `"thorough"`: at most seconds, under a minute, or minutes.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        edits_: The one-state `IOWFA` that aligned the pairs, with the probability of each edit.
        outputs_: The symbols of the training outputs.

    Examples:
        >>> wl.Transducer("quick").fit(["ax", "xa"], ["aks", "ksa"]).predict(["xa"])
        [['k', 's', 'a']]
    """

    model_class = FittedTransducer

    effort: str = "normal"
    _: KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = -1

    edits_ = property(lambda self: self.model_.edits)
    top_k = on_model(FittedTransducer.top_k)
    predict = on_model(FittedTransducer.predict)
    score = refusing_lengths(on_model(FittedTransducer.score))

    @refusing_lengths
    def fit(self, X: Sequences, Y: Sequences, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from pairs, which need not be aligned.

        Args:
            X: Inputs.
            Y: The output of each, of any length.
            sample_weight: The number of copies of each pair.

        Returns:
            The estimator.

        Examples:
            >>> print(wl.Transducer("quick").fit(["ab", "ba"], ["AB", "BA"]).summary())
            Transducer from 2 symbols to 2, which it writes in ... kinds of chunk
        """
        check_choice("effort", self.effort, EFFORTS)
        sides = [number_symbols(X), number_symbols(Y)]
        n_inputs, n_outputs = (batch.size for batch, _ in sides)
        require(n_inputs == n_outputs, f"There are {n_inputs} inputs but {n_outputs} outputs.")
        require(n_inputs, "There are no pairs to learn from.")
        weights = checked_weights(sample_weight, n_inputs)
        source, inputs = find_encoding(*sides[0], None, False, weights)
        target, outputs = find_encoding(*sides[1], None, False, weights)
        check_lengths(inputs, "input")
        check_lengths(outputs, "output")
        if len(source.codes) * len(target.codes) > MOST_EDITS:
            raise LimitError(
                f"{len(source.codes):,} input symbols times {len(target.codes):,} output symbols "
                f"is over the limit of {MOST_EDITS:,.0f}. For one tag to a word, use a tagger."
            )
        for given, side, what in zip((X, Y), sides, ("input", "output"), strict=True):
            if not has_declared_alphabet(given):
                check_vocabulary(*side, weights, what=f"{what} symbols", override=DECLARE_CORPUS)
        rows, copies = np.flatnonzero(weights), target.coded.encode(source.coded)
        inputs, outputs, weights = inputs.take(rows), outputs.take(rows), weights[rows]
        sample = PairSample(inputs, outputs, weights / weights.mean(), copies, len(target.codes))
        with threads(self.n_jobs):
            learned = fit_ensemble(sample, self.effort, as_generator(self.random_state))
        reading = reading_of(X)
        self.model_ = FittedTransducer(target.coded, *learned, encoding=source, reading=reading)
        return self
