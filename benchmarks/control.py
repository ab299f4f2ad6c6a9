"""Learning controlled systems from logs, against the systems that made them."""

import numpy as np
from harness import DATA, timed

import wfalearn as wl

SMALL = "tiger", "cheese", "4x3", "shuttle", "network"


def true_system(name):
    """Also return how many episodes measure its return."""
    system = wl.read_pomdp(next((DATA / "pomdp").glob(f"{name}*")))
    return system, 200_000 if name == "network" else 10_000


def reactive(system, rng, share=0.5):
    k = len(system.actions)
    odds = {seen: np.eye(k)[rng.integers(k)] + (1 / share - 1) / k for seen in system.observations}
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
    for name in (*SMALL, "hallway"):
        truth, n_episodes = true_system(name)
        results, times = [], []
        for policy in (None, reactive(truth, np.random.default_rng(7))):
            model, seconds = timed(wl.PSR().fit, *truth.simulate(2000, 100, policy, 7))
            results.append(wl.compare_systems(model, truth, n_episodes))
            times.append(seconds)
        excess, earned = ([each[key] for each in results] for key in ("excess_nats", "return"))
        returns = (f"{value:.2f}" for value in (*earned, results[0]["return_knowing_truth"]))
        yield [name, truth.n_states, *(f"{e:.4f}" for e in excess), *returns, f"{max(times):.1f} s"]


def other_policies():
    yield ["system", "half the time: excess", "return", "seven times in ten: excess", "return"]
    for name in SMALL:
        (truth, n_episodes), row = true_system(name), [name]
        for share in (0.5, 0.7):
            excess, earned = [], []
            for seed in (11, 12, 13):
                policy = reactive(truth, np.random.default_rng(seed), share)
                model = wl.PSR().fit(*truth.simulate(2000, 100, policy, seed))
                found = wl.compare_systems(model, truth, n_episodes // 4)
                excess.append(found["excess_nats"])
                earned.append(found["return"] / found["return_knowing_truth"])
            row += [f"{max(excess):.4f}", f"{min(earned):.0%}"]
        yield row


def thin_logs():
    yield ["system", "episodes", "promised", "earned", "worst", "true", "interval", "holds", "fit"]
    for name, n_logged in [*((name, 50) for name in SMALL), ("network", 200)]:
        truth, n_episodes = true_system(name)
        results, times = [], []
        for seed in range(10):
            model, seconds = timed(wl.PSR().fit, *truth.simulate(n_logged, 30, None, seed))
            results.append(wl.compare_systems(model, truth, n_episodes // 10))
            times.append(seconds)
        promised, earned, best, low, high = (
            np.array([each[key] for each in results])
            for key in (
                "promised",
                "return",
                "return_knowing_truth",
                "promised_low",
                "promised_high",
            )
        )
        returns = promised.mean(), earned.mean(), earned.min(), best.mean()
        yield [
            name,
            n_logged,
            *(f"{value:.1f}" for value in returns),
            f"{low.mean():.1f} to {high.mean():.1f}",
            f"{((low <= earned) & (earned <= high)).sum()} of 10",
            f"{np.median(times):.1f} s",
        ]
