"""Transduction on the command line."""

from pathlib import Path
from typing import Any

import wfalearn as wl
from wfalearn.data.alphabet import are_characters
from wfalearn.tasks.task import Commands, Job
from wfalearn.tasks.transduction.files import read_lexicon
from wfalearn.tasks.transduction.measures import rewriting_measures
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table

OPTIONS = "sequence", "label", "separator", "encoding"


def prepare(job: Job, effort: str = "normal") -> tuple:
    inputs, outputs = wl.read_pairs(job.data, **job.reading_options(*OPTIONS))
    assert outputs is not None
    say(f"Read {len(inputs):,} pairs. The first is {inputs[0]!r:.80} -> {outputs[0]!r:.80}")
    return wl.Transducer(effort), inputs, outputs


def _like(fitted: Any) -> dict[str, Any]:
    """A model that was fitted in Python has only its alphabets to say how cells are split."""

    def split(alphabet: Any) -> dict[str, Any]:
        return {"split": "characters" if are_characters(alphabet) else "words", "separator": None}

    guessed = {**split(fitted.encoding_.alphabet), "outputs": split(fitted.outputs_)}
    return guessed | fitted.reading_


def _read(job: Job, fitted: Any, lexicon: Path | None, labelled: bool) -> tuple:
    like, options = _like(fitted), job.reading_options(*OPTIONS)
    inputs, outputs = wl.read_pairs(job.data, labelled=labelled, like=like, **options)
    words = None
    if lexicon:
        by_name = {str(symbol): symbol for symbol in fitted.outputs_}
        entries = read_lexicon(lexicon, like["outputs"]).items()
        words = {tuple(by_name.get(s, s) for s in word): count for word, count in entries}
        if unknown := {s for word in words for s in word if s not in fitted.outputs_}:
            say(f"The lexicon has {len(unknown):,} symbols that no training output had.")
    outputs = outputs and outputs.spelled_as(fitted.outputs_)
    return inputs.spelled_as(fitted.encoding_.alphabet), outputs, words


def predict(job: Job, fitted: Any, top: int = 1, lexicon: Path | None = None) -> None:
    inputs, _, words = _read(job, fitted, lexicon, labelled=False)
    like = _like(fitted)
    gaps = [" " * (side["split"] == "words") for side in (like, like["outputs"])]
    rows = (
        (key, gaps[0].join(map(str, x)), rank, gaps[1].join(map(str, y)), probability)
        for key, x, guesses in zip(
            inputs.ids, inputs, fitted.top_k(inputs, top, words), strict=True
        )
        for rank, (y, probability) in enumerate(guesses, 1)
    )
    write_table(["id", "input", "rank", "output", "probability"], rows, job.output)


def evaluate(job: Job, fitted: Any, lexicon: Path | None = None) -> dict[str, float]:
    inputs, outputs, words = _read(job, fitted, lexicon, labelled=True)
    return rewriting_measures(fitted.predict(inputs, words), list(outputs))


COMMANDS = Commands(prepare, predict, evaluate)
