"""How many cores the default learner could use, from a trace of its real jobs on one."""

import heapq
import sys
import time
from itertools import count

from harness import DATA, spice_file
from mixture import compile_everything

import wfalearn as wl
from wfalearn.runtime import threads


def traced(function):
    """Run every parallel map serially. Return each job: its seconds, and the jobs before it."""
    jobs, real = [], threads.parallel_map
    after, began = [], time.thread_time()

    def close():
        nonlocal after, began
        jobs.append((time.thread_time() - began, after))
        after, began = [len(jobs) - 1], time.thread_time()
        return after

    def serial_map(work, items, ahead=None):
        nonlocal after
        fork, ends, results = close(), [], []
        for item in items:
            after = fork
            results.append(work(item))
            ends += close()
        after = ends or fork
        return iter(results)

    users = [each for each in sys.modules.values() if vars(each).get("parallel_map") is real]
    try:
        for module in users:
            module.parallel_map = serial_map
        function()
        close()
    finally:
        for module in users:
            module.parallel_map = real
    return jobs


def simulated_seconds(jobs, n_cores):
    """Give each job to a core as soon as both are free, at no cost for handing it over."""
    n_waiting, followers = [len(after) for _, after in jobs], [[] for _ in jobs]
    for number, (_, after) in enumerate(jobs):
        for other in after:
            followers[other].append(number)
    ready, running, now, ties = [0], [], 0.0, count()
    while ready or running:
        while ready and len(running) < n_cores:
            number = heapq.heappop(ready)
            heapq.heappush(running, (now + jobs[number][0], next(ties), number))
        now, _, done = heapq.heappop(running)
        for number in followers[done]:
            n_waiting[number] -= 1
            if not n_waiting[number]:
                heapq.heappush(ready, number)
    return now


def speed_ups():
    compile_everything()
    text = (DATA / "long" / "moby-dick.txt").read_text("utf-8-sig")
    data = {
        "Moby-Dick (the network leads)": ([text[:1_000_000]], False),
        "SPiCe 3 (EM leads)": (wl.read_sequences(spice_file(3)), True),
    }
    yield ["data", "work", "over the critical path", "2 cores", "8 cores", "16 cores"]
    for name, (sequences, ends) in data.items():
        model = wl.SequenceModel(ends=ends, n_jobs=1)
        jobs = traced(lambda model=model, sequences=sequences: model.fit(sequences))
        work = sum(seconds for seconds, _ in jobs)
        times = (simulated_seconds(jobs, n) for n in (len(jobs), 2, 8, 16))
        yield [name, f"{work:.0f} s", *(f"{work / seconds:.1f}x" for seconds in times)]
