"""Spread work that releases the GIL over threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_limiting_blas = Lock()


def job_count() -> int:
    return _jobs.get() or cpu_count()


@contextmanager
def limit_jobs(jobs: int | None) -> Iterator[None]:
    token = _jobs.set(jobs)
    try:
        yield
    finally:
        _jobs.reset(token)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Our matrices are small, and after each call BLAS's idle threads spin on the cores we need."""
    with ExitStack() as stack:
        # The limit is the whole process's: a second holder would restore the first one's limit.
        if _limiting_blas.acquire(blocking=False):
            stack.callback(_limiting_blas.release)
            stack.enter_context(threadpool_limits(1, "blas"))
        yield


def map_threads(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Map in order. The pool lives for one call, since a kept pool would not survive a fork.

    The caller takes each item that no thread has begun: a short map ends before they all start.
    """
    items = list(items)
    helpers = min(job_count(), len(items)) - 1
    if helpers < 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(helpers, initializer=_jobs.set, initargs=(1,))
    try:
        futures = [pool.submit(work, item) for item in items]
        with limit_jobs(1):
            own = {at: work(items[at]) for at, future in enumerate(futures) if future.cancel()}
        return [own[at] if at in own else future.result() for at, future in enumerate(futures)]
    finally:
        pool.shutdown(cancel_futures=True)
