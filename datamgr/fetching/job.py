"""One dataset, taken through the steps in their order."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamgr.errors import CancelledError, DatamgrError, StoreError, disk_failure
from datamgr.fetching import advice, extent
from datamgr.fetching import journal as jama
from datamgr.fetching.build import build_tables, count_tables
from datamgr.fetching.close import close
from datamgr.fetching.download import Downloads
from datamgr.fetching.in_place import InPlace, ask_for_tier, judge_again
from datamgr.fetching.locating import Located, locate
from datamgr.fetching.plan import Plan, Request
from datamgr.fetching.record import Recorder
from datamgr.fetching.result import Obtained
from datamgr.store.holdings import Examined
from datamgr.terms import evidence
from datamgr.terms.licence_files import may_hold_licence
from datamgr.transfer import Client


class Job:
    _route: Downloads | InPlace

    def __init__(self, request: Request) -> None:
        self.request = request
        self._located: Located | None = None
        self.failure: DatamgrError | None = None
        self._recorder: Recorder | None = None
        self._plan: Plan | None = None  # once it is being carried out

    def plan_downloads(self, client: Client) -> None:
        recorder = self._take_stock(None)
        jama.take_saved_link_list(self.request)
        self._route = Downloads(self.request, recorder, client)

    def plan_in_place(self, path: Path) -> None:
        located = self._located = locate(self.request, path)
        self._route = InPlace(self.request, self._take_stock(located.root), located)

    def run(self) -> None:
        request, recorder, notes = self.request, self._recorder, self.request.notes
        assert recorder is not None
        self._plan = self._route.plan
        self._route.obtain()
        recorder.flush()
        if recorder.on_record:
            self._note_terms_in_files(recorder)
        if notes.failures:
            raise advice.first_of(notes.failures)
        held = extent.of_files(request, recorder, self._plan)
        is_part = bool(held.include or recorder.expectations.gone or not held.complete)
        unmatched = count_tables(request, recorder, is_part) if recorder.on_record else []
        if held.complete and not notes.findings:
            jama.gather_and_build(request, recorder)
        notes.findings += unmatched

    def build_from_held(self) -> None:
        """Instead of planning and running: the source is not asked."""
        recorder = self._take_stock(None)
        count_tables(self.request, recorder, is_part=True)
        build_tables(self.request, recorder)

    def result(self) -> Obtained:
        request, failure, plan = self.request, self.failure, self._plan
        recorder = self._recorder or Recorder(request)
        if self._located and not recorder.begun and (failure or request.notes.findings):
            plan = None  # a folder that was turned away says nothing of the copy that is held
        if failure and not isinstance(failure, CancelledError):
            held = extent.of_files(request, recorder, plan).extent
            ways_round = advice.on_failure(request, recorder, failure, plan is not None, held)
            failure.amend(f"{request.dataset.name}: ", ways_round)
        return close(
            request, recorder, plan, failure, advice.on_findings(request, recorder, bool(self._located))
        )

    @contextmanager
    def failing_alone(self) -> Iterator[None]:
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

    def _note_terms_in_files(self, recorder: Recorder) -> None:
        workspace, dataset, located = self.request.workspace, recorder.dataset, self._located
        places = [dataset.locate(file) for path, file in recorder.records.items() if may_hold_licence(path)]
        if located:  # whether or not they are part of the dataset
            places += [str(located.root / path) for path in located.present if may_hold_licence(path)]
        folder = recorder.holding.folder
        recorder.note_terms(evidence.in_files(workspace.catalog, dataset, places, folder, recorder.begun))
        if recorder.begun and (stray := evidence.stray_licence(workspace.catalog, recorder.dataset, folder)):
            self.request.notes.warn(stray)
        workspace.store.examined.put(dataset.ref, Examined())
        if located and recorder.begun and self.request.source.checksum_list:
            ask_for_tier(self.request, recorder)

    def _take_stock(self, root: Path | None) -> Recorder:
        self._recorder = Recorder(self.request, root)
        self._recorder.take_stock()
        judge_again(self.request, self._recorder)
        return self._recorder
