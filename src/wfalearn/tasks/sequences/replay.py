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
    pilot = model.sample(200, prefix=(), max_length=longest or 10**5, random_state=1)
    n = int(np.ceil(wanted / np.mean([len(sequence) + model.ends for sequence in pilot])))
    drawn = model.sample(n, prefix=(), max_length=longest or 10**6, random_state=2)
    batch = recode(*number_symbols(drawn), alphabet)
    return history.History(alphabet, batch, np.ones(batch.size), float(wanted / model.n_seen))
