from itertools import product

import numpy as np
import pandas as pd
import pytest

import wfalearn as wl
from wfalearn.tasks.control.comparison import mean_return
from wfalearn.tasks.control.paths import Steps, Tables, count_paths, redraw_paths

TIGER = """# the classic problem
discount: 0.95  values: reward
states: left right
actions: listen west east
observations: 2
T: * uniform
T:listen
identity
O: * uniform
O: listen : left 0.85 0.15
O: listen : 1 : 0 0.15
O: listen : right : 1 0.85
R: * : * : * : * 10
R: listen : * : * : * -1  # replaces the line above
R: west : left : * : * -100
R: east : right : * -100 -100
"""
ACTIONS = ["listen", "west", "east"]
REWARDS = {"listen": [-1, -1], "west": [-100, 10], "east": [10, -100]}
HISTORIES = [
    list(zip(*steps, strict=True)) for steps in product(product(ACTIONS, [0, 1]), repeat=3)
]
A, SEEN = zip(*HISTORIES, strict=True)


def by_paths(actions, observations):
    """Return P(observations | actions), and its sum with each path weighted by its total reward."""
    chance = paid = 0.0
    for path in product([0, 1], repeat=len(actions) + 1):
        weight, total = 0.5, 0
        for t, (action, seen) in enumerate(zip(actions, observations, strict=True)):
            hearing = (path[t] == path[t + 1]) * (0.85 if seen == path[t] else 0.15)
            weight *= hearing if action == "listen" else 0.25
            total += REWARDS[action][path[t]]
        chance, paid = chance + weight, paid + weight * total
    return chance, paid


CHANCES, PAID = np.transpose([by_paths(*history) for history in HISTORIES])


@pytest.fixture(scope="module")
def tiger(tmp_path_factory):
    path = tmp_path_factory.mktemp("pomdp") / "tiger.pomdp"
    path.write_text(TIGER)
    return wl.read_pomdp(path)


@pytest.fixture(scope="module")
def learned(tiger):
    """The logging policy listens again after a growl on the left, and otherwise mostly opens."""
    policy = {0: {"listen": 8, "west": 1, "east": 1}, 1: {"listen": 1, "west": 3, "east": 1}}
    return wl.PSR().fit(*tiger.simulate(1000, 40, policy))


def test_a_system_matches_the_sum_over_paths(tiger):
    np.testing.assert_allclose(np.exp(tiger.score_samples(A, SEEN)), CHANCES)
    np.testing.assert_allclose(tiger.automaton.weights(A, SEEN), CHANCES)
    np.testing.assert_allclose(tiger.reward_automaton.weights(A, SEEN), PAID, atol=1e-12)
    assert tiger.reward_automaton.project("input")(["listen", "west"]) == pytest.approx(-46)
    np.testing.assert_allclose(tiger.filter([["listen"]], [[0]]), [[0.85, 0.15]])
    ahead = tiger.forecast(["listen", "west"], [["listen"]], [[0]])
    np.testing.assert_allclose(ahead.observations, [[[0.745, 0.255], [0.5, 0.5]]])
    np.testing.assert_allclose(ahead.rewards, [[-1, -83.5]])
    np.testing.assert_allclose(
        tiger.expected_rewards([["listen", "west"]], [[0, 0]]), ahead.rewards
    )


def test_simulation_follows_the_system(tiger):
    _, seen, rewards = tiger.simulate(20_000, 2, {None: "listen", 0: "listen", 1: "east"})
    assert np.mean([x == [0, 0] for x in seen]) == pytest.approx(0.5 * 0.745, abs=0.01)
    assert np.mean([r[1] == -100 for r in rewards]) == pytest.approx(0.5 * 0.85, abs=0.01)


def test_the_planner_finds_the_published_value(tiger):
    assert tiger.plan().values().max() == pytest.approx(19.37, abs=0.3)
    assert tiger.plan(0.9999).values().max() == pytest.approx(10_900, rel=0.05)


