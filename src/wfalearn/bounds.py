"""The theory of Balle's tutorial (2018), as functions.

A `_bound` holds as stated. A `_rate` is the expression inside an O(·), without its constant.
An argument outside its range is an `InputError`. Zero is in range only for a length, a norm, a
perturbation, a loss or a complexity.
"""

import math
from collections import Counter
from numbers import Real

from wfalearn.data.corpus import Sequences
from wfalearn.runtime.errors import InputError, require


def _number(value: object) -> float:
    """Return a real number as a float, and anything else as NaN, which fails every comparison."""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan


def _check_positive(**arguments: float) -> None:
    for name, value in arguments.items():
        if not 0 < _number(value) < math.inf:
            raise InputError(f"{name} must be a positive, finite number; got {value!r}.")


def _check_not_negative(**arguments: float) -> None:
    """Infinity passes, since it is what another bound gives where it says nothing."""
    for name, value in arguments.items():
        if not _number(value) >= 0:
            raise InputError(f"{name} must be a number of at least 0; got {value!r}.")


def _check_counts(least: int = 1, **arguments: float) -> None:
    """A count may be written as a float, such as 1e6."""
    for name, value in arguments.items():
        if not (_number(value) >= least and _number(value).is_integer()):
            raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")


def _check_class(radius: float, p: int) -> None:
    _check_positive(radius=radius)
    require(_number(p) in (1, 2), f"p must be 1 or 2; got {p!r}.")


def _log_inverse(failure: float) -> float:
    require(0 < _number(failure) < 1, f"failure must be a chance between 0 and 1; got {failure!r}.")
    return -math.log(failure)


def _strings(sample: Sequences, name: str = "sample") -> list[tuple]:
    strings = [tuple(x) for x in sample]
    require(strings, f"{name} is empty; give at least one string.")
    return strings


def language_perturbation_bound(length: int, norm: float, difference: float) -> float:
    """Bound |f_A(x) - f_B(x)| for two automata with close weights.

    Args:
        length: The length of x.
        norm: A bound on the (p, q)-norms of A and of B.
        difference: The (p, q)-norm of A - B.

    Returns:
        (length + 2) · norm^(length + 1) · difference.

    Examples:
        >>> round(wl.bounds.language_perturbation_bound(3, 1.0, 0.01), 3)
        0.05
    """
    _check_counts(0, length=length)
    _check_not_negative(norm=norm, difference=difference)
    if not norm or not difference:
        return 0.0
    if difference == math.inf:
        return math.inf
    try:
        return (length + 2) * float(norm) ** (length + 1) * difference
    except OverflowError:
        return math.inf


def operator_perturbation_bound(noise: float, singular_value: float, operator_norm: float) -> float:
    """Bound the error of an operator that is recovered from noisy blocks, in 2-norm.

    With U, V the noisy block's leading singular vectors, the operator is `(Uᵀ H V)⁻¹ Uᵀ H[s] V`.
    The true blocks give an exact automaton by the same formula. This is the tutorial's O(noise).

    Args:
        noise: The 2-norm of each block's error.
        singular_value: The least one kept.
        operator_norm: The 2-norm of the recovered operator.

    Returns:
        noise · (1 + operator_norm) / (singular_value - noise), or infinity once the noise reaches
        the singular value.

    Examples:
        >>> round(wl.bounds.operator_perturbation_bound(0.1, 0.5, 1.0), 3)
        0.5
    """
    _check_not_negative(noise=noise, operator_norm=operator_norm)
    _check_positive(singular_value=singular_value)
    if noise >= singular_value:
        return math.inf
    return noise * (1 + operator_norm) / (singular_value - noise) if noise else 0.0


def hankel_concentration_bound(
    prefixes: Sequences, suffixes: Sequences, n_samples: int, failure: float = 0.05
) -> float:
    """Bound the Frobenius error of an unscaled block of string frequencies.

    Args:
        prefixes: The strings of the rows.
        suffixes: The strings of the columns.
        n_samples: The number of strings in the sample.
        failure: The probability that the bound may fail.

    Returns:
        √(c / n_samples) · (1 + √(2 log(1 / failure))), where c is the most cells that hold the same
        string.

    Examples:
        >>> round(wl.bounds.hankel_concentration_bound(["", "a"], ["", "a"], 1000), 3)
        0.154
    """
    _check_counts(n_samples=n_samples)
    rows, columns = _strings(prefixes, "prefixes"), _strings(suffixes, "suffixes")
    cells = Counter(row + column for row in rows for column in columns)
    root = math.sqrt(max(cells.values()) / n_samples)
    return root * (1 + math.sqrt(2 * _log_inverse(failure)))


