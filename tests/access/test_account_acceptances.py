"""Nobody's acceptance stands in for another's."""

import os

import pytest

from datamgr.operations.expiries import expiries

pwd = pytest.importorskip("pwd")


@pytest.fixture
def somebody():
    return next(one.pw_name for one in pwd.getpwall() if one.pw_uid not in (0, os.geteuid()))


@pytest.fixture
def held(user, physionet):
    user.accept("ehrnoteqa", "--expires", "2999-01-01")
    user.accept("mimic-iv-note")
    user.run("fetch", "ehrnoteqa", "--repin", "made-up files")


def test_a_colleagues_acceptance_is_not_the_owners(user, physionet, somebody):
    user.accept("mimic-iv-note", "--account", somebody, "--reference", "DUA 7")
    user.run("fetch", "mimic-iv-note", status=3)
    shown = user.json("show", "mimic-iv-note")
    assert (shown["acceptance"], shown["acceptances"]) == ("missing", [])
    assert [one["account"] for one in shown["account_acceptances"]] == [somebody]


def test_a_colleagues_lapse_or_revocation_leaves_the_owners_standing(user, held, somebody, tmp_path):
    user.accept("ehrnoteqa", "--account", somebody, "--expires", "2001-01-01")
    user.accept("mimic-iv-note", "--account", somebody)
    assert user.json("revoke", "mimic-iv-note", "--account", somebody, "--reason", "Left")["to_sync"] == [
        "ehrnoteqa@1.0.1",
        "mimic-iv-note@2.2",
    ]
    user.run("path", "ehrnoteqa")
    with user.workspace() as workspace:
        states = sorted((one.acceptance.account or "", one.state) for one in expiries(workspace))
    assert states == [("", "current"), ("", "current"), (somebody, "expired"), (somebody, "revoked")]
    kinds = [one["kind"] for one in user.json("audit", "export", tmp_path / "audit")["findings"]]
    assert not [kind for kind in kinds if "accept" in kind or "lapse" in kind]


def test_revoking_ones_own_stops_it_and_what_derives_from_it(user, held, somebody, tmp_path):
    user.run("revoke", "mimic-iv-note", "--reason", "Credential withdrawn")
    user.accept("mimic-iv-note", "--account", somebody, "--reference", "DUA 7")
    for name in ("mimic-iv-note", "ehrnoteqa"):
        assert "was revoked on" in user.run("path", name, status=3).err
        assert user.json("show", name)["acceptance"] == "revoked"
    user.run("verify", status=1)
    user.run("access", "mimic-iv-note", status=1)
    assert "was revoked on" in user.run("revoke", "mimic-iv-note", "--reason", "Again", status=2).err
    findings = user.json("audit", "export", tmp_path / "audit")["findings"]
    assert ["was revoked on" in f["detail"] for f in findings if f["kind"] == "acceptance-expired"] == [
        True
    ] * 2
    user.accept("mimic-iv-note")
    user.run("path", "ehrnoteqa")


def test_naming_ones_own_account_is_ones_own_acceptance(user):
    user.accept("cmexam", "--account", pwd.getpwuid(os.geteuid()).pw_name)
    assert user.json("show", "cmexam")["acceptance"] == "accepted"


def test_bad_calls_change_nothing(user, somebody):
    for account in ("no such account", ""):
        user.run("accept", "cmexam", "--by", "A", "--purpose", "B", "--account", account, status=2)
    user.accept("cmexam")
    for more in (["--account", somebody, "--reason", "Left"], ["--account", "", "--reason", "Left"], []):
        user.run("revoke", "cmexam", *more, status=2)
    user.run("access", "cmexam", status=2)
    assert [event["action"] for event in user.events()] == ["accept"]
