"""What can be asked of a fitted model or an automaton, at three sizes."""

import tempfile
from pathlib import Path

from shapes import SHAPES, SIZES, as_trees, cell, sequences

import wfalearn as wl


def reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        wl.save(model, path := Path(folder) / "model.wfa")
        return wl.load(path)


def calls(train):
    """Yield a name, and a function of some sequences. The models learn from `train`."""
    model = wl.SequenceModel("quick").fit(train)
    for name in ("score_samples", "surprise", "top_k"):
        yield f"`SequenceModel.{name}`", getattr(model, name)
    yield "`SequenceModel.sample`", lambda X: model.sample(len(X), max_length=len(X[0]))
    yield "`evaluate`", lambda X: wl.evaluate(model, X)
    yield "`anomalies`", lambda X: wl.anomalies(model, X)
    yield "`SpectralModel.transform`", wl.SpectralModel(20).fit(train).transform
    yield "`NGramModel.partial_fit`", lambda X: wl.NGramModel().partial_fit(train).partial_fit(X)
    yield "an n-gram's `save` and `load`", lambda X: reloaded(wl.NGramModel(3).fit(X))
    classifier = wl.SequenceClassifier().fit(train, [x[0] % 2 for x in train])
    yield "`SequenceClassifier.predict`", classifier.predict
    yield "`SequenceClassifier.explain`", classifier.explain
    tags = [[s % 5 for s in x] for x in train]
    yield "`Tagger.predict`", wl.Tagger().fit(train, tags).predict
    yield "`Transducer.predict`", wl.Transducer("quick").fit(train, tags).predict
    trees = wl.TreeModel().fit(as_trees(train))
    yield "`TreeModel.score_samples`", lambda X: trees.score_samples(as_trees(X))


def every_method():
    yield ["", *SHAPES]
    columns = {}
    for n_symbols, *rest in SHAPES.values():
        inputs = [sequences(n, n_symbols, *rest) for n in SIZES]
        for name, call in calls(sequences(10_000, n_symbols, 20, None)):
            call(inputs[0])
            columns.setdefault(name, []).append(cell(call, inputs))
    yield from ([name, *cells] for name, cells in columns.items())