def test_a_reactive_policy_does_not_bias_the_model(learned, tiger, tmp_path):
    wl.save(learned, tmp_path / "m.wfa")
    model = wl.load(tmp_path / "m.wfa")
    np.testing.assert_allclose(np.exp(model.score_samples(A, SEEN)), CHANCES, atol=0.02)
    np.testing.assert_allclose(model.spectral_automaton_.weights(A, SEEN), CHANCES, atol=0.05)
    np.testing.assert_allclose(model.reward_automaton_.weights(A, SEEN), PAID, atol=3)
    measures = wl.compare_systems(model, tiger, 5000)
    assert measures["excess_nats"] < 0.001
    assert measures["return"] == pytest.approx(measures["return_knowing_truth"], rel=0.02)


def test_one_long_run_without_rewards_is_enough(tiger):
    model = wl.PSR().fit(*tiger.simulate(1, 20_000)[:2])
    assert wl.compare_systems(model, tiger) == {"excess_nats": pytest.approx(0, abs=0.003)}
    with pytest.raises(wl.InputError, match="without rewards"):
        model.plan()


def test_noisy_rewards_keep_their_means(tiger):
    actions, seen, rewards = tiger.simulate(1000, 30)
    model = wl.PSR(2).fit(actions, seen, np.random.default_rng(0).normal(rewards, 5))
    ahead = model.forecast(["west"], [["listen"] * 4] * 2, [[0] * 4, [1] * 4])
    np.testing.assert_allclose(ahead.rewards[:, 0], [-100, 10], atol=2)


def test_what_was_never_tried_is_reported(learned):
    with pytest.raises(wl.InputError, match="'sing', which was never tried"):
        learned.score_samples([["listen", "sing"]], [[0, 1]])
    assert -20 < learned.score_samples([["listen"] * 2], [["roar", 0]])[0] < -5
    seen = np.random.default_rng(0).integers(2, size=(100, 10)).tolist()
    answers = wl.PSR().fit([["a", *("ab"[o] for o in x[:-1])] for x in seen], seen, seen)
    np.testing.assert_allclose(answers.forecast("a").observations, 0.5, atol=0.1)
    cycle = wl.PSR().fit(["abababab"] * 50, ["xyxyxyxy"] * 50, [[0, 1] * 4] * 50)
    assert cycle.score(["abab"], ["xyxy"]) > -0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["ab", "ab"], ["xy", "x"]), "index 1 has 2 actions but 1 observations"),
        ((["ab", "a"], ["xy", "x"], [[1, 2], [1, 2]]), "index 1 has 1 actions but 2 rewards"),
        ((["ab"], ["xy"], [[1, np.inf]]), "index 0 has the reward inf"),
        ((["ab"], ["xy", "x"]), "1 episodes of actions, but 2"),
        (([""], [""]), "no steps"),
    ],
)
def test_bad_logs_name_the_episode(arguments, message):
    with pytest.raises(wl.InputError, match=message):
        wl.PSR().fit(*arguments)


def test_the_least_logs_are_fitted():
    assert np.isfinite(wl.PSR().fit(["a"], ["x"], [[1]]).plan().values()).all()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("start: right", [0, 1]),
        ("start: 0.2 0.8", [0.2, 0.8]),
        ("start include: 0", [1, 0]),
        ("start exclude: left", [0, 1]),
    ],
)
def test_every_way_to_start_and_reset(tmp_path, line, expected):
    (tmp_path / "a.pomdp").write_text(f"{TIGER}{line}\nT: west : * reset\nvalues: cost")
    system = wl.read_pomdp(tmp_path / "a.pomdp")
    np.testing.assert_allclose(system.initial, expected)
    np.testing.assert_allclose(system.filter([["east", "west"]], [[0, 0]]), [expected])
    assert system.forecast(["listen"]).rewards == pytest.approx(1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.85 0.15", "0.85", "line 10: expected 2"),
        ("west : left", "west : lft", "line 15: 'lft' is not one of the states"),
        ("1 0.85", "1 0.5", "O : listen : right is not a distribution"),
        ("states: left right", "states: 900000", "too large"),
    ],
)
def test_a_faulty_pomdp_names_its_place(tmp_path, old, new, message):
    (tmp_path / "a.pomdp").write_text(TIGER.replace(old, new))
    with pytest.raises(wl.InputError, match=message):
        wl.read_pomdp(tmp_path / "a.pomdp")


