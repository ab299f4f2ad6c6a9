"""The labelled strings of the Abbadingo and StaMinA competitions, and of FlexFringe.

FlexFringe extends Abbadingo's format: any field may be followed by `:attributes` and `/data`, as in
the header `6 2:1` or the row `1 2 a:0.5 b/x`. These annotations are dropped.
"""

import re
import warnings
from operator import itemgetter
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.formats.spice import (
    LINES_INSPECTED,
    Rows,
    fields_of,
    find_header,
    first_rows,
    fitting_share,
    parse_header,
    whole_number,
)
from wfalearn.runtime.arrays import Array, offsets_of, spans

STAMINA_LABELS = {"+": 1, "-": 0, "?": None}
# A field that begins with a mark, such as the path /home, has no annotation.
ANNOTATED = re.compile(r"(?<![^\s;])([^\s;:/]+)[:/][^\s;]*")
ANNOTATED_CELL = re.compile(r"(?<![^,])([^,:/]+)[:/][^,]*")
ANNOTATED_LENGTH = re.compile(r"^(\s*\S+\s+\d+)[:/]\S*")


def _bare(line: str) -> str:
    """Drop annotations. A comma divides attributes, unless it is all that divides the fields."""
    if ":" not in line and "/" not in line:
        return line
    is_spaced = ";" in line or len(line.split(maxsplit=1)) > 1
    return (ANNOTATED if is_spaced else ANNOTATED_CELL).sub(itemgetter(1), line)


def looks_like_flexfringe(opening: list[str]) -> bool:
    """Tell whether a file's first lines have annotations, and are Abbadingo's without them."""
    first = opening[:LINES_INSPECTED]
    bare = list(map(_bare, first))
    header = find_header(bare)
    if header is None or bare[header:] == first[header:]:
        return False
    rows, declared = first_rows(bare[header + 1 :]), int(fields_of(bare[header])[0])
    return fitting_share(rows, 1) >= 0.8 and (len(rows) >= 5 or len(rows) == declared)


def _named(rows: Rows, tokens: Array) -> dict[str, Any]:
    """Return the words of some tokens, each with its value: an integer, if every one is."""
    words = [rows.words[code] for code in np.flatnonzero(np.bincount(tokens))]
    is_numbered = all(str(whole_number(word)) == word != "-1" for word in words)
    return {word: int(word) if is_numbered else word for word in words}


def _corpus(rows: Rows, n_before: int, labels: dict[str, Any]) -> Corpus:
    lengths = rows.sizes - n_before
    tokens = rows.tokens[spans(rows.starts + n_before, lengths)]
    symbols = _named(rows, tokens)
    alphabet = Alphabet(sorted(symbols.values()))
    batch = Batch(alphabet.encode(map(symbols.get, rows.words)).take(tokens), offsets_of(lengths))
    meanings = np.fromiter(map(labels.get, rows.words), object)
    return Corpus.from_codes(batch, alphabet, None, meanings[rows.tokens[rows.starts]].tolist())


def parse_abbadingo(lines: list[str], name: str, *, whole_symbols: bool = False) -> Corpus:
    """Read the header `count alphabet_size`, then `label length s1 s2 ...`. Label -1 is none.

    With `whole_symbols`, a `:` or `/` in a symbol or a label is part of it.
    """
    header = parse_header(list(map(_bare, lines[:LINES_INSPECTED])), name, "an Abbadingo")
    body = lines[header.line :]
    if whole_symbols:
        bare = [ANNOTATED_LENGTH.sub(itemgetter(1), line) for line in body]
    else:
        bare = list(map(_bare, body))
    rows = Rows(bare, name, header.line)
    declared = rows.values[rows.tokens.take(rows.starts + 1, mode="clip")]
    if (wrong := (rows.sizes < 2) | (declared != rows.sizes - 2)).any():
        problem = "expected a label, a length, and that many symbols."
        raise rows.error(rows.starts[wrong.argmax()], problem)
    labels = rows.tokens[rows.starts]
    is_label = np.array([word != "-1" for word in rows.words], bool)
    corpus = _corpus(rows, 2, _named(rows, labels[is_label[labels]]))
    if len(corpus.alphabet) > header.n_symbols and not whole_symbols:
        firsts = np.sort(np.unique(corpus.batch.tokens, return_index=True)[1])
        place = spans(rows.starts + 2, rows.sizes - 2)[firsts[header.n_symbols]]
        raise rows.error(place, f"there are more symbols than the {header.n_symbols} declared.")
    header.check_count(len(corpus), name)
    if len(corpus.alphabet) < header.n_symbols and bare != body:
        _warn_if_meant_whole(body, name, header.n_symbols)
    return corpus


def _warn_if_meant_whole(body: list[str], name: str, n_declared: int) -> None:
    if len({symbol for line in body for symbol in line.split()[2:]}) == n_declared:
        warnings.warn(
            f"{name}: a symbol is what precedes : or /, as in FlexFringe, but the header counts "
            f"{n_declared:,} whole symbols. Use --split words to keep them whole.",
            stacklevel=2,
        )


def looks_like_stamina(rows: list[list[str]]) -> bool:
    return 10 * sum(row[0] in STAMINA_LABELS for row in rows) >= 9 * len(rows) > 0


def parse_stamina(lines: list[str], name: str) -> Corpus:
    """Read rows that begin with + (label 1), - (label 0) or ? (no label)."""
    rows = Rows(lines, name)
    is_label = np.array([word in STAMINA_LABELS for word in rows.words], bool)
    if (wrong := ~is_label[rows.tokens[rows.starts]]).any():
        raise rows.error(rows.starts[wrong.argmax()], "a StaMinA row begins with +, - or ?.")
    return _corpus(rows, 1, STAMINA_LABELS)
