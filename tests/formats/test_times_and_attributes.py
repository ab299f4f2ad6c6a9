"""Events keep their times and attributes, and those cut and choose the cases."""

import datetime as dt
import itertools
import os
import pickle
from contextlib import ExitStack

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfalearn as wl
from wfalearn.formats.collections import stream_collection
from wfalearn.formats.layout import Layout
from wfalearn.formats.live.dates import Dates
from wfalearn.formats.source import open_source
from wfalearn.formats.tables import opening
from wfalearn.formats.tables.header import SEQUENCES
from wfalearn.formats.tables.text_rows import typed_rows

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


def read_text(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text)
    return wl.read_sequences(tmp_path / "log.csv", **options)


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("31DEC2023:13:05:07", "2023-12-31T13:05:07"),
        ("31DEC23:13:05:07", "2023-12-31T13:05:07"),
        ("31dec2023", "2023-12-31"),
        ("Dec 31, 2023 @ 13:05:07.120", "2023-12-31T13:05:07.12"),
        ("2023. 12. 31. 13:05", "2023-12-31T13:05"),
        ("2023:12:31 13:05:07", "2023-12-31T13:05:07"),
        ("2023-12-31_13-05-07", "2023-12-31T13:05:07"),
        ("2023-12-31  13:05:07", "2023-12-31T13:05:07"),
        ("2023-12-31 13:05:07 Etc/UTC", "2023-12-31T13:05:07"),
        ("1:05 PM 12/31/2023", "2023-12-31T13:05"),
        ("31/12/2023 13h05", "2023-12-31T13:05"),
        ("31/12/2023 1 PM", "2023-12-31T13:00"),
        ("20231231_1305", "2023-12-31T13:05"),
        ("20231231130507", "2023-12-31T13:05:07"),
        ("31.12.2023 1:05:07,000000129 PM", "2023-12-31T13:05:07.000000129"),
    ],
)
def test_rarer_spellings_are_found_under_an_unusual_name(tmp_path, text, right):
    corpus = read_text(tmp_path, f'case,activity,Created\n1,a,"{text}"\n')
    assert corpus.times[0] == np.datetime64(right)


@pytest.mark.parametrize(
    ("names", "early", "late"),
    [
        ("UDATE,UTIME", "13.03.2024,09:00:00", "13.03.2024,10:00:00"),
        ("Datum,Uhrzeit", "13.03.2024,09:00", "13.03.2024,10:00"),
        ("date,hour", "2024-03-13,9", "2024-03-13,10"),
        ("year,month,day,hour", "2024,3,13,9", "2024,3,13,10"),
        ("created_at", "1709287200", "1709287300"),
        ("timestamp_ms", "1709287200000", "1709287200001"),
    ],
)
def test_times_under_other_names_sort_the_events(tmp_path, names, early, late):
    text = f"case,activity,{names}\n1,b,{late}\n1,a,{early}\n"
    corpus = read_text(tmp_path, text)
    assert corpus[0] == read_text(tmp_path, text, like=corpus.reading)[0] == ["a", "b"]


def test_a_duration_is_no_clock_and_a_model_keeps_its_date_alone(tmp_path):
    text = "case,activity,date,{}\n1,b,2024-03-13,10:00\n1,a,2024-03-13,09:00\n"
    assert read_text(tmp_path, text.format("Handling Time"))[0] == ["b", "a"]
    like = {"case": "case", "symbol": "activity", "time": "date"}
    assert read_text(tmp_path, text.format("UTIME"), like=like)[0] == ["b", "a"]


def test_dates_in_another_language_are_not_passed_over(tmp_path):
    with pytest.raises(wl.InputError, match=r"März.*--time none"):
        read_text(tmp_path, "case,activity,Erstellt\n1,a,1. März 2024\n")


def test_a_gap_works_within_the_visitors_of_an_analytics_export(tmp_path):
    text = (
        "event_timestamp,event_name,user_id,user_pseudo_id\n"
        "1709287200000000,home,,1.10\n1709287201000000,home,,1.1\n1709287202000000,cart,7,1.10\n"
    )
    assert list(read_text(tmp_path, text, gap="30min")) == [["home", "cart"], ["home"]]
    ids = read_text(tmp_path, text, case="none").attributes["user_pseudo_id"]
    assert ids.tolist() == ["1.10", "1.1", "1.10"]


def test_the_id_of_a_system_log_does_not_divide_its_windows(tmp_path):
    text = "Time,Id,EventId,EventTemplate\n1,774,E1,x\n2,493,E2,y\n3,774,E1,x\n"
    assert list(read_text(tmp_path, text, window=10)) == [["E1", "E2", "E1"]]


def test_a_lifecycle_is_known_by_its_steps(tmp_path):
    text = "case,activity,event_type\n1,a,{}\n1,a,{}\n"
    assert read_text(tmp_path, text.format("start", "complete"))[0] == ["a+start", "a+complete"]
    assert read_text(tmp_path, text.format("manual", "batch"))[0] == ["a", "a"]


def test_a_dask_frame_has_the_lifecycle_of_all_its_partitions():
    dask_frames = pytest.importorskip("dask.dataframe")
    steps = ["complete", "complete", "start", "complete"]
    frame = pd.DataFrame({"case": [1, 1, 2, 2], "activity": list("abaa"), "lifecycle": steps})
    stream = stream_collection(dask_frames.from_pandas(frame, npartitions=2))
    assert sorted(stream.gathered()) == [["a+complete", "b+complete"], ["a+start", "a+complete"]]


