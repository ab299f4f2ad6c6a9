import threading

import pytest

from wfalearn.runtime.threads import parallel_map, run_jobs, threads


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
def test_maps_inside_maps_keep_their_order(n_jobs):
    def tree(path):
        return path if len(path) == 4 else "".join(parallel_map(tree, [path + x for x in "abc"]))

    expected = tree("")
    with threads(n_jobs):
        assert tree("") == expected


def test_a_job_borrows_a_thread_that_is_idle():
    meeting, is_free = threading.Barrier(2, timeout=30), threading.Event()

    def meet(_):
        meeting.wait()
        return threading.get_ident()

    def job():
        is_free.wait()
        return set(parallel_map(meet, range(2)))

    with threads(3):  # one thread has nothing to do
        names, _ = run_jobs([job, is_free.set])
    assert len(names) == 2


def test_an_error_in_an_inner_map_reaches_the_caller():
    with threads(4), pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda n: list(parallel_map(lambda d: n / d, [1, 0, 2])), [1, 2]))
