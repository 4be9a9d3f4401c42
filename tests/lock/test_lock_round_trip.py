import pytest

from datamgr.cli.context import CommandContext
from standins import datasets
from standins.hub import Hub
from standins.locking import QA, REASON, SITE, kinds, own_terms, sha256
from standins.physionet import PASSWORD, USERNAME, PhysioNet
from support import flip_byte


@pytest.fixture
def physionet(author, other):
    with PhysioNet() as server:
        for lab in (author, other):
            lab.configure(rewrite=server.rewrite)
            lab.env |= server.environment
        yield server


def test_an_empty_home_rebuilds_the_same_bytes_and_writes_the_same_lock(author, other):
    author.hold("zebra")
    author.hold_cmexam()
    written = author.lock()
    other.accept("cmexam")
    report = other.rebuild()
    assert (report["ok"], report["added"]) == (True, ["zebra@1"])
    built = "built/train-mcq.jsonl"
    assert (other.folder("cmexam") / built).read_bytes() == (author.folder("cmexam") / built).read_bytes()
    assert other.lock() == written
    assert other.json("verify")["ok"]
    assert written.index('"cmexam"') < written.index('"zebra"')
    assert all(fact in written for fact in (sha256(QA), "rows = 10", "builder_version", "MIT", SITE))


def test_a_lock_has_no_content_person_or_local_path(author, tmp_path):
    author.hold_cmexam()
    author.hold("qa", QA, "--title", "The lab manager's questions")
    written = author.lock()
    question = datasets.cmexam_tables()["train"][0]["Question"]
    for private in ("sky blue", question, "ab manager", "Testing", str(tmp_path), "127.0.0.1"):
        assert private not in written


def test_a_second_rebuild_asks_for_nothing_and_a_third_repairs(author, other, server):
    author.hold()
    author.lock()
    other.rebuild()
    server.requests.clear()
    assert other.rebuild()["added"] == []
    assert not server.requests
    flip_byte(other.folder("qa") / "qa.csv")
    other.rebuild()
    assert (other.folder("qa") / "qa.csv").read_bytes() == QA


def test_a_file_that_changed_upstream_is_named_and_not_held(author, other, server):
    author.hold()
    author.hold("steady", QA + b"3,Why?\n")
    author.lock()
    server.files["qa.csv"] = QA.replace(b"sky", b"sea")
    report = other.rebuild(status=1)
    assert kinds(report) == [("mismatch", "qa.csv")]
    assert sha256(QA) in report["findings"][0]["message"]
    assert [other.json("show", name)["held"] for name in ("qa", "steady")] == [False, True]


def test_a_source_that_fails_gives_its_own_exit_status(author, other, server):
    author.hold()
    author.lock()
    server.fail("qa.csv", 500, times=None)
    assert not other.rebuild(status=5)["ok"]
    assert [e["outcome"] for e in other.events() if e["action"] == "rebuild"] == ["failed"]


def test_a_repin_travels_with_its_reason_and_is_shown_as_a_deviation(author, other):
    author.hold_cmexam()
    author.lock()
    other.accept("cmexam")
    pinned = other.workspace().dataset("cmexam").pins.files_at("official")["val.csv"].sha256
    for report in (other.rebuild(), other.check()):
        deviation = next(d for d in report["deviations"] if d["path"] == "val.csv")
        assert (deviation["expected"], deviation["reason"]) == (pinned, REASON)
    for command in ("rebuild", "verify"):
        shown = other.run(command, "--lock", other.lock_file).out
        assert "deviation from the catalog: val.csv" in shown
        assert REASON in shown
    assert REASON in other.run("show", "cmexam").out


def test_without_a_terminal_a_missing_acceptance_stops_everything_before_any_request(author, other, server):
    author.hold()
    author.hold_cmexam()
    author.lock()
    server.requests.clear()
    said = other.run("rebuild", "--lock", other.lock_file, status=3).err
    assert "datamgr accept cmexam" in said
    assert "Added qa@1" in said
    assert "Nothing was changed" not in said
    assert not server.requests
    assert [dataset["name"] for dataset in other.rebuild("qa")["datasets"]] == ["qa"]


def test_at_a_terminal_it_asks_for_the_acceptance(author, other, monkeypatch):
    author.hold_cmexam()
    author.lock()
    monkeypatch.setattr(CommandContext, "interactive", True)
    other.run("rebuild", "--lock", other.lock_file, input="n\n", status=3)
    other.run("rebuild", "--lock", other.lock_file, input="y\nData steward\nReplication\n\n\n")
    assert "Data steward" in other.run("show", "cmexam").out


def test_own_terms_and_a_parent_that_is_not_held_travel(author, other):
    author.write("licenses/site.toml", own_terms("site", needs_acceptance=True, url="/srv/legal/site.pdf"))
    author.write("licenses/unused.toml", own_terms("unused"))
    author.run("add", "cohort", f"{SITE}/cohort.csv", "--terms", "site")
    author.hold("labels", QA, "--parent", "cohort")
    written = author.lock("labels")
    assert "unused" not in written
    assert "/srv/legal" not in written
    other.rebuild(status=3)
    other.accept("labels")
    other.rebuild()
    assert other.json("show", "labels")["permissions"]["train"]["verdict"] == "forbidden"
    assert other.lock() == written


