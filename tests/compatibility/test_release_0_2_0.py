"""What 0.2.0 was the first to store: runs, outputs, colleagues, places of leaks and a spool."""

import sys

import pytest

from compatibility.released import Release, holds
from standins.physionet import PhysioNet


@pytest.fixture
def release(tmp_path):
    return Release("0.2.0", tmp_path)


@pytest.fixture(params=["", "1"], ids=["writable", "read-only"])
def owner(request, release, tmp_path):
    release.owner.env |= {"DATAMGR_READONLY": request.param, "DATAMGR_SPOOL": str(tmp_path / "new spool")}
    return release.owner


def test_runs_outputs_and_colleagues_open_whole(release, owner):
    assert holds(owner.json("runs")["runs"], release.expected["runs"])
    for name, then in release.expected["show"].items():
        now = owner.json("show", name)
        keys = ("derived", "made", "account_acceptances", "account_standing", "acceptance", "restricted")
        changed = ["restricted"] if name == "open-model" else []  # until its parents are stated
        assert [key for key in keys if not holds(now[key], then[key])] == changed, name


def test_each_use_gets_the_answer_that_it_got_once_an_unwatched_output_has_its_parents_stated(release, owner):
    release.owner.run("check", "open-model", "--use", "redistribute", status=3)
    stating = ["--reads", "open", "--output", release.folder / "work" / "open-model", "--as", "open-model"]
    release.owner.run("run", *stating, "--", sys.executable, "-c", "", env={"DATAMGR_READONLY": ""})
    for name, then in release.expected["check"].items():
        assert {use: owner.run("check", name, "--use", use, status=None).status for use in then} == then, name
    owner.run("check", "ward", "--use", "online-service", "--host", "service.test")
    owner.run("check", "ward", "--use", "online-service", "--host", "other.test", status=3)


def test_the_waiting_spool_is_taken_in_once(release):
    for _ in range(2):
        log = release.owner.json("log", env={"DATAMGR_SPOOL": str(release.folder / "spool")})
        assert holds(log["events"], release.expected["events"] + release.expected["spooled"])
        assert log["chain"]["broken_at"] is None


def test_the_leak_is_still_found_and_still_open(release, tmp_path):
    findings = release.owner.json("audit", "export", tmp_path / "audit")["findings"]
    now = {(one["kind"], one["dataset"]) for one in findings}
    assert {("leak-found", "ward@1.0"), ("send-refused", "ward@1.0")} <= now
    found = release.owner.json("scan", release.folder / "work" / "results", status=1)["findings"]
    assert {one["dataset"] for one in found} == {"ward"}


def test_the_stored_credential_still_logs_in(release):
    with PhysioNet() as site:
        site.publish("another", "1.0", {"rows.csv": b"a\n1\n"})
        release.owner.configure(rewrite=site.rewrite)
        terms = "physionet-credentialed-1.5.0"
        release.owner.run("add", "another", "physionet://another/1.0", "--terms", terms)
        release.owner.accept("another")
        release.owner.run("fetch", "another")
        assert release.owner.json("logout", "physionet")["dropped"]
        release.owner.run("remove", "another", "--yes")
        assert release.owner.run("fetch", "another", status=None).status != 0


def test_a_limited_bundle_merges_with_the_whole_one(release, user, tmp_path):
    bundles = [release.folder / "bundle", release.folder / "bundle-of-open"]
    signed = [*bundles, "--key", release.folder / "signer.pem"]
    lab = user.json("audit", "merge", *signed, "--output", tmp_path / "lab")["lab"]
    assert sorted(row["dataset"]["name"] for row in lab["datasets"]) == sorted(release.expected["show"])
    assert "leak-found" in {one["kind"] for one in lab["findings"]}
