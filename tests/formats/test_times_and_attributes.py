"""Events keep their times and attributes, and those cut and choose the cases."""

import datetime as dt
import itertools
import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfalearn as wl
from wfalearn.formats.tables import opening

FRAME = pd.DataFrame(
    {
        "case": ["B", "A", "B", "A"],
        "activity": ["pay", "close", "open", "open"],
        "time": pd.to_datetime(["2024-03-09", "2024-01-20", "2024-03-01", "2024-01-15"])
        + pd.Timedelta("10:30:00"),
        "who": ["ann", None, "NA", "bo"],
        "amount": [12.5, None, 3, 1e6],
        "due": pd.to_datetime(["2024-04-13", None, "2024-04-13", "2024-02-14"]),
        "zip": ["007", "120", "007", "120"],
    }
)
IN_ORDER = FRAME.iloc[[2, 0, 3, 1]]


def as_xes(traces, head=""):
    """Take `{trace attributes: [event attributes]}`, each as pairs of a key and a value."""

    def attributes(pairs):
        return "".join(f'<string key="{k}" value="{v}"/>' for k, v in pairs if not pd.isna(v))

    body = "".join(
        f"<trace>{attributes(own)}"
        + "".join(f"<event>{attributes(event.items())}</event>\n" for event in events)
        + "</trace>"
        for own, events in traces.items()
    )
    return f"<log>{head}{body}</log>"


def write_xes(frame, path):
    names = {"activity": "concept:name", "time": "time:timestamp"}
    cases = frame.rename(columns=names).groupby("case", sort=False)
    traces = {(("concept:name", k),): x.drop(columns="case").to_dict("records") for k, x in cases}
    path.write_text(as_xes(traces))


WRITERS = {
    "a.csv": lambda path: FRAME.to_csv(path, index=False),
    "german.csv": lambda path: FRAME.to_csv(
        path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"
    ),
    "a.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "a.parquet": FRAME.to_parquet,
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.xes": lambda path: write_xes(FRAME, path),
}


def assert_has_details(corpus, rows):
    np.testing.assert_array_equal(corpus.times, rows["time"].to_numpy())
    assert corpus.times.dtype == "datetime64[ns]"
    assert list(corpus.attributes) == ["who", "amount", "due", "zip"]
    for name in ("amount", "due", "zip"):
        np.testing.assert_array_equal(corpus.attributes[name], rows[name].to_numpy())
    assert corpus.attributes["who"].tolist() == [None if pd.isna(x) else x for x in rows["who"]]


@pytest.mark.parametrize("name", [*WRITERS, "pandas", "polars"])
def test_every_kind_of_table_keeps_them_through_slices_and_pickles(tmp_path, name):
    source = {"pandas": FRAME, "polars": pl.from_pandas(FRAME)}.get(name, tmp_path / name)
    if name in WRITERS:
        WRITERS[name](source)
    corpus = wl.read_sequences(source)
    if name in WRITERS:
        source.unlink()
    assert_has_details(pickle.loads(pickle.dumps(corpus[1:])), IN_ORDER[2:])
    assert_has_details(corpus, IN_ORDER)
    assert_has_details(corpus[[1, 0]].spelled_as(corpus.alphabet), IN_ORDER.iloc[[2, 3, 0, 1]])


def test_a_source_without_them(read):
    for corpus in (read("a b\nb\n"), read("case,step,activity\n1,1,a\n"), wl.Corpus(["ab"])[:1]):
        assert (corpus.times, corpus.attributes) == (None, {})


