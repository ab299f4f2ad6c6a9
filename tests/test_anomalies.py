from pathlib import Path

import numpy as np
import pytest

import wfalearn as wl

pytestmark = pytest.mark.usefixtures("little_effort")

ODD = ["open", "urgent", "fix", "close"]


@pytest.fixture(scope="module")
def model():
    return wl.SequenceModel().fit(wl.example_tickets(3000))


def test_the_odd_event_is_found_with_what_was_expected(model):
    long = ["open", "urgent", *["fix", "review", "reject"] * 9, "fix", "review", "approve", "close"]
    first, second, *rest = wl.anomalies(
        model, [long, ODD, ["open", "routine"], *wl.example_tickets(50, 1)]
    )
    assert {first.id, second.id} == {1, 2}
    by_id = {anomaly.id: anomaly for anomaly in (first, second, *rest)}
    assert by_id[1][3:] == (3, "close", "review")
    assert by_id[2][3:] == (2, wl.END, "fix")
    assert by_id[1].p_value < 0.002 < by_id[0].p_value


def test_copies_of_a_case_are_each_reported_in_their_order(model):
    cases = [ODD, ["open", "duplicate", "close"], ["open"], ODD, ["open"], ODD]
    found = wl.anomalies(model, cases)
    alone = [wl.anomalies(model, [x])[0]._replace(id=n) for n, x in enumerate(cases)]
    alone.sort(key=lambda anomaly: -anomaly.score)
    assert [(a.id, *a[2:]) for a in found] == [(a.id, *a[2:]) for a in alone]


def test_an_open_case_is_not_odd_for_being_open(model):
    found = wl.anomalies(model, [["open", "routine"], ODD[:3], ODD, []], 0.01, finished=False)
    assert [anomaly.id for anomaly in found] == [2]


@pytest.mark.parametrize("estimator", [wl.NGramModel(), wl.SequenceModel("quick")], ids=str)
def test_false_alarms_come_at_the_rate_asked(estimator):
    machine = wl.random_pfa(10, 6, mean_length=8)
    estimator.fit(machine.sample(12_000))
    p_values = np.array(
        [a.p_value for a in wl.anomalies(estimator, machine.sample(10_000, random_state=1))]
    )
    for rate in (0.01, 0.05, 0.2):
        assert abs((p_values <= rate).mean() - rate) < 3.5 * np.sqrt(rate / 1000)


@pytest.mark.parametrize("seed", range(6))
def test_identical_cases_do_not_all_become_alarms(seed):
    model = wl.NGramModel(4).fit(wl.example_tickets(2000, seed))
    assert len(wl.anomalies(model, wl.example_tickets(5000, 99), 0.01)) < 0.025 * 5000


def test_stretches_calibrate_a_longer_sequence():
    machine = wl.random_hmm(4, 5, mean_length=None)
    model = wl.NGramModel(ends=False).fit(machine.sample(1, length=30_000))
    found = wl.anomalies(model, machine.sample(40, length=3000, random_state=1))
    assert np.median([anomaly.p_value for anomaly in found]) > 0.2


def test_a_rate_finer_than_the_calibration_is_refused(model):
    with pytest.raises(wl.InputError, match="9,999 ordinary sequences"):
        wl.anomalies(model, [ODD], 1e-4)
    assert wl.anomalies(model, [ODD], 1e-4, normal=wl.example_tickets(10_000, 2))[0].p_value < 1e-4
    uncalibrated = wl.NGramModel(2, discounts="closed-form").fit([ODD])
    assert np.isnan(wl.anomalies(uncalibrated, [ODD])[0].p_value)


def test_a_watch_raises_the_alarms_of_a_batch(model):
    cases = [*wl.example_tickets(300, 3), ODD, ["open", "new"], ["open"]]
    watch = wl.Watch(model, 0.05)
    steps = [(t, n, s) for n, x in enumerate(cases) for t, s in enumerate([*x, wl.END])]
    alarms = list(
        filter(None, (watch.step(n, s) for _, n, s in sorted(steps, key=lambda x: x[:2])))
    )
    assert sorted(a.id for a in alarms) == sorted(a.id for a in wl.anomalies(model, cases, 0.05))
    assert next(a for a in alarms if a.id == 300)[3:] == (3, "close", "review")


def test_the_command_on_a_file(cli):
    cli("demo", "-o", "log.csv")
    cli("fit", "log.csv", "-o", "m.wfa")
    lines = ["Case,Activity\n", *(f"x,{event}\n" for event in ODD)]
    Path("new.csv").write_text("".join(lines))
    (row,) = cli("anomalies", "m.wfa", "new.csv", "--rate", 0.01).rows
    assert [row[key] for key in ("id", "position", "observed", "expected")] == [
        "x",
        "4",
        "close",
        "review",
    ]


def test_abnormal_hdfs_traces_are_caught(public_data):
    model = wl.SequenceModel("quick").fit(wl.read_sequences(public_data / "events/hdfs_train"))
    abnormal = model.read(public_data / "events/hdfs_test_abnormal")
    assert len(wl.anomalies(model, abnormal, 0.01)) > 0.97 * len(abnormal)
