"""A home and a lock of 0.1.0, whose own datasets have names and places that were shipped later."""

import shutil
from pathlib import Path

import pytest

from datamgr.catalog.catalog import shipped_catalog
from standins.namesakes import RAW, SAFETY, SITE, served
from support import User

FIXTURE = Path(__file__).with_name("namesakes")
LOCK = FIXTURE / "datamgr.lock"
LATER = ("--terms", "MIT")


@pytest.fixture
def owner(tmp_path):
    copy = Path(shutil.copytree(FIXTURE, tmp_path / "copy"))
    person = User(copy / "home")
    person.env["DATAMGR_KEY_FILE"] = str(copy / "store.key")
    return person


def terms(person, name):
    return [link["terms"]["id"] for link in person.json("show", name)["lineage"]]


def assert_names_keep_their_meaning(person):
    assert [terms(person, name) for name in ("medqa", "medalign")] == [["MIT"], ["CC0-1.0"]]
    assert terms(person, "labels") == ["MIT", "MIT"]
    assert person.run("path", "medqa", "--use", "train").err == ""
    person.run("check", "medalign", "--use", "redistribute")
    fetched = person.json("fetch", "medqa", "mimiciv", "ptb-xl")["datasets"]
    assert [(one["version"], one["files"], one["downloaded"]) for one in fetched] == [
        ("1", 1, 0),
        ("3.1", 3, 0),
        ("1.0.3", 4, 0),
    ]
    assert person.json("verify")["ok"]


def test_the_home_is_whole_and_its_names_keep_their_meaning(owner):
    with served(owner):
        assert_names_keep_their_meaning(owner)
    assert [d["attention"] for d in owner.json("list", "--held")["datasets"]] == [[]] * 7
    assert terms(owner, "medqa@27b02f6") == ["medqa-repository-mit"]


def test_the_lock_rebuilds_in_a_new_home(user):
    with served(user):
        assert "lock file's own dataset" in user.run("rebuild", "--lock", LOCK, status=3).err
        user.accept("mimiciv")
        user.run("rebuild", "--lock", LOCK)
        assert_names_keep_their_meaning(user)


def test_the_lock_verifies_a_folder_with_no_home(user):
    assert "not the shipped one" in user.run("verify", "--lock", LOCK, "--data", FIXTURE / "home/data").out


def test_a_copy_of_a_mirror_may_still_be_trained_on_apart_from_its_test_split(owner):
    owner.run("path", "usmle", "phrases_no_exclude_train", "--use", "train")
    owner.run("path", "usmle", "phrases_no_exclude_test", "--use", "train", status=3)


def test_a_held_copy_takes_the_shipped_verdicts_and_needs_no_new_acceptance(owner):
    with served(owner):
        owner.run("fetch", "safety", "--refresh")
    owner.run("path", "safety", "med_safety_demonstrations_category_1", "--use", "train")
    owner.run("check", "safety", "--use", "redistribute", status=3)


def test_a_new_copy_from_the_same_place_needs_one(user):
    user.run("add", "safety", RAW + SAFETY, *LATER)
    assert "have not been accepted" in user.run("fetch", "safety", status=3).err


def test_pointing_a_held_recipe_at_shipped_data_needs_one_too(owner):
    recipe = owner.home / "catalog/recipes/medqa.toml"
    recipe.write_text(recipe.read_text().replace(f"{SITE}ours.csv", RAW + SAFETY))
    assert "have not been accepted" in owner.run("fetch", "medqa", status=3).err


def test_a_script_that_adds_a_later_name_still_works_and_a_first_name_is_still_refused(user):
    assert "now means your own" in user.run("add", "medqa", f"{SITE}ours.csv", *LATER).out
    assert user.json("show", "medqa")["version"] == "1"
    user.run("add", "medqa", f"{SITE}ours.csv", *LATER, status=2)
    user.run("add", "pubmedqa", f"{SITE}ours.csv", *LATER, status=2)


def test_an_edited_copy_of_a_shipped_recipe_keeps_its_terms_and_pins(user):
    text = shipped_catalog().files["medqa@27b02f6"].read_text(encoding="utf-8")
    user.write("recipes/medqa.toml", text.replace("medqa-repository-mit", "CC0-1.0"))
    assert "medqa-repository-mit" in terms(user, "medqa")
    assert user.json("show", "medqa")["expected_files"]
