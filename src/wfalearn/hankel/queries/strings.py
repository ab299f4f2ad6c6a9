"""Learning a weighted automaton from the values of strings."""

from collections.abc import Callable, Iterable
from numbers import Number
from typing import Any, cast

from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet, Symbol
from wfalearn.hankel.queries.learner import Learner
from wfalearn.hankel.queries.oracle import Function, Oracle, check_evidence
from wfalearn.hankel.queries.report import Learned, Report
from wfalearn.hankel.queries.settings import SETTINGS
from wfalearn.hankel.queries.string_table import String, StringTable
from wfalearn.hankel.queries.string_tester import StringTester
from wfalearn.runtime.errors import InputError, check_count, count_or_auto, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.tags import store_as


class LearnedWFA(WFA, Learned):
    """An automaton from `learn_function`, with a report on how good it is.

    Attributes:
        is_exact: Whether it passed every check, and the checks were evidence for this function.
        evidence: A sentence on what it passed, or on why it is not known to be exact.
        error: The relative l2 error over all strings, estimated by importance sampling. If the
            squared values do not sum, it is that over the strings checked.
        l1_error: The share of the total weight that is misplaced, if the values are not negative,
            not rounded, and have a finite sum. Otherwise None.
        noise: The rounding found in the answers, or 0. It is absolute for a fixed number of
            decimal places, and otherwise relative.
        n_queries: The number of distinct strings asked about.

    Examples:
        >>> length = wl.learn_function(lambda xs: [len(x) for x in xs], "a", max_queries=2000)
        >>> length.n_states, length.is_exact
        (2, True)
    """

    @classmethod
    def of(cls, wfa: WFA, *report: Any, **named: Any) -> LearnedWFA:
        """Attach a report to an automaton.

        Args:
            wfa: The automaton.
            *report: `error`, `is_exact` and `n_queries`, then optionally `l1_error`, `noise` and
                `evidence`.
            **named: The same, by name.

        Returns:
            The same function, with the report as attributes.

        Examples:
            >>> wl.LearnedWFA.of(wl.random_pfa(2, 2), 0.25, False, 100).error
            0.25
        """
        learned = cls(wfa.initial, wfa.operators, wfa.final, wfa.alphabet, wfa.has_paths)
        learned._set_report(Report(*report, **named))
        return learned


def learn_function(
    f: Function,
    alphabet: Iterable[Symbol],
    examples: Iterable[Iterable[Symbol]] | int | str = (),
    counterexample: Callable[[WFA], Iterable[Symbol] | None] | None = None,
    *,
    n_states: int | str = "auto",
    max_queries: int = 300_000,
    random_state: Any = 0,
) -> LearnedWFA:
    """Learn an automaton from a function's values, by asking for them.

    A Hankel block grows until its automaton passes every check, which it does once it has the rank
    of a rational function. If that takes more than `max_queries` or `n_states`, the result is an
    approximation. Exact learning costs about symbols · states² queries.

    Args:
        f: Takes a list of sequences, and returns a value for each. Values may be rounded.
        alphabet: The symbols.
        examples: Sequences that matter, such as some on which a mostly zero function is not zero.
            A number in this place is taken as `n_states`.
        counterexample: An equivalence oracle. It takes an automaton, and returns a sequence on
            which that is wrong, or None.
        n_states: The most states that the result may have.
        max_queries: The most distinct sequences to ask about.
        random_state: The seed of the checks.

    Returns:
        The automaton. Its `is_exact`, `evidence` and `error` say how far to trust it.

    Raises:
        InputError: If `f` is zero on everything that was tried.

    Examples:
        >>> def is_pet(words):
        ...     return ["".join(word) in ("cat", "dog") for word in words]
        >>> pets = learn_function(is_pet, "acdgot", examples=["cat", "dog"])
        >>> pets.n_states, pets.is_exact, round(pets("dog"))
        (6, True, 1)
    """
    known: Any = examples
    if isinstance(known, Number) or (isinstance(known, str) and known == "auto"):
        require(n_states == "auto", "The number of states is given twice; keep only n_states=.")
        n_states, known = cast(int | str, known), ()
    check_evidence(known, counterexample)
    symbols, wanted = Alphabet(alphabet), count_or_auto("n_states", n_states)
    require(symbols, "The alphabet is empty.")
    check_count("max_queries", max_queries, 8 * (len(symbols) + 1))
    names = tuple(symbols)

    def named(wfa: WFA) -> WFA:
        return WFA(wfa.initial, wfa.operators, wfa.final, symbols, wfa.has_paths)

    def ask_teacher(hypothesis: WFA) -> String | None:
        witness = counterexample(named(hypothesis)) if counterexample else None
        return None if witness is None else _encoded(witness, symbols, "A counterexample")

    strings = [_encoded(example, symbols, "An example") for example in known]
    oracle = Oracle[String](f, max_queries, len, lambda string: [names[code] for code in string])
    most_rows = SETTINGS.rows_per_state * wanted + SETTINGS.spare_rows if wanted else max_queries
    table = StringTable(oracle, len(symbols), most_rows)
    tester = StringTester(table, as_generator(random_state))
    learner = Learner(table, tester, strings, ask_teacher if counterexample else None)
    wfa, report = learner.learn(wanted)
    return LearnedWFA.of(named(wfa), *report)


def _encoded(sequence: Any, symbols: Alphabet, role: str) -> String:
    if not isinstance(sequence, Iterable):
        raise InputError(f"{role} must be a sequence of symbols; got {sequence!r:.80}.")
    listed = list(sequence)
    for symbol in listed:
        if symbol not in symbols:
            raise InputError(
                f"{role}, {sequence!r:.80}, has {symbol!r}, which is not in the alphabet. "
                "Add the symbol to the alphabet, or give the sequence as a list of symbols."
            )
    return tuple(symbols.code(symbol) for symbol in listed)


store_as("LearnedWFA", LearnedWFA, lambda wfa: [wfa * 1, *wfa.report], lambda x: LearnedWFA.of(*x))
