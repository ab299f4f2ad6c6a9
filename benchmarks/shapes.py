"""Every estimator on data of shapes that nothing was tuned to, at three sizes."""

import numpy as np
from harness import timed

import wfalearn as wl

SIZES = 100, 30_000, 300_000
# The number of symbols, the length of a sequence, and how many distinct sequences there may be.
SHAPES = {
    "two symbols": (2, 20, None),
    "50,000 symbols": (50_000, 20, None),
    "one sequence": (10, None, None),
    "length 2": (10, 2, None),
    "50 distinct": (10, 20, 50),
}


def sequences(n_tokens, n_symbols, length, n_distinct):
    rng, length = np.random.default_rng(0), length or n_tokens
    rows = (rng.zipf(1.1, (n_tokens // length, length)) % n_symbols).tolist()
    return [rows[i % (n_distinct or len(rows))] for i in range(len(rows))]


def modelled(model):
    return lambda X: model.fit(X).score_samples(X)


def labelled(model):
    def run(X):
        X = X if len(X) > 1 else [X[0][::2], X[0][1::2], []]
        labels = [0, 1] + [(sum(x[:2]) + i % 7 // 6) % 2 for i, x in enumerate(X[2:])]
        return model.fit(X, labels).predict(X)

    return run


def tagged(model):
    return lambda X: model.fit(X, [[s % 5 for s in x] for x in X]).predict(X)


def controlled(X):
    actions = [[s % 3 for s in x[::-1]] for x in X]
    return wl.PSR().fit(actions, X, actions).score_samples(actions, X)


def as_trees(X):
    return [wl.Tree("S", [wl.Tree(s % 3, [s]) for s in x]) for x in X]


def parsed(X):
    return wl.Parser().fit(as_trees(X)).predict([x[:20] for x in X[:20]])


JOBS = {
    "`SequenceModel`, quick": modelled(wl.SequenceModel("quick")),
    "`SpectralModel`": modelled(wl.SpectralModel()),
    "`EMModel(16)`": modelled(wl.EMModel(16)),
    "`WindowModel`, quick": modelled(wl.WindowModel("quick")),
    "`NGramModel`": modelled(wl.NGramModel()),
    "`MergingModel`": modelled(wl.MergingModel()),
    "`SequenceClassifier`": labelled(wl.SequenceClassifier()),
    "`SequenceRegressor`": labelled(wl.SequenceRegressor()),
    "`Tagger`": tagged(wl.Tagger()),
    "`Transducer`, quick": tagged(wl.Transducer("quick")),
    "`PSR`": controlled,
    "`TreeModel`": lambda X: modelled(wl.TreeModel())(as_trees(X)),
    "`Parser`, predicting 20 sentences": parsed,
}


def cell(job, inputs, repeats=1):
    def seconds(X):
        try:
            return f"{timed(job, X, repeats=repeats)[1]:.2f}"
        except wl.LimitError:
            return "refused"

    return "; ".join(map(seconds, inputs))


def every_estimator():
    yield ["", *SHAPES]
    inputs = [[sequences(n, *shape) for n in SIZES] for shape in SHAPES.values()]
    for name, job in JOBS.items():
        job(sequences(4000, 500, 5, None))  # compiles
        yield [name, *(cell(job, each) for each in inputs)]
