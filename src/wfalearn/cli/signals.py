"""Ending on Ctrl-C, SIGTERM or SIGHUP: promptly, and with nothing left behind."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from wfalearn.runtime import scratch

SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
TERMINATED_STATUSES = {128 + number for number in SIGNALS if number != signal.SIGINT}
GRACE_SECONDS = 1.5
SHOW_CURSOR = b"\x1b[?25h\n"


class Terminated(BaseException):
    """SIGTERM or SIGHUP has come. Like `KeyboardInterrupt`, it passes `except Exception`."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.status = exit_status(number)


def exit_status(number: int) -> int:
    """Return the status that a shell shows for a process that a signal has ended."""
    return 128 + number


@contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """Raise `KeyboardInterrupt` or `Terminated` in the block, so that it cleans up as it ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    raised: list[BaseException] = []

    def stop(number: int, _: object) -> None:
        if not raised:  # a second signal would break off the cleaning
            raised.append(KeyboardInterrupt() if number == signal.SIGINT else Terminated(number))
            raise raised[0]

    # A signal that is ignored, as under nohup, or that the caller handles, stays so.
    usual = (signal.SIG_DFL, signal.default_int_handler)
    before = {n: signal.signal(n, stop) for n in SIGNALS if signal.getsignal(n) in usual}
    try:
        yield
    except Exception:
        if raised:  # DuckDB and Numba put an error of their own in its place
            raise raised[0] from None
        raise
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def start_watchdog() -> None:
    """End the process shortly after a signal, if it has not ended by itself.

    Python runs a handler only between compiled calls, and then waits for its threads. The wake-up
    socket hears of a signal at once.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while (number := reader.recv(1)[0]) not in SIGNALS:
            pass
        time.sleep(GRACE_SECONDS)
        if os.isatty(2):  # a progress bar hides it
            with suppress(OSError):
                os.write(2, SHOW_CURSOR)
        exit_at_once(exit_status(number))

    threading.Thread(target=watch, name="watchdog", daemon=True).start()


def exit_at_once(status: int) -> NoReturn:
    """Leave without waiting for threads, or for a pipe that nobody reads."""
    scratch.remove_all()
    os._exit(status)
