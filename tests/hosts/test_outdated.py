import json
from urllib.parse import urlsplit

import pytest

from datamgr.catalog.catalog import shipped_catalog
from standins.archives import Figshare, Zenodo
from standins.drive import Drive
from standins.github import REPO, SITE, GitHub

DATA = b"id,question\n1,Made up?\n"


def answer(user, *names, status=0):
    (only,) = user.json("outdated", *names, status=status)["datasets"]
    return only


@pytest.fixture
def held(user, server):
    server.files["a.csv"] = DATA
    user.run("add", "theirs", server.url_of("a.csv"), "--terms", "MIT")
    user.run("fetch", "theirs")
    server.requests.clear()


def test_a_plain_address_is_current_changed_gone_or_unknown(held, user, server):
    assert answer(user)["unchecked"] == ["1 file compared by size alone"]
    assert [request.method for request in server.requests] == ["HEAD"]
    server.fail(None, 405)
    assert answer(user)["status"] == "current"
    server.files["a.csv"] += b"2,Too?\n"
    assert answer(user, status=1)["status"] == "changed"
    server.headers["a.csv"] = {"Content-Type": "text/html"}
    assert answer(user, status=5)["status"] == "unknown"
    del server.files["a.csv"]
    assert answer(user, status=1)["status"] == "gone"
    server.fail(None, 503, times=None)
    assert answer(user, status=5)["status"] == "unknown"


def test_the_last_answer_shows_until_the_copy_changes(held, user, server, tmp_path):
    server.files["a.csv"] += b"2,Too?\n"
    assert "other bytes for a.csv" in user.run("outdated", status=1).out
    assert "changed at source" in user.run("list").out
    assert "At its source" in user.run("show", "theirs").out
    user.run("audit", "export", tmp_path / "audit", status=None)
    audit = json.loads((tmp_path / "audit/data/audit.json").read_text())
    assert audit["datasets"][0]["holding"]["upstream"]["status"] == "changed"
    assert "not-at-source" in [finding["kind"] for finding in audit["findings"]]
    user.run("fetch", "theirs", "--refresh", "--repin", "Revised")
    assert user.json("show", "theirs")["upstream"] is None
    assert answer(user)["status"] == "current"


def test_a_later_version_in_the_catalog_is_newer(held, user, server):
    user.run("add", "theirs@2", server.url_of("a.csv"), "--terms", "MIT")
    assert answer(user, status=1)["latest"] == "2"


def test_a_folder_has_no_source_to_ask(user, tmp_path):
    user.run("add", "ours", tmp_path, "--terms", "MIT")
    assert answer(user, "ours")["status"] == "unknown"


def test_only_a_commit_that_changes_the_files_is_newer(user, github, hub):
    def publish(files):
        return github.push(files), hub.publish("org/name", files).commit

    first, _ = publish({"a.csv": DATA})
    links = [
        f"{SITE}/blob/main/a.csv",
        "hf://datasets/org/name",
        f"https://raw.githubusercontent.com/{REPO}/{first}/a.csv",
    ]
    for number, link in enumerate(links):
        user.run("add", f"set{number}", link, "--terms", "MIT")
        user.run("fetch", f"set{number}")
    publish({"a.csv": DATA, "README.md": b"Made up"})
    assert [one["status"] for one in user.json("outdated")["datasets"]] == ["current"] * 3
    commits = publish({"a.csv": DATA + b"2,Too?\n"})
    found = user.json("outdated", status=1)["datasets"]
    assert [(one["status"], one["latest"]) for one in found] == [("newer", c) for c in (*commits, "HEAD")]
    del hub.repos["org/name"]
    assert answer(user, "set1", status=1)["status"] == "gone"


def test_physionet_tells_of_a_newer_and_a_withdrawn_version_with_no_login(user, physionet):
    user.env = {"DATAMGR_HOME": user.env["DATAMGR_HOME"]}
    assert "approved account" in answer(user, "mimic-iv-note")["unchecked"][0]
    physionet.publish("mimic-iv-note", "2.10", {})
    assert answer(user, "mimic-iv-note", status=1)["latest"] == "2.10"
    physionet.projects["mimic-iv-note", "2.2"].closed = "withdrawn"
    gone = answer(user, "mimic-iv-note", status=1)
    assert (gone["status"], gone["latest"]) == ("gone", "2.10")
    assert "withdrawn" in gone["detail"]
    assert not physionet.downloads


def test_a_wrong_physionet_password_is_not_current(user, physionet):
    user.env |= physionet.environment | {"PHYSIONET_PASSWORD": "wrong"}
    assert answer(user, "mimic-iv-note", status=4)["status"] == "unknown"


@pytest.mark.parametrize("earlier", [[], ["v0"]])
def test_a_prerelease_is_neither_gone_nor_behind_an_earlier_release(user, github, earlier):
    github.prereleases = {"rc1", "rc2"}
    for tag in [*earlier, "rc1"]:
        github.release(tag, {"a.csv": DATA})
    user.run("add", "theirs", f"{SITE}/releases/tag/rc1", "--terms", "MIT")
    assert answer(user, "theirs")["status"] == "current"
    github.release("rc2", {"a.csv": DATA})
    assert answer(user, "theirs", status=1)["latest"] == "rc2"


def test_all_finds_every_dead_recipe(user, server):
    recipes = shipped_catalog().recipes
    hosts = {urlsplit(url).hostname for recipe in recipes.values() for url, _ in recipe.official.addresses()}
    for host in {
        *hosts,
        *Drive.hosts,
        *GitHub.hosts,
        *Figshare.hosts,
        *Zenodo.hosts,
        "huggingface.co",
        "physionet.org",
    }:
        user.rewrite(f"https://{host}/", f"{server.url}/{host}/")
    found = user.json("outdated", "--all", status=1)["datasets"]
    expected = {ref: "gone" if recipe.official.downloads else "unknown" for ref, recipe in recipes.items()}
    assert {f"{one['name']}@{one['version']}": one["status"] for one in found} == expected
    assert user.events() == []


def test_the_log_keeps_its_columns_beside_a_long_action(held, user):
    user.run("outdated")
    fetched, asked = user.run("log").out.splitlines()[:2]
    assert "outdated" in asked
    assert fetched.index(" ok ") == asked.index(" ok ")


def test_a_shipped_namesake_is_no_newer_version_of_the_users_own(user, server):
    server.files["a.csv"] = DATA
    user.run("add", "medqa", server.url_of("a.csv"), "--terms", "MIT")
    user.run("fetch", "medqa")
    assert answer(user)["status"] == "current"
