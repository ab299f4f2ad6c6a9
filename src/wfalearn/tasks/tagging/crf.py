"""A linear-chain conditional random field, as an automaton whose states are tags.

Each position of the input is a symbol of its own, whose operator is
diag(exp(scores)) @ exp(transitions). So the shared forward-backward pass gives its marginals.
"""

from dataclasses import dataclass

import numpy as np

from wfalearn.automata.lockstep import per_token
from wfalearn.automata.operators import HMMOperators
from wfalearn.automata.recursions import backward, forward
from wfalearn.data.batch import Batch
from wfalearn.data.keys import KeyIndex, keys_of
from wfalearn.runtime.arrays import Array, check_array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.tags import stored
from wfalearn.tasks.tagging.spelling import AFFIXES

OUTSIDE = -1
LEAST_SCORE = -60  # below a token's best, so that no path underflows to zero
# A template joins features of the words at some offsets. "ambiguity" is a word's ambiguity class:
# the tags that training gave it. Model files depend on the order of the templates.
TEMPLATES = [
    *([(name, 0)] for name in ("word", "lower", "shape", *AFFIXES, "length", "ambiguity")),
    *([(name, offset)] for name in ("lower", "ambiguity") for offset in (-2, -1, 1, 2)),
    *([(name, offset)] for name in ("shape", "suffix2") for offset in (-1, 1)),
    *([("lower", 0), (name, offset)] for name in ("lower", "ambiguity") for offset in (-1, 1)),
    [("shape", -1), ("shape", 0), ("shape", 1)],
    *([("ambiguity", offset), ("ambiguity", offset + 1)] for offset in (-1, 0, 1)),
    [("shape", 0), ("ambiguity", 0)],
]


def feature_keys(spelling: dict[str, Array], batch: Batch) -> Array:
    """Return keys of shape (tokens, templates). The tokens index the arrays of `spelling`."""
    padded = {name: np.append(values, OUTSIDE) for name, values in spelling.items()}
    neighbours = {offset: batch.shifted(offset, OUTSIDE) for offset in range(-2, 3)}
    keys = np.empty((len(batch.tokens), len(TEMPLATES)), np.int64)
    for number, template in enumerate(TEMPLATES):
        keys[:, number] = keys_of(number, *(padded[name][neighbours[at]] for name, at in template))
    return keys


def posterior(
    scores: Array, offsets: Array, transitions: Array, weights: Array
) -> tuple[Array, Array]:
    """Run forward-backward on sequences that come longest first. Costs O(tokens · tags²).

    Args:
        scores: The log-potential of each tag at each token, (tokens, tags).
        offsets: Where each sequence begins among the tokens, and then their number.
        transitions: Log-potentials, (tags + 1, tags + 1). The last row and column are the boundary.
        weights: What each sequence counts for.

    Returns:
        The expected count of each tag at each token, and of each transition.
    """
    n_tokens, n_tags = scores.shape
    emissions = np.zeros((n_tokens + 1, n_tags + 1))
    relative = scores - scores.max(axis=1, keepdims=True)
    emissions[:-1, :-1] = np.exp(np.maximum(relative, LEAST_SCORE))
    emissions[-1, -1] = 1
    operators = HMMOperators(emissions, np.exp(transitions))
    batch = Batch(np.arange(n_tokens, dtype=np.int32), offsets).preceded_by(n_tokens)
    reached = forward(operators, batch, emissions[-1], keep=True)
    finals = np.outer(weights / reached.states[:, -1], emissions[-1])
    gradient = backward(operators, batch, reached, finals).operators
    return (gradient.emissions * emissions)[:-1, :-1], gradient.moves * operators.moves


@stored("Chain", ambiguity="usual", transitions="moves")
@dataclass(frozen=True, eq=False)
class LinearChainCRF:
    """P(tags | words) ∝ exp Σ (the weights of each token's features for its tag + transitions).

    Attributes:
        words: The lower-case words of training.
        ambiguity: The ambiguity class of each. An unknown word's is 0.
        weights: Of shape (features, tags).
    """

    words: KeyIndex
    ambiguity: Array
    features: KeyIndex
    weights: Array
    transitions: Array

    def __post_init__(self) -> None:
        check_array("ambiguity", self.ambiguity, np.int64, len(self.words.keys))
        check_array("weights", self.weights, np.float32, len(self.features.keys), None)
        check_array("transitions", self.transitions, np.float64, *[self.weights.shape[1] + 1] * 2)

    def describe(self) -> str:
        return f"Conditional random field with {len(self.weights):,} features"

    def marginals(self, batch: Batch, spelling: dict[str, Array]) -> Array:
        """Return each tag's probability at each token. Tokens index the arrays of `spelling`."""
        ambiguity = np.append(self.ambiguity, 0)[self.words.find(spelling["lower"])]

        def run(chunk: Batch) -> Array:
            keys = feature_keys(spelling | {"ambiguity": ambiguity}, chunk)
            scores = sum_rows(self.weights, self.features.find(keys))
            return posterior(scores, chunk.offsets, self.transitions, np.ones(chunk.size))[0]

        return per_token(run, batch, self.weights.shape[1])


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
