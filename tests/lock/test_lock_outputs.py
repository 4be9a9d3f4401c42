"""A cohort that one lab derives by its own scripts, and another rebuilds."""

import hashlib
import os
import shutil
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest

from datamgr.cli.context import CommandContext
from standins.locking import QA, kinds

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the commands are a shell's")

PREP = """
import gzip, os, sys
import rules
header, *rows = open(sys.argv[1]).read().splitlines()
rows = rules.pick(rows)
if os.environ.get("REVERSED"):
    rows.reverse()
with gzip.GzipFile("cohort/picked.csv.gz", "wb", mtime=int(os.environ.get("CLOCK", 1))) as file:
    file.write("\\n".join([header, *rows]).encode())
open("ran", "w").close()
"""
RULES = "import os\ndef pick(rows):\n    return rows[: int(os.environ.get('LUCK', 2))]\n"


def write(**scripts):
    for name, code in scripts.items():
        Path(f"{name}.py").write_text(textwrap.dedent(code))


def make(user, *command, output="cohort", options=("--rebuildable",), **more):
    return user.run(
        "run", *options, "--output", output, "--as", Path(output).stem, "--json", "--", *command, **more
    )


def messages(report):
    return " ".join(finding["message"] for finding in report["findings"])


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Gives a function that takes the code, and nothing else, to another folder."""
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    (tmp_path / "ours" / "cohort").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "ours")

    def move():
        (tmp_path / "theirs").mkdir()
        for script in Path().glob("*.py"):
            shutil.copy(script, tmp_path / "theirs")
        monkeypatch.chdir(tmp_path / "theirs")

    return move


@pytest.fixture
def command(author, project):
    author.hold()
    write(prep=PREP, rules=RULES)
    return [sys.executable, "prep.py", author.folder("qa") / "qa.csv"]


@pytest.fixture
def locked(author, command, project):
    make(author, *command)
    text = author.lock("cohort")
    project()
    return text


def test_a_second_home_rebuilds_a_cohort_of_two_steps(user, other, physionet, project):
    pytest.importorskip("duckdb")
    write(
        prep="""
        import os, sys, pandas
        notes = pandas.read_csv(os.path.join(os.environ["MIMIC"], "note/discharge.csv.gz"))
        notes[notes.index >= int(sys.argv[2])].to_csv("cohort/notes.csv.gz", index=False)
        """,
        count="""
        import datamgr, duckdb
        rows = duckdb.read_csv(str(datamgr.path("cohort", "notes")))
        rows.select("subject_id, length(text) AS size").write_parquet("sizes.parquet")
        """,
    )
    user.accept("mimic-iv-note")
    user.run("fetch", "mimic-iv-note", "--repin", "made-up files")
    make(user, "python", "prep.py", "--skip", "2", env={"MIMIC": str(user.folder("mimic-iv-note"))})
    make(user, "python", "count.py", output="sizes.parquet")
    shown = user.run("lock", "sizes").out
    assert "env 'MIMIC={mimic-iv-note@2.2}' python prep.py --skip 2" in shown and "count.py" in shown
    text = Path("datamgr.lock").read_text()
    assert str(user.home) not in text and os.getcwd() not in text and "radiology" not in text
    steps = {entry["name"]: entry.get("step") for entry in tomllib.loads(text)["datasets"]}
    assert {"python", "pandas"} <= steps["cohort"]["packages"].keys() and "duckdb" in steps["sizes"][
        "packages"
    ]

    project()
    Path("datamgr.lock").write_text(text)
    other.run("rebuild", "--run", status=3)
    assert not Path("cohort").exists()
    other.accept("mimic-iv-note")
    assert kinds(other.json("rebuild", status=1)) == [("not-run", None)] * 2
    report = other.json("rebuild", "--run")
    assert [one["name"] for one in report["datasets"] if one["ok"]] == ["mimic-iv-note", "cohort", "sizes"]
    assert other.json("show", "sizes")["restricted"]
    other.run("verify")
    other.run("verify", "--lock", "datamgr.lock")
    assert user.json("cite", "sizes")["warnings"] == other.json("cite", "sizes")["warnings"] == []
    assert "already held" in other.run("rebuild").out and len(other.json("runs")["runs"]) == 2


def test_nothing_runs_unasked(other, locked, monkeypatch):
    report = other.rebuild(status=1)
    assert kinds(report) == [("not-run", None)]
    assert report["datasets"][-1]["command"] == f"{Path(sys.executable).name} prep.py '{{qa@1:qa.csv}}'"
    other.run("fetch", "cohort", status=None)
    other.check(status=1)
    monkeypatch.setattr(CommandContext, "interactive", True)
    assert "prep.py" in other.run("rebuild", "--lock", other.lock_file, input="\n", status=1).err
    assert not Path("ran").exists()
    other.run("rebuild", "--lock", other.lock_file, input="y\n")


def test_another_gzip_time_and_order_of_rows_are_the_same_data(other, locked):
    other.env |= {"CLOCK": "2", "REVERSED": "1"}
    assert other.rebuild("--run")["datasets"][-1]["notes"] == ["the same data, other bytes"]
    assert other.json("cite", "cohort", "--lock", other.lock_file)["warnings"] == []
    assert "other bytes" in other.check()["datasets"][-1]["notes"][0]
    Path("cohort/more.csv").write_bytes(QA)
    assert kinds(other.check(status=1)) == [("extra", "more.csv")]


def test_a_changed_module_is_named_though_its_bytecode_was_cached(author, other, command, project):
    make(author, *command)
    assert list(Path("__pycache__").glob("rules.*"))
    make(author, *command)
    author.lock("cohort")
    project()
    write(rules=RULES + "# edited\n")
    assert kinds(other.rebuild("--run", status=1)) == [("code-changed", "rules.py"), ("not-run", None)]
    assert not Path("ran").exists()


def test_a_changed_input_is_named_and_nothing_runs(other, locked, server):
    server.files["qa.csv"] = QA.replace(b"blue", b"grey")
    report = other.rebuild("--run", status=1)
    assert kinds(report)[-1] == ("input-changed", None) and "qa@1" in messages(report)
    assert not Path("ran").exists()


def test_an_unseeded_sample_is_named_and_does_not_take_the_locked_version(other, locked):
    other.env["LUCK"] = "1"
    report = other.rebuild("--run", status=1)
    assert kinds(report) == [("changed", "picked.csv.gz"), ("not-repeatable", None)]
    assert "has 1 row, where the lock file has 2" in messages(report) and "cohort@2" in messages(report)
    del other.env["LUCK"]
    other.rebuild("--run")
    other.run("verify")


def test_an_output_with_as_many_rows_but_other_data_is_not_cited_as_the_locked_one(other, locked):
    other.run("rebuild", "qa", "--lock", other.lock_file)
    next(other.home.rglob("recipes/cohort@1.toml")).unlink()  # so that their own output is version 1 too
    write(rules="def pick(rows):\n    return [row.upper() for row in rows[:2]]\n")
    Path("cohort").mkdir()
    make(other, sys.executable, "prep.py", other.folder("qa") / "qa.csv")
    assert "not the locked one" in other.json("cite", "cohort", "--lock", other.lock_file)["warnings"][0]
    assert "is not the one in" in other.run("path", "cohort", env={"DATAMGR_LOCK": str(other.lock_file)}).err


def test_a_package_that_differs_is_named(other, locked):
    other.edit_lock(lambda lock: lock["datasets"][0]["step"]["packages"].update(python="3.8.1"))
    other.env["LUCK"] = "1"
    report = other.rebuild("--run", status=1)
    assert kinds(report)[-1] == ("packages-differ", None) and "(locked: 3.8.1)" in messages(report)


def test_the_lock_gives_nothing_to_test_a_guess_against(author, locked, tmp_path):
    content = (tmp_path / "ours/cohort/picked.csv.gz").read_bytes()
    with author.workspace() as workspace:
        (piece,) = workspace.store.provenance.get("cohort@1").pieces
    assert not any(
        one in locked for one in (hashlib.sha256(content).hexdigest(), piece.data, piece.bytes, "picked")
    )
    assert tomllib.loads(locked)["format_version"] == 2
    author.lock_file.unlink()
    assert tomllib.loads(author.lock("qa"))["format_version"] == 1


@pytest.mark.parametrize(
    "change",
    [
        {"output": "../elsewhere"},
        {"folder": "/tmp/elsewhere"},
        {"code": {"../prep.py": "0" * 64}},
        {"command": ["python", "prep.py", "{qa@1}/../../keys.json"]},
        {"command": []},
        {"environment": {"LD_PRELOAD": "x"}},
        {"inputs": {"cohort@1": []}},
    ],
)
def test_a_step_that_reaches_too_far_is_refused(other, locked, change):
    other.edit_lock(lambda lock: lock["datasets"][0]["step"].update(change))
    other.rebuild("--run", status=2)
    assert not Path("ran").exists()


def test_an_output_that_is_linked_elsewhere_is_not_written(other, locked, tmp_path):
    Path("cohort").symlink_to(tmp_path / "ours" / "cohort")
    assert "leads out" in messages(other.rebuild("--run", status=1))


@pytest.mark.parametrize(
    "argument",
    ["/srv/x.csv", "--from=/srv/x", "cat '/srv/x'", "../x", "--api-key", "--token=abc", "in-a-variable-1",
     "postgresql://me:pw@db/mimic", "https://data.example/x?sig=1"],
)  # fmt: skip
def test_a_command_that_cannot_be_published_is_refused(author, command, argument):
    ran = make(author, *command, argument, env={"MY_TOKEN": "in-a-variable-1"}, status=2)
    assert "Word 4" in ran.text and not Path("ran").exists()


def test_data_in_a_command_is_refused(user, physionet, project):
    from standins.datasets import discharge_notes

    user.accept("mimic-iv-note")
    user.run("fetch", "mimic-iv-note", "--repin", "made-up files")
    make(user, "echo", discharge_notes()[0]["text"], status=3)


def test_a_rerun_is_a_new_version_only_with_other_data(author, command):
    harmless = ["--max-tokens", "5", "--tokenizer=gpt2", "a / b"]
    assert make(author, *command, *harmless).json["output"]["dataset"] == "cohort@1"
    assert [(t["name"], t["rows"]) for t in author.json("show", "cohort")["tables"]] == [("picked", 2)]
    again = make(author, *command, options=(), env={"CLOCK": "2", "REVERSED": "1"})
    assert again.json["output"]["dataset"] == "cohort@1"
    author.run("verify")
    assert "prep.py" in author.lock("cohort")
    unseeded = make(author, *command, *harmless, env={"LUCK": "1"})
    assert unseeded.json["output"]["dataset"] == "cohort@2" and "unseeded" in unseeded.out


def test_verify_and_lock_tell_of_changed_code_and_inputs(author, command):
    make(author, *command)
    write(prep=PREP + "# edited\n")
    assert kinds(author.json("verify", "cohort", status=1)) == [("code-changed", "prep.py")]
    assert "prep.py" in author.run("lock", "cohort", status=1).err
    make(author, *command)
    author.run("verify", "cohort")
    command[-1].write_bytes(QA + b"3,Why?\n")
    assert kinds(author.json("verify", "cohort", status=1)) == [("input-changed", None)]


def test_without_the_flag_no_command_is_kept_and_changed_code_is_a_note(author, command):
    make(author, *command, options=())
    assert "prep.py" not in author.lock("cohort")
    write(prep=PREP + "# edited\n")
    assert "prep.py" in author.run("verify", "cohort").out


def test_export_promises_no_rebuild_of_a_local_folder(author, project):
    Path("cohort/labels.csv").write_bytes(QA)
    author.run("add", "labels", "cohort", "--terms", "unstated")
    author.accept("labels")
    author.run("fetch", "labels")
    refusal = author.run("export", "labels", "out", status=3).err
    assert "Nobody else can download it" in refusal and "datamgr rebuild" not in refusal


def test_data_from_outside_the_project_makes_nothing_rebuildable(author, command, tmp_path):
    (tmp_path / "mine.csv").write_text("id\n1\n")
    write(prep=f"open({str(tmp_path / 'mine.csv')!r}).read()\n{PREP}")
    assert "mine.csv" in make(author, *command, status=1).json["output_problem"]
    assert "prep.py" not in author.lock("cohort")
