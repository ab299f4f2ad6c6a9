"""The arguments that several commands share, and the files that they name."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import wfalearn as wl
from wfalearn.cli.console import say
from wfalearn.runtime.errors import require

if TYPE_CHECKING:
    from wfalearn.models.base import SequenceEstimator
    from wfalearn.models.estimator import SequenceReader

Data = Annotated[str, Parameter(help="A file of sequences, or - for standard input.")]
Model = Annotated[Path, Parameter(help="A model file written by fit.")]
Output = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="Write CSV to this file."),
]
Jobs = Annotated[int, Parameter(help="The number of threads; -1 is every core.")]


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class ReadOptions:
    """How to read the data.

    Args:
        format: csv, excel, parquet, jsonl, xes, fasta, spice, abbadingo, stamina, words, characters
            or text. Found from the file by default, like all of these.
        case: The column that names each event's case, or none if all the rows are one sequence.
        symbol: The column of activities, or several as A,B.
        time: The column to sort each case by, or DATE,CLOCK, or none to keep the file's order.
        sequence: The column that holds a whole sequence in each row.
        label: The column of labels, of tags, or of a pair's outputs.
        action: The column of actions, in the logs of a controlled system.
        reward: Their column of rewards, or none. --symbol names that of observations.
        date_order: dmy, mdy or ymd, where the dates leave it open.
        separator: What stands between cells, or between words if it is not white space.
        sheet: The sheet of a workbook.
        encoding: The text encoding, if not UTF-8, UTF-16 or Windows-1252.
    """

    format: str | None = None
    case: str | None = None
    symbol: str | None = None
    time: str | None = None
    sequence: str | None = None
    label: str | None = None
    action: str | None = None
    reward: str | None = None
    date_order: str | None = None
    separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    def for_sequences(self) -> dict[str, Any]:
        require(not (self.action or self.reward), "--action and --reward are for --task control.")
        return given(**asdict(self))


DEFAULT_READING = ReadOptions()


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or would lose an input."""
    if output is None:
        return
    require(output.parent.is_dir(), f"Cannot write {output}: there is no folder {output.parent}.")
    require(not output.is_dir(), f"Cannot write {output}: it is a folder.")
    for source in filter(None, inputs):
        same = output.is_file() and Path(source).exists() and output.samefile(source)
        require(not same, f"{output} is an input of this command; choose another output.")


def unused_name(source: str | Path, suffix: str) -> Path:
    """Return a name in this folder, after a source's, that no file has."""
    stem = "sequences" if source == "-" else Path(Path(source).name.removesuffix(".gz")).stem
    names = (Path(f"{stem}{suffix}" if n == 1 else f"{stem}-{n}{suffix}") for n in count(1))
    return next(name for name in names if not name.exists())


def load_any(path: Path, jobs: int = -1) -> Any:
    model = wl.load(path)
    if isinstance(model, wl.WFA):
        model = wl.as_model(model)
    require(hasattr(model, "task"), f"{path} holds an automaton to use from Python, not a model.")
    return model.set_params(n_jobs=jobs)


def load_model(path: Path, jobs: int = -1) -> "SequenceEstimator":
    return of_sequences(load_any(path, jobs), path)


def of_sequences(model: Any, path: Path) -> "SequenceEstimator":
    require(
        model.task == "model",
        f"{path} was fitted with --task {model.task}, and this needs a model of sequences. "
        "Use predict or evaluate.",
    )
    return model


def as_flags(names: Iterable[str]) -> str:
    return " and ".join("--" + name.removeprefix("n_").replace("_", "-") for name in names)


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user set."""
    return {k: v for k, v in options.items() if v is not None and v is not False and v != ()}


def read_for(
    model: "SequenceReader", data: str, options: ReadOptions, labelled: bool = False
) -> "wl.Corpus":
    """Read data as the model's own was read, and say if the model does not know its symbols."""
    corpus = model.read(data, labelled=labelled, **options.for_sequences())
    if any(
        corpus.reading.get(role) != model.reading_.get(role) for role in ("case", "symbol", "time")
    ):
        say(f"Read {corpus.summary()}")
    unknown = model.unknown_symbols(corpus)
    if unknown:
        shown = ", ".join(f"{symbol!r:.40}" for symbol in unknown[:3])
        say(f"Symbols that the model does not know: {len(unknown):,}, such as {shown}.")
    return corpus