def test_episode_tables_are_sorted_by_step(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Log\nRun;Step;Obs;Action;Reward\n1;10;y;b;0,5\n2;1;z;a;1\n1;9;x;a;-2\n"
    )
    actions, seen, rewards = wl.read_episodes(tmp_path / "a.csv")
    assert (list(actions), list(seen)) == ([["a", "b"], ["a"]], [["x", "y"], ["z"]])
    assert rewards == [[-2, 0.5], [1]]
    frame = pd.DataFrame({"action": [1, 2], "observation": ["x", None]})
    with pytest.raises(wl.InputError, match="row has no observation"):
        wl.read_episodes(frame)


def test_the_command_line_advises(cli, tmp_path, learned):
    wl.save(learned, tmp_path / "m.wfa")
    (tmp_path / "now.csv").write_text("action,observation\n" + "listen,1\n" * 3)
    ranked = cli("predict", "m.wfa", "now.csv").rows
    assert [row["action"] for row in ranked] == ["west", "listen", "east"]
    assert all(float(r["value_low"]) < float(r["value"]) < float(r["value_high"]) for r in ranked)
    planned = cli("predict", "m.wfa", "now.csv", "--plan", "listen, east").rows
    assert planned[0]["observation"] == "1"
    assert float(planned[1]["reward"]) < -90
    assert "never tried" in cli("predict", "m.wfa", "now.csv", "--plan", "sing").error
    cli("sample", "m.wfa", "-n", 50, "-o", "logs.csv")
    assert float(cli("evaluate", "m.wfa", "logs.csv").rows[0]["value"]) == pytest.approx(
        0.68, abs=0.02
    )


def test_an_episode_that_is_over_earns_nothing_more():
    actions = [["work"] * (n % 9) + ["quit"] for n in range(200)]
    seen = [["ok"] * (len(x) - 1) + ["end"] for x in actions]
    policy = wl.PSR().fit(actions, seen, [[1] * (len(x) - 1) + [2] for x in actions]).plan()
    np.testing.assert_allclose(policy.values(), [[2, 20]], rtol=0.05)
    np.testing.assert_allclose(policy.value_intervals([["quit"]], [["end"]]), 0, atol=1e-6)


def test_a_table_of_transitions_is_cut_where_it_is_done():
    columns = {"obs": "xyx", "action": "abb", "next_obs": "yzz", "done": [False, True, True]}
    episodes = wl.read_episodes(
        pd.DataFrame({name: list(cells) for name, cells in columns.items()})
    )
    assert list(episodes.observations) == [["y", "z"], ["z"]]


def test_an_episode_also_ends_where_it_is_truncated():
    flags = {"terminated": [False, False, True, False], "truncated": [True, False, False, False]}
    table = pd.DataFrame({"action": list("aaaa"), "next_state": list("wxyz"), **flags})
    assert list(wl.read_episodes(table).observations) == [["w"], ["x", "y"], ["z"]]


def test_short_logs_do_not_invent_states(tiger):
    assert wl.PSR().fit(*tiger.simulate(100, 30)).n_states_ <= 4


