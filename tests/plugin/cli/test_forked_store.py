"""The command as a process of its own, in which a fork holds the database."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import mlflow
import psutil
import pytest

from support.logged_models import (
    AUDITOR,
    TEST,
    TRAIN,
    audits_of,
    log_function,
    refreshed,
    register,
    running,
    until,
    uri_of,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def command(*arguments):
    return subprocess.run([*AUDITOR, *map(str, arguments)], capture_output=True, text=True)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits that it is ignored


@contextmanager
def paused_audit(store, small):
    """Yields a version, its command and the fork, once the model waits for the file `go`."""
    waiting, go, log = Path("waiting").resolve(), Path("go").resolve(), Path("run.log")

    def waits(X):
        if os.environ.get("PAUSE") and "auditor.battery.loop" in {
            frame.f_globals["__name__"] for frame, _ in traceback.walk_stack(None)
        }:
            waiting.touch()
            while not go.exists():
                time.sleep(0.05)
        return X.debt

    numeric = TEST.assign(outcome=TEST.debt + TRAIN.debt)
    version = register(log=lambda: log_function(waits), data=numeric)
    run = [*AUDITOR, "run", uri_of(version), "--tracking-uri", store, *small]
    with running(run, log, env=os.environ | {"PAUSE": "1"}, preexec_fn=as_in_a_terminal) as process:
        until(waiting.exists)
        parent = psutil.Process(process.pid)
        (fork,) = [child for child in parent.children() if child.cmdline() == parent.cmdline()]
        assert refreshed(version).tags["auditor.status"] == "auditing"
        yield version, process, fork
    until(lambda: has_ended(fork))


@pytest.mark.parametrize("fork_fails", [False, True])
def test_the_command_publishes_and_opens_the_database_itself_only_if_it_must(
    fork_fails, sqlite, small, monkeypatch
):
    version = register()
    for left_by_the_fixture in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(left_by_the_fixture, raising=False)
    script = "import os, sys; from auditor_mlflow.cli.commands import main\n"
    script += "os.fork = lambda: os.close(-1)\n" * fork_fails
    script += "try: main()\nfinally: print('alembic' in sys.modules)"
    run = ["run", f"models:/{version.name}/latest", "--tracking-uri", sqlite, *map(str, small)]
    done = subprocess.run([sys.executable, "-c", script, *run], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.split()[-1]) == (0, "", str(fork_fails))
    assert refreshed(version).tags["auditor.status"] in ("clear", "warning")
    assert len(audits_of(version.run_id)) == 1
    assert "auditor.auc" in mlflow.get_run(version.run_id).data.metrics


def test_mlflows_errors_keep_their_meaning(sqlite):
    done = command("run", f"models:/m-{'0' * 32}", "--tracking-uri", sqlite)
    assert done.returncode == 2 and "has no model" in done.stderr


def test_a_database_of_another_release_is_refused_and_left_untouched(sqlite):
    copy = Path(shutil.copy(sqlite.removeprefix("sqlite:///"), "copy.db")).resolve()
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0584bdc529eb'")
    before = copy.read_bytes()
    done = command("run", "models:/a/1", "--tracking-uri", f"sqlite:///{copy}")
    assert done.returncode == 2 and "mlflow db upgrade" in done.stderr
    assert copy.read_bytes() == before


def test_after_ctrl_c_in_a_terminal_the_audit_is_still_published(sqlite, small):
    with paused_audit(sqlite, small) as (version, process, _):
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(240) == 3
    assert refreshed(version).tags["auditor.status"] == "incomplete"
    assert len(audits_of(version.run_id)) == 1


def test_the_fork_does_not_outlive_a_kill(sqlite, small):
    with paused_audit(sqlite, small) as (version, process, _):
        process.kill()
        process.wait()
    assert refreshed(version).tags["auditor.status"] == "auditing"


def test_without_the_fork_the_files_are_kept_and_no_verdict_is_shown(sqlite, small, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    with paused_audit(sqlite, small) as (version, process, fork):
        fork.kill()
        Path("go").touch()
        assert process.wait(240) == 3
    assert "Its files are in" in Path("run.log").read_text()
    assert len(list(Path().glob("audit-*/audit.json"))) == 1
    assert refreshed(version).tags["auditor.status"] == "auditing"
