"""What every estimator has, whatever its task."""

from collections.abc import Iterable
from dataclasses import fields
from functools import wraps
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from wfalearn.tasks.model import HasModel, Model, SequenceReader, on_model


class Estimator(BaseEstimator, HasModel):
    """Checks its parameters, calls a learner, and hands every question to the model learned.

    Attributes:
        model_: The fitted model. Each of its attributes is the estimator's too, with `_` after it.
    """

    model_class: ClassVar[type[Model]]
    random_state: Any

    @wraps(Model.summary, updated=())
    def summary(self) -> str:
        return self.model_.summary()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return getattr(self.model_, name[:-1])

    def __dir__(self) -> Iterable[str]:
        learned = fields(self.model_) if self.__sklearn_is_fitted__() else ()
        return [*super().__dir__(), *(f"{each.name}_" for each in learned)]

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


class ReadingEstimator(Estimator):
    """An estimator whose input is sequences over the alphabet that it learned from."""

    read = on_model(SequenceReader.read)
    stream = on_model(SequenceReader.stream)
    follow = on_model(SequenceReader.follow)
    unknown_symbols = on_model(SequenceReader.unknown_symbols)
