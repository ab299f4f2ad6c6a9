"""The loop that strings and trees share: conjecture, refute, grow, and report."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

import numpy as np

from wfalearn.hankel.queries.oracle import Oracle, Teacher
from wfalearn.hankel.queries.report import Report, WeightedInputs
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.spectrum import Spectrum
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError, require

NEGLIGIBLE = 1e-13  # of the largest value
MOST_SEARCHED, MOST_KEPT_WITNESSES, MOST_SHRINKING_STEPS = 100_000, 200, 30


class Table(Protocol):
    """A Hankel block that grows. It leaves `reserve` queries of the budget unspent."""

    oracle: Oracle[Any]
    spectrum: Spectrum

    def hypothesis(self) -> Any:
        """Return the automaton of the block's rank."""

    def extend(self, reserve: int) -> bool:
        """Grow by one symbol. Tell whether that raised the rank."""

    def add_counterexample(self, witness: Any, reserve: int) -> bool:
        """Grow by the parts of an input. Tell whether the block changed."""

    def approximations(self, n_states: int | None) -> list[Any]:
        """Return automata with at most this many states, or with several numbers of them."""


class Tester(Protocol):
    """A source of inputs on which an automaton may be wrong."""

    noun: str

    def weigh(self, automaton: Any, inputs: Sequence[Any]) -> Array: ...

    def random(self, n: int) -> list[Any]:
        """Return inputs that owe nothing to what has been learned."""

    def guided(self, automaton: Any, n: int) -> list[Any]:
        """Return inputs that suit the automaton, and inputs next to the block."""

    def variants(self, known: Sequence[Any], n: int) -> list[Any]:
        """Return known inputs with parts repeated, changed or exchanged."""

    def far(self, automaton: Any) -> list[Any]:
        """Return inputs much larger than the block's, where a counter would wrap or saturate."""

    def sweep(self, most: int) -> list[Any]:
        """Return inputs that hold every short pattern, however large the alphabet is."""

    def count_of_size(self, size: int) -> int: ...

    def all_of_size(self, size: int) -> list[Any]: ...

    def conclusive_size(self, n_states: int, is_varied: bool) -> float:
        """Return a size up to which a sparse function must be checked on every input.

        It `is_varied` if guided checks found many inputs on which it is not zero.
        """

    def smaller(self, witness: Any) -> list[Any]:
        """Return the input with one part or another left out."""

    def weighted(self, guide: Any, n: int) -> WeightedInputs | None:
        """Return a sample of the inputs that carry the guide's weight, or None if it diverges."""


