"""Aligning pairs, and learning from them to rewrite freely and to choose from a lexicon."""

from collections.abc import Callable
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
from wfalearn.tasks.transduction.rescorer import Rescorer
from wfalearn.tasks.transduction.rescorer_training import fit_rescorer
from wfalearn.tasks.transduction.rewriter import Rewriter
from wfalearn.tasks.transduction.rewriter_training import fit_rewriter
from wfalearn.tasks.transduction.settings import EFFORTS, SETTINGS, Effort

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
    rewriters, rescorers = _fit_networks(closed, aligned, weights, EFFORTS[effort], rng)
    pairs, codes = KeyIndex.of(keys_of(0, closed.tokens, aligned.tokens))
    n_pairs = len(pairs.keys)
    joint = Sample(Batch(codes, closed.offsets), weights, n_pairs, ends=False, has_starts=True)
    ngram = kneser_ney(SubstringTrie(joint), SETTINGS.ngram_order).predictor
    channel = fit_channel(sample, edits, rng)
    return Ensemble(rewriters, chunks, pairs, ngram, channel, is_copying, rescorers), edits


def _fit_networks(
    inputs: Batch, chunks: Batch, weights: Array, effort: Effort, rng: Generator
) -> tuple[tuple[Rewriter, ...], tuple[Rescorer, ...]]:
    """Train the rewriters and the rescorers side by side, in alternate directions."""
    plans: list[tuple[Callable, float]] = [(fit_rewriter, effort.rewriter_work)] * 2
    plans += [(fit_rescorer, effort.rescorer_work)] * effort.n_rescorers
    jobs = [
        partial(fit, inputs, chunks, weights, i % 2 == 1, work, own_rng)
        for i, ((fit, work), own_rng) in enumerate(zip(plans, rng.spawn(len(plans)), strict=True))
    ]
    networks = tuple(track(run_jobs(jobs), "Training in both directions", len(jobs)))
    return networks[:2], networks[2:]
