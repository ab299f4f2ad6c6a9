"""Event logs, in every form that people save them."""

import csv
import datetime as dt
import gzip
import io
import json

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pytest

import wfalearn as wl
from wfalearn.formats.tables import delimited

HEADER = ["Case ID", "Activity", "Complete Timestamp"]
EVENTS = [
    ("NA", "pay, in full", dt.datetime(2021, 2, 1, 13, 5)),
    ("007", "open", dt.datetime(2021, 1, 2, 0, 10)),
    ("NA", "open", dt.datetime(2021, 1, 20, 9, 0)),
    ("7", "open", dt.datetime(2020, 12, 31, 12, 30)),
    ("007", "réviser", dt.datetime(2021, 1, 2, 12, 10)),
    ("007", "close", dt.datetime(2021, 1, 2, 12, 10)),
    ("NA", "check", dt.datetime(2021, 2, 1, 9, 5)),
]
IDS = ["NA", "007", "7"]
CASES = [["open", "check", "pay, in full"], ["open", "réviser", "close"], ["open"]]


def as_csv(spelling="%Y-%m-%d %H:%M:%S", header=HEADER, **dialect):
    stream = io.StringIO()
    rows = [(case, name, time.strftime(spelling)) for case, name, time in EVENTS]
    csv.writer(stream, lineterminator="\n", **dialect).writerows([header, *rows])
    return stream.getvalue()


def as_xes(traces):
    def event(name, time):
        return f"""<event><string key="concept:name" value="{name}">
            <string key="concept:name" value="nested"/></string>
            <date key="time:timestamp" value="{time.isoformat()}.000+01:00"/></event>"""

    body = "".join(
        f"\n<trace>{''.join(event(*e[1:]) for e in EVENTS if e[0] == name)}"
        f'<string key="concept:name" value="{name}"/></trace>'
        for name in traces
    )
    defaults = '<global scope="event"><string key="concept:name" value="?"/></global>'
    return (
        f'<?xml version="1.0"?>\n<log xmlns="http://www.xes-standard.org/">{defaults}{body}</log>'
    )


def assert_is_the_log(corpus):
    assert (corpus.ids, list(corpus)) == (IDS, CASES)


