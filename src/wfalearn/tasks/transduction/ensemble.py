"""Rewriting an input freely: the rewriters' beams are pooled, and every model scores them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.protocol import log_probabilities
from wfalearn.runtime.arrays import Array, check_indices, check_offsets, log_shares, offsets_of
from wfalearn.runtime.errors import require
from wfalearn.runtime.tags import stored
from wfalearn.tasks.transduction.channel import Channel
from wfalearn.tasks.transduction.rescorer import Rescorer
from wfalearn.tasks.transduction.rewriter import Paths, Rewriter
from wfalearn.tasks.transduction.settings import SETTINGS

COPY = -1


class Ranked(NamedTuple):
    """Outputs with the input that each is for, and the log of its share among that input's."""

    outputs: Batch
    rows: Array
    logs: Array


@stored("Transduction")
@dataclass(frozen=True, eq=False)
class Ensemble:
    """Rewriters in both directions, and an n-gram model of the pairs of a symbol and its chunk.

    Attributes:
        chunks: Runs of outputs, in which `COPY` stands for the input symbol.
        pairs: The n-gram model's symbols.
        channel: What chooses among a lexicon's words, in place of all the rest.
        is_copying: Whether most inputs were copied, so that unknown ones are too.
        rescorers: Recurrent networks, which have most say in the scores. Format 1 has none.
    """

    rewriters: tuple[Rewriter, ...]
    chunks: Batch
    pairs: KeyIndex
    ngram: BackoffAutomaton
    channel: Channel
    is_copying: bool
    rescorers: tuple[Rescorer, ...]

    def __post_init__(self) -> None:
        check_indices("chunks", self.chunks.tokens, None, self.channel.costs.shape[1] - 2, COPY)
        check_offsets("chunks", self.chunks.offsets, None, len(self.chunks.tokens))
        require(self.ngram.n_outcomes == len(self.pairs.keys) + 1, "The n-grams do not fit.")
        for rescorer in self.rescorers:
            fits = rescorer.n_inputs == self.rewriters[0].n_inputs
            require(fits and rescorer.n_chunks == self.chunks.size, "A rescorer does not fit.")

    def rewrite(self, inputs: Batch, copies: Array, k: int) -> Ranked:
        """Return at least the k likeliest outputs that are found. Inputs may have new codes.

        `copies` is each input code's code as an output, which is negative if it may not be copied.
        """
        n_inputs = self.rewriters[0].n_inputs
        tokens = np.where(inputs.tokens < n_inputs, inputs.tokens, n_inputs + 1)
        closed = Batch(tokens, inputs.offsets).followed_by(n_inputs)
        has_copy = self.chunks.sums(1.0 * (self.chunks.tokens == COPY)) > 0
        barred = has_copy != self.is_copying
        width, margin = max(SETTINGS.beam_width, 2 * k), SETTINGS.beam_margins[0 if k == 1 else 1]
        # One beam in each direction proposes paths, and every network scores them.
        found = [rewriter.search(closed, barred, width, margin) for rewriter in self.rewriters[:2]]
        chunks = Batch.joined([paths.chunks for paths in found])
        rows = np.concatenate([paths.rows for paths in found])
        first, _ = _distinct(chunks, rows)
        paths = Paths(chunks.take(first), rows[first])
        sources = Batch(copies[inputs.tokens], inputs.offsets).followed_by(-1).take(paths.rows)
        outputs = self._spell(paths.chunks, sources.tokens)
        # Several paths may spell one output.
        first, same = _distinct(outputs, paths.rows)
        shares = np.bincount(same, np.exp(log_shares(self._scores(closed, paths), paths.rows)))
        return Ranked(outputs.take(first), paths.rows[first], np.log(np.maximum(shares, 1e-300)))

    def _scores(self, inputs: Batch, paths: Paths) -> Array:
        scores = np.mean([each.log_probabilities(inputs, paths) for each in self.rewriters], axis=0)
        pairs = self.pairs.find(keys_of(0, inputs.take(paths.rows).tokens, paths.chunks.tokens))
        pairs[pairs < 0] = len(self.pairs.keys)
        ngram_scores = log_probabilities(self.ngram, Batch(pairs, paths.chunks.offsets))
        if not self.rescorers:
            return scores + SETTINGS.ngram_weight * ngram_scores
        return np.dot(SETTINGS.score_weights, [self._rescored(inputs, paths), scores, ngram_scores])

    def _rescored(self, inputs: Batch, paths: Paths) -> Array:
        """An input's only path has the whole share whatever its score, so it is left at zero."""
        logs = np.zeros(len(paths.rows))
        contested = np.flatnonzero(np.bincount(paths.rows)[paths.rows] > 1)
        if len(contested):
            rivals = Paths(paths.chunks.take(contested), paths.rows[contested])
            of_each = [each.log_probabilities(inputs, rivals) for each in self.rescorers]
            logs[contested] = np.mean(of_each, axis=0)
        return logs

    def _spell(self, paths: Batch, copied: Array) -> Batch:
        """Join each path's chunks. `copied` is what a copy writes at each step; -1 is nothing."""
        pieces = self.chunks.take(paths.tokens)
        written = np.where(pieces.tokens == COPY, copied.repeat(pieces.lengths), pieces.tokens)
        offsets = offsets_of(written >= 0)[pieces.offsets[paths.offsets]]
        return Batch(written[written >= 0].astype(np.int32), offsets)


def _distinct(batch: Batch, rows: Array) -> tuple[Array, Array]:
    """Return where each (sequence, row) first stands, and which of those each one is."""
    keys = batch.distinct()[1] * (rows.max() + 1) + rows
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
