"""Each method on its own: fit to a fold, judge on the rest, and finish on all the data."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfalearn.runtime.arrays import Array
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.labels import dfa
from wfalearn.tasks.labels.completing import Completing, fit_completion
from wfalearn.tasks.labels.generative import fit_generative
from wfalearn.tasks.labels.gradient import MOST_WEIGHTS, Descender, Descent
from wfalearn.tasks.labels.reduction import reduced
from wfalearn.tasks.labels.sample import Fold, Labelled, folds
from wfalearn.tasks.labels.scorers import OutputAutomaton, Scorer, ScorerSum
from wfalearn.tasks.labels.stacking import stack
from wfalearn.tasks.sequences.merging.red_blue import Rules
from wfalearn.tasks.sequences.mixture.learner import Effort, fit_ensemble

DECAY = 0.5
LONGEST_SCATTERED = 20
EPOCHS, FEWEST_STEPS, USUAL_STEPS, MOST_STEPS = 20, 300, 2000, 20_000
NEARLY_EXACT = 0.05


class Learned(NamedTuple):
    """A scorer, and how one learned in the same way scored data that it did not see."""

    scorer: ScorerSum
    held: Labelled | None = None
    held_scores: Array = np.empty(0)
    shares: Array = np.ones(1)

    @classmethod
    def of(cls, scorer: Scorer, fold: Fold, held_scores: Array) -> "Learned":
        if not isinstance(scorer, ScorerSum):
            scorer = ScorerSum((scorer,), np.ones(1), np.zeros(fold.held.n_outputs))
        return cls(scorer, fold.held if fold.is_real else None, held_scores)


def usual_states(data: Labelled) -> int:
    return int(np.clip(4 * np.sqrt(data.n_symbols * data.n_outputs**0.5), 12, 32))


def affordable_steps(data: Labelled, n_states: int, work: float) -> int:
    """Return the steps that the data calls for, within a number of flops."""
    rows = min(data.size, Descent._field_defaults["batch_size"])
    wanted = max(min(EPOCHS * data.size / rows, MOST_STEPS), min(10 * data.size, USUAL_STEPS))
    n_tokens = rows * (data.batch.lengths.mean() + 1)
    step = n_tokens * (6 * n_states**2 + 1000) + 8000 * min(n_tokens, data.batch.lengths.max())
    step += 30 * min(data.n_symbols * n_states**2, MOST_WEIGHTS)
    return int(min(max(wanted, FEWEST_STEPS), max(work / step, 20)))


def variants(settings: Descent, data: Labelled, has_start: bool = False) -> list[Descent]:
    """Noisy labels want a pull toward the identity; exact ones want none, and may lie far off."""
    is_short = data.batch.lengths.mean() <= LONGEST_SCATTERED and not has_start
    scattered = [settings._replace(scattered=True)] if is_short else []
    return [settings._replace(decay=DECAY), settings, *scattered]


def descend(
    fold: Fold,
    choices: list[Descent],
    rng: np.random.Generator,
    start: OutputAutomaton | None = None,
    may_reduce: bool = True,
) -> Descender:
    """Return the best of several runs. If it is nearly exact, try again with fewer states."""

    def run(job: tuple[Descent, np.random.Generator, OutputAutomaton | None]) -> tuple:
        descender = Descender(fold.train, *job)
        return descender.train(fold), descender

    streams = rng.spawn(len(choices))
    jobs = [(each, stream, start) for each, stream in zip(choices, streams, strict=True)]
    loss, best = min(parallel_map(run, jobs), key=lambda pair: pair[0])
    if not may_reduce or loss > NEARLY_EXACT or fold.train.n_classes or not fold.is_real:
        return best
    model = best.units.inverse().undone(best.automaton())
    tails = np.clip(loss * np.array([3, 0.03]), 1e-7, None)
    smaller = {m.n_states: m for m in (reduced(model, fold.train, tail) for tail in tails)}
    jobs = [
        (best.settings._replace(n_states=n, scattered=False), stream, best.units.undone(m))
        for (n, m), stream in zip(smaller.items(), rng.spawn(2), strict=False)
    ]
    runs = [(loss, best), *parallel_map(run, jobs)]
    return min(runs, key=lambda pair: (pair[0] + 1e-6) * len(pair[1].model.initial))[1]


def by_gradient(
    data: Labelled,
    fold: Fold,
    choices: list[Descent],
    start: OutputAutomaton | None,
    may_reduce: bool,
    rng: np.random.Generator,
) -> Learned:
    descender = descend(fold, choices, rng, start, may_reduce)
    scores = descender.automaton().scores(fold.held.batch)
    if fold.is_real:
        descender.absorb(data)
    return Learned.of(descender.automaton(), fold, scores)


def spectral_start(fold: Fold, settings: Completing, rng: np.random.Generator) -> OutputAutomaton:
    """Complete a block of the training part alone, so that the rest can still judge."""
    inner = folds(fold.train, rng, 1)[0]
    return fit_completion(fold.train, inner, settings, rng)[0]


def by_completion(
    data: Labelled, fold: Fold, settings: Completing, rng: np.random.Generator
) -> Learned:
    """A block that says little gives scores near zero, so a scale and a constant may be added."""
    centre = float(data.mean(data.labels))
    is_far = not (data.n_classes or settings.is_given) and abs(centre) > 3 * data.labels.std()
    if is_far:  # the constant would drown the rest of the block
        train, held = (replace(part, labels=part.labels - centre) for part in fold)
        shifted = Fold(train, held if fold.is_real else train)
        model, scores = fit_completion(
            replace(data, labels=data.labels - centre), shifted, settings, rng
        )
        return Learned.of(
            ScorerSum((model,), np.ones(1), np.array([centre])), fold, scores + centre
        )
    model, scores = fit_completion(data, fold, settings, rng)
    blend, held = stack([scores], fold.held, settings.loss), fold.held
    plain, blended = (held.mean(settings.loss(s, held.targets)[0]) for s in (scores, blend.scores))
    unit = 1.0 if data.n_classes else held.mean(settings.loss(0 * scores, held.targets)[0])
    if settings.is_given or not fold.is_real or plain - blended < 0.01 * unit:
        return Learned.of(model, fold, scores)
    return Learned.of(ScorerSum((model,), blend.weights, blend.bias), fold, blend.scores)


def by_merging(data: Labelled, fold: Fold, most_states: int | None) -> Learned:
    rules = Rules(0, dfa.WINDOW, most_states or dfa.MOST_STATES, dfa.MOST_WORK)
    parts = [data, fold.train] if fold.is_real else [data]
    models = [m for m in parallel_map(lambda part: dfa.fit_dfa(part, rules), parts) if m]
    return Learned.of(models[0], fold, models[-1].scores(fold.held.batch))


def by_generative(data: Labelled, effort: Effort, rng: np.random.Generator) -> Learned:
    """The classes share the effort of two models."""
    share = 2 / data.n_classes
    effort = effort._replace(trial=effort.trial * share, lane=effort.lane * share)
    return Learned(fit_generative(data, lambda sample: fit_ensemble(sample, effort, rng).predictor))
