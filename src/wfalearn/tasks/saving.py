"""`save` and `load`. The names and fields here are the file format: a change needs a migration."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from wfalearn.automata.iowfa import IOWFA
from wfalearn.automata.operators import (
    DenseOperators,
    FactoredOperators,
    HMMOperators,
    SparseOperators,
)
from wfalearn.automata.trees.tensors import Rules
from wfalearn.automata.trees.wta import WTA
from wfalearn.automata.wfa import WFA
from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.encoding import Encoding
from wfalearn.data.keys import KeyIndex
from wfalearn.data.tree import Joined, Part
from wfalearn.formats.files import PathLike
from wfalearn.hankel.queries import LearnedWFA, LearnedWTA
from wfalearn.predictors.backoff import BackoffAutomaton
from wfalearn.predictors.filtering import Filter
from wfalearn.predictors.mixture import Gate, Mixture
from wfalearn.predictors.window import Layers, WindowAutomaton
from wfalearn.runtime.errors import ModelFileError, require
from wfalearn.storage.migrations import MIGRATIONS
from wfalearn.storage.model_file import Kind, read_model, write_model
from wfalearn.tasks.control.ensemble import Ensemble, Evaluation
from wfalearn.tasks.control.estimator import PSR
from wfalearn.tasks.control.simulation import Policy
from wfalearn.tasks.control.system import System
from wfalearn.tasks.estimator import Estimator
from wfalearn.tasks.labels.classifier import SequenceClassifier
from wfalearn.tasks.labels.patterns import Patterns, PatternScorer
from wfalearn.tasks.labels.regressor import SequenceRegressor
from wfalearn.tasks.labels.scorers import ClassModels, OutputAutomaton, ScorerSum
from wfalearn.tasks.parsing.chart import PlainRules
from wfalearn.tasks.parsing.estimator import Parser
from wfalearn.tasks.parsing.grammar import Grammar, Leaves
from wfalearn.tasks.parsing.latent import LatentRules
from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.estimator import SequenceEstimator
from wfalearn.tasks.sequences.given import GivenModel
from wfalearn.tasks.sequences.history import History
from wfalearn.tasks.sequences.merging.estimator import MergingModel
from wfalearn.tasks.sequences.mixture.estimator import SequenceModel
from wfalearn.tasks.sequences.ngram.estimator import NGramModel
from wfalearn.tasks.sequences.spectral.estimator import SpectralModel
from wfalearn.tasks.sequences.window.estimator import WindowModel
from wfalearn.tasks.tagging.chain import Chain
from wfalearn.tasks.tagging.estimator import Tagger
from wfalearn.tasks.tagging.spectral import PairTagger
from wfalearn.tasks.transduction.channel import Channel
from wfalearn.tasks.transduction.estimator import Transducer
from wfalearn.tasks.transduction.learner import Transduction
from wfalearn.tasks.transduction.rewriter import Rewriter
from wfalearn.tasks.trees.estimator import TreeModel
from wfalearn.tasks.trees.reader import TreeReader
from wfalearn.training.validation import Calibration


def _record(cls: Any) -> Kind:
    """A named tuple or a dataclass, stored by field."""
    fields = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    return Kind(
        cls,
        lambda record: {field: getattr(record, field) for field in fields},
        lambda values: cls(**values),
    )


def _plain_parameter(value: Any) -> Any:
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    storable = str | bytes | list | tuple | set | frozenset | range | dict | np.ndarray | Alphabet
    return list(value) if isinstance(value, Iterable) and not isinstance(value, storable) else value


def _estimator(cls: type[Estimator]) -> Kind:
    def take_apart(model: BaseEstimator) -> dict[str, Any]:
        parameters = {key: _plain_parameter(v) for key, v in model.get_params(deep=False).items()}
        fitted = {key: value for key, value in vars(model).items() if key.endswith("_")}
        return {"parameters": parameters, "fitted": fitted}

    def put_together(stored: dict[str, Any]) -> BaseEstimator:
        model = cls(**stored["parameters"])
        require(all(key.endswith("_") for key in stored["fitted"]), "An attribute is misnamed.")
        model.__dict__.update(stored["fitted"])
        model._check_loaded()
        return model

    return Kind(cls, take_apart, put_together)


def _history_apart(history: History) -> dict[str, Any]:
    """A history is most of a small model's file, so its symbols take the fewest bytes that fit."""
    tokens = history.batch.tokens.astype(np.min_scalar_type(len(history.alphabet)))
    fields = {"alphabet": history.alphabet, "weights": history.weights, "share": history.share}
    return fields | {"tokens": tokens, "offsets": history.batch.offsets}


