"""The files of one side of a comparison: held ones where they lie, and the rest in a scratch folder."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from datamgr import formats
from datamgr.catalog.origins import SourceSpec
from datamgr.dataset import Dataset
from datamgr.errors import TransferError
from datamgr.fetching.in_place import local_place
from datamgr.fetching.plan import WHOSE, Expectations
from datamgr.network import connect
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile, Source
from datamgr.store.hashing import digest_file
from datamgr.store.private_files import make_private_folder
from datamgr.terms.gate import require_retrieval_accepted
from datamgr.transfer import Arrival, Client, Download, download_all, require_space
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import own_files, read_every_byte


class SideFiles:
    def __init__(
        self, workspace: Workspace, dataset: Dataset, spec: SourceSpec, client: Client | None
    ) -> None:
        """Makes small requests at most, and proves access. With no client, it is just what is held."""
        self.spec, self._dataset, self._client = spec, dataset, client
        holding = dataset.holding if dataset.holding and dataset.holding.source == spec.id else None
        records = workspace.store.files.of(dataset.ref) if holding else ()
        self._records = {file.path: file for file in records if file.role == "data"}
        repins = {r.path: r for r in workspace.store.repins.all(dataset.ref) if r.source == spec.id}
        self._expectations = Expectations(dataset.pins.files_at(spec.id), repins)
        self._source: Source | None = None
        self._offered: dict[str, RemoteFile] = {}
        self._local: dict[str, Path] = {}
        self.files: dict[str, Path] = {}  # those that were obtained and passed their checks
        self.problems: dict[str, str] = {}
        self.held = holding is not None and holding.complete and holding.include is None
        self.revision = holding.revision if holding else None
        if client and not self.held:
            self._list(workspace, client)
        self.paths = sorted({*self._records, *self._offered, *self._local})

    def _list(self, workspace: Workspace, client: Client) -> None:
        if self.spec.downloads:
            require_retrieval_accepted(workspace, self._dataset)
            self._source = connect(workspace, self.spec, client)
            listing = self._source.listing()
            self._offered = {file.path: file for file in listing.files if file.role == "data"}
            self.revision = listing.revision
        else:
            place = local_place(workspace, self._dataset, self.spec)
            inside = {path: place / path for path in own_files(workspace, place)}
            self._local = {place.name: place} if place.is_file() else inside

    def obtain(self, paths: Sequence[str], scratch: Path, progress: Progress) -> None:
        held = [self._records[path] for path in paths if path in self._records]
        damaged = read_every_byte(self._dataset, held, progress).damaged if held else {}
        for record in held:
            if record.path in damaged:
                self.problems[record.path] = "is not as it was recorded. `datamgr verify` says how."
            else:
                self.files[record.path] = Path(self._dataset.locate(record))
        others = [path for path in paths if path not in self._records]
        for path in others:
            if path in self._local:
                self._take(RemoteFile(path, ""), self._local[path], digest_file(self._local[path]).sha256)
        if self._source and others:
            self._download(self._source, [self._offered[path] for path in others], scratch, progress)

    def _download(self, source: Source, wanted: list[RemoteFile], scratch: Path, progress: Progress) -> None:
        assert self._client is not None
        make_private_folder(scratch / "arriving")
        wanted = source.sizes(wanted)
        downloads = [Download(f.path, f.url, f.bytes, f.sha256, source.access_for(f.url)) for f in wanted]
        require_space(scratch, sum(download.bytes or 0 for download in downloads))
        with closing(download_all(self._client, downloads, scratch / "arriving", progress)) as results:
            for number, result in enumerate(results):
                if not isinstance(result, Arrival):
                    raise result.error
                listed, file = self._offered[result.download.key], result.file.replace(scratch / str(number))
                if result.bytes and (arrived := formats.check_arrival(file, listed.path)):
                    raise TransferError(f"{listed.path} is {arrived.rstrip('.')}, and not the data.")
                self._take(listed, file, result.sha256)

    def _take(self, listed: RemoteFile, file: Path, sha256: str) -> None:
        path = listed.path
        expected = self._expectations.of(path, listed.sha256)
        if expected and expected.sha256 != sha256 and not self._expectations.pinned(path, sha256):
            self.problems[path] = (
                f"has SHA-256 {sha256}, where {expected.sha256} was expected ({WHOSE[expected.evidence]}). "
                "If it is the data that you want, fetch it with --repin first."
            )
        elif listed.fails_its_hash(file, sha256) and not (expected and expected.overrides_source):
            self.problems[path] = "does not have the hash that its source publishes."
        else:
            self.files[path] = file
