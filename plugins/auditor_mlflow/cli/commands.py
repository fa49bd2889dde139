"""The command `auditor`. Each subcommand imports what it needs, so that --help answers at once."""

import gc
import logging
import os
import sys
import traceback
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from auditor.errors import InputError
from auditor.report import renderer

if TYPE_CHECKING:
    from auditor_mlflow.workflow import Outcome, Request

DONE, REJECTED, BAD_INPUT, FAILED = 0, 1, 2, 3
# The user's own values win. By default MLflow retries a dead server for four minutes.
MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


class Commands(click.Group):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run with little garbage collection, which would spend a second on imported modules."""
        gc.set_threshold(600_000)
        # MLflow 3.1 has alembic announce each opening of a database, whatever level is set.
        logging.getLogger("alembic.runtime.migration").addFilter(lambda r: r.levelno > logging.INFO)
        try:
            return super().__call__(*arguments, **options)
        finally:
            gc.freeze()

    def invoke(self, ctx: click.Context) -> None:
        """Give every ending its exit status. Python's own, 1, would read as a failed gate."""
        for name, value in MLFLOW_DEFAULTS.items():
            os.environ.setdefault(name, value)
        try:
            status = super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except InputError as error:
            status = _fail(str(error), BAD_INPUT)
        except OSError as error:
            status = _fail(str(error), FAILED)
        except KeyboardInterrupt:
            status = _fail("Interrupted.", FAILED)
        except (Exception, SystemExit) as error:  # a model may call sys.exit(0)
            unexpected = f"An unexpected {type(error).__name__} ended the command."
            status = _fail(unexpected, FAILED, traceback.format_exc())
        ctx.exit(status)


def _fail(message: str, status: int, details: str = "") -> int:
    from auditor_mlflow.cli.terminal import complain
    from auditor_mlflow.messages import without_credentials

    complain(without_credentials(message))
    sys.stderr.write(without_credentials(details))
    return status


PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)
tracking_uri = click.option(
    "--tracking-uri", metavar="URI", help="The MLflow store. Default: MLFLOW_TRACKING_URI."
)
config = click.option("--config", type=PATH, metavar="FILE", help="The settings, an audit.toml.")
positive = click.option(
    "--positive", metavar="LABEL", help="The positive class. Default: the second."
)
no_pdf = click.option("--no-pdf", is_flag=True, help="Write no PDF.")
env_manager = click.option(
    "--env-manager",
    type=click.Choice(["local", "uv"]),
    default="local",
    help="With uv, install the model's own requirements apart and work there.",
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mlflow-auditor")
def main() -> None:
    """Audit a tabular model in MLflow: what it relies on, and what that cannot show about causes.

    Exit status: 0 done, 1 the gate or a verification failed, 2 bad input, 3 a step failed or an
    output could not be written.
    """


@main.command()
@click.argument("model")
@click.option("--data", metavar="FILE", help="Held-out rows: a path or an artifact URI.")
@click.option("--labels", metavar="FILE", help="Their outcomes, if in a file of their own.")
@click.option("--train", metavar="FILE", help="Training rows: a path or an artifact URI.")
@click.option("--train-labels", metavar="FILE", help="Their outcomes, if in a file of their own.")
@click.option("--target", metavar="COL", help="The outcome. Default: the one spare column.")
@positive
@click.option("--weight", metavar="COL", help="Case weights.")
@click.option("--offset", metavar="COL", help="Added to the model's margin, such as log exposure.")
@click.option("--group", metavar="COL", help="The entity that a row belongs to.")
@click.option("--time", metavar="COL", help="When a row was observed.")
@click.option("--compare", metavar="MODEL", multiple=True, help="Set another model beside it.")
@config
@click.option("--out", type=PATH, metavar="DIR", help="Write the report's files here too.")
@click.option("--no-log", is_flag=True, help="Write nothing to MLflow.")
@no_pdf
@click.option(
    "--fail-on",
    type=click.Choice(["warning", "critical"]),
    help="Exit with 1 on an unwaived finding of this severity or worse.",
)
@click.option("--summary", type=PATH, metavar="FILE", help="Append a short Markdown summary.")
@env_manager
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Default: 0.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="Threads. Default: all cores.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread predictions over a Dask cluster.")
@tracking_uri
def run(model: str, no_log: bool, no_pdf: bool, summary: Path | None, **options: Any) -> int:
    """Audit a model and publish the report to its run.

    MODEL is an MLflow model URI, a run id or a model folder. Loading it runs its code. Rows that
    are not given are looked for in the model's run.
    """
    renderer.warm_up(not no_pdf)  # on another core, while this process imports MLflow

    from auditor_mlflow.cli import terminal

    fail_on = options.pop("fail_on")
    out = options.pop("out") or (_unused_folder("audit") if no_log else None)
    request = _request(model, out=out, log=not no_log, pdf=not no_pdf, **options)
    outcome = _audit_and_show(request)
    if outcome.published:
        terminal.say_how_to_open(request.store)
    if summary:
        link = outcome.published.link if outcome.published and request.store.is_server else None
        with summary.open("a", encoding="utf-8") as file:
            file.write(outcome.audit.markdown(link) + "\n")
    status = _status_of(outcome)
    if status == DONE and fail_on and not outcome.audit.passes(fail_on):
        terminal.say(f"The audit does not pass --fail-on {fail_on}.", stderr=True)
        return REJECTED
    return status


