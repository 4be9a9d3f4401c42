"""An agreement's end and personnel bound every acceptance of it."""

import os
from datetime import timedelta

import pytest

from datamgr.catalog.catalog import shipped_catalog
from datamgr.store.log import now
from datamgr.workspace import Workspace

pwd = pytest.importorskip("pwd")
ME = pwd.getpwuid(os.geteuid()).pw_name
ONE, TWO = [one.pw_name for one in pwd.getpwall() if one.pw_uid not in (0, os.geteuid())][:2]
END = now().date() + timedelta(10)
ACCEPT = ("--by", "Lab manager", "--purpose", "Testing")


def agree(user, **keys):
    terms = shipped_catalog().terms_for("confidential").model_dump(by_alias=True, exclude_defaults=True)
    user.write("licenses/dua.toml", terms | {"id": "dua"} | keys)


@pytest.fixture
def hold(user, server):
    def hold(**keys):
        agree(user, **keys)
        server.files["ward.csv"] = b"id,note\n1,made up\n"
        user.run("add", "ward", server.url_of("ward.csv"), "--terms", "dua")
        user.accept("ward", "--reference", "DUA 7")
        user.run("fetch", "ward")

    return hold


@pytest.fixture
def after_the_end(monkeypatch):
    return lambda: monkeypatch.setattr(Workspace, "today", END + timedelta(1))


def test_no_acceptance_outlasts_the_agreement_until_a_new_version(user, hold, after_the_end):
    hold(expires=END, protocol="IRB 2029-114")
    assert user.json("accept", "ward", *ACCEPT, "--expires", "2999-01-01")["acceptance"]["expires"] == str(
        END
    )
    assert "IRB 2029-114" in user.run("show", "ward").out
    after_the_end()
    for edit in ({"expires": END}, {"expires": END + timedelta(365)}, {}):
        agree(user, **edit)
        for command in (["path", "ward"], ["check", "ward", "--use", "train"], ["accept", "ward", *ACCEPT]):
            assert f"ended on {END}" in user.run(*command, status=3).text
    agree(user, expires=END + timedelta(365), version="2")
    user.run("path", "ward", status=3)
    user.accept("ward")
    user.run("path", "ward")
    ends = [one["expires"] for one in user.json("show", "ward")["acceptances"]]
    assert ends == [str(END), str(END), str(END + timedelta(365))]


def test_keys_added_later_void_no_acceptance_but_bound_it(user, hold, after_the_end):
    hold(needs_acceptance=True)
    user.accept("ward", "--account", ONE, "--account", TWO, "--reference", "DUA 7")
    agree(user, expires=END, protocol="IRB 1", personnel=[ME, ONE])

    def states():
        return {
            one["account"]: one["acceptance"] for one in user.json("access", "ward", status=1)["accounts"]
        }

    user.run("path", "ward")
    assert states() == {ME: "accepted", ONE: "accepted", TWO: "missing"}
    after_the_end()
    assert set(states().values()) == {"expired"}


def test_no_permission_outlasts_the_agreement_and_a_shortening_is_said(user, hold, after_the_end, tmp_path):
    uses = ("redistribute", "commercial", "train", "online-service")
    hold(expires=END, permissions={use: {"verdict": "unclear", "reason": "It does not say."} for use in uses})
    (letter := tmp_path / "letter.txt").write_text("You may.")
    basis = ("basis", "ward", "--use", "online-service", "--document", letter, "--grantor", "The hospital")
    for command in (basis, ("accept", "ward", *ACCEPT)):
        assert f"Shortened to {END}" in user.run(*command, "--expires", "2999-01-01").out
        assert "Shortened" not in user.run(*command, "--expires", END).out
    assert user.json(*basis, "--expires", "2999-01-01")["basis"]["expires"] == str(END)
    after_the_end()
    assert f"ended on {END}" in user.run(*basis, "--expires", "2999-01-01", status=3).err


def test_terms_without_the_keys_are_stored_and_hashed_as_before():
    assert not {"expires", "protocol", "personnel"} & shipped_catalog().terms_for("MIT").model_dump().keys()


def test_nobody_outside_the_personnel_is_covered(user, hold):
    hold(personnel=[ME, ONE])
    refused = user.run("accept", "ward", *ACCEPT, "--account", ONE, "--account", TWO, status=3)
    assert f"{TWO} is not among the personnel" in refused.err
    assert user.json("show", "ward")["account_acceptances"] == []
    agree(user, personnel=[ONE, TWO])
    user.accept("ward", "--account", TWO)
    for command in (["path", "ward"], ["check", "ward", "--use", "train"], ["accept", "ward", *ACCEPT]):
        assert "personnel" in user.run(*command, status=3, env={"LOGNAME": ONE}).text
    user.run("verify", status=1)


def test_a_members_own_terms_cannot_widen_the_labs(user, other, hold):
    agree(other, expires=END, personnel=[ME])
    user.configure(catalogs=[str(other.home / "catalog")])
    hold(version="2", expires=END + timedelta(365), personnel=[ME, ONE])
    assert user.json("show", "ward")["acceptances"][0]["expires"] == str(END)
    user.run("accept", "ward", *ACCEPT, "--account", ONE, status=3)


def test_a_lock_file_carries_the_agreement(user, other, hold, tmp_path):
    hold(expires=END, personnel=[ME], needs_reference=True)
    assert user.json("show", "ward")["access"] == "accept"
    user.run("lock", "ward", "--output", lock := tmp_path / "datamgr.lock")
    other.run("rebuild", "--lock", lock, status=3)
    assert other.json("accept", "ward", *ACCEPT, "--reference", "DUA 7")["acceptance"]["expires"] == str(END)
    user.run("verify", "--lock", lock, "--allow-missing", "--data", tmp_path / "no such folder", status=2)
