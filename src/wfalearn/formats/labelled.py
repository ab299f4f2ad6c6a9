"""The labelled strings of the Abbadingo and StaMinA competitions, and of FlexFringe."""

from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.formats.spice import Rows, parse_header, whole_number
from wfalearn.runtime.arrays import Array, offsets_of, spans

STAMINA_LABELS = {"+": 1, "-": 0, "?": None}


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


def parse_abbadingo(lines: list[str], name: str) -> Corpus:
    """Read the header `count alphabet_size`, then `label length s1 s2 ...`. Label -1 is none."""
    header = parse_header(lines, name, "an Abbadingo")
    rows = Rows(lines[header.line :], name, header.line)
    declared = rows.values[rows.tokens.take(rows.starts + 1, mode="clip")]
    if (wrong := (rows.sizes < 2) | (declared != rows.sizes - 2)).any():
        problem = "expected a label, a length, and that many symbols."
        raise rows.error(rows.starts[wrong.argmax()], problem)
    labels = rows.tokens[rows.starts]
    is_label = np.array([word != "-1" for word in rows.words], bool)
    corpus = _corpus(rows, 2, _named(rows, labels[is_label[labels]]))
    if len(corpus.alphabet) > header.n_symbols:
        firsts = np.sort(np.unique(corpus.batch.tokens, return_index=True)[1])
        place = spans(rows.starts + 2, rows.sizes - 2)[firsts[header.n_symbols]]
        raise rows.error(place, f"there are more symbols than the {header.n_symbols} declared.")
    header.check_count(len(corpus), name)
    return corpus


def looks_like_stamina(rows: list[list[str]]) -> bool:
    return 10 * sum(row[0] in STAMINA_LABELS for row in rows) >= 9 * len(rows) > 0


def parse_stamina(lines: list[str], name: str) -> Corpus:
    """Read rows that begin with + (label 1), - (label 0) or ? (no label)."""
    rows = Rows(lines, name)
    is_label = np.array([word in STAMINA_LABELS for word in rows.words], bool)
    if (wrong := ~is_label[rows.tokens[rows.starts]]).any():
        raise rows.error(rows.starts[wrong.argmax()], "a StaMinA row begins with +, - or ?.")
    return _corpus(rows, 1, STAMINA_LABELS)
