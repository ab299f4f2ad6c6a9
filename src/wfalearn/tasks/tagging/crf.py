"""Training the chain on conditional likelihood, by AdaGrad with dropout of features."""

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import stop_if_abandoned
from wfalearn.tasks.tagging.chain import TEMPLATES, Chain, feature_keys, posterior, sum_rows

RATE, DROPOUT = 0.17, 0.4
EPOCHS, FEWEST_EPOCHS, FEWEST_STEPS, MOST_WORK = 10, 2, 150, 1e10
TOKENS_A_STEP, LONGEST_PIECE = 256, 256


def usual_tags(words: Array, tags: Array, n_tags: int) -> tuple[Array, Array]:
    """Return a number for each word's two commonest tags, and for each token's without itself.

    A word seen once then looks unknown, which teaches the chain to read spelling.
    """
    pairs, pair, counts = np.unique(words * np.int64(n_tags) + tags, False, True, True)
    owners, owned = np.divmod(pairs, n_tags)
    table = np.zeros((owners.max(initial=0) + 1, n_tags + 1), np.int32)
    table[owners, owned] = counts

    def number(rows: Array) -> Array:
        best = np.argsort(-rows, axis=1, kind="stable")[:, :2]
        first, second = np.take_along_axis(rows, best, axis=1).T
        return (best[:, 0] + 1) * (first > 0) + (n_tags + 1) * (best[:, 1] + 1) * (
            10 * second > first
        )

    without = table[owners]
    without[np.arange(len(owners)), owned] -= 1
    return number(table), number(without)[pair]


def fit_chain(
    batch: Batch,
    traits: dict[str, Array],
    tags: Array,
    n_tags: int,
    weights: Array,
    n_epochs: int | None,
    rng: np.random.Generator,
) -> Chain:
    """Learn from sequences whose tokens index the traits, with a tag for each token."""
    job, remedy = f"Tagging {len(tags):,} words with {n_tags:,} tags", "use fewer of either"
    check_memory(30.0 * len(tags) * len(TEMPLATES), job, remedy)
    traits = {name: values[batch.tokens] for name, values in traits.items()}
    words, word = KeyIndex.of(traits["lower"])
    check_memory(20.0 * len(words.keys) * n_tags, job, remedy)
    usual, traits["usual"] = usual_tags(word, tags, n_tags)
    index, features = KeyIndex.of(feature_keys(traits, batch.offsets))
    if len(index.keys) * n_tags > 1e7:  # a large model does without the features seen once
        is_kept = np.bincount(features.ravel()) > 1
        index = KeyIndex(index.keys[is_kept])
        features = np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, -1)[features]
    check_memory(8.0 * len(index.keys) * n_tags, job, remedy)
    pieces, source = Batch(tags, batch.offsets).cut(LONGEST_PIECE)
    trainer = _Trainer(pieces, features, weights[source] / weights.mean(), len(index.keys), n_tags)
    affordable = MOST_WORK / (len(tags) * n_tags * (len(TEMPLATES) + n_tags))
    wanted = np.clip(FEWEST_STEPS * TOKENS_A_STEP / len(tags), EPOCHS, FEWEST_STEPS)
    n_epochs = n_epochs or int(max(min(wanted, affordable), FEWEST_EPOCHS))
    for epoch in track(range(n_epochs), "Training the tagger", n_epochs):
        trainer.epoch(RATE * min(1, 2 - 2 * epoch / n_epochs), rng)
    return Chain(words, usual, index, trainer.weights * np.float32(1 - DROPOUT), trainer.moves)


class _Trainer:
    def __init__(self, tags: Batch, features: Array, shares: Array, size: int, n_tags: int) -> None:
        self.tags, self.features, self.shares = tags, features, shares
        self.weights, self.squares = np.zeros((size, n_tags), np.float32), np.ones(size, np.float32)
        self.moves, self.move_squares = np.zeros((n_tags + 1,) * 2), np.ones((n_tags + 1,) * 2)

    def epoch(self, rate: float, rng: np.random.Generator) -> None:
        size = max(int(TOKENS_A_STEP / self.tags.lengths.mean()), 1)
        order = rng.permutation(self.tags.size)
        order = order[np.lexsort((-self.tags.lengths[order], np.arange(len(order)) // size))]
        shuffled, features = self.tags.take(order), self.features[self.tags.positions(order)]
        features[rng.integers(256, size=features.shape, dtype=np.uint8) < 256 * DROPOUT] = -1
        for start in range(0, len(order), size):
            stop_if_abandoned()
            rows = slice(start, min(start + size, len(order)))
            places = slice(shuffled.offsets[rows.start], shuffled.offsets[rows.stop])
            self._step(shuffled.window(rows), features[places], self.shares[order[rows]], rate)

    def _step(self, tags: Batch, features: Array, shares: Array, rate: float) -> None:
        errors, moves = posterior(
            sum_rows(self.weights, features), tags.offsets, self.moves, shares
        )
        _subtract_truth(*tags, shares, errors, moves)
        _descend(features, errors.astype(np.float32), rate, self.weights, self.squares)
        self.move_squares += moves**2
        self.moves -= 2 * rate * moves / np.sqrt(self.move_squares)


@kernel
def _subtract_truth(
    tags: Array, offsets: Array, shares: Array, errors: Array, moves: Array
) -> None:
    for row, share in enumerate(shares):
        before = len(moves) - 1
        for place in range(offsets[row], offsets[row + 1]):
            errors[place, tags[place]] -= share
            moves[before, tags[place]] -= share
            before = tags[place]
        moves[before, -1] -= share


@kernel
def _descend(features: Array, errors: Array, rate: float, weights: Array, squares: Array) -> None:
    """Each feature has one step size for all its tags. A token that is right already is skipped."""
    for i in range(len(features)):
        size = np.float32(0)
        for error in errors[i]:
            size += error * error
        for feature in features[i, : features.shape[1] * (size > 1e-5)]:
            if feature >= 0:
                squares[feature] += size
                pace = np.float32(3 * rate) / np.sqrt(squares[feature])
                for j in range(errors.shape[1]):
                    weights[np.uint32(feature), j] -= pace * errors[i, j]
