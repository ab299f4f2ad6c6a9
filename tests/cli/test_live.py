"""Following a stream: bad lines, order, ends, and limits."""

import os
import queue
import random
import signal
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import wfalearn as wl
from wfalearn.formats.live import Feed, follow, lines, ordering

HEADER = b"Job,Stage,When\n"
LIKE = {"format": "csv", "case": "Job", "symbol": "Stage", "time": "When"}
STAGES = ["load", "mix", "bake", "pack"]


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    """Every job has the same four stages, but for a few that mix twice."""
    jobs = [["load", *["mix"] * (1 + (n % 5 == 0)), "bake", "pack"] for n in range(1500)]
    rows = (row(n, stage, i) for n, job in enumerate(jobs) for i, stage in enumerate(job))
    folder = tmp_path_factory.mktemp("live")
    (folder / "jobs.csv").write_bytes(HEADER + b"".join(rows))
    corpus = wl.read_sequences(folder / "jobs.csv", case="Job", symbol="Stage", time="When")
    wl.save(wl.NGramModel().fit(corpus), folder / "jobs.wfa")
    return folder / "jobs.wfa"


@pytest.fixture
def watch(cli, model_path):
    def call(content, *options):
        Path("stream").write_bytes(content)
        return cli("anomalies", model_path, "stream", "--follow", *options)

    return call


@pytest.fixture
def followed(tmp_path):
    """Returns what `follow` yields as "case:symbol" words, and its warnings."""

    def call(content, like=LIKE, **options):
        (tmp_path / "stream").write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            events = list(follow(tmp_path / "stream", like, **options))
        return " ".join(f"{c}:{s}" for c, s in events), [str(w.message) for w in caught]

    return call


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 1)


def row(case, stage, minute):
    return f"{case},{stage},{datetime(2024, 3, 9, 8) + timedelta(minutes=minute)}\n".encode()


def alarms(outcome):
    return [(each["id"], int(each["line"])) for each in outcome.rows]


@contextmanager
def open_stream(folder, **options):
    """Yield a function that sends bytes down a pipe, and one that waits for an event or message."""
    os.mkfifo(folder / "pipe")
    heard = queue.Queue()

    def listen():
        for block in Feed(folder / "pipe", LIKE, report=heard.put, **options):
            for case, symbol in zip(block.cases, block.symbols, strict=True):
                heard.put(f"{case}:{symbol}")

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    with open(folder / "pipe", "wb", buffering=0) as pipe:
        yield pipe.write, lambda: heard.get(timeout=30)
    listener.join()


needs_posix = pytest.mark.skipif(os.name != "posix", reason="uses named pipes or signals")
BAD_ROWS = {
    "open quote": b'j,"mix,2024-03-09 08:02:00',
    "closing quote": b'j,mix",2024-03-09 08:02:00',
    "quote before the case": b'"j,mix,2024-03-09 08:02:00',
    "quote after the case": b'j",mix,2024-03-09 08:02:00',
    "blank": b"j, ,2024-03-09 08:02:00",
    "byte": b"j,m\xffx,2024-03-09 08:02:00",
    "nul": b"j,m\0x,2024-03-09 08:02:00",
    "short": b"j,mi",
    "long": b"j,mix,2024-03-09 08:02:00,more",
    "huge": b"j," + b"x" * 2_500_000 + b",2024-03-09 08:02:00",
    "huge and quoted": b'j,"' + b"x" * 200_000 + b'",2024-03-09 08:02:00',
    "no time": b"j,mix,",
    "no such day": b"j,mix,2024-02-31 08:02:00",
    "word for a time": b"j,mix,soon",
    "cut time": b"j,mix,202",
    "future": b"j,mix,2424-03-09 08:02:00",
    "unset time": b"j,mix,1970-01-01 00:00:00",
}


@pytest.mark.parametrize("bad", BAD_ROWS.values(), ids=BAD_ROWS)
def test_a_bad_row_costs_no_alarm_and_raises_none(watch, bad):
    before = HEADER + row("early", "pack", 0) + row("j", "load", 1)
    outcome = watch(before + bad + b"\n" + row("j", "bake", 3) + row("last", "bake", 4))
    assert alarms(outcome) == [("early", 2), ("last", 6)]
    assert "stream, line 4: skipped" in outcome.err
    assert outcome.err.endswith("Lines: 6 read, 1 skipped, 0 late. Alarms: 2.\n")


