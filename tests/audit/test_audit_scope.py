"""A limited audit says what it covers, counts the rest, and hides no open leak."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from datamgr.audit.assemble import make_audit
from datamgr.store.log import now

CLEAN = "No finding needs action now"
RELEASED = Path(__file__).parents[1] / "compatibility" / "releases" / "0.1.0"


def kinds(report):
    return {(found["kind"], found["severity"]) for found in report["findings"]}


def test_an_open_leak_shows_whatever_the_period(holder, days_ago):
    days_ago(40)
    holder.leak()
    days_ago(0)
    for period in (("--since", holder.in_days(-5)), ("--until", holder.in_days(-60))):
        leak = holder.findings(*period)["leak-found", "ward@1"]
        assert (leak["severity"], "outside this report's period" in leak["detail"]) == ("high", True)
        assert "1 finding needs action now." in holder.page(*period)


def test_a_merge_keeps_what_a_later_bundles_period_leaves_out(holder, days_ago):
    days_ago(40)
    holder.leak()
    holder.run("export", "ward", holder.files / "out", status=3)
    whole = holder.bundle()
    days_ago(0)
    recent = holder.bundle("--since", holder.in_days(-5))
    assert ("leak-found", "high") in kinds(holder.merged(recent))
    both = [found["kind"] for found in holder.merged(whole, recent)["findings"]]
    assert (both.count("leak-found"), both.count("export-refused")) == (1, 1)


def test_a_merge_distrusts_a_period_that_counted_nothing_outside_it(holder, days_ago, monkeypatch):
    days_ago(40)
    holder.leak()
    whole = holder.bundle()
    days_ago(0)

    def as_released(*arguments):
        audit = make_audit(*arguments)
        told = [found for found in audit.findings if found.kind not in ("leak-found", "outside-scope")]
        return audit.model_copy(update={"outside": None, "findings": told})

    monkeypatch.setattr("datamgr.operations.audit.make_audit", as_released)
    recent = holder.bundle("--since", holder.in_days(-5))
    assert ("leak-found", "high") in kinds(holder.merged(whole, recent))
    assert ("outside-scope", "medium") in kinds(holder.merged(recent))
    assert CLEAN not in (holder.files / f"lab-{holder.audits}" / "report.html").read_text(encoding="utf-8")


def test_a_merge_of_a_released_bundle_tells_of_no_limit(holder):
    lab = holder.merged(RELEASED / "bundle", "--key", RELEASED / "signer.pem")
    assert {row["dataset"]["name"] for row in lab["datasets"]} >= {"agreed", "open", "removed"}
    assert "outside-scope" not in dict(kinds(lab))


def test_one_datasets_audit_claims_nothing_of_the_others(holder):
    holder.leak()
    holder.hold("notes")
    holder.run("export", "ward", holder.files / "out", status=3)
    bundle = holder.bundle("notes")
    audit = json.loads((bundle / "data" / "audit.json").read_bytes())
    counted = {key: audit["outside"][key] for key in ("datasets", "held", "restricted", "scans", "exports")}
    assert set(counted.values()) == {1}
    assert audit["outside"]["findings"]["high"] == 1
    assert ("outside-scope", "high") in kinds(audit)
    page = (bundle / "data" / "report.html").read_text(encoding="utf-8")
    false = [CLEAN, "No scan was run", "None is restricted", "none was refused", "No dataset has been"]
    assert [claim for claim in false if claim in page] == []
    for file in ("README.txt", *(f"data/{n}" for n in ("report.html", "inventory.csv", "bom.cdx.json"))):
        assert "1 other dataset (1 held, 1 of them restricted)" in (bundle / file).read_text(encoding="utf-8")
    assert ("outside-scope", "high") in kinds(holder.merged(bundle))


def test_nothing_is_claimed_of_days_to_come(holder):
    holder.hold("notes")
    refused = holder.run("audit", "export", holder.files / "x", "--since", holder.in_days(1), status=2)
    assert "in the future" in refused.err
    assert not (holder.files / "x").exists()
    assert holder.audit("--until", "2099-01-01")["scope"]["until"] == str(now().date())


def leak_kinds(holder):
    return [kind for kind, _ in holder.findings() if kind.startswith(("leak", "contamination"))]


@pytest.mark.parametrize("mend", [Path.unlink, lambda file: file.write_text("Nothing here.")])
def test_only_a_clean_scan_of_the_same_place_closes_a_leak(holder, mend):
    copy = holder.leak()
    (copy.parent / "other.txt").write_text("Nothing here.")
    holder.run("scan", copy.parent / "other.txt")
    mend(copy)
    assert leak_kinds(holder) == ["leak-found"]
    before = holder.bundle()
    holder.run("scan", copy.parent)
    assert leak_kinds(holder) == ["leak-closed"]
    assert "leak-found" not in dict(kinds(holder.merged(before, holder.bundle())))
    shutil.copy(holder.files / "own" / "ward" / "notes.csv", copy)
    holder.run("scan", copy, status=1)
    assert leak_kinds(holder) == ["leak-found", "leak-closed"]


def test_a_leak_in_two_places_stays_open_until_both_are_clean(holder):
    first = holder.leak()
    second = Path(shutil.copytree(first.parent, holder.files / "elsewhere"), first.name)
    holder.run("scan", first.parent, second.parent, status=1)
    for copy, open_after in ((first, True), (second, False)):
        copy.write_text("Nothing here.")
        holder.run("scan", copy.parent)
        assert ("leak-found" in leak_kinds(holder)) == open_after


def test_a_scan_that_could_not_read_the_file_closes_nothing(holder):
    copy = holder.leak()
    copy.write_bytes(b"PK\x03\x04 cut short")
    assert holder.json("scan", copy.parent, status=None)["skipped"]
    assert leak_kinds(holder) == ["leak-found"]


def test_a_leak_in_history_is_not_closed_by_clean_files(holder, monkeypatch):
    def git(*arguments):
        subprocess.run(
            ["git", "-c", "user.name=Lab", "-c", "user.email=l@example.org", *arguments], check=True
        )

    copy = holder.leak()
    monkeypatch.chdir(copy.parent)
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Add notes")
    holder.run("scan", "--history", status=1)
    copy.write_text("Nothing here.")
    holder.run("scan", ".")
    assert leak_kinds(holder) == ["leak-found", "leak-closed"]
    git("commit", "--amend", "-qam", "Add nothing")
    git("reflog", "expire", "--expire=now", "--all")
    holder.run("scan", "--history")
    assert leak_kinds(holder) == ["leak-closed"]


def test_a_leak_logged_with_no_place_is_never_called_closed(holder, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr("datamgr.scanning.leak_log._Places.of", lambda *_: [])
        copy = holder.leak()
    copy.write_text("Nothing here.")
    holder.run("scan", copy.parent)
    assert leak_kinds(holder) == ["leak-unconfirmed"]


def test_a_limited_audit_looks_at_the_files_that_it_leaves_out(holder):
    holder.hold("notes")
    (holder.hold("other") / "notes.csv").write_text("Changed.")
    assert ("outside-scope", "high") in kinds(holder.audit("notes"))