@main.command()
@click.argument("model")
@click.argument("rows")
@click.option("--train", metavar="FILE", help="The background. Default: the run's training rows.")
@click.option("--target", metavar="COL", help="The outcome in the training rows, if they have it.")
@positive
@config
@click.option("--out", type=FILE, metavar="FILE", help="Write the values as CSV.")
@env_manager
@tracking_uri
def explain(model: str, rows: str, out: Path | None, **options: Any) -> int:
    """Print the prediction and the Shapley values of each given row.

    MODEL is named as for run, and loading it runs its code. ROWS is the path or URI of a table,
    which needs no outcome. Nothing is published.
    """
    for given in filter(None, (rows, options["train"])):
        if out and out.exists() and Path(given).exists() and out.samefile(given):
            raise InputError(f"--out would replace the table {given}. Name another file.")
    from auditor_mlflow.cli import explanation

    explained = explanation.explain(_request(model, log=False, **options), rows)
    if out:
        explanation.write(explained, out)
    explanation.show(explained, out)
    return DONE


@main.command()
@click.argument("model")
@click.option("--out", type=FILE, default="audit.toml", metavar="FILE", help="Default: audit.toml.")
@env_manager
@tracking_uri
def init(model: str, out: Path, **options: Any) -> int:
    """Write an audit.toml with the questions for a model's owner.

    MODEL is named as for run, and loading it runs its code. An existing file is never replaced.
    """
    from auditor_mlflow.cli import starter, terminal

    starter.write_starter(_request(model, log=False, **options), out)
    terminal.say(f"Wrote {out}. Answer its questions, then pass it to `auditor run` with --config.")
    return DONE


