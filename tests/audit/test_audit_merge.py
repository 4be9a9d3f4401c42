import csv
import json
from datetime import timedelta

from datamgr.audit import merge as audit_merge
from datamgr.store.log import now
from support import flip_byte


def kinds(lab):
    return [
        (found["kind"], found["holder"]) for found in lab["findings"] if found["kind"] != "never-verified"
    ]


def holdings(lab):
    return [(row["dataset"]["name"], row["holder"], row["dataset"]["status"]) for row in lab["datasets"]]


def test_one_report_says_who_holds_what_under_which_acceptance_until_when(holder, second, tmp_path):
    for person, days in ((holder, 400), (second, 5)):
        person.hold("ward", "confidential")
        person.accept("ward", "--expires", person.in_days(days))
    bundles = [holder.bundle("--by", "Fellow"), second.bundle("--by", "Student")]
    keys = ["--key", holder.key(), "--key", second.key()]
    assert "Student" in holder.run("audit", "merge", *bundles, *keys, "--output", tmp_path / "lab").out
    lab = json.loads((tmp_path / "lab" / "lab.json").read_bytes())
    assert holdings(lab) == [("ward", "Fellow", "held"), ("ward", "Student", "held")]
    assert kinds(lab) == [("acceptance-expiring", "Student")]
    expiry = (tmp_path / "lab" / "report.html").read_text(encoding="utf-8").partition('id="expiry"')[2]
    assert expiry.index("5 days") < expiry.index("400 days")


def test_a_changed_bundle_or_an_unknown_signer_stops_it(holder, bundle, tmp_path):
    own, output = holder.bundle(), ("--output", tmp_path / "lab")
    ran = holder.run("audit", "merge", own, bundle, "--key", holder.key(), *output, status=1)
    assert "another key" in ran.out
    flip_byte(bundle / "data" / "inventory.csv")
    assert (
        "inventory.csv has been changed" in holder.run("audit", "merge", own, bundle, *output, status=1).out
    )
    assert not (tmp_path / "lab").exists()


def test_two_signers_who_claim_one_name_are_told_apart_and_unconfirmed(holder, second):
    lab = holder.merged(holder.bundle("--by", "Fellow"), second.bundle("--by", "Fellow"))
    assert len({who for kind, who in kinds(lab) if kind == "signer-unconfirmed"}) == 2


def test_each_dataset_comes_from_the_latest_bundle_that_covers_it(holder):
    holder.hold("one")
    oldest = holder.bundle("--by", "Fellow")
    holder.hold("two")
    full = holder.bundle()
    holder.run("remove", "one", "--yes")
    lab = holder.merged(full, holder.bundle("one"), oldest, full)
    assert holdings(lab) == [("one", "Fellow", "removed"), ("two", "Fellow", "held")]
    assert [bundle["superseded"] for bundle in lab["bundles"]] == [False, False, True]


def test_two_bundles_of_one_second_each_give_their_own_scope_to_their_holdings(holder, tmp_path, monkeypatch):
    holder.hold("one")
    holder.hold("two")
    moment = now()
    monkeypatch.setattr("datamgr.audit.assemble.now", lambda: moment)
    holder.run("audit", "merge", holder.bundle("one"), holder.bundle("two"), "--output", tmp_path / "lab")
    rows = list(csv.DictReader((tmp_path / "lab/holdings.csv").read_text("utf-8-sig").splitlines()))
    assert len({row["as of"] for row in rows}) == 1
    assert len({row["its audit covers"] for row in rows}) == 2


def test_expiry_is_judged_on_the_day_of_the_merge(holder, monkeypatch):
    holder.hold("notes")
    holder.accept("notes", "--expires", holder.in_days(20))
    bundle = holder.bundle()
    monkeypatch.setattr(audit_merge, "now", lambda: now() + timedelta(days=100))
    lab = holder.merged(bundle, "--key", holder.key())
    assert [kind for kind, _ in kinds(lab)] == ["acceptance-expired", "old-audit"]


def test_a_later_bundle_with_less_history_is_a_finding(holder, monkeypatch):
    key = holder.key()
    old = (holder.home / "manifest.db").read_bytes()
    holder.hold("notes")
    earlier = holder.bundle()
    (holder.home / "manifest.db").write_bytes(old)
    monkeypatch.setattr("datamgr.audit.assemble.now", lambda: now() + timedelta(hours=1))
    assert kinds(holder.merged(earlier, holder.bundle(), "--key", key))[0][0] == "log-rolled-back"


def test_the_report_never_overwrites_anything_or_lands_in_a_bundle(user, bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({user.json("audit", "merge", bundle)["path"] for _ in range(2)}) == 2
    user.run("audit", "merge", bundle, "--output", "lab.html")
    assert (tmp_path / "lab.html").is_file()
    user.run("audit", "merge", bundle, "--output", "lab.html", status=2)
    user.run("audit", "merge", bundle, "--output", bundle / "lab", status=2)
