"""The `lock` and `rebuild` commands."""

from pathlib import Path
from typing import Any

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.face import Face, command
from datamgr.cli.parameters import connections_option, jobs_option, journal_options, optional_names_argument

_FILE = click.Path(path_type=Path, readable=False)


@command("lock")
@optional_names_argument
@click.option(
    "--output", "-o", type=_FILE, default="datamgr.lock", metavar="FILE", help="By default, datamgr.lock."
)
def lock(face: Face, names: tuple[str, ...], output: Path) -> None:
    """Write a lock file that is safe to publish: hashes and recipes, and no data.

    With no NAME it locks everything that is held. Parents whose files are needed come too.

    \b
    Example:
      datamgr lock pubmedqa medbullets
    """
    from datamgr.cli.views.lock import render_lock
    from datamgr.operations.lock.lock import lock

    with face.progress() as progress:
        report = lock(face.workspace, names, output, progress)
    face.report(report, render_lock)
    face.warn(report.warnings)


@command("rebuild")
@optional_names_argument
@click.option(
    "--lock",
    "lock_file",
    type=_FILE,
    default="datamgr.lock",
    metavar="FILE",
    help="By default, datamgr.lock.",
)
@connections_option
@journal_options
@jobs_option
def rebuild(face: Face, names: tuple[str, ...], lock_file: Path, **options: Any) -> None:
    """Get what a lock file names, and prove it the same or say what differs.

    A lock file accepts no terms for you. With NAME, only those datasets are rebuilt.

    \b
    Example:
      datamgr rebuild --lock datamgr.lock
    """
    from datamgr.cli.views.lock import render_rebuilt
    from datamgr.operations.fetch.options import FetchOptions
    from datamgr.operations.lock.rebuild import Rebuild

    work = Rebuild(face.workspace, lock_file, names, FetchOptions(**options), face.note)
    ask_for_acceptance(face, work.awaiting_acceptance())
    with face.progress() as progress:
        report = work.run(progress)
    face.report(report, render_rebuilt)
    for obtained in (dataset.obtained for dataset in report.datasets if dataset.obtained):
        face.warn(f"{obtained.name}: {warning}" for warning in obtained.warnings)
        if obtained.failure:
            face.tell(obtained.failure)
