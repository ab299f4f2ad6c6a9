"""The one way that a caller's `random_state` becomes a generator."""

from typing import Any

import numpy as np

from wfalearn.runtime.errors import InputError


def as_generator(random_state: Any) -> np.random.Generator:
    """Return a generator that can spawn others, as learners do for their threads.

    Args:
        random_state: A whole number from 0, a NumPy `Generator` or `RandomState`, or None for
            fresh entropy. As in scikit-learn, a generator is advanced, so each use differs.

    Returns:
        The generator.

    Examples:
        >>> len(as_generator(np.random.RandomState(0)).spawn(2))
        2
    """
    if isinstance(random_state, np.random.RandomState):
        return _seeded_by(random_state)
    try:
        rng = np.random.default_rng(random_state)
    except TypeError, ValueError:
        raise InputError(
            "random_state must be a whole number from 0, a NumPy Generator or RandomState, or "
            f"None; got {random_state!r}."
        ) from None
    # A generator made from a RandomState has no seed sequence to spawn from.
    can_spawn = isinstance(rng.bit_generator.seed_seq, np.random.SeedSequence)
    return rng if can_spawn else _seeded_by(rng)


def _seeded_by(source: np.random.RandomState | np.random.Generator) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(source.bytes(16), "little"))