# Pushing pays more and more, until the machine breaks for good. Thin logs hold few breakages.
MACHINE = """discount: 0.9
states: cool warm hot broken
actions: push rest
observations: quiet loud
start: cool
T: push  0.5 0.5 0 0   0.1 0.5 0.35 0.05   0 0.1 0.65 0.25   0 0 0 1
T: rest  1 0 0 0       0.9 0.1 0 0         0.5 0.4 0.05 0.05  0 0 0 1
O: *  1 0   0.8 0.2   0.4 0.6   0 1
R: push : cool : * : * 1
R: push : warm : * : * 3
R: push : hot : * : * 6
R: * : broken : * : * -5
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    path = tmp_path_factory.mktemp("pomdp") / "machine.pomdp"
    path.write_text(MACHINE)
    return wl.read_pomdp(path)


@pytest.fixture(scope="module")
def thinly_learned(machine):
    return [wl.PSR(n_jobs=1).fit(*machine.simulate(30, 20, None, seed)) for seed in range(3)]


def test_thin_logs_promise_what_they_earn(machine, thinly_learned):
    best, gaps, naive_gaps = machine.plan().values().max(), [], []
    for model in thinly_learned:
        policy, naive = model.plan(0.9), model.system_.plan(0.9)
        earned = mean_return(machine, policy, 2000)
        value, low, high = policy.value_intervals()
        assert policy.system.actions[value.argmax()] == policy.act()[0]
        assert low[0, value.argmax()] < earned < high[0, value.argmax()]
        assert earned > 0.85 * best
        gaps.append(value.max() - earned)
        naive_gaps.append(naive.values().max() - mean_return(machine, naive, 2000))
    assert abs(np.mean(gaps)) < 3 < np.mean(naive_gaps)


def test_a_policy_is_valued_on_each_member_as_simulation_values_it(thinly_learned):
    model = thinly_learned[0]
    policy = model.plan(0.9)
    for index in (0, 50):
        member = model.ensemble_.take(slice(index, index + 1))
        simulated = mean_return(member.mean_system(model.system_), policy, 5000)
        assert policy.evaluation.from_start[index] == pytest.approx(simulated, abs=0.8)


def test_long_logs_narrow_the_interval(learned):
    value, low, high = (part.max() for part in learned.plan().value_intervals())
    assert 15 < low < 19.37 < high < 24
    assert value == pytest.approx(19.37, abs=1.5)


def test_intervals_survive_threads_and_files(machine, thinly_learned, tmp_path):
    episodes = [["push"] * 3, [], ["rest"]], [["quiet", "loud", "loud"], [], ["never seen"]]
    policy = thinly_learned[0].plan()
    wl.save(wl.PSR(n_jobs=2).fit(*machine.simulate(30, 20, None, 0)), tmp_path / "m.wfa")
    wl.save(wl.load(tmp_path / "m.wfa").plan(), tmp_path / "p.wfa")
    np.testing.assert_array_equal(
        wl.load(tmp_path / "p.wfa").value_intervals(*episodes), policy.value_intervals(*episodes)
    )


def test_a_known_system_has_no_interval(tiger):
    with pytest.raises(wl.InputError, match="takes its system as true"):
        tiger.plan().value_intervals()


def test_paths_are_drawn_from_their_posterior():
    """Two steps and two states, under a prior so strong that it fixes the weights."""
    rng, n_copies = np.random.default_rng(0), 4000
    tables = [rng.random(shape) + 0.1 for shape in [(2,), (1, 2, 2), (1, 2, 2, 2), (1, 2, 2)]]
    starts, moves, paid, shown = (
        table / table.sum(axis, keepdims=True)
        for table, axis in zip(tables, (0, 2, 1, 1), strict=True)
    )
    exact = np.einsum(
        "i,ij,ij,j,jk,jk,k->ijk",
        *(starts, moves[0], paid[0, 0], shown[0, 1], moves[0], paid[0, 1], shown[0, 0]),
    )
    codes = (np.tile(column, n_copies) for column in ([0, 0], [0, 1], [1, 0]))
    steps, states = Steps(2 * np.arange(n_copies + 1), *codes), np.zeros(3 * n_copies, np.int64)
    counts = count_paths(steps, states, 1, 2, 2, 2)
    for _ in range(10):
        redraw_paths(steps, states, counts, Tables(*(1e9 * t for t in tables)), rng, block_length=2)
    drawn = np.bincount(states.reshape(-1, 3) @ [4, 2, 1], minlength=8) / n_copies
    np.testing.assert_allclose(drawn, exact.ravel() / exact.sum(), atol=0.025)
    np.testing.assert_array_equal(counts.rewards, count_paths(steps, states, 1, 2, 2, 2).rewards)
