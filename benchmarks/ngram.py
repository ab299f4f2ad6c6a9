"""The 5-gram beside KenLM, whose wheel must be installed. Fitting needs lmplz on the PATH too."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import spice_file, timed
from spectral import bits, train_and_test

import wfalearn as wl

PROBLEMS = 1, 8, 11, 13


def as_words(problem):
    parts = train_and_test(wl.read_sequences(spice_file(problem)))
    return [[list(map(str, x)) for x in part] for part in parts]


def compare(problem, folder):
    import kenlm

    train, test = as_words(problem)
    lines = [" ".join(x) for x in train]
    (folder / "train").write_text("\n".join(lines) + "\n")
    command = [
        "lmplz",
        "-o5",
        "-S",
        "200M",
        "--discount_fallback",
        "--text",
        "train",
        "--arpa",
        "arpa",
    ]
    build = timed(
        lambda: subprocess.run(command, cwd=folder, capture_output=True, check=True), repeats=3
    )[1]
    peer = kenlm.Model(str(folder / "arpa"))
    peer_bits = (
        -sum(peer.score(" ".join(x)) for x in test) * np.log2(10) / sum(len(x) + 1 for x in test)
    )
    model, fit = timed(lambda: wl.NGramModel(5).fit(wl.read_sequences(folder / "train")), repeats=3)
    closed = wl.NGramModel(5, discounts="closed-form").fit(train)
    losses = peer_bits, bits(closed, test), bits(model, test)
    return [
        problem, f"{build:.2f} / {fit:.2f} s",
        *(f"{2**loss:.3f}" for loss in losses),
    ]  # fmt: skip


def against_kenlm():
    yield [
        "problem", "fit, KenLM / ours", "perplexity: KenLM",
        "ours, closed-form", "ours, fitted",
    ]  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        yield from (compare(problem, Path(folder)) for problem in PROBLEMS)


def least_times(functions, repeats=9):
    """Return each one's least clock time and CPU time. They take turns, to share any noise."""
    times = np.empty((repeats, len(functions), 2))
    for turn in times:
        for row, function in zip(turn, functions, strict=True):
            began = time.process_time()
            row[:] = timed(function)[1], time.process_time() - began
    return times.min(axis=0)


def compare_scoring(problem, folder):
    import kenlm

    train, _ = as_words(problem)
    lines = [" ".join(x) for x in train]
    model = wl.NGramModel(5, discounts="closed-form").fit(train)
    wl.write_automaton(model, folder / "model.arpa")
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    peer = kenlm.Model(str(folder / "model.arpa"), config)
    scorers = [lambda: [peer.score(line) for line in lines], lambda: model.score_samples(train)]
    # KenLM sums base-10 logarithms, in single precision.
    np.testing.assert_allclose(np.log(10) * np.array(scorers[0]()), scorers[1](), rtol=1e-4)
    theirs, ours = 1000 * least_times(scorers)
    return [
        problem, f"{sum(map(len, train)):,}", f"{theirs[0]:.0f} / {ours[0]:.0f} ms",
        *(f"{ratio:.1f}x" for ratio in theirs / ours),
    ]  # fmt: skip


def scoring_against_kenlm():
    yield ["problem", "symbols", "KenLM / ours", "our speed, by the clock", "by CPU time"]
    with tempfile.TemporaryDirectory() as folder:
        yield from (compare_scoring(problem, Path(folder)) for problem in PROBLEMS)
