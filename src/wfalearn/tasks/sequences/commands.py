"""Models of sequences on the command line."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import wfalearn as wl
from wfalearn.data.corpus import describe
from wfalearn.formats.spice import format_rankings
from wfalearn.formats.text import Spelling
from wfalearn.runtime.errors import InputError, check_choice, require
from wfalearn.runtime.threads import threads
from wfalearn.tasks.job import Job
from wfalearn.tasks.sequences.streams import MOST_GATHERED
from wfalearn.terminal.console import say
from wfalearn.terminal.options import as_flags, is_small_file, parts_for, read_for
from wfalearn.terminal.tables import write_table, writing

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
    data, n_sequences, n_tokens = _read(job, wl.read_sequences, wl.stream_sequences)
    is_one_run = n_sequences == 1 and n_tokens >= SHORTEST_RUN
    if is_one_run:
        say("One long sequence is learned as a process that never stops.")
    return model.set_params(ends=not (no_ends or is_one_run)), data


def update(job: Job, model: Any, **options: Any) -> "wl.Corpus | wl.Stream":
    """Read more data for a model. The command that made it may be given again."""
    methods = {name: method for method, name in ESTIMATORS.items()}
    own = {
        **model.get_params(),
        "method": methods.get(type(model).__name__),
        "no_ends": not model.ends,
    }
    changed = [name for name, value in options.items() if own.get(name) != value]
    require(not changed, f"An update keeps its model's {as_flags(changed)}.")
    if not model.history_:
        say("The model kept no sequences, so its own samples stand in. Rare patterns may be lost.")
    return _read(job, model.read, model.stream)[0]


def _read(
    job: Job, read: Callable[..., "wl.Corpus"], stream_from: Callable[..., "wl.Stream"]
) -> tuple["wl.Corpus | wl.Stream", int, int]:
    """Return little data whole and more as a stream, with its numbers of sequences and symbols."""
    options = job.reading.for_sequences()
    if is_small_file(job.data) and not job.on_cluster:
        corpus = read(job.data, **options)
        say(f"Read {corpus.summary()}")
        n_tokens = len(corpus.batch.tokens)
        return corpus if n_tokens <= MOST_GATHERED else wl.Stream.of(corpus), len(corpus), n_tokens
    stream = stream_from(job.data, **options)
    stream.on_cluster = job.on_cluster
    with threads(job.n_jobs):
        survey = stream.survey()
    require(survey.n_sequences, f"{job.data} holds no sequences.")
    say(f"Read {describe(survey.n_sequences, survey.n_tokens, len(survey.counts), stream.reading)}")
    return stream, survey.n_sequences, survey.n_tokens


def _estimator(method: str, options: dict[str, Any]) -> Any:
    """Return the method's estimator. For auto, that is the first which takes all the options."""
    check_choice("--method", method, ESTIMATORS)
    require("balanced" not in options, "--balanced is for --task classify.")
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
    parts = parts_for(fitted, job.data, job.reading)
    if ranking:
        with writing(job.output) as stream:
            stream.writelines(format_rankings(fitted.top_k(part, top)) for part in parts)
        return
    spelling = Spelling(fitted.encoding_.alphabet, fitted.reading_)
    events = list(map(spelling.symbol, occurs))

    def rows(prefixes: wl.Corpus) -> Iterator[tuple]:
        extras: Any = [()] * len(prefixes)
        if steps_left or occurs:
            left, chances = wl.outlook(fitted, prefixes, events, horizon=horizon)
            columns = [left.round(2).tolist()] * steps_left + chances.T.round(4).tolist()
            extras = zip(*columns, strict=True)
        guesses: Any
        if continuations:
            ending = [wl.END] * fitted.ends
            found = wl.continuations(fitted, prefixes, top, horizon=horizon)
            guesses = ([(spelling.write(rest + ending), p) for rest, p in each] for each in found)
        else:
            symbols, probabilities = fitted.rank(prefixes, top)
            guesses = map(zip, symbols, probabilities.tolist())
        return (
            (name, rank, *guess, *extra)
            for name, each, extra in zip(prefixes.ids, guesses, extras, strict=True)
            for rank, guess in enumerate(each, 1)
        )

    columns = ["id", "rank", "continuation" if continuations else "symbol", "probability"]
    columns += ["steps_left"] * steps_left + [f"occurs:{name}" for name in occurs]
    write_table(
        columns, chain(rows(next(parts)), chain.from_iterable(map(rows, parts))), job.output
    )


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
