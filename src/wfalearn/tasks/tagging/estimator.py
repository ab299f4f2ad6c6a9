"""The estimator that gives each symbol a tag."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from wfalearn.data.alphabet import Alphabet, are_characters, in_natural_order
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Characters, Corpus, Sequences, number_symbols, recode
from wfalearn.data.encoding import checked_weights
from wfalearn.data.strings import check_strings
from wfalearn.data.vocabulary import DECLARE_CORPUS, check_vocabulary, has_declared_alphabet
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, LimitError, check_choice, count_or_auto, require
from wfalearn.runtime.threads import threads
from wfalearn.tasks.lengths import refusing_lengths
from wfalearn.tasks.tagging.chain import Chain
from wfalearn.tasks.tagging.crf import fit_chain
from wfalearn.tasks.tagging.spectral import PairTagger, fit_pair_tagger
from wfalearn.tasks.tagging.spelling import traits_of
from wfalearn.tasks.unsplit import Estimator

MOST_TAGS = 2000


class Tagger(Estimator):
    """Gives each word of a sentence, or any symbol of a sequence, a tag.

    Args:
        method: `"auto"` or `"crf"` trains on conditional likelihood. `"spectral"` is the
            input-output HMM.
        n_states: The number of states of the spectral automaton.
        max_epochs: The passes of the conditional training.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        tags_: The columns of `predict_proba`.
    """

    task = "tag"
    tags_: Alphabet
    machine_: Chain | PairTagger

    def __init__(
        self,
        method: str = "auto",
        *,
        n_states: int | str = "auto",
        max_epochs: int | str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.method = method
        self.n_states = n_states
        self.max_epochs = max_epochs
        self.random_state = random_state
        self.n_jobs = n_jobs

    @refusing_lengths
    def fit(self, X: Sequences, Y: Sequences, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from sequences, and a sequence of as many tags for each."""
        check_choice("method", self.method, ("auto", "crf", "spectral"))
        n_states = count_or_auto("n_states", self.n_states)
        n_epochs = count_or_auto("max_epochs", self.max_epochs)
        is_spectral = self.method == "spectral"
        require(is_spectral or not n_states, "n_states is for the method spectral.")
        require(not (is_spectral and n_epochs), "max_epochs is not for the method spectral.")
        (batch, words), (tagged, names) = number_symbols(X), number_symbols(Y)
        _check_lengths(batch, words, tagged)
        weights = checked_weights(sample_weight, batch.size) if batch.size else np.empty(0)
        rows = np.flatnonzero(weights * batch.lengths)
        require(len(rows), "There are no tagged words to learn from.")
        batch, tagged = batch.take(rows), tagged.take(rows)
        tags = Alphabet(in_natural_order(names[code] for code in np.unique(tagged.tokens)))
        if len(tags) > MOST_TAGS:
            raise LimitError(f"There are {len(tags):,} tags, over the limit of {MOST_TAGS:,}.")
        check = partial(check_vocabulary, weights=weights[rows], override=DECLARE_CORPUS)
        if not has_declared_alphabet(X):
            check(batch, words, what="words", allow_identifiers=True)
        if not has_declared_alphabet(Y):
            check(tagged, names, what="tags")
        data = batch, traits_of(words), recode(tagged, names, tags).tokens, len(tags), weights[rows]
        rng = self._generator(self.random_state)
        with threads(self.n_jobs):
            self.machine_ = (
                fit_pair_tagger(*data, n_states, rng)
                if is_spectral
                else fit_chain(*data, n_epochs, rng)
            )
        self.tags_, self.reading_ = tags, X.reading if isinstance(X, Corpus) else {}
        self.has_characters_ = are_characters(words)
        return self

    def _marginals(self, X: Sequences) -> tuple[Batch, Array]:
        check_is_fitted(self)
        batch, words = number_symbols(X)
        check_strings(words, self.has_characters_, ["the", "words"])
        with threads(self.n_jobs):
            return batch, self.machine_.marginals(batch, traits_of(words))

    def predict_proba(self, X: Sequences) -> list[Array]:
        """Return for each sequence the chance of each tag at each position."""
        batch, chances = self._marginals(X)
        return batch.split(chances)

    def predict(self, X: Sequences) -> list[list[Any]]:
        """Return the likeliest tag at each position."""
        batch, chances = self._marginals(X)
        return batch.split(self.tags_.decode(chances.argmax(axis=1)))

    @refusing_lengths
    def score(self, X: Sequences, Y: Sequences) -> float:
        """Return the share of the tags that are right."""
        (batch, chances), (tagged, names) = self._marginals(X), number_symbols(Y)
        _check_lengths(batch, None, tagged)
        require(len(chances), "There are no tags to score.")
        return float(np.mean(chances.argmax(axis=1) == recode(tagged, names, self.tags_).tokens))

    def summary(self) -> str:
        check_is_fitted(self)
        if isinstance(self.machine_, Chain):
            kind = f"Conditional random field with {len(self.machine_.weights):,} features"
        else:
            kind = f"Spectral input-output automaton with {self.machine_.automaton.n_states} states"
        return f"{kind}, for {len(self.tags_):,} tags"

    def _check_loaded(self) -> None:
        require(self._marginals([["a"]])[1].shape == (1, len(self.tags_)), "The tags do not fit.")


def _check_lengths(batch: Batch, words: Any, tagged: Batch) -> None:
    require(
        batch.size == tagged.size,
        f"There are {batch.size} sequences but {tagged.size} sequences of tags.",
    )
    if (batch.lengths != tagged.lengths).any():
        row = int(np.argmax(batch.lengths != tagged.lengths))
        opening = [words[code] for code in batch.take(np.array([row])).tokens[:4]] if words else []
        raise InputError(
            f"The sentence at index {row}{f', which begins {opening},' if opening else ''} has "
            f"{batch.lengths[row]} words but {tagged.lengths[row]} tags."
            + " A string is read as its characters."
            * isinstance(words, Characters)
        )
