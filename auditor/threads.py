"""Spread work that releases the GIL over threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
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
    """Map in order, and raise what the first item that fails raises.

    The caller works too, since threads are slow to start. They live for one call: a kept pool
    would not survive a fork.
    """
    numbered = list(enumerate(items))
    if (threads := min(job_count(), len(numbered))) <= 1:
        return [work(item) for _, item in numbered]
    waiting, outcomes, errors = iter(numbered), {}, {}

    def take_items() -> None:
        try:
            for at, item in waiting:
                outcomes[at] = work(item)
        except Exception as error:
            errors[at] = error
        finally:
            list(waiting)  # after an error or Ctrl-C, no thread begins another

    with limit_jobs(1), ThreadPoolExecutor(threads - 1) as pool:
        helpers = [pool.submit(copy_context().run, take_items) for _ in range(threads - 1)]
        take_items()
        for helper in helpers:
            helper.result()
    if errors:
        raise errors[min(errors)]
    return [outcomes[at] for at, _ in numbered]
