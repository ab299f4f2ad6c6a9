"""Training the recurrent automaton: its size, its dropout and its minibatches, from the work."""

import math

import numpy as np

from wfalearn.data.sample import Sample, Split
from wfalearn.runtime.limits import check_memory
from wfalearn.tasks.sequences.recurrent.network import RecurrentNetwork, vocabulary_for
from wfalearn.tasks.sequences.recurrent.settings import SETTINGS
from wfalearn.training.recurrence import RecurrentShape
from wfalearn.training.trainer import Trainer, ValidatedRun, epoch_size

# Work that is not in the matrix products, as the flops that those do in the same time.
CELL_WORK, OUTCOME_WORK, TOKEN_WORK, ROW_WORK = 600, 400, 80_000, 150
MOST_TABLE_WEIGHTS = 8_000_000


def train_recurrent(split: Split, work: float, rng: np.random.Generator) -> ValidatedRun:
    """Train the largest network that the data can fill and `work` flops can train."""
    sample, work = split.whole, SETTINGS.work_share * work
    shape, *larger = _filled_shapes(sample)
    for each in larger:
        # The smallest networks spend their time on calls, so it pays to leave them early.
        n_passes = 1 if each.n_weights < SETTINGS.few_weights else SETTINGS.n_passes
        if (
            n_passes * min(epoch_size(sample), SETTINGS.pass_tokens) * _token_work(each, sample)
            <= work
        ):
            shape = each
    trainer = Trainer(SETTINGS.schedule, epoch_size(sample), work / _token_work(shape, sample))
    n_seen = trainer.n_steps * trainer.batch_size
    if trainer.batch_size < 2 * SETTINGS.shard_tokens <= n_seen / SETTINGS.fewest_shared_steps:
        trainer.batch_size = 2 * SETTINGS.shard_tokens  # or a second core would be idle
        trainer.n_steps = n_seen // trainer.batch_size
    # A small network's shard must be longer, to be worth the calls that it takes.
    shard_tokens = SETTINGS.shard_tokens * (2 if shape.n_weights < SETTINGS.few_weights else 1)
    n_shards = 1 << max(0, round(math.log2(trainer.batch_size / shard_tokens)))
    n_shards = max(n_shards, min(2, trainer.batch_size // SETTINGS.shard_tokens))
    n_bytes = 4.0 * (3 + n_shards) * shape.width * sample.n_outcomes
    check_memory(n_bytes, f"A network over {sample.n_symbols:,} symbols", "merge the rare ones")
    n_passes = n_seen / epoch_size(sample)
    decay = SETTINGS.schedule.decay * min(1, n_passes / SETTINGS.decay_passes)
    trainer.schedule = trainer.schedule._replace(decay=decay)
    network = RecurrentNetwork(sample, shape, _dropout(sample, n_passes), n_shards, rng)
    return ValidatedRun(network, trainer, split)


def most_work(split: Split) -> float:
    """Return the work beyond which `train_recurrent` would do no more."""
    trainer = Trainer(SETTINGS.schedule, epoch_size(split.whole), math.inf)
    token_work = _token_work(_filled_shapes(split.whole)[-1], split.whole)
    return trainer.n_steps * trainer.batch_size * token_work / SETTINGS.work_share


def _filled_shapes(sample: Sample) -> list[RecurrentShape]:
    def is_filled(shape: RecurrentShape) -> bool:
        fits = shape.width * sample.n_outcomes <= MOST_TABLE_WEIGHTS
        return fits and shape.n_weights <= SETTINGS.weights_per_token * sample.n_tokens

    return [SETTINGS.shapes[0], *filter(is_filled, SETTINGS.shapes[1:])]


def _token_work(shape: RecurrentShape, sample: Sample) -> float:
    """Return the work of training on one token, with its share of the optimiser's."""
    vocabulary = vocabulary_for(sample)
    n_within = sample.frequencies @ np.diff(vocabulary.bounds)[vocabulary.classes]
    n_logits = len(vocabulary.class_rows) + n_within
    of_layers = 7.5 * shape.n_weights + CELL_WORK * shape.n_cells * shape.n_layers
    of_table = ROW_WORK * shape.width * sample.n_outcomes / SETTINGS.shard_tokens
    return of_layers + n_logits * (6 * shape.width + OUTCOME_WORK) + of_table + TOKEN_WORK


def _dropout(sample: Sample, n_passes: float) -> float:
    """A network learns its data by heart from repeated passes, and soonest its rare symbols."""
    doublings = min(max(math.log2(n_passes / SETTINGS.free_passes), 0), 3)
    rare_share = sample.frequencies[sample.counts < 100].sum()
    of_rare = SETTINGS.rare_dropout * min(1, 4 * rare_share) * min(n_passes / 3, 1 + doublings / 4)
    return SETTINGS.dropout_per_doubling * doublings + of_rare
