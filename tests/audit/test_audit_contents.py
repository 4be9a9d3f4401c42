"""What an audit says, and what it must never say."""

import os
import shutil

import pytest

from datamgr.operations.audit import audit_findings
from standins.datasets import csv_bytes, prose
from standins.journal import NAME, JournalSite, Subscriber
from standins.journal_pages import made_up_links
from support import flip_byte


def page_of(bundle):
    return (bundle / "data" / "report.html").read_text(encoding="utf-8")


def test_verification_is_a_finding_until_it_has_passed_and_again_once_it_fails(holder):
    folder = holder.hold("notes")
    assert list(holder.findings()) == [("never-verified", "notes@1")]
    holder.run("verify", "--quick")
    assert list(holder.findings()) == [("not-yet-verified", "notes@1")]
    holder.run("verify")
    assert holder.findings() == {}
    flip_byte(folder / "notes.csv")
    holder.run("verify", status=1)
    assert list(holder.findings()) == [("verification-failed", "notes@1")]
    flip_byte(folder / "notes.csv")
    holder.run("verify")
    assert list(holder.findings()) == [("earlier-problem", "notes@1")]


def test_a_file_lost_since_the_last_verification_is_noticed(holder):
    folder = holder.hold("notes")
    holder.run("verify")
    (folder / "notes.csv").unlink()
    assert "1 file missing" in holder.findings()["changed-since", "notes@1"]["detail"]


@pytest.mark.parametrize(
    ("days", "kinds"),
    [(-1, ["acceptance-expired"]), (0, ["acceptance-expiring"]), (30, ["acceptance-expiring"]), (31, [])],
)
def test_only_the_latest_acceptance_is_judged_by_its_expiry(holder, days, kinds):
    holder.hold("notes")
    holder.accept("notes", "--expires", "2001-01-01")
    holder.accept("notes", "--expires", holder.in_days(days))
    assert [kind for kind, _ in holder.findings() if kind.startswith("acceptance")] == kinds


def test_a_written_basis_shows_and_settles_only_its_own_use(holder):
    holder.hold("notes", "unstated")
    holder.basis("notes", "train", 90)
    (dataset,) = holder.audit()["datasets"]
    assert dataset["permissions"]["train"]["known"] == "attested"
    assert dataset["bases"][0]["grantor"] == "Rights holder"
    findings = holder.findings()
    assert ("written-basis", "notes@1") in findings
    assert "commercial" in findings["unclear-terms", "notes@1"]["detail"]
    assert "training" not in findings["unclear-terms", "notes@1"]["detail"]
    assert dataset["bases"][0]["document_sha256"] in page_of(holder.bundle())


def test_restricted_bytes_under_an_open_label_are_shown_as_check_judges_them(holder):
    content = (holder.hold("ward", "confidential") / "notes.csv").read_bytes()
    holder.hold("open", files={"mrn-4471.csv": content})
    disguised = holder.audit("open")["datasets"][0]
    assert disguised["permissions"]["redistribute"]["verdict"] == "forbidden"
    assert disguised["holding"]["files"] == []
    assert "stricter terms of ward" in holder.findings()["licence-conflict", "open@1"]["detail"]


def test_a_mirror_a_repin_a_part_and_a_narrowed_licence_are_findings(holder, server):
    server.files |= {"a.csv": b"q\n1\n", "b.csv": b"q\n2\n"}
    files = [{"url": server.url_of(name)} for name in server.files]
    mirror = {"id": "copy", "role": "third-party-mirror", "kind": "url", "files": files}
    sources = [{"kind": "url", "files": files}, mirror]
    holder.write("recipes/exam.toml", {"name": "exam", "terms": "cmexam-research-only", "sources": sources})
    pin = {"path": "a.csv", "source": "copy", "sha256": "0" * 64}
    holder.write("manifests/exam.toml", {"name": "exam", "files": [pin]})
    holder.accept("exam")
    holder.run("fetch", "exam", "--source", "copy", "--include", "a.csv", "--repin", "Typo mended upstream")
    findings = holder.findings()
    assert {"mirror", "repinned", "part-held", "licence-conflict"} <= {kind for kind, _ in findings}
    assert "Typo mended upstream" in findings["repinned", "exam@1"]["detail"]


