"""Models of sequences on the command line."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from wfalearn.data.alphabet import END
from wfalearn.data.corpus import Corpus, describe
from wfalearn.data.stream import Stream
from wfalearn.formats.plausibility import check_plausible
from wfalearn.formats.sequences import read_sequences
from wfalearn.formats.spice import format_rankings, read_solution, read_targets
from wfalearn.formats.streams import stream_sequences
from wfalearn.formats.text import Spelling
from wfalearn.runtime.errors import InputError, check_choice, require
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.inputs import is_small_file, parts_for, read_for
from wfalearn.tasks.sequences import forecasts, metrics
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.tasks.sequences.streams import MOST_GATHERED
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.options import as_flags
from wfalearn.terminal.tables import TYPED_SUFFIXES, suffix_of, write_table, writing

METHODS = {
    "auto": "SequenceModel",
    "em": "EMModel",
    "ngram": "NGramModel",
    "spectral": "SpectralModel",
    "merging": "MergingModel",
    "recurrent": "RecurrentModel",
}
REHEARSAL = "wfalearn.tasks.sequences.rehearsal"
SHORTEST_RUN = 200  # a lone sequence this long is taken to be a stretch of an endless process


def prepare(job: Job, method: str = "auto", no_ends: bool = False, **options: Any) -> tuple:
    """Return the estimator that `fit` asks for, and its data."""
    model = _estimator(method, options)
    data, n_sequences, n_tokens = _read(job, read_sequences, stream_sequences)
    if job.is_guessed:
        check_plausible(data if isinstance(data, Corpus) else next(data.corpora()), job.data)
    is_one_run = n_sequences == 1 and n_tokens >= SHORTEST_RUN
    if is_one_run:
        say("One long sequence is learned as a process that never stops.")
    return model.set_params(ends=not (no_ends or is_one_run)), data


def update(job: Job, model: Any, **options: Any) -> Corpus | Stream:
    """Read more data for a model. The command that made it may be given again."""
    methods = {name: method for method, name in METHODS.items()}
    own = model.get_params()
    own.update(method=methods.get(type(model).__name__), no_ends=not model.ends)
    changed = [name for name, value in options.items() if own.get(name) != value]
    require(not changed, f"An update keeps its model's {as_flags(changed)}.")
    if not model.history_:
        say("The model kept no sequences, so its own samples stand in. Rare patterns may be lost.")
    return _read(job, model.read, model.stream)[0]


def _read(
    job: Job, read: Callable[..., Corpus], stream_from: Callable[..., Stream]
) -> tuple[Corpus | Stream, int, int]:
    """Return little data whole and more as a stream, with its numbers of sequences and symbols."""
    options = job.reading.for_sequences()
    if is_small_file(job.data) and not job.on_cluster:
        corpus = read(job.data, **options)
        say(f"Read {corpus.summary()}")
        n_tokens = len(corpus.batch.tokens)
        return corpus if n_tokens <= MOST_GATHERED else Stream.of(corpus), len(corpus), n_tokens
    stream = stream_from(job.data, **options)
    stream.on_cluster = job.on_cluster
    survey = stream.survey()
    require(survey.n_sequences, f"{job.data} holds no sequences.")
    say(f"Read {describe(survey.n_sequences, survey.n_tokens, len(survey.counts), stream.reading)}")
    return stream, survey.n_sequences, survey.n_tokens


def _estimator(method: str, options: dict[str, Any]) -> Any:
    """Return the method's estimator. For auto, that is the first which takes all the options."""
    from wfalearn.tasks.sequences.estimators import ESTIMATORS  # loads scikit-learn

    check_choice("--method", method, METHODS)
    if method == "merging" and "n_states" in options:
        options["max_states"] = options.pop("n_states")
    for name in METHODS if method == "auto" else [method]:
        model = ESTIMATORS[METHODS[name]]()
        if options.keys() <= model.get_params().keys():
            return model.set_params(**options)
    raise InputError(f"--method {method} cannot take {as_flags(options)}.")


