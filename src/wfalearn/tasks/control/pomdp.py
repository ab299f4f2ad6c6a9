"""Cassandra's .pomdp format: a stream of tokens, in which later entries replace earlier ones."""

import math
import re
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.formats.files import PathLike
from wfalearn.formats.source import open_source
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.errors import InputError
from wfalearn.runtime.limits import check_memory
from wfalearn.tasks.control.system import System

SETS = ("states", "actions", "observations")
AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}
KEYWORDS = {"discount", "values", "start", *SETS, *AXES}
START_MODES = ("include", "exclude")
TOKEN = re.compile(r"[:*]|[^\s:]+")
# A sign is a token of its own, so it needs no space before it, and may have one after.
SIGN = re.compile(r"(?<![eE])([-+])\s*")
SLACK = 1e-3


def read_pomdp(path: PathLike) -> System:
    """Read a POMDP. Things that the file only counts are the numbers 0, 1, 2...

    A file that declares no observations is an MDP: each step observes the state that it reaches.

    Args:
        path: A file in Cassandra's format.

    Returns:
        The `System`.

    Examples:
        >>> _ = Path("coin.pomdp").write_text(
        ...     "states: 1 actions: toss observations: heads tails T: * uniform O: * 0.25 0.75"
        ... )
        >>> wl.read_pomdp("coin.pomdp").forecast(["toss"]).observations
        array([[[0.25, 0.75]]])
    """
    with open_source(path) as source:
        return _Parser(source.lines(), source.name).parse()


