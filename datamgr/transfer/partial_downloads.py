"""A partial folder as one run sees it: what can be resumed, and what is open."""

import threading
from pathlib import Path

from datamgr.errors import CancelledError
from datamgr.progress import Progress
from datamgr.transfer import leftovers
from datamgr.transfer.journal import read_journal
from datamgr.transfer.partial import Partial

NOTICEABLE_BYTES = 64 * 2**20


class Shelf:
    def __init__(self, folder: Path, progress: Progress) -> None:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
        self.folder = folder
        self._progress = progress
        self._leftovers = leftovers.survey(folder)
        self._lock = threading.Lock()
        self._open: set[Partial] = set()
        self._closed = False

    def fresh(self, key: str, identity: str) -> Partial:
        return self._hold(Partial(leftovers.new_file(self.folder, leftovers.slot_of(key)), identity))

    def resumed(self, key: str, identity: str) -> Partial:
        """The furthest that an earlier run got with this download, or else a new file."""
        files = self._leftovers.get(leftovers.slot_of(key), [])
        progress = {file: self._recorded_bytes(file, identity) for file in files}
        partial = None
        for file in sorted(files, key=lambda file: -progress[file]):
            if partial is None and progress[file]:
                partial = self._restore(file, key, identity, progress[file])
            leftovers.delete_if_abandoned(file)
        return partial or self.fresh(key, identity)

    def release(self, partial: Partial, *, keep: bool = True) -> None:
        partial.release(keep=keep)
        self.let_go(partial)

    def let_go(self, partial: Partial) -> None:
        with self._lock:
            self._open.discard(partial)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._open:
                self._open.pop().release()

    def _hold(self, partial: Partial) -> Partial:
        with self._lock:
            if self._closed:
                partial.release()
                raise CancelledError
            self._open.add(partial)
        return partial

    def _recorded_bytes(self, file: Path, identity: str) -> int:
        journal = read_journal(leftovers.journal_of(file), identity)
        return sum(block.end - block.start for block in journal.blocks) if journal else 0

    def _restore(self, file: Path, key: str, identity: str, recorded: int) -> Partial | None:
        taken = leftovers.take_over(file)
        # Read again, since another process may have had the file since the survey.
        journal = read_journal(leftovers.journal_of(file), identity)
        if journal is None:
            return None
        partial = Partial(taken, identity, exists=True) if taken else self.fresh(key, identity)
        partial.edition = journal.edition
        self._hold(partial)
        task = f"{key} (checking what had arrived)"
        progress = self._progress if recorded > NOTICEABLE_BYTES else Progress()
        progress.start(task, recorded)
        try:
            partial.restore(journal, lambda amount: progress.advance(task, amount), None if taken else file)
        except (FileNotFoundError, PermissionError):  # its writer has finished, and moved it away
            self.release(partial, keep=False)
            return None
        finally:
            progress.finish(task)
        return partial
