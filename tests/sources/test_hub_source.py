import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from datamgr.catalog.origins.repositories import HuggingFaceSource
from datamgr.errors import AccessDeniedError, LoginNeededError, TransferError, UsageError
from datamgr.sources.interface import Credential
from datamgr.sources.registry import open_source, source_class
from datamgr.transfer import Client
from standins.hub import TOKEN, blob_id

FILES = {
    "README.md": b"---\nlanguage: en\nlicense: apache-2.0\n---\nlicense: not this\n",
    "LICENSE": b"Made up.\n",
    "data/train.csv": b"q\n" + b"row\n" * 50,
    "data/deep/a b#é.csv": b"q\n1\n",
    "pretrain.csv": b"q\n2\n",
}


@pytest.fixture
def repo(hub):
    return hub.publish("org/set", FILES, lfs=["data/train.csv"])


@pytest.fixture
def client():
    with Client({}, retries=1, backoff=0) as client:
        yield client


@pytest.fixture
def source(client, repo):
    def opened(token=None, repo="org/set", **spec):
        spec = HuggingFaceSource(kind="huggingface", repo=repo, **spec)
        return open_source(spec, client, lambda service: Credential(token))

    return opened


@pytest.mark.parametrize("plain_proxy", [False, True])
def test_the_listing_has_the_commit_the_card_s_licence_and_the_hub_s_hashes(source, hub, repo, plain_proxy):
    hub.plain_proxy, hub.page_size = plain_proxy, 2
    listing = source().listing()
    assert (listing.revision, listing.declared_licence) == (repo.commit, "apache-2.0")
    expected = {path: (len(content), None, blob_id(content)) for path, content in FILES.items()}
    expected["data/train.csv"] = (202, hashlib.sha256(FILES["data/train.csv"]).hexdigest(), None)
    assert {f.path: (f.bytes, f.sha256, f.git_sha1) for f in listing.files} == expected
    assert [f.path for f in listing.files if f.role == "licence"] == ["LICENSE"]


def test_addresses_keep_giving_the_listed_commit_after_the_branch_moves(source, hub, client):
    files = source().listing().files
    hub.publish("org/set", dict.fromkeys(FILES, b"newer"))
    assert {file.path: client.request("GET", file.url).content for file in files} == FILES


def test_a_revision_may_be_a_branch_with_slashes_or_a_commit(source, hub, repo):
    hub.publish("org/set", {"x.parquet": b"x"}, branch="refs/convert/parquet")
    assert [file.path for file in source(revision="refs/convert/parquet").listing().files] == ["x.parquet"]
    assert source(revision=repo.commit).listing().revision == repo.commit


@pytest.mark.parametrize(
    ("card", "declared"),
    [
        ({}, None),
        ({"license": ["mit", "cc-by-4.0"]}, "mit, cc-by-4.0"),
        ({"license": "other", "license_name": "lab-terms"}, "lab-terms"),
    ],
)
def test_a_card_may_declare_no_licence_several_or_its_own(source, repo, card, declared):
    repo.card = card
    assert source().listing().declared_licence == declared


def test_files_are_chosen_by_path_or_whole_end_of_path_and_the_licence_comes_too(source):
    chosen = source(files=["train.csv", "data/deep/a b#é.csv"]).listing().files
    assert {file.path for file in chosen} == {"LICENSE", "data/train.csv", "data/deep/a b#é.csv"}
    with pytest.raises(TransferError, match=r"has no file 'rain\.csv'"):
        source(files=["rain.csv"]).listing()


def test_the_token_reaches_neither_the_cdn_nor_the_origin_in_a_page_link(source, hub, repo, client):
    repo.private, hub.page_size, hub.link_origin = True, 2, hub.cdn.url
    opened = source(TOKEN)
    files = opened.listing().files
    assert {f.path: client.request("GET", f.url, access=opened.access).content for f in files} == FILES
    assert [request.headers["Authorization"] for request in hub.cdn.requests] == [None]


def test_a_gated_dataset_is_found_out_while_listing(source, hub, repo):
    repo.gated = True
    with pytest.raises(LoginNeededError, match="gated, and no token"):
        source().listing()
    with pytest.raises(AccessDeniedError, match="not been granted") as caught:
        source(TOKEN).listing()
    assert [r.url for r in caught.value.requirements] == [f"{hub.url}/datasets/org/set"]
    repo.granted = True
    assert len(source(TOKEN).listing().files) == len(FILES)


def test_a_403_through_a_proxy_that_drops_the_cause_is_called_probably_gated(source, hub, repo):
    repo.gated = hub.plain_proxy = True
    with pytest.raises(AccessDeniedError, match="probably gated") as caught:
        source(TOKEN).listing()
    assert [r.url for r in caught.value.requirements] == [f"{hub.url}/datasets/org/set"]


@pytest.mark.parametrize("plain_proxy", [False, True])
@pytest.mark.parametrize("token", [None, TOKEN])
def test_a_missing_dataset_is_called_missing_or_private(source, hub, token, plain_proxy):
    hub.plain_proxy = plain_proxy
    with pytest.raises(AccessDeniedError, match=r"missing .* or private"):
        source(token, repo="org/other").listing()


