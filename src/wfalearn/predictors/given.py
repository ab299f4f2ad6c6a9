"""Reading a given automaton as a distribution, to predict or sample with."""

import numpy as np

from wfalearn.automata.core import Automaton
from wfalearn.automata.recursions import after_each_symbol
from wfalearn.automata.sums import Series
from wfalearn.predictors.filtering import Filter
from wfalearn.runtime.errors import require

MIXING_STEPS = 50  # of the power method, towards the stationary state


def filter_of(wfa: Automaton, ends: bool, floor: float) -> Filter:
    """Return the predictor for a distribution over strings or, without `ends`, over prefixes."""
    if ends:
        series = Series(wfa)
        wfa, ahead, average = series.wfa, series.after, series.before
    else:
        ahead, average = wfa.final, wfa.initial
        for _ in range(MIXING_STEPS):
            average = average + after_each_symbol(wfa.operators, average).sum(axis=0)
            average = average / (np.abs(average).sum() or 1)
    total = wfa.initial @ ahead
    require(total > 0, f"The weights sum to {total:g}, so they are not a distribution.")
    # The outcomes are the symbols, UNKNOWN, and END if strings end.
    others = [np.zeros_like(ahead), wfa.final] if ends else [np.zeros_like(ahead)]
    readout = np.vstack([wfa.operators.times(ahead), *others])
    average = average / (average @ ahead or 1)
    restarts = np.vstack([after_each_symbol(wfa.operators, average), *[average] * len(others)])
    frequencies = np.maximum(readout @ average, 1e-3 / len(readout))
    return Filter(
        initial=wfa.initial / total,
        operators=wfa.operators,
        readout=readout,
        restarts=restarts + 1e-9 * average,
        frequencies=frequencies / frequencies.sum(),
        floor=floor,
        doubt=floor,
        signed=wfa.is_signed,
    )