@pytest.mark.parametrize(
    "bad",
    [
        b'{"Job": "j", "Sta',
        b'{"Job": "j"}',
        b'{"Job": "j", "Stage": null}',
        b'{"Job": "j", "Stage": {"name": "mix"}}',
        b'{"Job": "j", "Stage": "m\xffx"}',
        b'{"Job": "j", "event": "heartbeat"}',
        b'{"Job": "k", "St{"Job": "j", "Stage": "mix"}',
        b'{"Job": "j", "Stage": ' + b"[" * 100_000,
    ],
    ids=lambda bad: bad[:40],
)
@pytest.mark.parametrize("is_first", [False, True])
def test_a_bad_object_costs_no_alarm_and_raises_none(watch, bad, is_first):
    opening = [b'{"Job": "j", "Stage": "load"}', bad]
    rest = [b'{"Stage": "bake", "Job": "j"}', b'{"host": 1, "job": 7, "stage": "pack"}']
    outcome = watch(b"\n".join([*(reversed(opening) if is_first else opening), *rest]))
    assert alarms(outcome) == [("7", 4)]
    assert f"line {1 if is_first else 2}: skipped" in outcome.err


def test_an_alarm_has_its_time_and_survives_a_later_bad_row_of_its_case(watch):
    (alarm,) = watch(HEADER + row("j", "pack", 5) + b"j,mi\n").rows
    assert list(alarm)[-2:] == ["time", "line"]
    assert (alarm["time"], alarm["line"]) == ("2024-03-09 08:05:00", "2")


def test_headers_may_be_preceded_repeated_and_changed(followed):
    stream = b'\xff"\nx,y\nJob,Stage\na,1\n\xef\xbb\xbfJob,Stage\na,2\nStage,Host,Job\n3,h,a\n'
    events, messages = followed(stream)
    assert events == "a:1 a:2 a:3"
    assert "4 skipped" in messages[-1]


def test_a_stream_that_is_never_understood_is_an_error(watch, cli, model_path):
    assert "--case and --symbol" in watch(b"x,y\n1,2\n").error
    assert "nothing" in cli("anomalies", model_path, "nothing", "--follow").error
    assert watch(b"").rows == []


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_and_characters_may_arrive_in_pieces(followed, end, encoding):
    text = end.join(["Job;Stage;Note", 'a;crème;"one', 'two; ""three"""', "", "b;;", 'a;"x;y" ;'])
    events, (message,) = followed(text.encode(encoding), encoding=encoding)
    assert events == "a:crème a:x;y"
    assert "line 5: skipped" in message


def test_damage_to_a_cell_that_is_not_needed_costs_nothing(followed):
    assert followed(b'Job,Stage,Note\na,x,\xff\0\na,y,5" wide\n') == ("a:x a:y", [])


def test_two_stray_quotes_do_not_swallow_the_rows_between(followed):
    events, messages = followed('Job,Stage,Note\na,x,"one\nb,y,\nc,"z,\nd,y,two"\ne,y,\n')
    assert "b:y" in events
    assert "e:y" in events
    assert "line 2" in messages[0]


def test_a_flood_of_bad_lines_is_counted_but_not_printed(watch):
    outcome = watch(HEADER + b"oops\n" * 5000 + b"j,,\n" + row("k", "pack", 0))
    assert alarms(outcome) == [("k", 5003)]
    assert len(outcome.err.splitlines()) < 20
    assert "line 5002" in outcome.err
    assert "5,001 skipped" in outcome.err


def test_the_only_case_is_not_given_up(followed):
    assert followed("Stage,When\nx,1\n,2\ny,3\n", case="none")[0] == "1:x 1:y"


def test_follow_leaves_out_a_broken_case_or_reports_it(followed):
    stream, lost = "Job,Stage\na,x\na,\na,z\nb,x\n", []
    assert followed(stream)[0] == "a:x b:x"
    assert followed(stream, on_lost=lost.append)[0] == "a:x a:z b:x"
    assert lost == ["a"]


def test_bad_lines_among_sequences_are_skipped(followed):
    events, messages = followed(b'a\xff\nx y\n\n["x", \n["z"]\n', {"format": "words"})
    assert events == "2:x 2:y 2:<end> 4:z 4:<end>"
    assert "line 1" in messages[0]
    assert "line 4" in messages[1]


