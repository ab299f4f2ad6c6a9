"""A use of each kind of saved object, which gives numbers that depend on all of it."""

from zlib import crc32

import wfalearn as wl

WORDS = ["abba", "b?", ""]
TICKETS = [["open", "urgent", "fix", "close"], ["open", "new"], []]
TREE = ("S", ("A", "a"), ("S", ("A", "b"), ("B", "b")))
STEPS = [["go", "stay"]], [[0, 1]]
SEQUENCE_MODELS = (
    wl.EMModel, wl.MergingModel, wl.NGramModel, wl.SequenceModel, wl.SpectralModel, wl.WindowModel
)  # fmt: skip

USES = {
    **dict.fromkeys(SEQUENCE_MODELS, lambda m: m.score_samples(TICKETS)),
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
    wl.WFA: lambda machine: machine.weights(TICKETS[::2]),
}
