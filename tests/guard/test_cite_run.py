"""`cite --run`, and how `runs` names a run and what it made."""

import json
import sys
import time
from pathlib import Path

from standins import datasets


def script(lab, code, *options, name="study.py", arguments=()):
    file = Path("patient-7", name)
    file.parent.mkdir(exist_ok=True)
    file.write_text(code)
    lab.ended(lab.user.start("run", *options, "--", sys.executable, file.absolute(), *arguments))
    return lab.last_run["id"]


def statement(lab, run):
    return lab.user.json("cite", "--run", run)["statement"]


def hold_tables(lab, name, terms, count):
    (lab.folder / name).mkdir()
    for number in range(count):
        (lab.folder / name / f"part{number:02}.csv").write_text(f"c{number}\n" + "1\n" * (number + 1))
    lab.user.run("add", name, lab.folder / name, "--terms", terms)
    lab.user.run("fetch", name)


def test_only_tables_that_were_read_are_stated_however_many(lab):
    hold_tables(lab, "wide", "MIT", 30)
    run = script(lab, "for n in range(28): open(f'../wide/part{n:02}.csv').read()")
    said = statement(lab, run)
    assert [n for n in range(30) if f"part{n:02} ({n + 1} row" in said] == list(range(28))
    assert "part28" not in said and "other parts" not in said and "MIT" in said
    lab.user.run("remove", "wide", "--yes")
    assert "part27 (28 rows" in statement(lab, run)


def test_a_path_or_an_argument_stays_out_of_the_record(lab):
    hold_tables(lab, "charts", "confidential", 2)
    run = script(lab, "open('../charts/part01.csv').read()", "--label", "pilot", arguments=["s3cret.py"])
    assert "a table (2 rows" in statement(lab, run)
    assert f"pilot ({Path(sys.executable).name} study.py)" in lab.user.run("runs").out
    logged = json.dumps(lab.user.events())
    assert not any(word in logged for word in ("patient-7", "s3cret", "part01"))


def test_a_split_is_not_stated_for_sharing_a_file(lab):
    (lab.folder / "bank").mkdir()
    (lab.folder / "bank" / "all.csv").write_text("split\ntrain\ntrain\ntest\n")
    tables = [{"name": name, "file": "all.csv", "where": {"split": name}} for name in ("train", "test")]
    source = {"kind": "local", "folder": str(lab.folder / "bank")}
    lab.user.write("recipes/b.toml", {"name": "bank", "terms": "MIT", "sources": [source], "tables": tables})
    lab.user.run("fetch", "bank")
    said = statement(
        lab, script(lab, "import datamgr; list(datamgr.load('bank', 'train'))", "--reads", "quiz")
    )
    assert "train (2 rows" in said and "test (" not in said
    assert "quiz, version 1, but which tables is not known" in said


def test_the_statement_follows_a_cohort_back_and_names_the_permission_of_the_day(lab):
    lab.user.accept("notes", "--reference", "DUA-1")
    prepare = f"open({str(lab.notes_file)!r}).read(); open('cohort.csv', 'w').write('age\\n61\\n')"
    script(lab, prepare, "--output", "cohort.csv", "--as", "cohort", name="prep.py")
    lab.basis("--host", "service.test")
    text = datasets.prose("summary")
    ask = f"import httpx; open('cohort.csv').read(); httpx.post('https://service.test/', json={text!r})"
    run = script(lab, ask)
    time.sleep(1)  # records are timed to the second
    lab.user.accept("notes", "--reference", "DUA-2")
    lab.user.run("basis", "notes", "--use", "online-service", "--withdraw", "--reason", "Ended")
    first, second = statement(lab, run).split("\n\n")
    assert (
        "service.test received data of cohort, version 1, under a written permission from Provider" in first
    )
    assert "prep.py to make cohort, version 1" in second and f"notes ({len(lab.rows)} rows" in second
    assert "DUA-1" in second and "DUA-2" not in first + second
    shown = " ".join(lab.user.run("runs", "notes").out.split())
    assert "Data cohort@1 Models none" in shown


def test_cite_needs_a_run_that_exists_and_nothing_beside_it(lab):
    assert "datamgr runs" in lab.user.run("cite", "--run", "nosuch", status=2).err
    lab.user.run("cite", "quiz", "--run", "nosuch", status=2)
