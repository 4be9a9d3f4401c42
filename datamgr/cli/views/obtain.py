"""How the end of an `add`, a `fetch` or an `adopt` looks."""

from typing import TYPE_CHECKING

from datamgr.cli.face import Face
from datamgr.display.terminal import coloured, number, say, show, table, text
from datamgr.words import counted, describe_rows, size

if TYPE_CHECKING:
    from datamgr.operations.add import Added
    from datamgr.operations.fetch.result import FetchReport, Obtained

_MOST_LINES = 30


def render_added(added: "Added") -> None:
    say(f"Wrote {added.recipe}")
    if added.manifest:
        say(f"It is held to the pins in {added.manifest}")
    if len(added.terms) > 1:
        say(f"Besides {added.terms[0]}, it is bound by {', '.join(added.terms[1:])}.")
    say(f"Next: datamgr fetch {added.name}")


def report_obtained(face: Face, report: "FetchReport") -> None:
    """What went wrong goes to standard error, with or without `--json`."""
    face.report(report, _render)
    for dataset in report.datasets:
        for warning in dataset.warnings:
            face.note(f"Warning: {dataset.name}: {warning}")
        for finding in dataset.findings[:_MOST_LINES]:
            face.note(finding.sentence)
        if len(dataset.findings) > _MOST_LINES:
            face.note(
                f"{dataset.name}: and {len(dataset.findings) - _MOST_LINES:,} more, which --json lists."
            )
        if dataset.findings and dataset.advice:
            face.note(dataset.advice)
        if dataset.failure:
            face.tell(dataset.failure)


def _render(report: "FetchReport") -> None:
    for dataset in report.datasets:
        if dataset.exit_status or not dataset.held:
            state = "not as it should be" if dataset.findings else "incomplete"
            if dataset.extent:
                state = f"incomplete, {dataset.extent}"
            if dataset.held and not dataset.findings:
                state = "still held, but this command failed"
            if not dataset.folder:
                state = "not replaced; the copy that was held stays" if dataset.kept_earlier else "not held"
            say(text(dataset.name, "bold"), ": ", coloured("failed", state))
            continue
        say(text(dataset.name, "bold"), ": ", coloured("ok", "held"), f", {_account(dataset)}")
        say(text(f"  {dataset.folder}", "dim"))
        shown = dataset.tables[:_MOST_LINES]
        if shown:
            show(
                table(["Table", "Rows"], [[t.name, number(t.rows)] for t in shown], right=["Rows"]), indent=2
            )
        for one in shown:
            for kind, rows in one.oddities.items():
                say(text(f"  {one.name}: {kind}: {describe_rows(rows)}", "yellow"))


def _account(dataset: "Obtained") -> str:
    parts = [f"{dataset.extent or counted(dataset.files, 'file')} ({size(dataset.bytes)})"]
    if dataset.downloaded:
        parts.append(f"downloaded {dataset.downloaded:,}")
    else:
        parts.append("recorded in place" if dataset.in_place else "nothing to download")
    for verb, paths in (("restored", dataset.restored), ("repinned", dataset.repinned)):
        if paths:
            parts.append(f"{verb} {', '.join(paths) if len(paths) <= 3 else counted(len(paths), 'file')}")
    if dataset.source_role != "official":
        parts.append(f"from the {dataset.source_role.replace('-', ' ')} {dataset.source}")
    return "; ".join(parts)
