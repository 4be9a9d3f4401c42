from datamgr.catalog.origins.base import UrlFile
from datamgr.catalog.origins.web import UrlSource
from datamgr.sources.registry import open_source
from datamgr.transfer import Client
from standins.files import FileServer


def test_urls_are_listed_with_no_request_and_sized_where_the_server_is_exact():
    served = {"a b.csv": b"12345", "COPYING": b"123", "packed.csv": b"1" * 99, "busy.csv": b"1"}
    with FileServer(served) as server, Client({}) as client:
        server.gzip_in_transit.add("packed.csv")
        server.fail("busy.csv", 503)
        files = [
            UrlFile(url=server.url_of(path)) for path in ("a b.csv", "packed.csv", "busy.csv", "gone.csv")
        ]
        files.append(UrlFile(url=server.url_of("COPYING"), path="terms/LICENSE", licence=True))
        source = open_source(UrlSource(kind="url", files=files), client, lambda service: None)
        listed = source.listing().files
        assert server.requests == []
        assert [(file.path, file.role, file.bytes) for file in source.sizes(listed)] == [
            ("a b.csv", "data", 5),
            ("packed.csv", "data", None),
            ("busy.csv", "data", None),
            ("gone.csv", "data", None),
            ("terms/LICENSE", "licence", 3),
        ]
        assert server.bytes_sent == 0
