"""Models of sequences on the command line."""

from pathlib import Path
from typing import Any

import wfalearn as wl
from wfalearn.cli.console import say
from wfalearn.cli.options import as_flags, read_for
from wfalearn.cli.tables import write_table, writing
from wfalearn.cli.tasks import Job
from wfalearn.formats.spice import format_rankings
from wfalearn.formats.text import Spelling
from wfalearn.runtime.errors import InputError, check_choice, require

ESTIMATORS = {
    "auto": "SequenceModel",
    "em": "EMModel",
    "ngram": "NGramModel",
    "spectral": "SpectralModel",
    "merging": "MergingModel",
}
SHORTEST_RUN = 200


def prepare(job: Job, method: str = "auto", no_ends: bool = False, **options: Any) -> tuple:
    model = _estimator(method, options)
    corpus = wl.read_sequences(job.data, **job.reading.for_sequences())
    say(f"Read {corpus.summary()}")
    is_one_run = len(corpus) == 1 and len(corpus.batch.tokens) >= SHORTEST_RUN
    if is_one_run:
        say("One long sequence is learned as a process that never stops.")
    return model.set_params(ends=not (no_ends or is_one_run)), corpus


def _estimator(method: str, options: dict[str, Any]) -> Any:
    """Return the method's estimator. For auto, that is the first which takes all the options."""
    check_choice("--method", method, ESTIMATORS)
    if method == "merging" and "n_states" in options:
        options["max_states"] = options.pop("n_states")
    for name in ESTIMATORS if method == "auto" else [method]:
        model = getattr(wl, ESTIMATORS[name])()
        if options.keys() <= model.get_params().keys():
            return model.set_params(**options)
    raise InputError(f"--method {method} cannot take {as_flags(options)}.")


def predict(
    job: Job,
    fitted: Any,
    top: int = 5,
    ranking: bool = False,
    continuations: bool = False,
    steps_left: bool = False,
    occurs: tuple[str, ...] = (),
    horizon: int | None = None,
) -> None:
    require(
        not ranking or not (continuations or steps_left or occurs),
        "A --ranking file holds only next symbols.",
    )
    prefixes = read_for(fitted, job.data, job.reading)
    if ranking:
        with writing(job.output) as stream:
            stream.write(format_rankings(fitted.top_k(prefixes, top)))
        return
    spelling = Spelling(fitted.encoding_.alphabet, fitted.reading_)
    columns = ["id", "rank", "continuation" if continuations else "symbol", "probability"]
    extras: Any = [()] * len(prefixes)
    if steps_left or occurs:
        left, chances = wl.outlook(fitted, prefixes, map(spelling.symbol, occurs), horizon=horizon)
        extras = zip(
            *[left.round(2).tolist()] * steps_left, *chances.T.round(4).tolist(), strict=True
        )
        columns += ["steps_left"] * steps_left + [f"occurs:{name}" for name in occurs]
    guesses: Any
    if continuations:
        ending = [wl.END] * fitted.ends
        found = wl.continuations(fitted, prefixes, top, horizon=horizon)
        guesses = ([(spelling.write(symbols + ending), p) for symbols, p in each] for each in found)
    else:
        symbols, probabilities = fitted.rank(prefixes, top)
        guesses = map(zip, symbols, probabilities.tolist())
    rows = (
        (name, rank, *guess, *extra)
        for name, each, extra in zip(prefixes.ids, guesses, extras, strict=True)
        for rank, guess in enumerate(each, 1)
    )
    write_table(columns, rows, job.output)


def evaluate(
    job: Job, fitted: Any, targets: Path | None = None, solution: Path | None = None
) -> dict[str, float]:
    require(not (targets and solution), "Give --targets or --solution, not both.")
    corpus = read_for(fitted, job.data, job.reading)
    if targets:
        return {"ndcg@5": wl.spice_score(fitted, corpus, wl.read_targets(targets))}
    measures = {}
    if solution:
        measures["pautomac_score"] = wl.pautomac_score(fitted, corpus, wl.read_solution(solution))
    return measures | wl.evaluate(fitted, corpus)
