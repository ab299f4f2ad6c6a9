"""Aligning pairs, and learning from them to rewrite freely and to choose from a lexicon."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.protocol import log_probabilities
from wfalearn.runtime.arrays import (
    Array,
    at,
    check_indices,
    check_offsets,
    log_shares,
    offsets_of,
    sum_by,
)
from wfalearn.runtime.errors import LimitError, require
from wfalearn.runtime.progress import track
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import run_jobs
from wfalearn.tasks.sequences.ngram.learner import kneser_ney
from wfalearn.tasks.transduction.alignment import chunks_of, fit_edits
from wfalearn.tasks.transduction.channel import Channel
from wfalearn.tasks.transduction.channel_training import channel_costs, fit_channel
from wfalearn.tasks.transduction.edits import align
from wfalearn.tasks.transduction.rewriter import Paths, Rewriter
from wfalearn.tasks.transduction.rewriter_training import Aligned, fit_rewriter

COPY = -1
COPYING_SHARE = 0.8
MOST_CHUNKS = 5000
ORDER, NGRAM_WEIGHT = 7, 0.5
BEAM, MARGIN = 4, 7.0
EFFORTS = {"quick": (2e11, 1), "normal": (1.3e12, 1), "thorough": (2e12, 3)}


class Ranked(NamedTuple):
    """Outputs with the input that each is for, and the log of its share among that input's."""

    outputs: Batch
    rows: Array
    logs: Array


@stored("Transduction")
@dataclass(frozen=True, eq=False)
class Transduction:
    """Rewriters in both directions, and an n-gram model of the pairs of a symbol and its chunk.

    Attributes:
        chunks: Runs of outputs, in which `COPY` stands for the input symbol.
        is_copying: Whether most inputs were copied, so that unknown ones are too.
    """

    rewriters: tuple[Rewriter, ...]
    chunks: Batch
    pairs: KeyIndex
    ngram: BackoffAutomaton
    channel: Channel
    is_copying: bool

    def __post_init__(self) -> None:
        check_indices("chunks", self.chunks.tokens, None, self.channel.costs.shape[1] - 2, COPY)
        check_offsets("chunks", self.chunks.offsets, None, len(self.chunks.tokens))
        require(self.ngram.n_outcomes == len(self.pairs.keys) + 1, "The n-grams do not fit.")

    def rewrite(self, inputs: Batch, copies: Array, k: int) -> Ranked:
        """Return at least the k likeliest outputs that are found. Inputs may have new codes.

        `copies` is each input code's code as an output, which is negative if it may not be copied.
        """
        n_inputs = self.rewriters[0].n_inputs
        tokens = np.where(inputs.tokens < n_inputs, inputs.tokens, n_inputs + 1)
        closed = Batch(tokens, inputs.offsets).followed_by(n_inputs)
        barred = (self.chunks.sums(1.0 * (self.chunks.tokens == COPY)) > 0) != self.is_copying
        width, margin = max(BEAM, 2 * k), MARGIN if k == 1 else 3 * MARGIN
        found = [rewriter.search(closed, barred, width, margin) for rewriter in self.rewriters[:2]]
        chunks = Batch.joined([paths.chunks for paths in found])
        rows = np.concatenate([paths.rows for paths in found])
        first, _ = _distinct(chunks, rows)
        paths = Paths(chunks.take(first), rows[first])
        scores = np.mean([each.log_probabilities(closed, paths) for each in self.rewriters], axis=0)
        pairs = self.pairs.find(keys_of(0, closed.take(paths.rows).tokens, paths.chunks.tokens))
        pairs[pairs < 0] = len(self.pairs.keys)
        scores += NGRAM_WEIGHT * log_probabilities(self.ngram, Batch(pairs, paths.chunks.offsets))
        pieces = self.chunks.take(paths.chunks.tokens)
        sources = Batch(copies[inputs.tokens], inputs.offsets).followed_by(-1).take(paths.rows)
        written = np.where(
            pieces.tokens == COPY, sources.tokens.repeat(pieces.lengths), pieces.tokens
        )
        bounds = offsets_of(written >= 0)[pieces.offsets[paths.chunks.offsets]]
        outputs = Batch(written[written >= 0].astype(np.int32), bounds)
        first, same = _distinct(outputs, paths.rows)
        shares = sum_by(same, np.exp(log_shares(scores, paths.rows)), len(first))
        return Ranked(outputs.take(first), paths.rows[first], np.log(np.maximum(shares, 1e-300)))


def _distinct(batch: Batch, rows: Array) -> tuple[Array, Array]:
    _, first, same = np.unique(batch.distinct()[1] * (rows.max() + 1) + rows, True, True)
    return first, same


def fit_transduction(
    inputs: Batch,
    outputs: Batch,
    weights: Array,
    copies: Array,
    n_outputs: int,
    effort: str,
    rng: np.random.Generator,
) -> tuple[Transduction, Array]:
    """Also return the probability of each edit. `copies` is each input's code as an output."""
    n_inputs, weights = len(copies), weights / weights.mean()
    odds = fit_edits(inputs, outputs, weights, copies, n_outputs)
    pieces = chunks_of(align(-np.log(odds), inputs, outputs), n_inputs, n_outputs)
    closed = inputs.followed_by(n_inputs)
    is_copy = pieces.tokens == at(copies, closed.tokens).repeat(pieces.lengths)
    is_copying = bool(is_copy.sum() > COPYING_SHARE * len(inputs.tokens))
    chunks, written = Batch(np.where(is_copy, COPY, pieces.tokens), pieces.offsets).distinct()
    if chunks.size > MOST_CHUNKS:
        raise LimitError(
            f"The input symbols are rewritten as {chunks.size:,} different runs of outputs, over "
            f"the limit of {MOST_CHUNKS:,}. The two sides must keep roughly the same order."
        )
    aligned = Batch(written.astype(np.int32), closed.offsets)
    data = Aligned(closed, aligned, weights, n_inputs, chunks.size)
    pairs, pair = KeyIndex.of(keys_of(0, closed.tokens, aligned.tokens))
    sample = Sample(Batch(pair, closed.offsets), weights, len(pairs.keys), False, True)
    (work, n_rounds), costs = EFFORTS[effort], channel_costs(odds)
    streams = rng.spawn(2 * n_rounds)
    jobs = [partial(fit_rewriter, data, bool(i % 2), work, each) for i, each in enumerate(streams)]
    rewriters = tuple(track(run_jobs(jobs), "Training in both directions", len(jobs)))
    ngram = kneser_ney(SubstringTrie(sample), ORDER).predictor
    channel = fit_channel(costs, copies, inputs, outputs, rng)
    return Transduction(rewriters, chunks, pairs, ngram, channel, is_copying), odds
