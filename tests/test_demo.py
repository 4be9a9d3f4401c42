import json
import os
from pathlib import Path


def test_the_demo_runs_every_step_and_leaves_nothing_behind(user, tmp_path):
    before = sorted(Path.home().rglob("*"))
    process = user.start("demo", "--json", env={"TMPDIR": str(tmp_path)}, cwd=tmp_path)
    out, err = process.communicate()
    assert process.returncode == 0, out + err
    statuses = {(ran["command"].split()[1], ran["exit_status"]) for ran in json.loads(out)["commands"]}
    assert {
        ("verify", 0),
        ("verify", 1),
        ("fetch", 3),
        ("export", 3),
        ("scan", 1),
        ("run", 3),
        ("run", 0),
        ("rebuild", 0),
    } <= statuses
    assert sorted(Path.home().rglob("*")) == before
    assert list(tmp_path.iterdir()) == []


def test_the_demo_says_that_its_data_is_made_up_and_restores_the_environment(user):
    before = (os.getcwd(), dict(os.environ))
    out = user.run("demo").out
    assert "made up" in out and "changed: train.csv" in out
    assert "refused a request to llm.invalid: this run has read demo-notes" in out
    assert (os.getcwd(), dict(os.environ)) == before


def test_the_demos_ui_needs_a_terminal(user):
    assert "needs a terminal" in user.run("demo", "--tui", status=2).err
