"""Downloading by a source's quick route where it has one, and by its own address for the rest."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from urllib.parse import quote

from datamgr.errors import AccessDeniedError, TransferError
from datamgr.fetching.plan import Candidate, Request
from datamgr.sources.interface import RemoteFile, Shortcut, Source
from datamgr.transfer import Arrival, Client, Download, Failure, download_all, require_space
from datamgr.transfer.retrying import NetworkError
from datamgr.words import counted

# Past either, a download by the slow route is worth a word about the quick one.
_SLOW_BYTES, _SLOW_SECONDS = 16 * 2**20, 10


def bring(
    request: Request, source: Source, client: Client, wanted: Sequence[tuple[RemoteFile, Download]]
) -> Iterator[Candidate]:
    listed, left = {file.path: file for file, _ in wanted}, {one.key: one for _, one in wanted}
    partial, notes = request.workspace.home.make_folder("partial", request.dataset.ref), request.notes
    require_space(partial, total := sum(one.bytes or 0 for one in left.values()))

    def results(downloads: Iterable[Download]) -> Iterator[Arrival | Failure]:
        with closing(download_all(client, list(downloads), partial, request.progress)) as outcomes:
            yield from outcomes

    def candidate(one: Arrival) -> Candidate:
        file = listed[one.download.key]
        return Candidate(file, one.file, one.sha256, one.bytes, via=one.requested_url, at=one.accessed_at)

    quick, hint = _quick_route(request, source)
    if quick:
        # The list that vouches for the others comes from the source itself.
        vouched = [one for one in left.values() if listed[one.key].sha256 and listed[one.key].role == "data"]
        for one in results(replace(d, url=quick.folder + quote(d.key), access=quick.access) for d in vouched):
            path = one.download.key
            if isinstance(one, Failure):
                if isinstance(
                    one.error, NetworkError
                ):  # the next run resumes it, as the slow route could not
                    notes.failures.append((path, one.error))
            elif one.sha256 == listed[path].sha256:
                del left[path]
                notes.event.route, notes.event.routed = quick.name, notes.event.routed + 1
                yield candidate(one)
            else:
                one.file.unlink()
        if notes.failures:
            return
        if behind := sum(one.key in left for one in vouched):
            notes.warn(
                f"{quick.name} lacks or differs in {counted(behind, 'file')}, so the website was asked."
            )
    began = time.monotonic()
    if hint and total > _SLOW_BYTES:
        request.progress.note(hint)
    for one in results(left.values()):
        if isinstance(one, Failure):
            notes.failures.append((one.download.key, one.error))
        else:
            yield candidate(one)
    if hint and total <= _SLOW_BYTES and time.monotonic() - began > _SLOW_SECONDS:
        request.progress.note(hint)


def _quick_route(request: Request, source: Source) -> tuple[Shortcut | None, str | None]:
    """Or else what to tell someone whose download is slow."""
    mode = request.workspace.config.network.s3
    try:
        with request.progress.waiting(f"Asking for {request.dataset.name}"):
            return (None if mode == "off" else source.shortcut(mode)), None
    except (AccessDeniedError, TransferError) as error:
        why = str(error).removesuffix(".")
        return (
            None,
            f"{request.dataset.name}: its website is slow. Amazon S3 is quicker, and was not used: {why}.",
        )