def test_terms_that_still_bind_the_author_s_copy_bind_the_rebuilt_one(author, other):
    author.hold(terms="confidential")
    recipe = author.home / "catalog/recipes/qa.toml"
    recipe.write_text(recipe.read_text().replace("confidential", "MIT"))
    written = author.lock()
    other.rebuild()
    assert other.json("show", "qa")["permissions"]["redistribute"]["verdict"] == "forbidden"
    assert other.lock() == written


def test_a_hub_repository_is_rebuilt_at_the_locked_commit(author, other):
    with Hub() as hub:
        author.env["HF_ENDPOINT"] = other.env["HF_ENDPOINT"] = hub.url
        hub.publish("org/set", {"a.csv": QA, "LICENSE": b"Made up.\n", ".DS_Store": b"\0\0\0\1Bud1"})
        author.run("add", "mine", "hf://datasets/org/set", "--terms", "MIT")
        author.run("fetch", "mine")
        written = author.lock()
        hub.publish("org/set", {"a.csv": QA + b"3,Newer\n"})
        other.rebuild()
    assert other.lock() == written
    other.check()


def test_a_child_locks_only_the_part_of_its_parent_that_it_needs(author, other, physionet):
    physionet.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note())
    physionet.publish("ehr-notes-qa-llms", "1.0.1", datasets.ehrnoteqa())
    for lab in (author, other):
        lab.accept("mimic-iv-note")
        lab.accept("ehrnoteqa")
    author.run("fetch", "mimic-iv-note", "--repin", REASON)
    author.run("fetch", "ehrnoteqa")
    written = author.lock("ehrnoteqa")
    assert "note/discharge.csv.gz" in written
    assert not any(text in written for text in ("radiology", USERNAME, PASSWORD, str(datasets.FIRST_PATIENT)))
    author.check()
    other.rebuild()
    assert not (other.folder("mimic-iv-note") / "note/radiology.csv.gz").exists()
    assert other.lock("ehrnoteqa") == written


@pytest.mark.parametrize("credentialed", [True, False])
def test_a_project_added_by_the_user_is_locked_as_one_digest(author, other, physionet, credentialed):
    files = {f"p/p9000000{n}.csv": QA + b"%d,x\n" % n for n in range(3)}
    physionet.publish("waves", "1.0", files, credentialed=credentialed)
    terms = "physionet-credentialed-1.5.0" if credentialed else "MIT"
    author.run("add", "waves", "physionet://waves/1.0", "--terms", terms)
    author.accept("waves")
    author.run("fetch", "waves")
    written = author.lock()
    assert "p9000" not in written
    assert not any(sha256(content) in written for content in files.values())
    if credentialed:
        other.rebuild(status=3)
        other.accept("waves")
    other.rebuild()
    assert other.lock() == written
    other.check()
    flip_byte(other.folder("waves") / "p/p90000001.csv")
    assert kinds(other.check(status=1)) == [("changed", None)]


def test_the_patterns_of_a_part_that_could_name_a_patient_are_left_out(author, other, physionet):
    physionet.publish("waves", "1.0", {"p90000001/a.csv": QA, "p90000002/a.csv": QA}, credentialed=False)
    author.run("add", "waves", "physionet://waves/1.0", "--terms", "MIT")
    author.run("fetch", "waves", "--include", "p90000001/*")
    assert "p9000" not in author.lock()
    assert kinds(other.rebuild(status=1)) == [("not-held", None)]
    other.run("fetch", "waves", "--include", "p90000001/*")
    other.rebuild()


def lock_another_table(author, other, change_of, **change):
    author.hold_cmexam()
    author.lock()

    def edit(lock):
        entry = lock["datasets"][0]
        next(t for t in entry["tables"] if t["name"] == change_of).update(change)
        next(f for f in entry["files"] if f["path"] == "built/val-mcq.jsonl")["sha256"] = "0" * 64

    author.edit_lock(edit)
    other.accept("cmexam")


def test_a_later_builder_version_is_given_as_the_cause(author, other):
    lock_another_table(author, other, "val-mcq", builder_version=99)
    report = other.rebuild(status=1)
    assert kinds(report) == [("changed", "built/val-mcq.jsonl")]
    assert "version 99 of the builder multiple-choice" in report["findings"][0]["message"]


@pytest.mark.parametrize(("table", "change"), [("val-mcq", {"builder_version": 0}), ("val", {"rows": 77})])
def test_a_table_that_an_earlier_release_built_is_a_note(author, other, table, change):
    lock_another_table(author, other, table, **change)
    assert "table val-mcq is not the lock file's" in " ".join(other.rebuild()["datasets"][0]["notes"])


@pytest.mark.parametrize("table", ["train", "val-mcq"])
def test_another_count_of_what_is_no_input_does_not_excuse_a_built_table(author, other, table):
    lock_another_table(author, other, table, rows=77)
    assert kinds(other.rebuild(status=1)) == [("changed", "built/val-mcq.jsonl")]


