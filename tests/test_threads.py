import time
from threading import Barrier, active_count, get_ident

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from auditor.threads import job_count, limit_jobs, map_threads, serial_blas


def test_overlapping_audits_leave_blas_as_they_found_it():
    with threadpool_limits(2, "blas"):
        before, first, second = threadpool_info(), serial_blas(), serial_blas()
        first.__enter__(), second.__enter__()
        assert {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"} == {1}
        first.__exit__(None, None, None), second.__exit__(None, None, None)
        assert threadpool_info() == before


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_each_item_is_worked_once_in_order_on_at_most_the_jobs(jobs):
    threads, seen = set(), []

    def work(item):
        threads.add(get_ident()), seen.append((item, job_count()))
        time.sleep(0.002 * (item % 3))
        return -item

    with limit_jobs(jobs):
        assert map_threads(work, range(60)) == [-item for item in range(60)]
        assert job_count() == jobs
    assert sorted(seen) == [(item, 1) for item in range(60)]
    assert min(jobs, 2) <= len(threads) <= jobs


@pytest.mark.parametrize("in_caller", [True, False])
def test_a_failure_on_any_thread_is_raised_and_leaves_no_thread_behind(in_caller):
    caller, before, both_began = get_ident(), active_count(), Barrier(2)

    def work(item):
        both_began.wait(30)
        if (get_ident() == caller) == in_caller:
            raise KeyError(item)

    with limit_jobs(2), pytest.raises(KeyError):
        map_threads(work, range(2))
    assert active_count() <= before


def test_the_first_item_that_fails_decides_the_error_and_ends_the_map():
    begun = []

    def work(item):
        begun.append(item)
        time.sleep(0.05 * (item == 0))
        raise KeyError(item)

    with limit_jobs(2), pytest.raises(KeyError, match="0"):
        map_threads(work, range(200))
    assert len(begun) <= 2


def test_ctrl_c_drops_the_items_that_have_not_begun():
    caller, begun = get_ident(), []

    def work(item):
        begun.append(item)
        if get_ident() == caller:
            raise KeyboardInterrupt
        time.sleep(0.05)

    with limit_jobs(2), pytest.raises(KeyboardInterrupt):
        map_threads(work, range(200))
    assert len(begun) < 200
