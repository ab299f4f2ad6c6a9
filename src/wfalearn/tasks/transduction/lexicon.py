"""Finding the words of a lexicon that an input reaches by the cheapest edits.

Most words are ruled out by the symbols that they hold, in any order. The rest are aligned in
dictionary order, so that a shared prefix is aligned once.
"""

from typing import NamedTuple

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.compiled import kernel
from wfalearn.runtime.threads import parallel_map, slices
from wfalearn.tasks.transduction.edits import blank_grid, extend_row, sequence_at

# How the bound on a word's cost deepens, in nats. This changes the speed, and never the answer.
FIRST_BOUND, BOUND_STEP, BOUND_FACTOR = 6.0, 4.0, 1.3


class Lexicon(NamedTuple):
    """Words, and in dictionary order: their numbers, their symbols and their bags of symbols."""

    words: Batch
    order: Array
    ordered: Batch
    bags: Array

    @classmethod
    def of(cls, words: Batch) -> Lexicon:
        """The words must be distinct."""
        # Big-endian bytes compare as the codes do.
        spelled = Batch(words.tokens, 4 * words.offsets).split(words.tokens.astype(">u4").tobytes())
        order = np.array(sorted(range(words.size), key=spelled.__getitem__), np.int64)
        ordered = words.take(order)
        return cls(words, order, ordered, _bags(*ordered))

    def nearest(self, costs: Array, inputs: Batch, k: int, margin: float) -> Array:
        """Return up to k words for each input, within a margin of the cheapest; then -1."""
        # Every path pays for each input symbol, so its least cost may be taken off beforehand.
        costs = costs - np.append(costs[:-1].min(axis=1), 0)[:, None]
        # A symbol is then free only as its favourite output. Anything else costs it a regret.
        favourites = costs.argmin(axis=1).astype(np.int32)
        second_best = np.partition(costs, 1, axis=1)[:, 1]
        regrets = np.where(favourites < costs.shape[1] - 1, second_best, 0)
        insertion, longest = costs[-1, :-1].min(), int(self.words.lengths.max())

        def search(rows: slice) -> Array:
            found, part = np.full((rows.stop - rows.start, k), -1, np.int32), inputs.window(rows)
            paid = regrets[part.tokens]
            paid = paid[np.lexsort((paid, np.repeat(np.arange(part.size), part.lengths)))]
            bounds = _bags(favourites[part.tokens], part.offsets), paid, insertion
            _search_each(costs, part, bounds, self, longest, float(margin), found)
            return np.where(found < 0, found, self.order[found])

        found = parallel_map(search, slices(inputs.size, 64))
        return np.vstack([np.empty((0, k), np.int32), *found], dtype=np.int32)


@kernel
def _bags(tokens: Array, offsets: Array) -> Array:
    """Return for each sequence a bit for a code that occurs, and one if it recurs, modulo 32."""
    bags = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(bags)):
        bag = 0
        for token in tokens[offsets[row] : offsets[row + 1]]:
            bit = 1 << (token & 31)
            bag |= bit | (bag & bit) << 32
        bags[row] = bag
    return bags


@kernel
def _n_bits(value: int) -> int:
    """The compiler knows this loop as a population count."""
    count = 0
    while value:
        value &= value - 1
        count += 1
    return count


@kernel
def _search_each(
    costs: Array, xs: Batch, bounds: tuple, words: Lexicon, longest: int, margin: float, out: Array
) -> None:
    """Bound each word's cost by the input symbols that cannot be free, and by its extra length.

    `bounds` is each input's bag of favourites, its regrets in order, and the least insertion.
    """
    input_bags, regrets, insertion = bounds
    bags, offsets, floors = words.bags, words.ordered.offsets, np.empty(len(words.bags))
    for row, bag in enumerate(input_bags):
        x = sequence_at(xs, row)
        totals = np.zeros(len(x) + 1)
        for i in range(len(x)):
            totals[i + 1] = totals[i] + regrets[xs.offsets[row] + i]
        for word in range(len(bags)):
            extra = offsets[word + 1] - offsets[word] - len(x)
            n_paying = max(_n_bits(bag & ~bags[word]), _n_bits(bags[word] & ~bag) - extra)
            floors[word] = totals[np.uint64(n_paying)] + max(extra, 0) * insertion
        _search(costs, x, words.ordered, floors, longest, margin, out[row])


@kernel
def _search(
    costs: Array, x: Array, words: Batch, floors: Array, longest: int, margin: float, found: Array
) -> None:
    """Align the words under a bound on the cost, and raise the bound until nothing is missed."""
    tokens, offsets = words
    grid, best = blank_grid(costs, x, longest), np.empty(len(found))
    bound, limit, is_cut = 0.0, np.inf, True
    while is_cut and bound < limit:
        deeper = max(FIRST_BOUND, BOUND_FACTOR * bound, bound + BOUND_STEP)
        bound = limit if limit < np.inf else deeper
        best[:], found[:], is_cut = np.inf, -1, False
        # The grid holds `depth` symbols from `held` on, the last at a cost of at least `least`.
        held, depth, least = 0, 0, 0.0
        for word in range(len(floors)):
            if floors[word] > bound:
                is_cut = True
                continue
            start, length, shared = offsets[word], offsets[word + 1] - offsets[word], 0
            while shared < min(depth, length) and tokens[start + shared] == tokens[held + shared]:
                shared += 1
            least = least if shared == depth else 0.0
            held, depth = start, shared
            while depth < length and least <= bound:
                least = extend_row(costs, x, tokens[start + depth], grid, depth + 1)
                depth += 1
            cost, place = grid[depth, len(x)], len(found) - 1
            is_cut |= depth < length
            if depth == length and cost < best[-1] and cost <= limit:
                while place and best[place - 1] > cost:
                    best[place], found[place] = best[place - 1], found[place - 1]
                    place -= 1
                best[place], found[place] = cost, word
                limit = min(limit, best[0] + margin + 1e-9, best[-1] + 1e-9)
                bound = min(bound, limit)
    found[best > limit] = -1  # a word may have been taken before a cheaper one was seen
