"""Training the conditional random field on conditional likelihood, by AdaGrad with dropout."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import slices, stop_if_abandoned
from wfalearn.tasks.tagging.crf import TEMPLATES, LinearChainCRF, feature_keys, posterior, sum_rows
from wfalearn.tasks.tagging.model import TaggedSample


class CRFSettings(NamedTuple):
    """Set by hand, with the English Atis and EWT treebanks of the tagging benchmark in view.

    Attributes:
        feature_rate: AdaGrad's first rate for the weights of features.
        transition_rate: The same for the weights of transitions.
        dropout: The chance that a feature of a token is left out of a step.
        epochs: The fewest passes over the data, whatever the work, and the usual number.
        fewest_steps: A small sample gets more passes, to make about this many steps.
        work: The multiplications that all the passes may take.
        batch_tokens: The tokens in a step. A longer sequence is cut into pieces.
        second_tag_ratio: A word's second tag is ignored if its first is this many times as common.
        most_weights: A model that would be larger does without the features seen once.
        least_error: A token with no more squared error than this is skipped.
    """

    feature_rate: float = 0.51
    transition_rate: float = 0.34
    dropout: float = 0.4
    epochs: tuple[int, int] = (2, 10)
    fewest_steps: int = 150
    work: float = 1e10
    batch_tokens: int = 256
    second_tag_ratio: int = 10
    most_weights: float = 1e7
    least_error: float = 1e-5


SETTINGS = CRFSettings()


def ambiguity_classes(words: Array, tags: Array, n_tags: int) -> tuple[Array, Array]:
    """Return a number for each word's two commonest tags, and for each token's without itself.

    A word seen once then looks unknown, which teaches the model to read spelling.
    """
    pairs, pair_of_token = np.unique(words * np.int64(n_tags) + tags, return_inverse=True)
    pair_words, pair_tags = np.divmod(pairs, n_tags)
    counts = np.zeros((pair_words.max(initial=0) + 1, n_tags + 1), np.int32)
    counts[pair_words, pair_tags] = np.bincount(pair_of_token)

    def classes_of(rows: Array) -> Array:
        best = np.argsort(-rows, axis=1, kind="stable")[:, :2]
        first, second = np.take_along_axis(rows, best, axis=1).T
        is_usual = np.column_stack([first > 0, SETTINGS.second_tag_ratio * second > first])
        return np.where(is_usual, best + 1, 0) @ [1, n_tags + 1]

    left_out = counts[pair_words]
    left_out[np.arange(len(pairs)), pair_tags] -= 1
    return classes_of(counts), classes_of(left_out)[pair_of_token]


def fit_crf(sample: TaggedSample, n_epochs: int | None, rng: Generator) -> LinearChainCRF:
    """Learn the weights. An epoch costs O(tokens · tags · (templates + tags))."""
    batch, spelling, tags, n_tags, weights = sample
    job, remedy = f"Tagging {len(tags):,} words with {n_tags:,} tags", "use fewer of either"
    check_memory(30.0 * len(tags) * len(TEMPLATES), job, remedy)
    # A token's ambiguity class leaves that token out, so each has a row of features of its own.
    spelling = {name: values[batch.tokens] for name, values in spelling.items()}
    words, word_of_token = KeyIndex.of(spelling["lower"])
    check_memory(20.0 * len(words.keys) * n_tags, job, remedy)
    ambiguity, spelling["ambiguity"] = ambiguity_classes(word_of_token, tags, n_tags)
    positions = Batch(np.arange(len(tags)), batch.offsets)
    index, features = KeyIndex.of(feature_keys(spelling, positions))
    if len(index.keys) * n_tags > SETTINGS.most_weights:
        is_kept = np.bincount(features.ravel()) > 1
        index = KeyIndex(index.keys[is_kept])
        features = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, -1)[features]
    check_memory(8.0 * len(index.keys) * n_tags, job, remedy)
    zeros = np.zeros((len(index.keys), n_tags), np.float32), np.zeros((n_tags + 1, n_tags + 1))
    crf = LinearChainCRF(words, ambiguity, index, *zeros)
    pieces, source = Batch(tags, batch.offsets).cut(SETTINGS.batch_tokens)
    n_epochs = n_epochs or _choose_epochs(len(tags), n_tags)
    _train(crf, pieces, features, weights[source] / weights.mean(), n_epochs, rng)
    crf.weights[:] *= np.float32(1 - SETTINGS.dropout)  # prediction drops no feature
    return crf


def _choose_epochs(n_tokens: int, n_tags: int) -> int:
    fewest, usual = SETTINGS.epochs
    affordable = SETTINGS.work / (n_tokens * n_tags * (len(TEMPLATES) + n_tags))
    steps = SETTINGS.fewest_steps
    wanted = np.clip(steps * SETTINGS.batch_tokens / n_tokens, usual, steps)
    return int(max(min(wanted, affordable), fewest))


def _train(
    crf: LinearChainCRF, tags: Batch, features: Array, weights: Array, n_epochs: int, rng: Generator
) -> None:
    """Move the model's arrays in place. The rates fall to zero over the later half of training."""
    feature_squares = np.ones(len(crf.weights), np.float32)
    transition_squares = np.ones_like(crf.transitions)
    batch_size = max(int(SETTINGS.batch_tokens / tags.lengths.mean()), 1)
    for epoch in track(range(n_epochs), "Training the tagger", n_epochs):
        pace = min(1, 2 - 2 * epoch / n_epochs)
        order = rng.permutation(tags.size)
        # Forward-backward wants the sequences of each minibatch longest first.
        order = order[np.lexsort((-tags.lengths[order], np.arange(tags.size) // batch_size))]
        shuffled, kept = tags.take(order), features[tags.positions(order)]
        kept[rng.integers(256, size=kept.shape, dtype=np.uint8) < 256 * SETTINGS.dropout] = -1
        for rows in slices(tags.size, batch_size):
            stop_if_abandoned()
            active = kept[shuffled.offsets[rows.start] : shuffled.offsets[rows.stop]]
            errors, gradient = gradients(crf, shuffled.window(rows), active, weights[order[rows]])
            _adagrad(active, errors, SETTINGS.feature_rate * pace, crf.weights, feature_squares)
            transition_squares += gradient**2
            rate = SETTINGS.transition_rate * pace
            crf.transitions[:] -= rate * gradient / np.sqrt(transition_squares)


def gradients(
    crf: LinearChainCRF, tags: Batch, features: Array, weights: Array
) -> tuple[Array, Array]:
    """Return the gradients of -ln P(tags) by each token's scores, and by the transitions.

    Each is the expected count less the observed one.
    """
    scores = sum_rows(crf.weights, features)
    tag_counts, transition_counts = posterior(scores, tags.offsets, crf.transitions, weights)
    _subtract_observed(tags, weights, tag_counts, transition_counts)
    return tag_counts.astype(np.float32), transition_counts


@kernel
def _subtract_observed(tags: Batch, weights: Array, tag_counts: Array, pair_counts: Array) -> None:
    for row, weight in enumerate(weights):
        previous = len(pair_counts) - 1
        for position in range(tags.offsets[row], tags.offsets[row + 1]):
            tag_counts[position, tags.tokens[position]] -= weight
            pair_counts[previous, tags.tokens[position]] -= weight
            previous = tags.tokens[position]
        pair_counts[previous, -1] -= weight


@kernel
def _adagrad(features: Array, errors: Array, rate: float, weights: Array, squares: Array) -> None:
    """Each feature has one step size for all its tags. A token that is right already is skipped."""
    for i in range(len(features)):
        square = np.float32(0)
        for error in errors[i]:
            square += error * error
        for feature in features[i]:
            if feature >= 0 and square > SETTINGS.least_error:
                squares[feature] += square
                step = np.float32(rate) / np.sqrt(squares[feature])
                for j in range(errors.shape[1]):
                    weights[np.uint32(feature), j] -= step * errors[i, j]
