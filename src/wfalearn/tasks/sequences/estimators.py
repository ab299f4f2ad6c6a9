"""The estimators of sequences, by their tags in a model file."""

from wfalearn.tasks.sequences.em.estimator import EMModel
from wfalearn.tasks.sequences.given import GivenModel
from wfalearn.tasks.sequences.merging.estimator import MergingModel
from wfalearn.tasks.sequences.mixture.estimator import SequenceModel
from wfalearn.tasks.sequences.ngram.estimator import NGramModel
from wfalearn.tasks.sequences.recurrent.estimator import RecurrentModel
from wfalearn.tasks.sequences.spectral.estimator import SpectralModel
from wfalearn.tasks.sequences.window.estimator import WindowModel

ESTIMATORS: dict[str, type] = {
    "SequenceModel": SequenceModel,
    "EMModel": EMModel,
    "NGramModel": NGramModel,
    "SpectralModel": SpectralModel,
    "MergingModel": MergingModel,
    "WindowModel": WindowModel,
    "RecurrentModel": RecurrentModel,
    "GivenModel": GivenModel,
}