def predict(
    job: Job,
    fitted: FittedSequences,
    top: int = 5,
    ranking: bool = False,
    continuations: bool = False,
    steps_left: bool = False,
    occurs: tuple[str, ...] = (),
    horizon: int | None = None,
) -> None:
    """Write a row for each of the likeliest next symbols, or ways to finish, of each prefix."""
    require(
        not ranking or not (continuations or steps_left or occurs),
        "A --ranking file holds only next symbols.",
    )
    require(
        not ranking or suffix_of(job.output) not in TYPED_SUFFIXES,
        f"A --ranking file is text, so it cannot be {job.output}. Name a .txt file, or leave "
        "--ranking out for a table.",
    )
    parts = parts_for(fitted, job.data, job.reading)
    if ranking:
        with writing(job.output) as stream:
            stream.writelines(format_rankings(fitted.top_k(part, top)) for part in parts)
        return
    spelling = Spelling(fitted.encoding.alphabet, fitted.reading)
    events = list(map(spelling.symbol, occurs))

    def guesses(prefixes: Corpus) -> Iterator[Any]:
        """Give, for each prefix, its pairs of a guess and a probability."""
        if not continuations:
            symbols, probabilities = fitted.rank(prefixes, top)
            return map(zip, symbols, probabilities.tolist(), strict=True)
        ending = [END] if fitted.ends else []
        found = forecasts.continuations(fitted, prefixes, top, horizon=horizon)
        return ([(spelling.write(rest + ending), p) for rest, p in each] for each in found)

    def rows(prefixes: Corpus) -> Iterator[tuple]:
        extras: Any = [()] * len(prefixes)
        if steps_left or occurs:
            left, chances = forecasts.outlook(fitted, prefixes, events, horizon=horizon)
            first = [left.round(2).tolist()] if steps_left else []
            extras = zip(*first, *chances.T.round(4).tolist(), strict=True)
        return (
            (name, rank, *guess, *extra)
            for name, each, extra in zip(prefixes.ids, guesses(prefixes), extras, strict=True)
            for rank, guess in enumerate(each, 1)
        )

    columns = ["id", "rank", "continuation" if continuations else "symbol", "probability"]
    columns += ["steps_left"] if steps_left else []
    columns += [f"occurs:{name}" for name in occurs]
    first_rows = rows(next(parts))  # so that a mistake is reported before the header is written
    write_table(columns, chain(first_rows, chain.from_iterable(map(rows, parts))), job.output)


def evaluate(
    job: Job, fitted: FittedSequences, targets: Path | None = None, solution: Path | None = None
) -> dict[str, float]:
    """Return the measures of a model on whole sequences, or a competition's score."""
    require(not (targets and solution), "Give --targets or --solution, not both.")
    corpus = read_for(fitted, job.data, job.reading)
    if targets:
        return {"ndcg@5": metrics.spice_score(fitted, corpus, read_targets(targets))}
    measures = {}
    if solution:
        measures["pautomac_score"] = metrics.pautomac_score(fitted, corpus, read_solution(solution))
    return measures | metrics.evaluate(fitted, corpus)


def score(job: Job, fitted: FittedSequences) -> None:
    """Write the probability of each sequence."""
    rows = (
        (name, length, log, in_bits(-log) / max(length + fitted.ends, 1))
        for part in parts_for(fitted, job.data, job.reading)
        for name, length, log in zip(
            part.ids, part.batch.lengths.tolist(), fitted.score_samples(part).tolist(), strict=True
        )
    )
    write_table(["id", "length", "log_probability", "bits_per_symbol"], rows, job.output)


def sample(
    fitted: FittedSequences,
    count: int,
    prefix: str,
    max_length: int | None,
    seed: int,
    output: Path | None,
) -> None:
    """Write sequences drawn from a model."""
    spelling = Spelling(fitted.encoding.alphabet, fitted.reading)
    sequences = fitted.sample(count, spelling.parse(prefix), max_length, seed)
    write_table(["id", "sequence"], enumerate(map(spelling.write, sequences), 1), output)


COMMANDS = Commands(prepare, predict, evaluate, score, update, sample, REHEARSAL)
