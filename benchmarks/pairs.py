"""Tagging beside python-crfsuite; pronunciation; spelling beside the nearest word."""

import tempfile
from pathlib import Path

import numpy as np
from harness import DATA, timed

import wfalearn as wl


def crf_features(words):
    rows = []
    for i, word in enumerate(words):
        lower = word.lower()
        shape = word.istitle(), word.isupper(), word.isdigit(), "-" in word
        row = ["bias", f"w={lower}", f"shape={shape}"]
        row += [f"p{n}={lower[:n]}" for n in (1, 2, 3)] + [f"s{n}={lower[-n:]}" for n in (1, 2, 3)]
        for n in (-2, -1, 1, 2):
            row.append(f"{n}={words[i + n].lower() if 0 <= i + n < len(words) else '<edge>'}")
        rows.append(row)
    return rows


class CRFSuite:
    def fit(self, X, Y):
        import pycrfsuite

        trainer = pycrfsuite.Trainer(verbose=False)
        trainer.set_params({"c1": 0.1, "c2": 0.01, "max_iterations": 100})
        for words, tags in zip(X, Y, strict=True):
            trainer.append(crf_features(words), tags)
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(path := str(Path(folder) / "model"))
            self.tagger = pycrfsuite.Tagger()
            self.tagger.open(path)
        return self

    def predict(self, X):
        return [self.tagger.tag(crf_features(words)) for words in X]


def tagging_splits():
    train, dev, ewt = (
        wl.read_tagged(DATA / "tagging" / f"en_{name}.conllu")[:2]
        for name in ("atis-ud-train", "atis-ud-dev", "ewt-ud-dev")
    )
    fifths = np.array_split(np.arange(len(ewt[0])), 5)

    def part(rows):
        return [[side[i] for i in rows] for side in ewt]

    folds = [(part(np.setdiff1d(np.concatenate(fifths), rows)), part(rows)) for rows in fifths]
    return {"Atis": [(train, dev)], "EWT, five-fold": folds}


def tagging():
    yield ["data", "python-crfsuite", "fit", "default", "fit", "spectral", "fit"]
    wl.Tagger().fit([["a"]], [["b"]]), wl.Tagger("spectral").fit([["a"]], [["b"]])
    for name, splits in tagging_splits().items():
        row = [name]
        for model in (CRFSuite(), wl.Tagger(), wl.Tagger("spectral")):
            hits, times = [], []
            for train, (X, Y) in splits:
                times.append(timed(model.fit, *train)[1])
                hits.append(np.concatenate(model.predict(X)) == np.concatenate(Y))
            row += [f"{np.concatenate(hits).mean():.4f}", f"{np.mean(times):.1f} s"]
        yield row


def pronunciation():
    yield ["language", "SIGMORPHON's neural ensemble", "wfalearn", "fit", "words a second"]
    published, errors = {"bul": 8.3, "dut": 10.8, "fre": 7.4, "hun": 1.5}, []
    for name, theirs in published.items():
        train, dev = (wl.read_pairs(DATA / "pairs" / f"{name}_{p}.tsv") for p in ("train", "dev"))
        model, seconds = timed(wl.Transducer().fit, *train)
        score, reading = timed(model.score, *dev, repeats=2)
        errors.append(100 - 100 * score)
        speed = f"{len(dev.inputs) / reading:,.0f}"
        yield [name, f"{theirs}%", f"{errors[-1]:.1f}%", f"{seconds:.0f} s", speed]
    yield ["mean", f"{np.mean(list(published.values())):.1f}%", f"{np.mean(errors):.1f}%", "", ""]


def spelling():
    from rapidfuzz import distance, process

    train, dev = (wl.read_pairs(DATA / "pairs" / f"spelling_{p}.csv") for p in ("train", "dev"))
    lexicon = (DATA / "pairs" / "spelling_words.txt").read_text("utf-8").split()
    typed, meant = (["".join(word) for word in side] for side in dev)
    model, fitting = timed(wl.Transducer().fit, *train)

    def nearest():
        distances = process.cdist(typed, lexicon, scorer=distance.OSA.distance, workers=-1)
        return [lexicon[i] for i in distances.argmin(axis=1)]

    yield ["method", "top-1", "words a second", "fit"]
    for name, correct, fit in [
        ("nearest word (RapidFuzz, with swaps)", nearest, ""),
        ("wfalearn", lambda: list(map("".join, model.predict(typed, lexicon))), f"{fitting:.0f} s"),
    ]:
        guesses, seconds = timed(correct)
        yield [
            name,
            f"{np.mean(np.array(guesses) == meant):.3f}",
            f"{len(typed) / seconds:,.0f}",
            fit,
        ]