CLEAN = as_csv()
RECORDS = [dict(zip(HEADER, map(str, event), strict=True)) for event in EVENTS]
SAVINGS = {
    "clean": CLEAN,
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "quoted": as_csv(quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 3).strip(),
    "title": "Ticket export,,\nmade on Monday\n\n" + CLEAN,
    "excel hint": "sep=;\n" + as_csv(delimiter=";"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n \n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "hard spaces": CLEAN.replace("in full", "in\u00a0full\u00a0"),
    "spaces": as_csv(delimiter=";").replace(";", " ; "),
    "joined files": CLEAN.replace("\n7,", "\n" + ",".join(HEADER) + "\n7,"),
    "upper case": as_csv(header=["CASE_ID", "ACTIVITY", "TIMESTAMP"]),
    "xes names": as_csv(header=["case:concept:name", "concept:name", "time:timestamp"]),
    "odd time name": as_csv(header=["case", "event", "When"]),
    "utf-16": CLEAN.encode("utf-16"),
    "bom": CLEAN.encode("utf-8-sig"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json": json.dumps(RECORDS),
    "indented json": json.dumps(RECORDS, indent=2),
    "year last, unmarked": as_csv("%d%m%Y %H%M%S"),
    "unmarked, oddly named": as_csv("%Y%m%d%H%M%S", [*HEADER[:2], "EVENT_DTTM"]),
    "unmarked, in two columns": as_csv(
        "%Y%m%d;%H%M%S", [*HEADER[:2], "UDATE;UTIME"], delimiter="|"
    ).replace("|", ";"),
    "jsonl": "\n".join(map(json.dumps, RECORDS)),
    "xes": as_xes(IDS),
    "xes gzip": gzip.compress(as_xes(IDS).encode()),
}


@pytest.mark.parametrize("name", ["log[1].csv", "unnamed"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_log_as_people_save_it(read, saving, name):
    assert_is_the_log(read(SAVINGS[saving], name))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y/%m/%d %H:%M:%S.000", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M+0100", "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%d.%m.%y %H:%M", "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%Y%m%d%H%M%S", "%Y-%m-%d %I:%M %p",
        "%Y年%m月%d日 %H:%M", "%a %b %d %H:%M:%S CET %Y", "%a %b %d %H:%M:%S %Y",
        "%Y-%m-%d %H:%M:%S IST",
    ],
)  # fmt: skip
def test_dates_as_people_spell_them(read, spelling):
    assert_is_the_log(read(as_csv(spelling)))


def test_times_are_compared_as_instants_and_numbers(read):
    zones = "case,event,time\n1,late,2021-01-01 09:00-05:00\n1,early,2021-01-01 12:00+01:00\n"
    assert list(read(zones)) == [["early", "late"]]
    assert list(read("case,event,time\n1,b,10\n1,a,9.5\n")) == [["a", "b"]]
    split = (
        "case,event,Date,Time\n1,c,2021-01-02,08:00\n1,b,2021-01-01,10:00\n1,a,2021-01-01,9:00\n"
    )
    assert list(read(split)) == [["a", "b", "c"]]
    assert list(read(split, time="none")) == [["c", "b", "a"]]


def test_named_zones_are_honoured(read):
    times = [  # ten minutes apart, from 00:00 UTC, on the night that Europe's clocks went back
        "Sat Oct 24 19:00:00 EST 2020", "2020-10-25 00:10:00 UTC", "Sun Oct 25 00:20:00 +0000 2020",
        "2020-10-25T02:30+02:00[Europe/Paris]", "Sun Oct 25 2020 09:40:00 GMT+0900 (Japan Time)",
        "Sun Oct 25 02:50:00 CEST 2020", "Sun Oct 25 02:00:00 CET 2020", "24 Oct 2020 6:10 PM PDT",
    ]  # fmt: skip
    log = "case,event,time\n" + "".join(f"1,{n},{times[n]}\n" for n in (3, 7, 0, 5, 2, 6, 1, 4))
    assert list(read(log)) == [list("01234567")]
    with pytest.raises(wl.InputError, match=r"line 10: cannot read the time .* IST"):
        read(log + "1,8,2020-10-25 07:00 IST\n")


@pytest.mark.parametrize("zone", ["IST", "CST"])
def test_a_doubtful_zone_is_refused_beside_other_times(read, zone):
    with pytest.raises(wl.InputError, match=f"line 2: cannot read the time .* {zone}"):
        read(f"case,event,time\n1,a,2020-01-01 10:00:00 {zone}\n1,b,2020-01-01T06:00:00Z\n")
    log = "case,event,time\n1,b,2020-11-01 01:10:00 CST\n1,a,2020-11-01 01:50:00 CDT\n"
    assert list(read(log)) == [["a", "b"]]


@pytest.mark.parametrize(
    "times",
    [
        ["2020-01-01T10:00:00.120000", "2020-01-01T10:00:01.500000", "2020-01-01T10:00:02"],
        ["2020-01-01 10:00:00.123", "2020-01-01 10:00:00.456", "2020-01-01 10:00:00.5"],
        ["2020/1/30", "2020/1/31", "2020/2/1"],
    ],
)
def test_a_last_time_that_is_shorter_but_whole_is_read(read, times):
    rows = (f"\n1,{event},{time}" for event, time in zip("abc", times, strict=True))
    assert list(read("case,event,time" + "".join(rows))) == [["a", "b", "c"]]


@pytest.mark.parametrize("time", ["2021-01-15", "15/1/2021 9:05"])
def test_a_file_that_is_cut_inside_its_last_time_is_refused(read, time):
    log = "case,event,time\n" + f"1,a,{time}\n" * 3 + f"1,b,{time}"
    assert list(read(log)) == [list("aaab")]
    for n_lost in (1, 5):
        with pytest.raises(wl.InputError, match=r"line 5: .*truncated inside the time"):
            read(log[:-n_lost])


@pytest.mark.parametrize(
    "log",
    [
        "Case,Activity,Date,Time\n1,b,20240102,09:00:00\n1,a,20240101,15:00:00",
        "Case,Activity,Date,Time\n1,b,2024-01-01 00:00:00,10:00\n1,a,2024-01-01 00:00:00,9:00",
        "Case,Activity,Made\n1,b,20240102T090000\n1,a,20240101T150000",
        "Case,Activity,Duration\n1,a,02:30:00\n1,b,00:10:00",
        "Issue key,User,Action\nX-1,ann,a\nX-1,bo,b",
    ],
)
def test_columns_are_not_taken_for_what_they_resemble(read, log):
    assert list(read(log)) == [["a", "b"]]


def test_encoding_and_separator_are_remembered(read, tmp_path):
    log = "Case~Activity\n1~Přijato\n1~Uzavřeno\n".encode("cp1250")
    model = wl.NGramModel().fit(read(log, "log.csv", encoding="cp1250", separator="~"))
    assert list(model.read(tmp_path / "log.csv")) == [["Přijato", "Uzavřeno"]]


def test_equal_times_keep_the_files_order(read):
    names = [f"e{n * 7919 % 1000}" for n in range(300_000)]
    rows = "".join(f"{n % 3},{name},2021-01-01\n" for n, name in enumerate(names))
    assert list(read("case,event,time\n" + rows)) == [names[0::3], names[1::3], names[2::3]]


def test_an_ambiguous_date_order_is_named_and_then_remembered(read, tmp_path):
    log = "case,event,time\n1,a,01/02/2021\n1,b,02/01/2021\n"
    with pytest.raises(wl.InputError, match=r"line 2.*'01/02/2021' is ambiguous.*--date-order dmy"):
        read(log)
    assert list(read(log, date_order="mdy")) == [["a", "b"]]
    model = wl.NGramModel().fit(read(log, date_order="dmy"))
    assert list(model.read(tmp_path / "data.txt")) == [["b", "a"]]


def test_workbooks_parquet_and_frames(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Log")
    for row in [["Ticket export"], [], HEADER, *EVENTS[:3], [], *EVENTS[3:]]:
        sheet.append([7 if cell == "7" else cell for cell in row])
    book.save(tmp_path / "log.xlsx")
    frame = pd.DataFrame(EVENTS, columns=HEADER)
    duckdb.from_df(frame).write_parquet(str(tmp_path / "log.parquet"))
    polars = pl.DataFrame(EVENTS, HEADER, orient="row")
    for source in (tmp_path / "log.xlsx", tmp_path / "log.parquet", frame, polars, polars.lazy()):
        assert_is_the_log(wl.read_sequences(source))
    for name in ("log.xlsx", "log.parquet"):
        with pytest.raises(wl.InputError, match=f"cut-{name} is"):
            read((tmp_path / name).read_bytes()[:-40], "cut-" + name)


def test_frames_keep_their_types():
    corpus = wl.read_sequences(pd.DataFrame({"case": [5, 5, 6], "event": [10, 2, 2]}))
    assert (corpus.ids, list(corpus)) == ([5, 6], [[10, 2], [2]])
    corpus = wl.read_sequences(pl.DataFrame({"sequence": [[1, 2], []], "label": [True, False]}))
    assert (list(corpus), corpus.labels) == ([[1, 2], []], [True, False])
    days = pd.to_datetime(["2021-01-02", "2021-01-01", "2021-01-02"]).tz_localize("Asia/Tokyo")
    frame = pd.DataFrame({"case": days, "event": ["a", 2.5, "c"], "label": [None, 1, 0]})
    corpus = wl.read_sequences(frame, time="none", label="label")
    assert (corpus.ids, list(corpus), corpus.labels) == ([*days[:2]], [["a", "c"], [2.5]], [0, 1])


@pytest.mark.parametrize(
    "days", ["31012024 01022024 15022024", "31012024 1022024 15022024", "1312024 2012024 2152024"]
)
def test_dates_of_bare_digits_are_not_sorted_as_numbers(read, days):
    rows = (f"1,{name},{day}" for name, day in zip("abc", days.split(), strict=True))
    assert list(read("\n".join(["Case,Activity,Date", *sorted(rows, reverse=True), ""]))) == [
        list("abc")
    ]


def test_a_column_that_numbers_the_events_orders_them(read):
    log = "case,step,activity\n1,10,c\n2,1,a\n1,1,a\n1,2,b\n"
    corpus = read(log)
    assert (list(corpus), corpus.reading["time"]) == ([list("abc"), ["a"]], "step")
    assert read(log, time="none")[0] == list("cab")
    with pytest.raises(wl.InputError, match='line 6: the row has no number in the column "step"'):
        read(log + "1,?,d\n")
    stages = read(log + "1,2,d\n")
    assert stages[0] == list("cabd")
    assert "in the file's order" in stages.summary()


def test_ties_in_a_log_that_runs_backwards_are_pointed_out(cli, read, recwarn):
    log = "case,activity,date\n1,d,2024-01-03\n1,c,2024-01-02\n1,a,2024-01-01\n"
    assert read(log)[0] == list("acd")
    assert not recwarn
    with pytest.warns(UserWarning, match="line 5: the log lists the newest events first"):
        assert read(log + "1,b,2024-01-01\n")[0] == list("abcd")
    assert "Warning: data.txt, line 5" in cli("fit", "data.txt", "--order", 1).err


def test_exports_that_overlap_are_pointed_out(tmp_path, recwarn):
    (tmp_path / "1.csv").write_text("case,activity,time\n1,a,1\n1,a,1\n1,b,2\n")
    (tmp_path / "2.csv").write_text("case,activity,time\n1,b,3\n")
    assert list(wl.stream_sequences(tmp_path)) == [list("aabb")]
    assert not recwarn
    (tmp_path / "3.csv").write_text("case,activity,time\n1,c,4\n1,b,3\n")
    with pytest.warns(UserWarning, match=r"1, such as .*2.csv, line 2 and .*3.csv, line 3"):
        wl.stream_sequences(tmp_path)


def test_a_stray_quote_between_tabs_swallows_no_rows(read):
    log = 'Case\tActivity\tNote\n1\ta\tx\n1\tb\t"urgent\n{}5"\n1\td\tz\n'
    assert read(log.format("pipe of "))[0] == list("abd")
    with pytest.raises(wl.InputError, match="line 3: a cell begins with a quotation mark"):
        read(log.format("1\tc\tpipe of "))


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_holds_sequences(read, indent):
    rows = [["open", "fix"], [], ["open", "close"]]
    assert list(read(json.dumps(rows, indent=indent), "a.json")) == rows
    with pytest.raises(wl.InputError, match="item 4: a row is an object"):
        read(json.dumps([*rows, 7], indent=indent), "a.json")


def test_json_lines_may_gain_keys_and_hold_any_text(read):
    rows = [{"case": 1, "event": "a"}] * 2000 + [{"event": "\ud800", "case": 2, "kind": True}]
    corpus = read("\n\n".join(map(json.dumps, rows)), label="kind")
    assert (list(corpus), corpus.labels) == ([["a"] * 2000, ["?"]], [None, "True"])
    with pytest.raises(wl.InputError, match="line 4001: the row has no activity"):
        read("\n\n".join(map(json.dumps, [*rows[:-1], {"case": 2}])))


def test_named_and_joined_columns_are_remembered(read, tmp_path):
    log = "Order,Step,State,Kind\n1,pay,start,x\n1,pay,done,x\n2,pay,start,y\n"
    corpus = read(log, case="order", symbol=["Step", "State"], label="Kind")
    assert (list(corpus), corpus.labels) == ([["pay+start", "pay+done"], ["pay+start"]], ["x", "y"])
    wl.save(wl.NGramModel().fit(corpus), tmp_path / "m.wfa")
    (tmp_path / "open.csv").write_text("state;order;step\nstart;9;pay\n")
    assert list(wl.load(tmp_path / "m.wfa").read(tmp_path / "open.csv")) == [["pay+start"]]


@pytest.mark.parametrize(
    "log",
    [
        "id,sequence\nx,open pay\ny,open\n",
        "ID;Trace\nx;open, pay\ny;open\n",
        "id,sequence\nx,open -> pay\ny,open\n",
        "id,sequence\nx,\"['open', 'pay']\"\ny,['open']\n",
        '{"id": "x", "events": ["open", "pay"]}\n{"id": "y", "events": ["open"]}',
    ],
)
def test_a_sequence_in_each_row(read, log):
    corpus = read(log, "rows.csv")
    assert (corpus.ids, list(corpus)) == (["x", "y"], [["open", "pay"], ["open"]])


def test_rows_of_symbols_without_a_header(read):
    assert list(read("open,pay,close\nopen,close,\nopen,,\n", "rows.csv"))[1] == ["open", "close"]


def test_an_xes_trace_is_a_sequence_even_if_empty_or_named_twice(read):
    corpus = read(as_xes(["7", "nothing", "7"]))
    assert (corpus.ids, list(corpus)) == (["7", "nothing", "7"], [["open"], [], ["open"]])


LONG = "case,event,time\n" + "1,a,2021-01-01\n" * 300
BOMB = '<?xml version="1.0"?>\n<!DOCTYPE log [<!ENTITY a "aaaa">]>\n<log>&a;</log>'


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            "Order,Step,When\n1,a,2\n",
            {},
            "Its columns are Order, Step, When; name --case and --symbol",
        ),
        ("Order,Activity\n1,a\n", {}, "no column for the case"),
        (CLEAN, {"symbol": "step"}, 'no column "step". Its columns are Case ID, .*--symbol'),
        ("case,event,event\n1,a,b\n", {}, '2 columns called "event"'),
        ("case,event,made,seen\n1,a,2021-01-01,2021-01-02\n", {}, "several columns of dates"),
        ("case,event,made\n1,a,2021-01-02\n1,b,2021-01-01\n2,a,NULL\n", {}, "line 4: cannot read"),
        ("case,event,Date,Time\n1,a,2021-01-01,1500\n", {}, "another column called time"),
        ("Ticket,Status,Sequence\nX,b,2\nX,a,1\n", {}, "name --symbol"),
        ("T1,open\nT1,close\nT2,open\n", {"case": "1", "symbol": "2"}, "has no header"),
        ("case,event\n", {}, "no rows below its header"),
        ('Title\ncase,event\n\n1,"two\nlines"\n,b\n', {}, "line 6: the row has no case"),
        (LONG + "\n2,,2021-01-01\n", {}, "line 303: the row has no activity"),
        (LONG + "2,b,\n", {}, "line 302: the row has no time"),
        (LONG + "2,b,soon\n", {}, "line 302: cannot read the time 'soon'"),
        (LONG + "2,b", {}, "line 302: the row has 2 cells"),
        (LONG + "2,b,c,2021-01-01\n" + LONG, {}, "line 302: the row has 4 cells"),
        (LONG + '2,"b,2021-01-01\n', {}, "line 302: a quotation mark"),
        (gzip.compress(LONG.encode())[:-9], {}, "truncated or damaged gzip"),
        ('{"case": 1, "event": "a"}\n{"case": 1, "ev', {}, "line 2: not valid JSON"),
        (as_xes(IDS)[:-30], {}, r"line \d+: truncated or malformed XML"),
        (BOMB, {}, "line 2: .*entities are never expanded"),
    ],
    ids=range(21),
)
def test_mistakes_name_the_cause_and_the_place(read, content, options, message):
    with pytest.raises(wl.InputError, match=f"log.csv.*{message}"):
        read(content, "log.csv", **options)