def pac_error_rate(
    length: int, n_symbols: int, n_states: int, singular_value: float, n_samples: int
) -> float:
    """Give the rate of the spectral method's l1 error over the strings up to a length.

    Args:
        length: The length up to which strings count.
        n_symbols: The size of the alphabet.
        n_states: The number of states.
        singular_value: The least nonzero singular value of the Hankel block.
        n_samples: The number of strings in the sample.

    Returns:
        (length / singular_value)² · n_symbols · √(n_states / n_samples).

    Examples:
        >>> round(wl.bounds.pac_error_rate(5, 2, 4, 0.5, 10**6), 3)
        0.4
    """
    _check_counts(n_symbols=n_symbols, n_states=n_states)
    _check_positive(length=length, singular_value=singular_value, n_samples=n_samples)
    ratio = length / singular_value  # the square of a small singular value would round to zero
    return ratio * ratio * n_symbols * math.sqrt(n_states / n_samples)


def pac_sample_rate(
    length: int, n_symbols: int, n_states: int, singular_value: float, error: float
) -> float:
    """Give the number of strings at which `pac_error_rate` falls to `error`.

    Args:
        length: The length up to which strings count.
        n_symbols: The size of the alphabet.
        n_states: The number of states.
        singular_value: The least nonzero singular value of the Hankel block.
        error: The l1 error wanted.

    Returns:
        (length / singular_value)⁴ · n_symbols² · n_states / error².

    Examples:
        >>> round(wl.bounds.pac_sample_rate(5, 2, 4, 0.5, 0.5), 3)
        640000.0
    """
    _check_positive(error=error)
    root = pac_error_rate(length, n_symbols, n_states, singular_value, 1) / error
    return root * root


def rademacher_weights_rate(sample: Sequences, n_symbols: int, n_states: int) -> float:
    """Give the rate of the Rademacher complexity of automata whose (p, q)-norm is at most 1.

    Args:
        sample: The strings.
        n_symbols: The size of the alphabet.
        n_states: The number of states.

    Returns:
        L / m + √(n_states² · n_symbols · log(m) / m), for m strings of up to L symbols.

    Examples:
        >>> round(wl.bounds.rademacher_weights_rate(["ab", "b"] * 500, 2, 3), 3)
        0.355
    """
    _check_counts(n_symbols=n_symbols, n_states=n_states)
    strings = _strings(sample)
    m = len(strings)
    return max(map(len, strings)) / m + math.sqrt(n_states**2 * n_symbols * math.log(m) / m)


def rademacher_language_bound(sample: Sequences, radius: float, p: int = 2) -> float:
    """Bound the empirical Rademacher complexity of functions whose p-norm is at most `radius`.

    The constant for p = 1 is that of Massart's lemma. The bound for p = 2 holds for the Schatten
    2-norm of the Hankel matrix too, since that is at least the function's.

    Args:
        sample: The strings.
        radius: The bound on the norm.
        p: 1 or 2.

    Returns:
        For m strings, radius / √m if p is 2. If p is 1, radius · √(2 c log(2 d)) / m, where d
        strings are distinct and the commonest has c copies.

    Examples:
        >>> round(wl.bounds.rademacher_language_bound(["ab", "b"] * 50, 1.0), 3)
        0.1
    """
    _check_class(radius, p)
    copies = Counter(_strings(sample))
    m = copies.total()
    if p == 2:
        return radius / math.sqrt(m)
    return radius * math.sqrt(2 * max(copies.values()) * math.log(2 * len(copies))) / m


def rademacher_schatten_rate(sample: Sequences, radius: float, p: int = 1) -> float:
    """Give the rate of the Rademacher complexity of Hankel matrices with a bounded Schatten norm.

    For p = 1 the strings are split greedily, so that few share a prefix or a suffix.

    Args:
        sample: The strings.
        radius: The bound on the norm.
        p: 1 or 2.

    Returns:
        For m strings, radius / √m if p is 2. If p is 1, radius · log(m) · √w / m, where at most w
        strings share a prefix or a suffix.

    Examples:
        >>> round(wl.bounds.rademacher_schatten_rate(["ab", "b"] * 50, 1.0), 3)
        0.326
    """
    _check_class(radius, p)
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
    """Bound the expected loss across a class, from its empirical Rademacher complexity.

    Args:
        training_loss: The mean loss on the sample.
        rademacher: The class's empirical Rademacher complexity.
        n_samples: The number of strings in the sample.
        failure: The probability that the bound may fail.
        lipschitz: The Lipschitz constant of the loss.
        largest_loss: A bound on the loss.

    Returns:
        training_loss + 2 · lipschitz · rademacher + 3 · largest_loss · √(log(2 / failure) / (2
        n_samples)).

    Examples:
        >>> round(wl.bounds.generalisation_bound(0.1, 0.02, 10_000), 3)
        0.181
    """
    _check_not_negative(training_loss=training_loss, rademacher=rademacher)
    _check_positive(lipschitz=lipschitz, largest_loss=largest_loss)
    _check_counts(n_samples=n_samples)
    deviation = math.sqrt((_log_inverse(failure) + math.log(2)) / (2 * n_samples))
    return training_loss + 2 * lipschitz * rademacher + 3 * largest_loss * deviation
