"""The `diff` command."""

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.face import Face, command
from datamgr.cli.parameters import name_argument


@command("diff")
@name_argument
@click.option("--source", metavar="ID", help="The mirror. It may be left out where there is only one.")
def diff(face: Face, name: str, source: str | None) -> None:
    """Compare a mirror with the official copy, record by record.

    Format, order and line ends do not count. What is not held is downloaded, compared and deleted.
    It exits 1 unless the records are the same, and gives row numbers but never content.

    \b
    Example:
      datamgr diff healthsearchqa --source huggingface
    """
    from datamgr.display.comparison import diff_view
    from datamgr.operations.accept import unaccepted
    from datamgr.operations.diff.diff import diff

    dataset = face.workspace.dataset(name)
    ask_for_acceptance(face, [dataset] if unaccepted(face.workspace, dataset) else [])
    with face.progress() as progress:
        report = diff(face.workspace, name, source, progress)
    face.report(report, diff_view)
