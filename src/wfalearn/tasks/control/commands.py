"""Controlled systems on the command line."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from wfalearn.data.corpus import Corpus
from wfalearn.runtime.errors import require
from wfalearn.tasks.control.comparison import compare_systems
from wfalearn.tasks.control.episodes import Episodes
from wfalearn.tasks.control.files import read_episodes
from wfalearn.tasks.control.model import FittedPSR
from wfalearn.tasks.control.policy import value_columns
from wfalearn.tasks.control.pomdp import read_pomdp
from wfalearn.tasks.task import Commands, Job
from wfalearn.terminal.console import say
from wfalearn.terminal.tables import write_table

OPTIONS = ["action", "symbol", "reward", "case", "time", "separator", "sheet", "encoding"]
OPTIONS += ["where", "since", "until", "date_order"]


def prepare(job: Job, n_states: int | None = None) -> tuple:
    from wfalearn.tasks.control.estimator import PSR

    require(
        not _is_system(job),
        f"{job.data} is a system, not logs. Make some with: wfalearn sample {job.data} -n 2000",
    )
    episodes = read_episodes(job.data, **job.reading_options(*OPTIONS))
    actions = episodes.actions
    say(f"Read {len(actions):,} episodes: {len(actions.batch.tokens):,} steps ({actions.reading})")
    return PSR("auto" if n_states is None else n_states), *episodes


def _is_system(job: Job) -> bool:
    return job.data.lower().removesuffix(".gz").endswith(".pomdp")


def _read(job: Job, fitted: FittedPSR) -> Episodes:
    options, system = job.reading_options(*OPTIONS), fitted.system
    actions, observations, rewards = read_episodes(job.data, like=fitted.reading, **options)
    observations = observations.spelled_as(system.observations)
    if unknown := [name for name in observations.alphabet if name not in system.observations]:
        say(f"Unknown observations: {len(unknown):,}, such as {unknown[0]!r:.40}.")
    return Episodes(actions.spelled_as(system.actions), observations, rewards)


def predict(job: Job, fitted: FittedPSR, top: int | None = None, plan: str | None = None) -> None:
    require(not (top and plan), "--top ranks the next actions, and --plan gives its own.")
    actions, observations, _ = _read(job, fitted)
    system, ids = fitted.system, actions.ids
    if plan:
        steps = Corpus([list(map(str.strip, plan.split(",")))]).spelled_as(system.actions)[0]
        probabilities, rewards = system.forecast(steps, actions, observations)
        order, values = np.tile(np.arange(len(steps)), (len(ids), 1)), {}
    else:
        steps = list(system.actions)
        each = [system.forecast([action], actions, observations) for action in steps]
        probabilities, rewards = map(np.hstack, zip(*each, strict=True))
        values = value_columns(fitted.plan(), actions, observations) if fitted.has_rewards else {}
        order = np.argsort(-values.get("value", 0 * rewards), axis=1, kind="stable")[:, :top]
    table = {
        "observation": np.fromiter(system.observations, object)[probabilities.argmax(axis=2)],
        "probability": probabilities.max(axis=2),
        **({"reward": rewards} if fitted.has_rewards else {}),
        **values,
    }
    cells = [column.tolist() for column in table.values()]
    rows = (
        (key, rank, steps[i], *(column[row][i] for column in cells))
        for row, key in enumerate(ids)
        for rank, i in enumerate(order[row].tolist(), 1)
    )
    write_table(["id", "step" if plan else "rank", "action", *table], rows, job.output)


def score(job: Job, fitted: FittedPSR) -> None:
    actions, observations, _ = _read(job, fitted)
    logs = fitted.system.score_samples(actions, observations).tolist()
    rows = zip(actions.ids, actions.batch.lengths.tolist(), logs, strict=True)
    write_table(["id", "length", "log_probability"], rows, job.output)


def evaluate(job: Job, fitted: FittedPSR) -> dict[str, float]:
    if _is_system(job):
        return compare_systems(fitted, read_pomdp(job.data))
    actions, observations, rewards = _read(job, fitted)
    measures = {"nats_per_step": -fitted.score(actions, observations)}
    if rewards and fitted.has_rewards:
        expected = fitted.system.expected_rewards(actions, observations)
        errors = np.concatenate(expected) - np.concatenate(rewards)
        measures["reward_rmse"] = float(np.sqrt(np.mean(errors**2)))
    return measures


def sample(
    system: Any, n: int, prefix: str, max_length: int | None, seed: int, output: Path | None
) -> None:
    require(not prefix, "Episodes cannot begin with a --prefix.")
    episodes = system.simulate(n, max_length or 100, None, seed)
    parts = [part for part in episodes if part is not None]
    rows = (
        (number, *step)
        for number, episode in enumerate(zip(*parts, strict=True), 1)
        for step in zip(count(1), *episode)
    )
    header = ["episode", "step", "action", "observation", "reward"]
    write_table(header[: 2 + len(parts)], rows, output)


COMMANDS = Commands(prepare, predict, evaluate, score, sample=sample)