@pytest.mark.parametrize("saving", ["clean", "quoted", "bom", "blank rows", "mixed ends"])
def test_a_large_file_is_read_where_it_is_and_left_as_it_was(read, tmp_path, monkeypatch, saving):
    monkeypatch.setattr(delimited, "FEWEST_LINKED_BYTES", 0)
    content = SAVINGS[saving] if saving == "bom" else SAVINGS[saving].encode()
    assert_is_the_log(read(content, "log[1].csv"))
    (tmp_path / "more.csv").write_text("Title\n" + CLEAN.replace("\n", "\n9"))
    with pytest.raises(wl.InputError, match=r"more\.csv, line 10: the file seems truncated"):
        wl.read_sequences(tmp_path)
    assert (tmp_path / "log[1].csv").read_bytes() == content


def test_public_logs(public_data):
    def cases(name):
        corpus = wl.read_sequences(public_data / "events" / name)
        return dict(zip(corpus.ids, corpus, strict=True))

    assert cases("roadtraffic100traces.csv") == cases("roadtraffic100traces.xes")
    assert cases("helpdesk.csv") == cases("helpdesk.xes.gz")
    sepsis = cases("sepsis.csv")
    assert (len(sepsis), sum(map(len, sepsis.values())), "NA" in sepsis) == (1050, 15214, True)
