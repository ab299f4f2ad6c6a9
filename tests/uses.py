"""A little data for each estimator, and a use of each saved kind that depends on all of it."""

from zlib import crc32

import numpy as np

import wfalearn as wl
from wfalearn.tasks.sequences.given import GivenModel

WORDS = ["abba", "b?", ""]
TICKETS = [["open", "urgent", "fix", "close"], ["open", "new"], []]
TREE = ("S", ("A", "a"), ("S", ("A", "b"), ("B", "b")))
STEPS = [["go", "stay"]], [[0, 1]]
SEQUENCE_MODELS = (
    wl.EMModel, wl.MergingModel, wl.NGramModel, wl.SequenceModel, wl.SpectralModel, wl.WindowModel,
    wl.RecurrentModel,
)  # fmt: skip

_NAMES = ["ab", "abb", "ba", "bba", "aab", "bab", "abab", "baa"] * 5
_TREES = [TREE, ("S", ("A", "a"), ("B", "b")), ("S", ("B", "b"), ("C", TREE), TREE)] * 10
_ACTIONS = [["go" if letter == "a" else "stay" for letter in name * 3] for name in _NAMES]
_SEEN = [[int(action == "go") for action in episode] for episode in _ACTIONS]

# For each estimator: its parameters, and the arguments of its fit.
EXAMPLES = {
    **dict.fromkeys(SEQUENCE_MODELS, ({}, [wl.example_tickets(60)])),
    wl.SequenceModel: ({"effort": "quick"}, [wl.example_tickets(60)]),
    wl.RecurrentModel: ({"effort": "quick"}, [wl.example_tickets(60)]),
    wl.WindowModel: ({"effort": "quick"}, [wl.example_tickets(60)]),
    wl.SequenceClassifier: ({"effort": "quick"}, [_NAMES, [name[0] for name in _NAMES]]),
    wl.SequenceRegressor: ({"effort": "quick"}, [_NAMES, [name.count("b") for name in _NAMES]]),
    wl.Tagger: ({}, [_NAMES, [name.upper() for name in _NAMES]]),
    wl.Transducer: ({"effort": "quick"}, [_NAMES, [name.upper() for name in _NAMES]]),
    wl.PSR: ({"n_states": 2}, [_ACTIONS, _SEEN, _SEEN]),
    wl.TreeModel: ({}, [_TREES]),
    wl.Parser: ({"n_states": 2}, [_TREES]),
}


def echoes(n, seed=0):
    """Sequences of one length, in which the second half repeats the first."""
    halves = np.random.default_rng(seed).integers(0, 300, (n, 8))
    return np.hstack([halves, halves]).tolist()


def _use_sequence_model(model):
    model.top_k(TICKETS)
    wl.anomalies(model, TICKETS)
    return model.score_samples(TICKETS)


USES = {
    **dict.fromkeys([*SEQUENCE_MODELS, GivenModel], _use_sequence_model),
    wl.SequenceClassifier: lambda m: m.predict_proba(WORDS),
    wl.SequenceRegressor: lambda m: m.predict(WORDS),
    wl.Tagger: lambda m: m.predict_proba([["a", "new", "b"]])[0],
    wl.Transducer: lambda m: [
        guesses[0][1] for lexicon in (None, ["AB", "ABB"]) for guesses in m.top_k(WORDS, 2, lexicon)
    ],
    wl.PSR: lambda m: [*m.score_samples(*STEPS), *m.forecast(["go"]).rewards[0]],
    wl.Policy: lambda policy: policy.values(*STEPS),
    wl.TreeModel: lambda m: m.score_samples([TREE]),
    wl.Parser: lambda m: crc32(str(m.predict(["abbab"])).encode()) % 1000,
    wl.IOWFA: lambda machine: machine("aa", "x"),
    wl.WTA: lambda machine: machine.string_weight("abb"),
    wl.LearnedWTA: lambda machine: machine(("S", "a", "b")),
    wl.System: lambda system: system.filter(*STEPS),
    **dict.fromkeys([wl.WFA, wl.LearnedWFA], lambda machine: machine.weights(TICKETS[::2])),
}