def test_another_count_of_a_parents_table_is_a_note_on_what_is_built_from_it(author, other, physionet):
    physionet.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note())
    physionet.publish("ehr-notes-qa-llms", "1.0.1", datasets.ehrnoteqa())
    for lab in (author, other):
        lab.accept("mimic-iv-note")
        lab.accept("ehrnoteqa")
    author.run("fetch", "mimic-iv-note", "--repin", REASON)
    author.run("fetch", "ehrnoteqa")
    author.lock("ehrnoteqa")

    def edit(lock):
        child, parent = lock["datasets"]
        next(f for f in child["files"] if f.get("role") == "built")["sha256"] = "0" * 64
        parent["tables"][0]["rows"] += 1

    author.edit_lock(edit)
    assert "is not the lock file's" in " ".join(other.rebuild()["datasets"][-1]["notes"])


def test_another_count_of_the_same_bytes_is_a_note(author, other):
    author.hold()
    author.lock()
    author.edit_lock(lambda lock: lock["datasets"][0]["tables"][0].update(rows=3))
    assert "qa from 3 rows to 2 rows" in " ".join(other.rebuild()["datasets"][0]["notes"])


def hold_built(lab, file, content, build):
    lab.server.files[file] = content
    lab.run("add", "qa", f"{SITE}/{file}", "--terms", "MIT")
    recipe = lab.home / "catalog/recipes/qa.toml"
    recipe.write_text(f'{recipe.read_text()}\n[[builds]]\nname = "made"\n{build}\n')
    lab.run("fetch", "qa")


BANK = 'builder = "multiple-choice"\ninputs = { rows = "qa" }'
JOIN = 'builder = "join"\ninputs = { left = "qa", right = "qa" }\nsettings = { on = "id" }'
INDENTED = '<q id="{}" by=" me "><question>?</question><A>x</A><B>y</B><answer>A</answer><n>\n so\n</n></q>'
XML = f"<all>{INDENTED.format(1)}{INDENTED.format(2)}</all>".encode()


def test_indented_xml_gives_a_question_bank_the_bytes_that_earlier_releases_locked(author):
    hold_built(author, "qa.xml", XML, BANK)
    assert (author.folder("qa") / "built/made.jsonl").read_text().count('"meta":{"by":" me ","n":"so"}') == 2


def test_a_join_that_was_locked_from_trimmed_xml_is_no_failure(author, other):
    hold_built(author, "qa.xml", XML, JOIN)
    author.lock()
    made = (author.folder("qa") / "built/made.jsonl").read_bytes()

    def lock_with(text):
        digest = sha256(made.replace(rb'"\n so\n"', text))
        author.edit_lock(lambda lock: lock["datasets"][0]["files"][0].update(sha256=digest))

    lock_with(b'"so"')
    assert "table made is not the lock file's" in other.rebuild()["datasets"][0]["notes"][0]
    lock_with(b'"no"')
    assert kinds(other.rebuild(status=1)) == [("changed", "built/made.jsonl")]


def test_other_rows_from_ones_own_recipe_do_not_pass_for_an_earlier_release(author, other):
    bank = b"id,question,A,B,answer\n1,Why?,x,y,A\n2,How?,x,y,B\n"
    hold_built(author, "qa.csv", bank, BANK)
    author.lock()
    hold_built(
        other, "qa.csv", bank, BANK + '\n[[tables]]\nname = "qa"\nfile = "qa.csv"\nwhere = { id = "1" }'
    )
    report = other.rebuild(status=1)
    assert kinds(report) == [("changed", "built/made.jsonl"), ("rows", None)]
    assert all("Your recipe has other tables" in one["message"] for one in report["findings"])


def test_what_is_absent_or_damaged_is_not_locked(author):
    author.run("lock", "--output", author.lock_file, status=2)
    author.hold()
    written = author.lock()
    assert not author.json("lock", "--output", author.lock_file)["changed"]
    assert "not held" in author.run("lock", "cmb", "--output", author.lock_file, status=1).err
    (author.folder("qa") / "qa.csv").write_bytes(b"id\n1\n")
    assert "changed" in author.run("lock", "--output", author.lock_file, status=1).err
    assert author.lock_file.read_text() == written


def test_the_default_is_datamgr_lock_in_the_working_folder(author, other, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no lock file" in other.run("rebuild", status=2).err
    author.hold()
    author.run("lock")
    assert "1 of 1 dataset as datamgr.lock says" in other.run("rebuild").out


def test_a_copy_with_one_more_file_is_not_read_as_the_locked_one(author, other, tmp_path):
    for lab, shards in ((author, 2), (other, 3)):
        folder = tmp_path / f"{shards}-shards"
        folder.mkdir()
        for shard in range(shards):
            (folder / f"part-{shard}.csv").write_text(f"id,label\n{shard},a\n")
        lab.run("add", "labels", folder, "--terms", "MIT")
        lab.run("fetch", "labels")
    author.lock("labels")
    in_force = {"DATAMGR_LOCK": str(author.lock_file)}
    assert "is not the one in" not in author.run("path", "labels", env=in_force).err
    assert "is not the one in" in other.run("path", "labels", env=in_force).err
