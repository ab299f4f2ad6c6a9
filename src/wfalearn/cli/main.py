"""The `wfalearn` command: its list of commands, and how mistakes are reported."""

import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from wfalearn import __version__
from wfalearn.cli.anomalies import anomalies
from wfalearn.cli.compress import compress
from wfalearn.cli.console import say, showing_progress
from wfalearn.cli.convert import convert
from wfalearn.cli.demo import demo
from wfalearn.cli.evaluate import evaluate
from wfalearn.cli.fit import fit
from wfalearn.cli.predict import predict
from wfalearn.cli.report import report
from wfalearn.cli.sample import sample
from wfalearn.cli.score import score
from wfalearn.cli.show import show
from wfalearn.runtime.errors import InputError

app = App(
    name="wfalearn",
    help="Learn weighted automata from sequences, and predict, score and generate with them.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_none",
)
COMMANDS: list[Callable[..., None]] = [
    demo,
    fit,
    predict,
    anomalies,
    report,
    show,
    score,
    evaluate,
    sample,
    convert,
    compress,
]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a mistake, which gets one line."""
    try:
        with showing_progress(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        say("wfalearn: interrupted")
        return 130
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        problem = "out of memory; try fewer states or less data."
    except (InputError, CycloptsError) as error:
        problem = str(error)
    else:
        return 0
    say("wfalearn: " + " ".join(problem.splitlines()))
    return 2


def main() -> None:
    # The libraries hold so many objects that looking for cycles among them slows a short command:
    # while they load, and again at exit.
    gc.set_threshold(200_000, 20, 20)
    status = run()
    gc.freeze()
    sys.exit(status)