@pytest.mark.parametrize(
    "stream", ["Ticket,Activity\n1,open\n1,fix", "open,fix", '["open", "fix"]']
)
def test_a_model_fitted_in_python_follows_any_stream(tmp_path, stream):
    (tmp_path / "stream").write_text(stream)
    events = wl.NGramModel().fit(wl.example_tickets(9)).follow(tmp_path / "stream")
    assert [symbol for _, symbol in events][:2] == ["open", "fix"]


@pytest.mark.parametrize(
    ("first", "second", "like"),
    [
        ("2024-03-09T10:00:00+02:00", "2024-03-09T09:00:00Z", {}),
        ("02/01/2024 10:00", "01/02/2024 09:00", {"date_order": "dmy"}),
        ("01/02/2024 10:00", "02/01/2024 09:00", {"date_order": "mdy"}),
        ("12/31/2023 11:00 PM", "1/1/2024 1:00 AM", {}),
        ("Sat Mar 09 10:00:00 CET 2024", "Sat Mar 09 09:30:00 UTC 2024", {}),
        ("9 March 2024 9:00 IST", "9 March 2024 10:00 IST", {}),
        ("31012024", "01022024", {}),
        ("23:59:58", "00:00:01", {}),
        ("1709971200001", "1709971200002", {}),
        ("9", "10", {}),
    ],
)
def test_times_are_read_as_in_files(followed, first, second, like):
    assert followed(f"Job,Stage,When\na,y,{second}\na,x,{first}\n", LIKE | like) == ("a:x a:y", [])


def test_a_date_and_a_clock_may_have_a_column_each(followed):
    stream = "Job,Stage,D,C\na,y,2024-03-09 00:00:00,10:00\na,x,2024-03-09 00:00:00,9:00\n"
    assert followed(stream, time="D,C") == ("a:x a:y", [])


def test_times_that_can_never_be_read_do_not_blind(followed):
    events, messages = followed("Job,Stage,When\na,x,dawn\na,y,noon\n")
    assert events == "a:x a:y"
    assert "order of arrival" in messages[0]


def test_a_shuffled_file_is_put_in_order_over_many_blocks(followed, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 500)
    rows = [row(n, stage, n + i) for n in range(40) for i, stage in enumerate(STAGES)]
    random.Random(0).shuffle(rows)
    events, messages = followed(HEADER + b"".join(rows), wait=0.01)
    for n in range(40):
        assert [e.split(":")[1] for e in events.split() if e.startswith(f"{n}:")] == STAGES
    assert not messages


