"""The n-gram as a fitted model, and as the member that every mixture has."""

from dataclasses import dataclass, replace

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.tasks.sequences.held_out import held_out, validated_on
from wfalearn.tasks.sequences.kinds import FittedNGram
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.ngram.learner import NGramFit, fit_ngram, smooth_counts
from wfalearn.tasks.sequences.recounting import count_substrings, deeper_order
from wfalearn.training.shards import Shards


def ngram_model(fit: NGramFit, encoding: Encoding) -> FittedNGram:
    """Make the fitted model of a fit."""
    return FittedNGram(
        encoding=encoding,
        predictor=fit.predictor,
        order=fit.order,
        discounts=np.ascontiguousarray(fit.smoothing.discounts),
        **held_out(fit.predictor, fit.validation),
    )


def recount_ngram(
    model: FittedNGram, shards: Shards, order: int | None = None, fits_discounts: bool = True
) -> tuple[FittedNGram, TokenScores]:
    """Count a whole stream, and smooth the counts. Also return how the held-out part reads."""
    counts = count_substrings(shards, order or deeper_order(model.predictor, model.order))
    fit = smooth_counts(counts, shards.held, order, fits_discounts)
    recounted = replace(ngram_model(fit, model.encoding), n_seen=model.n_seen)
    if fit.held is None:
        return recounted, read(fit.predictor, shards.held.batch)
    return validated_on(recounted, shards, fit.held.probabilities), fit.held


@dataclass
class _Trainer:
    split: Split
    effort: Effort
    rng: np.random.Generator
    is_spent: bool = True

    def train(self, work: float) -> list[Candidate]:
        fit = fit_ngram(self.split, None, self.rng)
        assert fit.held is not None
        return [Candidate(fit.held, lambda _: fit)]


NGRAM = Member(
    applies=lambda _: True,
    start=_Trainer,
    model=ngram_model,
    recount=lambda model, shards, _: recount_ngram(model, shards),
)
