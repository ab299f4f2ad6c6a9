"""Classification and regression, state merging and Hankel completion."""

import csv
import itertools

import numpy as np
from harness import DATA, isolated, peak_megabytes, timed
from scipy.stats import spearmanr
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import wfalearn as wl
from wfalearn.data.encoding import encode_sample
from wfalearn.tasks.sequences.merging.alergia import alergia


def load(name, part):
    with (DATA / "labelled" / f"{name}_{part}.csv").open(encoding="utf-8") as stream:
        X, y = zip(*list(csv.reader(stream))[1:], strict=True)
    return list(X), np.array(y, float if name == "peptides" else str)


def ngram_svm():
    features = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), lowercase=False)
    return make_pipeline(features, LinearSVC())


def on_positions(estimator):
    def positions(X):
        return [{f"{i}{x[i]}": 1 for i in range(-(len(x) // 2), (len(x) + 1) // 2)} for x in X]

    return make_pipeline(FunctionTransformer(positions), DictVectorizer(sparse=False), estimator)


def real_data():
    yield ["data", "measure", "peer", "its score", "its fit", "default", "fit", "quick", "fit"]
    peers = {
        "surnames": ("n-gram SVM", ngram_svm()),
        "splice": ("boosting on positions", on_positions(HistGradientBoostingClassifier())),
        "peptides": ("ridge on positions", on_positions(RidgeCV())),
    }
    for name, (peer_name, peer) in peers.items():
        is_value, (X, y) = name == "peptides", load(name, "dev")
        row = [name, "Spearman" if is_value else "accuracy", peer_name]
        ours = wl.SequenceRegressor if is_value else wl.SequenceClassifier
        ours().fit(X, y)  # compiles
        for model in (peer, ours(), ours(effort="quick")):
            _, seconds = timed(model.fit, *load(name, "train"))
            guesses = model.predict(X)
            score = spearmanr(guesses, y)[0] if is_value else np.mean(guesses == y)
            row += [f"{score:.3f}", f"{seconds:.1f} s"]
        yield row


def language(table, accepting, n, shortest, longest, rng):
    X, y = [], []
    for length in rng.integers(shortest, longest + 1, n):
        string, state = rng.integers(len(table[0]), size=length).tolist(), 0
        for symbol in string:
            state = table[state][symbol]
        X.append("".join(map(str, string)))
        y.append(bool(accepting[state]))
    return X, y


def random_dfa(n_states, n_symbols, rng):
    """Draw until every state can be reached."""
    while True:
        table, reached = rng.integers(n_states, size=(n_states, n_symbols)), np.array([0])
        for _ in range(n_states):
            reached = np.union1d(reached, table[reached])
        if len(reached) == n_states:
            return table, rng.permutation(n_states) % 2


def regular_languages():
    wl.SequenceClassifier().fit(["a", "ab", "b", "ba"] * 50, [0, 1, 1, 0] * 50)  # compiles
    yield ["languages", "peer", "wfalearn", "slowest fit"]
    rng = np.random.default_rng(11)
    kinds = {
        "parity": [([[1, 0], [0, 1]], [0, 1])],
        "count mod 3": [([[1, 0, 0], [2, 1, 1], [0, 2, 2]], [1, 0, 0])],
        "ten random 10-state DFAs, 2 symbols": [random_dfa(10, 2, rng) for _ in range(10)],
        "ten more, 4 symbols": [random_dfa(10, 4, rng) for _ in range(10)],
    }
    for name, machines in kinds.items():
        results = []
        for machine in machines:
            train, test = (
                language(*machine, 5000, 0, 15, rng),
                language(*machine, 2000, 30, 30, rng),
            )
            model, seconds = timed(wl.SequenceClassifier().fit, *train)
            results.append([ngram_svm().fit(*train).score(*test), model.score(*test), seconds])
        peer, ours, seconds = np.transpose(results)
        yield [name, f"{peer.mean():.3f}", f"{ours.min():.3f}", f"{seconds.max():.2f} s"]


def random_wfa(n_symbols, deviation, rng):
    transitions = rng.normal(0, deviation, (n_symbols, 4, 4))
    return wl.WFA(rng.normal(size=4), transitions, rng.normal(size=4))


def automaton_values():
    yield ["weights", "`gradient`, least", "slowest fit", "`completion`, least", "slowest fit"]
    rng = np.random.default_rng(12)
    strings = [x for n in range(9) for x in itertools.product(range(3), repeat=n)]
    by_length = np.array([3.0 ** -len(x) for x in strings]) / 9
    for deviation in (0.3, 0.5, 1):
        results = []
        for odds in (None, None, by_length, by_length):
            values = random_wfa(3, deviation, rng).weights(strings)
            seen = rng.choice(len(strings), 5000, odds is not None, odds)
            unseen = np.setdiff1d(np.arange(len(strings)), seen)
            for method in ("gradient", "completion"):
                fit = wl.SequenceRegressor(method).fit
                model, seconds = timed(fit, [strings[i] for i in seen], values[seen])
                results.append([model.score([strings[i] for i in unseen], values[unseen]), seconds])
        scores, seconds = np.reshape(results, (4, 2, 2)).T
        cells = ((f"{scores[i].min():.4f}", f"{seconds[i].max():.1f} s") for i in range(2))
        yield [f"normal, deviation {deviation}", *itertools.chain(*cells)]


def against_aalpy():
    from aalpy.learning_algs import run_Alergia, run_EDSM

    yield ["sample", "AALpy", "states", "wfalearn", "states", "speed-up"]

    def row(name, peer, ours, n_states):
        (machine, theirs), (model, seconds) = (timed(f, repeats=3) for f in (peer, ours))
        speed_up = f"**{theirs / seconds:.0f}x**"
        return [
            name,
            f"{theirs:.2f} s",
            machine.size,
            f"{seconds:.3f} s",
            n_states(model),
            speed_up,
        ]

    rng = np.random.default_rng(13)
    for n_states in (10, 25):
        X, y = language(*random_dfa(n_states, 2, rng), 5000, 0, 18, rng)
        pairs = list(zip(map(tuple, X), y, strict=True))
        yield row(
            f"EDSM, 5,000 strings of a {n_states}-state DFA",
            lambda pairs=pairs: run_EDSM(pairs, "dfa", print_info=False),
            lambda X=X, y=y: wl.SequenceClassifier("merging").fit(X, y),
            lambda model: model.automaton_.n_states,
        )
    moves = rng.dirichlet(np.full(10, 0.3), 10)
    chain = wl.WFA.from_hmm(np.eye(10)[0], moves, np.eye(10))
    walks = chain.sample(20_000, 20)
    yield row(
        "ALERGIA, 20,000 walks of 20 steps",
        lambda: run_Alergia(walks, "mc", eps=0.05),
        lambda: wl.MergingModel(0.05, ends=False).fit(walks),
        lambda model: model.n_states_,
    )
    yield row(
        "the same, without held-out scores or smoothing",
        lambda: run_Alergia(walks, "mc", eps=0.05),
        lambda: alergia(encode_sample(walks, None, False)[1], [0.05], 500)[0],
        lambda merged: merged.n_states,
    )


def against_cvxpy():
    import cvxpy as cp

    yield ["penalty", "CVXPY", "objective", "wfalearn", "objective", "speed-up"]
    rng = np.random.default_rng(14)
    strings = [x for n in range(9) for x in itertools.product(range(3), repeat=n)]
    X = [strings[i] for i in rng.permutation(len(strings))[:5000]]
    values = random_wfa(3, 0.5, rng).weights(X)
    y = rng.normal(values / values.std(), 0.05)
    for penalty in (2e-3, 2e-4):

        def complete(penalty=penalty):
            return wl.complete_hankel(X, y, penalty=penalty, basis_size=100, tolerance=1e-3)

        (prefixes, suffixes, block, *_), seconds = timed(complete, repeats=3)
        numbers = {}
        cells = [numbers.setdefault(u + v, len(numbers)) for u in prefixes for v in suffixes]
        inside = [i for i, x in enumerate(X) if x in numbers]
        h = cp.Variable(len(numbers))
        cost = cp.sum_squares(h[[numbers[X[i]] for i in inside]] - y[inside]) / len(inside)
        cost += penalty * cp.normNuc(cp.reshape(h[cells], block.shape, "C"))
        _, theirs = timed(cp.Problem(cp.Minimize(cost)).solve)
        their_cost, ours = cost.value, np.empty(len(numbers))
        ours[cells] = block.ravel()
        h.value = ours
        times = f"{theirs:.1f} s", f"{seconds:.3f} s", f"**{theirs / seconds:.0f}x**"
        yield [penalty, times[0], f"{their_cost:.5f}", times[1], f"{cost.value:.5f}", times[2]]


def time_large_block():
    rng = np.random.default_rng(15)
    X = [rng.integers(2, size=n).tolist() for n in rng.integers(21, size=110_000)]
    turns = np.linalg.qr(rng.normal(size=(2, 4, 4)))[0]
    y = wl.WFA(rng.normal(size=4), turns, rng.normal(size=4)).weights(X)
    model = wl.SequenceRegressor("completion", basis_size=2047)
    _, seconds = timed(model.fit, X[:100_000], y[:100_000])
    seen = set(map(tuple, X[:100_000]))
    unseen = [i for i in range(100_000, len(X)) if tuple(X[i]) not in seen]
    return seconds, model.score([X[i] for i in unseen], y[unseen]), peak_megabytes()


def large_block():
    seconds, score, peak = isolated("labelled", "time_large_block")
    yield ["block", "strings", "fit", "R² on unseen strings", "process peak"]
    yield ["2,047 × 2,047", "100,000", f"{seconds:.0f} s", f"{score:.4f}", f"{peak:,.0f} MB"]
