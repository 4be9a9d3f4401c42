"""The `verify` command."""

from pathlib import Path

import click

from datamgr.cli.face import Face, command
from datamgr.cli.parameters import jobs_option, optional_names_argument
from datamgr.errors import UsageError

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
    jobs: int | None,
) -> None:
    """Check every byte of what is held against the record, or a folder against a lock file.

    It also checks the log's chain and each acceptance, and exits 1 on any finding, or if nothing is held.
    With --lock it needs no key, manifest DB or network. On GitHub Actions it writes annotations.

    \b
    Example:
      datamgr verify
      datamgr verify --lock datamgr.lock --data data --junit report.xml
    """
    from datamgr.cli.lock_views import render_lock_verification, tell_ci
    from datamgr.cli.verify_view import render_verification
    from datamgr.operations.verify import verify

    if lock is None and (data or allow_missing):
        raise UsageError("--data and --allow-missing go with --lock FILE. Nothing was checked.")
    if lock and (quick or bundle):
        raise UsageError("--quick and --bundle need the manifest DB, which --lock does not use.")
    if lock:
        from datamgr.operations.lock_verify import verify_lock

        with face.progress(needs_store=False) as progress:
            against_lock = verify_lock(
                face.workspace, lock, data, names, allow_missing=allow_missing, jobs=jobs, progress=progress
            )
        tell_ci(face, against_lock, junit, lock)
        face.report(against_lock, render_lock_verification)
        return
    with face.progress() as progress:
        report = verify(face.workspace, names, quick=quick, jobs=jobs, progress=progress, bundle=bundle)
    tell_ci(face, report, junit, None)
    face.report(report, render_verification)
