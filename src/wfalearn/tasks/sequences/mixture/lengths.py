"""Learning length apart from content, where the position alone says when a sequence ends.

Recordings of a fixed length are such. An automaton could learn that only by counting, and a search
that spends its states on the count has too few left for the symbols.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wfalearn.data.batch import Batch
from wfalearn.data.sample import Sample, Split
from wfalearn.predictors.lengths import stop
from wfalearn.runtime.arrays import Array, offsets_of, spans, sum_by
from wfalearn.tasks.sequences.ngram.learner import fit_ngram

# Set by hand. What knowing the position must save on a sequence's end, in nats, to be tried.
LEAST_SAVING = 0.25
# Of the smoothing of the lengths' histogram, as shares of their standard deviation.
BANDWIDTHS = (0, 0.02, 0.05, 0.15, 0.4)
FEWEST_SEQUENCES = 10
JUDGING_ORDER = 5


def without_ends(sample: Sample) -> Sample:
    """Return the same sequences as stretches of a process that never stops, less any empty ones."""
    tokens, offsets = sample.batch
    is_symbol = tokens != sample.end
    batch = Batch(tokens[is_symbol], offsets_of(is_symbol)[offsets])
    return replace(sample, batch=batch, ends=False).take(np.flatnonzero(batch.lengths))


def hazards_of(sample: Sample, bandwidth: float) -> Array:
    """Return the chance of ending after each number of symbols. Any length keeps a little."""
    lengths, weights = sample.batch.lengths - 1, sample.weights
    mean = lengths @ weights / weights.sum()
    width = bandwidth * np.sqrt((lengths - mean) ** 2 @ weights / weights.sum())
    counts = sum_by(lengths, weights, lengths.max() + 2 + int(4 * width))
    counts = gaussian_filter1d(counts, width) if width > 0.1 else counts
    # One more sequence is imagined, whose length is geometric with the same mean.
    rate = 1 / (1 + mean)
    survival = (1 - rate) ** np.minimum(np.arange(len(counts)), 100 * (1 + mean))
    hazards = (counts + rate * survival) / (np.cumsum(counts[::-1])[::-1] + survival)
    return np.append(hazards.clip(1e-15, 1 - 1e-12), rate)


def stopped(held: Sample, hazards: Array, probabilities: Array | float = 1.0) -> Array:
    """Return the probability of each token, ends included, from those of the symbols alone."""
    is_end, result = held.batch.tokens == held.end, np.ones(held.n_tokens)
    result[~is_end] = probabilities
    stop(result, is_end, hazards, spans(0 * held.batch.lengths, held.batch.lengths))
    return result


def bandwidth_apart(split: Split, rng: np.random.Generator) -> float | None:
    """Return how to smooth the lengths, or None if they are better learned with the symbols."""
    whole, train, held = split.whole, split.train, split.held
    is_cut = np.count_nonzero(whole.batch.tokens == whole.end) < split.pieces.batch.size
    are_few = whole.weights.sum() < FEWEST_SEQUENCES or not split.has_validation
    if not whole.ends or is_cut or are_few or np.median(whole.batch.lengths) < 3:
        return None
    bandwidth = min(BANDWIDTHS, key=lambda x: held.loss(stopped(held, hazards_of(train, x))))
    hazards = hazards_of(train, bandwidth)
    saving = held.loss(stopped(held, hazards[-1:])) - held.loss(stopped(held, hazards))
    if saving * held.mass < LEAST_SAVING * held.weights.sum():
        return None
    # The symbols may say even more of the end, as the last event of a case does.
    together, apart = (
        fit_ngram(each, JUDGING_ORDER, rng).held for each in (split, split_apart(split))
    )
    assert together is not None
    assert apart is not None
    gains = np.log(stopped(held, hazards, apart.probabilities) / together.probabilities)
    is_better = gains @ held.token_weights > LEAST_SAVING * held.weights.sum()
    return bandwidth if is_better else None


def split_apart(split: Split) -> Split:
    whole = without_ends(split.whole)
    return Split(whole, whole, split.held_weights[split.whole.batch.lengths > 1])
