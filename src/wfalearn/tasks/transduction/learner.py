"""Aligning pairs, and learning from them to rewrite freely and to choose from a lexicon."""

from functools import partial

import numpy as np
from numpy.random import Generator

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.data.sample import Sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.runtime.arrays import Array, at
from wfalearn.runtime.errors import LimitError
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import run_jobs
from wfalearn.tasks.sequences.ngram.learner import kneser_ney
from wfalearn.tasks.transduction.alignment import PairSample, chunks_of, fit_edits
from wfalearn.tasks.transduction.channel_training import fit_channel
from wfalearn.tasks.transduction.edits import align
from wfalearn.tasks.transduction.ensemble import COPY, Ensemble
from wfalearn.tasks.transduction.rewriter_training import fit_rewriter
from wfalearn.tasks.transduction.settings import EFFORTS, SETTINGS

MOST_CHUNKS = 5000


def fit_ensemble(sample: PairSample, effort: str, rng: Generator) -> tuple[Ensemble, Array]:
    """Also return the probability of each edit."""
    inputs, outputs, weights, copies, n_outputs = sample
    n_inputs, edits = len(copies), fit_edits(sample)
    pieces = chunks_of(align(-np.log(edits), inputs, outputs), n_inputs, n_outputs)
    closed = inputs.followed_by(n_inputs)
    is_copy = pieces.tokens == at(copies, closed.tokens).repeat(pieces.lengths)
    is_copying = bool(is_copy.sum() > SETTINGS.copying_share * len(inputs.tokens))
    chunks, written = Batch(np.where(is_copy, COPY, pieces.tokens), pieces.offsets).distinct()
    if chunks.size > MOST_CHUNKS:
        raise LimitError(
            f"The input symbols are rewritten as {chunks.size:,} different runs of outputs, over "
            f"the limit of {MOST_CHUNKS:,}. The two sides must keep roughly the same order."
        )
    aligned = Batch(written.astype(np.int32), closed.offsets)
    work, n_rewriters = EFFORTS[effort]
    train = partial(fit_rewriter, closed, aligned, weights)
    jobs = [partial(train, i % 2 == 1, work, each) for i, each in enumerate(rng.spawn(n_rewriters))]
    rewriters = tuple(track(run_jobs(jobs), "Training in both directions", len(jobs)))
    pairs, codes = KeyIndex.of(keys_of(0, closed.tokens, aligned.tokens))
    n_pairs = len(pairs.keys)
    joint = Sample(Batch(codes, closed.offsets), weights, n_pairs, ends=False, has_starts=True)
    ngram = kneser_ney(SubstringTrie(joint), SETTINGS.ngram_order).predictor
    channel = fit_channel(sample, edits, rng)
    return Ensemble(rewriters, chunks, pairs, ngram, channel, is_copying), edits
