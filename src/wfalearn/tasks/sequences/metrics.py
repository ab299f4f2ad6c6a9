"""How well a model of sequences predicts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from wfalearn.data.alphabet import UNKNOWN
from wfalearn.data.corpus import Sequences, weights_for
from wfalearn.formats.spice import Target
from wfalearn.predictors.protocol import State, at_each_token
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.errors import require
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.tasks.sequences.streams import whole

NDCG_DEPTH = 5
DISCOUNTS = 1 / np.log2(np.arange(2, NDCG_DEPTH + 2))


@on_model
def evaluate(model: FittedSequences, sequences: Sequences) -> dict[str, float]:
    """Measure a model at every position of whole sequences, their ends included.

    Args:
        model: A fitted model of sequences.
        sequences: Whole sequences.

    Returns:
        `bits_per_symbol`, `perplexity`, `next_symbol_error` (the share of positions where the
        likeliest symbol is wrong) and `ndcg@5`.

    Examples:
        >>> wl.evaluate(wl.NGramModel().fit(["abc"] * 20), ["abc"])["next_symbol_error"]
        0.0
    """
    unknown = model.symbols.index(UNKNOWN)
    encoding = model.encoding
    sequences = whole(sequences)
    distinct, inverse = encoding.prefixes(sequences).distinct()
    batch, copies = encoding.closed(distinct), np.bincount(inverse, weights_for(sequences, None))
    require(len(batch.tokens), "There are no symbols to evaluate on.")
    column_of = np.argsort(encoding.columns)

    def measure(state: State, tokens: Array) -> Array:
        prediction, ranks = model.predictor.look_ahead(state), np.empty(len(tokens))
        _ranks(prediction.distribution, tokens, column_of, unknown, ranks)
        prediction.move(tokens)
        return np.column_stack([ranks, prediction.distribution[np.arange(len(tokens)), tokens]])

    ranks, probabilities = at_each_token(model.predictor, batch, measure, 2).T
    weights = np.repeat(copies, batch.lengths)
    shares = np.bincount(ranks.astype(int), weights, NDCG_DEPTH + 1)
    bits = float(-(np.log2(probabilities) @ weights) / shares.sum())
    shares = shares / shares.sum()
    return {
        "bits_per_symbol": bits,
        "perplexity": 2**bits,
        "next_symbol_error": float(1 - shares[0]),
        "ndcg@5": float(shares[:NDCG_DEPTH] @ DISCOUNTS),
    }


@kernel
def _ranks(distributions: Array, tokens: Array, columns: Array, unknown: int, out: Array) -> None:
    """Count the outcomes that are ranked above each token, up to the depth that matters."""
    for row, token in enumerate(tokens):
        own = distributions[row, token]
        n_above = NDCG_DEPTH if token == unknown else 0  # UNKNOWN is never a right guess
        for code, other in enumerate(distributions[row]):
            if n_above >= NDCG_DEPTH:
                break
            if other >= own and code != unknown:
                n_above += other > own or columns[code] < columns[token]
        out[row] = n_above


@on_model
def spice_score(model: FittedSequences, prefixes: Sequences, targets: Sequence[Target]) -> float:
    """Score a model's rankings as the SPiCe competition does.

    Args:
        model: A fitted model of sequences.
        prefixes: The sequences so far.
        targets: One for each prefix, as `read_targets` gives them: the best gain possible, and the
            true probability of each next symbol.

    Returns:
        The mean NDCG@5, from 0 to 1.

    Examples:
        >>> wl.spice_score(wl.NGramModel().fit([[0, 1]] * 20), [[0]], [(1.0, {1: 1.0})])
        1.0
    """
    rankings = model.top_k(prefixes, NDCG_DEPTH)
    # One of the competition's own files has a target to spare at its end.
    require(
        rankings and len(targets) - len(rankings) in (0, 1),
        f"There are {len(rankings)} prefixes but {len(targets)} targets.",
    )
    scores = []
    for ranking, (best_gain, probabilities) in zip(rankings, targets, strict=False):
        by_name = {str(symbol): probability for symbol, probability in probabilities.items()}
        gains = [by_name.get(str(symbol), 0.0) for symbol in ranking]
        scores.append(gains @ DISCOUNTS[: len(gains)] / best_gain)
    return float(np.mean(scores))


@on_model
def pautomac_score(model: FittedSequences, sequences: Sequences, solution: ArrayLike) -> float:
    """Score a model as the PAutomaC competition does. Lower is better.

    Args:
        model: A fitted model of sequences.
        sequences: Whole sequences.
        solution: The true probability of each.

    Returns:
        2 ** -Σ p log2 q, with the true p and the model's q each normalised over the sequences.

    Examples:
        >>> model = wl.NGramModel().fit(["a", "b"] * 100)
        >>> round(wl.pautomac_score(model, ["a", "b"], [0.5, 0.5]), 2)
        2.0
    """
    logs, truth = model.score_samples(sequences), np.asarray(solution, float)
    require(
        truth.shape == logs.shape,
        f"There are {len(logs)} sequences but {truth.size} probabilities in the solution.",
    )
    require(truth.sum() > 0, "The solution's probabilities are all zero.")
    with np.errstate(over="ignore"):
        return float(np.exp(-(truth / truth.sum()) @ (logs - np.logaddexp.reduce(logs))))