def test_a_mirror_diff_shows_with_its_counts(holder, server):
    server.files |= {"ours/a.csv": b"q\n1\n2\n3\n", "theirs/a.csv": b"q\n1\n2\n"}
    official = {"kind": "url", "files": [{"url": server.url_of("ours/a.csv")}]}
    mirror = {"id": "copy", "role": "third-party-mirror", "files": [{"url": server.url_of("theirs/a.csv")}]}
    holder.write("recipes/x.toml", {"name": "x", "terms": "MIT", "sources": [official, official | mirror]})
    holder.run("fetch", "x")
    holder.run("diff", "x", "--source", "copy", status=1)
    (table,) = holder.audit()["events"][-1]["detail"]["tables"]
    assert (table["same"], table["only_official"]) == (2, 1)
    assert "1 only in the official copy" in holder.findings()["mirror-differs", "x@1"]["detail"]
    assert "2 same" in page_of(holder.bundle()).partition("6.3&ensp;")[2].partition("6.4&ensp;")[0]


@pytest.mark.skipif(os.name != "posix", reason="Windows keeps access elsewhere")
def test_loose_permissions_count_for_the_record_and_for_restricted_data(holder):
    for folder in (holder.hold("notes"), holder.hold("ward", "confidential")):
        folder.chmod(0o755)
    holder.home.joinpath("keys.json").chmod(0o644)
    assert {ref for kind, ref in holder.findings() if kind == "loose-permissions"} == {None, "ward@1"}


def test_exports_refusals_and_scans_show(holder):
    holder.hold("notes")
    shutil.copy(holder.hold("ward", "confidential") / "notes.csv", holder.files / "leak.csv")
    holder.run("export", "notes", holder.files / "one", "--recipient", "Partner lab")
    for _ in range(2):
        holder.run("export", "ward", holder.files / "two", "--recipient", "A vendor", status=3)
    holder.run("scan", holder.files / "leak.csv", status=1)
    holder.run("check", "ward", "--use", "redistribute", status=3)
    findings = holder.findings()
    for words in ("stays within the organisation", "A vendor", "2 times"):
        assert words in findings["export-refused", "ward@1"]["detail"]
    assert next(iter(findings)) == ("leak-found", "ward@1")
    assert ("use-refused", "ward@1") not in findings
    assert "Partner lab" in page_of(holder.bundle())
    with holder.workspace() as workspace:
        assert [(f.kind, f.dataset) for f in audit_findings(workspace)] == list(findings)


def test_a_deletion_record_outlives_the_recipe_and_says_what_remains(holder):
    holder.hold("ward", "confidential")
    holder.accept("ward")
    holder.run("remove", "ward", "--yes", "--reason", "The study has closed")
    (holder.home / "catalog" / "recipes" / "ward.toml").unlink()
    (dataset,) = holder.audit("ward")["datasets"]
    assert (dataset["status"], dataset["deletions"][0]["left_in_place"]) == ("removed", True)
    assert ("left-in-place", "ward@1") in holder.findings()
    assert "The study has closed" in page_of(holder.bundle())


def test_a_journals_four_facts_show_and_its_text_does_not(holder, every_word):
    with JournalSite(made_up_links(3)) as site:
        reader = Subscriber(holder.home, site)
        reader.fetch()
    facts = holder.audit()["datasets"][0]["holding"]["comparability"]
    assert list(facts) == ["Retrieved", "Cases", "Licence", "Images"]
    assert (facts["Cases"], facts["Licence"]) == ("3 of 3 cases", "Site licence 42")
    bundle = holder.bundle(NAME)
    assert all(value in page_of(bundle) for value in facts.values())
    assert reader.cases()[0]["question"][:40] not in every_word(bundle)


def test_terms_are_kept_as_they_read_when_accepted(holder):
    clause = {"verdict": "allowed", "reason": "Free."}
    uses = dict.fromkeys(["redistribute", "commercial", "train", "online-service"], clause)
    terms = {"id": "ours", "title": "Ours", "summary": "First wording.", "permissions": uses}
    holder.write("licenses/ours.toml", terms | {"needs_acceptance": True})
    holder.hold("notes", "ours")
    holder.accept("notes")
    holder.run("fetch", "notes")
    holder.write(
        "licenses/ours.toml", terms | {"needs_acceptance": True, "version": "2", "summary": "Later."}
    )
    (key,) = holder.audit()["datasets"][0]["acceptances"][0]["terms"]
    assert "First wording." in (holder.bundle() / "data" / "terms" / f"{key}.txt").read_text()
    findings = holder.findings()
    assert "have changed" in findings["acceptance-missing", "notes@1"]["detail"]
    assert "have not been accepted" in findings["use-refused", "notes@1"]["detail"]


