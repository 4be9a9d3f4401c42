"""`fetch`: get, check and record each dataset, then build what its recipe builds."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from datamgr.catalog.origins import LocalSource
from datamgr.errors import (
    AccessDeniedError,
    CancelledError,
    DatamgrError,
    StoreError,
    TransferError,
    disk_failure,
)
from datamgr.operations.fetch import jama as journal
from datamgr.operations.fetch.adopt import local_place, record_in_place
from datamgr.operations.fetch.build import build_tables
from datamgr.operations.fetch.conclusion import conclude
from datamgr.operations.fetch.intake import Intake
from datamgr.operations.fetch.options import FetchOptions
from datamgr.operations.fetch.prerequisites import with_needed_parents
from datamgr.operations.fetch.result import FetchReport, Obtained
from datamgr.operations.fetch.retrieval import Retrieval
from datamgr.operations.fetch.survey import REPIN_ADVICE, note_extent, recount_tables, survey
from datamgr.progress import Progress
from datamgr.transfer import Client
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.dataset import Dataset
from datamgr.workspace.gate import require_usable
from datamgr.workspace.network import open_client
from datamgr.workspace.selection import Selection

_Wanted = tuple[Dataset, FetchOptions]


def fetch(
    workspace: Workspace,
    names: Sequence[str],
    options: FetchOptions | None = None,
    progress: Progress | None = None,
) -> FetchReport:
    """Refusals and mistakes are raised before any request. After that, each dataset fails alone."""
    options, progress = options or FetchOptions(), progress or Progress()
    named = {d.ref: d for d in (workspace.dataset(name, newest=not options.repair) for name in names)}
    groups = [with_needed_parents(workspace, dataset, options) for dataset in named.values()]
    everything = {dataset.ref: dataset for group in groups for dataset, _ in group}
    require_usable(workspace, list(everything.values()), "fetch")
    if any(dataset.recipe.journal for dataset in named.values()):
        journal.check_options(options)

    obtained: list[Obtained] = []
    workspace.store.db.open()  # now, since making it costs several times more once downloads are running
    with open_client(workspace, progress, options.connections) as client:
        for group in groups:
            obtained += _fetch_group(workspace, group, client, progress)
    return FetchReport(datasets=obtained)


def _fetch_group(
    workspace: Workspace, group: list[_Wanted], client: Client, progress: Progress
) -> list[Obtained]:
    """A dataset and the parents that it needs: access to all is proved before any is downloaded."""
    with ExitStack() as locks:
        for dataset, _ in sorted(group, key=lambda wanted: wanted[0].ref):
            locks.enter_context(workspace.exclusive(dataset, progress))
        jobs = [_Job(workspace, workspace.dataset(d.ref), options, client, progress) for d, options in group]
        for job in jobs:
            job.attempt(job.plan)
        blocker = next((job for job in jobs if job.failure), None)
        reports = []
        for job in jobs:
            if blocker is None:
                job.attempt(job.run)
            elif not job.failure:
                job.intake.warnings.append(f"was not fetched, because of {blocker.intake.dataset.name}.")
            reports.append(job.conclude())
        return reports


class _Job:
    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        options: FetchOptions,
        client: Client,
        progress: Progress,
    ) -> None:
        source = dataset.source(options.source)
        self.intake = Intake(workspace, dataset, source, options, progress)
        self.retrieval = Retrieval(self.intake, Selection(options.include), client)
        self.failure: DatamgrError | None = None
        self.complete = self.intake.holding.complete
        self.read_everything = False
        self.report: Obtained | None = None

    def attempt(self, step: Callable[[], None]) -> None:
        try:
            step()
        except (CancelledError, KeyboardInterrupt):
            self.failure = CancelledError()
            self.conclude()
            raise
        except StoreError:
            raise
        except (DatamgrError, OSError) as error:
            self.failure = error if isinstance(error, DatamgrError) else disk_failure(error)

    def plan(self) -> None:
        if not isinstance(self.intake.source, LocalSource):
            self.read_everything = survey(self.intake, self.retrieval.selection)
            journal.take_saved_link_list(self.intake)
            self.retrieval.plan()

    def run(self) -> None:
        intake, retrieval = self.intake, self.retrieval
        if isinstance(intake.source, LocalSource):
            folder = local_place(intake.workspace, intake.dataset, intake.source)
            self.report = record_in_place(
                intake.workspace, intake.dataset, folder, intake.options, intake.progress
            )
            if on_list := journal.after_local_link_list(intake, self.report):
                self.intake, self.report, self.complete, self.read_everything = on_list, None, True, True
                journal.gather(on_list)
            return
        try:
            retrieval.download()
        finally:
            if retrieval.offered is not None:
                self.complete = note_extent(intake, retrieval.selection, retrieval.offered, retrieval.chosen)
                self.complete &= not retrieval.left_a_mixture
        if retrieval.failures:
            raise _first_of(retrieval.failures)
        if intake.begun or not intake.replacing:
            recount_tables(intake)
        if self.complete and not intake.findings:
            (journal.gather if intake.dataset.recipe.journal else build_tables)(intake)

    def conclude(self) -> Obtained:
        intake = self.intake
        if self.failure and not isinstance(self.failure, CancelledError):
            self.failure.amend(f"{intake.dataset.name}: ", self._ways_round())
        mendable = any(finding.kind in ("mismatch", "rows") for finding in intake.findings)
        in_place = any(intake.records[path].location is not None for path in intake.damaged)
        return self.report or conclude(
            intake,
            intake.options.action,
            complete=self.complete,
            read_everything=self.read_everything,
            failure=self.failure,
            advice=REPIN_ADVICE.format(command=self._command())
            if mendable or in_place
            else journal.advice(intake),
        )

    def _command(self) -> str:
        source = self.intake.source
        flags = "" if source.role == "official" else f" --source {source.id}"
        flags += "".join(f" --include {shlex.quote(pattern)}" for pattern in self.intake.options.include)
        flags += " PATH" if self.intake.options.saved else " --refresh" if self.intake.options.refresh else ""
        return f"{self.intake.options.action} {self.intake.dataset.spelled}{flags}"

    def _ways_round(self) -> str:
        intake, lines = self.intake, []
        if intake.downloaded and not intake.dataset.recipe.journal:
            lines.append(
                f"What arrived is kept ({intake.holding.extent or counted(len(intake.downloaded), 'file')}). "
                "Run this command again for the rest, or name a part with --include."
            )
        if (
            isinstance(self.failure, AccessDeniedError)
            and self.retrieval.offered is None
            and not intake.dataset.recipe.journal
        ):
            lines.append("Nothing was downloaded.")
        mirrors = [source for source in intake.dataset.recipe.sources if source.role != "official"]
        if (
            mirrors
            and intake.source.role == "official"
            and isinstance(self.failure, TransferError | AccessDeniedError)
        ):
            lines.append("datamgr never falls back to a mirror by itself. To take one:")
            lines += [
                f"  datamgr fetch {intake.dataset.spelled} --source {m.id}   ({m.role}, {m.address})"
                for m in mirrors
            ]
        return "\n".join(lines)


def _first_of(failures: list[tuple[str, DatamgrError]]) -> DatamgrError:
    """An access refusal explains the rest, so it comes first."""
    failures.sort(key=lambda failure: (failure[1].exit_status, failure[0]))
    (path, error), others = failures[0], failures[1:]
    if path not in str(error) and isinstance(error, TransferError):
        error.amend(f"{path}: ")
    named = ", ".join(path for path, _ in others[:5]) + (", ..." if len(others) > 5 else "")
    return (
        error.amend(after=f"{counted(len(others), 'other file')} did not arrive either: {named}")
        if others
        else error
    )
