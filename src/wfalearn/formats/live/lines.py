"""Whatever whole lines have arrived, without ever waiting long for more."""

import os
import sys
import threading
import time
from collections.abc import Generator
from typing import NamedTuple

from wfalearn.formats.files import PathLike
from wfalearn.formats.live.decoding import Decoder

LONGEST_LINE = 1_000_000
BLOCK_BYTES = 1 << 20
TICK_SECONDS = 0.05
LONGEST_TICK_SECONDS = 0.5
TOO_LONG = f"it has over {LONGEST_LINE:,} characters"


class Lines(NamedTuple):
    """Lines without their ends. One that is too long may be cut, but remains too long.

    Attributes:
        first: The number of the first line, from 1.
        clock: Seconds for which the reader has kept up with the stream. It stands still during a
            backlog, because rows that are queued behind others are neither late nor idle.
    """

    texts: list[str]
    first: int
    clock: float


def arriving_lines(path: PathLike, decoder: Decoder, stop: threading.Event) -> Generator[Lines]:
    """Yield a block every tick, empty if the stream is silent, until it ends or `stop` is set."""
    splitter, inbox = _Splitter(), _Inbox(path)
    first, clock, ticked, was_behind = 1, 0.0, time.monotonic(), False
    try:
        while True:
            is_stopped = stop.is_set()
            data, has_ended = inbox.take()
            now, is_behind = time.monotonic(), 2 * len(data) >= BLOCK_BYTES
            if not (is_behind or was_behind):
                clock += min(now - ticked, LONGEST_TICK_SECONDS)
            ticked, was_behind = now, is_behind
            texts = decoder.finished(splitter.split(decoder.decode(data, has_ended), has_ended))
            yield Lines(texts, first, clock)
            first += len(texts)
            if has_ended or is_stopped:
                return
    finally:
        inbox.close()


class _Splitter:
    """Cuts text at LF, CR LF or CR, and keeps the unfinished line."""

    def __init__(self) -> None:
        self._rest, self._is_after_return = "", False

    def split(self, text: str, has_ended: bool) -> list[str]:
        if text:
            # A line is passed on at its CR, since the LF may never come.
            is_second_half = self._is_after_return and text.startswith("\n")
            self._is_after_return = text.endswith("\r")
            text = text[1:] if is_second_half else text
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        # Files that are joined end to end bring their first and last marks into the middle.
        text = text.replace("\ufeff", "").replace("\x1a", "")
        *lines, rest = (self._rest + text).split("\n")
        self._rest = rest[: LONGEST_LINE + 1]
        return [*lines, rest] if has_ended and rest else lines


class _Inbox:
    """Bytes that a thread reads ahead, since only so can any pipe on any system be polled."""

    def __init__(self, path: PathLike) -> None:
        self._data = bytearray()
        self._changed = threading.Condition()
        self._has_ended = self._is_closed = False
        self._error: Exception | None = None
        file = sys.stdin.fileno() if os.fspath(path) == "-" else path
        threading.Thread(target=self._fill, args=[file], daemon=True).start()

    def take(self) -> tuple[bytes, bool]:
        """Return what has come within a tick, and whether that is all."""
        with self._changed:
            self._changed.wait_for(lambda: self._has_ended or self._is_full(), TICK_SECONDS)
            data = bytes(self._data)
            self._data.clear()
            self._changed.notify_all()
            if self._error and not data:
                raise self._error
            return data, self._has_ended and not self._error

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _is_full(self) -> bool:
        return len(self._data) >= BLOCK_BYTES

    def _fill(self, file: PathLike | int) -> None:
        try:
            with open(file, "rb", buffering=0, closefd=not isinstance(file, int)) as stream:
                while not self._is_closed and (data := stream.read(BLOCK_BYTES)) != b"":
                    if data is None:  # a pipe that does not block has nothing yet
                        time.sleep(TICK_SECONDS)
                        continue
                    with self._changed:
                        self._data += data
                        self._changed.notify_all()
                        self._changed.wait_for(lambda: self._is_closed or not self._is_full())
        except Exception as error:
            self._error = error
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()
