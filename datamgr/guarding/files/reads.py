"""What a run has read. Each dataset is put to the gate, and recorded with how it is known."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from datamgr.catalog.attestations import ANY_HOST
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.terms import Use
from datamgr.catalog.verdicts import Decision, Part, evaluation_parts
from datamgr.copies.kinds import SOURCE_CODE
from datamgr.copies.places import LOADED
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, RefusedError
from datamgr.guarding.child.datamgr_link import file_clock, kind_of, stamp_of
from datamgr.guarding.files.tables_read import MOST_TABLES, TablesRead, for_the_log
from datamgr.guarding.watchlist import LiveWatchlist, spellings
from datamgr.store import events, folders
from datamgr.store.copies import Source
from datamgr.store.events import How
from datamgr.store.files import FileRecord, Files, digest_of, path_digest
from datamgr.store.holdings import TableRecord
from datamgr.terms import gate

_NO_DATA = ("licence", "checksums")  # roles of files
_TICK_SECONDS = 0.01  # of the clock by which files are timed


class Limits(NamedTuple):
    use: Use | None = None
    no_data: bool = False
    output: Path | None = None
    reads_are_stated: bool = False


class Held(NamedTuple):
    datasets: list[Dataset]  # whose data a file is, by where it lies
    as_recorded: bool  # if not, it may hold anything else as well


class Reads:
    """A read lasts to the end of the run, whatever is removed meanwhile."""

    def __init__(self, live: LiveWatchlist, run: str, limits: Limits) -> None:
        self.workspace, self.live, self.run, self.limits = live.workspace, live, run, limits
        self._output = limits.output and os.path.realpath(limits.output)
        self.datasets: dict[str, Dataset] = {}
        self.sources: dict[Source, int] = {}  # when each was first read. Only a test table is named
        self.copies: dict[str, None] = {}  # the paths of those through which it read restricted data
        self.base_models: dict[str, None] = {}  # of the Hub, as OWNER/NAME@COMMIT
        self.unaccounted: dict[str, None] = {}  # the data files that it read, and of which nothing is known
        self.watched = self.has_restricted = False
        self._last_opened: dict[Source | None, int] = {}  # None stands for any unaccounted file
        self._tested: dict[Source, bool] = {}
        self.refused: dict[str, None] = {}  # datasets that it tried to open
        self.on_read: Callable[[], None] = lambda: None  # before the program has the data
        self._noted: dict[str, dict[str | None, set[How]]] = defaultdict(dict)  # by dataset and file's hash
        self._listing = cache(partial(_listing, live.workspace.store.files))
        self._answers: dict[tuple[str, str, Part | None], str | None] = {}
        self._files: dict[tuple[str, object], dict[str, FileRecord]] = {}
        self._stamps: dict[int, dict[str, list[int]]] = {}  # for each of those, by kind
        self._tables: dict[tuple[str, object], TablesRead] = {}
        self._lock = threading.RLock()

    def admit(self, dataset: Dataset) -> None:
        """For `--reads`, before anything is run."""
        self.require_permitted(dataset, None)
        if not dataset.holding:
            raise CheckFailedError(
                f"{dataset.name} is not held. Run `datamgr fetch {dataset.unambiguous_name}`."
            )
        self.workspace.require_within_reach(dataset)

    def handed_over(self, ref: str, table: str | None) -> None:
        dataset, store = self.live.current().held[ref], self.workspace.store
        record = store.tables.get(ref, table) if table else None
        part = Part(record.name, record.file, record.build is not None) if record else None
        self.require_permitted(dataset, part)
        if record:
            self._tables_of(dataset).handed_over.add(record.name)
        sha256, tables = (record.file_sha256, [record]) if record else (None, [])
        self.note(dataset, "api", sha256, self._if_tested(dataset, part), tables=tables)

    def opened(self, names: Sequence[str], at: int | None = None) -> Held:
        """One file, by all its names. An open that has gone ahead comes with its time. Any other is gated."""
        watchlist, found, as_recorded = self.live.current(), [], False
        for name in dict.fromkeys(names):
            for dataset, folder in watchlist.holders(name):
                path = Path(name).relative_to(folder).as_posix()
                file = self._files_of(dataset).get(name)
                as_recorded |= _is_unchanged(file, name) if file else _is_working_file(dataset, folder, name)
                if self._is_data(dataset, file, folder, path, name):
                    found.append((dataset, file))
        for dataset, file in found if at is None else ():
            self.require_permitted(dataset, self._part(dataset, file))
        for dataset, file in found:
            sha256, tables = (file.sha256, self._tables_of(dataset).in_file(file)) if file else (None, [])
            self.note(dataset, "open", sha256, self._test_table(dataset, file), at, tables=tables)
        return Held([dataset for dataset, _ in found], as_recorded)

    def from_copy(self, path: str, sources: Sequence[Source], at: int | None, enforce: bool) -> bool:
        """False if any of its datasets is no longer known."""
        watchlist = self.live.current()
        known = [(watchlist.held[ref], part) for ref, part in sources if ref in watchlist.held]
        for dataset, part in known if enforce else ():
            try:
                self.require_permitted(dataset, part)
            except RefusedError as error:
                raise error.amend(after=f"{path} is a copy of it.") from None
        for dataset, part in known:
            self.note(dataset, "copy", None, part, at, is_cached=bool(LOADED.fullmatch(path)))
            if dataset.ref in watchlist.guarded:
                self.copies[path] = None
        return len(known) == len(sources)

    def owners(self, places: Iterable[tuple[str, str]]) -> list[Source]:
        """Whose data some bytes are, given each dataset and path at which they are held."""
        watchlist, sources = self.live.current(), []
        for ref, path in places:
            dataset, file = watchlist.held.get(ref), self.workspace.store.files.get(ref, path)
            if dataset and file and file.role not in _NO_DATA and not _is_stock(dataset, path):
                sources.append((ref, self._test_table(dataset, file)))
        return [source for source in sources if source[0] not in watchlist.restricted] or sources

    def took_in(self, path: str, at: int | None, is_own: bool) -> None:
        """A data file that is no dataset's and no copy. One that the run wrote may hold all that it read."""
        if not is_own:
            self.unaccounted[path] = None
        if not LOADED.fullmatch(path):
            opened = [*(self.sources if is_own else ()), *([None] if self.unaccounted else ())]
            self._last_opened.update(dict.fromkeys(opened, file_clock() if at is None else at))

    def since(self, moment: int) -> tuple[list[Source], bool]:
        """What it has opened since, outside Hugging Face's cache, and whether any was unaccounted for."""
        opened = [source for source, at in self._last_opened.copy().items() if at >= moment]
        return [source for source in opened if source], None in opened

    @property
    def is_accounted(self) -> bool:
        return self.limits.reads_are_stated or (self.watched and not self.unaccounted)

    def ancestors_of(self, refs: Iterable[str]) -> list[str]:
        known = self.live.current().held
        return sorted({ancestor for ref in refs if ref in known for ancestor in known[ref].ancestors})

    def not_for_training(self, until: int) -> dict[str, Decision]:
        """What had been read by then, and may not be trained on."""
        decisions = (
            (ref, gate.decision(self.workspace, self.datasets[ref], "train", part, host=ANY_HOST))
            for (ref, part), at in self.sources.items()
            if at <= until
        )
        return {ref: decision for ref, decision in decisions if decision.refused}

    def records_of(self, path: str) -> list[FileRecord]:
        files = (self._files_of(one).get(path) for one, _ in self.live.current().holders(path))
        return [file for file in files if file]

    def is_recorded(self, path: str) -> bool:
        """Whether it is a held file, and unchanged."""
        return any(_is_unchanged(file, path) for file in self.records_of(path))

    def hashes_read(self, ref: str) -> set[str]:
        """Of a dataset's files. None at all, if it may have read others too."""
        noted = self._noted[ref]
        if noted.get(None, set()) - {"api"} or len(noted) > events.MOST_LOGGED:
            return set()
        return set(filter(None, noted))

    def need_no_asking(self, datasets: list[Dataset], names: list[str]) -> dict[str, list[int]]:
        """An imaging dataset has a file for each example, and asking for each would slow training.

        Gives the recorded stamps of the files of this one's kind. A new or changed file has another.
        """
        if not (datasets and all(self._has_heard_enough(one, names[-1]) for one in datasets)):
            return {}
        files = self._files_of(datasets[0])
        if id(files) not in self._stamps:
            by_kind = defaultdict(list)
            for place, file in files.items():
                by_kind[kind_of(place)].append(stamp_of(file.bytes, file.mtime_ns))
            self._stamps[id(files)] = by_kind
        return {kind: self._stamps[id(files)].get(kind, []) for kind in map(kind_of, names)}

    def _has_heard_enough(self, dataset: Dataset, place: str) -> bool:
        by_table = (self.limits.use == "train" or self._output) and evaluation_parts(dataset.binding)
        if by_table or len(self._noted[dataset.ref]) <= events.MOST_LOGGED:
            return False
        return not self._tables_of(dataset).has_unread_beside(place)

    def held_as(self, status: os.stat_result) -> list[str]:
        """Where a file is held, if it has been reached by a hard link or through a container's mount."""
        places: list[str] = []
        if hash(stamp := (status.st_size, status.st_mtime_ns)) not in self.live.current().sizes_and_times:
            return places
        for ref, file in self.workspace.store.files.with_size_and_time(*stamp):
            with suppress(OSError, KeyError):
                place = self.live.current().held[ref].locate(file)
                if os.path.samestat(status, os.stat(place)):
                    places.append(place)
        return places

    def note(
        self,
        dataset: Dataset,
        how: How,
        sha256: str | None = None,
        test_table: Part | None = None,
        at: int | None = None,
        is_cached: bool = False,
        tables: Sequence[TableRecord] = (),
    ) -> None:
        with self._lock:
            source = dataset.ref, test_table
            if how in ("declared", "sent"):
                at = 0  # nobody saw it come in
            elif at is None:
                if source not in self.sources and len(self.sources) < events.MOST_LOGGED:
                    time.sleep(_TICK_SECONDS)  # so that what was written just before is older than this
                at = file_clock()
            if at < self.sources.get(source, at + 1):
                self.sources = {**self.sources, source: at}
            if not is_cached:
                self._last_opened[source] = max(at, self._last_opened.get(source, 0))
            if dataset.ref not in self.datasets:
                self.has_restricted |= dataset.restricted
                self.datasets = {**self.datasets, dataset.ref: dataset}  # others may be going through it
                self.on_read()
            noted = self._noted[dataset.ref]
            new = self._tables_of(dataset).add(tables) if tables else []
            if len(noted) > events.MOST_LOGGED and sha256 not in noted and not new:
                if tables:
                    return  # one more file of a table that is on record
                sha256 = None
            if not new and {how, "api" if how == "open" else how} & noted.get(sha256, set()):
                return
            if how == "open" and not sha256 and any("api" in hows for hows in noted.values()):
                return  # the Arrow copy of what was handed over
            event = events.RunRead(run=self.run, how=how, sha256=sha256, ancestors=dataset.ancestors)
            event.listing_sha256 = self._listing(dataset.ref)
            event.guarded = dataset.ref in self.live.current().guarded
            event.tables = [for_the_log(dataset, table) for table in new] if tables else None
            self.workspace.log(event, dataset)
            noted.setdefault(sha256, set()).add(how)

    def require_permitted(self, dataset: Dataset, part: Part | None) -> None:
        """The gate is asked, and a refusal is logged, once for each state of the home."""
        is_hidden = dataset.ref in self.live.current().guarded and self.limits.no_data
        if (key := (self.live.revision, dataset.ref, part)) not in self._answers:
            try:
                self._ask_the_gate(dataset, part, is_hidden)
                self._answers[key] = None
            except RefusedError as error:
                self._answers[key] = str(error)
        if refusal := self._answers[key]:
            self.refused[dataset.ref] = None
            raise RefusedError(refusal)

    def _ask_the_gate(self, dataset: Dataset, part: Part | None, is_hidden: bool) -> None:
        workspace, use = self.workspace, self.limits.use
        if not is_hidden:
            gate.require_usable(workspace, [dataset], events.RunRead.action)
        with workspace.logged_on_failure(events.RunRead(run=self.run), dataset):
            if is_hidden:
                raise RefusedError(
                    f"{dataset.name} is guarded, and this run was started with --no-data, so neither its "
                    f"files nor copies of them can be opened. `datamgr show {dataset.unambiguous_name}` "
                    "gives its columns and their types."
                )
            try:
                if use:
                    gate.require_permitted(workspace, dataset, use, part, host=ANY_HOST)
            except RefusedError as error:
                raise error.amend(after=f"This run was started with --use {use}.") from None

    def _is_data(self, dataset: Dataset, file: FileRecord | None, folder: str, path: str, name: str) -> bool:
        if _is_stock(dataset, path):
            return False
        if file:
            return file.role not in _NO_DATA and not self._is_rewritten(dataset, file)
        if not (dataset.holding and dataset.holding.folder and folder in spellings(dataset.folder)):
            return True  # an Arrow copy, or a download that is unfinished or in quarantine
        # A new file in the user's folder is more of the same data, unless it is known to be something else.
        if SOURCE_CODE.search(path) or folders.is_litter(path) or dataset.superseded or self._is_ours(name):
            return False
        if Path(name).is_relative_to(os.path.realpath(self.workspace.home.root)):
            return False
        beside = self.workspace.store.bystanders.get(dataset.ref)
        return not (beside and (beside.everything or path_digest(path) in beside.digests))

    def _part(self, dataset: Dataset, file: FileRecord | None) -> Part | None:
        if file and self.limits.use == "redistribute":
            return Part("", "", file.role == "built")
        return self._test_table(dataset, file) if self.limits.use == "train" else None

    def _test_table(self, dataset: Dataset, file: FileRecord | None) -> Part | None:
        """A file that holds the training split beside the test split may be trained on."""
        if not (file and (tested := set(evaluation_parts(dataset.binding)))):
            return None
        tables = self.workspace.store.tables.all(dataset.ref)
        parts = [Part(t.name, t.file, t.build is not None) for t in tables if t.paths_among({file.path})]
        whole = Part("", file.path, file.role == "built")
        return self._if_tested(dataset, min(parts, key=lambda part: part.table in tested, default=whole))

    def _if_tested(self, dataset: Dataset, part: Part | None) -> Part | None:
        if (key := (dataset.ref, part)) not in self._tested:
            self._tested[key] = is_of_intent(gate.unsettled(self.workspace, dataset, "train", part))
        return part if self._tested[key] else None

    def _files_of(self, dataset: Dataset) -> dict[str, FileRecord]:
        """By each spelling of where they lie."""
        key = dataset.ref, dataset.holding and (dataset.holding.files, dataset.holding.obtained_at)
        with self._lock:
            if key not in self._files:
                real = {str(folder): os.path.realpath(folder) for folder in (dataset.folder, dataset.managed)}
                places = {}
                for file in self.workspace.store.files.of(dataset.ref):
                    place = os.path.normpath(dataset.locate(file))
                    folder = str(dataset.managed if file.location is None else dataset.folder)
                    places[place] = places[real[folder] + place[len(folder) :]] = file
                self._files[key] = places
            return self._files[key]

    def _tables_of(self, dataset: Dataset) -> TablesRead:
        key = dataset.ref, dataset.holding and dataset.holding.obtained_at
        with self._lock:
            if key not in self._tables:
                recorded = self.workspace.store.tables
                tables = recorded.all(dataset.ref) if recorded.count(dataset.ref) <= MOST_TABLES else []
                self._tables[key] = TablesRead(tables, self._files_of(dataset) if tables else {})
            return self._tables[key]

    def _is_rewritten(self, dataset: Dataset, file: FileRecord) -> bool:
        """A program that opens the checkpoint which it has just saved is not reading the one before."""
        if not dataset.made or not (dataset.superseded or self._is_ours(dataset.locate(file))):
            return False
        return not _is_unchanged(file, dataset.locate(file))

    def _is_ours(self, path: str) -> bool:
        return bool(self._output and Path(os.path.realpath(path)).is_relative_to(self._output))


def is_of_intent(decision: Decision) -> bool:
    """Whether training is refused because the data is meant for testing."""
    return any(ground.kind == "intent" for ground in decision.refusals)


def _is_unchanged(file: FileRecord, path: str) -> bool:
    with suppress(OSError):
        status = os.stat(path)
        return (status.st_size, status.st_mtime_ns) == (file.bytes, file.mtime_ns)
    return False


def _is_working_file(dataset: Dataset, folder: str, name: str) -> bool:
    """An Arrow copy, or a download that is unfinished or in quarantine. A map may hold anything else."""
    return folder not in spellings(dataset.folder) | spellings(dataset.managed) and not LOADED.fullmatch(name)


def _listing(files: Files, ref: str) -> str:
    return digest_of(file for file in files.of(ref) if file.role == "data")


def _is_stock(dataset: Dataset, path: str) -> bool:
    return is_paperwork(path) or bool(dataset.made and path in dataset.made.stock)