class _Parser:
    def __init__(self, lines: list[str], name: str) -> None:
        found = (TOKEN.findall(line.split("#")[0]) for line in lines)
        self.tokens = [(word, n) for n, words in enumerate(found, 1) for word in words]
        self.name, self.place = name, 0
        self.sets: dict[str, Alphabet] = {}
        self.tables: dict[str, Array] = {}
        self.discount, self.sign = 0.95, 1.0
        self.start: Array | None = None

    def fail(self, problem: str) -> InputError:
        taken = self.tokens[: max(self.place, 1)]
        line = taken[-1][1] if taken else 1
        return InputError(f"{self.name}, line {line}: {problem}")

    def peek(self, ahead: int = 0) -> str:
        place = self.place + ahead
        return self.tokens[place][0] if place < len(self.tokens) else ""

    def take(self) -> str:
        word, self.place = self.peek(), self.place + 1
        return word

    def rest(self) -> list[str]:
        """Take the words up to the next entry. A misspelled keyword begins one too."""
        words = []
        while self.peek() and self.peek(1) != ":":
            if self.peek().lower() == "start" and self.peek(1).lower() in START_MODES:
                break
            words.append(self.take())
        return words

    def numbers(self, words: list[str], size: int) -> Array:
        try:
            values = np.array(SIGN.sub(r" \1", " ".join(words)).split(), float)
        except ValueError as error:
            raise self.fail(f"expected numbers: {error}.") from None
        if len(values) != size or not (np.abs(values) < 1e100).all():
            raise self.fail(f"expected {size} finite numbers, and got {len(values)} words.")
        return values

    def names(self, kind: str) -> Alphabet:
        if kind not in self.sets:
            raise self.fail(f"the {kind} must be declared first.")
        return self.sets[kind]

    def index(self, kind: str, word: str) -> Any:
        names = self.names(kind)
        if word == "*":
            return slice(None)
        if word in names:
            return names.code(word)
        if not (word.isdecimal() and len(word) < 10 and int(word) < len(names)):
            raise self.fail(f"{word!r:.40} is not one of the {kind}.")
        return int(word)

    def parse(self) -> System:
        while self.peek():
            keyword = self.take().lower()
            mode = self.take().lower() if keyword == "start" and self.peek() != ":" else ""
            if keyword not in KEYWORDS or mode not in ("", *START_MODES) or self.take() != ":":
                expected = "expected an entry such as states: or T:"
                raise self.fail(f"{expected}, and got {keyword!r:.40}.")
            if keyword in AXES:
                self.entry(keyword)
            elif keyword in SETS:
                self.declare(keyword, self.rest())
            elif keyword == "start":
                self.begin(mode, self.rest())
            elif keyword == "discount":
                self.discount = float(self.numbers(self.rest(), 1)[0])
            else:
                kind = " ".join(self.rest()).lower()
                if kind not in ("reward", "cost"):
                    raise self.fail("the values are reward or cost.")
                self.sign = 1.0 if kind == "reward" else -1.0
        return self.system()

    def declare(self, kind: str, words: list[str]) -> None:
        is_count = len(words) == 1 and words[0].isdecimal() and len(words[0]) < 10
        size = int(words[0]) if is_count else len(words)
        if kind in self.sets or not 0 < size <= 1e6 or len(set(words)) < len(words):
            raise self.fail(f"the {kind} are declared once, by a count or by different names.")
        if "r" in self.tables:
            raise self.fail(f"the {kind} must be declared before the rewards.")
        self.sets[kind] = Alphabet(range(size) if is_count else words)
        self.check_size()

    def check_size(self) -> None:
        n_cells = math.prod(len(self.sets.get(axis, "1")) for axis in AXES["r"])
        check_memory(32.0 * n_cells, self.name, "it is too large to hold densely")

    def begin(self, mode: str, words: list[str]) -> None:
        n = len(self.names("states"))
        if not mode and [word.lower() for word in words] == ["uniform"]:
            self.start = np.full(n, 1 / n)
        elif not mode and not self.lists_states(words):
            self.start = self.numbers(words, n)
        else:
            chosen = np.zeros(n, bool)
            for word in words:
                chosen[self.index("states", word)] = True
            chosen = ~chosen if mode == "exclude" else chosen
            self.start = chosen / max(chosen.sum(), 1)

    def lists_states(self, words: list[str]) -> bool:
        """Tell whether the words after `start:` are states, and not a probability for each."""
        states = self.names("states")
        if len(words) == 1:
            return len(states) > 1 or words[0] in (*states, "0", "*")
        return not all(word[0] in "0123456789.+-" for word in words)

    def initial(self) -> Array:
        n = len(self.names("states"))
        return np.full(n, 1 / n) if self.start is None else self.start

    def table(self, kind: str) -> Array:
        if kind not in self.tables:
            is_mdp_reward = kind == "r" and "observations" not in self.sets
            axes = AXES[kind][:-1] if is_mdp_reward else AXES[kind]
            self.tables[kind] = np.zeros([len(self.names(axis)) for axis in axes])
        return self.tables[kind]

    def entry(self, kind: str) -> None:
        table, cell = self.table(kind), [self.index("actions", self.take())]
        while self.peek() == ":" and len(cell) < table.ndim:
            self.take()
            cell.append(self.index(AXES[kind][len(cell)], self.take()))
        shape, words = table.shape[len(cell) :], self.rest()
        shorthand = " ".join(words[:2]).lower() if kind != "r" and shape else ""
        values: Any
        if shorthand == "uniform":
            values = 1 / shape[-1]
        elif shorthand == "identity" and len(shape) == 2:
            values = np.eye(*shape)
        elif shorthand == "reset" and kind == "t":
            values = self.initial()
        else:
            values = self.numbers(words, math.prod(shape)).reshape(shape)
        table[tuple(cell)] = values

    def observe_states(self) -> None:
        """Make a POMDP of an MDP, whose rewards have no axis for observations."""
        rewards, states = self.table("r"), self.names("states")
        self.sets["observations"] = states
        self.check_size()
        self.table("o")[:] = np.eye(len(states))
        self.tables["r"] = np.repeat(rewards[..., None], len(states), axis=-1)

    def system(self) -> System:
        if "observations" not in self.sets:
            self.observe_states()
        transitions, emissions, rewards = map(self.table, AXES)
        for what, table in (("start", self.initial()), ("T", transitions), ("O", emissions)):
            sums = table.sum(axis=-1, keepdims=True)
            is_wrong = (np.abs(sums - 1) > SLACK) | (table < 0)
            if is_wrong.any():
                cell = np.argwhere(is_wrong)[0][:-1]
                where = [str(self.sets[axis][i]) for axis, i in zip(AXES["t"], cell, strict=False)]
                raise InputError(
                    f"{self.name}: {' : '.join([what, *where])} is not a distribution; "
                    f"it sums to {sums[tuple(cell)][0]:g}."
                )
            table /= sums
        probabilities = np.einsum("aij,ajo->aoij", transitions, emissions, order="C")
        rewards = np.ascontiguousarray(self.sign * rewards.transpose(0, 3, 1, 2))
        names = self.sets["actions"], self.sets["observations"]
        return System(self.initial(), probabilities, rewards, *names, self.discount)
