"""The `verify` command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datamgr.cli.face import Face, command
from datamgr.cli.parameters import jobs_option, optional_names_argument
from datamgr.errors import UsageError
from datamgr.paths import expanded
from datamgr.progress import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from datamgr.operations.verify import VerifyReport

_PATH = click.Path(path_type=Path, readable=False)


@command("verify")
@optional_names_argument
@click.option("--quick", is_flag=True, help="Compare size and time only, reading no file.")
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    metavar="EARLIER",
    help="Also prove that the log has only grown since this audit bundle.",
)
@click.option("--lock", type=_PATH, metavar="FILE", help="Check a folder against this lock file instead.")
@click.option("--data", type=_PATH, metavar="DIR", help="For --lock: the folder that holds NAME/VERSION/.")
@click.option("--allow-missing", is_flag=True, help="For --lock: an absent dataset is no failure.")
@click.option("--junit", type=_PATH, metavar="FILE", help="Also write the result as JUnit XML.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Hash on this Dask cluster, whose workers share the file system."
)
@jobs_option
def verify(
    face: Face,
    names: tuple[str, ...],
    quick: bool,
    bundle: Path | None,
    lock: Path | None,
    data: Path | None,
    allow_missing: bool,
    junit: Path | None,
    scheduler: str | None,
    jobs: int | None,
) -> None:
    """Check every byte of what is held against the record, or a folder against a lock file.

    It also checks the log's chain and each acceptance, and exits 1 on any finding, or if nothing is held.
    With --lock it needs no key, manifest DB or network. On GitHub Actions it writes annotations.

    \b
    Example:
      datamgr verify
      datamgr verify --lock datamgr.lock --data data --junit report.xml
      datamgr verify --scheduler tcp://127.0.0.1:8786
    """
    from datamgr.display.cli.lock import render_lock_verification
    from datamgr.display.cli.verify import render_verification
    from datamgr.operations.verify import verify

    if lock is None and (data or allow_missing):
        raise UsageError("--data and --allow-missing go with --lock FILE. Nothing was checked.")
    if lock and (quick or bundle):
        raise UsageError("--quick and --bundle need the manifest DB, which --lock does not use.")
    if scheduler is not None and (quick or jobs):
        raise UsageError("--quick and --jobs do not go with --scheduler. Nothing was checked.")
    if junit:
        from datamgr.operations.verify_ci import require_free_for_junit

        require_free_for_junit(face.workspace, expanded(junit), lock, data, bundle)
    if lock:
        from datamgr.operations.verify_lock import verify_lock

        with (
            face.progress(needs_store=False) as progress,
            _executor(face, scheduler, progress) as executor,
        ):
            against_lock = verify_lock(
                face.workspace,
                lock,
                data,
                names,
                allow_missing=allow_missing,
                jobs=jobs,
                executor=executor,
                progress=progress,
            )
        _tell_ci(face, against_lock, junit, lock)
        face.report(against_lock, render_lock_verification)
        return
    with face.progress() as progress, _executor(face, scheduler, progress) as executor:
        report = verify(
            face.workspace, names, quick=quick, jobs=jobs, executor=executor, progress=progress, bundle=bundle
        )
    _tell_ci(face, report, junit, None)
    face.report(report, render_verification)


@contextmanager
def _executor(face: Face, scheduler: str | None, progress: Progress) -> Iterator["Executor | None"]:
    if scheduler is None:
        yield None
        return
    from datamgr.operations.cluster import cluster

    with cluster(face.workspace, scheduler, progress) as executor:
        yield executor


def _tell_ci(face: Face, report: "VerifyReport", junit: Path | None, lock_file: Path | None) -> None:
    on_github = os.environ.get("GITHUB_ACTIONS") == "true"
    if not (junit or on_github):
        return
    from datamgr.operations.verify_ci import outcomes, write_junit
    from datamgr.reports.annotations import annotations

    if junit:
        write_junit(report, expanded(junit))
    # The runner reads both streams, and with --json standard output is for the one document.
    for line in (
        annotations(outcomes(report), lock_file.as_posix() if lock_file else None) if on_github else ()
    ):
        click.echo(line, err=face.as_json)
