"""What `access` says and does, against what the kernel lets real accounts read."""

import json
import random
import shutil
import subprocess

from datamgr.audit.custody import Custody
from datamgr.operations import reading
from datamgr.store.permissions.readers import readers_of


def permissions(*paths):
    return subprocess.run(["getfacl", "-p", *paths], capture_output=True, check=True).stdout


def test_an_accepted_colleague_reads_it_and_nothing_else_until_revoked(keeper, lab, scratch):
    notes, other = keeper.hold("ward"), keeper.hold("clinic")
    for loose in (other, *other.parents[:2]):
        loose.chmod(0o755)
    notes.with_name("stray.txt").write_text("not on record")
    student, above = lab.student, permissions(scratch, keeper.home)
    keeper.admit("ward", student)
    assert keeper.access("ward", status=1) == {student.name: (False, "accepted")}
    assert keeper.access("ward", "--sync") == {student.name: (True, "accepted")}
    assert (student.readable(scratch), lab.postdoc.readable(scratch)) == ({notes}, set())
    assert student.call("touch", notes.with_name("new")).returncode
    assert permissions(scratch, keeper.home) == above
    notes.with_name("stray.txt").unlink()
    keeper.run("verify", "ward", "--quick")
    other.parent.chmod(0o700), other.chmod(0o600)
    assert not {"loose-permissions", "unaccepted-reader"} & keeper.findings().keys()

    keeper.run("revoke", "ward", "--account", student.name, "--reason", "Graduated")
    assert keeper.access("ward") == {student.name: (False, "revoked")}
    assert not student.readable(scratch)
    assert student.name.encode() not in permissions("-R", keeper.storage)
    assert keeper.events("--action", "access")[-1]["detail"]["removed"] == [student.name]


def test_verify_fails_while_a_lapsed_account_can_read(keeper, lab):
    notes, student = keeper.hold("ward"), lab.student
    keeper.admit("ward", student)
    keeper.access("ward", "--sync")
    keeper.admit("ward", student, "--expires", "2001-01-01")
    assert student.reads(notes)
    assert keeper.access("ward", status=1) == {student.name: (True, "expired")}
    assert keeper.json("show", "ward")["attention"] == ["a reader has no acceptance in force"]
    assert student.name in keeper.findings()["unaccepted-reader"]
    assert [one["kind"] for one in keeper.json("verify", status=1)["findings"]] == ["lapsed-reader"]
    keeper.run("access", "--sync")
    keeper.run("verify")


def test_a_leaver_loses_every_dataset_and_nobody_gains_one(keeper, lab, scratch):
    files = {keeper.hold("ward"), keeper.hold("clinic")}
    both = ("--account", lab.student.name, "--account", lab.postdoc.name, "--reference", "DUA 7")
    keeper.accept("ward", "clinic", *both)
    assert len(keeper.json("access", "--sync")["datasets"]) == 2
    keeper.admit("ward", lab.visitor)
    keeper.run("revoke", "--account", lab.student.name, "--reason", "Left")
    assert [one.readable(scratch) for one in (lab.student, lab.postdoc, lab.visitor)] == [set(), files, set()]


def test_a_suspended_study_is_closed_even_through_what_derives_from_it(keeper, lab, scratch):
    keeper.hold("ward"), keeper.hold("answers", "confidential", "--parent", "ward")
    other = keeper.hold("clinic")
    (
        keeper.admit("ward", lab.student),
        keeper.admit("answers", lab.postdoc),
        keeper.admit("clinic", lab.student),
    )
    keeper.run("access", "--sync", status=None)
    assert lab.postdoc.readable(scratch)
    keeper.run("revoke", "--everyone", "--reason", "Review", status=2)
    keeper.run("revoke", "ward", "--everyone", "--reason", "Review")
    assert (lab.student.readable(scratch), lab.postdoc.readable(scratch)) == ({other}, set())
    keeper.run("path", "answers", status=3)


def test_revoking_does_not_pass_while_the_users_own_folder_stays_open(keeper, lab, scratch):
    (folder := scratch / "mine").mkdir(mode=0o755)
    (folder / "notes.csv").write_text("id,note\n1,made up\n")
    keeper.run("add", "mine", folder, "--terms", "confidential")
    keeper.run("fetch", "mine")
    keeper.admit("mine", lab.student)
    before = permissions("-R", folder)
    out = keeper.run("revoke", "mine", "--account", lab.student.name, "--reason", "Left", status=1).out
    assert "setfacl" in out
    assert f"{lab.student.name} can still read" in out
    assert permissions("-R", folder) == before


