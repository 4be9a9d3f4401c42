"""What the account of a dataset once left out, or got wrong."""

from pathlib import Path

from datamgr.operations.audit import custody_of
from datamgr.store import events

RELEASED = Path(__file__).parents[1] / "compatibility" / "releases"


def log_run(holder, *middle, hosts=None, unchecked=None, run="r1", **start):
    with holder.workspace() as workspace:
        log = workspace.store.log
        log.record(events.RunStarted(run=run, program="python", **start))
        for event, ref in middle:
            log.record(event, ref)
        log.record(events.RunEnded(run=run, status=0, hosts=hosts or {}, unchecked=unchecked or {}))


def test_requests_of_a_run_that_read_nothing_are_not_left_out(holder):
    holder.hold("ward", "confidential")
    hosts = {"images.test": {"refused": 1}, "hub.test": {"passed": 3}}
    log_run(holder, hosts=hosts, unchecked={"hub.test": 2}, reads_none=True, label="<b>Upload")
    findings, page = holder.findings(), holder.page()
    assert "images.test" in findings["send-refused", None]["detail"]
    assert "hub.test" in findings["send-unchecked", None]["detail"]
    for words in ("&lt;b&gt;Upload", "reads no held data", "Not watched", "3 passed (2 of them unchecked)"):
        assert words in page
    assert "send-refused" in [one["kind"] for one in holder.merged(holder.bundle())["findings"]]


def test_an_unchecked_send_is_found_of_data_that_may_be_shared_but_not_sent(holder):
    uses = {use: {"verdict": "allowed", "reason": "Free."} for use in ("redistribute", "commercial", "train")}
    uses["online-service"] = {"verdict": "forbidden", "reason": "Clause 5."}
    holder.write(
        "licenses/ours.toml", {"id": "ours", "title": "Ours", "summary": "Ours.", "permissions": uses}
    )
    holder.hold("notes", "ours")
    read = events.RunRead(run="r1", listing_sha256="0" * 64, guarded=True)
    log_run(holder, (read, "notes@1"), hosts={"llm.test": {"passed": 1, "internal": True}})
    assert "llm.test" in holder.findings()["send-unchecked", "notes@1"]["detail"]


def test_an_audit_of_a_model_says_what_its_run_read(holder):
    holder.hold("ward", "confidential")
    holder.hold("model", "confidential", "--parent", "ward")
    read = events.RunRead(run="r1", listing_sha256="0" * 64)
    log_run(holder, (read, "ward@1"), (events.RunMade(run="r1", ancestors=["ward@1"]), "model@1"))
    assert [one["dataset"] for one in holder.audit("model")["runs"][0]["reads"]] == ["ward@1"]


def test_a_lapse_of_its_parents_acceptance_is_told_of_a_derived_copy(holder, days_ago):
    days_ago(30)
    holder.hold("ward", "confidential")
    holder.accept("ward", "--expires", holder.in_days(9))
    holder.hold("derived", "MIT", "--parent", "ward")
    days_ago(0)
    holder.accept("ward", "--expires", holder.in_days(90))
    assert "for 20 days" in holder.findings()["past-lapse", "derived@1"]["detail"]


def test_a_permission_for_one_host_hides_no_expiry_at_another(holder, days_ago):
    days_ago(20)
    holder.hold("ward", "unstated")
    (letter := holder.files / "letter.pdf").write_text("Yes.")
    for host, days in (("a.test", 5), ("b.test", 400)):
        given = ["--document", letter, "--grantor", "Office", "--expires", holder.in_days(days)]
        holder.run("basis", "ward", "--use", "online-service", "--host", host, *given)
    days_ago(0)
    findings = holder.findings()
    assert "a.test" in findings["basis-expired", "ward@1"]["detail"]
    assert "b.test" in findings["written-basis", "ward@1"]["detail"]


def test_an_open_incident_outlasts_a_period_and_a_removal(holder, days_ago):
    days_ago(40)
    (holder.hold("ward", "confidential") / "notes.csv").unlink()
    holder.run("incident", "open", "ward", "--what", "<script>Emailed")
    holder.run("remove", "ward", "--yes")
    days_ago(0)
    assert holder.findings("--since", holder.in_days(-5))["incident-open", "ward@1"]["severity"] == "high"
    statement = (holder.bundle() / "data" / "close-out.html").read_text(encoding="utf-8")
    assert ("Not complete" in statement, "&lt;script&gt;Emailed" in statement) == (True, True)


def test_a_deletion_shows_after_a_new_fetch(holder, server, days_ago):
    server.files["a.csv"] = b"q\n1\n"
    holder.run("add", "exam", server.url_of("a.csv"), "--terms", "MIT")
    for ago, command in (
        (30, ["fetch"]),
        (20, ["remove", "--yes", "--reason", "Wrong disk"]),
        (0, ["fetch"]),
    ):
        days_ago(ago)
        holder.run(*command, "exam")
    with holder.workspace() as workspace:
        (custody,) = custody_of(workspace, "exam")
    periods = [(str(one.since), one.until and str(one.until)) for one in custody.access]
    assert periods == [(holder.in_days(-30), holder.in_days(-20)), (holder.in_days(0), None)]
    holder.merged(holder.bundle())
    assert "Wrong disk" in (holder.files / f"lab-{holder.audits}" / "report.html").read_text(encoding="utf-8")


def test_a_run_without_the_policy_is_named_though_the_audit_is_under_it(holder, days_ago):
    holder.write("policy.toml", {"policy": {"require_guard": True}})
    policies = holder.audit()["policies"]
    days_ago(2)
    log_run(holder, policies=policies)
    days_ago(1)
    log_run(holder, run="r2")
    (found,) = (one for one in holder.merged(holder.bundle())["findings"] if one["kind"] == "no-policy")
    assert "1 run without it" in found["detail"]


def test_earlier_bundles_say_what_they_cannot_tell(holder):
    lab = holder.merged(RELEASED / "0.1.0" / "bundle", RELEASED / "0.2.0" / "bundle")
    assert all("watched no run" in one["not_checked"][-1] for one in lab["custody"])
    assert {"model", "stopped"} <= {fact["kind"] for one in lab["custody"] for fact in one["facts"]}
