"""No edit frees a held copy, and what derives from a copy lapses with it."""

import pytest

import datamgr
from datamgr.catalog.terms import USES


@pytest.fixture
def own_terms(user):
    def write(verdict, conditions=(), **more):
        clause = {"verdict": verdict, "reason": "The owner says so.", "conditions": list(conditions)}
        permissions = dict.fromkeys(USES, clause)
        terms = {"id": "ours", "title": "Ours", "summary": "", "permissions": permissions, **more}
        user.write("licenses/ours.toml", terms)

    return write


@pytest.fixture
def splits(user, tmp_path, notes, open_rows):
    """Writes the recipe of a folder with two files, given its tables."""
    folder = tmp_path / "splits"
    folder.mkdir()
    (folder / "a.csv").write_bytes(open_rows)
    (folder / "b.csv").write_bytes(notes)

    def write(*tables, **more):
        source = {"kind": "local", "folder": str(folder)}
        recipe = {"name": "splits", "terms": "MIT", "sources": [source], "tables": list(tables), **more}
        user.write("recipes/splits.toml", recipe)

    return write


@pytest.mark.parametrize("refetch", [False, True])
def test_loosening_ones_own_terms_frees_neither_the_copy_nor_its_child(
    user, local, own_terms, notes, open_rows, tmp_path, refetch
):
    own_terms("forbidden")
    local("secret", {"notes.csv": notes}, "ours")
    own_terms("allowed")
    if refetch:
        user.run("fetch", "secret", "--refresh")
    local("child", {"rows.csv": open_rows}, "MIT", "--parent", "secret")
    for name in ("secret", "child"):
        assert user.run("export", name, tmp_path / "out", status=3).err.count("a later edit") == 1
        user.run("check", name, "--use", "online-service", status=3)


def test_terms_that_are_deleted_or_lose_a_condition_or_their_acceptance_still_bind(
    user, own_terms, local, notes, tmp_path
):
    own_terms("conditional", ["name the owner"], needs_acceptance=True)
    user.run("add", "held", tmp_path, "--terms", "ours")
    (tmp_path / "notes.csv").write_bytes(notes)
    user.accept("held")
    user.run("fetch", "held")
    own_terms("conditional")
    answer = user.json("check", "held", "--use", "train")["datasets"][0]
    assert (answer["conditions"], answer["acceptance"]) == (["name the owner"], "accepted")
    own_terms("conditional", version="2")
    user.run("path", "held", status=3)


def test_removing_and_fetching_again_takes_the_corrected_terms(user, local, own_terms, notes, tmp_path):
    own_terms("forbidden")
    local("mine", {"notes.csv": notes}, "ours")
    own_terms("allowed")
    user.run("remove", "mine", "--yes")
    user.run("fetch", "mine")
    user.run("export", "mine", tmp_path / "out")


TRAIN, TEST = {"name": "train", "file": "a.csv"}, {"name": "test", "file": "b.csv"}


@pytest.mark.parametrize(
    ("tables", "more", "asked"),
    [
        ([TRAIN, TEST], {}, "test"),
        ([TRAIN, TEST], {"terms": "CC0-1.0"}, "test"),
        ([TRAIN, TEST | {"name": "more"}], {}, "more"),
        ([], {}, "b"),
    ],
    ids=["unmarked", "relabelled", "renamed", "unnamed"],
)
def test_a_test_split_stays_one(user, splits, tables, more, asked):
    splits(TRAIN, TEST | {"evaluation_only": True})
    user.run("fetch", "splits")
    splits(*tables, **more)
    for _ in range(2):
        user.run("fetch", "splits")
        assert "testing only" in user.run("path", "splits", asked, "--use", "train", status=3).err
        user.run("path", "splits", "--use", "train", status=3)
        user.run("path", "splits", "train" if tables else "a", "--use", "train")


def test_a_dataset_for_testing_only_stays_one(user, splits):
    splits(evaluation_only=True)
    user.run("fetch", "splits")
    splits()
    user.run("check", "splits", "--use", "train", status=3)


def test_a_child_lapses_with_its_parent_whatever_its_own_acceptance(user, ehrnoteqa):
    user.accept("mimic-iv-note", "--expires", "2020-01-01")
    user.accept("ehrnoteqa")
    with pytest.raises(datamgr.NotAcceptedError, match=r"accept mimic-iv-note@2\.2") as refusal:
        datamgr.load("ehrnoteqa", "processed")
    assert refusal.value.datasets == ["mimic-iv-note@2.2"]
    assert [f["kind"] for f in user.json("verify", "ehrnoteqa", status=1)["findings"]] == ["expired"]
    assert "expired on 2020-01-01" in user.run("check", "ehrnoteqa", "--use", "commercial", status=3).out
    user.run("check", "mimic-iv-note", "--use", "train", status=3)
    assert user.json("show", "mimic-iv-note")["permissions"]["train"]["verdict"] == "forbidden"

    user.accept("mimic-iv-note")
    assert next(datamgr.load("ehrnoteqa", "processed"))
    user.run("check", "mimic-iv-note", "--use", "train")


def test_a_child_lapses_though_its_recipe_no_longer_names_the_parent(user, local, notes, open_rows):
    local("parent", {"notes.csv": notes}, "MIT")
    local("child", {"rows.csv": open_rows}, "MIT", "--parent", "parent")
    source = {"kind": "local", "folder": str(user.folder("child"))}
    user.write("recipes/child.toml", {"name": "child", "terms": "MIT", "sources": [source]})
    user.accept("parent", "--expires", "2020-01-01")
    user.run("path", "child", status=3)


def test_a_question_about_what_is_not_held_is_answered_by_its_terms(user):
    user.accept("cmexam", "--expires", "2020-01-01")
    assert "First accept" in user.run("check", "cmexam", "--use", "train").out
