"""The one limit on a job's memory."""

import pytest

import wfalearn as wl
from wfalearn.runtime.limits import check_memory, memory_limit


@pytest.mark.parametrize(("given", "limit"), [("", 8e9), ("0.5", 5e8), ("inf", float("inf"))])
def test_the_variable_gives_gigabytes(monkeypatch, given, limit):
    monkeypatch.setenv("WFALEARN_MAX_MEMORY", given)
    assert memory_limit() == limit


@pytest.mark.parametrize("given", ["0", "-1", "nan", "8GB"])
def test_a_value_that_is_no_limit_is_refused(monkeypatch, given):
    monkeypatch.setenv("WFALEARN_MAX_MEMORY", given)
    with pytest.raises(wl.InputError, match="WFALEARN_MAX_MEMORY must be a positive number"):
        memory_limit()


def test_a_refusal_says_how_to_raise_the_limit(monkeypatch):
    monkeypatch.setenv("WFALEARN_MAX_MEMORY", "1")
    check_memory(1e9, "The job", "ask for less")
    with pytest.raises(
        wl.LimitError, match=r"2 GB.*1 GB; ask for less, or set WFALEARN_MAX_MEMORY"
    ):
        check_memory(2e9, "The job", "ask for less")
