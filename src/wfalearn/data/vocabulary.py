"""Refusing measurements and identifiers as symbols, before a learner spends minutes on them.

Counts cannot tell a column of ids from a large vocabulary that is seen once, and renaming symbols
should change nothing. So symbols that never recur are refused only on further evidence: a table's
column, a running count, or the spelling of a float, a hash or a time.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Symbol, are_characters
from wfalearn.data.batch import Batch
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError

# Below these numbers of symbols a fit is quick, and a real corpus may not yet repeat itself.
FEWEST_MEASUREMENTS, FEWEST_IDENTIFIERS = 200, 500
# Shares of the tokens whose symbol never recurs. No 500 words of Moby-Dick pass 0.63, and rounded
# measurements sometimes coincide.
MEASUREMENT_SHARE, IDENTIFIER_SHARE = 0.5, 0.95
# Among this many sequences, a symbol that is repeated only within one has not recurred.
MANY_SEQUENCES = 100
# Codes such as 250.01 are shorter than this; a float that nobody rounded is longer.
UNROUNDED_LENGTH = 13
# Floats whose median count is this high are levels, however many digits they have.
LEVEL_COUNT = 5
N_INSPECTED = 200
DECLARE_OPTION = "declare them with alphabet="
DECLARE_CORPUS = "pass wl.Corpus(sequences, alphabet=symbols)"
_DECIMAL = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
# A long number, a time or a date, a hash or a part of a UUID, or a long run with a digit in it.
_IDENTIFIER = re.compile(
    r"\d{7}|\d:\d\d|\d[-/.]\d+[-/.]\d|\b(?=[a-z]*\d)([a-f\d]{8,}\b|[a-z\d]{16})", re.IGNORECASE
)


def has_declared_alphabet(sequences: Any) -> bool:
    """Tell whether the caller has vouched for the symbols, by declaring a corpus's alphabet."""
    return bool(getattr(sequences, "is_alphabet_declared", False))


def check_vocabulary(
    batch: Batch,
    symbols: Sequence[Symbol],
    weights: Array,
    *,
    what: str = "symbols",
    column: object = None,
    override: str = DECLARE_OPTION,
    allow_identifiers: bool = False,
) -> None:
    """Refuse training data whose symbols hardly recur, so that nothing can be learned of them.

    Args:
        batch: Codes that index `symbols`. Larger ones, such as that of END, are passed over.
        symbols: The symbol of each code.
        weights: The number of copies of each sequence.
        what: The symbols' name in the message.
        column: The column of a table that they came from.
        override: How a caller in Python overrules the refusal.
        allow_identifiers: For a learner that reads spelling, and so learns from words seen once.
    """
    if len(symbols) < FEWEST_MEASUREMENTS:
        return
    counts = np.bincount(batch.tokens, minlength=len(symbols))[: len(symbols)]
    is_unique = _never_recur(batch, counts, weights)
    is_count = bool(is_unique.any()) and not allow_identifiers and _is_running_count(batch, symbols)
    check_counts(symbols, counts, is_unique, what, column, override, allow_identifiers, is_count)


def check_counts(
    symbols: Sequence[Symbol],
    counts: Array,
    is_unique: Array,
    what: str = "symbols",
    column: object = None,
    override: str = DECLARE_OPTION,
    allow_identifiers: bool = False,
    is_running_count: bool = False,
) -> None:
    """Like `check_vocabulary`, given each symbol's count and whether it never recurs."""
    used = np.flatnonzero(counts)
    if len(used) < FEWEST_MEASUREMENTS:
        return
    share = counts[is_unique].sum() / counts.sum()
    inspected = [symbols[code] for code in used[:: len(used) // N_INSPECTED].tolist()]
    hardly_recur = share >= IDENTIFIER_SHARE and len(used) >= FEWEST_IDENTIFIERS
    may_be_identifiers = hardly_recur and not allow_identifiers and not are_characters(inspected)
    if _are_measurements(inspected, share, np.median(counts[used])):
        cause = "They look like measurements: round them, or bin them into a few levels."
    elif may_be_identifiers and (column or is_running_count or _are_spelled_as_ids(inspected)):
        cause = (
            "Hardly any recurs, so they look like identifiers or times: use the kind of each "
            f"event instead{', by naming its column with --symbol' if column else ''}."
        )
    else:
        return
    place = f'The column "{column}" has' if column else "The data has"
    raise InputError(
        f"{place} {len(used):,} distinct {what} among {counts.sum():,}, such as "
        f"{inspected[0]!r:.40} and {inspected[1]!r:.40}. {cause} To learn them as they are, "
        f"{override}, or use fit --keep-symbols."
    )


def _never_recur(batch: Batch, counts: Array, weights: Array) -> Array:
    """Mark the symbols that were seen in one place. A heavier sequence counts as its copies."""
    has_many = batch.size >= MANY_SEQUENCES
    is_unique = counts <= (batch.lengths.max(initial=0) if has_many else 1)
    if counts[is_unique].sum() < MEASUREMENT_SHARE * counts.sum():
        return np.zeros(len(counts), bool)  # a real vocabulary is spared the passes below
    tokens, rows = _tokens_and_rows(batch, len(counts))
    home = np.empty(len(counts), rows.dtype)
    home[tokens] = rows
    is_unique[tokens[(home[tokens] != rows) | (weights[rows] >= 2)]] = False
    return is_unique


def _are_measurements(symbols: list[Any], unique_share: float, median_count: float) -> bool:
    fractions = [str(symbol) for symbol in symbols if _is_fraction(symbol)]
    if unique_share >= MEASUREMENT_SHARE:
        return 2 * len(fractions) > len(symbols)
    n_unrounded = sum(len(text) >= UNROUNDED_LENGTH for text in fractions)
    return median_count < LEVEL_COUNT and 2 * n_unrounded > len(symbols)


def _is_fraction(symbol: Any) -> bool:
    if isinstance(symbol, str):  # as a file gives it
        return bool(_DECIMAL.fullmatch(symbol))
    return isinstance(symbol, float | np.floating) and not float(symbol).is_integer()


def _are_spelled_as_ids(symbols: list[Any]) -> bool:
    return 2 * sum(bool(_IDENTIFIER.search(str(symbol))) for symbol in symbols) > len(symbols)


def _is_running_count(batch: Batch, symbols: Sequence[Any]) -> bool:
    """Tell whether the symbols only rise along a sequence, only fall, or never change."""
    names = list(map(str, symbols))
    # By length first, so that "row 9" comes before "row 10".
    order = sorted(range(len(names)), key=lambda code: (len(names[code]), names[code]))
    tokens, rows = _tokens_and_rows(batch, len(symbols))
    steps, is_within = np.diff(np.argsort(order)[tokens]), rows[1:] == rows[:-1]
    if is_within.any():
        steps = steps[is_within]
    n_against_the_trend = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    return bool(n_against_the_trend <= (1 - IDENTIFIER_SHARE) * len(steps))


def _tokens_and_rows(batch: Batch, n_symbols: int) -> tuple[Array, Array]:
    is_symbol = batch.tokens < n_symbols
    return batch.tokens[is_symbol], np.repeat(np.arange(batch.size), batch.lengths)[is_symbol]
