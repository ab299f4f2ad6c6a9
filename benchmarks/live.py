"""`anomalies --follow` on generated streams: events a second, and memory."""

import contextlib
import json
import os
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from harness import isolated, peak_megabytes

import wfalearn as wl

N_EVENTS, CASES_AT_ONCE = 2_000_000, 1000


def csv_line(case, activity, when):
    return f"{case},{activity},{when}\n"


def json_line(case, activity, when):
    return json.dumps({"Ticket": case, "Activity": activity, "Timestamp": str(when)}) + "\n"


def day_first_line(case, activity, when):
    return f"{case},{activity},{when:%d/%m/%Y %H:%M:%S}\n"


def quoted_line(case, activity, when):
    return f'"{case}","{activity}","{when}"\n'


def often_bad_line(case, activity, when):
    return csv_line(case, '"' * (when.second == 0) + activity, when)


HEADER = "Ticket,Activity,Timestamp\n"
# Each stream: its header, how a line is written, and the command's options.
STREAMS = {
    "CSV": (HEADER, csv_line, []),
    "CSV, with `--end close --idle 1d`": (HEADER, csv_line, ["--end", "close", "--idle", "1d"]),
    "CSV, day first": (HEADER, day_first_line, []),
    "CSV, every cell quoted": (HEADER, quoted_line, []),
    "CSV, one line in 60 bad": (HEADER, often_bad_line, []),
    "JSON Lines": ("", json_line, []),
}


def events(n_events):
    """Yield interleaved tickets, with an event each second."""
    tickets, start, n_written = list(wl.example_tickets(CASES_AT_ONCE)), datetime(2025, 1, 1), 0
    for batch in range(n_events):
        for step in range(max(map(len, tickets))):
            for number, ticket in enumerate(tickets):
                if step < len(ticket):
                    yield f"T{batch}-{number}", ticket[step], start + timedelta(seconds=n_written)
                    n_written += 1
                    if n_written == n_events:
                        return


def watch(model, stream, first_lines, options):
    """Return CPU seconds and megabytes. A short stream first takes the cost of starting."""
    from wfalearn.cli.main import main

    with open(os.devnull, "w") as nowhere:
        for path in first_lines, stream:
            began = time.process_time()
            with contextlib.redirect_stdout(nowhere), contextlib.redirect_stderr(nowhere):
                sys.argv[1:] = ["anomalies", model, path, "--follow", *options]
                try:
                    main()
                except SystemExit as ended:
                    status = ended.code
            assert status == 0
    return time.process_time() - began, peak_megabytes()


def following(n_events=N_EVENTS):
    yield ["stream", "events a CPU second", "peak memory"]
    with tempfile.TemporaryDirectory() as folder:
        model, stream, first_lines = (str(Path(folder, name)) for name in ("m.wfa", "all", "first"))
        wl.save(wl.SequenceModel().fit(wl.example_tickets(3000)), model)
        for name, (header, line, options) in STREAMS.items():
            for path, size in (first_lines, 100), (stream, n_events):
                with open(path, "w") as file:
                    file.write(header)
                    file.writelines(line(*event) for event in events(size))
            seconds, megabytes = isolated("live", "watch", model, stream, first_lines, options)
            yield [name, f"{round(n_events / seconds, -3):,.0f}", f"{megabytes:,.0f} MB"]