def test_a_choice_may_leave_nothing_of_some_files_in_a_folder(tmp_path):
    for month in "15":
        event = {"concept:name": "a", "time:timestamp": f"2024-0{month}-01T00:00:00Z", "k": month}
        (tmp_path / f"{month}.xes").write_text(as_xes({(("concept:name", month),): [event]}))
    assert wl.read_sequences(tmp_path, where="k=1").ids == ["1"]
    assert wl.read_sequences(tmp_path, since="2024-3").ids == ["5"]
    with pytest.raises(wl.InputError, match="No other file"):
        wl.read_sequences(tmp_path, since="20250101")


def test_a_classifier_may_leave_keys_with_spaces_unquoted(tmp_path):
    head = '<classifier name="A" keys="Task Name who"/>'
    (tmp_path / "a.xes").write_text(as_xes({(): [{"Task Name": "a", "who": "bo"}]}, head))
    assert wl.read_sequences(tmp_path / "a.xes")[0] == ["a+bo"]


def test_where_takes_any_collection_of_values():
    for values in ({"ann"}, np.array(["ann"]), FRAME.who[:1]):
        assert wl.read_sequences(FRAME, where={"who": values}).ids == ["B"]
    assert wl.read_sequences(FRAME, where={"who": None}).ids == ["A"]


def test_a_month_is_no_gap():
    with pytest.raises(wl.InputError, match="gap must be"):
        wl.read_sequences(FRAME, gap=np.timedelta64(1, "M"))


def test_an_error_of_a_spreadsheet_is_a_missing_number(tmp_path):
    corpus = read_text(tmp_path, "case,activity,rate\n1,a,#DIV/0!\n1,b,2.5\n")
    np.testing.assert_array_equal(corpus.attributes["rate"], [np.nan, 2.5])


def test_a_sheet_without_a_header_keeps_the_number_of_its_first_row(tmp_path):
    path, layout = tmp_path / "pairs.xlsx", Layout()
    pd.DataFrame([["a", "b"], ["c", "d"]]).to_excel(path, header=False, index=False, startrow=1)
    with open_source(path, None, layout.like) as source:
        rows = typed_rows(source, "excel", layout, SEQUENCES)
    assert rows.records == [(2, ["a", "b"]), (3, ["c", "d"])]


@pytest.mark.parametrize("first", ["case,activity\n1,a\n", "case,activity,x,x\n1,a,5,6\n"])
def test_a_folder_has_the_attributes_of_all_its_files(tmp_path, first):
    (tmp_path / "1.csv").write_text(first)
    (tmp_path / "2.csv").write_text("who,activity,case\nann,b,1\n")
    (tmp_path / "3.csv").write_text("case,activity,cost,Who\n2,a,2.5,bo\n")
    attributes = dict(wl.read_sequences(tmp_path).attributes)
    assert attributes.pop("who").tolist() == [None, "ann", "bo"]
    np.testing.assert_array_equal(attributes.pop("cost"), [np.nan, np.nan, 2.5])
    assert [values[0] for values in attributes.values()] == ([5, 6] if "x" in first else [])


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M:%S {}", "%Y-%m-%dT%H:%M:%S[{}]", "%d.%m.%Y %H:%M {}"]
)
@pytest.mark.parametrize(
    "zones", [["Europe/Berlin"], ["Asia/Kolkata", "America/Port-au-Prince", "Etc/GMT+5", "UTC"]]
)
def test_the_zone_of_a_region_is_honoured(read, spelling, zones):
    # Berlin's summer time begins among these.
    instants = pd.date_range("2024-03-30 22:10", periods=12, freq="45min", tz="UTC")
    texts = [
        instant.tz_convert(zone).strftime(spelling.format(zone)).replace("[UTC]", "Z")
        for instant, zone in zip(instants, itertools.cycle(zones))
    ]
    corpus = read("case,activity,time\n" + "".join(f"1,a,{text}\n" for text in texts))
    np.testing.assert_array_equal(corpus.times, instants.tz_localize(None))
    with ExitStack() as stack:
        seconds = Dates(Layout(), stack).seconds(np.array(texts, object))
    assert seconds.tolist() == [instant.timestamp() for instant in instants]


@pytest.mark.parametrize(
    "times",
    [
        ("09:00 Europe/Berlin", "09:30 Asia/Tokyo"),
        ("2024-03-01 09:00 Europe/Berlin", "2024-03-01 09:30 Europe/Atlantis"),
    ],
)
def test_regions_whose_offsets_are_not_known_cannot_be_mixed(read, times):
    with pytest.raises(wl.InputError, match="cannot read the time"):
        read("case,activity,time\n1,a,{}\n1,b,{}\n".format(*times))


@pytest.mark.parametrize("large", [1e15, 1e16, 3e200])
def test_large_floats_are_numbers(tmp_path, large):
    columns = {"case": [1, 1], "activity": ["a", "b"], "mass": [0.5, large], "card": [1, 10**16]}
    frame = pd.DataFrame(columns)
    pl.DataFrame(columns).write_ndjson(tmp_path / "a.jsonl")
    sources = frame, frame.astype(object), pl.DataFrame(columns), tmp_path / "a.jsonl", tmp_path
    for source in sources:
        attributes = wl.read_sequences(source).attributes
        assert (attributes["mass"].dtype, attributes["card"].dtype) == (float, object)
        assert attributes["mass"].tolist() == [0.5, large]


def test_xes_files_of_a_folder_may_have_attributes_of_their_own(tmp_path):
    write_xes(FRAME[:1].drop(columns="amount"), tmp_path / "1.xes")
    write_xes(FRAME[2:3].drop(columns="due"), tmp_path / "2.xes")
    attributes = wl.read_sequences(tmp_path).attributes
    np.testing.assert_array_equal(attributes["amount"], [np.nan, 3])
    assert np.isnat(attributes["due"]).tolist() == [False, True]