def test_without_storage_the_home_is_only_passed_through(keeper, lab, scratch):
    del keeper.config["storage"]
    keeper.configure()
    notes = keeper.hold("ward")
    keeper.admit("ward", lab.student)
    keeper.access("ward", "--sync")
    assert lab.student.readable(scratch) == {notes}


def test_leaving_one_dataset_keeps_the_way_to_another(keeper, lab, scratch):
    files = {name: keeper.hold(name) for name in ("ward", "clinic")}
    for name in files:
        keeper.admit(name, lab.student)
        keeper.access(name, "--sync")
    revoked = keeper.json("revoke", "ward", "--account", lab.student.name, "--reason", "Left the project")
    assert revoked["still_accepted"] == ["clinic@1"]
    keeper.access("ward", "--sync")
    assert lab.student.readable(scratch) == {files["clinic"]}


def test_a_grant_needs_a_reference_and_the_whole_lineage(keeper, lab):
    keeper.hold("ward")
    notes = keeper.hold("answers", "confidential", "--parent", "ward")
    keeper.accept("answers", "--account", lab.student.name)
    keeper.admit("ward", lab.postdoc)
    keeper.admit("answers", lab.visitor)
    keeper.admit("ward", lab.visitor, "--expires", "2001-01-01")
    assert keeper.access("answers", "--sync", status=1) == {
        lab.student.name: (False, "accepted"),
        lab.visitor.name: (False, "expired"),
    }
    assert not any(one.reads(notes) for one in (lab.student, lab.postdoc, lab.visitor))
    assert "no reference" in keeper.run("access", "answers", status=1).out


def test_a_group_member_with_no_agreement_is_named(keeper, lab):
    notes = keeper.hold("ward")
    for path in (notes, *notes.parents[:4]):
        shutil.chown(path, group=lab.group)
        path.chmod(0o750)
    keeper.admit("ward", lab.student)
    assert keeper.access("ward", status=1)[lab.postdoc.name] == (True, "missing")
    found = keeper.findings()
    assert lab.postdoc.name in found["unaccepted-reader"]
    assert lab.student.name not in found["unaccepted-reader"]
    keeper.admit("ward", lab.postdoc)
    keeper.access("ward")
    assert not {"loose-permissions", "unaccepted-reader"} & keeper.findings().keys()


def test_a_group_that_lists_nobody_is_not_ok(keeper):
    notes = keeper.hold("ward")
    for path in (notes, *notes.parents[:4]):
        shutil.chown(path, group=59_871)
        path.chmod(0o750)
    assert "gid 59871 can read it, and lists no members" in keeper.run("access", "ward", status=1).out
    assert "readers-unknown" in keeper.findings()


def test_a_closed_folder_above_is_named_and_left_alone(keeper, lab, scratch):
    notes = keeper.hold("ward")
    scratch.chmod(0o700)
    keeper.admit("ward", lab.student)
    said = keeper.run("access", "ward", "--sync", status=1).out
    assert not lab.student.reads(notes)
    subprocess.run(next(row for row in said.splitlines() if "setfacl" in row), shell=True, check=True)
    assert lab.student.reads(notes)


def test_the_way_is_not_opened_past_what_is_not_datamgrs(keeper, lab, scratch):
    keeper.hold("ward")
    (keeper.storage / "thesis.txt").write_text("a draft")
    keeper.admit("ward", lab.student)
    assert "thesis.txt" in keeper.run("access", "ward", "--sync", status=1).out
    assert not lab.student.readable(scratch)


def test_a_folder_recorded_in_place_gets_commands_and_no_change(keeper, lab, scratch):
    (folder := scratch / "it's mine").mkdir()
    (notes := folder / "notes.csv").write_text("id,note\n1,made up\n")
    keeper.run("add", "own", folder, "--terms", "confidential")
    keeper.run("fetch", "own")
    keeper.admit("own", lab.student)
    before = permissions("-R", folder)
    report = keeper.json("access", "own", "--sync", status=1)
    assert report["everyone"]
    assert permissions("-R", folder) == before
    subprocess.run(" && ".join(report["synced"]["commands"]), shell=True, check=True)
    assert keeper.access("own") == {lab.student.name: (True, "accepted")}
    assert (lab.student.reads(notes), lab.postdoc.reads(notes)) == (True, False)


