"""An object that a fork makes and holds, so that its making runs on another core."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from operator import methodcaller
from typing import Any, NoReturn


def can_fork() -> bool:
    """A fork is unsafe on macOS, and wherever another thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


class Fork:
    """It ends when it is closed, or when this process does."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._pipe, theirs = Pipe()
        # One thread asks, so that neither another caller nor Ctrl-C parts a call from its answer.
        self._asking = ThreadPoolExecutor(1)
        with theirs, warnings.catch_warnings(action="ignore"):  # Python warns of BLAS's threads
            if os.fork() == 0:
                self._pipe.close()
                _serve(theirs, make)

    def proxy(self) -> Any:
        """Waits for the object, and raises what making it raised."""
        self.apply(bool)  # any function would do
        return Proxy(self)

    def apply(self, function: Callable[[Any], Any]) -> Any:
        """Call it on the object. The function, and what it returns or raises, must pickle."""
        result, error = self._asking.submit(self._ask, function).result()
        if error:
            raise error
        return result

    def close(self) -> None:
        self._asking.submit(self._pipe.close)

    def _ask(self, function: Callable[[Any], Any]) -> Any:
        try:
            self._pipe.send(function)
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError("The process that held the database open has ended.") from None


class Proxy:
    """Has the methods of a fork's object, and none of its other attributes."""

    def __init__(self, fork: Fork) -> None:
        self._fork = fork

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return lambda *given, **named: self._fork.apply(methodcaller(method, *given, **named))


def _serve(pipe: Connection, make: Callable[[], Any]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C there is more to write
        for stream in (1, 2):  # whoever reads the command's output must not wait for its fork
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        made, failure = _attempt(make)
        while True:
            function = pipe.recv()
            pipe.send((None, failure) if failure else _attempt(function, made))
    finally:
        os._exit(0)  # what the parent has left to flush or to clean up is the parent's


def _attempt(function: Callable[..., Any], *arguments: Any) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error
