"""Each true bound holds on random cases, and is not vacuous."""

import math
from collections import Counter

import numpy as np
import pytest
from oracles import Machine, signed_machine, stochastic_machine, strings_up_to

import wfalearn as wl
from wfalearn import bounds

BASIS = strings_up_to(2, 2)


@pytest.mark.parametrize("p", [1, 2, math.inf])
def test_language_perturbation(p):
    ratios = []
    for seed in range(20):
        f, noise = (
            signed_machine(2, 2, seed),
            Machine(*(0.01 * x for x in signed_machine(2, 2, seed + 99))),
        )
        g = Machine(*map(np.add, f, noise, strict=True))
        norm, difference = (
            max(wl.WFA(*m).weight_norm(p) for m in (f, g)),
            wl.WFA(*noise).weight_norm(p),
        )
        for x in BASIS:
            ratios.append(
                abs(f.weight(x) - g.weight(x))
                / bounds.language_perturbation_bound(len(x), norm, difference)
            )
    assert 0.1 < max(ratios) <= 1


def test_operator_perturbation():
    rng, ratios = np.random.default_rng(0), []
    for seed in range(30):
        block = wl.hankel_block(wl.WFA(*signed_machine(2, 2, seed)), 1)
        exact = np.array([block.values, block.shifted[0]])
        noise = 1e-5 * rng.normal(size=exact.shape)
        left, values, right = np.linalg.svd((exact + noise)[0])
        true, found = (
            np.linalg.solve(*(left.T[:2] @ h @ right[:2].T)) for h in (exact, exact + noise)
        )
        size = np.linalg.norm(noise, 2, axis=(1, 2)).max()
        bound = bounds.operator_perturbation_bound(size, values[1], np.linalg.norm(found, 2))
        ratios.append(np.linalg.norm(found - true, 2) / bound)
    assert 0.1 < max(ratios) <= 1


def test_hankel_concentration():
    f, rng, errors = stochastic_machine(3, 2, 0, stop=0.4), np.random.default_rng(0), []
    for _ in range(40):
        seen = Counter(map(tuple, f.draw(200, rng)))
        errors.append(
            np.linalg.norm([seen[p + s] / 200 - f.weight(p + s) for p in BASIS for s in BASIS])
        )
    bound = bounds.hankel_concentration_bound(BASIS, BASIS, 200)
    assert bound / 10 < max(errors) <= bound


@pytest.mark.parametrize(("p", "dual"), [(1, math.inf), (2, 2)])
def test_rademacher_and_generalisation(p, dual):
    rng = np.random.default_rng(0)
    numbers = rng.zipf(1.5, 300) % 50
    sample = [[n] for n in numbers]
    sums = [
        np.linalg.norm(np.bincount(numbers, rng.choice([-1, 1], 300)), dual) for _ in range(300)
    ]
    complexity = bounds.rademacher_language_bound(sample, 2, p)
    assert complexity / 4 < 2 * np.mean(sums) / 300 <= complexity
    # Labels are coin flips, so every function's expected loss |f - y| / 2 is a half.
    fitted = np.linalg.norm(np.bincount(numbers, rng.choice([-1, 1], 300)), dual)
    assert (
        0.5
        <= bounds.generalisation_bound(0.5 - fitted / 600, complexity / 2, 300, lipschitz=0.5)
        < 1
    )


def test_rates_scale_as_the_tutorial_says():
    assert bounds.pac_error_rate(3, 2, 4, 0.5, 100) == pytest.approx(9 * 2 * 2 / 0.25 / 10)
    assert bounds.pac_sample_rate(3, 2, 4, 0.5, 14.4) == pytest.approx(100)
    sample = ["ab", "ab", "abc", "b"]
    assert bounds.rademacher_weights_rate(sample, 3, 2) == pytest.approx(
        3 / 4 + (3 * math.log(4)) ** 0.5
    )
    assert bounds.rademacher_schatten_rate(["ab", "ab", "ab"], 2) == pytest.approx(
        2 * math.log(3) / 3
    )


def test_the_noise_level_separates_the_true_rank():
    machine = wl.random_dpfa(4, 4, mean_length=10)
    model = wl.SpectralModel(15).fit(machine.sample(5000))
    assert 4 <= (model.singular_values_ > model.noise_level_).sum() <= 6
    assert "stand above the noise" in model.summary()


PAC = {"length": 3, "n_symbols": 2, "n_states": 4, "singular_value": 0.5}
VALID = {
    "language_perturbation_bound": {"length": 3, "norm": 1.0, "difference": 0.1},
    "operator_perturbation_bound": {"noise": 0.1, "singular_value": 1.0, "operator_norm": 1.0},
    "hankel_concentration_bound": {
        "prefixes": BASIS, "suffixes": BASIS, "n_samples": 9, "failure": 0.1,
    },
    "pac_error_rate": {**PAC, "n_samples": 1e6},
    "pac_sample_rate": {**PAC, "error": 0.1},
    "rademacher_weights_rate": {"sample": BASIS, "n_symbols": 2, "n_states": 2},
    "rademacher_language_bound": {"sample": BASIS, "radius": 1.0, "p": 1},
    "rademacher_schatten_rate": {"sample": BASIS, "radius": 1.0, "p": 1},
    "generalisation_bound": {
        "training_loss": 0.1, "rademacher": 0.1, "n_samples": 9, "failure": 0.1, "lipschitz": 1.0,
        "largest_loss": 1.0,
    },
}  # fmt: skip
MAY_BE_ZERO = {"norm", "difference", "noise", "operator_norm", "training_loss", "rademacher"}


@pytest.mark.parametrize("function", VALID)
def test_arguments_out_of_range_are_named(function):
    bound, valid = getattr(bounds, function), VALID[function]
    assert 0 < bound(**valid) < math.inf
    for name, value in valid.items():
        mistakes = [[]] if value is BASIS else [-1, math.nan, -math.inf, "1", None]
        if name in MAY_BE_ZERO or (function, name) == ("language_perturbation_bound", "length"):
            assert bound(**{**valid, name: 0}) >= 0
        elif value is not BASIS:
            mistakes += [0, math.inf]
        for mistake in mistakes:
            with pytest.raises(wl.InputError, match=f"^{name} "):
                bound(**{**valid, name: mistake})


def test_extreme_arguments_give_infinity():
    assert bounds.pac_sample_rate(3, 2, 4, 1e-200, 0.1) == math.inf
    assert bounds.language_perturbation_bound(10_000, 2, 0.1) == math.inf