def test_a_large_file_is_read_again_only_if_it_is_the_same(read, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MOST_HELD_BYTES", 10)
    log = "case,activity,who\n1,a,x\n"
    assert read(log).attributes["who"].tolist() == ["x"]
    corpus = read(log)
    (tmp_path / "data.txt").write_text(log.replace("x", "y"))
    os.utime(tmp_path / "data.txt", (0, 0))
    with pytest.raises(wl.InputError, match="has changed or gone"):
        _ = corpus.attributes


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("cost", ["1", "NA", "-2.5e1"], [1, np.nan, -25]),
        ("cost", ['"1,200.5"', "3", '"12,000"'], [1200.5, 3, 12000]),
        ("cost", ["1", "2", "many"], ["1", "2", "many"]),
        ("org:resource", ["112", "10609", "112"], ["112", "10609", "112"]),
        ("card", ["4000123412341234", "1", "2"], ["4000123412341234", "1", "2"]),
        (
            "seen",
            ["9999-12-31", "NULL", "2020-01-02"],
            np.array(["9999-12-31", "NaT", "2020-01-02"], "M8[D]"),
        ),
    ],
)
def test_columns_are_typed_by_all_their_cells(read, name, cells, values):
    rows = "".join(f"1,a,{cell}\n" for cell in [cells[0]] * 300 + cells)
    corpus = read(f"case,activity,{name}\n{rows}", time="none")
    np.testing.assert_array_equal(
        corpus.attributes[name][-3:], np.array(values, corpus.attributes[name].dtype)
    )
    assert corpus.attributes[name].dtype.kind == np.array(values).dtype.kind.replace("U", "O")


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-01 01:00:00.{}+01:00",
        "2024-01-01T00:00:00.{}Z",
        "1 Jan 2024 00:00:00,{}",
        "2024-01-01;00:00:00.{}",
    ],
)
def test_times_are_kept_to_the_nanosecond(read, spelling):
    header = "case;activity;date;time" if ";" in spelling else "case;activity;time"
    rows = [
        f"1;{name};{spelling.format(f'{n:09}')}"
        for name, n in zip("cba", (1900, 1020, 3), strict=True)
    ]
    corpus = read("\n".join([header, *rows, ""]))
    assert corpus[0] == list("abc")
    assert (corpus.times - np.datetime64("2024-01-01")).astype(int).tolist() == [3, 1020, 1900]


def test_nanoseconds_in_frames_and_numbers(read):
    times = pd.to_datetime([1700000000_000000009, 1700000000_000000001], utc=True)
    frame = pd.DataFrame(
        {"case": 1, "activity": ["b", "a"], "time": times.tz_convert("Asia/Tokyo")}
    )
    for source in (frame, pl.from_pandas(frame)):
        assert wl.read_sequences(source).times.astype(int).tolist() == sorted(times.asi8)
    for late, early in [
        ("1700000000000000009", "1700000000000000001"),
        ("1700000000.000000009", "1700000000.000000001"),
        ("-1.5", "-2"),
    ]:
        assert read(f"case,activity,time\n1,b,{late}\n1,a,{early}\n")[0] == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "earlier", "later", "seconds"),
    [
        ("Date,Time", "090314,235950", "090315,000005", 15),
        ("Date,Time", "90314,235950", "90315,5", 15),
        ("Date,Time", "03-17,23:59:50.000", "03-18,00:00:05.000", 15),
        ("Date,Day,Time", "Nov,30,23:59:50", "Dec,1,00:00:05", 15),
        ("year,month,day,time", "2024,2,29,23:59:50", "2024,3,1,00:00:05", 15),
        ("Time", "20230314-9:5:0:95", "20230314-9:5:0:120", 0.025),
        ("Time", "Feb 28 23:59:50", "Mar  1 00:00:05", 15),
        ("Time", "Feb 29 23:59:50", "Mar  1 00:00:05", 15),
        ("When", "[10/Oct/2020:23:59:50 -0700]", "[11/Oct/2020:07:00:05 +0000]", 15),
        ("Time", "2005-06-03-15.42.50.500000", "2005-06-03-15.43.05.500000", 15),
    ],
)
def test_times_as_programs_log_them(read, header, earlier, later, seconds):
    corpus = read(f"{header},case,event\n{later},1,b\n{earlier},1,a\n")
    assert corpus[0] == ["a", "b"]
    assert np.diff(corpus.times)[0] / np.timedelta64(1, "s") == seconds


def test_six_digit_dates(read):
    log = "case,activity,date\n1,b,{}\n1,a,{}\n"
    assert read(log.format("010299", "310199"))[0] == ["a", "b"]
    with pytest.raises(wl.InputError, match=r"'010224' is ambiguous.*--date-order dmy"):
        read(log.format("010224", "310124"))
    assert read(log.format("010224", "310124"), date_order="dmy")[0] == ["a", "b"]


