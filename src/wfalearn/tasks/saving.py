"""`save` and `load`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.formats.files import PathLike
from wfalearn.runtime.errors import InputError, ModelFileError, require
from wfalearn.runtime.tags import KINDS, stored
from wfalearn.storage.model_file import read_model, write_model
from wfalearn.tasks.model import HasModel, Model
from wfalearn.tasks.registry import TASKS

# The values that may be a whole file, beside estimators.
AUTOMATA = ("WFA", "LearnedWFA", "IOWFA", "WTA", "LearnedWTA", "System", "Policy")


@stored("Estimator")
class SavedEstimator(NamedTuple):
    """An estimator in a file. A command takes its model, and so never imports scikit-learn."""

    tag: str
    parameters: dict[str, Any]
    model: Model


def save(obj: Any, path: PathLike, *, history: bool = True) -> None:
    """Write a fitted estimator or an automaton. A failure leaves an existing file whole.

    Args:
        obj: The estimator or automaton.
        path: The file, usually named `.wfa`.
        history: False leaves out the training sequences that a model of sequences keeps for
            updates and anomalies.

    Examples:
        >>> wl.save(wl.NGramModel().fit(["ab", "abb"]), "letters.wfa")
        >>> wl.load("letters.wfa").predict(["a"])
        ['b']
    """
    is_estimator = isinstance(obj, HasModel)
    require(
        is_estimator or _is_automaton(obj),
        f"save(obj, path) takes an estimator or an automaton first; got {type(obj).__name__}.",
    )
    write_model(_saved(obj, history) if is_estimator else obj, path)


def load(path: PathLike) -> Any:
    """Read what `save` wrote. The file is only data: loading it runs none of its contents.

    Args:
        path: The file.

    Returns:
        The estimator or automaton.

    Examples:
        >>> wl.save(wl.WFA([1], [[[0.5]]], [0.5], "a"), "coin.wfa")
        >>> wl.load("coin.wfa")("a")
        0.25
    """
    found = _read(path)
    return _estimator(found, path) if isinstance(found, SavedEstimator) else found


def load_model(path: PathLike) -> Any:
    """Like `load`, but return an estimator's model."""
    found = _read(path)
    return found.model if isinstance(found, SavedEstimator) else found


def _is_automaton(obj: Any) -> bool:
    return any(tag in KINDS and type(obj) is KINDS[tag].cls for tag in AUTOMATA)


def _saved(estimator: Any, history: bool) -> SavedEstimator:
    model = estimator.model_
    tags = {cls: tag for tag, cls in TASKS[model.task].estimators().items()}
    require(
        type(estimator) in tags,
        f"{type(estimator).__name__} is not one of wfalearn's own classes, so a file could not "
        "bring it back. Use pickle for a subclass.",
    )
    tag = tags[type(estimator)]
    if not history and hasattr(model, "history"):
        model = replace(model, history=None)
    parameters = estimator.get_params(deep=False)
    return SavedEstimator(tag, {name: _plain(value) for name, value in parameters.items()}, model)


def _plain(parameter: Any) -> Any:
    if isinstance(parameter, np.random.Generator | np.random.RandomState):
        return None
    storable = str | bytes | list | tuple | set | frozenset | range | dict | np.ndarray | Alphabet
    is_other = isinstance(parameter, Iterable) and not isinstance(parameter, storable)
    return list(parameter) if is_other else parameter


def _read(path: PathLike) -> Any:
    found = read_model(path, _imports())
    is_estimator = isinstance(found, SavedEstimator) and isinstance(found.model, Model)
    if not (is_estimator or _is_automaton(found)):
        raise ModelFileError(f"{path} is damaged: it holds no model.")
    return found


def _imports() -> Iterator[object]:
    """Import what declares more kinds, the likeliest first, as far as a file needs."""
    for task in TASKS.values():
        yield task.commands()
    from wfalearn.hankel import queries

    yield queries
    for task in TASKS.values():
        yield task.estimators()


def _estimator(saved: SavedEstimator, path: PathLike) -> Any:
    try:
        estimator = TASKS[saved.model.task].estimators()[saved.tag](**saved.parameters)
        require(isinstance(saved.model, estimator.model_class), "the model is of another kind")
    except (KeyError, TypeError, InputError) as error:
        raise ModelFileError(f"{path} is damaged: its estimator does not fit ({error}).") from error
    estimator.model_ = saved.model
    return estimator