@main.command()
@click.option("--model", "names", metavar="NAME", multiple=True, help="A registered model.")
@click.option("--all", "everything", is_flag=True, help="Every registered model, whoever wrote it.")
@click.option("--once", is_flag=True, help="Audit what is there now, then stop.")
@click.option(
    "--interval",
    type=click.FloatRange(0, min_open=True),
    default=30,
    metavar="SECONDS",
    help="Between looks at the registry. Default: 30.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=600,
    metavar="SECONDS",
    help="Give up an audit that makes no progress for so long. Default: 600.",
)
@click.option(
    "--jobs", type=click.IntRange(1), default=2, metavar="N", help="Audits at once. Default: 2."
)
@config
@no_pdf
@env_manager
@click.option("--scheduler", metavar="ADDRESS", help="Spread the audits over a Dask cluster.")
@tracking_uri
def watch(names: tuple[str, ...], everything: bool, no_pdf: bool, **options: Any) -> int:
    """Audit each registered version that has no finished audit."""
    if bool(names) == everything or not all(names):
        raise InputError(
            "Loading a model runs its code, so say whose code may run here. "
            "Give either --model NAME or --all."
        )
    from auditor.results.settings import Settings
    from auditor_mlflow.automation.watch import Watch
    from auditor_mlflow.store import Store
    from auditor_mlflow.workflow import Request

    store, settings = Store.at(options.pop("tracking_uri")), Settings.load(options.pop("config"))
    template = Request("", store, settings, pdf=not no_pdf, env_manager=options.pop("env_manager"))
    return DONE if Watch(template, names, **options).run() else FAILED


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--rerun", is_flag=True, help="Also pull model and data, and confirm the numbers.")
@click.option("--data", metavar="FILE", help="Where the held-out rows are now, if they have moved.")
@click.option("--labels", metavar="FILE", help="Where their outcomes are now.")
@click.option("--train", metavar="FILE", help="Where the training rows are now.")
@click.option("--train-labels", metavar="FILE", help="Where their outcomes are now.")
@env_manager
@tracking_uri
def verify(folder: Path, rerun: bool, **sources: Any) -> int:
    """Check a report's files against their recorded hashes.

    Hashes show accidental change. They are no signature: whoever edits a file can renew them.
    """
    from auditor import api
    from auditor_mlflow.cli import terminal

    verification = api.verify(folder)
    problems = verification.problems
    if not problems:
        terminal.say("The files match their recorded hashes.")
    if rerun and verification.record and not problems:
        from auditor_mlflow import verify

        with terminal.progress_bar() as progress:
            found = verify.rerun(verification.record, progress=progress, **sources)
        if steps := ", ".join(found.not_comparable):
            terminal.say(f"Not comparable, since this release changed their method: {steps}.")
        if not (problems := found.problems):
            same = "the rest agrees" if steps else "the audit gave the same numbers again"
            terminal.say(f"Model and data are unchanged, and {same}.")
    for problem in problems:
        terminal.complain(problem)
    if not problems:
        terminal.say("Hashes show accidental change. They are no signature.")
    return REJECTED if problems else DONE


@main.command()
@click.option(
    "--out", type=PATH, default="auditor-demo", metavar="DIR", help="Default: auditor-demo."
)
def demo(out: Path) -> int:
    """Train, log and audit two credit models in a store of their own."""
    from auditor_mlflow import demo
    from auditor_mlflow.cli import terminal

    terminal.say(demo.INTRODUCTION)
    statuses = []
    for story, request in demo.train_and_log(out):
        terminal.say()
        terminal.say(story)
        statuses.append(_status_of(_audit_and_show(request)))
    terminal.say()
    terminal.say("Open a report.html in a browser, or the report.pdf beside it.")
    terminal.say_how_to_open(request.store)
    return max(statuses)


def _request(model: str, tracking_uri: str | None, **options: Any) -> "Request":
    """Each option is a field of the request, or else a setting."""
    from auditor_mlflow.store import Store

    store = Store.at(tracking_uri)
    if options["log"] or model.startswith(("models:", "runs:")):  # a folder may need no store
        click.get_current_context().with_resource(store.opened_ahead())

    from auditor.results.settings import Settings
    from auditor_mlflow.workflow import Request

    how = {name: options.pop(name) for name in Request.__annotations__ if name in options}
    return Request(model, store, Settings.load(**options), **how)


def _audit_and_show(request: "Request") -> "Outcome":
    from auditor_mlflow.cli import terminal
    from auditor_mlflow.workflow import PublishError, carry_out

    gc.freeze()  # what is imported by now stays, and need not bring the next collection nearer
    try:
        with terminal.progress_bar() as progress:
            outcome = carry_out(request, progress)
    except PublishError as error:
        terminal.summarise(error.outcome)
        raise
    terminal.summarise(outcome)
    return outcome


def _status_of(outcome: "Outcome") -> int:
    problems = list(outcome.problems)
    if not outcome.audit.complete:
        problems.append("The audit is incomplete. The report holds the steps that finished.")
    return max([DONE, *(_fail(problem, FAILED) for problem in problems)])


def _unused_folder(name: str) -> Path:
    folders = (Path(name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
