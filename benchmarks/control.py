"""Learning controlled systems from logs, against the systems that made them."""

import numpy as np
from harness import DATA, timed

import wfalearn as wl


def reactive(system, rng):
    k = len(system.actions)
    odds = {seen: np.eye(k)[rng.integers(k)] + 1 / k for seen in system.observations}
    return {seen: dict(zip(system.actions, row, strict=True)) for seen, row in odds.items()}


def known_systems():
    yield [
        "system",
        "states",
        "excess: uniform",
        "reactive",
        "return: uniform",
        "reactive",
        "true",
        "slower fit",
    ]
    for name in ("tiger", "cheese", "4x3", "shuttle", "network", "hallway"):
        truth = wl.read_pomdp(next((DATA / "pomdp").glob(f"{name}*")))
        results, times = [], []
        for policy in (None, reactive(truth, np.random.default_rng(7))):
            model, seconds = timed(wl.PSR().fit, *truth.simulate(2000, 100, policy, 7))
            results.append(
                wl.compare_systems(model, truth, 200_000 if name == "network" else 10_000)
            )
            times.append(seconds)
        excess, earned = ([each[key] for each in results] for key in ("excess_nats", "return"))
        returns = (f"{value:.2f}" for value in (*earned, results[0]["return_knowing_truth"]))
        yield [name, truth.n_states, *(f"{e:.4f}" for e in excess), *returns, f"{max(times):.1f} s"]
