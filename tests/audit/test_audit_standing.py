"""An audit tells how each copy and each acceptance really stands."""

import errno
import os
import shutil

import pytest

from datamgr.operations.expiries import expiries
from support import flip_byte


def section(page, name):
    return page.partition(f'<section id="{name}"')[2].partition("</section>")[0]


def test_an_expired_acceptance_over_files_left_on_disk_needs_action(holder, days_ago):
    days_ago(20)
    folder = holder.hold("ward", "confidential")
    holder.accept("ward", "--expires", holder.in_days(5))
    holder.run("remove", "ward", "--yes")
    days_ago(0)
    assert "still on disk" in holder.findings()["acceptance-expired", "ward@1"]["detail"]
    assert holder.merged(holder.bundle())["findings"][0]["kind"] == "acceptance-expired"
    assert "Nothing is needed" not in holder.page()
    shutil.rmtree(folder)
    assert list(holder.findings()) == [("acceptance-lapsed", "ward@1")]


def test_a_lapse_and_another_persons_acceptance_are_told(holder, days_ago):
    days_ago(300)
    holder.hold("ward", "confidential")
    holder.accept("ward", "--expires", holder.in_days(29))
    days_ago(0)
    holder.run("accept", "ward", "--by", "Student", "--purpose", "Thesis")
    findings = holder.findings()
    assert "had access with no acceptance in force for 270 days" in findings["past-lapse", "ward@1"]["detail"]
    assert "Lab manager's own acceptance expired" in findings["accepted-by-another", "ward@1"]["detail"]
    table = section(holder.page(), "acceptances")
    assert "lapsed for 270 days. Not renewed: another person, Student" in table
    with holder.workspace() as workspace:
        assert [one.time_left for one in expiries(workspace)] == ["", "270-day gap"]


def test_a_timely_renewal_is_no_finding(holder, days_ago):
    days_ago(10)
    holder.hold("notes")
    holder.accept("notes", "--expires", holder.in_days(9))
    days_ago(0)
    holder.accept("notes")
    assert list(holder.findings()) == [("never-verified", "notes@1")]


def test_a_derived_copy_lapses_with_its_parent(holder, days_ago):
    days_ago(20)
    holder.hold("ward", "confidential")
    holder.accept("ward", "--expires", holder.in_days(5))
    holder.hold("derived", "MIT", "--parent", "ward")
    holder.accept("derived")
    days_ago(0)
    assert "of ward" in holder.findings("derived")["acceptance-expired", "derived@1"]["detail"]


def test_each_refused_recipient_is_named(holder):
    holder.hold("ward", "confidential")
    for recipient in ("A vendor", "A journal", "A friend"):
        holder.run("export", "ward", holder.files / "out", "--recipient", recipient, status=3)
    lines = holder.findings()["export-refused", "ward@1"]["detail"].splitlines()
    assert ["A vendor" in lines[0], "A journal" in lines[1], "A friend" in lines[2]] == [True] * 3
    assert "3 times" not in holder.page()


def test_a_changed_dataset_is_not_shown_as_passed(holder):
    folder = holder.hold("notes")
    holder.run("verify")
    flip_byte(folder / "notes.csv")
    os.utime(folder / "notes.csv", (1, 1))
    assert "1 file changed" in holder.findings()["changed-since", "notes@1"]["detail"]
    bundle = holder.bundle()
    for file in ("report.html", "inventory.csv"):
        text = (bundle / "data" / file).read_text(encoding="utf-8")
        assert ("Changed since" in text, "Passed" in text) == (True, False)
    assert holder.merged(bundle)["datasets"][0]["verification"].startswith("Changed since")


def test_a_touched_dataset_is_not_called_changed(holder):
    folder = holder.hold("notes")
    holder.run("verify")
    os.utime(folder / "notes.csv", (1, 1))
    assert holder.findings() == {}
    holder.run("verify", "--quick", status=1)
    assert "another size or time" in holder.findings()["earlier-problem", "notes@1"]["detail"]
    assert "Passed" in section(holder.page(), "inventory")


def test_touched_files_too_large_to_read_are_neither_passed_nor_changed(holder, monkeypatch):
    folder = holder.hold("notes")
    holder.run("verify")
    os.utime(folder / "notes.csv", (1, 1))
    monkeypatch.setattr("datamgr.audit.disk.MOST_READ", 1)
    assert list(holder.findings()) == [("touched", "notes@1")]
    assert "Dates differ since" in section(holder.page(), "inventory")


