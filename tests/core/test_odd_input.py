"""Secrets, markup, odd locales and bad flags at the command line."""

import os
import sys

import pytest

from standins import datasets
from standins.physionet import PhysioNet
from support import User

SIGNATURE = "s3cr3tSignature"
MARKUP = "[bold]Zoë[/red] :smile: {0} %s '); DROP TABLE events;--"
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
NOT_TEXT = "caf\udce9"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, names are always Unicode")


def finish(process):
    out, err = process.communicate()
    assert "Traceback" not in err
    return process.returncode, out + err


def test_a_signed_address_is_used_and_never_stored_or_shown(user, server, files):
    signed = f"{server.url_of('train.csv')}?X-Amz-Signature={SIGNATURE}"
    told = [user.run("add", "cases", signed, "--terms", "MIT"), user.run("fetch", "cases", status=5)]
    server.files.update(files)
    server.fail(None, 403, times=None)
    told.append(user.run("fetch", "cases", "--json", status=4))
    server.faults.clear()
    for command in (["fetch", "cases"], ["show", "cases"], ["verify"], ["log"], ["list"]):
        told += [user.run(*command), user.run(*command, "--json")]
    assert server.requests[-1].query == {"X-Amz-Signature": SIGNATURE}
    assert [ran.text for ran in told if SIGNATURE in ran.text] == []
    with user.workspace() as workspace:
        stored = str([workspace.store.db.query(f"SELECT * FROM {t}") for t in ("files", "records", "events")])
    assert "train.csv?redacted" in stored
    assert SIGNATURE not in stored


@pytest.mark.parametrize(
    "address",
    [
        f"https://me:{SIGNATURE}@example.org/a.csv",
        f"https://example.org/?key={SIGNATURE}",
        f"ftp://example.org/a.csv?key={SIGNATURE}",
        f"ftp://me:{SIGNATURE}@example.org/a.csv",
        f"https://me:{SIGNATURE}/x@example.org/a.csv",
    ],
)
def test_a_refused_address_is_not_echoed_with_its_secret(user, address):
    assert SIGNATURE not in user.run("add", "cases", address, "--terms", "MIT", status=2).text


def test_users_text_stays_text(user, server, files):
    text = f"{MARKUP}\x1b]0;title\x07\x9b2J\r\u202e!"
    server.files.update(files)
    user.run("add", "cases", server.url_of("test.csv"), "--terms", "MIT", "--title", text)
    told = [user.run("accept", "cases", "--by", text, "--purpose", text, "--reference", text)]
    told += [user.run("show", "cases"), user.run("log")]
    for ran in told:
        assert MARKUP in ran.out
        assert not set("\x1b\x07\x9b\r\u202e") & set(ran.text)
    assert user.json("show", "cases")["acceptances"][0]["by"] == text


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["list"], 0),
        (["path", "cases"], 0),
        (["fetch", "cases", "cases"], 0),
        (["accept", "cases", "--by", "Lab manager", "--purpose", "Testing"], 0),
        (["key", "public"], 0),
        (["key", "rotate"], 0),
        (["path", "pubmedqa"], 1),
        (["show", "nothing"], 2),
        (["show"], 2),
        (["fetch", "cases", "--conections", "2"], 2),
        (["fetch", "cases", "--connections", "0"], 2),
        (["verify", "--jobs", "many"], 2),
        (["log", "--since", "whenever"], 2),
        (["key", "add", "fingerprint"], 2),
        (["fetch", "cmexam"], 3),
    ],
    ids=str,
)
def test_json_is_one_document_however_the_command_ends(user, held, arguments, status):
    ran = user.run(*arguments, "--json", status=status)
    assert isinstance(ran.json, dict)
    if status:
        assert (ran.json["ok"], ran.json["error"]["exit_status"]) == (False, status)
        assert ran.err


@pytest.mark.parametrize("odd", ["", " ", "@", "cases@", "../x", "*", "~nobody-at-all", "x" * 5000, NOT_TEXT])
def test_no_odd_argument_ends_in_a_traceback(user, held, odd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments in (
        ["show", odd],
        ["path", "cases", odd],
        ["log", odd],
        ["log", "--action", odd],
        ["verify", odd],
        ["add", "new", odd, "--terms", "MIT"],
        ["add", "new", held, "--terms", odd],
        ["add", "new", held, "--terms", "MIT", "--parent", odd],
        ["add", odd, held, "--terms", "MIT"],
        ["fetch", "cases", "--source", odd],
        ["fetch", "cases", "--include", odd, "--include", "*"],
        ["fetch", "cases", "--repin", odd],
        ["adopt", "cases", odd],
        ["accept", "cases", "--by", odd, "--purpose", odd, "--reference", odd],
        ["key", "remove", odd],
        ["key", "add", "key-file", odd],
    ):
        ran = user.run(*arguments, "--json", status=None)
        assert ran.status in (0, 1, 2, 5), arguments
        assert isinstance(ran.json, dict)
    user.run("verify")


def test_an_unset_variable_does_not_add_the_current_folder(user):
    assert "not a source" in user.run("add", "ours", "", "--terms", "MIT", status=2).err


def test_a_home_may_have_any_name(server, files, tmp_path):
    user = User(tmp_path / "données 100%41 #1 [a]")
    server.files["a/résumé 1.csv"] = files["test.csv"]
    user.run("add", "cases", server.url_of("a/résumé 1.csv"), "--terms", "MIT")
    user.run("fetch", "cases")
    assert user.run("path", "cases", "résumé 1").out == f"{user.home / 'data/cases/1/résumé 1.csv'}\n"
    user.run("verify")


@linux_only
def test_a_folder_whose_name_is_not_text_is_refused_clearly(user, publish, lay_out):
    publish()
    assert "not valid text" in user.run("adopt", "cases", lay_out(under=NOT_TEXT), status=2).err
    assert user.json("list", "--held")["datasets"] == []


@linux_only
def test_an_ascii_locale_keeps_an_accented_name_and_password(user):
    with PhysioNet() as physionet:
        physionet.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note())
        physionet.account.password = "contraseña"
        user.configure(rewrite=physionet.rewrite)
        user.env |= physionet.environment | ASCII_LOCALE
        assert finish(user.start("accept", "mimic-iv-note", "--by", "Médecin", "--purpose", "Tests"))[0] == 0
        _, told = finish(user.start("fetch", "mimic-iv-note", "--repin", "Made-up data"))
    shown = user.json("show", "mimic-iv-note")
    assert shown["held"], told
    assert shown["acceptances"][0]["by"] == "Médecin"


@linux_only
def test_a_name_that_the_locale_cannot_spell_is_explained(user, publish):
    publish(files={"数据.csv": b"id\n1\n"})
    user.run("fetch", "cases")
    status, told = finish(user.start("verify", env=ASCII_LOCALE))
    assert (status, "PYTHONUTF8=1" in told) == (2, True)


def test_a_closed_pipe_ends_the_command_quietly(user, posix):
    reading, writing = os.pipe()
    os.close(reading)
    process = user.start("list", stdout=writing)
    os.close(writing)
    assert process.communicate()[1] == ""
