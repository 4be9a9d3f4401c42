"""What the guard looks for. A run can last for days, so this follows the home and the date."""

import threading
from contextlib import suppress
from itertools import count

from datamgr.cached import cached_property
from datamgr.catalog.verdicts import Decision
from datamgr.errors import DatamgrError
from datamgr.guarding.contents import Message
from datamgr.guarding.inspection import Seen, inspect
from datamgr.leaks.index.file import Index
from datamgr.leaks.match.probe import Search, Target
from datamgr.progress import Progress
from datamgr.scanning.index_plan import IndexPlan, excusing
from datamgr.scanning.indexing import ready_indexes
from datamgr.terms import gate
from datamgr.workspace import Workspace

_MANY_LOOKS = 8  # more will follow, and between them they will touch most of an index


class Watchlist:
    """As things stood at one moment."""

    def __init__(self, workspace: Workspace, strict: bool, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self.held = {dataset.ref: dataset for dataset in workspace.held()}
        levels = {ref: gate.protection(workspace, dataset) for ref, dataset in self.held.items()}
        self.public = [ref for ref, level in levels.items() if level == "public" and not strict]
        self.guarded = [ref for ref, level in levels.items() if level and ref not in self.public]
        self.notes: list[str] = []
        self._decisions: dict[tuple[str, str], Decision] = {}
        self._looks = count()
        self._indexing = threading.Lock()

    def decision(self, ref: str, host: str) -> Decision:
        if (ref, host) not in self._decisions:
            self._decisions[ref, host] = gate.decision(
                self._workspace, self.held[ref], gate.ONLINE, host=host
            )
        return self._decisions[ref, host]

    def search(self) -> Search:
        """Raises unless all that is guarded has an index."""
        with self._indexing:
            return self._search

    def look_at(self, message: Message) -> Seen:
        search = self.search()
        if next(self._looks) == _MANY_LOOKS:
            for target in search.targets:
                target.index.read_ahead()
        seen = inspect(search, message) if search.targets or self.guarded else Seen({}, [])
        # A model's predictions quote the benchmark that they answer. That does not guard its questions.
        excuses = [
            t.index for t in search.targets if t.dataset in seen.found and self._is_as_published(t.dataset)
        ]
        if excuses and seen.found.keys() & self.guarded:
            again = inspect(Search(search.key, search.targets, search.open_indexes + excuses), message)
            return Seen({r: seen.found[r] for r in seen.found if r in self.public} | again.found, seen.unread)
        return seen

    def _is_as_published(self, ref: str) -> bool:
        if ref not in self.public or not self.held[ref].shipped:
            return False
        return all(file.role == "built" or file.evidence == "measured" for file in self._plan(ref).files)

    def _plan(self, ref: str) -> IndexPlan:
        return IndexPlan(self._workspace, self.held[ref])

    @cached_property
    def _search(self) -> Search:
        plans = [self._plan(ref) for ref in self.guarded if not self._is_only_a_twin(ref)]
        open_plans = excusing(self._workspace, list(self.held.values())) if plans else []
        indexes, open_indexes, self.notes = self._indexes(plans, open_plans)
        targets = [Target(plan.dataset.ref, index) for plan, index in zip(plans, indexes, strict=True)]
        for ref in self.public:
            with suppress(DatamgrError, OSError):  # it would pass in any case
                targets += [Target(ref, index) for index in self._indexes([self._plan(ref)], [])[0]]
        return Search(self._workspace.store.key_for("index") if targets else b"", targets, open_indexes)

    def _indexes(
        self, plans: list[IndexPlan], open_plans: list[IndexPlan]
    ) -> tuple[list[Index], list[Index], list[str]]:
        return ready_indexes(plans, open_plans, False, None, self._progress, "Nothing was sent.")

    def _is_only_a_twin(self, ref: str) -> bool:
        """Its twin's own index has the bytes that they share, and the rest of it is no leak."""
        twins = {link.dataset for link in self.held[ref].twins} & self.held.keys()
        return all(ground.dataset in twins for ground in self.decision(ref, "").refusals)


class Watch:
    def __init__(self, workspace: Workspace, strict: bool, progress: Progress) -> None:
        self._workspace, self._strict = workspace, strict
        self._lock = threading.Lock()
        self._stamp, self._list = self._now(), Watchlist(workspace, strict, progress)

    def current(self) -> Watchlist:
        with self._lock:
            if (stamp := self._now()) != self._stamp:
                self._workspace.reread_catalog()
                self._stamp, self._list = stamp, Watchlist(self._workspace, self._strict, Progress())
            return self._list

    def _now(self) -> object:
        return self._workspace.today, self._workspace.store.db.changes_elsewhere()
