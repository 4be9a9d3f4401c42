"""Each kind of link, from `add` to a rebuild in another lab."""

import hashlib
from typing import NamedTuple

import pytest

from standins.datasets import csv_bytes, prose
from standins.github import SITE
from support import flip_byte

ROWS = 300
DATA = csv_bytes([{"id": n, "question": prose(("question", n))} for n in range(ROWS)])
REVISED = DATA + b"9999,Is this a later question?\r\n"


class Case(NamedTuple):
    link: str
    path: str = "test.csv"
    evidence: str = "published"
    move_on: object = None  # publishes a later version


def drive_file(get):
    return Case(get("drive").share("test.csv", DATA, large=True).link, evidence="first-seen")


def drive_folder(get):
    return Case(get("drive").share("all", {"en/test.csv": DATA}).link, "en/test.csv", "first-seen")


def zenodo_concept(get):
    site = get("zenodo")
    first = site.publish({"test.csv": DATA})
    link = f"https://doi.org/10.5281/zenodo.{first.concept}"
    return Case(link, move_on=lambda: site.publish({"test.csv": REVISED}, after=first))


def zenodo_content(get):
    record = get("zenodo").publish({"test.csv": DATA, "other.csv": REVISED})
    return Case(f"https://zenodo.org/api/records/{record.id}/files/test.csv/content")


def figshare_article(get):
    site = get("figshare")
    site.publish({"en/test.csv": DATA})
    return Case(site.PAGE, "en/test.csv", move_on=lambda: site.publish({"en/test.csv": REVISED}))


def figshare_button(get):
    file = get("figshare").publish({"test.csv": DATA})["files"][0]
    return Case(f"https://figshare.com/ndownloader/files/{file['id']}", evidence="first-seen")


def github(link, **traits):
    def case(get):
        site = get("github")
        site.push({"README.md": b"Made up"})
        site.push({"data/test.csv": DATA, "train.csv": REVISED}, **traits)
        return Case(
            SITE + link, "data/test.csv", move_on=lambda: site.push({"data/test.csv": REVISED}, **traits)
        )

    return case


def github_release(get):
    site = get("github")
    site.release("v1", {"test.csv": DATA})
    return Case(f"{SITE}/releases/latest", move_on=lambda: site.release("v2", {"test.csv": REVISED}))


def hub(link, branch="main"):
    def case(get):
        def publish(content):
            files = {"en/test.csv": content, "de/test.csv": REVISED}
            get("hub").publish("org/name", files, lfs=["en/test.csv"], branch=branch)

        publish(DATA)
        return Case(link, "en/test.csv", move_on=lambda: publish(REVISED))

    return case


CASES = {
    **{case.__name__: case for case in (drive_file, drive_folder, zenodo_concept, zenodo_content)},
    **{case.__name__: case for case in (figshare_article, figshare_button, github_release)},
    "github_blob": github("/blob/main/data/test.csv#L3"),
    "github_branch_with_slash": github("/tree/fix/labels/data", branch="fix/labels"),
    "github_lfs": github("/tree/main/data/", lfs=["data/test.csv"]),
    "hub_tree": hub("https://huggingface.co/datasets/org/name/tree/main/en"),
    "hub_blob": hub("https://huggingface.co/datasets/org/name/blob/main/en/test.csv"),
    "hub_parquet": hub("hf://datasets/org/name@refs%2Fconvert%2Fparquet/en/", "refs/convert/parquet"),
}


@pytest.fixture(params=CASES)
def case(request, user, server):
    made = CASES[request.param](request.getfixturevalue)
    user.run("add", "questions", made.link, "--terms", "CC-BY-4.0")
    sites = {"drive", "zenodo", "figshare", "github", "hub"} & set(request.fixturenames)
    assert [request.getfixturevalue(name).requests for name in sites] == [[]]
    return made


def test_a_link_is_fetched_resumed_locked_and_rebuilt(case, user, other, server, tmp_path):
    server.cut(None, len(DATA) // 2, times=None)
    user.configure(network={"retries": 0})
    user.run("fetch", "questions", status=5)
    server.faults.clear()
    server.requests.clear()
    user.run("fetch", "questions")
    assert server.requests[-1].status == 206
    assert server.requests[-1].sent < len(DATA)

    shown = user.json("show", "questions")
    found = [(file["path"], file["sha256"], file["evidence"]) for file in shown["files"]]
    assert found == [(case.path, hashlib.sha256(DATA).hexdigest(), case.evidence)]
    assert shown["rows"] == ROWS
    assert user.json("outdated")["datasets"][0]["status"] == "current"

    lock = tmp_path / "datamgr.lock"
    user.run("lock", "questions", "-o", lock)
    assert "s3cr3t" not in lock.read_text() + user.run("log", "--json").text + str(shown)
    if case.move_on:
        case.move_on()
        server.requests.clear()
        assert user.json("outdated", status=1)["datasets"][0]["status"] == "newer"
        assert server.bytes_sent < 1000
        flip_byte(user.folder("questions") / case.path, at=30)
        user.run("fetch", "questions")
        assert (user.folder("questions") / case.path).read_bytes() == DATA
    other.run("rebuild", "--lock", lock)
    assert (other.folder("questions") / case.path).read_bytes() == DATA
    other.run("verify", "--lock", lock)


@pytest.mark.parametrize("case", ["zenodo_concept", "figshare_article", "github_blob"], indirect=True)
def test_bytes_that_fail_the_publishers_hash_are_not_recorded(case, user, server):
    server.corrupt(None, at=40, times=None)
    assert "hash" in user.run("fetch", "questions", status=1).err
    assert not user.json("show", "questions")["files"]
    assert list((user.home / "quarantine").rglob("*test.csv*"))
