"""The ARPA format of back-off n-gram models."""

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.formats.automata.names import words_for
from wfalearn.predictors.backoff import BackoffAutomaton

UNKNOWN, START, END = "<unk>", "<s>", "</s>"
NEVER = -99


def format_arpa(automaton: BackoffAutomaton, alphabet: Alphabet) -> str:
    """Each arc is an n-gram, and has a back-off weight if it is a state too."""
    words = [*words_for(alphabet, (UNKNOWN, START, END)), UNKNOWN, END]
    logs = np.log10(automaton.probabilities).tolist()
    backoffs = np.log10(automaton.backoff_weights).tolist()
    offsets, depths = automaton.offsets.tolist(), automaton.depths.tolist()
    symbols, targets = automaton.symbols.tolist(), automaton.targets.tolist()
    orders: list[list[str]] = [[] for _ in range(max(max(depths), 1) + 1)]
    start_backoff = backoffs[automaton.initial] if automaton.initial else 0
    orders[0].append(f"{NEVER}\t{START}\t{start_backoff:.8g}\n")
    if automaton.n_outcomes < len(words):
        orders[0].append(f"{NEVER}\t{END}\n")
    contexts = {automaton.initial: START + " ", 0: ""}
    for state, depth in enumerate(depths):  # shorter contexts come first
        for arc in range(offsets[state], offsets[state + 1] if state in contexts else 0):
            gram, target, backoff = contexts[state] + words[symbols[arc]], targets[arc], ""
            if depths[target] > depth:
                contexts[target], backoff = gram + " ", f"\t{backoffs[target]:.8g}"
            orders[depth].append(f"{logs[arc]:.8g}\t{gram}{backoff}\n")
    header = "".join(f"ngram {n}={len(lines)}\n" for n, lines in enumerate(orders, 1))
    body = "".join(f"\n\\{n}-grams:\n{''.join(lines)}" for n, lines in enumerate(orders, 1))
    return f"\\data\\\n{header}{body}\n\\end\\\n"
