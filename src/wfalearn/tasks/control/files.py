"""An agent's logs as a table: a row for each action, with the observation and reward after it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Corpus
from wfalearn.formats.detection import find_format
from wfalearn.formats.layout import Layout
from wfalearn.formats.numbers import as_numbers
from wfalearn.formats.source import open_source
from wfalearn.formats.tables.cells import JOINER
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.events import read_events
from wfalearn.formats.tables.frames import FrameTable, is_frame
from wfalearn.formats.tables.header import SEQUENCES, Schema
from wfalearn.formats.tables.opening import open_table
from wfalearn.formats.tables.roles import Roles
from wfalearn.formats.tables.table import Database, Table, open_database
from wfalearn.formats.tables.time_columns import time_columns
from wfalearn.runtime.errors import InputError, require
from wfalearn.tasks.control.episodes import Episodes

EPISODES = Schema(
    {
        "action": "action actions act control a",
        "symbol": "nextobservation nextobs observation observations obs nextstate symbol o",
        "reward": "reward rewards payoff r",
        "case": "episode episodeid ep run runid trial trajectory rollout "
        + SEQUENCES.usual["case"],
        "time": "step t timestep tick " + SEQUENCES.usual["time"],
    },
    headers=[("action", "symbol")],
)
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
    where: Any = None,
    since: Any = None,
    until: Any = None,
    date_order: str | None = None,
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
        where, since, until: Which episodes to keep, as for `read_sequences`.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where the dates leave it open.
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
    layout = Layout(**{name: value for name, value in locals().items() if name != "path_or_frame"})
    with open_database() as database:
        if is_frame(path_or_frame):
            return _read(FrameTable(path_or_frame), database, layout)
        with open_source(path_or_frame, encoding, layout.like) as source:
            format = find_format(source, layout.but(symbol="action"))
            return _read(open_table(source, format, layout, database, EPISODES), database, layout)


def _read(table: Table, database: Database, layout: Layout) -> Episodes:
    require(table.preview, f"{table.name} has no rows below its header.")
    finder = Finder(table.name, table.columns, table.preview, layout, EPISODES)
    columns = {role: finder.one(role) for role in NOUNS}
    for role in ("action", "symbol"):
        if columns[role] is None:
            raise finder.error(f"has no column for the {NOUNS[role]}", f"name one with --{role}")
    case = finder.one("case")
    marks = [] if case is not None else [i for i in map(finder.named, END_NAMES) if i is not None]
    time = () if marks else time_columns(finder)
    if len(time) == 1 and finder.is_numeric(time[0]):
        rows = (row for row in table.preview if len(row) > max(case or 0, time[0]))
        steps = [(row[case] if case is not None else "", row[time[0]]) for row in rows]
        if len(set(steps)) < len(steps):
            raise finder.error("repeats a step within an episode", "name the episodes with --case")
    kinds = {NOUNS[role]: [i] for role, i in columns.items() if i is not None}
    kinds |= {"done mark": marks} if marks else {}
    require(
        not (marks and layout.selects), "To choose among episodes, name their column with --case."
    )
    corpora = read_events(table, database, finder, Roles(case, time=time), kinds)
    names = {role: table.columns[i] for role, i in columns.items() if i is not None}
    reading = corpora[0].reading.but(**names)
    if marks:
        *corpora, flags = corpora
        is_done = np.array([bool(DONE & set(str(f).lower().split(JOINER))) for f in flags.alphabet])
        tokens = flags.batch.tokens
        offsets = np.union1d([0, len(tokens)], np.flatnonzero(is_done[tokens]) + 1)
        corpora = [Corpus.from_codes(Batch(c.batch.tokens, offsets), c.alphabet) for c in corpora]
    actions, observations, *rewards = corpora
    actions.reading = reading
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
