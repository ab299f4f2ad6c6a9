"""Probabilistic automata as fitted models, and as members of the mixture."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.em.search import EMFit, EMSettings, Lineage, can_be_dense, finish
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedEM
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.recounting import recount

FEWEST_HMM_TOKENS = 3000


def em_model(fit: EMFit, encoding: Encoding) -> FittedEM:
    return FittedEM(
        encoding=encoding,
        predictor=fit.predictor,
        n_epochs=fit.history.n_epochs,
        converged=fit.history.converged,
        learning_curve=[(epoch, in_bits(loss)) for epoch, loss in fit.history.curve],
        **held_out(fit.predictor, fit.verdict),
    )


@dataclass
class _Trainer:
    is_dense: bool
    split: Split
    effort: Effort
    rng: np.random.Generator
    lineage: Lineage | None = None
    is_spent: bool = False

    def train(self, work: float) -> list[Candidate]:
        if self.lineage is None:
            lane, trial = self.effort.lane, self.effort.trial
            self.lineage = Lineage(self.split, self.is_dense, EMSettings(), lane, self.rng)
            self.lineage.begin(trial * (3 if self.is_dense else 1))
            work, n_known = work - self.lineage.course.work, 0
        else:
            n_known = len(self.lineage.attempts)
        self.lineage.grow(work)
        self.is_spent = work > self.effort.trial
        return [
            Candidate(attempt.reading, partial(finish, attempt, self.split))
            for attempt in self.lineage.attempts[n_known:]
        ]


DENSE = Member(
    applies=lambda split: can_be_dense(split.whole) and split.is_real,
    start=partial(_Trainer, True),
    model=em_model,
    recount=recount,
)
HMM = DENSE._replace(
    applies=lambda split: split.whole.n_tokens >= FEWEST_HMM_TOKENS, start=partial(_Trainer, False)
)
