"""What to tell the user to do, where a fetch or an adoption fell short."""

import shlex

from datamgr.errors import AccessDeniedError, DatamgrError, TransferError
from datamgr.fetching import journal as jama
from datamgr.fetching.plan import Request
from datamgr.fetching.record import Recorder
from datamgr.words import counted

_REPIN = "If you have looked and this is the data that you want, run: datamgr {} --repin REASON"


def on_findings(request: Request, recorder: Recorder, in_place: bool) -> str | None:
    kinds = {finding.kind for finding in request.notes.findings}
    source, options = request.source, request.options
    command = f"{request.action} {request.dataset.unambiguous_name}" + " PATH" * (request.action == "adopt")
    command += "" if source.role == "official" else f" --source {source.id}"
    command += "".join(f" --include {shlex.quote(pattern)}" for pattern in options.include)
    command += " --refresh" * options.refresh
    shrunk = "missing" in kinds and recorder.replacing and not source.downloads
    theirs = any(in_place or recorder.records[path].location is not None for path in recorder.damaged)
    if theirs or shrunk or kinds & {"mismatch", "rows", "extra"}:
        return "Nothing in the folder was changed. " * in_place + _REPIN.format(command)
    missing = [f"/{finding.path}" for finding in request.notes.findings if finding.kind == "missing"]
    if missing and source.checksum_list and all("/." in path for path in missing):
        return (
            "These are dot files, which PhysioNet's folder indexes hide, so wget never saw them. The rest is "
            f"recorded. `datamgr fetch {request.dataset.unambiguous_name}` gets just these."
        )
    if "missing" in kinds and recorder.records:
        return (
            "What was found is recorded. Name that part with --include, "
            f"or get the rest with `datamgr fetch {request.dataset.unambiguous_name}`."
        )
    return "Nothing was recorded." if in_place and kinds and not recorder.records else jama.advice(request)


def on_failure(
    request: Request, recorder: Recorder, failure: DatamgrError, listed: bool, extent: str | None
) -> str:
    dataset, lines = request.dataset, []
    if not jama.has_articles(dataset, request.options):
        if recorder.downloaded:
            lines.append(
                f"What arrived is kept ({extent or counted(len(recorder.downloaded), 'file')}). "
                "Run this command again for the rest, or name a part with --include."
            )
        if isinstance(failure, AccessDeniedError) and not listed:
            lines.append("Nothing was downloaded.")
    mirrors = [source for source in dataset.recipe.sources if source.role != "official"]
    out_of_reach = isinstance(failure, TransferError | AccessDeniedError)
    if mirrors and out_of_reach and request.source.role == "official":
        lines.append("datamgr never falls back to a mirror by itself. To take one:")
        command = f"datamgr fetch {dataset.unambiguous_name} --source"
        lines += [f"  {command} {m.id}   ({m.role}, {m.address})" for m in mirrors]
    return "\n".join(lines)


def first_of(failures: list[tuple[str, DatamgrError]]) -> DatamgrError:
    """An access refusal explains the rest, so it comes first."""
    (path, error), *others = sorted(failures, key=lambda failure: (failure[1].exit_status, failure[0]))
    if path not in str(error) and isinstance(error, TransferError):
        error.amend(f"{path}: ")
    if others:
        named = ", ".join(path for path, _ in others[:5]) + (", ..." if len(others) > 5 else "")
        error.amend(after=f"{counted(len(others), 'other file')} did not arrive either: {named}")
    return error
