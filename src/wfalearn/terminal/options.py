"""The arguments that several commands share, and the files that they name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from wfalearn.formats.files import find_files
from wfalearn.runtime.errors import InputError, require
from wfalearn.terminal.tables import TYPED_SUFFIXES, suffix_of

CONNECTING_SECONDS = 5
# Names that promise a format which is neither text nor one of the tables that are written.
NOT_WRITTEN = {
    *(".xls", ".xlsm", ".xlsb", ".ods", ".docx", ".pdf", ".png", ".svg"),
    *(".json", ".xml", ".xes", ".feather", ".arrow", ".orc", ".avro", ".sqlite", ".duckdb", ".db"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".npy", ".npz", ".pkl", ".wfa"),
}
PAGE_SUFFIXES = (".html", ".htm")

Data = Annotated[str, Parameter(help="A file, a glob or a folder; or - for standard input.")]
Model = Annotated[Path, Parameter(help="A model file written by fit.")]
OUTPUT = Parameter(name=["--output", "-o"])
Output = Annotated[Path | None, OUTPUT, Parameter(help="Write to this file.")]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose workers can read the data.")
]
Jobs = Annotated[int, Parameter(help="The number of threads; -1 is every core.")]


@Parameter(name="*", group="Reading")
@dataclass(frozen=True)
class ReadOptions:
    """How to read the data.

    Args:
        format: Such as csv, xes, fasta, spice, words, characters or text. Found by default.
        case: The column that names each event's case, or none if all the rows are one sequence.
        symbol: The column of activities, or several as A,B.
        time: The column to sort each case by, or DATE,CLOCK, or none to keep the file's order.
        sequence: The column that holds a whole sequence in each row, or FIRST:LAST if each position
            has a column.
        split: How a cell or a line is divided: characters, words, list, or at a mark such as ">".
        weight: The column that says how often each sequence occurred, or none.
        gap: Start a new case after a longer silence than this, such as 30min.
        window: Start a new case at each multiple of this time on the clock, such as 5min.
        where: Keep the cases with COLUMN=VALUE; or !=, <, <=, >, >=. May be repeated.
        since: Keep the cases that begin at or after this date or time, such as 2024-03-01.
        until: Keep the cases that begin by this time, or by the end of this day, month or year.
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
    split: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    weight: str | None = None
    gap: str | None = None
    window: str | None = None
    where: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    since: str | None = None
    until: str | None = None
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

    def for_all_cases(self) -> ReadOptions:
        return replace(self, where=(), since=None, until=None)


DEFAULT_READING = ReadOptions()


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or would lose an input."""
    if output is None:
        return
    require(output.parent.is_dir(), f"Cannot write {output}: there is no folder {output.parent}.")
    require(not output.is_dir(), f"Cannot write {output}: it is a folder.")
    for source in chain.from_iterable(map(find_files, filter(None, inputs))):
        same = output.is_file() and Path(source).exists() and output.samefile(source)
        require(not same, f"{output} is an input of this command; choose another output.")


def check_table_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Also refuse a name that promises a format in which tables are not written."""
    _check_suffix(output, [*NOT_WRITTEN, *PAGE_SUFFIXES], ".csv, .tsv, .xlsx, .parquet or .jsonl")
    check_output(output, *inputs)


def check_text_output(output: Path | None, *inputs: str | Path | None, usual: str) -> None:
    """Also refuse a name that promises another format, for an output that is no table."""
    _check_suffix(output, [*NOT_WRITTEN, *TYPED_SUFFIXES], usual)
    check_output(output, *inputs)


def _check_suffix(output: Path | None, refused: list[str], usual: str) -> None:
    suffix = suffix_of(output)
    require(
        suffix not in refused, f"This command cannot write a {suffix} file; name a {usual} file."
    )


def check_model_output(output: Path, *inputs: str | Path | None) -> None:
    """Also refuse to put a model in the place of a file of another kind."""
    from wfalearn.storage.model_file import is_model_file

    _check_suffix(output, list(TYPED_SUFFIXES), ".wfa")
    check_output(output, *inputs)
    if output.is_file() and output.stat().st_size and output.suffix.lower() != ".wfa":
        require(is_model_file(output), f"{output} exists and is not a model; choose another name.")


def as_flags(names: Iterable[str]) -> str:
    flags = ["--" + name.removeprefix("n_").replace("_", "-") for name in names]
    return " and ".join(filter(None, [", ".join(flags[:-1]), *flags[-1:]]))


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user set."""
    return {k: v for k, v in options.items() if v is not None and v is not False and v != ()}


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Make the Dask scheduler at an address the current one."""
    if address is None:
        yield
        return
    try:
        from distributed import CancelledError, Client, KilledWorker, TimeoutError
    except ImportError:
        raise InputError('--scheduler needs the dask extra: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=CONNECTING_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * CONNECTING_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        try:
            yield
        except (CancelledError, KilledWorker) as error:
            raise InputError(f"The cluster at {address} failed: {error!s:.300}") from None
