import threading

import pytest

from datamgr.errors import AccessDeniedError, LoginNeededError, TransferError, UsageError
from datamgr.transfer import Access, Client, download_all
from datamgr.transfer.routes import Routes
from standins.files import FileServer

SITE = "https://data.example.org"


class Account(Access):
    def __init__(self, origin=SITE, token="old", renewed="new"):
        super().__init__(origin)
        self.token, self.renewed, self.logins = token, renewed, 0

    def headers(self):
        return {"Authorization": self.token}

    def renew(self, response):
        self.logins += 1
        if self.renewed is None:
            raise LoginNeededError("The password is wrong.", "example")
        self.token = self.renewed
        return True

    def refusal(self, response, url):
        return AccessDeniedError("Sign the agreement.")


def tokens(server):
    return [request.headers["Authorization"] for request in server.requests]


def require_token(server, token):
    def check(request):
        if request.headers["Authorization"] != token:
            server.reply(request, 403)

    server.inject(None, check, times=None)


@pytest.fixture
def other():
    with FileServer({"a": b"elsewhere"}) as other:
        yield other


@pytest.fixture
def client(server):
    server.files["a"] = b"content"
    with Client({SITE: server.url}, backoff=0) as client:
        yield client


def test_secrets_follow_a_redirect_within_the_origin(client, server):
    server.redirect("old", "/a")
    client.request("GET", f"{SITE}/old", access=Account())
    assert tokens(server) == ["old", "old"]


def test_secrets_are_dropped_for_good_on_a_redirect_elsewhere(client, server, other):
    server.redirect("old", other.url_of("back"))
    other.redirect("back", server.url_of("a"))
    client.request("GET", f"{SITE}/old", access=Account(), headers={"Cookie": "a=1"})
    assert (tokens(server), tokens(other)) == (["old", None], [None])
    assert other.requests[0].headers["Cookie"] is None


def test_secrets_do_not_go_to_another_site_on_the_same_mirror(server):
    with Client({SITE: f"{server.url}/data", "https://cdn.example.org": f"{server.url}/cdn"}) as client:
        client.request("GET", "https://cdn.example.org/a", access=Account())
        client.request("GET", f"{SITE}/a", access=Account())
    assert tokens(server) == [None, "old"]


def test_secrets_never_travel_over_plain_http(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    server.fail(None, 401)
    account = Account()
    with Client({SITE: "http://mirror.example.org"}) as client:
        response = client.request("GET", f"{SITE}/a", access=account)
        assert "plain HTTP" in str(client.error_for(response, f"{SITE}/a", account))
        with pytest.raises(UsageError, match="plain HTTP"):
            client.request("POST", f"{SITE}/login", data={"password": "hush"})
    assert (tokens(server), account.logins) == ([None], 0)


def test_a_form_is_not_sent_on_to_another_site(client, server, other):
    server.redirect("login", other.url_of("a"), 307)
    with pytest.raises(TransferError, match="not sent on"):
        client.request("POST", f"{SITE}/login", data={"password": "é p"})
    assert server.requests[0].form == {"password": "é p"}
    assert not other.requests


@pytest.mark.parametrize(
    ("location", "words"),
    [("http://cdn.example.org/a", "plain HTTP"), ("https://localhost/a", "this machine")],
)
def test_a_remote_site_cannot_redirect_to_plain_http_or_to_loopback(location, words):
    with pytest.raises(TransferError, match=words):
        Routes({}).redirected(f"{SITE}/a", location)


def test_a_token_that_breaks_its_header_is_not_quoted(client, server):
    with pytest.raises(TransferError, match="stray") as caught:
        client.request("GET", f"{SITE}/a", access=Account(token="hush\nX-Other: 1"))
    assert "hush" not in str(caught.value)
    assert not server.requests


def test_only_the_source_itself_has_its_refusals_explained(client, server, other):
    account = Account()
    server.redirect("moved", other.url_of("a"))
    other.fail("a", 403)
    by_cdn = client.request("GET", f"{SITE}/moved", access=account)
    assert "agreement" not in str(client.error_for(by_cdn, f"{SITE}/moved", account))
    assert account.logins == 0
    require_token(server, "never")
    by_source = client.request("GET", f"{SITE}/a", access=account)
    assert "agreement" in str(client.error_for(by_source, f"{SITE}/a", account))


def test_connections_refused_together_cause_one_login(bench, server):
    together = threading.Barrier(6, timeout=30)
    names = [f"{number}.bin" for number in range(6)]
    serve = server.handle

    def handle(request):
        if request.headers["Authorization"] == "new":
            serve(request)
        else:
            together.wait()
            server.reply(request, 403)

    server.handle = handle
    for name in names:
        bench.serve(100, name)
    account = Account(server.url)
    for outcome in bench.outcomes([bench.download(name, access=account) for name in names]):
        assert bench.take(outcome) == server.files[outcome.download.key]
    assert account.logins == 1


def test_a_login_that_did_not_help_is_not_repeated(client, server):
    require_token(server, "never")
    account = Account()
    for _ in range(3):
        assert client.request("GET", f"{SITE}/a", access=account).status_code == 403
    assert account.logins == 1


def test_a_wrong_password_is_tried_once(client, server):
    require_token(server, "new")
    account = Account(renewed=None)
    for _ in range(3):
        with pytest.raises(LoginNeededError):
            client.request("GET", f"{SITE}/a", access=account)
    assert account.logins == 1


def test_each_session_that_expires_is_renewed(client, server):
    account = Account()
    for token in ("second", "third"):
        server.faults.clear()
        require_token(server, token)
        account.renewed = token
        assert client.request("GET", f"{SITE}/a", access=account).is_success
    assert account.logins == 2


def test_a_login_can_use_the_only_connection_in_the_middle_of_a_download(bench, server):
    class LoggingIn(Account):
        def renew(self, response):
            assert client.request("GET", server.url_of("login"), access=self).status_code == 403
            return super().renew(response)

    content = bench.serve(500_000)
    account = LoggingIn(server.url)
    server.cut(None, 200_000)
    server.fail(None, 403, skip=1, times=2)
    with Client({}, connections=1, backoff=0) as client:
        (arrival,) = download_all(client, [bench.download(access=account)], bench.folder, bench.progress)
    assert bench.take(arrival) == content
    assert (account.logins, server.requests[-1].headers["Range"]) == (1, "bytes=200000-")