def test_a_leavers_access_to_a_folder_in_place_stays_on_record(keeper, lab, scratch):
    (folder := scratch / "mine").mkdir()
    (folder / "notes.csv").write_text("id,note\n1,made up\n")
    keeper.run("add", "own", folder, "--terms", "confidential")
    keeper.run("fetch", "own")
    stays, leaves, unseen = lab.student.name, lab.postdoc.name, lab.visitor.name

    def carry_out(synced):
        subprocess.run(" && ".join(synced["commands"]), shell=True, check=True)

    def custody():
        keeper.findings()
        return Custody(**json.loads((keeper.bundle / "data/audit.json").read_text())["custody"][0])

    keeper.admit("own", lab.student)
    keeper.admit("own", lab.postdoc)
    carry_out(keeper.json("access", "own", "--sync", status=1)["synced"])
    revoked = keeper.json("revoke", "own", "--account", leaves, "--reason", "Left", status=1)
    carry_out(revoked["synced"]["own@1"])
    keeper.admit("own", lab.visitor)
    found = custody()
    assert {one.account: (one.how, one.is_open) for one in found.access if one.how != "holder"} == {
        "every account": ("seen", False),
        leaves: ("seen", False),
        stays: ("seen", True),
        unseen: ("accepted", False),
    }
    assert found.summary == "Every account on the computer had access (2 still)."
    assert "Not known: accepted" in (keeper.bundle / "data/report.html").read_text()
    keeper.access("own", status=1)  # no change, so no entry
    assert keeper.run("log", "--json").out.count('"access-seen"') == 3

    assert {*keeper.json("remove", "own", "--yes")["readers"]} == {"every account", stays, leaves, unseen}
    assert "others' access may go on" in custody().not_checked[0]
    assert f"remain in {folder}" in keeper.run("access", "own", status=2).err
    assert [one["kind"] for one in keeper.json("verify", status=1)["findings"]] == ["outlived"]
    shutil.rmtree(folder)
    assert "remain in" not in keeper.run("access", "own", status=2).err
    assert "since the removal of own@1" in keeper.run("verify").out


def test_a_reader_whom_a_sync_shuts_out_stays_on_record(keeper, lab):
    notes = keeper.hold("ward")
    subprocess.run(["setfacl", "-R", "-m", f"u:{lab.visitor.uid}:rX", keeper.storage], check=True)
    assert lab.visitor.reads(notes)
    assert keeper.access("ward", "--sync") == {}
    assert keeper.json("remove", "ward", "--yes")["readers"] == [lab.visitor.name]


def test_a_close_out_denies_no_check_that_was_made(keeper, scratch):
    keeper.hold("ward")
    (code := scratch / "train.py").write_text("print(1)\n")
    keeper.run("verify")
    keeper.run("scan", code)
    keeper.run("remove", "ward", "--yes")
    keeper.findings()
    statement = (keeper.bundle / "data/close-out.html").read_text()
    assert "No verification" not in statement and "No scan for it" not in statement
    assert "Every byte: passed." in (keeper.bundle / "data/report.html").read_text()


def test_a_deleted_accounts_number_inherits_nothing(keeper, new_account):
    notes, gone = keeper.hold("ward"), new_account("gone")
    keeper.admit("ward", gone)
    keeper.access("ward", "--sync")
    subprocess.run(["userdel", gone.name], check=True)
    assert "no longer exists" in keeper.run("access", "ward", status=1).out
    heir = new_account("heir", "--uid", str(gone.uid))
    assert keeper.access("ward", status=1)[heir.name] == (True, "missing")
    keeper.access("ward", "--sync")
    assert not heir.reads(notes)
    keeper.run("revoke", "ward", "--account", gone.name, "--reason", "Left")


def test_readers_are_those_that_the_kernel_lets_read(lab, scratch):
    chance, people = random.Random(16), (lab.student, lab.postdoc, lab.visitor)
    (file := scratch / "a/b/file").parent.mkdir(parents=True)
    file.touch()
    outcomes = set()
    for _ in range(60):
        for path in (file, *file.parents[:2]):
            named = [f"u:{lab.student.name}", f"u:{lab.visitor.name}", f"g:{lab.postdoc.name}", "m:"]
            entries = [f"{who}:{chance.choice('055541')}" for who in ("g:", "o:", *chance.sample(named, 2))]
            shutil.chown(path, group=chance.choice([lab.group, 0]))
            subprocess.run(["setfacl", "--set", ",".join(["u::7", *entries]), path], check=True)
        readable = readers_of([str(file)]).readable
        truth = [one.reads(file) for one in people]
        assert [one.uid in readable for one in people] == truth, permissions("-R", scratch).decode()
        outcomes.add(tuple(truth))
    assert len(outcomes) > 4


