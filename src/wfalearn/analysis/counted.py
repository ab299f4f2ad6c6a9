"""How often some data takes each arc of a deterministic automaton."""

from typing import NamedTuple

import numpy as np

from wfalearn.automata.operators import Arcs
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.runtime.arrays import Array, sum_by
from wfalearn.runtime.compiled import kernel

MOST_SYMBOLS = 60
OTHER = "(other)"  # stands for all the symbols that are rarer than those


class CountedArcs(NamedTuple):
    """Arcs whose values are their shares of the data that leaves their sources.

    The states `n_states` and `n_states + 1` are the start and the end, and arcs from the one or to
    the other have the symbol -1. `traffic` is each arc's uses per sequence.
    """

    arcs: Arcs
    traffic: Array
    alphabet: Alphabet
    n_states: int


def count_arcs(wfa: WFA, corpus: Corpus, with_ends: bool) -> CountedArcs:
    """Walk every sequence through the automaton's states. No event is left uncounted."""
    alphabet, tokens = _named_symbols(corpus)
    targets, first = _targets(wfa, alphabet), int(wfa.initial.argmax())
    n_states = targets.shape[1]
    weights = np.ones(len(corpus)) if corpus.weights is None else corpus.weights
    batch = Batch(tokens, corpus.batch.offsets)
    counts, stops = count_uses(batch, weights, targets, first, with_ends)
    symbols, sources = np.nonzero(counts)
    last = np.flatnonzero(stops)
    uses = np.concatenate([counts[symbols, sources], [weights.sum()], stops[last]])
    all_sources = np.concatenate([sources, [n_states], last])
    arcs = Arcs(
        np.concatenate([symbols, np.full(1 + len(last), -1)]),
        all_sources,
        np.concatenate([targets[symbols, sources], [first], np.full(len(last), n_states + 1)]),
        uses / sum_by(all_sources, uses, n_states + 1)[all_sources],
    )
    return CountedArcs(arcs, uses / weights.sum(), alphabet, n_states)


def _named_symbols(corpus: Corpus) -> tuple[Alphabet, Array]:
    """Keep the names of the data's commonest symbols, known to the model or not, and recode."""
    counts = np.bincount(corpus.batch.tokens, minlength=len(corpus.alphabet))
    commonest = corpus.alphabet.decode(np.argsort(-counts, kind="stable")[:MOST_SYMBOLS])
    alphabet = Alphabet(dict.fromkeys([*commonest, OTHER]))
    codes = alphabet.encode(corpus.alphabet)
    codes[codes == len(alphabet)] = alphabet.code(OTHER)
    return alphabet, codes.take(corpus.batch.tokens)


def _targets(wfa: WFA, alphabet: Alphabet) -> Array:
    """Return where each symbol leads from each state.

    A symbol that is new in a state leads where it usually does. One that is new to the automaton
    has a state of its own, so that what follows it is not counted among another's shares.
    """
    n_states = wfa.n_states + len(alphabet)
    targets = np.repeat(np.arange(wfa.n_states, n_states)[:, None], n_states, axis=1)
    arcs = wfa.arcs()
    for row, symbol in enumerate(alphabet):
        code = wfa.alphabet.code(symbol)
        own = arcs.take((arcs.symbols == code) & (arcs.values > 0))
        if len(own.values):
            targets[row] = sum_by(own.targets, own.values, wfa.n_states).argmax()
            targets[row, own.sources] = own.targets
    return targets


@kernel
def count_uses(
    batch: Batch, weights: Array, targets: Array, first: int, with_ends: bool
) -> tuple[Array, Array]:
    """Follow `targets[symbol, state]`, and count each arc's uses and each state's ends."""
    counts, stops = np.zeros(targets.shape), np.zeros(targets.shape[1])
    for row in range(len(batch.offsets) - 1):
        state = first
        for token in batch.tokens[batch.offsets[row] : batch.offsets[row + 1]]:
            counts[token, state] += weights[row]
            state = targets[token, state]
        if with_ends:
            stops[state] += weights[row]
    return counts, stops
