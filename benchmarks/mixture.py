"""The default learner: SPiCe, known machines, long sequences, and a live cursor."""

import gzip
from statistics import geometric_mean

import numpy as np
from harness import DATA, PROBLEMS, spice_file, timed
from spectral import bits, public_ndcg

import wfalearn as wl

# Hammerschmidt et al., PMLR 57, table 2: on the private prefixes.
BEST_TEAM = {
    1: 0.918,
    2: 0.920,
    3: 0.886,
    4: 0.608,
    6: 0.860,
    8: 0.657,
    9: 0.963,
    11: 0.544,
    13: 0.588,
}
LANGUAGES = 8, 11, 13
MACHINES = [
    (wl.random_dpfa, 15, 5), (wl.random_dpfa, 50, 15), (wl.random_pfa, 10, 8),
    (wl.random_pfa, 30, 15), (wl.random_pfa, 60, 10), (wl.random_hmm, 15, 12),
    (wl.random_hmm, 40, 8),
]  # fmt: skip


def compile_everything():
    data = np.random.default_rng(0).integers(0, 200, (400, 20))
    for model in (wl.SequenceModel("quick"), wl.RecurrentModel("quick")):
        model.fit(data).predict(data[:9])


def cursor_microseconds(model, corpus):
    cursor, symbols = model.start(), [s for x in corpus[:200] for s in [*x, wl.END]]
    return timed(lambda: [cursor.step(s) for s in symbols], repeats=2)[1] / len(symbols) * 1e6


def spice():
    compile_everything()
    yield [
        "problem", "best team (private)", "normal (public)", "fit", "cursor step",
        "quick (public)", "fit",
    ]  # fmt: skip
    sums = np.zeros(2)
    for problem in PROBLEMS:
        corpus = wl.read_sequences(spice_file(problem))
        normal, quick = (timed(wl.SequenceModel(e).fit, corpus) for e in ("normal", "quick"))
        scores = [public_ndcg(model, problem) for model, _ in (normal, quick)]
        sums += scores
        yield [
            problem, f"{BEST_TEAM[problem]:.3f}", f"{scores[0]:.3f}", f"{normal[1]:.0f} s",
            f"{cursor_microseconds(normal[0], corpus):.0f} µs", f"{scores[1]:.3f}",
            f"{quick[1]:.1f} s",
        ]  # fmt: skip
    yield [
        "sum",
        f"{sum(BEST_TEAM.values()):.3f}",
        f"**{sums[0]:.3f}**",
        "",
        "",
        f"{sums[1]:.3f}",
        "",
    ]


def thorough():
    compile_everything()
    yield ["problem", "NDCG@5 (public)", "fit"]
    for problem in sorted({*PROBLEMS} - {*LANGUAGES}):
        model, seconds = timed(
            wl.SequenceModel("thorough").fit, wl.read_sequences(spice_file(problem))
        )
        yield [problem, f"{public_ndcg(model, problem):.3f}", f"{seconds:.0f} s"]


def language():
    """The split is that on which recurrent networks in PyTorch were tried."""
    compile_everything()
    yield ["data", "bits a symbol", "NDCG@5 (public)", "fit"]
    for problem in LANGUAGES:
        corpus = wl.read_sequences(spice_file(problem))
        place = np.arange(len(corpus)) % 20
        model, seconds = timed(wl.SequenceModel("thorough").fit, corpus[place >= 2])
        figures = bits(model, corpus[place == 0]), public_ndcg(model, problem)
        yield [f"SPiCe {problem}", *(f"{x:.3f}" for x in figures), f"{seconds:.0f} s"]
    text = (DATA / "long" / "moby-dick.txt").read_text("utf-8-sig")
    cut = len(text) * 9 // 10
    model, seconds = timed(wl.SequenceModel("thorough", ends=False).fit, [text[:cut]])
    yield ["Moby-Dick", f"{bits(model, [text[cut:]]):.3f}", "", f"{seconds:.0f} s"]


def fixed_lengths():
    compile_everything()
    truth = wl.as_model(wl.random_hmm(12, 20, mean_length=None, random_state=7))
    test = truth.sample(4000, max_length=50, random_state=1)
    yield ["symbols", "excess bits: quick", "normal"]
    for size in (10**5, 10**6):
        train = truth.sample(size // 50, max_length=50, random_state=0)
        models = (wl.SequenceModel(effort).fit(train) for effort in ("quick", "normal"))
        nats = (np.mean(truth.score_samples(test) - each.score_samples(test)) for each in models)
        yield [f"{size:,}", *(f"{x / 50 / np.log(2):.4f}" for x in nats)]


def known_truth():
    compile_everything()
    yield ["machine", "states", "symbols", "`SequenceModel`", "its best member"]
    ratios = []
    for seed, (generate, n_states, n_symbols) in enumerate(MACHINES, 100):
        machine = generate(n_states, n_symbols, random_state=seed)
        train, test = machine.sample(20_000), wl.Corpus(machine.sample(50_000, random_state=1))
        n_weights = (
            6 * n_states if generate is wl.random_hmm else np.count_nonzero(machine.transitions)
        )
        limit = (n_weights + np.count_nonzero(machine.final)) / 2 / len(train)
        model, truth = wl.SequenceModel().fit(train), machine.log_weights(test).logs
        excess = [(truth - m.score_samples(test)).mean() / limit for m in (model, *model.members_)]
        ratios.append([excess[0], min(excess[1:])])
        name = generate.__name__.removeprefix("random_").upper()
        yield [name, n_states, n_symbols, *(f"{ratio:.1f}x" for ratio in ratios[-1])]
    mixed, best = map(geometric_mean, np.transpose(ratios))
    yield ["geometric mean", "", "", f"**{mixed:.1f}x**", f"{best:.1f}x"]


def long_sequences():
    compile_everything()
    lines = (
        gzip.decompress((DATA / "long" / "lambda_virus.fa.gz").read_bytes()).decode().split("\n")
    )
    texts = {
        "Moby-Dick": (DATA / "long" / "moby-dick.txt").read_text("utf-8-sig"),
        "phage lambda": "".join(lines[1:]),
    }
    kinds = wl.SequenceModel, wl.NGramModel, wl.EMModel, wl.SpectralModel
    yield ["sequence", "symbols", *(f"`{kind.__name__}`" for kind in kinds)]
    for name, text in texts.items():
        cut = len(text) * 9 // 10
        fits = [timed(kind(ends=False).fit, [text[:cut]]) for kind in kinds]
        cells = (f"{bits(model, [text[cut:]]):.3f} ({seconds:.1f} s)" for model, seconds in fits)
        yield [name, f"{len(text):,}", *cells]
