"""Clients that work against the real hosts accept the stand-ins, so those are not made to suit datamgr."""

import shutil
import subprocess

import pytest
from requests.adapters import HTTPAdapter

from standins.github import REPO

DATA = b"id,question\n1,Made up?\n"


@pytest.fixture
def route(monkeypatch):
    """Sends `requests` to a stand-in, while the client goes on seeing the real names."""

    def to(site):
        send = HTTPAdapter.send

        def rerouted(adapter, request, **options):
            actual = request.copy()
            for prefix, target in site.rewrite.items():
                actual.url = (
                    actual.url.replace(prefix, target, 1) if actual.url.startswith(prefix) else actual.url
                )
            assert actual.url.startswith("http://127.0.0.1:")
            response = send(adapter, actual, **options | {"proxies": {}})
            response.url, response.request = request.url, request
            return response

        monkeypatch.setattr(HTTPAdapter, "send", rerouted)

    return to


def test_gdown_reads_drive(drive, route, tmp_path):
    gdown = pytest.importorskip("gdown")
    route(drive)
    options = {"use_cookies": False, "quiet": True}
    gdown.download(id=drive.share("preguntas ñ.csv", DATA, large=True).id, output=f"{tmp_path}/", **options)
    assert (tmp_path / "preguntas ñ.csv").read_bytes() == DATA
    gdown.download_folder(id=drive.share("all", {"en/a.csv": DATA}).id, output=f"{tmp_path}/all", **options)
    assert (tmp_path / "all/en/a.csv").read_bytes() == DATA
    with pytest.raises(gdown.exceptions.FileURLRetrievalError, match="Too many users"):
        gdown.download(id=drive.share("b.csv", DATA, refusal="quota").id, output=f"{tmp_path}/", **options)


@pytest.mark.parametrize("host", ["zenodo", "figshare"])
def test_pooch_reads_zenodo_and_figshare(host, request, route, tmp_path):
    pooch = pytest.importorskip("pooch")
    route(site := request.getfixturevalue(host))
    published = site.publish({"a.csv": DATA})
    fetcher = pooch.create(tmp_path, f"doi:{published.doi if host == 'zenodo' else published['doi']}/")
    fetcher.load_registry_from_doi()
    fetcher.fetch("a.csv")
    assert (tmp_path / "a.csv").read_bytes() == DATA


def test_pooch_reads_githubs_files_and_assets(github, route, tmp_path):
    pooch = pytest.importorskip("pooch")
    route(github)
    github.release("v1", {"a.csv": DATA})
    commit = github.push({"b.csv": DATA})
    for url in (
        f"github.com/{REPO}/releases/download/v1/a.csv",
        f"raw.githubusercontent.com/{REPO}/{commit}/b.csv",
    ):
        pooch.retrieve(f"https://{url}", None, "got", tmp_path / url[-5])
        assert (tmp_path / url[-5] / "got").read_bytes() == DATA


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_reads_githubs_refs(github):
    github.release("v1", {})
    listed = subprocess.check_output(["git", "ls-remote", f"{github.url}/github.com/{REPO}.git"], text=True)
    assert f"{github.refs['refs/tags/v1']}\trefs/tags/v1^{{}}" in listed.splitlines()
