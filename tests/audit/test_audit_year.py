"""A year of a lab of twelve, whose report must be right at each step."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from audit.year import MEMBERS, NOTES, UIDS, Lab

from standins.api import Api


@pytest.fixture
def lab(isolated, monkeypatch, server):
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("standing in for twelve accounts needs root, and POSIX ACLs")
    with tempfile.TemporaryDirectory() as folder, Api(names=["service.test", "other.test"]) as api:
        os.chmod(folder, 0o755)  # pytest's own folders keep other accounts out
        yield Lab(Path(folder), monkeypatch, server, api)


def test_the_lab_report_is_right_at_each_step_of_a_year(lab):
    steward, members = lab.steward, lab.members
    first, late, silent = MEMBERS[1:10], "student7", "student8"

    # Joining, and a shared copy.
    lab.on("2025-01-06")
    lab.agree("1", "2025-09-30", MEMBERS)
    steward.sign()
    steward.run("fetch", "ward")
    lab.on("2025-01-13")
    for name in first:
        lab.admit(name, *(["--expires", "2025-04-30"] if name == "student2" else []))
    lab.sync()
    for name in first:
        lab.adopt(name)
        if name == "postdoc2":
            os.utime(steward.folder("ward") / "notes.csv", (1, 1))
    report = lab.report("steward", *first)
    assert report.access == {"steward": ("2025-01-06", None)} | dict.fromkeys(first, ("2025-01-13", None))
    assert "1 dataset is held, in 1 separate holding. 1 of those is a copy" in report.text()
    assert (report.act_now, set(report.found("no-audit")), report.found("no-policy")) == (
        [],
        {late, silent},
        {},
    )

    # Two more join. One has a catalog of their own without the policy, and one never hands in an audit.
    lab.on("2025-02-17")
    lab.admit(late)
    lab.admit(silent)
    lab.sync()
    members[late].configure(catalogs=[], guard={"internal": ["*.test"]})
    for file in ("licenses/hospital.toml", "recipes/ward.toml"):
        members[late].write(file, (lab.catalog / file).read_text())
    lab.adopt(late)
    with members[late].running() as client:
        assert client.post("https://other.test/", content=NOTES[1]["note"]).status_code == 200
    report = lab.report("steward", late)
    assert report.facts("not checked") == [("Student7", "other.test", ["2025-02-17"])]
    assert [*report.found("no-policy"), *report.found("send-unchecked")] == ["Student7", "Student7"]
    assert "These hosts count as internal: *.test." in report.text()
    assert report.lab["no_audit"] == {"ward@1": [silent]}

    # A send under a written permission, and a model.
    lab.on("2025-03-03")
    sender, letter = members["postdoc1"], lab.folder / "letter.pdf"
    letter.write_text("No retention.")
    where = ["ward", "--use", "online-service", "--host", "service.test"]
    sender.run(
        "basis", *where, "--document", letter, "--grantor", "Privacy office", "--expires", "2025-08-31"
    )
    for day in ("2025-03-04", "2025-03-20"):
        lab.on(day)
        with sender.running(label="Summaries") as client:
            assert client.post("https://service.test/", content=NOTES[0]["note"]).status_code == 200
    model = lab.folder / "postdoc2" / "model"
    with members["postdoc2"].running(use="train", output=model, name="risk-model"):
        model.mkdir(exist_ok=True)
        (model / "weights.bin").write_bytes(os.urandom(4096))
        os.chown(model, UIDS["postdoc2"], -1)
    with members["student3"].running(use="train"):
        pass
    report = lab.report("postdoc1", "postdoc2", "student3")
    assert report.facts("sent") == [("Postdoc1", "service.test", ["2025-03-04", "2025-03-20"])]
    assert "from Privacy office" in report.found("data-sent")["Postdoc1"]
    assert report.facts("model") == [("Postdoc2", "risk-model@1", ["2025-03-20"])]
    assert list(report.found("model-unrecorded")) == ["Student3"]
    assert "2 datasets are held, in 2 separate holdings. 1 of those is a copy" in report.text()

    # A withdrawal, after which the guard stops the same request.
    lab.on("2025-04-07")
    sender.run("basis", *where, "--withdraw", "--reason", "The provider changed its retention")
    lab.on("2025-04-09")
    with sender.running(label="Summaries") as client:
        assert client.post("https://service.test/", content=NOTES[0]["note"]).status_code != 200
    report = lab.report("postdoc1")
    assert report.facts("stopped") == [("Postdoc1", "service.test", ["2025-04-09"])]
    assert len(report.facts("sent")) == 1
    assert "withdrawn on 7 Apr 2025" in report.found("basis-withdrawn")["Postdoc1"]

    # An acceptance runs out, and nobody syncs.
    lab.on("2025-05-10")
    assert lab.report().act_now == [("unaccepted-reader", "Steward")]
    lab.on("2025-05-18")
    lab.admit("student2")
    report = lab.report("steward")
    assert (
        "student2 had access with no acceptance in force for 17 days" in report.found("past-lapse")["Steward"]
    )
    assert report.act_now == []

    # An incident.
    lab.on("2025-06-02")
    incident = steward.json("incident", "open", "ward", "--what", "Student4 emailed two notes to a friend")[
        "id"
    ]
    steward.run("incident", "note", incident, "--text", "Told the privacy office")
    assert lab.report("steward").act_now == [("incident-open", "Steward")]
    lab.on("2025-06-16")
    steward.run("incident", "close", incident, "--reason", "The friend deleted the email")
    report = lab.report("steward")
    assert report.facts("incident") == [("Steward", incident, ["2025-06-02", "2025-06-16"])]
    assert report.act_now == []

    # Two leave. The second's own record still says that they hold it.
    lab.on("2025-07-31")
    members["student1"].run("remove", "ward", "--yes", "--reason", "Graduated")
    members["student1"].hand_in()
    steward.run("revoke", "--account", "student1", "--reason", "Graduated")
    steward.run("revoke", "--account", "student5", "--reason", "Moved to another lab")
    report = lab.report("steward")
    assert report.access["student1"] == report.access["student5"] == ("2025-01-13", "2025-07-31")
    assert (
        "student5"
        not in report.text().partition("Expiry dates, the earliest first")[2].partition("The audits")[0]
    )
    assert "Student5,ward,1,access ended" in (report.folder / "holdings.csv").read_text()
    assert report.act_now == []

    # A renewal, which everyone accepts.
    lab.on("2025-09-22")
    staying = [name for name in MEMBERS if name not in ("student1", "student5")]
    lab.agree("2", "2026-09-30", staying)
    members[late].write("licenses/hospital.toml", (lab.catalog / "licenses/hospital.toml").read_text())
    assert {kind for kind, _ in lab.report("steward").act_now} == {
        "acceptance-missing",
        "unaccepted-reader",
        "loose-permissions",
    }
    lab.on("2025-09-23")
    for name in staying:
        members[name].sign()
        if name != "steward":
            lab.admit(name)
    members["postdoc2"].run("accept", "risk-model", "--by", "Postdoc2", "--purpose", "Sepsis study")
    lab.on("2025-10-06")
    report = lab.report(*staying[:-1])
    assert (report.act_now, list(report.found("past-lapse"))) == ([], ["Steward"])
    assert [name for name, (_, until) in report.access.items() if until] == ["student1", "student5"]

    # The close-out, which a model outlives.
    lab.on("2025-12-15")
    steward.run("copies", "ward", lab.folder / "steward")
    for name in [*staying[1:-1], "steward"]:
        members[name].run("remove", "ward", "--yes", "--reason", "The study has ended")
    report = lab.report(*staying[:-1])
    assert {until for _, until in report.access.values()} == {"2025-07-31", "2025-12-15"}
    assert report.act_now == [("outlived", "Postdoc2")]
    statement = report.text("close-out.html")
    claims = [
        "Not complete",
        "Deleted 1 file",
        "risk-model@1",
        "sent no audit here: student8",
        "not of sanitisation",
    ]
    assert [claim for claim in claims if claim not in statement] == []
    assert "Had access to the copy of Steward until 31 Jul 2025. No search" in statement
    on_both_pages = [
        "Student4 emailed two notes to a friend",
        "student2 had access with no acceptance in force for 17 days",
        "Stopped by the guard. The permission for this host was withdrawn on 7 Apr 2025",
        "declared it internal, so data may have gone there. This holder is not shown to be under",
        "version 2, until 30 Sep 2026, first accepted on 23 Sep 2025",
        "under 1 named path: 0 remain there",
    ]
    for page in (statement, report.text()):
        assert [claim for claim in on_both_pages if claim not in page] == []
    assert "No verification is on record. No scan for it is on record." in statement
    assert "Files of it remain" not in statement
    still_open = statement.partition("What remains, or is open")[2].partition("What happened earlier")[0]
    assert ("risk-model" in still_open, "Incident" in still_open) == (True, False)
    assert "Postdoc2, 13 Jan 2025, for ward: until 30 Sep 2025" in report.text()
    assert "--" not in report.text() + statement
    top = report.text().partition("1 Findings")[0]
    assert "no longer held: ward." in top and "emailed two notes" in top
