"""Fitted taggers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wfalearn.automata.iowfa import IOWFA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Characters, Sequences, number_symbols, recode
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.reading import Reading
from wfalearn.data.strings import check_strings
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.model import Model
from wfalearn.tasks.tagging.crf import LinearChainCRF
from wfalearn.tasks.tagging.spelling import spelling_features

# For the spectral tagger, a word stands for the first of these features that is frequent.
LEVELS = ("lower", "signature", "shape")


class TaggedSample(NamedTuple):
    """Sequences whose tokens index `spelling`'s arrays, each token's tag and each one's weight."""

    batch: Batch
    spelling: dict[str, Array]
    tags: Array
    n_tags: int
    weights: Array


def word_classes(classes: KeyIndex, spelling: dict[str, Array]) -> Array:
    """Return each word's class. The number after the last class is for all the rest."""
    codes = np.full(len(spelling["lower"]), len(classes.keys), np.int32)
    for level, name in reversed(list(enumerate(LEVELS))):
        found = classes.find(keys_of(level, spelling[name]))
        codes = np.where(found >= 0, found, codes)
    return codes


@stored("PairTagger")
@dataclass(frozen=True, eq=False)
class SpectralTagger:
    """An automaton whose inputs are classes of words, and whose outputs are tags."""

    classes: KeyIndex
    automaton: IOWFA

    def describe(self) -> str:
        return f"Spectral input-output automaton with {self.automaton.n_states} states"

    def marginals(self, batch: Batch, spelling: dict[str, Array]) -> Array:
        """Return each tag's probability at each token. A negative weight counts as none."""
        inputs = Batch(word_classes(self.classes, spelling)[batch.tokens], batch.offsets)
        weights = np.maximum(self.automaton.marginals_of(inputs)[:, :-1], 0) + 1e-9
        return weights / weights.sum(axis=1, keepdims=True)


@stored("FittedTagger")
@dataclass(frozen=True, eq=False)
class FittedTagger(Model):
    """A tagger of either method. `has_characters` says that its words were single characters."""

    task = "tag"
    machine: LinearChainCRF | SpectralTagger
    tags: Alphabet
    has_characters: bool
    reading: Reading

    def __post_init__(self) -> None:
        require(self._marginals([["a"]])[1].shape == (1, len(self.tags)), "The tags do not fit.")

    def summary(self) -> str:
        return f"{self.machine.describe()}, for {len(self.tags):,} tags"

    def predict_proba(self, X: Sequences) -> list[Array]:
        """Give the probability of each tag at each position, given the whole sequence.

        Args:
            X: Sequences of words.

        Returns:
            For each sequence, a row for each position, with the columns `tags_`.

        Examples:
            >>> tagger = wl.Tagger().fit([["the", "dog"]], [["DET", "NOUN"]])
            >>> tagger.predict_proba([["the", "dog"]])[0].round().tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        batch, probabilities = self._marginals(X)
        return batch.split(probabilities)

    def predict(self, X: Sequences) -> list[list[Any]]:
        """Give the likeliest tag at each position (posterior decoding).

        Args:
            X: Sequences of words.

        Returns:
            A list of tags for each.

        Examples:
            >>> wl.Tagger().fit([["the", "dog"]], [["DET", "NOUN"]]).predict([["the", "cat"]])
            [['DET', 'NOUN']]
        """
        batch, probabilities = self._marginals(X)
        return batch.split(self.tags.decode(probabilities.argmax(axis=1)))

    def score(self, X: Sequences, Y: Sequences) -> float:
        """Say how accurate the tagger is on words.

        Args:
            X: Sequences of words.
            Y: The true tags of each.

        Returns:
            The share of the tags that are right.

        Examples:
            >>> tagger = wl.Tagger().fit([["the", "dog"]], [["DET", "NOUN"]])
            >>> tagger.score([["the", "dog"]], [["DET", "VERB"]])
            0.5
        """
        batch, probabilities = self._marginals(X)
        tagged, names = number_symbols(Y)
        check_lengths(batch, None, tagged)
        require(len(probabilities), "There are no tags to score.")
        truth = recode(tagged, names, self.tags).tokens
        return float(np.mean(probabilities.argmax(axis=1) == truth))

    def _marginals(self, X: Sequences) -> tuple[Batch, Array]:
        batch, words = number_symbols(X)
        check_strings(words, self.has_characters, ["the", "words"])
        return batch, self.machine.marginals(batch, spelling_features(words))


def check_lengths(batch: Batch, words: Any, tags: Batch) -> None:
    """Refuse sentences that do not have a tag for each word, quoting the `words` if given."""
    if batch.size != tags.size:
        raise InputError(f"There are {batch.size} sequences but {tags.size} sequences of tags.")
    if (batch.lengths != tags.lengths).any():
        row = np.argmax(batch.lengths != tags.lengths)
        opening = [words[code] for code in batch.take(np.array([row])).tokens[:4]] if words else []
        quoted = f", which begins {opening}," if opening else ""
        hint = " A string is read as its characters." if isinstance(words, Characters) else ""
        raise InputError(
            f"The sentence at index {row}{quoted} has {batch.lengths[row]} words "
            f"but {tags.lengths[row]} tags.{hint}"
        )
