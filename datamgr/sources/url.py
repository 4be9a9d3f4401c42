"""Files at plain web addresses."""

from datamgr.catalog.origins import BaseSource
from datamgr.sources.interface import Listing, RemoteFile, Source


def named_files(spec: BaseSource) -> list[RemoteFile]:
    return [RemoteFile(f.stored_as, f.url, role="licence" if f.licence else "data") for f in spec.named_files]


class Urls(Source):
    def listing(self) -> Listing:
        return Listing(named_files(self._spec))
