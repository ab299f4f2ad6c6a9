"""A stand-in for the history of a model that was saved without one."""

import numpy as np

from wfalearn.data.corpus import number_symbols, recode
from wfalearn.tasks.sequences import history
from wfalearn.tasks.sequences.model import FittedSequences

LONGEST_REPLAYED = 2000


def replayed_history(model: FittedSequences) -> history.History:
    """Draw as many symbols from a model as it learned from."""
    alphabet, wanted = model.encoding.alphabet, min(model.n_seen, history.MOST_TOKENS)
    longest = None if model.ends else int(min(model.n_seen, LONGEST_REPLAYED))
    length = np.mean([len(x) + model.ends for x in model.sample(200, (), longest or 10**5, 1)])
    drawn = model.sample(int(np.ceil(wanted / length)), (), longest or 10**6, 2)
    batch = recode(*number_symbols(drawn), alphabet)
    return history.History(alphabet, batch, np.ones(batch.size), float(wanted / model.n_seen))
