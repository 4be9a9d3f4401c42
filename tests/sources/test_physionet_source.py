import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from datamgr.catalog.origins.projects import PhysioNetSource
from datamgr.errors import AccessDeniedError, LoginNeededError, TransferError, UsageError
from datamgr.operations.login import service_named
from datamgr.sources.interface import Credential
from datamgr.sources.registry import open_source, source_class
from datamgr.transfer import Client
from datamgr.version import VERSION
from standins.physionet import CREDENTIALED_LICENCE, OPEN_LICENCE, PASSWORD, TOKEN, USERNAME

FILES = {"note/a.csv": b"a\n1\n", "note/b c%#é.csv": b"b\n22\n", ".hidden": b"xyz", "empty": b""}
LOGIN = Credential(username=USERNAME, password=PASSWORD)
WRONG = Credential(username=USERNAME, password="not this one")
SITE = "https://physionet.org"


@pytest.fixture
def project(physionet):
    return physionet.publish("notes", "2.2", FILES)


@pytest.fixture
def client(physionet):
    with Client(physionet.rewrite, retries=1, backoff=0) as client:
        yield client


@pytest.fixture
def source(client, project):
    def opened(credential=LOGIN, version="2.2"):
        spec = PhysioNetSource(kind="physionet", slug="notes", version=version)
        return open_source(spec, client, {"physionet": credential}.get)

    return opened


def refusal(source, kind=AccessDeniedError):
    with pytest.raises(kind) as caught:
        source.listing()
    return caught.value


def fail(server, part, status):
    server.before = lambda request: part in request.path and server.reply(request, status)


def test_the_listing_names_every_file_with_its_hash_role_and_a_working_address(source, client, project):
    opened = source()
    listing = opened.listing()
    assert {f.path: f.sha256 for f in listing.files} == {
        path: hashlib.sha256(content).hexdigest() for path, content in project.files.items()
    }
    roles = {f.path: f.role for f in listing.files if f.role != "data"}
    assert roles == {"LICENSE.txt": "licence", "SHA256SUMS.txt": "checksums"}
    assert (listing.declared_licence, listing.notes) == (CREDENTIALED_LICENCE, [])
    for file in listing.files:
        assert file.url.startswith(f"{SITE}/files/notes/2.2/")
        assert client.request("GET", file.url, access=opened.access).content == project.files[file.path]


def test_listing_uses_our_own_name_and_neither_the_api_nor_any_data(source, physionet):
    source().listing()
    assert {request.headers["User-Agent"] for request in physionet.requests} == {f"datamgr/{VERSION}"}
    assert not [request for request in physionet.requests if request.path.startswith("/api/")]
    assert physionet.downloads == {"notes/2.2/SHA256SUMS.txt"}


def test_the_agreement_is_the_same_on_every_visit_until_a_clause_changes(source, project):
    first = source().listing().agreement
    assert first.url == f"{SITE}/content/notes/view-dua/2.2/"
    assert first.text.splitlines() == [
        "PhysioNet Credentialed Health Data Use Agreement 1.5.0",
        "1. A made-up first promise.",
        "2. A made-up second promise.",
    ]
    assert source(Credential(TOKEN)).listing().agreement == first
    project.clauses[1] = "Another\n   <b>promise</b>."
    assert source().listing().agreement.text.endswith("\n2. Another promise.\n")


def test_an_agreement_that_cannot_be_read_is_said_to_be_unrecorded(source, physionet):
    fail(physionet, "view-dua", 500)
    listing = source().listing()
    assert listing.agreement is None
    assert "is not recorded" in listing.notes[0]


def test_a_credentialed_project_is_declared_so_whatever_its_page_calls_the_licence(
    source, project, physionet
):
    project.licence = "Some Licence 2.0"
    assert source().listing().declared_licence == "Some Licence 2.0 (Credentialed access)"
    fail(physionet, "/content/", 500)
    assert source().listing().declared_licence == CREDENTIALED_LICENCE


@pytest.mark.parametrize("credential", [None, WRONG])
def test_an_open_project_needs_no_login(source, physionet, credential):
    physionet.publish("notes", "1.0", FILES, credentialed=False)
    listing = source(credential, "1.0").listing()
    assert (listing.declared_licence, listing.agreement, physionet.logins) == (OPEN_LICENCE, None, [])


@pytest.mark.parametrize(("takes_tokens", "logins"), [(True, 0), (False, 1)])
def test_the_password_is_used_only_if_the_token_is_not_taken(source, physionet, takes_tokens, logins):
    physionet.takes_tokens = takes_tokens
    assert source(Credential(TOKEN, USERNAME, PASSWORD)).listing().files
    assert len(physionet.logins) == logins


def test_the_environment_wins_over_a_saved_login_once_it_is_complete(source, monkeypatch):
    monkeypatch.setenv("PHYSIONET_USERNAME", USERNAME.upper())
    assert not source_class("physionet").from_environment()
    monkeypatch.setenv("PHYSIONET_PASSWORD", PASSWORD + "\r\n")
    assert source_class("physionet").from_environment()
    assert source(WRONG).listing().files


