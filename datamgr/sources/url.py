"""Files at plain web addresses."""

from collections.abc import Sequence

from datamgr.catalog.origins import UrlSource
from datamgr.sources.interface import Listing, RemoteFile
from datamgr.sources.sizing import ask_sizes
from datamgr.transfer import Client


class Urls:
    access = None

    def __init__(self, spec: UrlSource, client: Client) -> None:
        self._spec, self._client = spec, client

    def listing(self) -> Listing:
        return Listing(
            [
                RemoteFile(file.stored_as, file.url, role="licence" if file.licence else "data")
                for file in self._spec.files
            ]
        )

    def sizes(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        return ask_sizes(files, self._client, None)