class Learner:
    """Learns one function from its values and, if there is one, from an equivalence oracle.

    Args:
        examples: Inputs that the caller says matter.
        teacher: The equivalence oracle.
    """

    def __init__(
        self, table: Table, tester: Tester, examples: Sequence[Any], teacher: Teacher | None
    ) -> None:
        self.oracle = oracle = table.oracle
        self.table, self.tester, self.teacher = table, tester, teacher
        self.examples = list(dict.fromkeys(examples))
        require(
            2 * len(self.examples) <= oracle.max_queries,
            f"The {len(self.examples):,} examples need over half of max_queries; raise it.",
        )
        allowance = int(SETTINGS.check_share * oracle.max_queries)
        self.n_checks = min(SETTINGS.n_checks, allowance)
        # Growth leaves queries for the checks, and checks leave them for measuring the error.
        self.error_reserve = 2 * self.n_checks
        self.check_reserve = self.error_reserve + min(allowance, 5 * SETTINGS.n_checks)

        # The first block holds every input of up to one symbol, so those show nothing new.
        is_new = np.array([oracle.size(each) > 1 for each in self.examples], bool)
        self.has_examples = bool(oracle.ask(self.examples)[is_new].any())
        random = oracle.affordable(tester.random(self.n_checks), 0)
        sizes = np.abs(oracle.ask(random))
        self.is_sparse = (sizes > NEGLIGIBLE * sizes.max()).mean() < SETTINGS.sparse_share
        self.checks = dict.fromkeys([*self.examples, *random])
        self.sweep = [] if teacher else tester.sweep(self._share_of_budget(SETTINGS.sweep_share))
        self.passed: set[Any] = set()  # by the present hypothesis
        self.searched_size = -1  # it is right on every input up to this size

    def learn(self, n_states: int | None) -> tuple[Any, Report]:
        """Return the automaton, with at most `n_states` if that is given, and its report."""
        hypothesis, doubt = self._converge()
        if self.oracle.is_all_zero and (doubt or not self.teacher):
            raise InputError(
                f"f is zero on all {len(self.oracle.answers):,} {self.tester.noun}s that were "
                "tried. Give some on which it is not as examples=, or an equivalence oracle as "
                "counterexample=."
            )
        result, guides = hypothesis, [hypothesis]
        is_trusted = not doubt
        is_too_large = n_states is not None and hypothesis.n_states > n_states
        if doubt or is_too_large:
            result, guides = self._approximate(hypothesis, n_states, is_trusted)
        if is_too_large and is_trusted:
            doubt = f"f needs {hypothesis.n_states} states; raise n_states."
        doubt = doubt or self._missing_evidence(hypothesis)

        n_drawn = self.n_checks if doubt else self.n_checks // 3
        error, l1_error = self._errors(result, self._weighted_inputs(guides, n_drawn))
        if is_too_large and is_trusted:
            with suppress(InputError):  # there is no closed form if the squared weights diverge
                norm = np.sqrt(hypothesis.inner(hypothesis))
                error = float(result.distance(hypothesis) / norm) or error
        noise, worst = self.table.spectrum.noise, max(error, l1_error or 0)
        if not (doubt or noise) and worst > SETTINGS.largest_exact_error:
            doubt = f"No check failed, yet its error where the weight lies is {worst:.2g}."
        return result, Report(
            error=error,
            is_exact=not doubt,
            n_queries=len(self.oracle.answers),
            l1_error=l1_error,
            noise=(noise.relative or noise.absolute) if noise else 0.0,
            evidence=doubt or self._evidence(),
        )

    def _converge(self) -> tuple[Any, str]:
        """Grow until nothing refutes the hypothesis. If that fails, also say why."""
        disputed_rank = -1
        while True:
            hypothesis = self.table.hypothesis()
            witness = self._find_counterexample(hypothesis)
            if witness is None and self.teacher:
                witness = self.teacher(hypothesis)
                if witness is not None and not self._is_refuted_by(hypothesis, witness):
                    # The teacher may see finer than the tolerance, so its word is tried once.
                    if hypothesis.n_states <= disputed_rank:
                        return hypothesis, (
                            f"counterexample returned {self._shown(witness)}, where no difference "
                            "from f could be confirmed; let it compare with a tolerance."
                        )
                    disputed_rank = hypothesis.n_states
                    self.table.add_counterexample(witness, self.check_reserve)
                    continue
            if witness is None:
                return hypothesis, ""
            if self.table.extend(self.check_reserve):
                continue
            witness = self._shrunk(hypothesis, witness)
            if not self.table.add_counterexample(witness, self.check_reserve):
                return hypothesis, (
                    f"The last hypothesis, of {hypothesis.n_states} states, was wrong on "
                    f"{self._shown(witness)}. If f is rational, raise max_queries, and n_states if "
                    "it is given."
                )

    def _find_counterexample(self, hypothesis: Any) -> Any:
        """Return the smallest failure in the first batch of checks that has one, or None."""
        self.passed, self.searched_size = set(), -1
        for batch in self._batches(hypothesis):
            wrong = self._wrong(hypothesis, batch)
            if wrong:
                self.checks |= dict.fromkeys(wrong[:MOST_KEPT_WITNESSES])
                return wrong[0]
            self.passed.update(batch)
        return None

    def _batches(self, hypothesis: Any) -> Iterator[list[Any]]:
        """Yield checks within the budget, the cheap and the likely to fail first."""
        yield list(self.checks)
        nonzero = [each for each in self.checks if self.oracle.answers[each]]
        n_round = self.n_checks // 3 + 2
        n_variants = n_round // (3 if self.is_sparse else 8) if nonzero else 0
        for _ in range(1 if self.teacher else self._n_rounds(len(nonzero), hypothesis.n_states)):
            fresh = self.tester.guided(hypothesis, n_round - n_variants)
            fresh += self.tester.variants(nonzero, n_variants)
            yield self.oracle.affordable(fresh, self.error_reserve)
        if self.teacher:
            return
        if self.is_sparse and not self.has_examples:
            yield from self._every_small_input(hypothesis.n_states)
        yield self.oracle.affordable(self.sweep, self.error_reserve)
        yield self.oracle.affordable(self.tester.far(hypothesis), self.error_reserve)

    def _n_rounds(self, n_nonzero: int, n_states: int) -> int:
        """Where most values are zero a check seldom tells anything, so each state needs more."""
        is_mostly_zero = n_nonzero < SETTINGS.mostly_zero_share * len(self.checks)
        return SETTINGS.n_clean_rounds + (n_states // 2 if is_mostly_zero else 0)

    def _every_small_input(self, n_states: int) -> Iterator[list[Any]]:
        """Yield all inputs of each size that the search's share of the budget covers.

        Only a large hypothesis may end this early: a small one may have missed most of f.
        """
        n_spare = self._share_of_budget(SETTINGS.search_share)
        is_large = n_states >= SETTINGS.many_states
        for size in count():
            n_inputs = self.tester.count_of_size(size)
            n_spare -= max(n_inputs, size)  # an alphabet may have few inputs of any size
            if n_spare < 0 or (is_large and self._is_search_conclusive(n_states)):
                return
            batch = self.oracle.affordable(self.tester.all_of_size(size), self.error_reserve)
            yield batch
            if len(batch) < n_inputs:
                return
            self.searched_size = size

    def _is_search_conclusive(self, n_states: int) -> bool:
        """Tell whether the checks saw enough of a sparse function to speak for the rest of it."""
        n_nonzero = sum(self.oracle.answers[each] != 0 for each in self.passed)
        n_assumed = max(n_states, SETTINGS.fewest_assumed_states)
        enough = self.tester.conclusive_size(n_assumed, n_nonzero >= SETTINGS.varied_support)
        return n_nonzero >= SETTINGS.fewest_nonzero and self.searched_size >= enough

    def _share_of_budget(self, share: float) -> int:
        return min(int(share * self.oracle.max_queries), MOST_SEARCHED)

    def _wrong(self, automaton: Any, inputs: list[Any]) -> list[Any]:
        """Return the inputs on which the automaton and the function disagree, smallest first."""
        if not inputs:
            return []
        truth = self.oracle.ask(inputs)
        allowed = self.oracle.tolerances(inputs, self.table.spectrum.noise)
        with np.errstate(over="ignore", invalid="ignore"):
            agrees = np.abs(self.tester.weigh(automaton, inputs) - truth) <= allowed
        return sorted((inputs[i] for i in np.flatnonzero(~agrees)), key=self.oracle.size)

    def _is_refuted_by(self, hypothesis: Any, witness: Any) -> bool:
        asked = self.oracle.affordable([witness], 0)
        self.checks |= dict.fromkeys(asked)
        return bool(self._wrong(hypothesis, asked))

    def _shrunk(self, hypothesis: Any, witness: Any) -> Any:
        """Cut a counterexample down while it stays one, since its parts cost their square."""
        for _ in range(MOST_SHRINKING_STEPS):
            smaller = self.oracle.affordable(self.tester.smaller(witness), self.check_reserve)
            wrong = self._wrong(hypothesis, smaller)
            if not wrong:
                break
            witness = wrong[0]
        self.checks[witness] = None
        return witness

    def _shown(self, witness: Any) -> str:
        return f"{self.oracle.decode(witness)!r:.200}"

    def _missing_evidence(self, hypothesis: Any) -> str:
        """Say why passing the checks does not show that the hypothesis is exact, if it does not."""
        if self.teacher:
            return ""
        if not self.table.spectrum.has_clear_rank:
            return "It agrees with f to within rounding, but rounding may hide further states."
        if max(len(self.passed), self.oracle.n_left - self.error_reserve) < SETTINGS.fewest_checks:
            return f"The budget left only {len(self.passed)} checks; raise max_queries."
        is_searched = self._is_search_conclusive(hypothesis.n_states)
        if self.is_sparse and not (self.has_examples or is_searched):
            return (
                f"No check failed, but f is zero on nearly every random {self.tester.noun}, so "
                "part of it may be unseen; give examples= of each part, or counterexample=."
            )
        return ""

    def _evidence(self) -> str:
        text = f"It passed {len(self.passed):,} checks"
        if self.examples:
            text += ", among them the examples and variants of them"
        return text + (", and the equivalence oracle accepted it." if self.teacher else ".")

    def _approximate(
        self, hypothesis: Any, n_states: int | None, is_trusted: bool
    ) -> tuple[Any, list[Any]]:
        """Return the best automaton of the allowed size, and the best of any size as guides."""
        any_size, guides = [hypothesis], [hypothesis]
        if not is_trusted:  # at full rank it may fit the block and be wild elsewhere
            any_size += self.table.approximations(None)
            known = WeightedInputs.once_each(list(self.checks))
            errors = np.array([self._errors(each, known)[0] for each in any_size])
            best, *others = np.argsort(errors, kind="stable")[: SETTINGS.n_guides]
            usable = [i for i in others if errors[i] < SETTINGS.worst_guide]
            guides = [any_size[i] for i in [best, *usable]]
        candidates = any_size
        if n_states is not None:
            candidates = [each for each in any_size if each.n_states <= n_states]
            candidates += self.table.approximations(n_states)
            if guides[0].n_states > n_states:
                with suppress(InputError):  # truncation needs squared weights that sum
                    candidates.append(guides[0].truncate(n_states))
        inputs = self._weighted_inputs(guides, self.n_checks)
        errors = np.array([self._errors(each, inputs)[0] for each in candidates])
        slack = SETTINGS.nearly_as_good if n_states is None else 1.0
        good = np.flatnonzero(errors <= slack * errors.min())
        return candidates[min(good, key=lambda i: (candidates[i].n_states, errors[i]))], guides

    def _weighted_inputs(self, guides: list[Any], most: int) -> WeightedInputs:
        """Return fresh inputs and the known checks, weighted to stand for all inputs."""
        n = min(most, self.oracle.n_left)
        samples = (self.tester.weighted(guide, n) for guide in guides if guide.n_states and n)
        sample = next((each for each in samples if each is not None), None)
        if sample is None:
            fresh = self.tester.guided(guides[0], n) if n else []
            sample = WeightedInputs.once_each(self.oracle.affordable(fresh, 0))
        return sample.with_known(list(self.checks))

    def _errors(self, automaton: Any, sample: WeightedInputs) -> tuple[float, float | None]:
        """Return the relative l2 error, and the l1 error if the answers are a mass."""
        truth = self.oracle.ask(sample.inputs)
        with np.errstate(over="ignore", invalid="ignore"):
            estimate = self.tester.weigh(automaton, sample.inputs)
        # Rounding takes the mass away from the long strings, so it cannot be compared there.
        is_mass = sample.covers_mass and not self.table.spectrum.noise
        is_mass = is_mass and truth.min() >= -NEGLIGIBLE * truth.max()
        l1_error = sample.relative_error(truth, estimate, 1) if is_mass else None
        return sample.relative_error(truth, estimate, 2), l1_error
