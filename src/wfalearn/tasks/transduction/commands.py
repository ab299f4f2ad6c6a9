"""Transduction on the command line."""

from pathlib import Path
from typing import Any

import numpy as np

from wfalearn.data.alphabet import are_characters
from wfalearn.data.corpus import number_symbols
from wfalearn.runtime.errors import require
from wfalearn.tasks.task import Commands, Job
from wfalearn.tasks.transduction.edits import align
from wfalearn.tasks.transduction.files import read_lexicon, read_pairs
from wfalearn.tasks.transduction.model import FittedTransducer
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table

OPTIONS = "sequence", "label", "separator", "encoding"


def prepare(job: Job, effort: str = "normal") -> tuple:
    from wfalearn.tasks.transduction.estimator import Transducer  # loads scikit-learn

    inputs, outputs = read_pairs(job.data, **job.reading_options(*OPTIONS))
    assert outputs is not None
    say(f"Read {len(inputs):,} pairs. The first is {inputs[0]!r:.80} -> {outputs[0]!r:.80}")
    return Transducer(effort), inputs, outputs


def _like(fitted: FittedTransducer) -> dict[str, Any]:
    """A model that was fitted in Python has only its alphabets to say how cells are split."""

    def split(alphabet: Any) -> dict[str, Any]:
        return {"split": "characters" if are_characters(alphabet) else "words"}

    guessed = {**split(fitted.encoding.alphabet), "outputs": split(fitted.outputs)}
    return guessed | dict(fitted.reading)


def _read(job: Job, fitted: FittedTransducer, lexicon: Path | None, labelled: bool) -> tuple:
    like, options = _like(fitted), job.reading_options(*OPTIONS)
    inputs, outputs = read_pairs(job.data, labelled=labelled, like=like, **options)
    words = None
    if lexicon:
        by_name = {str(symbol): symbol for symbol in fitted.outputs}
        entries = read_lexicon(lexicon, like["outputs"]).items()
        words = {tuple(by_name.get(s, s) for s in word): count for word, count in entries}
        if unknown := {s for word in words for s in word if s not in fitted.outputs}:
            say(f"The lexicon has {len(unknown):,} symbols that no training output had.")
    outputs = outputs and outputs.spelled_as(fitted.outputs)
    return inputs.spelled_as(fitted.encoding.alphabet), outputs, words


def predict(job: Job, fitted: FittedTransducer, top: int = 1, lexicon: Path | None = None) -> None:
    inputs, _, words = _read(job, fitted, lexicon, labelled=False)
    like = _like(fitted)
    in_gap, out_gap = (" " if side["split"] == "words" else "" for side in (like, like["outputs"]))
    rows = (
        (key, in_gap.join(map(str, x)), rank, out_gap.join(map(str, y)), probability)
        for key, x, best in zip(inputs.ids, inputs, fitted.top_k(inputs, top, words), strict=True)
        for rank, (y, probability) in enumerate(best, 1)
    )
    write_table(["id", "input", "rank", "output", "probability"], rows, job.output)


def evaluate(job: Job, fitted: FittedTransducer, lexicon: Path | None = None) -> dict[str, float]:
    """Return the share of outputs with any mistake, and the edits needed per true symbol."""
    inputs, outputs, words = _read(job, fitted, lexicon, labelled=True)
    batch, symbols = number_symbols([*fitted.predict(inputs, words), *outputs])
    require(len(symbols) <= 20_000, "There are too many symbols to compare.")
    guesses, truth = map(batch.window, (slice(0, len(inputs)), slice(len(inputs), batch.size)))
    distances = align(1 - np.eye(len(symbols) + 1), guesses, truth).costs
    return {
        "word_error": float(np.mean(distances > 0)),
        "symbol_error": float(distances.sum() / max(len(truth.tokens), 1)),
    }


COMMANDS = Commands(prepare, predict, evaluate)
