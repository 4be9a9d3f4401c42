"""What a run reads: each dataset is put to the gate, and recorded with how that is known."""

import os
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from datamgr.catalog.attestations import ANY_HOST
from datamgr.catalog.terms import Use
from datamgr.catalog.verdicts import Part, evaluation_parts
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, RefusedError
from datamgr.guarding.watchlist import Watch
from datamgr.store import events
from datamgr.store.events import How
from datamgr.store.files import FileRecord
from datamgr.terms import gate
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time
from datamgr.workspace.listing import listing_digest


class Reads:
    def __init__(
        self, workspace: Workspace, watch: Watch, run: str, use: Use | None, output: Path | None
    ) -> None:
        self._workspace, self._watch, self._run, self._use = workspace, watch, run, use
        self._output = output and os.path.realpath(output)
        self.datasets: dict[str, Dataset] = {}
        self._noted: dict[str, dict[str | None, set[How]]] = defaultdict(dict)  # by dataset and file's hash
        self._listings: dict[str, str] = {}
        self._places: dict[tuple[str, object], dict[str, FileRecord]] = {}
        self._lock = threading.RLock()

    def folders(self) -> list[str]:
        """Where the hook should look out for files being opened."""
        folders = [self._workspace.home.folder("data", "")]
        folders += [dataset.folder for dataset in self._watch.current().held.values()]
        return sorted({spelled for folder in folders for spelled in (str(folder), os.path.realpath(folder))})

    def admit(self, dataset: Dataset) -> None:
        """For `--reads`, before anything is run."""
        gate.require_usable(self._workspace, [dataset], events.RunRead.action)
        if not dataset.holding:
            raise CheckFailedError(
                f"{dataset.name} is not held. Run `datamgr fetch {dataset.unambiguous_name}`."
            )
        self._workspace.require_within_reach(dataset)
        self._require_permitted(dataset, None)

    def handed_over(self, ref: str, table: str | None) -> None:
        dataset, store = self._watch.current().held[ref], self._workspace.store
        record = store.tables.get(ref, table) if table else None
        part = Part(record.name, record.file, record.build is not None) if record else None
        self._require_permitted(dataset, part)
        self.note(dataset, "api", record.file_sha256 if record else None)

    def opened(self, paths: list[str]) -> dict[str, Any]:
        """`paths` are one file's names. The answer may give a folder that need not be asked about again."""
        held = self._watch.current().held.values()
        near = [(d, folders) for d in held if (folders := _holding(d, paths))]
        for dataset, folders in near:
            file = next(filter(None, map(self._files_of(dataset).get, paths)), None)
            if file is None or file.role in ("licence", "checksums") or self._is_rewritten(dataset, file):
                continue
            if dataset.made and file.path in dataset.made.stock:
                continue
            self._require_permitted(dataset, self._part(dataset, file))
            self.note(dataset, "open", file.sha256)
            # An imaging dataset has a file for each example, and asking for each would slow training.
            if len(self._noted[dataset.ref]) > events.MOST_LOGGED and not self._differs_by_table(dataset):
                inner = [other for other in held if other.folder.is_relative_to(dataset.folder)]
                if len(near) == len(inner) == 1:
                    return {"enough": folders}
        return {}

    def note(self, dataset: Dataset, how: How, sha256: str | None = None) -> None:
        with self._lock:
            self.datasets.setdefault(dataset.ref, dataset)
            noted = self._noted[dataset.ref]
            if len(noted) > events.MOST_LOGGED and sha256 not in noted:
                sha256 = None
            if {how, "api" if how == "open" and sha256 else how} & noted.get(sha256, set()):
                return
            if dataset.ref not in self._listings:
                files = self._workspace.store.files.of(dataset.ref)
                self._listings[dataset.ref] = listing_digest(
                    (f.path, f.sha256) for f in files if f.role == "data"
                )
            event = events.RunRead(run=self._run, how=how, sha256=sha256, ancestors=dataset.ancestors)
            event.listing_sha256 = self._listings[dataset.ref]
            self._workspace.log(event, dataset)
            noted.setdefault(sha256, set()).add(how)

    def _require_permitted(self, dataset: Dataset, part: Part | None) -> None:
        if self._use:
            with self._workspace.logged_on_failure(events.RunRead(run=self._run), dataset):
                try:
                    gate.require_permitted(self._workspace, dataset, self._use, part, host=ANY_HOST)
                except RefusedError as error:
                    raise error.amend(after=f"This run was started with --use {self._use}.") from None

    def _differs_by_table(self, dataset: Dataset) -> bool:
        return self._use == "train" and bool(evaluation_parts(dataset.lineage))

    def _part(self, dataset: Dataset, file: FileRecord) -> Part:
        """A file that holds the training split beside the test split may be opened."""
        whole = Part("", file.path, file.role == "built")
        tables = self._workspace.store.tables.all(dataset.ref) if self._differs_by_table(dataset) else []
        parts = [Part(t.name, t.file, t.build is not None) for t in tables if t.paths_among({file.path})]
        tested = set(evaluation_parts(dataset.lineage))
        return min(parts, key=lambda part: part.table in tested, default=whole)

    def _files_of(self, dataset: Dataset) -> dict[str, FileRecord]:
        key = dataset.ref, dataset.holding and (dataset.holding.files, dataset.holding.obtained_at)
        with self._lock:
            if key not in self._places:
                real = {str(folder): os.path.realpath(folder) for folder in (dataset.folder, dataset.managed)}
                places = {}
                for file in self._workspace.store.files.of(dataset.ref):
                    place = os.path.normpath(dataset.locate(file))
                    folder = str(dataset.managed if file.location is None else dataset.folder)
                    places[place] = places[real[folder] + place[len(folder) :]] = file
                self._places[key] = places
            return self._places[key]

    def _is_rewritten(self, dataset: Dataset, file: FileRecord) -> bool:
        """A program that opens the checkpoint which it has just saved is not reading the one before."""
        if not dataset.made:
            return False
        ours = self._output and Path(os.path.realpath(dataset.locate(file))).is_relative_to(self._output)
        return bool(ours or dataset.superseded) and bool(compare_size_and_time(dataset, [file]).damaged)


def _holding(dataset: Dataset, paths: list[str]) -> list[str]:
    """The dataset's folder, however it is spelled, if one of these lies in it."""
    for folder in {dataset.folder, dataset.managed}:
        spelled = [os.path.join(one, "") for one in (folder, os.path.realpath(folder))]
        if any(path.startswith(tuple(spelled)) for path in paths):
            return spelled
    return []
