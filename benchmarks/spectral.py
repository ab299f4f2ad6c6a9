"""The spectral learner: its speed beside scikit-splearn, and the quality of its defaults."""

import copy
from statistics import geometric_mean

import numpy as np
from harness import PROBLEMS, isolated, peak_megabytes, spice_file, timed

import wfalearn as wl
from wfalearn.data.encoding import encode_sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.tasks.sequences.ngram.learner import kneser_ney

BLOCKS = ((1, 3), (2, 3), (2, 4), (9, 4), (11, 2))


def public_ndcg(model, problem):
    prefixes = wl.read_sequences(spice_file(problem, "prefix.public"))
    return wl.spice_score(model, prefixes, wl.read_targets(spice_file(problem, "target.public")))


def train_and_test(corpus):
    order = np.random.default_rng(1).permutation(len(corpus))
    return corpus[order[len(order) // 10 :]], corpus[order[: len(order) // 10]]


def bits(model, sequences):
    return -model.score(sequences) / np.log(2)


def fit_block(problem, length):
    lines = spice_file(problem).read_text().splitlines()[1:]
    data = [list(map(int, line.split()[1:])) for line in lines]
    model = wl.SpectralModel(20, basis="all", basis_length=length, scale=False)
    model.fit(data[:50])
    before = peak_megabytes()
    seconds = timed(model.fit, data)[1]
    return seconds, peak_megabytes(), peak_megabytes() - before


def against_splearn():
    yield [
        "problem / length", "scikit-splearn", "wfalearn", "speed-up",
        "process peak, theirs / ours", "added by `fit`, theirs / ours",
    ]  # fmt: skip
    ratios = []
    for block in BLOCKS:
        theirs = isolated("peer_splearn", "fit", *block)
        ours = isolated("spectral", "fit_block", *block)
        ratios.append(np.divide(theirs, ours))
        memory = [f"{a:,.0f} / {b:,.0f} MB" for a, b in zip(theirs[1:], ours[1:], strict=True)]
        times = f"{theirs[0]:.1f} s", f"{ours[0]:.2f} s", f"{ratios[-1][0]:.0f}x"
        yield [" / ".join(map(str, block)), *times, *memory]
    speed, peak, added = map(geometric_mean, np.transpose(ratios))
    yield ["geometric mean", "", "", f"**{speed:.0f}x**", f"{peak:.1f}x", f"{added:.1f}x"]


def with_predictor(model, predictor):
    changed = copy.copy(model)
    changed.predictor_ = predictor
    return changed


def default_quality():
    yield [
        "problem", "states", "fit", "NDCG@5", "automaton alone",
        "bits", "automaton alone", "Kneser-Ney trigram",
    ]  # fmt: skip
    wl.SpectralModel().fit(wl.example_tickets())
    sums = np.zeros(2)
    for problem in PROBLEMS:
        corpus = wl.read_sequences(spice_file(problem))
        model, seconds = timed(wl.SpectralModel().fit, corpus)
        alone = with_predictor(model, model.predictor_.members[0])
        scores = [public_ndcg(each, problem) for each in (model, alone)]
        sums += scores
        train, test = train_and_test(corpus)
        part = wl.SpectralModel(alphabet=corpus.alphabet).fit(train)
        trigram = kneser_ney(
            SubstringTrie(encode_sample(train, corpus.alphabet, True)[1]), 3
        ).predictor
        predictors = part.predictor_, part.predictor_.members[0], trigram
        losses = [bits(with_predictor(part, each), test) for each in predictors]
        yield [problem, model.n_states_, f"{seconds:.1f} s", *(f"{x:.3f}" for x in scores + losses)]
    yield ["sum", "", "", f"**{sums[0]:.3f}**", f"{sums[1]:.3f}", "", "", ""]


def fit_rank(rank):
    model, seconds = timed(wl.SpectralModel(rank).fit, wl.read_sequences(spice_file(11)))
    return model.n_states_, seconds, public_ndcg(model, 11), peak_megabytes()


def high_rank():
    yield ["states", "fit", "NDCG@5", "process peak"]
    for rank in (500, 1000):
        states, seconds, score, peak = isolated("spectral", "fit_rank", rank)
        yield [states, f"{seconds:.1f} s", f"{score:.3f}", f"{peak:,.0f} MB"]
