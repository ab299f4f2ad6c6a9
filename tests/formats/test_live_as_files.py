"""A followed stream gives the cases and symbols that a file of the same rows does."""

import json
import random
import unicodedata
import warnings
from collections import defaultdict
from datetime import datetime, timedelta

import pytest

import wfalearn as wl
from wfalearn.formats.live import follow, lines, ordering

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["at once", "in pieces"])
def write(request, tmp_path, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(lines, "BLOCK_BYTES", 48)

    def call(content):
        (tmp_path / "rows").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "rows"

    return call


def followed(path, like=(), **options):
    cases = defaultdict(list)
    for case, symbol in follow(path, dict(like), **options):
        cases[case] += [] if symbol is wl.END else [symbol]
    return dict(cases)


def read(path, **options):
    corpus = wl.read_sequences(path, **options)
    return {case: list(map(str, each)) for case, each in zip(corpus.ids, corpus, strict=True)}


def words(path, **options):
    return " ".join(f"{case}:{symbol}" for case, symbol in follow(path, {}, **options))


TIMES = {
    "digits": ("Date,Time", "081109,235958", "081110,000001", "081110,000100"),
    "digits without zeros": ("Date,Time", "81109,235958", "81110,1", "81110,100"),
    "a date of six digits": ("Date", "991230", "991231", "000101"),
    "syslog": ("Month,Day,Time", "Dec,31,23:59:58", "Jan,1,00:00:01", "Jan,1,00:01:00"),
    "no year": ("Time", "Dec 31 23:59:58", "Jan  1 00:00:01", "Jan  2 00:00:00"),
    "leap day": ("Time", "Feb 28 23:00:00", "Feb 29 23:00:00", "Mar  1 01:00:00"),
    "parts": ("Year,Month,Day", "2023,12,9", "2023,12,10", "2024,1,2"),
    "colon": ("Time", *(f"20171223-22:15:29:{n}" for n in (7, 65, 606))),
    "nanoseconds": ("Time", *(f"2024-03-09T10:00:00.000000{n}Z" for n in ("001", "02", "999"))),
    "nanoseconds since 1970": ("Time", *(f"1709971200000000{n}" for n in ("001", "002", "900"))),
    "long fractions": ("Time", *(f"1709971200.000000{n}" for n in ("001", "002", "900"))),
    "steps": ("Step", "9", "10", "11"),
}


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_times_give_the_order(write, times):
    header, *cells = times
    rows = [f"k,{symbol},{cell}\n" for symbol, cell in zip("abc", cells, strict=True)]
    like = wl.read_sequences(write(f"Case,Event,{header}\n" + "".join(rows))).reading
    path = write(f"Case,Event,{header}\n" + rows[1] + rows[0] + rows[2])
    assert followed(path, like) == followed(path) == {"k": ["a", "b", "c"]}


def test_a_leap_day_that_comes_later_is_one_day_long(write):
    days = "Feb 27", "Feb 28", "Feb 29", "Mar  1", "Mar  3"
    path = write("Time,Event\n" + "".join(f"{day} 10:00:00,e{day[-1]}\n" for day in days))
    assert followed(path, gap="1d") == {1: ["e7", "e8", "e9", "e1"], 2: ["e3"]}


@pytest.mark.parametrize("as_json", [False, True])
def test_loghub_columns_are_recognised(write, as_json):
    names = ["LineId", "Date", "Time", "Pid", "EventId", "EventTemplate"]
    rows = [["1", "081109", "203518", "7", "E2", "b"], ["2", "081109", "203515", "7", "E1", "a"]]
    objects = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    path = write("\n".join(objects if as_json else map(",".join, [names, *rows])))
    expected = {"2008-11-09T20:35:00": ["E1", "E2"]}
    assert followed(path, window="5min", date_order="ymd") == expected
    assert followed(path, window="5min") == expected


def test_the_lifecycle_step_joins_the_symbol_when_the_models_do(write):
    path = write("case,activity,lifecycle\nk,scan,start\nk,scan,complete\n")
    like = wl.read_sequences(path).reading
    assert followed(path, like) == read(path) == {"k": ["scan+start", "scan+complete"]}
    assert followed(path, like.but(symbol="activity")) == {"k": ["scan", "scan"]}


@pytest.mark.parametrize("as_json", [False, True])
def test_accents_are_composed_unless_the_model_keeps_them(write, as_json):
    case, symbol = (unicodedata.normalize("NFD", text) for text in ("Zoé", "créer"))
    as_object = json.dumps({"case": case, "event": symbol})
    path = write(as_object if as_json else f"case,event\n{case},{symbol}\n")
    assert followed(path) == {"Zoé": ["créer"]}
    assert followed(path, {"unicode": "verbatim"}) == {case: [symbol]}


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-16"])
def test_the_models_encoding_applies_where_the_stream_is_not_unicode(write, encoding):
    path = write("case,event\nk,открыть\n".encode(encoding))
    assert followed(path, {"encoding": "cp1251"}) == {"k": ["открыть"]}


def test_a_model_remembers_that_its_file_was_windows_1252(write):
    path = write("case,event\nk,créer\nZoé,clore\n".encode("cp1252"))
    model = wl.NGramModel().fit(wl.read_sequences(path))
    assert list(model.follow(path)) == [("k", "créer"), ("Zoé", "clore")]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a b>c\nc\n", {"split": ">"}, {1: ["a b", "c"], 2: ["c"]}),
        ("a b\n", {"split": "characters"}, {1: ["a", " ", "b"]}),
        ("a;b\n;\nc\n", {"separator": ";"}, {1: ["a", "b"], 2: ["c"]}),
        ("[in, out]\n[log in]\n", {"split": "list"}, {1: ["in", "out"], 2: ["log in"]}),
        ("ann: in out\nbo: in in\n", {"case": "1"}, {"ann": ["in", "out"], "bo": ["in", "in"]}),
    ],
)
def test_lines_are_split_as_told_or_as_the_models_were(write, text, options, expected):
    path = write(text)
    like = wl.read_sequences(path, **options).reading
    assert followed(path, **options) == followed(path, like) == expected
    assert read(path, **options) == expected


