"""From a stream's bytes to lines of text, in the encoding that a file of them would be given."""

import codecs
import re
import unicodedata

from wfalearn.formats.layout import Layout
from wfalearn.runtime.errors import InputError

# Bytes that cannot be decoded become NUL, so one test finds both kinds of damage.
DAMAGE = "\0"
DAMAGED = "it has a NUL, or bytes that are not in the stream's encoding (see --encoding)"
MARK_DAMAGE = "wfalearn.damage"
codecs.register_error(MARK_DAMAGE, lambda error: (DAMAGE, getattr(error, "end", 0)))
KEPT_BYTE = re.compile("[\udc80-\udcff]")


def composed(text: str, layout: Layout) -> str:
    """Spell accented letters as the model's training data does."""
    return unicodedata.normalize("NFC", text) if layout.composes_accents else text


class Decoder:
    """Takes the encoding that was named, or else Unicode, or else the model's.

    A stream cannot be inspected before it is read, so the model's is tried line by line.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self._head = layout, b""
        self._decoder: codecs.IncrementalDecoder | None = None
        self._encoding, self._fallback = "utf-8", ""

    def decode(self, data: bytes, has_ended: bool) -> str:
        if self._decoder is None:
            data = self._head = self._head + data
            if len(data) < len(codecs.BOM_UTF16) and not has_ended:
                return ""
            self._decoder = self._choose(data)
        try:
            return self._decoder.decode(data, has_ended)
        except UnicodeError as error:  # UTF-16 without its byte order mark
            raise InputError(f"The stream is not {self._encoding} text ({error}).") from None

    def finished(self, lines: list[str]) -> list[str]:
        """Complete the decoding of whole lines, since a block may end inside a letter."""
        if all(map(str.isascii, lines)):
            return lines
        if self._fallback:
            lines = [self._in_fallback(x) if KEPT_BYTE.search(x) else x for x in lines]
        return [composed(line, self._layout) for line in lines]

    def _choose(self, head: bytes) -> codecs.IncrementalDecoder:
        earlier = codecs.lookup(self._layout.like.encoding or "utf-8").name
        if self._layout.encoding:
            self._encoding = self._layout.encoding
        elif earlier.startswith(("utf-16-", "utf-32")) and b"\0" in head[:4]:
            self._encoding = earlier
        elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self._encoding = "utf-16"
        elif not earlier.startswith("utf"):
            self._fallback = earlier
        errors = "surrogateescape" if self._fallback else MARK_DAMAGE
        return codecs.getincrementaldecoder(self._encoding)(errors)

    def _in_fallback(self, line: str) -> str:
        return line.encode("utf-8", "surrogateescape").decode(self._fallback, MARK_DAMAGE)
