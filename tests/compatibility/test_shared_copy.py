"""A keeper's home and two audits of one copy, made by real accounts. The fixture is never regenerated.

The postdoc's acceptance was revoked, and the audits were made before the next sync.
"""

import shutil
from pathlib import Path

from support import User

FIXTURE = Path(__file__).with_name("shared-copy")


def test_colleagues_acceptances_and_revocations_open_whole(tmp_path):
    keeper = User(shutil.copytree(FIXTURE / "home", tmp_path / "home"))
    keeper.env["DATAMGR_KEY_FILE"] = str(shutil.copy(FIXTURE / "store.key", tmp_path))
    ward = keeper.json("show", "ward")
    assert (ward["acceptance"], [one["by"] for one in ward["acceptances"]]) == ("accepted", ["Lab manager"])
    student, postdoc = ward["account_acceptances"]
    assert (student["account"], student["reference"], student["revoked"]) == ("lab-student", "DUA 2", None)
    assert (postdoc["account"], postdoc["revoked"]["reason"]) == ("lab-postdoc", "Took another post")

    own = keeper.json("show", "cmexam")
    (given,) = own["acceptances"]
    assert (own["acceptance"], given["revoked"]["was_until"]) == ("revoked", "2999-12-31")
    assert given["expires"] < given["revoked"]["at"][:10]  # all that 0.1.0 goes by


def test_the_audits_merge_into_one_copy(user, tmp_path):
    bundles = [FIXTURE / "keeper-audit", FIXTURE / "student-audit"]
    lab = user.json("audit", "merge", *bundles, "--output", tmp_path / "lab")["lab"]
    (copy,) = lab["shared"]
    assert copy["holders"] == {"lab-keeper": "Lab manager", "lab-student": "A student"}
    (found,) = (one for one in lab["findings"] if one["kind"] == "unaccepted-reader")
    assert "lab-postdoc can still read it" in found["detail"]