def test_a_bad_token_a_bad_revision_and_a_disabled_dataset_are_told_apart(source, repo):
    repo.private = True
    with pytest.raises(LoginNeededError, match="did not accept the token"):
        source("hf_wrong").listing()
    repo.private = False
    with pytest.raises(TransferError, match="no revision 'v9'"):
        source(revision="v9").listing()
    repo.disabled = True
    with pytest.raises(AccessDeniedError, match="disabled"):
        source().listing()


def test_a_short_rate_limit_is_waited_out_and_a_long_one_reported(source, hub):
    hub.rate_limited = 1
    assert source().listing().files
    hub.rate_limited, hub.window = 1, 3000
    with pytest.raises(TransferError, match=r"rate limit.* in 3,001 seconds"):
        source().listing()


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        ("<html>", {}, "did not describe"),
        ([{"type": "file", "path": "../x", "oid": "0" * 40}], {}, "relative path"),
        ([{"type": "file", "path": "LICENSE"}], {}, "no hash"),
        ([], {}, "holds no files"),
        ([], {"Link": '</x?cursor=1>; rel="next"'}, "does not end"),
    ],
)
def test_a_tree_that_cannot_be_trusted_is_refused(source, hub, body, headers, cause):
    hub.before = lambda request: (
        "/tree/" in request.path and hub.reply(request, 200, json.dumps(body), headers)
    )
    with pytest.raises(TransferError, match=cause):
        source().listing()


def test_token_sources_rank_as_they_do_for_the_hub_s_own_client(monkeypatch, tmp_path):
    def token_file(path, token):
        path.parent.mkdir(parents=True)
        path.write_text(f" {token}\r\n")

    assert source_class("huggingface").from_environment() is None
    token_file(Path.home() / ".cache/huggingface/token", "default")
    assert source_class("huggingface").from_environment().token == "default"
    for variable, inside in {"XDG_CACHE_HOME": "huggingface/token", "HF_HOME": "token"}.items():
        token_file(tmp_path / variable / inside, variable)
        monkeypatch.setenv(variable, str(tmp_path / variable))
        assert source_class("huggingface").from_environment().token == variable
    token_file(tmp_path / "named/file", "named")
    monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "named/file"))
    assert source_class("huggingface").from_environment().token == "named"
    for variable in ("HUGGING_FACE_HUB_TOKEN", "HF_TOKEN"):
        monkeypatch.setenv(variable, variable)
        assert source_class("huggingface").from_environment().token == variable
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    assert source_class("huggingface").from_environment() is None


def test_bad_settings_stop_before_any_request_and_are_not_echoed(source, hub, monkeypatch):
    with pytest.raises(UsageError, match="line break") as caught:
        source("hf_first\nhalf")
    assert "hf_first" not in str(caught.value)
    monkeypatch.setenv("HF_ENDPOINT", hub.url.removeprefix("http://"))
    with pytest.raises(UsageError, match="HF_ENDPOINT must be"):
        source()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(TransferError, match="HF_HUB_OFFLINE"):
        source()
    assert hub.requests == []


def test_a_token_is_checked_where_it_can_be(hub, client):
    assert source_class("huggingface").check_credential(Credential(TOKEN), client)
    with pytest.raises(LoginNeededError):
        source_class("huggingface").check_credential(Credential("hf_wrong"), client)
    hub.plain_proxy = True
    assert not source_class("huggingface").check_credential(Credential(TOKEN), client)


REAL_CLIENT = """
import json, sys
import huggingface_hub as hf

def outcome(repo, path="pretrain.csv", **options):
    try:
        hf.hf_hub_download(repo, path, repo_type="dataset", **options)
    except Exception as error:
        return type(error).__name__

tree = hf.list_repo_tree("org/set", repo_type="dataset", recursive=True)
files = [entry for entry in tree if hasattr(entry, "blob_id")]
info = hf.dataset_info("org/set")
print(json.dumps({
    "folder": hf.snapshot_download("org/set", repo_type="dataset", local_dir=sys.argv[1]),
    "hashes": {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files},
    "revision": [info.sha, info.card_data.license],
    "errors": [
        outcome("org/gated"), outcome("org/other"), outcome("org/set", "x"), outcome("org/set", revision="v9")
    ],
}))
"""


def test_the_hub_s_own_client_reads_the_stand_in_as_we_do(source, hub, tmp_path, monkeypatch):
    hub.page_size = 2
    hub.publish("org/gated", FILES).gated = True
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    # Its own process, since it reads HF_ENDPOINT once, on import.
    run = subprocess.run([sys.executable, "-c", REAL_CLIENT, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    theirs, ours = json.loads(run.stdout), source().listing()
    assert {path: Path(theirs["folder"], path).read_bytes() for path in FILES} == FILES
    assert theirs["hashes"] == {file.path: file.sha256 or file.git_sha1 for file in ours.files}
    assert theirs["revision"] == [ours.revision, ours.declared_licence]
    assert theirs["errors"] == [
        "GatedRepoError",
        "RepositoryNotFoundError",
        "RemoteEntryNotFoundError",
        "RevisionNotFoundError",
    ]
