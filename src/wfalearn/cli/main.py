"""The `wfalearn` command: its list of commands, and how mistakes are reported."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from wfalearn import __version__
from wfalearn.cli.anomalies import anomalies
from wfalearn.cli.compress import compress
from wfalearn.cli.convert import convert
from wfalearn.cli.demo import demo
from wfalearn.cli.evaluate import evaluate
from wfalearn.cli.fit import fit
from wfalearn.cli.predict import predict
from wfalearn.cli.report import report
from wfalearn.cli.sample import sample
from wfalearn.cli.score import score
from wfalearn.cli.show import show
from wfalearn.cli.signals import (
    TERMINATED_STATUSES,
    Terminated,
    exit_at_once,
    exit_status,
    signals_as_exceptions,
    start_watchdog,
)
from wfalearn.formats.files import naming
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.scratch import scratch_space
from wfalearn.terminal.console import say, showing_progress
from wfalearn.terminal.tables import STANDARD_OUTPUT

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
        with signals_as_exceptions(), showing_progress(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            with scratch_space("this command"):  # every output names itself when it fails
                app(arguments, exit_on_error=False, print_error=False)
            with naming(STANDARD_OUTPUT):
                sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        _discard_output()
        return 0
    except KeyboardInterrupt:
        say("wfalearn: interrupted")
        return exit_status(signal.SIGINT)
    except Terminated as stop:
        with suppress(OSError):  # after SIGHUP the terminal is gone
            say(f"wfalearn: stopped by {stop}")
        return stop.status
    except OSError as error:
        if error.filename == STANDARD_OUTPUT:
            _discard_output()
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError:
        problem = "out of memory; try fewer states or less data."
    except (InputError, CycloptsError) as error:
        problem = str(error)
    else:
        return 0
    say("wfalearn: " + " ".join(problem.splitlines()))
    return 2


def _discard_output() -> None:
    """Keep Python from trying the failed write again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    # The libraries hold so many objects that looking for cycles among them slows a short command:
    # while they load, and again at exit.
    gc.set_threshold(200_000, 20, 20)
    start_watchdog()
    status = run()
    if status in TERMINATED_STATUSES:
        exit_at_once(status)
    gc.freeze()
    sys.exit(status)
