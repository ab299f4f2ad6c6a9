"""Transduction on the command line."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet, are_characters
from wfalearn.data.corpus import number_symbols
from wfalearn.data.reading import UNREAD, Reading
from wfalearn.formats.splitting import LIST_SPLITS
from wfalearn.runtime.errors import require
from wfalearn.tasks.task import Commands, Job
from wfalearn.tasks.transduction.edits import align
from wfalearn.tasks.transduction.files import read_lexicon, read_pairs
from wfalearn.tasks.transduction.model import FittedTransducer
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table

OPTIONS = "format", "sequence", "label", "split", "separator", "sheet", "encoding"


def prepare(job: Job, effort: str = "normal") -> tuple:
    from wfalearn.tasks.transduction.estimator import Transducer  # loads scikit-learn

    inputs, outputs = read_pairs(job.data, **job.reading_options(*OPTIONS))
    assert outputs is not None
    reading = f"{inputs.reading.but(outputs=None)}; outputs: {outputs.reading}"
    say(f"Read {len(inputs):,} pairs ({reading})")
    say(f"The first is {inputs[0]!r:.80} -> {outputs[0]!r:.80}")
    return Transducer(effort), inputs, outputs


def _like(fitted: FittedTransducer) -> tuple[Reading, Reading]:
    """Return how inputs and outputs are read. For a model fitted in Python, its alphabets say."""

    def completed(reading: Reading, alphabet: Alphabet) -> Reading:
        guess = "characters" if are_characters(alphabet) else "words"
        return reading.but(split=reading.split or guess)

    outputs = completed(fitted.reading.outputs or UNREAD, fitted.outputs)
    return completed(fitted.reading, fitted.encoding.alphabet).but(outputs=outputs), outputs


def _joined(symbols: Sequence[Any], reading: Reading) -> str:
    """Write a sequence as a cell that is split in the model's way."""
    if reading.split in LIST_SPLITS:
        return json.dumps(list(symbols), ensure_ascii=False, default=str)
    split = str(reading.split)
    return {"characters": "", "words": " "}.get(split, split).join(map(str, symbols))


def _read(job: Job, fitted: FittedTransducer, lexicon: Path | None, labelled: bool) -> tuple:
    (like, outputs_like), options = _like(fitted), job.reading_options(*OPTIONS)
    inputs, outputs = read_pairs(job.data, labelled=labelled, like=like, **options)
    words = None
    if lexicon:
        by_name = {str(symbol): symbol for symbol in fitted.outputs}
        encoding = job.reading.encoding or like.encoding
        reading = outputs_like.but(encoding=encoding, unicode=like.unicode)
        entries = read_lexicon(lexicon, reading).items()
        words = {tuple(by_name.get(s, s) for s in word): count for word, count in entries}
        if unknown := {s for word in words for s in word if s not in fitted.outputs}:
            say(f"The lexicon has {len(unknown):,} symbols that no training output had.")
    outputs = outputs and outputs.spelled_as(fitted.outputs)
    return inputs.spelled_as(fitted.encoding.alphabet), outputs, words


def predict(job: Job, fitted: FittedTransducer, top: int = 1, lexicon: Path | None = None) -> None:
    inputs, _, words = _read(job, fitted, lexicon, labelled=False)
    like, outputs_like = _like(fitted)
    rows = (
        (key, _joined(x, like), rank, _joined(y, outputs_like), probability)
        for key, x, best in zip(inputs.ids, inputs, fitted.top_k(inputs, top, words), strict=True)
        for rank, (y, probability) in enumerate(best, 1)
    )
    write_table(["id", "input", "rank", "output", "probability"], rows, job.output)


def evaluate(job: Job, fitted: FittedTransducer, lexicon: Path | None = None) -> dict[str, float]:
    """Return the share of inputs with a wrong output, and the edits needed per true symbol.

    An input that is listed several times counts once, against the nearest of its outputs.
    """
    inputs, outputs, words = _read(job, fitted, lexicon, labelled=True)
    numbers: dict[tuple, int] = {}
    groups = np.array([numbers.setdefault(tuple(x), len(numbers)) for x in inputs])
    distinct = inputs[np.unique(groups, return_index=True)[1]]
    batch, symbols = number_symbols([*fitted.predict(distinct, words), *outputs])
    require(len(symbols) <= 20_000, "There are too many symbols to compare.")
    truth = batch.window(slice(len(distinct), batch.size))
    distances = align(1 - np.eye(len(symbols) + 1), batch.take(groups), truth).costs
    # Of outputs that are equally near, the longest is taken, whatever their order in the file.
    order = np.lexsort((-truth.lengths, distances, groups))
    nearest = order[np.unique(groups[order], return_index=True)[1]]
    return {
        "word_error": float(np.mean(distances[nearest] > 0)),
        "symbol_error": float(distances[nearest].sum() / max(truth.lengths[nearest].sum(), 1)),
    }


COMMANDS = Commands(prepare, predict, evaluate)
