"""One dataset's fetch or adoption: plan, download, verify, move, record, and then count and build.

The steps lie in the other modules. They take values and give values back, and this one puts them in order.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from datamgr.dataset import Dataset
from datamgr.errors import CancelledError, DatamgrError, StoreError, TransferError, disk_failure
from datamgr.fetching import download, in_place
from datamgr.fetching.build import build_tables, count_tables, plan_tables
from datamgr.fetching.finish import advice_on_failure, extent_of_files, finish, first_failure
from datamgr.fetching.in_place import Located, locate
from datamgr.fetching.options import FetchOptions, has_articles
from datamgr.fetching.plan import Candidate, NotArrived, Note, Notes, Plan, Request, Verified
from datamgr.fetching.record import Recorder
from datamgr.fetching.result import FetchReport, Obtained
from datamgr.fetching.verify import MOST_COMPARED, NOT_DATA, Rejected, changed_rows, verify
from datamgr.network import connect
from datamgr.progress import Progress
from datamgr.sources.interface import Source
from datamgr.store.holdings import Examined
from datamgr.tables.plan import TablePlan
from datamgr.tables.staleness import new_builds
from datamgr.terms import evidence
from datamgr.terms.gate import require_accepted_as_found, require_retrieval_accepted
from datamgr.terms.licences import may_hold_licence
from datamgr.transfer import Client
from datamgr.workspace import Workspace
from datamgr.workspace.storage import require_not_synced


def fetch_group(
    workspace: Workspace, group: list[tuple[Dataset, FetchOptions]], client: Client, progress: Progress
) -> list[Obtained]:
    """A dataset and the parents that it needs: access to all is proved before any is downloaded."""
    with ExitStack() as locks:
        for dataset, _ in sorted(group, key=lambda wanted: wanted[0].ref):
            locks.enter_context(workspace.exclusive(dataset, progress))
        pipelines = []
        for dataset, options in group:
            action = "adopt" if options.saved else "fetch"
            request = Request(workspace, workspace.dataset(dataset.ref), options, progress, action)
            pipelines.append(Pipeline(request))
        for pipeline in pipelines:
            request = pipeline.request
            with pipeline.catching_failure():
                if request.source.downloads:
                    pipeline.plan_downloads(client)
                else:
                    pipeline.plan_in_place(in_place.local_place(workspace, request.dataset, request.source))
        blocker = next((one.request.dataset.name for one in pipelines if one.failure), None)
        results = []
        for pipeline in pipelines:
            if blocker is None:
                with pipeline.catching_failure():
                    pipeline.run()
            elif not pipeline.failure:
                pipeline.notes.add(f"was not fetched, because of {blocker}.")
            results.append(pipeline.result())
        return results


def build_new_tables(workspace: Workspace, dataset: Dataset) -> None:
    """Build the tables that a shipped recipe has gained, from what is held and with no request."""
    with workspace.exclusive(dataset, Progress()):
        dataset = workspace.dataset(dataset.ref)
        if dataset.holding and dataset.holding.complete and new_builds(workspace, dataset):
            options = FetchOptions(source=dataset.holding.source)
            pipeline = Pipeline(Request(workspace, dataset, options, Progress()))
            with pipeline.catching_failure():
                pipeline.build_from_held()
            FetchReport(datasets=[pipeline.result()]).raise_if_failed()


class Pipeline:
    """Call `plan_downloads` or `plan_in_place`, then `run`, then `result`."""

    def __init__(self, request: Request) -> None:
        self.request, self.notes = request, Notes()
        self.failure: DatamgrError | None = None
        self._recorder: Recorder | None = None
        self._plan: Plan | None = None  # None where all is held, so that the source was not asked
        self._origin: Located | tuple[Source, Client] | None = None  # where the plan's files come from
        self._tables: TablePlan | None = None  # the latest, which has counted the files verified under it
        self._started = False

    def plan_downloads(self, client: Client) -> None:
        """Makes small requests at most, and proves access."""
        request, recorder = self.request, self._check_held()
        if request.dataset.recipe.journal:  # its articles come whether or not its link list is held
            require_not_synced(request.workspace.home, request.workspace.config, recorder.dataset)
        if request.options.saved:
            from datamgr.jama.gathering import copy_saved_link_list

            copy_saved_link_list(request.workspace, request.dataset, request.source.id, request.options.saved)
        if download.is_all_held(request, recorder.held):
            return
        if request.source.lists_files:  # or else its listing costs no request
            self._require_accepted(recorder.dataset)
        source = connect(request.workspace, download.source_to_ask(request, recorder.holding), client)
        with request.progress.waiting(f"Asking for {request.dataset.name}"):
            if declared := source.declared():
                recorder.record_declared(declared)
                self._require_accepted(recorder.dataset)
            listing = source.listing()
        chosen = request.selection.of(listing.files)
        self.notes.extend(listing.notes)
        recorder.record_listing(listing)
        plan, notes = download.plan_downloads(request, recorder.held, listing.files, chosen)
        self.notes.extend(notes)
        if plan.needed:
            self._require_accepted(recorder.dataset)
            require_not_synced(request.workspace.home, request.workspace.config, recorder.dataset)
            download.require_addresses(plan)
        self._plan, self._origin = plan, (source, client)

    def plan_in_place(self, path: Path) -> None:
        located = self._origin = locate(self.request, path)
        self.notes.extend(located.warnings)
        self._check_held(located.root)
        self._plan = Plan(located.offered, self.request.selection.of(located.offered))

    def run(self) -> None:
        request, recorder, notes, plan = self.request, self._recorder, self.notes, self._plan
        assert recorder is not None
        self._started = True
        if plan and isinstance(self._origin, Located):
            self._record_in_place(recorder, plan, self._origin)
        elif plan and plan.needed and isinstance(self._origin, tuple):
            self._download(recorder, plan, *self._origin)
        recorder.flush()
        if recorder.on_record:
            self._record_terms_in_files(recorder)
        if notes.not_arrived:
            raise first_failure(notes.not_arrived)
        extent = extent_of_files(request, recorder.held, recorder.written, plan)
        is_part = bool(extent.include or recorder.expectations.gone or not extent.complete)
        if recorder.on_record:
            notes.extend(count_tables(request, recorder.held, self._tables, is_part))
            has_mismatch = any(finding.kind == "mismatch" for finding in notes.findings)
            if not (has_mismatch and request.has_edited_source(recorder.holding)):
                recorder.record_recipe()
        # A name in the recipe that matches nothing keeps no other table from being built.
        if extent.complete and all(finding.kind == "unmatched" for finding in notes.findings):
            if request.dataset.recipe.journal is None:
                notes.extend(build_tables(request, recorder))
            elif has_articles(request.dataset, request.options):
                self._gather_articles(recorder)

    def build_from_held(self) -> None:
        """Instead of planning and running: the source is not asked."""
        recorder = self._check_held()
        self.notes.extend(count_tables(self.request, recorder.held, self._tables, is_part=True))
        recorder.record_recipe()
        self.notes.extend(build_tables(self.request, recorder))

    def result(self) -> Obtained:
        """Also brings the holding up to date, and logs how it ended."""
        request, failure, findings = self.request, self.failure, self.notes.findings
        recorder = self._recorder or Recorder(request)
        held, written, is_in_place = recorder.held, recorder.written, isinstance(self._origin, Located)
        # A folder that was rejected says nothing of the copy that is held.
        rejected = is_in_place and not written.begun and (failure or findings)
        plan = self._plan if self._started and not rejected else None
        extent = extent_of_files(request, held, written, plan)
        if failure and not isinstance(failure, CancelledError):
            next_steps = advice_on_failure(request, failure, len(written.downloaded), plan, extent.extent)
            failure.amend(f"{request.dataset.name}: ", next_steps)
        return finish(request, recorder, extent, self.notes, failure, is_in_place)

    @contextmanager
    def catching_failure(self) -> Iterator[None]:
        """One dataset's failure does not stop the others. Ctrl-C and a fault of the store do."""
        try:
            yield
        except (CancelledError, KeyboardInterrupt):
            self.failure = CancelledError()
            self.result()
            raise
        except StoreError:
            raise
        except (DatamgrError, OSError) as error:
            self.failure = error if isinstance(error, DatamgrError) else disk_failure(error)

    def _check_held(self, root: Path | None = None) -> Recorder:
        """Hash what is held, and verify again those of the user's own files that are in doubt."""
        recorder = self._recorder = Recorder(self.request, root)
        recorder.hash_held_files()
        if doubtful := in_place.files_in_doubt(self.request, recorder.held):
            data_paths = [file.path for file in recorder.records.values() if file.role == "data"]
            candidates, missing = in_place.hash_again(recorder.dataset, doubtful)
            if reason := self.request.options.repin:
                for path in missing:
                    recorder.mark_gone(path, reason)
            for verified in self._verify(recorder, candidates, data_paths):
                recorder.keep(verified)
        return recorder

    def _require_accepted(self, as_found: Dataset) -> None:
        workspace, dataset = self.request.workspace, self.request.dataset
        # Saved articles are matched by the link list, which does not come from the journal.
        if not self.request.options.saved:
            require_retrieval_accepted(workspace, dataset)
        if len(as_found.lineage) > len(dataset.lineage):
            require_accepted_as_found(workspace, as_found)

    def _verify(
        self, recorder: Recorder, arrivals: Iterable[Candidate | Note], data_paths: list[str]
    ) -> Iterator[Verified]:
        """Every file from outside passes through here. A download that fails goes to quarantine."""
        request, held, tables = self.request, recorder.held, None
        if data_paths:
            tables = self._tables = plan_tables(request, held, data_paths)
        for candidate in arrivals:
            if not isinstance(candidate, Candidate):
                self.notes.add(candidate)
                continue
            outcome = verify(request, held.expectations, tables, candidate)
            if isinstance(outcome, Verified) or outcome.kind == "mismatch":
                room = MOST_COMPARED - len(self.notes.changes)
                notes = changed_rows(request, held, candidate, room)
                self.notes.extend(note for note in notes if note not in self.notes.warnings)
            if isinstance(outcome, Verified):
                yield outcome
            else:
                self.notes.add(self._reject(recorder, candidate, outcome))

    def _reject(self, recorder: Recorder, candidate: Candidate, rejected: Rejected) -> Note:
        path, (kind, message) = candidate.listed.path, rejected
        if not candidate.stays:
            if kind != NOT_DATA:
                recorder.record_licence(candidate)
            message += f" What arrived is kept at {recorder.quarantine(candidate)}."
            if kind == NOT_DATA:
                return NotArrived(path, TransferError(f"{path}: {message}"))
        elif candidate.listed.role != "data" and path not in recorder.records:
            return f"{path} is not the source's own, and was left out."
        return self.request.finding(kind, message, path)

    def _download(self, recorder: Recorder, plan: Plan, source: Source, client: Client) -> None:
        arrivals = download.download(self.request, recorder.held, plan, source, client)
        passed: Iterable[Verified] = self._verify(recorder, arrivals, plan.data_paths)
        if recorder.replacing:  # the copy that is held gives way only to one that is whole
            passed = list(passed)
            if self.notes.not_arrived or self.notes.findings:
                for verified in passed:
                    recorder.quarantine(verified.candidate)
                return
        for verified in passed:
            recorder.keep(verified)

    def _record_in_place(self, recorder: Recorder, plan: Plan, located: Located) -> None:
        """All of the folder's new files are recorded, or none."""
        request, notes, reason, held = self.request, self.notes, self.request.options.repin, recorder.held
        is_first = not held.records
        folder = in_place.compare_folder(request, held, plan, located)
        notes.extend(folder.findings)
        hashed = in_place.hash_files(request, held, located, folder.new)
        passed = list(self._verify(recorder, hashed, plan.data_paths))
        if folder.added and passed:
            notes.add({"added": folder.added, "reason": reason})
        if is_first and not notes.findings:
            notes.extend(in_place.check_listing(request, passed))
        # The copy that is held gives way only to one that is whole.
        earlier = request.dataset.holding
        would_lose = folder.missing and held.replacing and earlier and earlier.complete
        if not notes.findings and not would_lose and (passed or not is_first):
            for verified in passed:
                recorder.keep(verified)
            for path in folder.left_behind:
                recorder.mark_gone(path, reason or "")
            if is_first:
                notes.extend(in_place.record_bystanders(request, recorder.held, located))
        for path in folder.missing:
            notes.add(request.finding("missing", f"was not found in {located.given}.", path))

    def _record_terms_in_files(self, recorder: Recorder) -> None:
        request, dataset, folder = self.request, recorder.dataset, recorder.holding.folder
        workspace, begun = request.workspace, recorder.written.begun
        located = self._origin if isinstance(self._origin, Located) else None
        is_wanted = cache(may_hold_licence)  # most paths come twice
        places = [dataset.locate(file) for path, file in recorder.records.items() if is_wanted(path)]
        if located:  # whether or not they are part of the dataset
            places += [str(located.root / path) for path in located.present if is_wanted(path)]
        recorder.record_terms(evidence.in_files(workspace.catalog, dataset, places, folder, begun))
        workspace.store.examined.put(dataset.ref, Examined())
        # A protected project can carry an open licence, so its page is asked where the folder sets no limit.
        is_project = located and begun and request.source.checksum_list
        if is_project and not (dataset.shipped or recorder.dataset.restricted):
            if declared := in_place.ask_for_declared(request):
                recorder.record_declared(declared)
            else:
                self.notes.add(
                    "its source could not be asked whether the project is open to all, so only the folder's "
                    "own licence was read. With a network, run: "
                    f"datamgr fetch {dataset.unambiguous_name} --refresh"
                )

    def _gather_articles(self, recorder: Recorder) -> None:
        """However it ends, the tables hold every case that was obtained."""
        from datamgr.jama.gathering import Gathering  # its parser and clients are slow to import

        request, options = self.request, self.request.options
        if any(recorder.records[path].role == "data" for path in recorder.damaged):
            return  # the link list cannot be trusted
        gathering = Gathering(request.workspace, request.dataset, recorder, request.progress, options.repin)
        gathering.mark_withdrawn(options.locked.withdrawn if options.locked else {})
        try:
            if options.saved:
                gathering.adopt(options.saved)
            else:
                gathering.fetch(options, options.refresh)
        finally:
            self.notes.extend(gathering.report())
            if gathering.write_tables() and not request.progress.cancelled.is_set():
                self.notes.extend(build_tables(request, recorder))
            self.notes.extend(gathering.shortfall())
