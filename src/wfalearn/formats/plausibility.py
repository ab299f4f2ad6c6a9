"""The last net under the readers' guesses: a result that cannot be what the user meant."""

import re

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.data.reading import Reading, names_in
from wfalearn.formats.splitting import ARROWS, DASHES, SEPARATORS
from wfalearn.formats.tables.spelling import looks_like_date, looks_like_time_of_day
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError

GUESSED_FORMATS = ("csv", "excel", "parquet", "jsonl", "words", "characters")
FEWEST_SYMBOLS, FEWEST_LINES = 300, 50
# Shares of all the symbols in the data. No 300 words of prose come near the first.
ONCE_SHARE, CLOCK_SHARE = 0.9, 0.04
SEPARATOR_SHARES = {"words": 0.2, "characters": 0.04}
N_INSPECTED = 2000
CLOCK = re.compile(r"(?<![\d:])[0-2]?\d:[0-5]\d:[0-5]\d(?![\d])")


def check_plausible(corpus: Corpus, name: str) -> None:
    """Refuse a corpus whose layout was guessed, if it looks like the result of a wrong guess."""
    batch, reading = corpus.batch, corpus.reading
    if reading.format not in GUESSED_FORMATS or len(batch.tokens) <= FEWEST_SYMBOLS:
        return
    counts = np.bincount(batch.tokens, minlength=len(corpus.alphabet))
    cause = _clocks(corpus) or _separator(corpus, counts) or _lone(corpus)
    cause = cause or _once(corpus, counts) or _column(corpus, counts)
    if cause:
        raise InputError(
            f"{name} seems to be misread ({reading}): {cause}. To learn it as it is read, use "
            "--keep-symbols."
        )


def _remedy(reading: Reading) -> str:
    if reading.symbol:
        return "Name the column of activities with --symbol"
    column = "name the column with --sequence, and " if reading.sequence else ""
    return f"{column}say how to divide it with --split".capitalize()


def _clocks(corpus: Corpus) -> str | None:
    tokens = corpus.batch.tokens
    drawn = tokens[np.random.default_rng(0).integers(len(tokens), size=N_INSPECTED)]
    symbols = list(map(str, corpus.alphabet.decode(drawn)))
    clocks = [
        s for s in symbols if CLOCK.search(s) or looks_like_time_of_day(s) or looks_like_date(s)
    ]
    are_many = len(set(clocks)) > 20 and 4 * len(set(clocks)) > len(set(symbols))
    if len(clocks) < CLOCK_SHARE * len(symbols) or not are_many:
        return None
    if corpus.reading.symbol:
        return f"its symbols are times, such as {clocks[0]!r:.40}. {_remedy(corpus.reading)}"
    return (
        f"many of its symbols are times, such as {clocks[0]!r:.40}. If each line is an event, add "
        "a header that names the case, the activity and the time. For raw log lines, see the "
        "recipe in docs/logs.md"
    )


def _separator(corpus: Corpus, counts: Array) -> str | None:
    reading = corpus.reading
    if reading.symbol:
        return None
    are_letters = "characters" in (reading.format, reading.split)
    least = SEPARATOR_SHARES["characters" if are_letters else "words"] * counts.sum()
    if are_letters:  # a name such as `Berg, Ann` has one
        least = max(least, len(corpus) + 1)
    # In a string of letters, a dash is as likely a hyphen or a gap in an alignment.
    for mark in (*SEPARATORS, *ARROWS, *(() if are_letters else DASHES)):
        is_bracket = mark == ">" and "<" in corpus.alphabet
        if mark in corpus.alphabet and not is_bracket:
            code = corpus.alphabet.code(mark)
            if counts[code] >= least and _is_always_between(corpus.batch, code):
                option = "tab" if mark == "\t" else f"'{mark}'"
                return (
                    f"{mark!r} has become a symbol. If it divides the symbols, use --split {option}"
                )
    return None


def _is_always_between(batch: Batch, code: int) -> bool:
    is_it, filled = batch.tokens == code, batch.lengths > 0
    n_at_edges = (
        is_it[batch.offsets[:-1][filled]].sum() + is_it[batch.offsets[1:][filled] - 1].sum()
    )
    return 20 * (n_at_edges + np.sum(is_it[1:] & is_it[:-1])) < is_it.sum()


def _lone(corpus: Corpus) -> str | None:
    if 50 * np.count_nonzero(corpus.batch.lengths > 1) > len(corpus):
        return None
    reading, example = corpus.reading, corpus.alphabet[corpus.batch.tokens[0]]
    if reading.symbol:
        return (
            f'every case has one event, so "{names_in(reading.case)[0]}" may number the rows. Name '
            "the cases with --case, or cut the log by time with --case none and --gap"
        )
    return f"every sequence has one symbol, such as {example!r:.60}. {_remedy(reading)}"


def _once(corpus: Corpus, counts: Array) -> str | None:
    if np.count_nonzero(counts == 1) < ONCE_SHARE * counts.sum():
        return None
    example = corpus.alphabet[int(np.argmax(counts == 1))]
    return (
        f"nearly every symbol occurs only once, such as {example!r:.60}. {_remedy(corpus.reading)}"
    )


def _column(corpus: Corpus, counts: Array) -> str | None:
    """Notice lines whose first or last field never recurs, while the rest do."""
    batch, reading = corpus.batch, corpus.reading
    if reading.format != "words" or len(corpus) < FEWEST_LINES or not batch.lengths.all():
        return None
    for side, places in ("first", batch.offsets[:-1]), ("last", batch.offsets[1:] - 1):
        tokens = batch.tokens[places]
        once = tokens[counts[tokens] == 1]
        n_elsewhere = np.count_nonzero(counts == 1) - len(once)
        if len(once) >= ONCE_SHARE * len(corpus) and 10 * n_elsewhere < len(once):
            return (
                f"the {side} field of a line, such as {corpus.alphabet[once[-1]]!r:.40}, never "
                "recurs. If the fields are columns, add a header that names them. If lines begin "
                "with their id, remove any heading and use --case 1"
            )
    return None
