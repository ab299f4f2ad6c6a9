"""The 5-gram beside KenLM, whose lmplz must be on the PATH and whose wheel must be installed."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import spice_file, timed
from spectral import bits, train_and_test

import wfalearn as wl


def compare(problem, folder):
    import kenlm

    parts = train_and_test(wl.read_sequences(spice_file(problem)))
    train, test = ([list(map(str, x)) for x in part] for part in parts)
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
    query = timed(lambda: [peer.score(line) for line in lines], repeats=3)[1]
    peer_bits = (
        -sum(peer.score(" ".join(x)) for x in test) * np.log2(10) / sum(len(x) + 1 for x in test)
    )
    model, fit = timed(lambda: wl.NGramModel(5).fit(wl.read_sequences(folder / "train")), repeats=3)
    score = timed(model.score_samples, train, repeats=3)[1]
    closed = wl.NGramModel(5, discounts="closed-form").fit(train)
    losses = peer_bits, bits(closed, test), bits(model, test)
    return [
        problem, f"{build:.2f} / {fit:.2f} s", f"{query:.3f} / {score:.3f} s",
        *(f"{2**loss:.3f}" for loss in losses),
    ]  # fmt: skip


def against_kenlm():
    yield [
        "problem", "fit, KenLM / ours", "scoring, KenLM / ours", "perplexity: KenLM",
        "ours, closed-form", "ours, fitted",
    ]  # fmt: skip
    with tempfile.TemporaryDirectory() as folder:
        yield from (compare(problem, Path(folder)) for problem in (1, 8, 11, 13))