def test_times_that_sort_alike_but_may_be_other_days_say_so(read):
    corpus = read("case,activity,date\n1,a,01/02/2024\n1,b,01/03/2024\n")
    with pytest.warns(UserWarning, match="ambiguous, and was read with --date-order mdy"):
        assert str(corpus.times[0]).startswith("2024-01-02")


@pytest.mark.parametrize(
    ("times", "order"),
    [
        ("23:50 23:59 00:10", "abc"),
        ("00:10 23:59 23:50", "cba"),
        ("08:00 21:00 23:55", "abc"),
        ("15:00 08:00 21:00", "bac"),
        ("Dec_31_23:00 Jan_1_08:00 Jan_2_08:00", "abc"),
        ("23:59 00:10 23:50 00:05", None),
        ("21:00 08:00", None),
    ],
)
def test_a_clock_runs_past_midnight_and_a_date_past_new_year(read, times, order):
    rows = (f"1,{x},{t.replace('_', ' ')}\n" for x, t in zip("abcd", times.split(), strict=False))
    log = "case,activity,time\n" + "".join(rows)
    if order:
        assert read(log)[0] == list(order)
    else:
        with pytest.raises(wl.InputError, match=r"line \d: .*past midnight.*--time none"):
            read(log)


def test_partitions_in_folder_names_are_columns(tmp_path):
    for day, rows in {"9": "1,b,10:00\n1,a,09:00\n", "10": "1,c,08:00\n"}.items():
        folder = tmp_path / "site=New%20York" / f"date=2024-01-{day:0>2}"
        folder.mkdir(parents=True)
        (folder / "part.csv").write_text("case,activity,time\n" + rows)
    corpus = wl.read_sequences(tmp_path, where="site=New York")
    assert (corpus[0], corpus.attributes["site"].tolist()) == (list("abc"), ["New York"] * 3)


def test_the_lifecycle_joins_the_activity_where_it_varies(read, cli):
    log = "case,activity,lifecycle:transition\n1,a,start\n1,a,complete\n"
    assert read(log.replace("start", "COMPLETE"))[0] == ["a", "a"]
    assert read(log, symbol="activity")[0] == ["a", "a"]
    corpus = read(log)
    assert corpus[0] == ["a+start", "a+complete"]
    assert "lifecycle:transition" in cli("fit", "data.txt", "--order", 1).err
    assert read(log.replace("complete", "start"), like=corpus.reading)[0] == ["a+start"] * 2


def test_xes_follows_its_own_declarations(read):
    events = [
        {"Step kind": "b", "due": "2024-03-09T00:00:00Z"},
        {"Step kind": "a", "due": "2024-03-01T00:00:00Z"},
    ]
    traces = {(("kind", "x"), ("opened", "2024-01-01T00:00:00Z")): events, (("kind", "y"),): []}
    corpus = read(as_xes(traces, """<classifier name="S" keys="'Step kind'"/>"""), label="kind")
    assert (list(corpus), corpus.labels, corpus.times) == ([["b", "a"], []], ["x", None], None)
    assert corpus.attributes["case:opened"].tolist() == [1704067200 * 10**9] * 2
    declared = '<?xml version="1.0" encoding="windows-1251"?>' + as_xes(
        {(): [{"concept:name": "приём"}]}
    )
    assert read(declared.encode("cp1251"))[0] == ["приём"]
    untimed = [
        {"concept:name": "b", "time:timestamp": "2024-01-01T00:00:00Z"},
        {"concept:name": "a"},
    ]
    corpus = read(as_xes({(): untimed}))
    assert (corpus[0], np.isnat(corpus.times).tolist()) == (["b", "a"], [False, True])


CLICKS = st.lists(st.tuples(st.sampled_from("uv"), st.integers(0, 40)), min_size=1, max_size=90)


