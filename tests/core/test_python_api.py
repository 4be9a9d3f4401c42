import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import datamgr
from datamgr.errors import LoginNeededError
from support import flip_byte


def test_fetch_path_load_and_verify_work_as_the_commands(user, publish):
    publish()
    assert datamgr.fetch("cases").ok
    assert datamgr.path("cases") == user.folder("cases")
    assert datamgr.path("cases", "train", use="train") == user.folder("cases") / "train.csv"
    assert list(datamgr.load("cases", "test.csv")) == [{"id": "4", "text": "delta"}]
    assert datamgr.verify("cases").ok


def test_a_failed_fetch_raises(server, publish):
    publish()
    server.files["cases/test.csv"] = b"id\n0\n"
    with pytest.raises(datamgr.CheckFailedError, match="expected SHA-256"):
        datamgr.fetch("cases")
    del server.files["cases/test.csv"]
    with pytest.raises(datamgr.TransferError, match="404"):
        datamgr.fetch("cases")
    with pytest.warns(UserWarning, match="incomplete"):
        datamgr.path("cases")


def test_load_refuses_a_changed_file_before_the_first_row(held):
    flip_byte(held / "train.csv", at=20)
    with pytest.raises(datamgr.CheckFailedError, match=r"train\.csv"):
        datamgr.load("cases", "train")
    assert not datamgr.verify().ok


def test_what_is_not_held_says_how_to_get_it(user):
    with pytest.raises(datamgr.CheckFailedError, match="datamgr fetch pubmedqa"):
        datamgr.load("pubmedqa", "anything")


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: datamgr.load("cases"), "name one: test, train"),
        (lambda: datamgr.load("cases", "trian"), "Did you mean 'train'"),
        (lambda: datamgr.path("cases", use="trainig"), "Did you mean 'train'"),
        (lambda: datamgr.path("csaes"), "Did you mean 'cases'"),
        (lambda: datamgr.fetch(), "Name"),
        (lambda: datamgr.fetch("cases", connections=-1), "connections"),
        (lambda: datamgr.verify(jobs=-1), "jobs"),
    ],
)
def test_a_bad_call_is_a_usage_error_with_a_hint(held, call, hint):
    with pytest.raises(datamgr.UsageError, match=hint):
        call()


def test_a_test_split_is_not_handed_over_for_training(user, publish):
    publish()
    recipe = user.home / "catalog/recipes/cases.toml"
    tables = (
        '\n[[tables]]\nname = "train"\nfile = "train.csv"\n[[tables]]\nname = "test"\nfile = "test.csv"\n'
    )
    recipe.write_text(recipe.read_text() + tables + "evaluation_only = true\n")
    datamgr.fetch("cases")
    assert datamgr.path("cases", "train", use="train").exists()
    assert datamgr.path("cases", "test").exists()
    for table in ("test", "TEST", "test.csv", None):
        with pytest.raises(datamgr.RefusedError, match="testing only"):
            datamgr.path("cases", table, use="train")
    assert user.events()[-1]["outcome"] == "refused"


def test_a_disk_failure_is_a_datamgr_error(tmp_path, monkeypatch):
    (tmp_path / "file").write_text("")
    monkeypatch.setenv("DATAMGR_HOME", str(tmp_path / "file" / "home"))
    with pytest.raises(datamgr.TransferError, match="file"):
        datamgr.fetch("cmexam")


@pytest.mark.parametrize(
    "error", [LoginNeededError("Log in.", "physionet"), datamgr.NotAcceptedError("Accept.", ["a@1"])]
)
def test_an_error_survives_the_trip_from_a_worker_process(error):
    back = pickle.loads(pickle.dumps(error))
    assert (type(back), str(back), vars(back)) == (type(error), str(error), vars(error))


def test_a_checkout_is_whole_without_the_installed_package():
    """As after the README's install: the working folder comes first, and no editable install fills gaps."""
    program = "import datamgr, datamgr.tui.app; datamgr.load('cmexam', 'train', use='train')"
    ran = subprocess.run(
        [sys.executable, "-S", "-c", program],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONPATH": str(Path(pytest.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert "NotAcceptedError: cmexam: its terms have not been accepted" in ran.stderr
