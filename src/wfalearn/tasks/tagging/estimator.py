"""The estimator that gives each symbol a tag."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.data.alphabet import Alphabet, are_characters, in_natural_order
from wfalearn.data.corpus import Sequences, number_symbols, recode
from wfalearn.data.encoding import checked_weights
from wfalearn.data.reading import reading_of
from wfalearn.data.vocabulary import DECLARE_CORPUS, check_vocabulary, has_declared_alphabet
from wfalearn.runtime.errors import LimitError, check_choice, count_or_auto, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import threads
from wfalearn.tasks.estimator import Estimator
from wfalearn.tasks.lengths import refusing_lengths
from wfalearn.tasks.model import on_model
from wfalearn.tasks.tagging.crf_training import fit_crf
from wfalearn.tasks.tagging.model import FittedTagger, TaggedSample, check_lengths
from wfalearn.tasks.tagging.spectral import fit_spectral
from wfalearn.tasks.tagging.spelling import spelling_features

MOST_TAGS = 2000


@dataclass(repr=False, eq=False)
class Tagger(Estimator):
    """Gives each word of a sentence, or any symbol of a sequence, a tag.

    Args:
        method: `"auto"` or `"crf"` is a conditional random field. `"spectral"` is the input-output
            HMM, which is quicker and less accurate.
        n_states: The number of states of the spectral automaton.
        max_epochs: The passes over the data of the conditional random field.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        tags_: The columns of `predict_proba`.

    Examples:
        >>> wl.Tagger().fit([["dogs", "barked"]], [["N", "V"]]).predict([["cats", "purred"]])
        [['N', 'V']]
    """

    model_class = FittedTagger

    method: str = "auto"
    _: KW_ONLY
    n_states: int | str = "auto"
    max_epochs: int | str = "auto"
    random_state: Any = 0
    n_jobs: int | None = -1

    predict_proba = on_model(FittedTagger.predict_proba)
    predict = on_model(FittedTagger.predict)
    score = refusing_lengths(on_model(FittedTagger.score))

    @refusing_lengths
    def fit(self, X: Sequences, Y: Sequences, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from tagged sequences.

        Args:
            X: Sequences of words, or of any other symbols.
            Y: For each, a sequence of as many tags.
            sample_weight: The number of copies of each sequence.

        Returns:
            The estimator.

        Examples:
            >>> list(wl.Tagger().fit([["the", "dog"]], [["DET", "NOUN"]]).tags_)
            ['DET', 'NOUN']
        """
        check_choice("method", self.method, ("auto", "crf", "spectral"))
        n_states = count_or_auto("n_states", self.n_states)
        n_epochs = count_or_auto("max_epochs", self.max_epochs)
        is_spectral = self.method == "spectral"
        require(is_spectral or not n_states, "n_states is for the method spectral.")
        require(not (is_spectral and n_epochs), "max_epochs is not for the method spectral.")
        (batch, words), (tagged, names) = number_symbols(X), number_symbols(Y)
        check_lengths(batch, words, tagged)
        weights = checked_weights(sample_weight, batch.size) if batch.size else np.empty(0)
        rows = np.flatnonzero(weights * batch.lengths)
        require(len(rows), "There are no tagged words to learn from.")
        batch, tagged, weights = batch.take(rows), tagged.take(rows), weights[rows]
        tags = Alphabet(in_natural_order(names[code] for code in np.unique(tagged.tokens)))
        if len(tags) > MOST_TAGS:
            raise LimitError(f"There are {len(tags):,} tags, over the limit of {MOST_TAGS:,}.")
        check = partial(check_vocabulary, weights=weights, override=DECLARE_CORPUS)
        if not has_declared_alphabet(X):
            check(batch, words, what="words", allow_identifiers=True)
        if not has_declared_alphabet(Y):
            check(tagged, names, what="tags")
        codes = recode(tagged, names, tags).tokens
        sample = TaggedSample(batch, spelling_features(words), codes, len(tags), weights)
        reading = reading_of(X)
        with threads(self.n_jobs):
            fit, size = (fit_spectral, n_states) if is_spectral else (fit_crf, n_epochs)
            machine = fit(sample, size, as_generator(self.random_state))
            self.model_ = FittedTagger(machine, tags, are_characters(words), reading)
        return self
