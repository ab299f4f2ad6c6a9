"""The copier as a member of the mixture: learning what an offer to copy is worth."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from wfalearn.data.batch import Batch
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.predictors.copying import DISTANCE_BOUNDS, N_KINDS, Copier
from wfalearn.predictors.protocol import TokenScores, read
from wfalearn.runtime.arrays import Array, offsets_of, spans
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedCopier
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.recounting import recount
from wfalearn.training.validation import Validation, validation

COUNTED_AT_ONCE = 1 << 14


class CopierSettings(NamedTuple):
    """Set by hand.

    Attributes:
        fewest_tokens: The sample that the mixture needs before it tries a copier.
        work_per_token: What a token that the weights are fitted on costs, in flops.
        most_tokens: The most such tokens.
        prior_precision: How firmly a weight is held to the product of its row's and its column's.
        n_steps: Of L-BFGS.
        first_tokens: Those of a held-out piece that are read without what precedes it.
    """

    fewest_tokens: int = 3000
    work_per_token: float = 4e6
    most_tokens: int = 40_000
    prior_precision: float = 2.0
    n_steps: int = 40
    first_tokens: int = 16


SETTINGS = CopierSettings()


class CopierFit(NamedTuple):
    predictor: Copier
    validation: Validation | None


def fit_copier(split: Split, work: float, rng: np.random.Generator) -> tuple[Copier, TokenScores]:
    """Return a copier, and how it reads the held-out part."""
    whole, shape = split.whole, (len(DISTANCE_BOUNDS), N_KINDS)
    window = int(min(2 * whole.batch.lengths.max(), DISTANCE_BOUNDS[-1]))
    n_tokens = min(work / SETTINGS.work_per_token, SETTINGS.most_tokens)
    weights = split.pieces.weights - split.held_weights
    drawn = rng.permutation(np.flatnonzero(weights))
    lengths = split.pieces.batch.lengths[drawn]
    drawn = drawn[np.cumsum(lengths) - lengths < n_tokens]
    batch, is_own = _in_context(split, drawn, window)
    blank = Copier(np.zeros(shape), split.train.frequencies, window)
    counts = []
    for rows in batch.runs(COUNTED_AT_ONCE, COUNTED_AT_ONCE):
        own = is_own[batch.offsets[rows.start] : batch.offsets[rows.stop]]
        counts.append(blank.count_offers(batch.window(rows))[own])
    copies = np.repeat(weights[drawn], split.pieces.batch.lengths[drawn])
    fitted = _likeliest_weights(
        np.concatenate(counts), blank.frequencies[batch.tokens[is_own]], copies
    )
    copier = Copier(fitted, blank.frequencies, window)
    return copier, _read_held(copier, split)


def _read_held(copier: Copier, split: Split) -> TokenScores:
    """Read each held-out piece after what precedes it, so that distant repeats show their worth.

    Its first tokens are read without, as other members read them. Otherwise the gate would learn
    to trust the copier at the start of a sequence, where it knows nothing.
    """
    held = split.held.batch
    scores = read(copier, held)
    if split.has_validation and split.pieces.batch.size > split.whole.batch.size:
        batch, is_own = _in_context(split, np.flatnonzero(split.held_weights), copier.window)
        is_late = spans(0 * held.lengths, held.lengths) >= SETTINGS.first_tokens
        for part, in_context in zip(scores, read(copier, batch), strict=True):
            part[is_late] = in_context[is_own][is_late]
    return scores


def _in_context(split: Split, rows: Array, window: int) -> tuple[Batch, Array]:
    """Put before each piece of a long sequence what precedes it, and mark its own tokens."""
    pieces, whole = split.pieces.batch, split.whole.batch
    starts, stops = pieces.offsets[rows], pieces.offsets[rows + 1]
    beginnings = whole.offsets[np.searchsorted(whole.offsets, starts, "right") - 1]
    firsts = np.maximum(starts - window, beginnings)
    places = spans(firsts, stops - firsts)
    batch = Batch(pieces.tokens[places], offsets_of(stops - firsts))
    return batch, places >= np.repeat(starts, stops - firsts)


def _likeliest_weights(counts: Array, frequencies: Array, copies: Array) -> Array:
    """A weight's log is a term for its distance, one for its match, and a small one of its own."""
    n_rows, n_columns = counts.shape[2:]
    wrong, right = counts.reshape(len(counts), 2, -1).swapaxes(0, 1)
    offered, right = wrong + right, np.ascontiguousarray(right)
    precisions = np.repeat([0.02, SETTINGS.prior_precision], [n_rows + n_columns, right.shape[1]])
    usual = -np.log(DISTANCE_BOUNDS)[:, None] - 3

    def weights_of(vector: Array) -> Array:
        rows, columns, own = np.split(vector, [n_rows, n_rows + n_columns])
        logs = usual + rows[:, None] + columns + own.reshape(n_rows, n_columns)
        return np.exp(logs.clip(-30, 30))

    def objective(vector: Array) -> tuple[float, Array]:
        weights = weights_of(vector)
        single = weights.ravel().astype(np.float32)
        above, below = right @ single + frequencies, offered @ single + 1.0
        slopes = (copies / below).astype(np.float32) @ offered
        slopes -= (copies / above).astype(np.float32) @ right
        cells = slopes.reshape(weights.shape) * weights
        gradient = np.concatenate([cells.sum(axis=1), cells.sum(axis=0), cells.ravel()])
        loss = copies @ np.log(below / above) + precisions @ vector**2 / 2
        return loss, gradient + precisions * vector

    start, options = np.zeros(len(precisions)), {"maxiter": SETTINGS.n_steps}
    start[n_rows : n_rows + n_columns] = np.linspace(0, 4, n_columns)
    return weights_of(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)


@dataclass
class _Trainer:
    split: Split
    effort: Effort
    rng: np.random.Generator
    is_spent: bool = True

    def train(self, work: float) -> list[Candidate]:
        copier, held = fit_copier(self.split, work, self.rng)
        fit = CopierFit(copier, validation(self.split, held.probabilities))
        return [Candidate(held, lambda _: fit)]


def _copier_model(fit: CopierFit, encoding: Encoding) -> FittedCopier:
    validated = held_out(fit.predictor, fit.validation)
    return FittedCopier(encoding=encoding, predictor=fit.predictor, **validated)


def _applies(split: Split) -> bool:
    sample = split.whole
    return sample.n_tokens >= max(SETTINGS.fewest_tokens, 3 * sample.batch.size)


COPIER = Member(_applies, _Trainer, _copier_model, recount, gains_from_work=False)
