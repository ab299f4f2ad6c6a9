"""Expectation-maximisation: its speed beside hmmlearn, and what each start is worth."""

import numpy as np
from harness import spice_file, timed
from hmmlearn.hmm import CategoricalHMM
from spectral import bits, train_and_test

import wfalearn as wl


def against_hmmlearn():
    data = [x for x in wl.read_sequences(spice_file(2)) if x]
    flat, lengths = np.concatenate(data)[:, None], [len(x) for x in data]
    peer = CategoricalHMM(64, n_iter=1, implementation="scaling", random_state=0)
    theirs = timed(peer.fit, flat, lengths)[1], timed(peer.score, flat, lengths)[1]
    model = wl.EMModel(64, "factored", 10, early_stopping=False, n_init=1)
    ours = timed(model.fit, data, repeats=2)[1] / 10, timed(model.score_samples, data, repeats=3)[1]
    yield ["work", "hmmlearn", "wfalearn", "speed-up"]
    for name, slow, fast in zip(("an EM pass", "scoring"), theirs, ours, strict=True):
        yield [name, f"{slow:.2f} s", f"{fast:.3f} s", f"**{slow / fast:.0f}x**"]


def starts():
    """Each setting gets the epochs that fit in the same time, its start included."""
    seconds = 3.0
    settings = [
        (init, optimizer) for optimizer in ("em", "gradient") for init in ("spectral", "random")
    ]
    yield ["problem", "operators", "states", *(f"{i} start, {o}" for i, o in settings)]
    wl.EMModel(optimizer="gradient").fit(wl.example_tickets())
    for problem, operators, n_states in [
        (6, "dense", 128),
        (9, "dense", 96),
        (2, "factored", 32),
        (9, "factored", 96),
    ]:
        train, test = train_and_test(wl.read_sequences(spice_file(problem)))
        cells = []
        for init, optimizer in settings:
            model = wl.EMModel(n_states, operators, 3, False, 1, init=init, optimizer=optimizer)
            took = timed(model.fit, train)[1]
            for _ in range(2):
                model.max_epochs = max(1, round(model.max_epochs * seconds / took))
                took = timed(model.fit, train)[1]
            cells.append(f"{bits(model, test):.3f} ({took:.1f} s)")
        yield [problem, operators, n_states, *cells]
