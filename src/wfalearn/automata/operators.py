"""The ways to store an automaton's matrices A[s], each with its own step.

`step(operators, symbols, states, out, cutoff)` sets `out[i] = states[i] @ A[symbols[i]]`. A code
past the alphabet has the zero matrix. Entries of a state no larger than `cutoff` may be skipped.
A cutoff of None, from `cutoff_for`, lets rows that read the same symbol be multiplied together.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import scipy
from numba.extending import overload

from wfalearn.runtime import arrays
from wfalearn.runtime.arrays import Array, check_array, check_indices, check_offsets, offsets_of
from wfalearn.runtime.compiled import OPTIONS, kernel
from wfalearn.runtime.errors import require
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.tags import stored

# Below these sizes a plain loop beats a call into BLAS.
FEWEST_BLAS_ROWS = 4
FEWEST_BLAS_STATES = 40
DENSE_SHARE = 0.1  # with this share of all possible arcs, a matrix is quicker than a list


class Arcs(NamedTuple):
    """Weighted arcs, one to an index."""

    symbols: Array
    sources: Array
    targets: Array
    values: Array

    def take(self, which: Array) -> Arcs:
        return Arcs(*(column[which] for column in self))

    def reversed(self) -> Arcs:
        return self._replace(sources=self.targets, targets=self.sources)

    def relabelled(self, codes: Array) -> Arcs:
        """Return the arcs with each symbol s replaced by `codes[s]`."""
        return self._replace(symbols=codes[self.symbols])


def joined(*parts: Arcs) -> Arcs:
    return Arcs(*map(np.concatenate, zip(*parts, strict=True)))


class Layout(NamedTuple):
    """What an algorithm may need to know of a storage, to choose its method.

    Attributes:
        stores_arcs: Each stored weight is that of one arc. Otherwise they are factors, and the
            arcs may be far more.
        is_sparse: Only the arcs that exist are stored, and the matrices may not fit in memory.
        has_paths: The states can be more than coordinates in some basis.
        moves: The transition matrix of an HMM, which follows every emission; otherwise None.
    """

    stores_arcs: bool
    is_sparse: bool = False
    has_paths: bool = True
    moves: Array | None = None


@runtime_checkable
class Operators(Protocol):
    """The matrices A[s] of an automaton, however they are stored.

    A new storage is a named tuple of arrays, so that kernels can take it, with these methods, an
    entry in `STEPS` and, if it can be trained, one for `gradients.step_back`.
    """

    @property
    def n_symbols(self) -> int:
        """The number of matrices."""

    @property
    def layout(self) -> Layout:
        """What this storage can do cheaply."""

    def check(self, n_states: int) -> None:
        """Refuse arrays that a kernel could not safely read."""

    def dense(self) -> Array:
        """Return the array `[symbol, from, to]`."""

    def arcs(self) -> Arcs:
        """Return every arc whose weight may not be zero, in order of symbol, source and target."""

    def total(self) -> Any:
        """Return the matrix Σ A[s], which is sparse if the storage is."""

    def times(self, vector: Array) -> Array:
        """Return `A[s] @ vector` for every symbol."""

    def take(self, symbols: Array) -> Self:
        """Return the matrices of some symbols. Factors give zero for the code `n_symbols`."""

    def with_states(self, states: Array, scales: Array) -> Self:
        """Return the matrices `A[s][states][:, states] * scales / scales[:, None]`."""


def _check_dense(n_symbols: int, n_states: int) -> None:
    check_memory(8.0 * n_symbols * n_states**2, "The dense array", "use .operators")


def _submatrices(matrices: Array, states: Array, scales: Array) -> Array:
    return matrices.take(states, axis=-2).take(states, axis=-1) * scales / scales[:, None]


@stored("DenseOperators")
class DenseOperators(NamedTuple):
    """A matrix per symbol: `matrices[s, from, to]`. A step costs states²."""

    matrices: Array

    @property
    def n_symbols(self) -> int:
        return len(self.matrices)

    @property
    def layout(self) -> Layout:
        return Layout(stores_arcs=True)

    def check(self, n_states: int) -> None:
        check_array("transitions", self.matrices, np.float64, None, n_states, n_states)

    def dense(self) -> Array:
        return self.matrices

    def arcs(self) -> Arcs:
        cells = np.nonzero(self.matrices)
        return Arcs._make([*cells, self.matrices[cells]])

    def total(self) -> Array:
        return self.matrices.sum(axis=0)

    def times(self, vector: Array) -> Array:
        return self.matrices @ vector

    def take(self, symbols: Array) -> DenseOperators:
        return DenseOperators(self.matrices[symbols])

    def with_states(self, states: Array, scales: Array) -> DenseOperators:
        return DenseOperators(_submatrices(self.matrices, states, scales))

    def leading(self, n_states: int) -> DenseOperators:
        return DenseOperators(np.ascontiguousarray(self.matrices[:, :n_states, :n_states]))


@stored("FactoredOperators")
class FactoredOperators(NamedTuple):
    """`A[s] = left.T @ M[s] @ right`, with M[s] sparse: memory follows what was seen.

    M[s] has the cells `offsets[s]:offsets[s + 1]`, in order of row. A frequent symbol has no cells
    and the matrix `matrices[slots[s]]` instead; the slot of the others is `len(matrices)`.
    """

    left: Array
    right: Array
    offsets: Array
    rows: Array
    columns: Array
    values: Array
    slots: Array
    matrices: Array

    @property
    def n_symbols(self) -> int:
        return len(self.slots)

    @property
    def layout(self) -> Layout:
        return Layout(stores_arcs=False, has_paths=False)  # projections on singular vectors

    def check(self, n_states: int) -> None:
        check_array("left", self.left, np.float64, None, n_states)
        check_array("right", self.right, np.float64, None, n_states)
        check_array("values", self.values, np.float64, None)
        check_array("matrices", self.matrices, np.float64, None, n_states, n_states)
        check_indices("slots", self.slots, None, len(self.matrices) + 1)
        check_indices("rows", self.rows, len(self.values), len(self.left))
        check_indices("columns", self.columns, len(self.values), len(self.right))
        check_offsets("offsets", self.offsets, self.n_symbols, len(self.values))

    def _product(self, first_cell: int, stop_cell: int) -> Array:
        total = np.zeros(self.matrices.shape[1:])
        for start in range(first_cell, stop_cell, 4096):
            cells = slice(start, min(start + 4096, stop_cell))
            weighted = self.right[self.columns[cells]] * self.values[cells, None]
            total += self.left[self.rows[cells]].T @ weighted
        return total

    def dense(self) -> Array:
        _check_dense(self.n_symbols, self.left.shape[1])
        dense = np.empty((self.n_symbols, *self.matrices.shape[1:]))
        for symbol, slot in enumerate(self.slots):
            stored = slot < len(self.matrices)
            cells = self.offsets[symbol : symbol + 2]
            dense[symbol] = self.matrices[slot] if stored else self._product(*cells)
        return dense

    def arcs(self) -> Arcs:
        return DenseOperators(self.dense()).arcs()

    def total(self) -> Array:
        in_use = self.slots[self.slots < len(self.matrices)]
        return self.matrices[in_use].sum(axis=0) + self._product(0, len(self.values))

    def times(self, vector: Array) -> Array:
        weights = self.values * (self.right @ vector)[self.columns]
        shape = self.n_symbols, len(self.left)
        cells = scipy.sparse.csr_array((weights, self.rows, self.offsets), shape)
        return cells @ self.left + np.vstack([self.matrices @ vector, 0 * vector])[self.slots]

    def take(self, symbols: Array) -> FactoredOperators:
        lengths = np.append(np.diff(self.offsets), 0)[symbols]
        cells = arrays.spans(self.offsets[symbols], lengths)
        return self._replace(
            offsets=offsets_of(lengths),
            rows=self.rows[cells],
            columns=self.columns[cells],
            values=self.values[cells],
            slots=np.append(self.slots, np.int32(len(self.matrices)))[symbols],
        )

    def with_states(self, states: Array, scales: Array) -> FactoredOperators:
        left = self.left.take(states, axis=1) / scales
        right = self.right.take(states, axis=1) * scales
        matrices = _submatrices(self.matrices, states, scales)
        return self._replace(left=left, right=right, matrices=matrices)

    def leading(self, n_states: int) -> FactoredOperators:
        states = np.arange(self.left.shape[1])[:n_states]
        return self.with_states(states, np.ones(len(states), self.left.dtype))


@stored("HMMOperators")
class HMMOperators(NamedTuple):
    """`A[s] = diag(emissions[s]) @ moves`: a state emits a symbol, then moves."""

    emissions: Array
    moves: Array

    @property
    def n_symbols(self) -> int:
        return len(self.emissions)

    @property
    def layout(self) -> Layout:
        return Layout(stores_arcs=False, moves=self.moves)

    def check(self, n_states: int) -> None:
        check_array("emissions", self.emissions, np.float64, None, n_states)
        check_array("transitions", self.moves, np.float64, n_states, n_states)

    def dense(self) -> Array:
        _check_dense(*self.emissions.shape)
        return self.emissions[:, :, None] * self.moves

    def arcs(self) -> Arcs:
        return DenseOperators(self.dense()).arcs()

    def total(self) -> Array:
        return self.emissions.sum(axis=0)[:, None] * self.moves

    def times(self, vector: Array) -> Array:
        return self.emissions * (self.moves @ vector)

    def take(self, symbols: Array) -> HMMOperators:
        return self._replace(emissions=np.pad(self.emissions, ((0, 1), (0, 0)))[symbols])

    def with_states(self, states: Array, scales: Array) -> HMMOperators:
        moves = _submatrices(self.moves, states, scales)
        return HMMOperators(self.emissions.take(states, axis=1), moves)


@stored("SparseOperators")
class SparseOperators(NamedTuple):
    """Only the arcs that exist. A step costs the states, plus the arcs of the active ones.

    A *fan* is the arcs with one symbol and source. Symbol s has the fans `fans[s]:fans[s + 1]`,
    and fan f leaves `sources[f]` by the arcs `offsets[f]:offsets[f + 1]`.
    """

    fans: Array
    sources: Array
    offsets: Array
    targets: Array
    values: Array
    n_states: int

    @classmethod
    def from_arcs(cls, arcs: Arcs, n_symbols: int, n_states: int) -> SparseOperators:
        """Store arcs in any order. The weights of parallel ones add up."""
        keys = (arcs.symbols.astype(np.int64) * n_states + arcs.sources) * n_states + arcs.targets
        keys, arc = np.unique(keys, return_inverse=True)
        fans, sizes = np.unique(keys // n_states, return_counts=True)
        return cls(
            fans=offsets_of(np.bincount(fans // n_states, minlength=n_symbols)),
            sources=(fans % n_states).astype(np.int32),
            offsets=offsets_of(sizes),
            targets=(keys % n_states).astype(np.int32),
            values=arrays.sum_by(arc, arcs.values, len(keys)).astype(arcs.values.dtype),
            n_states=int(n_states),
        )

    @property
    def n_symbols(self) -> int:
        return len(self.fans) - 1

    @property
    def layout(self) -> Layout:
        return Layout(stores_arcs=True, is_sparse=True)

    def arcs(self) -> Arcs:
        symbols = np.repeat(np.arange(self.n_symbols), np.diff(self.offsets[self.fans]))
        return Arcs(symbols, self.arc_sources(), self.targets, self.values)

    def arc_sources(self) -> Array:
        return np.repeat(self.sources, np.diff(self.offsets))

    def check(self, n_states: int) -> None:
        require(self.n_states == n_states, f"The transitions are not over {n_states} states.")
        check_array("values", self.values, np.float64, None)
        check_indices("sources", self.sources, None, n_states)
        check_indices("targets", self.targets, len(self.values), n_states)
        check_offsets("fans", self.fans, None, len(self.sources))
        check_offsets("offsets", self.offsets, len(self.sources), len(self.values))

    def dense(self) -> Array:
        _check_dense(self.n_symbols, self.n_states)
        dense = np.zeros((self.n_symbols, self.n_states, self.n_states), self.values.dtype)
        dense[self.arcs()[:3]] = self.values
        return dense

    def total(self) -> Any:
        cells = self.arc_sources(), self.targets
        return scipy.sparse.coo_array((self.values, cells), (self.n_states,) * 2)

    def times(self, vector: Array) -> Array:
        weights, shape = self.values * vector[self.targets], (self.n_symbols, self.n_states)
        return scipy.sparse.coo_array((weights, self.arcs()[:2]), shape).toarray()

    def take(self, symbols: Array) -> SparseOperators:
        bounds = self.offsets[self.fans]
        sizes = np.diff(bounds)[symbols]
        arcs = self.arcs().take(arrays.spans(bounds[symbols], sizes))
        renamed = arcs._replace(symbols=np.repeat(np.arange(len(symbols)), sizes))
        return self.from_arcs(renamed, len(symbols), self.n_states)

    def with_states(self, states: Array, scales: Array) -> SparseOperators:
        numbers = np.full(self.n_states, -1)
        numbers[states] = np.arange(len(states))
        symbols, sources, targets, values = self.arcs()
        arcs = Arcs(symbols, numbers[sources], numbers[targets], values)
        arcs = arcs.take((arcs.sources >= 0) & (arcs.targets >= 0))
        values = arcs.values * scales[arcs.targets] / scales[arcs.sources]
        return self.from_arcs(arcs._replace(values=values), self.n_symbols, len(states))


def operators_for(arcs: Arcs, n_symbols: int, n_states: int) -> Operators:
    """Store arcs in whichever way suits their number."""
    operators = SparseOperators.from_arcs(arcs.take(arcs.values != 0), n_symbols, n_states)
    is_full = len(operators.values) >= DENSE_SHARE * n_symbols * n_states**2
    return DenseOperators(operators.dense()) if is_full else operators


def weights_of(operators: Any) -> dict[str, Array]:
    """Return the arrays that hold weights, by field, and not those that hold structure."""
    fields = {k: v for k, v in operators._asdict().items() if isinstance(v, np.ndarray)}
    return {name: array for name, array in fields.items() if array.dtype.kind == "f"}


def _dense_step(operators: Any, symbols: Array, states: Array, out: Array, cutoff: float) -> None:
    _step_by_slot(operators.matrices, symbols, states, out, cutoff)


def _factor_step(operators: Any, symbols: Array, states: Array, out: Array, cutoff: float) -> None:
    left, right, offsets, rows, columns, values, slots, matrices = operators
    n_rows, n_states = states.shape
    chosen = np.empty(n_rows, np.int32)
    for i in range(n_rows):
        chosen[i] = slots[symbols[i]] if symbols[i] < len(slots) else len(matrices)
    _step_by_slot(matrices, chosen, states, out, cutoff)
    for i in range(n_rows):
        if symbols[i] >= len(slots):
            continue
        row, reached = -1, 0.0
        for cell in range(offsets[symbols[i]], offsets[symbols[i] + 1]):
            if rows[cell] != row:
                row, reached = rows[cell], 0.0
                for j in range(n_states):
                    reached += states[i, j] * left[row, j]
            weight, column = reached * values[cell], columns[cell]
            for j in range(n_states):
                out[i, j] += weight * right[column, j]


def _hmm_step(operators: Any, symbols: Array, states: Array, out: Array, cutoff: float) -> None:
    emitted = np.empty_like(states)
    emit(operators.emissions, symbols, states, emitted)
    multiply(emitted, operators.moves, out)


def _sparse_step(operators: Any, symbols: Array, states: Array, out: Array, cutoff: float) -> None:
    fans, sources, offsets, targets, values, _ = operators
    for i in range(len(states)):
        for j in range(states.shape[1]):
            out[i, j] = 0
        if symbols[i] >= len(fans) - 1:
            continue
        # Unsigned indices spare the check for negative ones, which would double the cost.
        for fan in range(np.uint64(fans[symbols[i]]), np.uint64(fans[symbols[i] + 1])):
            weight = states[i, np.uint32(sources[fan])]
            if abs(weight) > cutoff:
                for arc in range(np.uint64(offsets[fan]), np.uint64(offsets[fan + 1])):
                    out[i, np.uint32(targets[arc])] += weight * values[arc]


def cutoff_for(operators: Operators, n_states: int, cutoff: float) -> float | None:
    """Return None where a step gains by BLAS. Other steps are then spared compiling it."""
    has_matrices = not operators.layout.is_sparse and operators.layout.moves is None
    return None if has_matrices and cutoff <= 0 and n_states >= FEWEST_BLAS_STATES else cutoff


def dispatched(versions: dict[type, Callable[..., None]]) -> Callable[..., None]:
    """Return the function that runs the version for the storage of its first argument.

    In a kernel the choice is made while compiling, so only the storage in use is compiled.
    """

    def run(operators: Any, *arguments: Any) -> None:
        versions[type(operators)](operators, *arguments)

    @overload(run, jit_options=OPTIONS, strict=False)
    def choose(operators: Any, *arguments: Any) -> Callable[..., None]:
        return versions[operators.instance_class]

    return run


STEPS: dict[type, Callable[..., None]] = {
    DenseOperators: _dense_step,
    FactoredOperators: _factor_step,
    HMMOperators: _hmm_step,
    SparseOperators: _sparse_step,
}
step = dispatched(STEPS)


@kernel
def emit(emissions: Array, symbols: Array, states: Array, out: Array) -> None:
    """Set `out[i] = states[i] * emissions[symbols[i]]`."""
    for i in range(len(states)):
        symbol = symbols[i]
        if symbol < len(emissions):
            for j in range(states.shape[1]):
                out[i, j] = states[i, j] * emissions[symbol, j]
        else:
            for j in range(states.shape[1]):
                out[i, j] = 0


@kernel
def multiply(rows: Array, matrix: Array, out: Array) -> None:
    """Set `out = rows @ matrix`."""
    if len(rows) >= FEWEST_BLAS_ROWS or matrix.size > 4096:
        np.dot(rows, matrix, out)
        return
    for i in range(len(rows)):
        for j in range(matrix.shape[1]):
            out[i, j] = 0
        for k in range(len(matrix)):
            weight = rows[i, k]
            for j in range(matrix.shape[1]):
                out[i, j] += weight * matrix[k, j]


@kernel
def _step_by_slot(matrices: Array, slots: Array, states: Array, out: Array, cutoff: Any) -> None:
    """Set `out[i] = states[i] @ matrices[slots[i]]`, or zero where there is no such matrix."""
    n_rows, n_states = states.shape
    if cutoff is None:  # noqa: SIM102  (Numba leaves out a branch that tests only this)
        if n_rows >= FEWEST_BLAS_ROWS:
            _step_in_groups(matrices, slots, states, out)
            return
    least = 0.0 if cutoff is None else cutoff
    for i in range(n_rows):
        for j in range(n_states):
            out[i, j] = 0
        slot = slots[i]
        if slot >= len(matrices):
            continue
        for k in range(n_states):
            weight = states[i, k]
            if abs(weight) > least:
                for j in range(n_states):
                    out[i, j] += weight * matrices[slot, k, j]


@kernel
def _step_in_groups(matrices: Array, slots: Array, states: Array, out: Array) -> None:
    """Make one matrix product of all the rows that read the same symbol."""
    n_rows, n_states = states.shape
    gathered, products = np.empty_like(states), np.empty_like(states)
    # A linked list of the rows of each slot; links[n_rows + slot] is its first.
    links = np.empty(n_rows + len(matrices), np.int32)
    for slot in range(len(matrices)):
        links[n_rows + slot] = -1
    for i in range(n_rows):
        if slots[i] < len(matrices):
            links[i] = links[n_rows + slots[i]]
            links[n_rows + slots[i]] = i
        else:
            for j in range(n_states):
                out[i, j] = 0
    for slot in range(len(matrices)):
        size, i = 0, links[n_rows + slot]
        while i >= 0:
            for j in range(n_states):
                gathered[size, j] = states[i, j]
            size, i = size + 1, links[i]
        if size:
            multiply(gathered[:size], matrices[slot], products[:size])
        size, i = 0, links[n_rows + slot]
        while i >= 0:
            for j in range(n_states):
                out[i, j] = products[size, j]
            size, i = size + 1, links[i]