def test_a_bad_list_costs_no_other(write):
    with pytest.warns(UserWarning, match="line 2: skipped"):
        assert followed(write("[a, b]\n[a,\n[c]\n"), split="list") == {1: ["a", "b"], 3: ["c"]}


def clicks(spell):
    chance, time, rows = random.Random(0), datetime(2024, 3, 9, 23), []
    for _ in range(60):
        time += timedelta(minutes=chance.choice([0, 1, 5, 10]))
        cells = chance.choice("uvw"), chance.choice("abc"), spell(time), chance.choice("nnns")
        rows.append(",".join(cells) + f",{chance.randrange(100)}\n")
    return "user,event,time,region,amount\n" + "".join(rows)


def milliseconds(time):
    return str((time - datetime(1970, 1, 1)) // timedelta(milliseconds=1))


@pytest.mark.parametrize("spell", [str, milliseconds])
@pytest.mark.parametrize(
    "options",
    [
        {"gap": "10min"},
        {"gap": "5min", "case": "none"},
        {"window": "15min"},
        {"window": "15min", "case": "user"},
        {"gap": "10min", "window": "1h"},
        {"gap": "10min", "where": ["region=S", "amount>=50"]},
        {"gap": "10min", "since": "2024-03-10", "until": "2024-03-10T01:00"},
    ],
    ids=str,
)
def test_a_log_is_cut_and_chosen_as_a_file_is(write, spell, options, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", max(lines.BLOCK_BYTES, 400))  # each block costs time
    path = write(clicks(spell))
    expected = read(path, **options)
    assert len(expected) > 2
    assert followed(path, **options) == expected
    selection = {name: options[name] for name in ("where", "since", "until") if name in options}
    assert followed(path, wl.read_sequences(path, **options).reading, **selection) == expected


def test_a_piece_ends_when_the_logs_time_has_passed_it(write):
    path = write("user,event,time\nu,a,10:00\nv,a,10:04\nv,b,10:05\nv,c,10:06\nu,b,10:07\n")
    assert words(path, gap="5min") == "u#1:a v#1:a v#1:b v#1:c u#1:<end> u#2:b"
    ended = [case for case, x in follow(path, {}, window="5min", case="user") if x is wl.END]
    assert sorted(ended) == ["u#1970-01-01T10:00:00", "v#1970-01-01T10:00:00"]


def test_a_piece_that_was_closed_does_not_end_twice(write):
    path = write("user,event,time\nu,z,10:00\nu,a,11:00\n")
    assert words(path, gap="5min", end="z") == "u#1:z u#1:<end> u#2:a"


def test_a_row_without_a_time_spoils_the_pieces_on_both_sides_only(write):
    path = write("user,event,time\nu,a,10:00\nu,b,soon\nu,c,11:00\nu,d,12:00\n")
    with pytest.warns(UserWarning, match="line 3: skipped"):
        assert words(path, gap="5min") == "u#1:a u#3:d"


def test_a_value_that_comes_late_brings_the_whole_case(write):
    path = write("case,event,region\nj,a,\nk,a,south\nj,b,north\nk,b,\nj,c,\n")
    assert followed(path, where="region=north") == {"j": ["a", "b", "c"]}
    assert words(path, where="region!=north", end="c") == "j:a k:a k:b"


def test_dates_are_compared(write):
    path = write("case,event,due\nj,a,2024-03-31\nk,a,2024-04-01\nl,a,\n")
    assert followed(path, where="due>2024-03", time="none") == {"k": ["a"]}


def test_a_case_whose_first_rows_are_gone_is_not_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1)
    monkeypatch.setattr(ordering, "MOST_HELD", 1)
    (tmp_path / "rows").write_text("case,event,region\nj,a,\nj,b,\nj,c,north\nk,a,north\n")
    with pytest.warns(UserWarning, match="line 4: not judged"):
        assert words(tmp_path / "rows", where="region=north") == "k:a"


RAW = "Mar  9 10:00:01 gate sshd[7]: Accepted password for ann\n" * 3


@pytest.mark.parametrize(
    ("text", "like", "options", "message"),
    [
        ("case,event,n\nk,a,1\n", {}, {"weight": "n"}, "--weight cannot apply"),
        ("case,event\nk,a\n", {}, {"split": ">"}, "no cell to split"),
        ("case,event\nk,a\n", {}, {"gap": "1h"}, "has no times"),
        ("case,event\nk,a\n", {}, {"where": "region=north"}, 'no column "region"'),
        ("case,event,time\nk,a,1\n", {}, {"gap": "1h"}, "unknown unit"),
        ("a b\n", {}, {"format": "words", "gap": "1h"}, "no columns or times"),
        (RAW, {"format": "symbols"}, {}, "From raw log lines to alarms"),
        (RAW, {"format": "csv", "symbol": "event"}, {}, "From raw log lines to alarms"),
    ],
)
def test_what_cannot_apply_is_refused(write, text, like, options, message):
    with warnings.catch_warnings(action="ignore"), pytest.raises(wl.InputError, match=message):
        followed(write(text), like, **options)


@pytest.mark.parametrize("rows", ["a b\nb a c\n", "ab\nbac\n", "[a, b]\n[b, a, c]\n"])
def test_a_model_that_skipped_comments_skips_them_in_a_stream(write, rows):
    path = write("# Exported on Monday, by hand, from the old shop\n# two visits\n" + rows)
    reading = wl.read_sequences(path).reading
    assert followed(path, reading) == read(path) == {1: ["a", "b"], 2: ["b", "a", "c"]}
