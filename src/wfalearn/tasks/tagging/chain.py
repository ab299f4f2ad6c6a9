"""A conditional random field, as an automaton whose states are tags.

Each position of the input is a symbol of its own, whose operator is diag(exp(scores)) @ moves.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfalearn.automata.lockstep import map_chunks
from wfalearn.automata.operators import HMMOperators
from wfalearn.automata.recursions import backward, forward
from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.tags import stored

OUTSIDE = -1
# Each feature joins some traits at offsets. "usual" is the tags that training gave the word.
OWN = (
    "word lower shape prefix1 prefix2 prefix3 suffix1 suffix2 suffix3 suffix4 suffix5 length usual"
)
TEMPLATES = [
    *([(trait, 0)] for trait in OWN.split()),
    *([(trait, offset)] for trait in ("lower", "usual") for offset in (-2, -1, 1, 2)),
    *([(trait, offset)] for trait in ("shape", "suffix2") for offset in (-1, 1)),
    *([(a, 0), (b, n)] for a, b in [("lower", "lower"), ("lower", "usual")] for n in (-1, 1)),
    [("shape", -1), ("shape", 0), ("shape", 1)],
    [("usual", -1), ("usual", 0)],
    [("usual", 0), ("usual", 1)],
    [("usual", 1), ("usual", 2)],
    [("shape", 0), ("usual", 0)],
]


def feature_keys(traits: dict[str, Array], offsets: Array) -> Array:
    """Return a key for each token and template, given the traits of each token."""
    tokens = Batch(np.arange(offsets[-1]), offsets)
    padded = {name: np.append(values, OUTSIDE) for name, values in traits.items()}
    places = {n: tokens.shifted(n, OUTSIDE) for n in range(-2, 3)}
    keys = np.empty((offsets[-1], len(TEMPLATES)), np.int64)
    for number, template in enumerate(TEMPLATES):
        keys[:, number] = keys_of(number, *(padded[trait][places[n]] for trait, n in template))
    return keys


class Posterior(NamedTuple):
    """The chance of each tag at each token, and the expected count of each move."""

    tags: Array
    moves: Array


def posterior(scores: Array, offsets: Array, moves: Array, weights: Array) -> Posterior:
    """Run sequences, longest first. The last row and column of `moves` are the boundary."""
    n_tokens, n_tags = scores.shape
    emissions = np.zeros((n_tokens + 1, n_tags + 1))
    emissions[:-1, :-1] = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
    emissions[-1, -1] = 1
    operators = HMMOperators(emissions, np.exp(moves))
    batch = Batch(np.arange(n_tokens, dtype=np.int32), offsets).preceded_by(n_tokens)
    reached = forward(operators, batch, emissions[-1], keep=True)
    finals = np.outer(weights / reached.states[:, -1], emissions[-1])
    slopes = backward(operators, batch, reached, finals).operators
    return Posterior((slopes.emissions * emissions)[:-1, :-1], slopes.moves * operators.moves)


@stored("Chain")
@dataclass(frozen=True, eq=False)
class Chain:
    """`usual[i]` stands for the usual tags of the lower-case word `words.keys[i]`."""

    words: KeyIndex
    usual: Array
    features: KeyIndex
    weights: Array
    moves: Array

    def __post_init__(self) -> None:
        check_array("usual", self.usual, np.int64, len(self.words.keys))
        check_array("weights", self.weights, np.float32, len(self.features.keys), None)
        check_array("moves", self.moves, np.float64, *[self.weights.shape[1] + 1] * 2)

    def marginals(self, batch: Batch, traits: dict[str, Array]) -> Array:
        """Return each tag's chance at each token. The tokens index the traits."""
        traits = {**traits, "usual": np.append(self.usual, 0)[self.words.find(traits["lower"])]}

        def run(chunk: Batch) -> Array:
            keys = feature_keys({k: v[chunk.tokens] for k, v in traits.items()}, chunk.offsets)
            scores = sum_rows(self.weights, self.features.find(keys))
            return posterior(scores, chunk.offsets, self.moves, np.ones(chunk.size)).tags

        out = np.empty((len(batch.tokens), self.weights.shape[1]))
        for rows, chances in map_chunks(run, batch):
            out[batch.positions(rows)] = chances
        return out


@kernel
def sum_rows(weights: Array, features: Array) -> Array:
    """Return the sum of the weights of each row's features. A negative feature is absent."""
    scores = np.zeros((len(features), weights.shape[1]), weights.dtype)
    for i in range(len(features)):
        for feature in features[i]:
            if feature >= 0:
                for j in range(weights.shape[1]):
                    scores[i, j] += weights[np.uint32(feature), j]
    return scores
