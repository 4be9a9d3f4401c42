"""The `diff` command."""

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.face import Face, command
from datamgr.cli.parameters import dataset_names, name_argument
from datamgr.errors import UsageError


@command("diff")
@name_argument
@click.argument("other", required=False, shell_complete=dataset_names)
@click.option("--source", metavar="ID", help="The mirror. It may be left out where there is only one.")
def diff(face: Face, name: str, other: str | None, source: str | None) -> None:
    """Compare a mirror with the official copy, or two held versions, record by record.

    Format, order and line ends do not count. A mirror that is not held is downloaded, and then deleted.
    It exits 1 unless the records are the same, and gives row numbers but never content.

    \b
    Example:
      datamgr diff healthsearchqa --source huggingface
      datamgr diff our-qa@1 our-qa@2
    """
    from datamgr.display.comparison import diff_view, versions_view
    from datamgr.operations.diff.diff import diff
    from datamgr.operations.diff.versions import diff_versions
    from datamgr.terms.gate import to_accept

    if other and source:
        raise UsageError("--source names a mirror, and does not go with two versions. Nothing was compared.")
    datasets = [face.workspace.dataset(one) for one in filter(None, [name, other])]
    ask_for_acceptance(face, to_accept(face.workspace, datasets))
    if other:
        with face.progress() as progress:
            compared = diff_versions(face.workspace, name, other, progress)
        face.report(compared, versions_view)
    else:
        with face.progress() as progress:
            report = diff(face.workspace, name, source, progress)
        face.report(report, diff_view)
