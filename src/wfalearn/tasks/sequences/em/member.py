"""Probabilistic automata as fitted models, and as members of the mixture."""

from functools import partial

import numpy as np

from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Split
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.em import search
from wfalearn.tasks.sequences.held_out import held_out
from wfalearn.tasks.sequences.kinds import FittedEM
from wfalearn.tasks.sequences.member import Candidate, Effort, Member
from wfalearn.tasks.sequences.recounting import recount
from wfalearn.training.em.settings import EM


def em_model(fit: search.EMFit, encoding: Encoding) -> FittedEM:
    return FittedEM(
        encoding=encoding,
        predictor=fit.predictor,
        n_epochs=fit.history.n_epochs,
        converged=fit.history.converged,
        learning_curve=[(epoch, in_bits(loss)) for epoch, loss in fit.history.curve],
        **held_out(fit.predictor, fit.validation),
    )


class _Trainer:
    def __init__(self, dense: bool, split: Split, effort: Effort, rng: np.random.Generator) -> None:
        self.search = search.StateSplitSearch(
            split, dense, search.EMOptions(), effort.per_round, rng
        )
        self.trial_work = effort.trial
        self.is_spent = False

    def train(self, work: float) -> list[Candidate]:
        n_known = len(self.search.attempts)
        if not n_known:
            self.search.begin(self.trial_work * self.search.schedule.n_trials)
            work -= self.search.data.work
        self.search.grow(work)
        self.is_spent = work > self.trial_work
        return [
            Candidate(attempt.reading, partial(search.finish, attempt, self.search.split))
            for attempt in self.search.attempts[n_known:]
        ]


DENSE = Member(
    applies=lambda split: search.can_be_dense(split.whole) and split.has_validation,
    start=partial(_Trainer, True),
    model=em_model,
    recount=recount,
)
HMM = DENSE._replace(
    applies=lambda split: split.whole.n_tokens >= EM.fewest_hmm_tokens,
    start=partial(_Trainer, False),
)