def test_a_missing_file_is_not_told_as_read(holder, every_word):
    (holder.hold("notes") / "notes.csv").unlink()
    holder.run("verify", status=1)
    assert holder.events()[-1]["summary"].startswith("Tried to read 1 file")
    with holder.workspace() as workspace:
        summary = "Read every byte of 1 file (2 kB): 1 missing."
        detail = {"quick": False, "findings": {"missing": 1}}
        workspace.store.log.append("verify", "notes@1", "finding", summary, detail)
    assert "Read every byte" not in every_word(holder.bundle())


def test_restricted_data_that_needs_no_acceptance_is_in_the_table(holder):
    holder.hold("ward", "confidential")
    holder.hold("notes")
    table = section(holder.page(), "acceptances")
    assert ("ward" in table, "None is needed" in table, "notes" in table) == (True, True, False)


def test_findings_and_their_datasets_come_before_the_glossary(holder):
    holder.leak()
    page = holder.page()
    assert "ward" in section(page, "findings")
    assert page.index('id="findings"') < page.index("How to read this report")


def relabel(holder, name, terms):
    recipe = holder.home / "catalog" / "recipes" / f"{name}.toml"
    recipe.write_text(recipe.read_text().replace('"confidential"', f'"{terms}"'))


def shown(holder, name):
    audit = holder.audit(name)
    (dataset,) = audit["datasets"]
    ids = {terms["key"]: terms["id"] for terms in audit["terms"]}
    removed_under = [ids[key] for key in dataset["deletions"][0]["terms"]]
    return ids[dataset["lineage"][0]["terms"]], dataset["restricted"], removed_under


@pytest.mark.parametrize("early", [False, True], ids=["with its lineage", "with ids alone"])
def test_a_removed_copy_shows_under_the_terms_recorded_with_it(holder, early):
    holder.hold("ward", "confidential")
    holder.run("remove", "ward", "--yes")
    if early:
        with holder.workspace() as workspace:
            (gone,) = workspace.store.deletions.all("ward@1")
            workspace.store.deletions.delete("ward@1")
            workspace.store.deletions.append(
                "ward@1", gone.model_copy(update={"lineage": [], "recipe": None})
            )
    relabel(holder, "ward", "MIT")
    assert shown(holder, "ward") == ("confidential", True, ["confidential"])
    holder.run("fetch", "ward")
    assert shown(holder, "ward") == ("MIT", False, ["confidential"])


def test_a_removed_copy_keeps_terms_that_were_since_edited_or_deleted(holder):
    def write_terms(verdict):
        clause = {"verdict": verdict, "reason": "Clause 3."}
        uses = dict.fromkeys(["redistribute", "commercial", "train", "online-service"], clause)
        return holder.write(
            "licenses/ours.toml", {"id": "ours", "title": "Ours", "summary": "Ours.", "permissions": uses}
        )

    write_terms("forbidden")
    holder.hold("ward", "ours")
    holder.run("remove", "ward", "--yes")
    file = write_terms("allowed")
    assert shown(holder, "ward") == ("ours", True, ["ours"])
    file.unlink()
    (holder.home / "catalog" / "recipes" / "ward.toml").unlink()
    assert shown(holder, "ward") == ("ours", True, ["ours"])


@pytest.mark.parametrize("within", ["", "inner"])
@pytest.mark.parametrize("code", [errno.EACCES, errno.ESTALE])
def test_a_folder_that_cannot_be_listed_is_a_finding(holder, monkeypatch, within, code):
    closed = holder.hold("closed") / within
    closed.mkdir(exist_ok=True)
    holder.hold("open")
    scandir = os.scandir

    def refusing(path):  # permissions would not stop root
        if path == str(closed):
            raise OSError(code, os.strerror(code), path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert ("folder-unreadable", "closed@1") in holder.findings()
    report = holder.json("verify", status=1)
    assert [(found["dataset"], found["kind"]) for found in report["findings"]] == [("closed", "unreadable")]
    assert [one["ok"] for one in report["datasets"]] == [False, True]
    assert ("verification-failed", "closed@1") in holder.findings()


@pytest.mark.skipif(os.name != "posix", reason="links need a privilege on Windows")
def test_a_folder_that_links_to_itself_is_a_finding(holder):
    folder = holder.hold("ward", "confidential")
    shutil.rmtree(folder)
    folder.symlink_to(folder)
    assert ("folder-unreadable", "ward@1") in holder.findings()
    assert {found["kind"] for found in holder.json("verify", status=1)["findings"]} == {"unreadable"}
