"""Files at plain web addresses."""

from datamgr.catalog.origins import BaseSource
from datamgr.sources.interface import Listing, RemoteFile, Source


def named_files(spec: BaseSource) -> list[RemoteFile]:
    return [
        RemoteFile(
            f.stored_as, f.url, git_sha1=f.git_sha1, md5=f.md5, role="licence" if f.licence else "data"
        )
        for f in spec.named_files
    ]


class Urls(Source):
    def listing(self) -> Listing:
        return Listing(named_files(self._spec))
