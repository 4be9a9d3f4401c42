"""Addresses that do not end in a file's name, and what a chain of redirects may carry."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.catalog.base import check_relative_path
from datamgr.catalog.links import sources_of
from datamgr.sources.names import attachment_name
from datamgr.transfer import Client
from datamgr.transfer.hosts import proxy_for
from datamgr.transfer.routes import origin_of
from standins.files import FileServer


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("attachment; filename=plain.csv", "plain.csv"),
        ("attachment; filename=\"e.csv\"; filename*=UTF-8''%C3%A9.csv", "é.csv"),
        ('attachment; FILENAME="a;b.csv"', "a;b.csv"),
        ('attachment; filename="../../.bashrc"', "bashrc"),
        ("attachment; filename*=UTF-8''..%5C..%5Cx%1B%E2%80%AE.csv", "x.csv"),
        ('attachment; filename="nul.txt"', "_nul.txt"),
        ('attachment; filename=".."', None),
        ("inline", None),
    ],
)
def test_a_servers_name_for_a_file_is_made_safe(header, name):
    assert attachment_name(header) == name


@given(
    st.sampled_from(["filename=", "filename*=", "filename*=UTF-8''", "filename*0*="]), st.text(max_size=400)
)
def test_no_header_gives_a_name_that_leaves_the_folder(key, value):
    if name := attachment_name(f"attachment; {key}{value}"):
        assert check_relative_path(name).isprintable()
        assert "/" not in name
        assert len(name.encode()) <= 201


def test_an_unnamed_address_takes_its_servers_name_and_has_rows(user, server):
    server.files |= {"download/6qdas": b"id\n1\n2\n", "b.csv": b"id\n3\n"}
    server.headers["download/6qdas"] = {"Content-Disposition": 'attachment; filename="a.csv"'}
    user.run("add", "theirs", *map(server.url_of, server.files), "--terms", "MIT")
    user.run("fetch", "theirs")
    assert {t["file"]: t["rows"] for t in user.json("show", "theirs")["tables"]} == {"a.csv": 2, "b.csv": 1}


def test_a_cookie_lasts_for_one_chain_and_stays_with_its_host(server):
    with FileServer({"c": b"data"}, host="127.0.0.2") as elsewhere, Client({}) as client:
        server.inject("a", lambda r: server.reply(r, 302, "", {"Location": "/b", "Set-Cookie": "pass=1"}))
        server.redirect("b", elsewhere.url_of("c"))
        client.request("GET", server.url_of("a"))
        client.request("GET", server.url_of("b"))
    assert [request.cookies for request in server.requests] == [{}, {"pass": "1"}, {}]
    assert [request.cookies for request in elsewhere.requests] == [{}, {}]


@pytest.mark.parametrize(
    ("host", "direct"),
    [("192.0.2.7", True), ("[2001:db8::5]", True), ("a.lab.example", True), ("198.51.100.7", False)],
)
def test_no_proxy_takes_ranges(monkeypatch, host, direct):
    monkeypatch.setenv("NO_PROXY", ".lab.example, 192.0.2.0/24,2001:db8::/32")
    assert (proxy_for(origin_of(f"https://{host}/")) is None) == direct


def test_a_pinned_size_spares_the_request_for_it(user, server):
    server.files["a.csv"] = data = b"id\n1\n"
    user.run("add", "theirs", server.url_of("a.csv"), "--terms", "MIT")
    pin = {"path": "a.csv", "sha256": hashlib.sha256(data).hexdigest(), "bytes": len(data)}
    user.write("manifests/theirs.toml", {"name": "theirs", "files": [pin]})
    user.run("fetch", "theirs")
    assert [request.method for request in server.requests] == ["GET"]


@pytest.mark.parametrize(
    "link",
    [
        "https://github.com/o/r/blob/main/data/a.csv?raw=true",
        "https://github.com/o/r/raw/main/data/a.csv",
        "http://raw.githubusercontent.com/o/r/main/data/a.csv",
        "https://github.com/o/r/releases/download/v1/a.csv",
        "https://huggingface.co/datasets/o/r/resolve/main/data/a.csv?download=true",
        "https://huggingface.co/datasets/o/r/raw/main/data/a.csv",
        "https://zenodo.org/record/7/files/a.csv?download=1",
        "https://physionet.org/files/sample/1.0/a.csv",
        "https://example.org/LICENSE",
        "https://raw.githubusercontent.com/o/r/main/data/train?token=made-up",
        "https://github.com/o/r/releases/download/v1/train",
        "https://huggingface.co/datasets/o/r/resolve/main/data/train",
        "https://huggingface.co/datasets/ownerless/resolve/main/a.csv",
    ],
)
def test_with_terms_a_link_straight_to_a_file_gives_the_recipe_that_it_always_did(link):
    assert sources_of([link]) == [{"kind": "url", "files": [{"url": link}]}]


@pytest.mark.parametrize(
    ("pasted", "link"),
    [
        ("https://doi.org/10.5281/zenodo.7.", "10.5281/zenodo.7"),
        ("https://doi.org/10.5281%2Fzenodo.7", "10.5281/zenodo.7"),
        ("(doi:10.6084/m9.figshare.12345.v2),", "10.6084/m9.figshare.12345.v2"),
        ("<https://zenodo.org/records/7>", "10.5281/zenodo.7"),
        ("github.com/o/r.", "https://github.com/o/r"),
        ("https://physionet.org/content/sample/1.0/.", "physionet://sample/1.0"),
        ("drive.google.com/file/d/abc/view;", "https://drive.google.com/file/d/abc/view"),
        ("drive.google.com/drive/folders/abc", "https://drive.google.com/drive/folders/abc"),
    ],
)
def test_a_link_may_keep_the_punctuation_of_its_sentence(pasted, link):
    assert sources_of([pasted]) == sources_of([link])


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("https://www.dropbox.com/scl/fi/abc/a.csv?rlkey=k&dl=0", "/scl/fi/abc/a.csv?rlkey=k&dl=1"),
        ("https://www.dropbox.com/s/abc/a.csv", "/s/abc/a.csv?dl=1"),
        ("https://www.dropbox.com/s/abc/a.csv?raw=1", "/s/abc/a.csv?raw=1"),
        ("https://osf.io/abc12/", "/abc12/download"),
        ("https://osf.io/abc12?view_only=k", "/abc12/download?view_only=k"),
        ("https://osf.io/download/abc12/", "/download/abc12/"),
    ],
)
def test_a_link_to_a_files_page_fetches_the_file(user, server, link, target):
    for site in ("https://www.dropbox.com/", "https://osf.io/"):
        user.rewrite(site, f"{server.url}/")
    server.files[target[1:].partition("?")[0]] = b"id\n1\n"
    user.run("add", "theirs", link, "--terms", "MIT")
    user.run("fetch", "theirs")
    assert {request.target for request in server.requests} == {target}
