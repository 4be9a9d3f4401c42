import gzip
import logging
import socket
import threading
import time
from email.utils import formatdate

import httpx
import pytest

from datamgr.errors import CancelledError, TransferError, UsageError
from datamgr.progress import Progress
from datamgr.transfer import Access, Client
from datamgr.transfer.retrying import retry_after
from datamgr.version import VERSION
from standins.files import FileServer

SITE = "https://data.example.org"


@pytest.fixture
def client(server):
    server.files["a"] = b"content"
    with Client({SITE: server.url}, backoff=0, retries=2) as client:
        yield client


def test_requests_name_datamgr_and_ask_for_no_compression(client, server):
    assert client.request("GET", f"{SITE}/a").content == b"content"
    assert server.requests[0].headers["User-Agent"] == f"datamgr/{VERSION}"
    assert server.requests[0].headers["Accept-Encoding"] == "identity"


def test_cookies_can_be_read_but_are_never_sent_back(client, server):
    server.headers["a"] = {"Set-Cookie": "session=1"}
    assert client.request("GET", f"{SITE}/a").cookies["session"] == "1"
    client.request("GET", f"{SITE}/a")
    assert server.requests[1].headers["Cookie"] is None


@pytest.mark.parametrize(
    ("rules", "url", "expected"),
    [
        ({"https://a.org": "http://m", "https://a.org/x": "http://n/y"}, "https://a.org/x/1", "http://n/y/1"),
        ({"https://a.org": "http://m"}, "https://a.org.uk/1", "https://a.org.uk/1"),
        ({"https://a.org": "http://m"}, "https://a.org:8/1", "https://a.org:8/1"),
        ({"https://a.org/": "http://m:1"}, "https://a.org/1", "http://m:1/1"),
        ({"https://a.org/": "http://m/a"}, "https://a.org/1", "http://m/a/1"),
        ({"https://a.org": "http://m/a/"}, "https://a.org/1", "http://m/a/1"),
        ({"https://a.org/": "http://m/a/"}, "https://a.org", "http://m/a"),
        ({"https://a.org/": "https://a.org/m/"}, "https://a.org/m/1", "https://a.org/m/1"),
        ({"https://a.org/v1/": "https://a.org/"}, "https://a.org/v1/1", "https://a.org/1"),
    ],
)
def test_the_longest_prefix_is_rewritten(rules, url, expected):
    assert Client(rules).rewritten(url) == expected


@pytest.mark.parametrize("location", ["/a", "a", f"{SITE}/a"])
def test_redirects_are_followed_and_rewritten(client, server, location):
    server.redirect("old", location, 307)
    assert client.request("GET", f"{SITE}/old").content == b"content"
    assert client.request("GET", f"{SITE}/old", follow_redirects=False).status_code == 307


@pytest.mark.parametrize(
    ("location", "words"),
    [("/old", "more than 20 times"), ("file:///a", "not a web address"), ("http://[", "not a web address")],
)
def test_a_redirect_that_leads_nowhere_is_an_error(client, server, location, words):
    server.redirect("old", location)
    with pytest.raises(TransferError, match=words):
        client.request("GET", f"{SITE}/old")


def test_retries_are_bounded_and_the_last_status_is_returned(client, server):
    server.fail("a", 502, times=None)
    assert client.request("GET", f"{SITE}/a").status_code == 502
    assert len(server.requests) == 3
    assert client.request("GET", f"{SITE}/a", retry=False).status_code == 502
    assert len(server.requests) == 4


def test_a_lasting_status_is_not_retried(client, server):
    assert client.request("GET", f"{SITE}/missing").status_code == 404
    assert len(server.requests) == 1


def test_retry_after_is_honoured(client, server):
    server.fail("a", 429, retry_after=1)
    began = time.monotonic()
    assert client.request("GET", f"{SITE}/a").is_success
    assert time.monotonic() - began >= 1


def test_a_wait_of_hours_is_reported_and_not_sat_out(client, server):
    server.fail("a", 429, retry_after=7200)
    response = client.request("GET", f"{SITE}/a")
    assert "7,200 s" in str(client.error_for(response, f"{SITE}/a"))


def test_a_sources_own_hint_comes_before_retry_after(client, server):
    class Hinting(Access):
        def wait_hint(self, response):
            return 0

    server.fail("a", 429, retry_after=7200)
    assert client.request("GET", f"{SITE}/a", access=Hinting(SITE)).is_success


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("3", 3), (formatdate(1090, usegmt=True), 90), ("soon", None), ("-1", None), ("nan", None)],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(text, seconds):
    headers = {"Retry-After": text, "Date": formatdate(1000, usegmt=True)}
    assert retry_after(httpx.Response(503, headers=headers)) == seconds


