"""An object that a fork makes and holds, so that its making runs on another core."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from operator import methodcaller
from typing import Any, NoReturn


def can_fork() -> bool:
    """A fork is unsafe on macOS, and wherever another thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


class Fork:
    """It ends when it is closed, or when this process does. `make` must cache its result."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._pipe, theirs = Pipe()
        # One thread asks, so that neither another caller nor Ctrl-C parts a call from its answer.
        self._asking = ThreadPoolExecutor(1)
        with theirs, warnings.catch_warnings(action="ignore"):  # Python counts BLAS's idle threads
            if os.fork() == 0:
                self._pipe.close()
                _serve(theirs, make)

    def proxy(self) -> Any:
        """Has the object's methods, whose arguments and results must pickle. Raises as `make`."""
        apply = self._apply

        class Proxy:
            def __getattr__(self, method: str) -> Callable[..., Any]:
                return lambda *given, **named: apply(methodcaller(method, *given, **named))

        apply(bool)
        return Proxy()

    def close(self) -> None:
        self._asking.submit(self._pipe.close)

    def _apply(self, function: Callable[[Any], Any]) -> Any:
        result, error = self._asking.submit(self._ask, function).result()
        if error:
            raise error
        return result

    def _ask(self, function: Callable[[Any], Any]) -> Any:
        try:
            self._pipe.send(function)
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError("The process that held the database open has ended.") from None


def _serve(pipe: Connection, make: Callable[[], Any]) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C there is more to write
        with suppress(Exception):  # the first call tries again, and tells
            make()
        while True:
            function = pipe.recv()
            try:
                pipe.send((function(make()), None))
            except Exception as error:
                pipe.send((None, error))
    finally:
        os._exit(0)  # what the parent has left to flush or to clean up is the parent's