def test_connections_share_one_new_login_each_time_the_session_goes_stale(source, client, physionet):
    opened = source()
    url = opened.listing().files[0].url
    for logins in (2, 3):
        physionet.sessions.clear()
        with ThreadPoolExecutor(6) as pool:
            answers = pool.map(lambda _: client.request("GET", url, access=opened.access), range(6))
            assert {answer.status_code for answer in answers} == {200}
        assert len(physionet.logins) == logins


def test_a_session_that_never_works_is_not_renewed_or_blamed_on_the_account(source, physionet):
    physionet.keeps_sessions = False
    message = str(refusal(source()))
    assert "did not recognise the new session" in message
    assert len(physionet.logins) == 1


def test_a_wrong_password_is_tried_once(source, physionet):
    opened = source(WRONG)
    for _ in range(2):
        assert "wrong user name or password" in str(refusal(opened, LoginNeededError))
    assert len(physionet.logins) == 1


def test_a_login_that_meets_a_server_error_is_not_repeated_or_called_wrong(source, physionet):
    physionet.before = lambda request: request.method == "POST" and physionet.reply(request, 502)
    assert "502" in str(refusal(source(), TransferError))
    assert len(physionet.logins) == 1


def test_the_password_is_not_sent_to_a_page_that_is_not_the_login_form(source, physionet):
    fail(physionet, "/login/", 200)
    assert "password was not sent" in str(refusal(source(), TransferError))
    assert physionet.logins == []


@pytest.mark.parametrize("credential", [LOGIN, Credential(TOKEN, USERNAME, PASSWORD)])
def test_every_unmet_requirement_is_listed_with_its_address(source, physionet, credential):
    physionet.account.trained = False
    physionet.account.unsigned.add(("notes", "2.2"))
    assert [(r.code, r.url) for r in refusal(source(credential)).requirements] == [
        ("training", f"{SITE}/settings/training/"),
        ("dua", f"{SITE}/sign-dua/notes/2.2/"),
    ]
    assert len(physionet.logins) == 1


def test_a_token_alone_gets_no_false_diagnosis_from_the_anonymous_page(source, physionet):
    physionet.account.trained = False
    error = refusal(source(Credential(TOKEN)))
    assert [r.code for r in error.requirements] == ["unknown"]
    assert "only after a password login" in str(error)


@pytest.mark.parametrize("credential", [None, LOGIN, WRONG, Credential(TOKEN)])
def test_a_region_block_is_named_whoever_asks(source, project, credential):
    project.closed = "region"
    error = refusal(source(credential))
    assert [r.code for r in error.requirements] == ["region"]
    assert not isinstance(error, LoginNeededError)


def test_an_unknown_version_is_told_from_a_missing_list(source, project):
    assert "no project notes with a version 9.9" in str(refusal(source(version="9.9"), TransferError))
    del project.files["SHA256SUMS.txt"]
    assert "has no SHA256SUMS.txt" in str(refusal(source(), TransferError))


def test_a_list_that_is_a_web_page_or_is_cut_short_is_called_that(source, project):
    project.files["SHA256SUMS.txt"] = project.files["SHA256SUMS.txt"][:-3]
    assert "may be incomplete" in source().listing().notes[0]
    project.files["SHA256SUMS.txt"] = b"<html>Sign in to the guest network</html>"
    assert "A web page arrived" in str(refusal(source(), TransferError))


def test_sizes_come_from_the_index_and_from_head_for_what_it_hides(source, project):
    opened = source()
    sizes = {file.path: file.bytes for file in opened.sizes(opened.listing().files)}
    assert sizes == {path: len(content) for path, content in project.files.items()}


def test_sizes_take_a_bounded_number_of_requests(source, physionet):
    physionet.publish("notes", "3", {f"p{n // 2}/{n}": b"x" for n in range(2000)})
    opened = source(version="3")
    files = opened.listing().files
    physionet.requests.clear()
    sized = opened.sizes(files)
    assert [file.path for file in sized] == [file.path for file in files]
    assert len(physionet.requests) == 16 + 32
    assert sum(file.bytes is not None for file in sized) == 2 * 16 + 32 + 1


def test_a_credential_is_checked_where_it_can_be(client, physionet):
    assert source_class("physionet").check_credential(LOGIN, client)
    assert not source_class("physionet").check_credential(Credential(TOKEN), client)
    physionet.publish("mimiciii", "1.4", FILES)
    physionet.account.credentialed = False
    assert source_class("physionet").check_credential(Credential(TOKEN), client)
    for wrong in (WRONG, Credential("pnpat_wrong")):
        with pytest.raises(LoginNeededError):
            source_class("physionet").check_credential(wrong, client)
    with pytest.raises(UsageError, match="no service called 'kaggle'"):
        service_named("kaggle")