@pytest.mark.parametrize(("status", "exit_status"), [(401, 4), (403, 4), (404, 5), (418, 5), (500, 5)])
def test_an_error_has_its_exit_status_and_no_signature_or_page(client, server, status, exit_status):
    server.fail("a", status, body="page text", times=None)
    url = f"{SITE}/a?signature=hush"
    error = client.error_for(client.request("GET", url), url)
    assert error.exit_status == exit_status
    assert f"{SITE}/a" in str(error) and str(status) in str(error)
    assert "hush" not in str(error) and "page text" not in str(error)


def test_no_log_holds_a_signed_address_or_a_cookie(client, server, caplog):
    server.headers["a"] = {"Set-Cookie": "session=hush"}
    server.cut("a", 1, times=2)
    with caplog.at_level(logging.DEBUG):
        assert client.request("GET", f"{SITE}/a?signature=hush").is_success
    assert not any("hush" in str(vars(record)) for record in caplog.records)


def test_an_unreachable_source_is_a_transfer_error():
    with socket.socket() as not_listening, Client({}, backoff=0, timeout=0.5) as client:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(TransferError, match="no connection") as caught:
            client.request("GET", f"http://127.0.0.1:{not_listening.getsockname()[1]}/a?token=hush")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_reply_past_the_limit_is_refused(client, server, compressed):
    server.files["a"] = bytes(1_000_000)
    server.gzip_in_transit = {"a"} if compressed else set()
    assert len(client.request("GET", f"{SITE}/a", limit=1_000_000).content) == 1_000_000
    with pytest.raises(TransferError, match="more than 999,999 bytes"):
        client.request("GET", f"{SITE}/a", limit=999_999)


def test_head_shows_that_a_length_is_of_compressed_bytes(client, server):
    server.gzip_labelled.add("a")
    headers = client.request("HEAD", f"{SITE}/a").headers
    assert (headers["Content-Length"], headers["Content-Encoding"]) == ("7", "gzip")


def test_a_compressed_reply_that_stops_short_is_refused(client, server):
    server.files["a"] = gzip.compress(b"a list of files" * 100)[:-6]
    server.gzip_labelled.add("a")
    with pytest.raises(TransferError, match="damaged"):
        client.request("GET", f"{SITE}/a")


@pytest.mark.parametrize("fault", ["stall", "wait"])
def test_cancelling_ends_a_request_that_would_wait(server, fault):
    server.files["a"] = b"content"
    if fault == "stall":
        server.stall("a")
    else:
        server.fail("a", 503, retry_after=500)
    progress = Progress()
    threading.Timer(0.3, progress.cancelled.set).start()
    with Client({}, timeout=500, progress=progress) as client, pytest.raises(CancelledError):
        client.request("GET", server.url_of("a"))


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_only_once_named(monkeypatch, variable):
    with FileServer({"a": b"content"}, tls=True) as server:
        with Client({}) as client, pytest.raises(TransferError, match=r"not trusted.*REQUESTS_CA_BUNDLE"):
            client.request("GET", server.url_of("a"))
        monkeypatch.setenv(variable, str(server.ca_file))
        with Client({}) as client:
            assert client.request("GET", server.url_of("a")).content == b"content"


def test_a_missing_bundle_names_its_variable(monkeypatch, tmp_path):
    monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "absent.pem"))
    with FileServer(tls=True) as server, Client({}) as client:
        with pytest.raises(UsageError, match="CURL_CA_BUNDLE"):
            client.request("GET", server.url)
        assert not server.requests


def test_the_proxy_variables_are_used_except_for_loopback(server, monkeypatch):
    with FileServer({"a": b"by proxy"}) as proxy, Client({}, backoff=0) as client:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.delenv("NO_PROXY")
        assert client.request("GET", "http://data.example.org/a").content == b"by proxy"
        assert client.request("GET", server.url_of("a")).status_code == 404
        assert [request.target for request in proxy.requests] == ["http://data.example.org/a"]


def test_a_proxys_refusal_does_not_show_its_password(server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace("//", "//user:hush@"))
    with Client({}, backoff=0) as client, pytest.raises(TransferError, match="proxy refused") as caught:
        client.request("GET", f"{SITE}/a")
    assert "hush" not in str(caught.value)