@pytest.mark.filterwarnings("ignore:.*newest events first")
@given(CLICKS, st.sampled_from(["gap", "window"]), st.booleans())
def test_time_cuts_a_log_as_a_loop_does(clicks, rule, has_ids):
    start = dt.datetime(2024, 1, 1)
    rows = [(user, f"e{n}", start + dt.timedelta(minutes=t)) for n, (user, t) in enumerate(clicks)]
    cases = []
    for user in "uv" if has_ids else [None]:
        own = sorted(
            ((t, f"e{n}") for n, (u, t) in enumerate(clicks) if user in (u, None)),
            key=lambda x: x[0],
        )
        for (before, _), (t, name) in itertools.pairwise([(-99, ""), *own]):
            if t - before > 5 if rule == "gap" else t // 5 != before // 5:
                cases.append([])
            cases[-1].append(name)
    frame = pd.DataFrame(rows, columns=["case" if has_ids else "page", "event", "time"])
    corpus = wl.read_sequences(frame, **{rule: "5min"})
    assert sorted(corpus) == sorted(cases)
    assert len(set(corpus.ids)) == len(corpus)


def test_a_gap_is_remembered_and_takes_the_logs_own_unit(read, cli):
    rows = [("u", "a", 0), ("v", "a", 1), ("u", "b", 60), ("u", "a", 9000)]
    log = "user_id,event,ts\n" + "".join(f"{u},{e},{1700000000 + t}000\n" for u, e, t in rows)
    corpus = read(log, gap="30min")
    assert (corpus.ids, list(corpus)) == (["u#1", "v#1", "u#2"], [["a", "b"], ["a"], ["a"]])
    assert cli("fit", "data.txt", "--gap", "30min", "--order", 1, "-o", "m.wfa").status == 0
    assert [row["id"] for row in cli("score", "m.wfa", "data.txt").rows] == corpus.ids
    assert len(cli("score", "m.wfa", "data.txt", "--gap", "none").rows) == 2
    assert list(read("event,time\na,1\nb,3\nc,9\n", gap=5)) == [["a", "b"], ["c"]]
    with pytest.raises(wl.InputError, match="numbers of an unknown unit"):
        read("event,time\na,1\nb,3\n", gap="5min")
    with pytest.raises(wl.InputError, match="has no times, which --gap"):
        read("case,event\n1,a\n", gap="5min")


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ({"where": "who=ann"}, ["B"]),
        ({"where": "WHO = Bo"}, ["A"]),
        ({"where": {"who": ["ann", "bo"], "amount": 3}}, ["B"]),
        ({"where": ["who=ann", "who=bo"]}, ["B", "A"]),
        ({"where": "activity!=pay"}, ["A"]),
        ({"where": "amount>100"}, ["A"]),
        ({"where": "due>=2024-04"}, ["B"]),
        ({"since": "2024-01-16"}, ["B"]),
        ({"until": "2024-01-15"}, ["A"]),
        ({"since": dt.date(2024, 1, 15), "until": "2024-03-01T11:29+01:00"}, ["A"]),
    ],
)
def test_cases_are_chosen_whole(options, ids):
    corpus = wl.read_sequences(FRAME, **options)
    assert corpus.ids == ids
    assert_has_details(corpus, IN_ORDER[IN_ORDER["case"].isin(ids)])
    assert set(corpus.alphabet) == {symbol for case in corpus for symbol in case}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "who=cy"}, "no case with who=cy.*'ann'"),
        ({"where": "city=x"}, 'no column "city"'),
        ({"where": "who"}, "COLUMN=VALUE"),
        ({"where": "who>3"}, "compares numbers or dates"),
        ({"since": "2025"}, "no case that begins in that period. Its times run from 2024-01-15"),
        ({"since": "01/02/2024"}, "year first"),
    ],
)
def test_a_choice_that_cannot_be_met_says_why(options, message):
    with pytest.raises(wl.InputError, match=message):
        wl.read_sequences(FRAME, **options)


def test_every_command_chooses_cases_and_no_model_remembers_it(cli, tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    assert (
        "Read 1 seq" in cli("fit", "a.csv", "--where", "who=ann", "--order", 1, "-o", "m.wfa").err
    )
    assert len(cli("score", "m.wfa", "a.csv").rows) == 2
    for command in ("score", "predict", "anomalies"):
        rows = cli(command, "m.wfa", "a.csv", "--until", "2024-02").rows
        assert {row["id"] for row in rows} == {"A"}
