"""What to tell the user to do, where a fetch or an adoption fell short."""

import shlex

from datamgr.errors import AccessDeniedError, DatamgrError, TransferError
from datamgr.fetching.plan import HeldCopy, NotArrived, Plan, Request
from datamgr.fetching.prerequisites import has_articles
from datamgr.jama.summary import advice_on_articles
from datamgr.words import counted, first_few
from datamgr.workspace.findings import Finding


def on_findings(request: Request, held: HeldCopy, findings: list[Finding], in_place: bool) -> str | None:
    kinds, source, name = {f.kind for f in findings}, request.source, request.dataset.unambiguous_name
    shrunk = "missing" in kinds and held.replacing and not source.downloads
    users_file_changed = any(in_place or held.records[path].location is not None for path in held.damaged)
    if users_file_changed or shrunk or kinds & {"mismatch", "rows", "extra"}:
        repin = (
            f"If you have looked and this is the data that you want, run: {_command(request)} --repin REASON"
        )
        return f"Nothing in the folder was changed. {repin}" if in_place else repin
    missing = [f"/{finding.path}" for finding in findings if finding.kind == "missing"]
    if missing and source.checksum_list and all("/." in path for path in missing):
        return (
            "These are dot files, which PhysioNet's folder indexes hide, so wget never saw them. The rest is "
            f"recorded. `datamgr fetch {name}` gets just these."
        )
    if missing and held.records:
        return (
            "What was found is recorded. Name that part with --include, "
            f"or get the rest with `datamgr fetch {name}`."
        )
    if in_place and kinds and not held.records:
        return "Nothing was recorded."
    if request.dataset.recipe.journal:
        return advice_on_articles(name, kinds, adopting=bool(request.options.saved))
    return None


def on_failure(
    request: Request, failure: DatamgrError, downloaded: int, plan: Plan | None, extent: str | None
) -> str:
    dataset, lines = request.dataset, []
    if not has_articles(dataset, request.options):
        if downloaded:
            lines.append(
                f"What arrived is kept ({extent or counted(downloaded, 'file')}). "
                "Run this command again for the rest, or name a part with --include."
            )
        if isinstance(failure, AccessDeniedError) and plan is None:
            lines.append("Nothing was downloaded.")
    mirrors = [source for source in dataset.recipe.sources if source.role != "official"]
    out_of_reach = isinstance(failure, TransferError | AccessDeniedError)
    if mirrors and out_of_reach and request.source.role == "official":
        lines.append("datamgr never falls back to a mirror by itself. To take one:")
        command = f"datamgr fetch {dataset.unambiguous_name} --source"
        lines += [f"  {command} {m.id}   ({m.role}, {m.address})" for m in mirrors]
    return "\n".join(lines)


def first_failure(failures: list[NotArrived]) -> DatamgrError:
    """One error for them all. An access refusal explains the rest, so it comes first."""
    (path, error), *others = sorted(failures, key=lambda one: (one.error.exit_status, one.path))
    if path not in str(error) and isinstance(error, TransferError):
        error.amend(f"{path}: ")
    if others:
        named = first_few([one.path for one in others], 5)
        error.amend(after=f"{counted(len(others), 'other file')} did not arrive either: {named}")
    return error


def _command(request: Request) -> str:
    """The command that was run, to be run again."""
    words = ["datamgr", request.action, request.dataset.unambiguous_name]
    if request.action == "adopt":
        words.append("PATH")
    if request.source.role != "official":
        words += ["--source", request.source.id]
    for pattern in request.options.include:
        words += ["--include", shlex.quote(pattern)]
    if request.options.refresh:
        words.append("--refresh")
    return " ".join(words)