def test_held_rows_are_limited_and_a_late_row_raises_no_alarm(watch, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", len(row("j", "load", 0)))
    monkeypatch.setattr(ordering, "MOST_HELD", 1)
    others = row("k", "load", 3) + row("l", "load", 3)
    outcome = watch(
        HEADER + row("j", "load", 2) + others + row("j", "pack", 1) + row("j", "pack", 4)
    )
    assert outcome.rows == []
    assert "line 5: late" in outcome.err


@needs_posix
def test_rows_wait_a_moment_and_no_longer(tmp_path):
    with open_stream(tmp_path, wait=0.5) as (send, hear):
        send(HEADER + row("a", "y", 2))
        threading.Event().wait(0.15)
        send(row("a", "x", 1))
        assert [hear(), hear()] == ["a:x", "a:y"]
        send(row("a", "w", 0))
        assert "line 4: late" in hear()


@needs_posix
def test_a_case_goes_idle_while_the_stream_is_silent(tmp_path):
    with open_stream(tmp_path, wait=0, idle=0.2) as (send, hear):
        send(HEADER + row("a", "x", 0))
        assert [hear(), hear()] == ["a:x", "a:<end>"]


@needs_posix
def test_a_time_that_the_next_row_belies_ends_no_case(tmp_path):
    with open_stream(tmp_path, wait=0.5, idle="1h") as (send, hear):
        send(HEADER + row("a", "x", 0) + row("b", "x", 600))
        threading.Event().wait(0.15)
        send(row("a", "y", 1))
        assert {hear(), hear(), hear()} == {"a:x", "b:x", "a:y"}


def test_a_closing_activity_judges_the_end_and_frees_the_id(watch):
    twice = b"".join(row("j", stage, i) for i, stage in enumerate(STAGES * 2))
    assert watch(HEADER + twice, "--end", "pack").rows == []
    early = HEADER + row("j", "load", 0) + row("j", "mix", 1)
    assert watch(early).rows == watch(early, "--end", "mix", "--unfinished").rows == []
    (alarm,) = watch(early, "--end", "pack,mix").rows
    assert (alarm["observed"], alarm["line"]) == ("<end>", "3")


def test_a_marker_that_the_model_does_not_know_is_no_event(watch):
    whole = b"".join(row("j", stage, i) for i, stage in enumerate([*STAGES, "DONE", "DONE"]))
    outcome = watch(HEADER + whole + row("k", "load", 7) + row("k", "DONE", 8), "--end", "DONE")
    assert [(each["id"], each["observed"]) for each in outcome.rows] == [("k", "<end>")]


def test_idle_cases_end_by_the_events_own_times(watch):
    busy = b"".join(row("j", stage, 50 * i) for i, stage in enumerate(STAGES))
    assert alarms(watch(HEADER + row("k", "load", 0) + busy, "--idle", "1h")) == [("k", 2)]


@pytest.mark.parametrize("minute", [600, 10**6, 10**8])
def test_one_wrong_time_ends_no_case(followed, minute):
    stream = HEADER + row("a", "x", 0) + row("b", "x", minute) + row("a", "y", 1)
    assert "<end>" not in followed(stream, idle="1h")[0]


def test_a_gap_judges_the_end_of_each_piece(watch):
    whole = b"".join(row("j", stage, 100 + i) for i, stage in enumerate(STAGES))
    (alarm,) = watch(HEADER + row("k", "load", 0) + whole, "--gap", "1h").rows
    assert (alarm["id"], alarm["observed"], alarm["line"]) == ("k#1", "<end>", "2")


def test_only_the_chosen_cases_alarm(watch):
    outcome = watch(b"Job,Stage,Site\nj,pack,\nk,pack,b\nj,load,a\n", "--where", "Site=a")
    assert alarms(outcome) == [("j", 2)]
    assert "Cases chosen: 1." in outcome.err


@needs_posix
def test_a_piece_ends_while_the_stream_is_silent(tmp_path):
    with open_stream(tmp_path, wait=0, gap="200ms") as (send, hear):
        send(HEADER + row("a", "x", 0))
        assert [hear(), hear()] == ["a#1:x", "a#1:<end>"]
        send(row("a", "y", 0))
        assert "line 3: late" in hear()


def test_step_numbers_are_no_clock(followed):
    stream = "Job,Stage,Step\na,y,20\na,x,10\nb,x,10\nb,y,20\n"
    assert followed(stream, time="Step", idle=5)[0] == "a:x b:x a:y b:y"


def test_forgotten_cases_raise_no_alarm(watch):
    rows = (row(n, stage, i) for i, stage in enumerate(STAGES) for n in range(12))
    outcome = watch(HEADER + b"".join(rows), "--max-open-cases", 5)
    assert outcome.rows == []
    assert "Cases forgotten" in outcome.err


@pytest.mark.parametrize(
    "options", [("--wait", "soon"), ("--idle", "0"), ("--idle", "3y"), ("--max-open-cases", "0")]
)
def test_bad_options_are_refused(watch, options):
    assert "must be" in watch(HEADER, *options).error


def test_live_options_need_follow(cli, model_path):
    assert "--follow with --idle" in cli("anomalies", model_path, "x.csv", "--idle", "1h").error


@needs_posix
def test_alarms_come_while_the_input_is_open_and_an_interrupt_loses_none(model_path):
    command = [sys.executable, "-m", "wfalearn", "anomalies", model_path, "-", "--follow"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as live:
        live.stdin.write(HEADER + row("j", "pack", 0))
        assert live.stdout.readline().startswith(b"id,")
        assert live.stdout.readline().startswith(b"j,")
        live.stdin.write(row("k", "pack", 1) + b"oops\n")
        assert b"line 4" in live.stderr.readline()  # so the row before it is being held
        live.send_signal(signal.SIGINT)
        assert live.wait(30) == 130
        assert live.stdout.read().startswith(b"k,")
        assert b"Alarms: 2." in live.stderr.read()
