"""File sizes from HEAD requests, for sources that do not list them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from datamgr.errors import AccessDeniedError, TransferError
from datamgr.sources.interface import RemoteFile
from datamgr.transfer import Access, Client

MOST_REQUESTS = 32
AT_ONCE = 4


def with_sizes(files: Sequence[RemoteFile], sizes: dict[str, int | None]) -> list[RemoteFile]:
    return [
        replace(file, bytes=sizes[file.path]) if file.bytes is None and file.path in sizes else file
        for file in files
    ]


def ask_sizes(files: Sequence[RemoteFile], client: Client, access: Access | None) -> list[RemoteFile]:
    def size(file: RemoteFile) -> tuple[str, int | None]:
        try:
            response = client.request("HEAD", file.url, access=access, retry=False)
        except (TransferError, AccessDeniedError):
            return file.path, None  # the download will meet the same trouble, and explain it
        length = response.headers.get("Content-Length", "")
        exact = response.status_code == 200 and "Content-Encoding" not in response.headers
        # Some servers answer every HEAD with a length of 0.
        return file.path, (int(length) or None) if exact and length.isdecimal() else None

    unknown = islice((file for file in files if file.bytes is None), MOST_REQUESTS)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return with_sizes(files, dict(pool.map(size, unknown)))
