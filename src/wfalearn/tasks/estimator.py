"""What every estimator has, whatever its task."""

import inspect
from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property, wraps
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
        if name.endswith("_") and not name.startswith("_"):
            if not self.__sklearn_is_fitted__():
                raise NotFittedError(
                    f"This {type(self).__name__} is not fitted yet; call fit first."
                )
            if name[:-1] in vars(self.model_) or hasattr(type(self.model_), name[:-1]):
                return getattr(self.model_, name[:-1])
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # The value would be shown, but the model would neither use it nor save it.
        if name != "model_" and name in self._learned_names():
            raise AttributeError(f"{name} was learned, and only fit can change it.")
        super().__setattr__(name, value)

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self._learned_names()]

    def _learned_names(self) -> list[str]:
        if not self.__sklearn_is_fitted__():
            return []
        derived = inspect.getmembers(
            type(self.model_), lambda member: isinstance(member, property | cached_property)
        )
        names = [each.name for each in fields(self.model_)] + [name for name, _ in derived]
        return [f"{name}_" for name in names if not name.startswith("_")]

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
