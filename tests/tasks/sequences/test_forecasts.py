from pathlib import Path

import numpy as np
import pytest
from oracles import strings_up_to

import wfalearn as wl

PREFIXES = [[], [0], [2, 1]]


@pytest.fixture(scope="module")
def model():
    data = wl.random_pfa(4, 3, mean_length=6).sample(3000)
    return wl.EMModel(8, "factored", n_init=1).fit(data)


def test_continuations_are_the_likeliest_by_enumeration(model):
    endings = [list(string) for string in strings_up_to(3, 7)]
    for prefix, found in zip(PREFIXES, wl.continuations(model, PREFIXES, 4), strict=True):
        bits = np.array(
            [x[len(prefix) :].sum() for x in model.surprise([prefix + e for e in endings])]
        )
        best = np.argsort(bits)[:4]
        assert [each.symbols for each in found] == [endings[i] for i in best]
        np.testing.assert_allclose([each.probability for each in found], 2 ** -bits[best])


def test_the_outlook_matches_closed_forms(model):
    matrices, states = model.automaton_.transitions, model.transform(PREFIXES)
    identity, total = np.eye(model.n_states_), matrices.sum(axis=0)
    steps = states @ np.linalg.solve(identity - total, total.sum(axis=1))
    chance = states @ np.linalg.solve(identity - total + matrices[1], matrices[1].sum(axis=1))
    found = wl.outlook(model, PREFIXES, [1])
    np.testing.assert_allclose(found.steps_left, steps, rtol=0.05)
    np.testing.assert_allclose(found.chances[:, 0], chance, atol=0.02)
    assert wl.outlook(model, PREFIXES[2:]).steps_left[0] == found.steps_left[2]


def test_an_endless_process_needs_a_horizon():
    model = wl.NGramModel(ends=False).fit(["abc" * 2000])
    with pytest.raises(wl.InputError, match="horizon"):
        wl.continuations(model, ["a"])
    assert wl.continuations(model, ["a"], 1, horizon=4)[0][0].symbols == list("bcab")
    np.testing.assert_allclose(
        wl.outlook(model, ["a"], ["c", "a"], horizon=2).chances, [[1, 0]], atol=0.02
    )


def test_the_command(cli):
    cli("demo", "-o", "log.csv")
    cli("fit", "log.csv", "-o", "m.wfa")
    Path("open.csv").write_text("case,activity\n007,open\n007,urgent\n007,fix\n")
    options = "--continuations", "--steps-left", "--occurs", "reject", "--top", 1
    (row,) = cli("predict", "m.wfa", "open.csv", *options).rows
    assert (row["id"], row["continuation"]) == ("007", "review approve close <end>")
    assert float(row["occurs:reject"]) == pytest.approx(0.25, abs=0.05)
    assert float(row["steps_left"]) == pytest.approx(5, abs=0.5)
    assert (
        "'rejet'. It has, say, 'reject"
        in cli("predict", "m.wfa", "open.csv", "--occurs", "rejet").error
    )
