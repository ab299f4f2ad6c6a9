"""The theory of Balle's tutorial (2018), as functions.

A `_bound` holds as stated. A `_rate` is the expression inside an O(·), without its constant.
"""

import math
from collections import Counter
from itertools import product

from wfalearn.data.corpus import Sequences
from wfalearn.runtime.errors import check_count, require


def _log_inverse(failure: float) -> float:
    require(0 < failure < 1, f"The chance of failure must lie between 0 and 1; got {failure!r}.")
    return -math.log(failure)


def _strings(sample: Sequences) -> list[tuple]:
    strings = [tuple(x) for x in sample]
    require(strings, "The sample is empty.")
    return strings


def language_perturbation_bound(length: int, norm: float, difference: float) -> float:
    """Bound |f_A(x) - f_B(x)|, given a bound on the (p, q)-norms of A and B, and of A - B."""
    try:
        return (length + 2) * norm ** (length + 1) * difference
    except OverflowError:
        return math.inf


def operator_perturbation_bound(noise: float, singular_value: float, operator_norm: float) -> float:
    """Bound the error of an operator recovered from blocks that are wrong by `noise`, in 2-norm.

    With U, V the noisy block's leading singular vectors, the operator is `(Uᵀ H V)⁻¹ Uᵀ H[s] V`.
    The true blocks give an exact automaton by the same formula. `singular_value` is the least one
    kept, and `operator_norm` the recovered operator's. This is the tutorial's O(noise).
    """
    return (
        noise * (1 + operator_norm) / (singular_value - noise)
        if singular_value > noise
        else math.inf
    )


def hankel_concentration_bound(
    prefixes: Sequences, suffixes: Sequences, n_samples: int, failure: float = 0.05
) -> float:
    """Bound the Frobenius error of an unscaled block of string frequencies."""
    cells = Counter(p + s for p, s in product(_strings(prefixes), _strings(suffixes)))
    root = math.sqrt(max(cells.values()) / check_count("n_samples", n_samples))
    return root * (1 + math.sqrt(2 * _log_inverse(failure)))


def pac_error_rate(
    length: int, n_symbols: int, n_states: int, singular_value: float, n_samples: int
) -> float:
    """The spectral method's l1 error up to a length, given the least singular value."""
    require(
        singular_value > 0 and n_samples > 0, "The singular value and sample size must be positive."
    )
    return length**2 * n_symbols * math.sqrt(n_states / n_samples) / singular_value**2


def pac_sample_rate(
    length: int, n_symbols: int, n_states: int, singular_value: float, error: float
) -> float:
    """The number of strings at which `pac_error_rate` falls to `error`."""
    return (pac_error_rate(length, n_symbols, n_states, singular_value, 1) / error) ** 2


def rademacher_weights_rate(sample: Sequences, n_symbols: int, n_states: int) -> float:
    """The Rademacher complexity of automata whose (p, q)-norm is at most 1."""
    strings = _strings(sample)
    m = len(strings)
    return max(map(len, strings)) / m + math.sqrt(n_states**2 * n_symbols * math.log(m) / m)


def rademacher_language_bound(sample: Sequences, radius: float, p: int = 2) -> float:
    """Bound the empirical Rademacher complexity of functions whose p-norm is at most `radius`.

    The constant for p = 1 is that of Massart's lemma. The bound for p = 2 holds for the Schatten
    2-norm of the Hankel matrix too, since that is at least the function's.
    """
    require(p in (1, 2), f"p must be 1 or 2; got {p!r}.")
    copies = Counter(_strings(sample))
    m = copies.total()
    if p == 2:
        return radius / math.sqrt(m)
    return radius * math.sqrt(2 * max(copies.values()) * math.log(2 * len(copies))) / m


def rademacher_schatten_rate(sample: Sequences, radius: float, p: int = 1) -> float:
    """The Rademacher complexity of Hankel matrices whose Schatten p-norm is at most `radius`.

    For p = 1 the strings are split greedily, so that few share a prefix or a suffix.
    """
    if p != 1:
        return rademacher_language_bound(sample, radius, p)
    strings = _strings(sample)
    rows: Counter[tuple] = Counter()
    columns: Counter[tuple] = Counter()
    for x in strings:
        cut = min((max(rows[x[:i]], columns[x[i:]]), i) for i in range(len(x) + 1))[1]
        rows[x[:cut]] += 1
        columns[x[cut:]] += 1
    crowding = max(*rows.values(), *columns.values())
    return radius * math.log(len(strings)) * math.sqrt(crowding) / len(strings)


def generalisation_bound(
    training_loss: float,
    rademacher: float,
    n_samples: int,
    failure: float = 0.05,
    lipschitz: float = 1.0,
    largest_loss: float = 1.0,
) -> float:
    """Bound the expected loss across a class, from its empirical Rademacher complexity."""
    deviation = math.sqrt(
        (_log_inverse(failure) + math.log(2)) / (2 * check_count("n_samples", n_samples))
    )
    return training_loss + 2 * lipschitz * rademacher + 3 * largest_loss * deviation
