import pickle
from pathlib import Path

import numpy as np
import pytest

import wfalearn as wl

pytestmark = pytest.mark.usefixtures("little_effort")

ODD = ["open", "urgent", "fix", "close"]
EVENTS = sorted({event for case in wl.example_tickets(300) for event in case})


@pytest.fixture(scope="module")
def model():
    return wl.SequenceModel().fit(wl.example_tickets(3000))


@pytest.fixture(scope="module")
def without_history(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "m.wfa"
    wl.save(model, path, history=False)
    return wl.load(path)


def fitted(cases, **options):
    """The history, and not the learner, decides what is odd."""
    return wl.NGramModel(2, **options).fit(cases)


def p_values(model, cases, **options):
    return np.array([anomaly.p_value for anomaly in sorted(wl.anomalies(model, cases, **options))])


def damaged(case, kinds, rng):
    """Add a stray event, drop one, swap two, or stop early."""
    place, stray = rng.integers(1, len(case)), rng.choice(EVENTS).item()
    before, (first, second, *after) = case[: place - 1], case[place - 1 :]
    return {
        "add": [*before, first, stray, second, *after],
        "drop": [*before, first, *after],
        "swap": [*before, second, first, *after],
        "stop": [*before, first],
    }[rng.choice(kinds)]


def jobs(n, rng):
    """Traces of three workers that run at once, so that their order is noise."""
    traces = []
    for _ in range(n):
        steps = ["load", "work", "save"] * 3 + ["ping", "pong"] * rng.integers(4)
        traces.append(["start", *rng.permutation(steps).tolist(), "stop"])
    return traces


def test_the_odd_event_is_found_with_what_was_expected(model):
    long = ["open", "urgent", *["fix", "review", "reject"] * 2, "fix", "review", "approve", "close"]
    first, second, *rest = wl.anomalies(
        model, [long, ODD, ["open", "routine"], *wl.example_tickets(50, 1)]
    )
    assert {first.id, second.id} == {1, 2}
    by_id = {anomaly.id: anomaly for anomaly in (first, second, *rest)}
    assert by_id[1][3:] == (3, "close", "review")
    assert by_id[2][3:] == (2, wl.END, "fix")
    assert by_id[1].p_value < 0.002 < by_id[0].p_value


@pytest.mark.parametrize(
    ("case", "position", "view", "reason"),
    [
        ("open fix routine close", 1, "order", "'fix' and 'routine' are swapped"),
        ("open urgent fix approve close", 3, "order", "'review' is missing before 'approve'"),
        ("open routine open fix close", 2, "order", "'open' is out of place"),
        ("open routine fix", 3, "order", "the case ends early"),
        ("open routine lunch fix close", 2, "rare", "no training case has 'lunch'"),
        (
            f"open routine {'ask reply ' * 40}fix close",
            81,
            "count",
            "'reply' has occurred 40 times",
        ),
        (f"open urgent {'ask reply ' * 4}fix close", 11, "order", "'close' is out of place"),
    ],
)
def test_each_kind_of_fault_is_named(model, case, position, view, reason):
    (found,) = wl.anomalies(model, [case.split()], 0.002)
    assert found.view == view
    if view == "count":  # either event of the loop may be blamed, at its last occurrence
        assert found.position in (position - 1, position)
        assert "has occurred 40 times" in found.reason
    else:
        assert (found.position, found.reason) == (position, reason)


def test_an_ordinary_case_gets_no_explanation(model, without_history):
    for each in (model, without_history):
        found = wl.anomalies(each, wl.example_tickets(400, 7))
        assert all(anomaly.observed != anomaly.expected for anomaly in found)
        assert (found[-1].expected, found[-1].view, found[-1].reason) == (None, "", "")


def test_the_latest_of_two_events_is_remembered_through_noise():
    rng = np.random.default_rng(0)

    def session(is_faulty=False):
        events = []
        for _ in range(4):
            events += ["lock", *rng.choice(list("abc"), 6), "check", "held", "unlock"]
            events += [*rng.choice(list("abc"), 6), "check", "free"]
        return [*events[:-1], "held", "unlock", *events[-8:]] if is_faulty else events

    (found,) = wl.anomalies(fitted([session() for _ in range(300)]), [session(True)], 0.01)
    assert found[3:] == (71, "held", "free")


def test_numbers_show_what_a_noisy_order_hides():
    rng = np.random.default_rng(0)
    model, (trace,) = fitted(jobs(2000, rng)), jobs(1, rng)
    trace = [event for event in trace if event not in ("ping", "pong")]
    faults = {
        ("absent", "'save' never occurs"): [event for event in trace if event != "save"],
        ("count", "'work' has occurred 4 times by here, which is often"): [
            *trace[:-1],
            "work",
            "stop",
        ],
        ("count", "'ping' and 'pong' do not occur equally often"): (
            [*trace[:5], "ping", "pong", "ping", *trace[5:]]
        ),
    }
    found = sorted(wl.anomalies(model, list(faults.values()), 0.01))
    assert [(anomaly.view, anomaly.reason) for anomaly in found] == list(faults)


def test_faults_that_repeat_do_not_vouch_for_each_other():
    rng = np.random.default_rng(1)

    def faults(n):
        kinds = (lambda x: x[:2], lambda x: [*x, "retry"], lambda x: [*x[:4], "work", *x[4:]])
        return [kinds[number % 3](trace) for number, trace in enumerate(jobs(n, rng))]

    log = faults(120) + jobs(1880, rng)
    model = fitted(log)
    assert {anomaly.id for anomaly in wl.anomalies(model, log)[:120]} == set(range(120))
    assert (p_values(model, faults(90)) <= 0.01).all()
    assert np.mean(p_values(model, jobs(2000, rng)) <= 0.01) < 0.02


@pytest.mark.parametrize("n_options", [1, 6])
def test_uncommon_options_are_not_taken_for_faults(n_options):
    rng = np.random.default_rng(2)
    log = [[*trace, n % n_options] for n, trace in enumerate(jobs(60, rng))] + jobs(1940, rng)
    assert len(wl.anomalies(fitted(log), log, 0.01)) <= 0.02 * len(log)


@pytest.mark.parametrize(
    ("share", "kinds"),
    [(0.02, "add drop swap stop"), (0.1, "add drop swap stop"), (0.05, "stop"), (0.05, "swap")],
)
def test_faults_in_the_history_are_found_and_spoil_no_threshold(share, kinds):
    rng, cases = np.random.default_rng(0), list(wl.example_tickets(3000))
    n_faults = int(share * len(cases))
    log = [damaged(case, kinds.split(), rng) for case in cases[:n_faults]] + cases[n_faults:]
    model, later = fitted(log), list(wl.example_tickets(2000, 1))
    later_faults = [damaged(case, kinds.split(), rng) for case in later]
    assert np.mean(p_values(model, log)[:n_faults] <= 0.02) > 0.85
    assert np.mean(p_values(model, later_faults) <= 0.02) > 0.85
    assert np.mean(p_values(model, later) <= 0.02) < 0.035


def test_a_stray_event_that_turns_up_anywhere_stays_odd():
    rng, log = np.random.default_rng(0), list(wl.example_tickets(2000))
    for case in log[:200]:
        case.insert(rng.integers(len(case)), "retry")
    assert np.mean(p_values(fitted(log), log)[:200] <= 0.05) > 0.8


def test_an_impossible_step_is_seen_late_in_a_long_case():
    rng = np.random.default_rng(0)
    walks = [np.cumsum(rng.integers(1, 3, 20 + n % 80)) % 4 for n in range(600)]
    stuttering = [np.insert(walk, -5, walk[-5]) for walk in walks[500:]]
    assert (p_values(fitted(walks[:500]), stuttering) <= 0.01).all()


def test_many_faults_in_a_case_are_worse_than_one():
    model = fitted(["abcdef"] * 200 + ["bcdef"] * 2)
    assert [anomaly.id for anomaly in wl.anomalies(model, ["bcdef", "fedcba"])] == [1, 0]


def test_a_log_that_is_given_four_times_is_judged_as_once():
    machine = wl.random_pfa(10, 6, mean_length=8)
    history, later = machine.sample(1000), machine.sample(300, random_state=1)
    once, four_times = fitted(history), fitted(history * 4)
    np.testing.assert_allclose(p_values(four_times, later), p_values(once, later))


def test_a_rare_event_is_reported_with_its_share():
    (found,) = wl.anomalies(fitted(["abcd"] * 998 + ["abXcd"] * 2), ["abXcd"], 0.01)
    assert (found.view, found.reason) == ("rare", "'X' is in 0.2% of the training cases")


def test_a_case_scores_about_the_same_in_the_history_and_out_of_it():
    cases = wl.random_pfa(8, 5, mean_length=12).sample(1500)
    unique = [case for case in cases[:40] if len(case) > 12]
    inside = sorted(wl.anomalies(fitted(cases), unique))
    outside = sorted(wl.anomalies(fitted([x for x in cases if x not in unique]), unique))
    np.testing.assert_allclose([a.score for a in inside], [a.score for a in outside], atol=0.75)


def test_false_alarms_come_at_the_rate_asked_in_the_history_and_after_it():
    machine = wl.random_pfa(10, 6, mean_length=8)
    history = machine.sample(6000)
    model = fitted(history)
    for cases in (history, machine.sample(6000, random_state=1)):
        found = p_values(model, cases)
        for rate in (0.01, 0.05, 0.2):
            assert abs((found <= rate).mean() - rate) < 3.5 * np.sqrt(rate / 3000)


@pytest.mark.parametrize(("make", "seed"), [(wl.random_pfa, 0), (wl.random_dpfa, 11)])
def test_the_branches_of_a_simple_process_are_not_taken_for_faults(make, seed):
    machine = make(4 + seed % 9, 3 + seed % 7, mean_length=3, random_state=seed)
    later = machine.sample(1500, random_state=1)
    assert np.mean(p_values(fitted(machine.sample(3000)), later) <= 0.05) < 0.07


def test_a_model_without_history_is_judged_by_its_surprise(without_history):
    (found,) = wl.anomalies(without_history, [ODD], 0.01)
    second, largest = np.sort(without_history.surprise([ODD])[0])[-2:]
    assert found.score == pytest.approx(largest + second / 2)
    assert found[3:] == (3, "close", "review")
    machine = wl.random_pfa(10, 6, mean_length=8)
    given, rate = wl.as_model(machine), 0.05
    found = p_values(given, machine.sample(3000), normal=machine.sample(3000, random_state=1))
    assert abs((found <= rate).mean() - rate) < 0.02
    assert np.isnan(p_values(given, machine.sample(1))).all()


def test_copies_of_a_case_are_each_reported_in_their_order(model):
    cases = [ODD, ["open", "duplicate", "close"], ["open"], ODD, ["open"], ODD]
    found = wl.anomalies(model, cases)
    alone = [wl.anomalies(model, [x])[0]._replace(id=n) for n, x in enumerate(cases)]
    alone.sort(key=lambda anomaly: -anomaly.score)
    assert found == alone
    assert pickle.loads(pickle.dumps(found[0])).reason == found[0].reason == "the case ends early"


def test_saving_threads_and_names_change_no_score(model, tmp_path):
    cases = [*wl.example_tickets(200, 3), ODD]
    expected = [anomaly[:4] for anomaly in wl.anomalies(model, cases)]
    wl.save(model, tmp_path / "m.wfa")
    loaded = wl.load(tmp_path / "m.wfa").set_params(n_jobs=1)
    assert [anomaly[:4] for anomaly in wl.anomalies(loaded, cases)] == expected

    def renamed(log):
        return [[event[::-1] for event in case] for case in log]

    twin = fitted(renamed(wl.example_tickets(3000)))
    assert [anomaly[:4] for anomaly in wl.anomalies(twin, renamed(cases))] == expected


@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.parametrize(
    "history",
    [[["a"]], [[], ["a"]], [["a", "b"]] * 50, [["a"] * 600], [list(range(300))] * 30],
    ids=["one event", "an empty case", "all equal", "one symbol", "many symbols"],
)
def test_degenerate_histories_give_finite_scores(history, ends):
    found = wl.anomalies(fitted(history, ends=ends), [history[-1], [], ["a", "z", "a"], [7] * 300])
    assert all(np.isfinite(anomaly.score) and 0 < anomaly.p_value <= 1 for anomaly in found)
    assert wl.anomalies(fitted(history, ends=ends), []) == []


def test_an_open_case_is_not_odd_for_being_open(model):
    found = wl.anomalies(model, [["open", "routine"], ODD[:3], ODD, []], 0.01, finished=False)
    assert [anomaly.id for anomaly in found] == [2]


@pytest.mark.parametrize("seed", range(6))
def test_identical_cases_do_not_all_become_alarms(seed):
    model = fitted(wl.example_tickets(2000, seed))
    assert len(wl.anomalies(model, wl.example_tickets(5000, 99), 0.01)) < 0.025 * 5000


def test_stretches_calibrate_a_longer_sequence():
    machine = wl.random_hmm(4, 5, mean_length=None)
    model = fitted(machine.sample(1, length=30_000), ends=False)
    runs = machine.sample(40, length=3000, random_state=1)
    assert np.median(p_values(model, runs)) > 0.2
    (found,) = wl.anomalies(model, [[*runs[0][:2000], "glitch", *runs[0][2000:]]], 0.01)
    assert found[3:5] == (2000, "glitch")


def test_a_rate_finer_than_the_calibration_is_refused(model):
    with pytest.raises(wl.InputError, match="9,999 ordinary sequences"):
        wl.anomalies(model, [ODD], 1e-4)
    assert wl.anomalies(model, [ODD], 1e-4, normal=wl.example_tickets(10_000, 2))[0].p_value < 1e-4


@pytest.mark.parametrize("name", ["model", "without_history"])
def test_a_watch_raises_the_alarms_of_a_batch(name, request):
    model = request.getfixturevalue(name)
    cases = [*wl.example_tickets(300, 3), ODD, ["open", "new"], ["open"]]
    steps = sorted((t, n, s) for n, x in enumerate(cases) for t, s in enumerate([*x, wl.END]))
    _, names, symbols = zip(*steps, strict=True)
    alarms = list(filter(None, map(wl.Watch(model, 0.05).step, names, symbols, strict=True)))
    assert {a.id for a in alarms} == {a.id for a in wl.anomalies(model, cases, 0.05)}
    assert [a[3:] for a in alarms if a.id == 300] == [(3, "close", "review")]
    assert next(a for a in alarms if a.id == 301).observed == "new"
    assert [alarm for _, alarm in wl.Watch(model, 0.05).step_many(names, symbols)] == alarms


@pytest.mark.parametrize(
    ("case", "positions"),
    [
        ("open fix routine close", [1]),
        ("open close close close close", [1]),
        ("open urgent fix approve close lunch", [3, 5]),
        ("open lunch routine fix open close", [1]),
        ("open lunch routine wipe fix close", [1, 3]),
    ],
)
def test_a_case_alarms_again_only_for_a_worse_event(model, case, positions):
    events = [*case.split(), wl.END]
    alarms = wl.Watch(model).step_many(["T"] * len(events), events)
    assert [alarm.position for _, alarm in alarms] == positions
    assert alarms[0][1].score <= alarms[-1][1].score


def test_a_forgotten_case_is_never_judged_as_a_new_one(model):
    watch, names = wl.Watch(model, max_open_cases=100), range(1000)
    for event in ("open", "routine", "fix", "close"):
        assert not any(watch.step(name, event) for name in names)
    assert 890 <= watch.n_forgotten <= 900
    assert watch.step(999, "open").position == 4
    assert watch.step("fresh", "close").position == 0
    assert watch.step(0, wl.END) is None
    assert watch.step(0, "close").position == 0


def test_a_missing_symbol_leaves_a_watch_as_it_was(model):
    watch = wl.Watch(model)
    with pytest.raises(wl.InputError, match="missing value"):
        watch.step_many(["T", "T"], ["open", None])
    assert watch.step("T", "open") is None


def test_the_command_finds_the_faults_of_the_file_that_it_learned(cli):
    cli("demo", "-o", "log.csv")
    with Path("log.csv").open("a") as log:
        log.writelines(f"x,{event},2030-01-01 10:0{n}:00\n" for n, event in enumerate(ODD))
    cli("fit", "log.csv", "-o", "m.wfa", "--effort", "quick")
    row = cli("anomalies", "m.wfa", "log.csv", "--rate", 0.01).rows[0]
    shown = [row[key] for key in ("id", "position", "observed", "expected", "view")]
    assert shown == ["x", "4", "close", "review", "order"]
    cli("fit", "log.csv", "-o", "bare.wfa", "--method", "ngram", "--no-history")
    assert wl.load("bare.wfa").history_ is None
    assert "has no history" in cli("anomalies", "bare.wfa", "log.csv").err


def test_abnormal_hdfs_traces_are_caught_in_the_history_and_after_it(public_data):
    normal = list(wl.read_sequences(public_data / "events/hdfs_train"))
    abnormal = list(wl.read_sequences(public_data / "events/hdfs_test_abnormal"))
    abnormal = [abnormal[row] for row in np.random.default_rng(0).permutation(len(abnormal))]
    model = fitted(abnormal[:75] + normal[:2400])
    assert np.mean(p_values(model, abnormal[:75]) <= 0.01) > 0.95
    assert np.mean(p_values(model, abnormal[75:3000]) <= 0.01) > 0.95
    assert np.mean(p_values(model, normal[2400:]) <= 0.01) < 0.02
