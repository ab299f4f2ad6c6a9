"""The membership oracle: the function, a memory of its answers, and a budget."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d

from wfalearn.hankel.queries.precision import Precision
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require
from wfalearn.runtime.threads import slices

Function = Callable[[list[Any]], ArrayLike]
Teacher = Callable[[Any], Any]
"""Takes an automaton, and returns an input on which it is wrong, or None."""

QUERIES_AT_ONCE = 100_000


class Oracle[Input: Hashable]:
    """Asks a function about strings or trees, and never twice about the same one.

    Args:
        function: Takes a list of decoded inputs.
        max_queries: The budget. Callers keep to it through `affordable` and `n_left`.
        size: Gives an input's length, or its number of nodes.
        decode: Gives an input in the form that the function takes.
    """

    def __init__(
        self,
        function: Function,
        max_queries: int,
        size: Callable[[Input], int],
        decode: Callable[[Input], Any],
    ) -> None:
        require(callable(function), f"f must be a function; got {type(function).__name__}.")
        self.function, self.max_queries = function, max_queries
        self.size, self.decode = size, decode
        self.answers: dict[Input, float] = {}
        self.total_size = 0  # of the inputs that are remembered
        self._largest_by_size: dict[int, float] = {}

    @property
    def n_left(self) -> int:
        return self.max_queries - len(self.answers)

    @property
    def is_all_zero(self) -> bool:
        return not self._largest_by_size

    def affordable(self, inputs: Iterable[Input], reserve: int) -> list[Input]:
        """Return the distinct inputs, as far as they leave `reserve` queries in the budget."""
        kept, n_spare = [], self.n_left - reserve
        for each in dict.fromkeys(inputs):
            is_new = each not in self.answers
            if n_spare > 0 or not is_new:
                kept.append(each)
                n_spare -= is_new
        return kept

    def ask(self, inputs: Sequence[Input]) -> Array:
        new = [each for each in dict.fromkeys(inputs) if each not in self.answers]
        for part in slices(len(new), QUERIES_AT_ONCE):
            values = self._call([self.decode(each) for each in new[part]])
            for each, value in zip(new[part], values.tolist(), strict=True):
                self.answers[each] = value
                size = self.size(each)
                self.total_size += size
                if abs(value) > self._largest_by_size.get(size, 0):
                    self._largest_by_size[size] = abs(value)
        return np.fromiter(map(self.answers.__getitem__, inputs), float, len(inputs))

    def _call(self, inputs: list[Any]) -> Array:
        answers = self.function(inputs)
        try:
            values = np.asarray(answers, float)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"f must return a list of real numbers ({error}).") from None
        require(
            values.shape == (len(inputs),),
            f"f must return a value for each of {len(inputs)} inputs; got shape {values.shape}.",
        )
        if not np.isfinite(values).all():
            raise InputError(f"f is not finite at {inputs[np.isfinite(values).argmin()]!r:.200}.")
        return values

    def tolerances(self, inputs: Sequence[Input], noise: Precision | None) -> Array:
        """Return how far an automaton may be from the answer at each input, and still agree."""
        values, sizes = np.abs(self.ask(inputs)), np.array([self.size(x) for x in inputs], int)
        # Values shrink or grow with size, so each is judged against those of its own size.
        top = max([sizes.max(initial=0), *self._largest_by_size])
        largest = np.array([self._largest_by_size.get(size, 0.0) for size in range(top + 1)])
        first = largest[largest > 0][:1].sum()
        so_far = np.maximum(np.maximum.accumulate(largest), first)
        scales = np.where(largest > 0, largest + SETTINGS.cancellation * so_far, so_far)[sizes]
        allowed = SETTINGS.agreement * values + SETTINGS.rounding * scales
        if noise is None:
            return allowed
        # Values that swing with size are as noisy near a zero as on either side of it.
        nearby = np.maximum(scales, maximum_filter1d(largest, 3)[sizes])
        # The noise in the automaton's weights adds up along the input, like a random walk.
        margins = SETTINGS.noise_margin * noise.slack * np.sqrt(1 + sizes)
        return allowed + margins * noise.rounding(nearby)


def check_evidence(examples: object, counterexample: object) -> None:
    """Refuse examples that are not a list, and an equivalence oracle that is not a function."""
    require(
        isinstance(examples, Iterable) and not isinstance(examples, str | bytes),
        f"examples must be a list; got {examples!r:.80}. Write [example] for one.",
    )
    require(
        counterexample is None or callable(counterexample),
        "counterexample must be a function that takes an automaton and returns an input on which "
        "it is wrong, or None. Give known inputs as examples=.",
    )
