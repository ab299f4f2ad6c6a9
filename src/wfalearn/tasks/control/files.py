"""An agent's logs as a table: a row for each action, with the observation and reward after it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.formats.detection import find_format
from wfalearn.formats.layout import NONE, Layout
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.sequences import open_table
from wfalearn.formats.source import open_source
from wfalearn.formats.tables.columns import Finder, Roles
from wfalearn.formats.tables.events import JOINER, read_events
from wfalearn.formats.tables.sources import FrameTable, is_frame
from wfalearn.formats.tables.table import Database, Table, open_database
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.control.episodes import Episodes

USUAL_NAMES = {
    "action": "action actions act control a",
    "symbol": "nextobservation nextobs observation observations obs nextstate symbol o",
    "reward": "reward rewards payoff r",
    "case": "episode episodeid ep run runid trial trajectory rollout",
    "time": "step t timestep tick",
}
NOUNS = {"action": "action", "symbol": "observation", "reward": "reward"}
END_NAMES = ("done", "terminal", "terminated", "isdone", "truncated")
DONE = {"1", "true", "yes", "1.0"}


def read_episodes(
    path_or_frame: Any,
    *,
    action: str | None = None,
    symbol: str | None = None,
    reward: str | None = None,
    case: str | None = None,
    time: str | None = None,
    separator: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    like: Mapping[str, Any] | None = None,
) -> Episodes:
    r"""Read any kind of table that `read_sequences` does. With no episodes named, it is one run.

    Args:
        path_or_frame: A file, or a data frame.
        action: The column of actions. Each column is found by its usual names if it is not given.
        symbol: The column of the observations that followed them.
        reward: The column of rewards, or `"none"`.
        case: The column that names each episode.
        time: The column that orders its steps.
        separator: What parts the cells of a text file.
        sheet: The sheet of a workbook.
        encoding: That of a text file.
        like: A model's `reading_`, whose columns are used where the table has them.

    Returns:
        `actions`, `observations` and `rewards`, which are the arguments of `PSR.fit`.

    Examples:
        >>> _ = Path("logs.csv").write_text("action,observation,reward\npush,moved,1\n")
        >>> actions, observations, rewards = wl.read_episodes("logs.csv")
        >>> actions[0], observations[0], rewards
        (['push'], ['moved'], [[1.0]])
    """
    given = {"action": action, "symbol": symbol, "reward": reward, "case": case, "time": time}
    layout = Layout(case, action, time, separator=separator, sheet=sheet)
    with open_database() as database:
        if is_frame(path_or_frame):
            return _read(FrameTable(path_or_frame), database, given, like or {})
        with open_source(path_or_frame, encoding) as source:
            format = find_format(source, replace(layout, symbol="action"))
            return _read(open_table(source, format, layout, database), database, given, like or {})


def _read(
    table: Table, database: Database, given: dict[str, str | None], like: Mapping[str, Any]
) -> Episodes:
    require(table.preview, f"{table.name} has no rows below its header.")
    layout = Layout(given["case"], time=given["time"])
    finder = Finder(table.name, table.columns, table.preview, layout)
    columns: dict[str, int | None] = {}
    for role, name in given.items():
        name = name or (like.get(role) if like.get(role) in table.columns else None)
        if name is None:
            columns[role] = finder.named(USUAL_NAMES[role])
        elif name.lower() == NONE and role not in ("action", "symbol"):
            columns[role] = None
        else:
            columns[role] = finder.called(name, role)
    for role in ("action", "symbol"):
        if columns[role] is None:
            raise finder.error(f"has no column for the {NOUNS[role]}", f"name one with --{role}")
    case = finder.one("case") if columns["case"] is None else columns["case"]
    time = finder.time() if columns["time"] is None else (columns["time"],)
    marks = [] if case is not None else [i for i in map(finder.named, END_NAMES) if i is not None]
    if marks:
        time = ()
    elif columns["time"] is not None:
        steps = [
            (row[case] if case is not None else "", row[time[0]])
            for row in table.preview
            if len(row) > max(case or 0, time[0])
        ]
        if len(set(steps)) < len(steps):
            raise finder.error("repeats a step within an episode", "name the episodes with --case")
    kinds = {noun: [i] for role, noun in NOUNS.items() if (i := columns[role]) is not None}
    kinds |= {"done mark": marks} if marks else {}
    corpora = read_events(table, database, Layout(), Roles(case, time=time), kinds)
    if marks:
        *corpora, flags = corpora
        is_done = np.array([bool(DONE & set(str(f).lower().split(JOINER))) for f in flags.alphabet])
        tokens = flags.batch.tokens
        offsets = np.union1d([0, len(tokens)], np.flatnonzero(is_done[tokens]) + 1)
        corpora = [Corpus.from_codes(Batch(c.batch.tokens, offsets), c.alphabet) for c in corpora]
    actions, observations, *rewards = corpora
    actions.reading = {role: table.columns[i] for role, i in columns.items() if i is not None}
    return Episodes(actions, observations, _as_rewards(rewards[0], table.name) if rewards else None)


def _as_rewards(cells: Corpus, name: str) -> list[list[float]]:
    values = as_numbers(list(cells.alphabet))[cells.batch.tokens]
    if not np.isfinite(values).all():
        place = int(np.argmin(np.isfinite(values)))
        row = int(np.searchsorted(cells.batch.offsets, place, "right")) - 1
        raise InputError(
            f"{name}: episode {cells.ids[row]} has the reward "
            f"{cells.alphabet[cells.batch.tokens[place]]!r:.40}, which is not a finite number."
        )
    return cells.batch.split(values.tolist())
