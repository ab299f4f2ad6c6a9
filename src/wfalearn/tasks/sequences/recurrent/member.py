"""The recurrent automaton as a fitted model, and as a member of the mixture."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedRecurrent
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.recounting import recount
from wfalearn.tasks.sequences.recurrent.learner import most_work, train_recurrent
from wfalearn.tasks.sequences.recurrent.settings import SETTINGS
from wfalearn.training.trainer import NetworkFit


def recurrent_model(fit: NetworkFit, encoding: Encoding) -> FittedRecurrent:
    validation = held_out(fit.predictor, fit.validation)
    return FittedRecurrent(encoding=encoding, predictor=fit.predictor, **validation)


@dataclass
class _Trainer:
    """Each turn trains a new network, since its shape depends on the work."""

    split: Split
    effort: Effort
    rng: np.random.Generator
    is_spent: bool = False

    def train(self, work: float) -> list[Candidate]:
        run = train_recurrent(self.split, work, self.rng.spawn(1)[0])
        return [Candidate(run.held, lambda _: run.finish())]


# A trial understates a network, which needs size. But it is worth its time only where the leader
# leaves the n-gram much to do. These shares were chosen on the SPiCe problems.
RECURRENT = Member(
    applies=lambda split: split.whole.n_tokens >= SETTINGS.fewest_tokens,
    start=_Trainer,
    model=recurrent_model,
    recount=recount,
    rival_gain=0.65,
    own_gain=0.25,
    ngram_weight=0.25,
    most_work=most_work,
)
