"""What every estimator promises, whatever its task."""

import copy
import dataclasses
import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info
from uses import EXAMPLES, USES

import wfalearn as wl
from wfalearn.tasks.registry import TASKS
from wfalearn.tasks.sequences.given import GivenModel

pytestmark = pytest.mark.usefixtures("little_effort")


@pytest.fixture(params=EXAMPLES, ids=lambda cls: cls.__name__, scope="module")
def cls(request):
    return request.param


def unfitted(cls, **parameters):
    return cls(**EXAMPLES[cls][0], **parameters)


def fit(cls, **parameters):
    return unfitted(cls, **parameters).fit(*EXAMPLES[cls][1])


def answers(estimator):
    return np.asarray(USES[type(estimator)](estimator))


@pytest.fixture(scope="module")
def fitted(cls, little_effort):
    return fit(cls)


def test_every_estimator_is_under_this_contract():
    registered = {cls for task in TASKS.values() for cls in task.estimators().values()}
    assert registered == {*EXAMPLES, GivenModel}


def test_it_says_when_it_is_not_fitted(cls, tmp_path):
    for use in (answers, lambda each: each.summary(), lambda each: wl.save(each, tmp_path / "m")):
        with pytest.raises(NotFittedError):
            use(unfitted(cls))


def test_a_clone_has_the_parameters_and_not_the_model(fitted):
    twin = clone(fitted)
    assert twin.get_params() == fitted.get_params()
    assert not hasattr(twin, "model_")


def test_the_model_is_a_frozen_value_of_a_task(fitted):
    assert fitted.model_.task in TASKS
    assert fitted.summary() == fitted.model_.summary() != ""
    for field in dataclasses.fields(fitted.model_):
        assert f"{field.name}_" in dir(fitted)
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(fitted.model_, field.name, None)


def test_what_was_learned_is_listed_and_cannot_be_assigned(fitted):
    learned = {name for name in dir(fitted) if name.endswith("_") and name[0] != "_"} - {"model_"}
    for name in learned:
        with pytest.raises(AttributeError, match="only fit"):
            setattr(fitted, name, None)
    assert learned
    with pytest.raises(AttributeError, match=f"{type(fitted).__name__}.*'nothing_'"):
        fitted.nothing_  # noqa: B018


def test_derived_attributes_are_listed_too():
    assert {"symbols_", "automaton_"} <= set(dir(fit(wl.SpectralModel)))


def test_a_subclass_is_refused_before_a_file_is_written(tmp_path):
    class Bigram(wl.NGramModel):
        def __init__(self):
            super().__init__(2)

    with pytest.raises(wl.InputError, match="Bigram"):
        wl.save(Bigram().fit(["ab"]), tmp_path / "m.wfa")
    assert not list(tmp_path.iterdir())


def test_functions_take_a_frozen_estimator_and_refuse_another_task():
    frozen = pytest.importorskip("sklearn.frozen")
    model = wl.NGramModel().fit(["ab", "abb"])
    assert wl.evaluate(frozen.FrozenEstimator(model), ["ab"]) == wl.evaluate(model, ["ab"])
    for function in (wl.evaluate, wl.continuations, wl.outlook, wl.anomalies):
        with pytest.raises(wl.InputError, match="model of sequences; got Tagger"):
            function(fit(wl.Tagger), ["ab"])


def test_a_bare_automaton_is_told_how_to_become_a_model():
    for function in (wl.evaluate, wl.anomalies, wl.Watch):
        with pytest.raises(wl.InputError, match=r"got WFA.*wl\.as_model"):
            function(wl.random_pfa(2, 2), [[0]])


def test_saving_and_pickling_keep_every_answer(fitted, tmp_path):
    wl.save(fitted, tmp_path / "m.wfa")
    for twin in (wl.load(tmp_path / "m.wfa"), pickle.loads(pickle.dumps(fitted))):
        assert (type(twin), twin.get_params()) == (type(fitted), fitted.get_params())
        assert twin.summary() == fitted.summary()
        np.testing.assert_array_equal(answers(twin), answers(fitted))


def test_a_seed_gives_one_model_on_any_threads_and_changes_nothing_else(cls, fitted):
    def surroundings():
        blas = [library["num_threads"] for library in threadpool_info()]
        return list(warnings.filters), np.random.get_state()[1].tolist(), blas  # noqa: NPY002

    data, estimator = copy.deepcopy(EXAMPLES[cls][1]), unfitted(cls, n_jobs=1)
    parameters, before = estimator.get_params(), surroundings()
    assert estimator.fit(*data) is estimator
    np.testing.assert_array_equal(answers(estimator), answers(fitted))
    assert (estimator.get_params(), surroundings()) == (parameters, before)
    assert list(map(list, data)) == list(map(list, EXAMPLES[cls][1]))


def test_a_numpy_random_state_is_a_seed(cls):
    assert np.isfinite(answers(fit(cls, random_state=np.random.RandomState(0)))).all()


def test_bad_input_is_refused_and_leaves_the_model_as_it_was(cls, fitted):
    estimator, data = copy.copy(fitted), EXAMPLES[cls][1]
    with pytest.raises(wl.InputError):
        estimator.fit(*([] for _ in data))
    with pytest.raises(wl.InputError, match="n_jobs"):
        estimator.set_params(n_jobs=0).fit(*data)
    with pytest.raises(wl.InputError, match="random_state"):
        estimator.set_params(n_jobs=1, random_state="seed").fit(*data)
    assert estimator.model_ is fitted.model_


def test_commands_open_every_model_without_scikit_learn():
    code = (
        "import sys; from wfalearn.tasks.saving import load_model\n"
        "for path in sys.argv[1:]:\n"
        "    load_model(path); assert 'sklearn' not in sys.modules, path"
    )
    files = sorted(Path(__file__).parents[1].glob("models/*.wfa"))
    environment = os.environ | {"PYTHONPATH": str(Path(wl.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", code, *files], env=environment, check=True)
