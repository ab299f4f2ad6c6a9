"""The method `"gradient"`: plan several runs of descent, keep the best, and drop unused states."""

import math

import numpy as np

from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels import completion
from wfalearn.tasks.labels.gradient import MOST_WEIGHTS, SETTINGS, Run, Trainer
from wfalearn.tasks.labels.reduction import reduced
from wfalearn.tasks.labels.sample import Fold, Labelled, Learned, folds
from wfalearn.tasks.labels.scorers import OutputAutomaton


def learn(
    data: Labelled, fold: Fold, run: Run, n_epochs: int | None, init: str, rng: np.random.Generator
) -> Learned:
    """Train on a fold, and then fine-tune on all the data. A run's sizes of 0 are chosen here.

    A spectral start is completed from the training part alone, so that the rest can still validate.
    """
    start, n_states = None, run.n_states or usual_states(data)
    if init == "spectral":
        options = completion.Options(run.loss, run.n_states or None)
        start = completion.fit(fold.train, folds(fold.train, rng, 1)[0], options, rng)[0]
        n_states = run.n_states or max(n_states, start.n_states)
    n_steps = affordable_steps(fold.train, n_states, SETTINGS.work)
    if n_epochs:
        n_steps = n_epochs * math.ceil(fold.train.size / SETTINGS.batch_size)
    runs = variants(run._replace(n_states=n_states, n_steps=n_steps), fold.train, start)
    trainer = best_run(fold, runs, rng, start, may_reduce=not run.n_states)
    scores = trainer.automaton().scores(fold.held.batch)
    if fold.has_validation:
        trainer.fine_tune(data)
    return Learned.of(trainer.automaton(), fold, scores)


def usual_states(data: Labelled) -> int:
    """Return a number of states that grows slowly with the symbols and the classes."""
    wanted = SETTINGS.states_per_root * np.sqrt(data.n_symbols * data.n_outputs**0.5)
    return int(np.clip(wanted, *SETTINGS.state_range))


def affordable_steps(data: Labelled, n_states: int, work: float) -> int:
    """Return the steps that the data calls for, within a number of flops.

    A step pays for each token's products, for each position's calls, and for each weight's update.
    """
    rows = min(data.size, SETTINGS.batch_size)
    fewest, usual, most = SETTINGS.step_counts
    by_epochs = min(SETTINGS.n_epochs * data.size / rows, most)
    wanted = max(by_epochs, min(SETTINGS.steps_per_row * data.size, usual), fewest)
    n_tokens = rows * (data.batch.lengths.mean() + 1)
    step = n_tokens * (6 * n_states**2 + 1000) + 8000 * min(n_tokens, data.batch.lengths.max())
    step += 30 * min(data.n_symbols * n_states**2, MOST_WEIGHTS)
    return int(min(wanted, max(work / step, SETTINGS.n_checks)))


def variants(run: Run, data: Labelled, start: OutputAutomaton | None = None) -> list[Run]:
    """Noisy labels want a pull toward the identity; exact ones want none, and may lie far off."""
    runs = [run._replace(decay=SETTINGS.decay), run]
    if start is None and data.batch.lengths.mean() <= SETTINGS.longest_for_random:
        runs.append(run._replace(near_identity=False))
    return runs


def best_run(
    fold: Fold,
    runs: list[Run],
    rng: np.random.Generator,
    start: OutputAutomaton | None = None,
    may_reduce: bool = True,
) -> Trainer:
    """Return the best of several runs. If it is nearly exact, try again with fewer states."""

    def train(runs: list[Run], streams: list, starts: list) -> list[Trainer]:
        jobs = zip(runs, streams, starts, strict=False)
        return list(parallel_map(lambda job: Trainer(fold.train, *job).train(fold), jobs))

    trainers = train(runs, rng.spawn(len(runs)), [start] * len(runs))
    best = min(trainers, key=lambda each: each.held_out_loss)
    is_exact = best.held_out_loss <= SETTINGS.nearly_exact and not fold.train.n_classes
    if not (may_reduce and is_exact and fold.has_validation):
        return best
    model = best.scale.inverse().restore(best.automaton())
    tails = np.clip(best.held_out_loss * np.array(SETTINGS.reduction_tails), 1e-7, None)
    smaller = {each.n_states: each for each in (reduced(model, fold.train, t) for t in tails)}
    runs = [best.run._replace(n_states=n_states, near_identity=True) for n_states in smaller]
    rivals = train(runs, rng.spawn(len(tails)), [best.scale.restore(m) for m in smaller.values()])
    return min([best, *rivals], key=lambda each: (each.held_out_loss + 1e-6) * each.run.n_states)