def test_a_sources_own_licence_is_kept_in_each_wording(holder, server):
    server.files |= {"a.csv": b"q\n1\n", "LICENSE": b"First licence."}
    files = [{"url": server.url_of("a.csv")}, {"url": server.url_of("LICENSE"), "licence": True}]
    holder.write(
        "recipes/x.toml", {"name": "x", "terms": "MIT", "sources": [{"kind": "url", "files": files}]}
    )
    holder.run("fetch", "x")
    server.files["LICENSE"] = b"Second licence."
    holder.run("fetch", "x", "--refresh", status=1)
    data = holder.bundle() / "data"
    texts = [(data / one["file"]).read_text() for one in holder.audit()["datasets"][0]["documents"]]
    assert texts == ["First licence.", "Second licence."]
    assert ("licence-changed", "x@1") in holder.findings()


def test_an_edited_log_is_the_first_finding(holder):
    holder.hold("notes")
    with holder.workspace() as workspace:
        workspace.store.db.execute("UPDATE events SET summary = 'Nothing happened.' WHERE seq = 1")
    assert next(iter(holder.findings())) == ("log-broken", None)


def test_an_empty_record_is_not_passed_off_as_a_clean_one(holder):
    assert list(holder.findings()) == [("nothing-recorded", None)]


def test_chosen_datasets_leave_the_others_out_entirely(holder, every_word):
    holder.hold("chosen", "confidential")
    holder.hold("embargoed", "confidential")
    (holder.files / "clean.txt").write_text("Nothing here.")
    holder.run("scan", holder.files / "clean.txt")
    holder.bundle("chosen", "embargoed")
    assert "embargoed" not in every_word(holder.bundle("--dataset", "CHOSEN"))
    assert "scan" in [event["action"] for event in holder.audit("chosen")["events"]]
    assert "chosen" in holder.run("audit", "export", holder.files / "x", "chosn", status=2).err


def test_a_period_limits_the_history_but_not_the_holdings(holder):
    holder.hold("ward", "confidential")
    holder.run("export", "ward", holder.files / "out", status=3)
    today = holder.audit("--since", holder.in_days(0), "--until", holder.in_days(0))
    assert [event["action"] for event in today["events"]] == ["fetch", "export"]
    audit = holder.audit("--until", holder.in_days(-1))
    assert (audit["events"], audit["datasets"][0]["status"]) == ([], "held")
    assert "export-refused" not in [found["kind"] for found in audit["findings"]]
    holder.run(
        "audit", "export", holder.files / "x", "--since", "2030-01-02", "--until", "2030-01-01", status=2
    )


def test_no_row_secret_or_patients_name_is_in_any_file(holder, server, every_word):
    note = prose("private", 40)
    files = {f"MRN{n}.csv": csv_bytes([{"note": note, "n": n}]) for n in (1, 2)}
    ward = holder.hold("ward", "confidential", files=files)
    (ward / "MRN1.csv").write_bytes(b"note\nchanged\n")
    holder.run("verify", "ward", status=1)
    holder.run("fetch", "ward", "--repin", "Corrected")
    leak = shutil.copy(ward / "MRN2.csv", holder.files / "MRN3.csv")
    holder.run("scan", leak, status=1)
    holder.run("scan", holder.files / "MRN4.csv", status=2)

    server.files["open.csv"] = b"q\n1\n"
    holder.run("add", "signed", server.url_of("open.csv") + "?X-Amz-Signature=SECRET1", "--terms", "MIT")
    holder.accept("signed", "--reference", "See https://irb.example/form?token=SECRET2, https://u:SECRET3@h/")
    holder.run("fetch", "signed")
    shutil.copy(leak, holder.folder("signed") / "MRN5.csv")
    holder.run("verify", "signed", status=1)
    holder.run("export", "signed", holder.files / "MRN6", status=3)
    with holder.workspace() as workspace:
        workspace.store.log.append("fetch", "signed@1", "failed", "No.", {"error": "MRN7", "new": ["MRN8"]})

    holder.bundle()
    holder.run("remove", "ward", "--yes")
    for bundle in (holder.files / "audit-1", holder.bundle()):
        words = every_word(bundle)
        assert "open.csv" in words
        assert "https://irb.example/form?redacted" in words
        assert [secret for secret in ("MRN", "SECRET", note[:30], str(ward)) if secret in words] == []