def _history_together(stored: dict[str, Any]) -> History:
    batch = Batch(stored["tokens"].astype(np.int32, casting="same_kind"), stored["offsets"])
    return History(stored["alphabet"], batch, stored["weights"], stored["share"])


Storable: TypeAlias = BaseEstimator | WFA | IOWFA | System | Policy | WTA
RECORDS = (
    BackoffAutomaton, Calibration, DenseOperators, Encoding, FactoredOperators, Filter, Gate,
    HMMOperators, Layers, Mixture, SparseOperators, WindowAutomaton,
    ClassModels, OutputAutomaton, Patterns, PatternScorer, ScorerSum,
    Batch, Chain, Channel, KeyIndex, PairTagger, Rewriter, Transduction, Policy, System,
    Grammar, Joined, LatentRules, Leaves, Part, PlainRules, Rules, TreeReader,
    Ensemble, Evaluation,
)  # fmt: skip
ESTIMATORS = (
    EMModel, GivenModel, MergingModel, NGramModel, SequenceModel, SpectralModel, WindowModel,
    SequenceClassifier, SequenceRegressor, Tagger, Transducer, PSR, Parser, TreeModel,
)  # fmt: skip
KINDS = {
    "Alphabet": Kind(Alphabet, list, Alphabet),
    "History": Kind(History, _history_apart, _history_together),
    "WFA": Kind(
        WFA,
        lambda wfa: [wfa.initial, wfa.operators, wfa.final, wfa.alphabet, wfa.has_paths],
        lambda parts: WFA(*parts),
    ),
    "IOWFA": Kind(IOWFA, lambda machine: machine.pairs, IOWFA.from_pairs),
    "WTA": Kind(
        WTA,
        lambda wta: [
            wta.root,
            [[a, t] for (a, _), t in zip(wta.alphabet, wta.tensors, strict=True)],
        ],
        lambda parts: WTA(*parts),
    ),
    "LearnedWFA": Kind(
        LearnedWFA,
        lambda wfa: [wfa * 1, *wfa.report],
        lambda parts: LearnedWFA.of(*parts),
    ),
    "LearnedWTA": Kind(
        LearnedWTA,
        lambda wta: [wta.without_report(), *wta.report],
        lambda parts: LearnedWTA.of(*parts),
    ),
    **{cls.__name__: _record(cls) for cls in RECORDS},
    **{cls.__name__: _estimator(cls) for cls in ESTIMATORS},
}


def save(obj: Storable, path: PathLike, *, history: bool = True) -> None:
    """Write a fitted estimator or an automaton. A failure leaves an existing file whole.

    Args:
        obj: The model or automaton.
        path: The file, usually named `.wfa`.
        history: False leaves out the training sequences that a model of sequences keeps for
            updates and anomalies.

    Examples:
        >>> import wfalearn as wl
        >>> wl.save(wl.NGramModel().fit(["ab", "abb"]), "letters.wfa")
        >>> wl.load("letters.wfa").predict(["a"])
        ['b']
    """
    require(
        isinstance(obj, Storable),
        f"save(obj, path) takes an estimator or an automaton first; got {type(obj).__name__}.",
    )
    if isinstance(obj, BaseEstimator):
        check_is_fitted(obj)
    if isinstance(obj, SequenceEstimator) and not history:
        obj = copy.copy(obj)
        obj.history_ = None
    write_model(obj, path, KINDS)


def load(path: PathLike) -> Any:
    """Read what `save` wrote. The file is only data: loading it runs none of its contents."""
    obj = read_model(path, KINDS, MIGRATIONS)
    if not isinstance(obj, Storable):
        raise ModelFileError(f"{path} is damaged: it holds no model.")
    return obj
