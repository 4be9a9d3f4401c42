import json

import pytest

from standins.journal import NAME, JournalSite, Subscriber
from standins.journal_pages import made_up_links
from standins.locking import Lab, kinds


@pytest.fixture
def site():
    with JournalSite(made_up_links(6)) as site:
        yield site


@pytest.fixture
def reader(site, tmp_path):
    return Subscriber(tmp_path / "reader", site)


@pytest.fixture
def other(site, server, tmp_path):
    """With no recipe of their own."""
    lab = Lab(tmp_path / "other", server, tmp_path / "datamgr.lock")
    lab.configure(rewrite=site.rewrite)
    return lab


def lock(reader, other, status=0):
    return reader.run("lock", "--output", other.lock_file, status=status)


def accept(other, site, *how):
    site.requests.clear()
    other.rebuild(status=3)
    assert not site.requests
    other.accept(NAME, *(how or ("--reference", "Library licence 7")))


def test_two_homes_agree_although_their_pages_differ(reader, other, site):
    reader.fetch()
    lock(reader, other)
    written = other.lock_file.read_text()
    assert "pages/" not in written
    assert "licence 42" not in written
    accept(other, site)
    other.rebuild("--delay", "0")
    page = next((reader.folder(NAME) / "pages").iterdir())
    assert page.read_bytes() != (other.folder(NAME) / "pages" / page.name).read_bytes()
    assert other.lock() == written
    other.check()
    assert other.json("cite", "--lock", other.lock_file)["warnings"] == []


def test_one_edited_case_is_named(reader, other, site):
    reader.fetch()
    lock(reader, other)
    accept(other, site)
    site.trouble[3] = "edited"
    assert kinds(other.rebuild("--delay", "0", status=1)) == [("changed", "case 3")]
    assert kinds(other.check(status=1)) == [("changed", "case 3")]
    assert "not the locked one" in " ".join(other.json("cite", "--lock", other.lock_file)["warnings"])


def test_a_change_to_any_built_table_is_found(reader, other):
    reader.fetch()
    lock(reader, other)
    built, data = reader.folder(NAME) / "built", reader.home / "data"
    (built / "jama_raw.csv").write_text("link\n")
    assert kinds(other.check(data=data, status=1)) == [("changed", "built/jama_raw.csv")]
    (built / "cases.jsonl").write_text(json.dumps({"id": 0}))
    assert ("unreadable", None) in kinds(other.check(data=data, status=1))


def test_an_incomplete_set_is_locked_only_once_the_withdrawal_is_acknowledged(reader, other, site):
    site.trouble[2] = "removed"
    reader.fetch(status=1)
    assert "5 of 6 cases" in lock(reader, other, status=1).err
    reader.fetch("--repin", "Retracted by the journal")
    lock(reader, other)
    written = other.lock_file.read_text()
    accept(other, site)
    for report in (other.rebuild("--delay", "0"), other.check()):
        assert [(d["path"], d["reason"]) for d in report["deviations"]] == [
            ("case 2", "Retracted by the journal")
        ]
    assert 2 not in site.asked_for
    assert other.lock() == written


def test_a_case_that_cannot_be_had_is_named_and_cookies_and_limit_are_taken(reader, other, site, tmp_path):
    reader.fetch()
    lock(reader, other)
    accept(other, site)
    site.session = "abc"
    cookies = tmp_path / "cookies.txt"
    cookies.write_text("# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tabc\n")
    report = other.rebuild("--delay", "0", "--cookies", cookies, "--limit", "5", status=1)
    assert ("missing", "case 5") in kinds(report)
    other.rebuild("--delay", "0", "--cookies", cookies)


def test_cases_adopted_from_jama_raw_meet_a_lock_made_from_pages(reader, other, site):
    reader.fetch()
    lock(reader, other)
    accept(other, site, "--adopt-only")
    other.run("adopt", NAME, reader.folder(NAME) / "built/jama_raw.json")
    for report in (other.rebuild(), other.check()):
        assert "were not compared" in " ".join(report["datasets"][0]["notes"])
    assert not site.journal_requests


def test_a_local_link_list_is_adopted_first(reader, other, site, tmp_path):
    (tmp_path / "list").mkdir()
    (tmp_path / "list/links.json").write_bytes(site.list_bytes)
    reader.write_recipe(sources=[{"kind": "local", "folder": str(tmp_path / "list")}])
    reader.fetch()
    lock(reader, other)
    accept(other, site)
    other.rebuild(status=1)
    other.run("adopt", NAME, tmp_path / "list")
    other.rebuild("--delay", "0")
