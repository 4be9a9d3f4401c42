"""The `verify` command."""

from pathlib import Path

import click

from datamgr.cli.face import Face, command
from datamgr.cli.parameters import jobs_option, optional_names_argument


@command("verify")
@optional_names_argument
@click.option("--quick", is_flag=True, help="Compare size and time only, reading no file.")
@click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    metavar="EARLIER",
    help="Also prove that the log has only grown since this audit bundle.",
)
@jobs_option
def verify(face: Face, names: tuple[str, ...], quick: bool, bundle: Path | None, jobs: int | None) -> None:
    """Check every byte of what is held against the record.

    It also checks the log's chain and each acceptance, and exits 1 on any finding, or if nothing is held.

    \b
    Example:
      datamgr verify
    """
    from datamgr.cli.verify_view import render_verification
    from datamgr.operations.verify import verify

    with face.progress() as progress:
        report = verify(face.workspace, names, quick=quick, jobs=jobs, progress=progress, bundle=bundle)
    face.report(report, render_verification)
