"""The window automaton as a fitted model, and as a member of the mixture."""

from dataclasses import dataclass

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedWindow
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.recounting import recount
from wfalearn.tasks.sequences.window.learner import SETTINGS, train_window
from wfalearn.training.trainer import NetworkFit


def window_model(fit: NetworkFit, encoding: Encoding) -> FittedWindow:
    validation = held_out(fit.predictor, fit.validation)
    return FittedWindow(encoding=encoding, predictor=fit.predictor, **validation)


@dataclass
class _Trainer:
    """Each turn trains a new network, since its shape depends on the work."""

    split: Split
    effort: Effort
    rng: np.random.Generator
    is_spent: bool = False

    def train(self, work: float) -> list[Candidate]:
        run = train_window(self.split, work, self.rng.spawn(1)[0])
        return [Candidate(run.held, lambda _: run.finish())]


# A trial understates a network, which needs size. But it is worth its time only where the leader
# leaves the n-gram much to do. These shares were chosen on the SPiCe problems.
WINDOW = Member(
    applies=lambda split: split.whole.n_tokens >= SETTINGS.fewest_tokens,
    start=_Trainer,
    model=window_model,
    recount=recount,
    rival_gain=0.8,
    own_gain=0.25,
    ngram_weight=0.25,
)
