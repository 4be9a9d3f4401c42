import hashlib
import random
import zipfile

import pytest

from datamgr.sources import answers
from datamgr.sources.generated import repack
from standins.github import REPO, SITE, TOKEN

FILES = {"LICENSE": b"Made up", "a/x.csv": b"id\n1\n", "a/b/y.csv": b"id\n2\n", "c/x.csv": b"id\n3\n"}


def fetched(user, *links, status=0):
    user.run("add", "theirs", *links, "--terms", "MIT")
    ran = user.run("fetch", "theirs", status=status)
    return sorted(file["path"] for file in user.json("show", "theirs")["files"]), ran.text


def test_links_to_several_files_make_one_source_with_the_licence(user, github):
    commit = github.push(FILES)
    links = [f"{SITE}/blob/{commit[:7]}/{path}" for path in ("a/x.csv", "c/x.csv")]
    assert fetched(user, *links)[0] == ["LICENSE", "a/x.csv", "c/x.csv"]
    assert user.json("show", "theirs")["revision"] == commit
    assert not [request for request in github.requests if request.method == "HEAD"]


def test_a_link_straight_to_a_file_stays_a_plain_address(user, github):
    github.push(FILES)
    assert fetched(user, f"https://raw.githubusercontent.com/{REPO}/main/a/x.csv")[0] == ["x.csv"]
    assert not github.asked("api.github.com")


@pytest.mark.parametrize(("link", "count"), [("/tree/main/a", 3), ("", 4)])
def test_a_truncated_tree_is_walked_to_its_end(user, github, link, count):
    github.push(FILES)
    github.most_entries = 3
    assert len(fetched(user, SITE + link)[0]) == count


def test_a_symbolic_link_is_named_and_left_out(user, github):
    github.push(FILES)
    github.links.add("a/x.csv")
    paths, text = fetched(user, f"{SITE}/tree/main/a")
    assert paths == ["LICENSE", "a/b/y.csv"]
    assert "a/x.csv is a symbolic link" in text


def test_a_spent_allowance_is_no_refusal_of_access_and_a_token_lifts_it(user, github):
    github.push(FILES)
    github.allowance = 0
    assert "GITHUB_TOKEN" in fetched(user, SITE, status=5)[1]
    user.run("login", "github", input=TOKEN)
    assert "saved login" in user.run("fetch", "theirs", env={"GITHUB_TOKEN": "expired"}).err
    signed = {request.path.split("/")[1] for request in github.requests if request.headers["Authorization"]}
    assert signed == {"api.github.com"}


@pytest.mark.parametrize("terms", [["--terms", "MIT"], []])
def test_an_archive_with_other_bytes_each_time_is_rebuilt(user, other, github, server, terms, tmp_path):
    github.push(FILES)
    user.run("add", "theirs", f"{SITE}/archive/main.zip", *terms)
    server.cut(None, 100)
    user.run("fetch", "theirs")
    assert user.json("show", "theirs")["rows"] == 3
    first = server.files["codeload"]
    user.run("lock", "theirs", "-o", lock := tmp_path / "datamgr.lock")
    other.run("rebuild", "--lock", lock)
    assert server.files["codeload"] != first
    other.run("verify", "--lock", lock)
    assert user.json("outdated")["datasets"][0]["status"] == "current"


def test_an_archive_with_a_damaged_member_is_asked_for_again(user, github, server):
    github.push({"notes.bin": (content := random.Random(0).randbytes(5000))})
    server.corrupt(None, at=2000)
    fetched(user, f"{SITE}/archive/main.zip")
    assert zipfile.ZipFile(user.folder("theirs") / "main.zip").read("questions-main/notes.bin") == content


def test_an_archive_is_held_to_its_members(user, github):
    listed = "".join(
        f"{hashlib.sha256(FILES[p]).hexdigest()}  {p}\n" for p in sorted(FILES) if p != "LICENSE"
    )
    members = {"match": "*.csv", "sha256": hashlib.sha256(listed.encode()).hexdigest()}
    source = {"kind": "github", "repo": REPO, "archive": True, "members": members}
    for name, change, status in (("same", {"LICENSE": b"Other"}, 0), ("edited", {"c/x.csv": b"id\n4\n"}, 1)):
        github.push(FILES | change)
        user.write(f"recipes/{name}.toml", {"name": name, "terms": "MIT", "sources": [source]})
        user.run("fetch", name, status=status)


def test_the_repacked_form_never_changes(tmp_path):
    """Lock files hold its hash."""
    with zipfile.ZipFile(tmp_path / "sent.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in (FILES | {"é.txt": b""}).items():
            archive.writestr(f"any-name/{path}", content)
    assert repack(tmp_path / "sent.zip", tmp_path / "stable.zip", "top")
    digest = hashlib.sha256((tmp_path / "stable.zip").read_bytes()).hexdigest()
    assert digest == "e5ca1f3f24389ff3c6e77e7ad20dda6d9ec37ebdcfde990b391d7b9aaab29cb0"


def test_a_link_to_a_file_that_is_gone_does_not_take_its_namesake(user, github):
    github.push(FILES)
    paths, text = fetched(user, f"{SITE}/blob/main/y.csv", status=5)
    assert paths == []
    assert "has no file 'y.csv'" in text


@pytest.mark.parametrize("link", [f"{SITE}/tree/main/c", f"{answers.RAW}/{REPO}/main/c/x.csv"])
def test_the_raw_hosts_limit_is_waited_for_and_a_token_lifts_it(user, github, link, monkeypatch):
    monkeypatch.setattr(answers, "RAW_WAIT", 10_000)  # too long to wait, so that it is told at once
    github.push(FILES)
    user.run("add", "theirs", link, "--terms", "MIT")
    github.raw_refusals = 1000
    assert "GITHUB_TOKEN" in user.run("fetch", "theirs", status=5).err
    assert github.raw_refusals >= 998  # no quick retries
    user.run("login", "github", input=TOKEN)
    user.run("fetch", "theirs")


def test_a_stale_token_spoils_no_raw_download_and_makes_nothing_gone(user, github):
    github.push(FILES)
    user.env["GITHUB_TOKEN"] = "expired"
    fetched(user, f"{answers.RAW}/{REPO}/main/c/x.csv")
    github.raw_refusals = 1000
    assert "may have expired" in user.run("outdated", "theirs", status=5).text


def test_an_odd_name_blocks_nothing_that_does_not_need_it(user, github):
    github.push(FILES | {"c/Icon\r": b"", "elsewhere/a\nb": b"x"})
    assert fetched(user, f"{SITE}/tree/main/c")[0] == ["LICENSE", "c/x.csv"]
    user.run("add", "all", SITE, "--terms", "MIT")
    assert r"'elsewhere/a\nb'" in user.run("fetch", "all", status=5).err