def test_a_colleague_adopts_it_and_the_lab_report_shows_one_copy(keeper, lab, colleague, scratch):
    notes = keeper.hold("ward", "cmexam-research-only")
    for account in (lab.student, lab.postdoc):
        keeper.admit("ward", account)
    keeper.access("ward", "--sync")
    student = colleague(lab.student)
    student.run("add", "ward", keeper.server.url_of("ward/notes.csv"), "--terms", "cmexam-research-only")
    student.run("adopt", "ward", notes.parent, status=3)
    student.run("accept", "ward", "--by", "A student", "--purpose", "Thesis")
    student.run("adopt", "ward", notes.parent)
    theirs = student.json("audit", "export", student.files / "audit", "--by", "A student")
    assert [one["kind"] for one in theirs["findings"] if one["severity"] == "high"] == []
    assert "kept-by-another" in [one["kind"] for one in theirs["findings"]]

    keeper.run("revoke", "ward", "--account", lab.postdoc.name, "--reason", "Took another post")
    keeper.access("ward", "--sync")
    keeper.findings()
    keeper.run("audit", "merge", keeper.bundle, theirs["path"], "--output", scratch / "report")
    merged = json.loads((scratch / "report/lab.json").read_text())
    (copy,) = merged["shared"]
    assert copy["holders"] == {"root": "Lab manager", lab.student.name: "A student"}
    assert {one["account"]: one["can_read"] for one in copy["access"]["accounts"]} == {
        "root": True,
        lab.student.name: True,
        lab.postdoc.name: False,
    }
    assert not {"kept-by-another", "unaccepted-reader"} & {one["kind"] for one in merged["findings"]}
    page = (scratch / "report/report.html").read_text()
    assert "in 1 separate holding." in page
    assert "Took another post" in page.partition('id="custody"')[2].partition("revoked on")[2]


def test_a_colleague_adopts_mimic_with_no_login_and_loses_it_when_revoked(keeper, lab, colleague, physionet):
    keeper.configure(rewrite=physionet.rewrite)
    keeper.env |= physionet.environment
    keeper.accept("mimic-iv-note")
    keeper.run("fetch", "mimic-iv-note", "--repin", "made-up files")
    keeper.admit("mimic-iv-note", lab.student)
    folder = keeper.json("access", "mimic-iv-note", "--sync")["folder"]
    student = colleague(lab.student)
    student.accept("mimic-iv-note")
    student.run("adopt", "mimic-iv-note", folder, "--repin", "made-up files")
    assert student.run("path", "mimic-iv-note").out.strip() == folder
    keeper.run("revoke", "mimic-iv-note", "--account", lab.student.name, "--reason", "Graduated")
    keeper.access("mimic-iv-note", "--sync")
    assert "Permission denied" in student.run("path", "mimic-iv-note", status=5).err


def test_a_reader_of_the_arrow_copy_is_a_reader(keeper, lab):
    keeper.hold("ward")
    with keeper.workspace() as workspace:
        reading.table(workspace, "ward", None, None, None)
    tables = keeper.storage / "tables"
    subprocess.run(["setfacl", "-R", "-m", f"u:{lab.postdoc.uid}:rX", tables], check=True)
    subprocess.run(["setfacl", "-m", f"u:{lab.postdoc.uid}:x", keeper.storage], check=True)
    assert lab.postdoc.readable(tables / "ward")
    assert keeper.access("ward", status=1) == {lab.postdoc.name: (True, "missing")}
    assert lab.postdoc.name in keeper.findings()["unaccepted-reader"]
    assert keeper.access("ward", "--sync") == {}
    assert not lab.postdoc.readable(tables / "ward")


def test_loose_arrow_copies_and_spool_are_closed_and_not_called_somebody_elses(keeper, lab, scratch):
    notes = keeper.hold("ward")
    for name in ("tables", "spool"):
        (keeper.storage / name).mkdir()
        (keeper.storage / name).chmod(0o755)
        (keeper.storage / name / "file").touch()
    keeper.admit("ward", lab.student)
    keeper.access("ward", "--sync")
    assert lab.student.readable(scratch) == {notes}
