"""The same cases, put to every face. Each must give the verdict that the case names."""

import gzip
import json
import tomllib
import warnings

import pytest
import tomli_w

import datamgr
from datamgr.catalog import terms
from datamgr.catalog.catalog import shipped_catalog
from support import drawn_details

USES = ("redistribute", "commercial", "train", "online-service")
OPEN = dict(zip(USES, ["conditional", "allowed", "allowed", "allowed"], strict=True))
CONFIDENTIAL = dict(zip(USES, ["forbidden", "allowed", "allowed", "forbidden"], strict=True))


def an_open_folder(user, local, notes, open_rows):
    local("secret", {"notes.csv": notes}, "confidential")
    local("copy", {"rows.csv": open_rows}, "MIT")
    return OPEN


def the_same_bytes(user, local, notes, open_rows):
    local("secret", {"notes.csv": notes}, "confidential")
    local("copy", {"rows.csv": notes}, "MIT")
    return CONFIDENTIAL


def the_same_bytes_restricted_later(user, local, notes, open_rows):
    local("copy", {"rows.csv": notes}, "MIT")
    assert not user.json("show", "copy")["restricted"]
    local("secret", {"notes.csv": notes}, "confidential")
    return CONFIDENTIAL


def the_same_bytes_as_removed_data(user, local, notes, open_rows):
    local("secret", {"notes.csv": notes}, "confidential")
    user.run("remove", "secret", "--yes", "--forget")
    local("copy", {"rows.csv": notes}, "MIT")
    return CONFIDENTIAL


def the_same_rows_repacked(user, local, notes, open_rows):
    local("secret", {"notes.csv": notes}, "confidential")
    local("copy", {"rows.csv.gz": gzip.compress(notes)}, "MIT")
    return CONFIDENTIAL


def a_label_that_was_taken_back(user, local, notes, open_rows):
    the_same_bytes(user, local, notes, open_rows)
    user.run("remove", "secret", "--yes")
    recipe = user.home / "catalog" / "recipes" / "secret.toml"
    recipe.write_text(recipe.read_text().replace('"confidential"', '"MIT"'))
    user.run("fetch", "secret")
    return OPEN


def a_child_of_the_same_bytes(user, local, notes, open_rows):
    local("secret", {"notes.csv": notes}, "confidential")
    local("between", {"rows.csv": notes}, "MIT")
    local("copy", {"rows.csv": open_rows}, "MIT", "--parent", "between")
    return CONFIDENTIAL


def a_parent_that_its_restricted_child_repeats(user, local, notes, open_rows):
    local("copy", {"rows.csv": notes}, "MIT")
    local("secret", {"notes.csv": notes}, "confidential", "--parent", "copy")
    return CONFIDENTIAL


def only_a_licence_in_common(user, local, notes, open_rows):
    licence = b"The same licence text, which many datasets have.\n"
    local("secret", {"notes.csv": notes, "LICENSE": licence}, "confidential")
    local("copy", {"rows.csv": open_rows, "LICENSE": licence}, "MIT")
    return OPEN


def only_a_licence_with_another_ending_in_common(user, local, notes, open_rows):
    licence = b"The same licence text, which many datasets have.\n"
    local("secret", {"notes.csv": notes, "LICENSE.rst": licence}, "confidential")
    local("copy", {"rows.csv": open_rows, "LICENSE.rst": licence}, "MIT")
    return OPEN


def data_that_is_named_like_a_licence(user, local, notes, open_rows):
    local("secret", {"licenses.csv": notes}, "confidential")
    local("copy", {"rows.csv": open_rows, "licenses.csv": notes}, "MIT")
    return CONFIDENTIAL


def an_edited_label(user, local, notes, open_rows):
    local("copy", {"rows.csv": notes}, "confidential")
    recipe = user.home / "catalog" / "recipes" / "copy.toml"
    recipe.write_text(recipe.read_text().replace('"confidential"', '"MIT"'))
    return CONFIDENTIAL


CASES = [
    an_open_folder,
    the_same_bytes,
    the_same_bytes_restricted_later,
    the_same_bytes_as_removed_data,
    the_same_rows_repacked,
    a_label_that_was_taken_back,
    a_child_of_the_same_bytes,
    a_parent_that_its_restricted_child_repeats,
    only_a_licence_in_common,
    only_a_licence_with_another_ending_in_common,
    data_that_is_named_like_a_licence,
    an_edited_label,
]


def refused_by(function, use):
    try:
        with warnings.catch_warnings(action="ignore"):
            function("copy", "rows", use=use)
    except datamgr.RefusedError:
        return True
    return False


def named_copy(datasets):
    return next(dataset for dataset in datasets if dataset["name"] == "copy")


def verdicts(permissions):
    return {use: permission["verdict"] for use, permission in permissions.items()}


@pytest.mark.parametrize("case", CASES)
async def test_every_face_gives_the_same_verdict(case, user, local, notes, open_rows, tmp_path):
    expected = case(user, local, notes, open_rows)
    restricted = expected["redistribute"] == "forbidden"

    user.run("audit", "export", tmp_path / "audit")
    audited = named_copy(json.loads((tmp_path / "audit/data/audit.json").read_bytes())["datasets"])
    listed, shown = named_copy(user.json("list")["datasets"]), user.json("show", "copy")
    drawn = (await drawn_details(user, "copy")).model_dump(mode="json")
    assert listed["verdicts"] == expected
    for face in (shown, drawn, audited):
        assert verdicts(face["permissions"]) == expected
    assert [face["restricted"] for face in (listed, shown, drawn, audited)] == [restricted] * 4
    user.run("show", "copy")

    for use, verdict in expected.items():
        refused = verdict == "forbidden"
        checked = user.json("check", "copy", "--use", use, status=3 if refused else 0)
        assert checked["datasets"][0]["verdict"] == verdict
        user.run("path", "copy", "--use", use, status=3 if refused else 0)
        assert refused_by(datamgr.load, use) == refused_by(datamgr.path, use) == refused

    user.run("export", "copy", tmp_path / "out", status=3 if restricted else 0)
    letter = tmp_path / "letter.txt"
    letter.write_text("Go ahead.")
    basis = ("--use", "redistribute", "--document", letter, "--grantor", "Owner", "--expires", "2999-01-01")
    user.run("basis", "copy", *basis, status=3 if restricted else 2)


def test_export_names_the_twin_and_blames_no_stray_file(user, local, notes, open_rows, tmp_path):
    the_same_bytes(user, local, notes, open_rows)
    said = user.run("export", "copy", tmp_path / "out", status=3).err
    assert "the same bytes as secret" in said
    assert "put into its folder" not in said


def test_a_twin_that_needs_acceptance_is_read_under_its_own(user, local, notes):
    local("copy", {"rows.csv": notes}, "MIT")
    user.accept("copy")
    folder = user.folder("copy")
    user.run("add", "agreed", folder, "--terms", "cmexam-research-only")
    user.accept("agreed")
    user.run("fetch", "agreed")
    user.run("path", "copy")
    user.accept("agreed", "--expires", "2020-01-01")
    assert "expired on 2020-01-01" in user.run("path", "copy", status=3).err


@pytest.mark.parametrize("largest", ["secret", "copy", "other"])
def test_a_twin_is_found_whichever_dataset_is_the_largest(largest, user, local, notes):
    files = {"secret": {"notes.csv": notes}, "copy": {"rows.csv": notes[::-1]}, "other": {"a.txt": b"a"}}
    files[largest] |= {f"{n}.txt": f"File {n} of the largest dataset.".encode() for n in range(600)}
    local("secret", files["secret"], "confidential")
    local("other", files["other"], "MIT")
    folder = local("copy", files["copy"], "MIT")
    assert not user.json("show", "copy")["restricted"]
    (folder / "rows.csv").write_bytes(notes)
    user.run("fetch", "copy", "--repin", "edited")
    assert user.json("show", "copy")["restricted"]


def test_the_worked_example_of_the_binding_rules_holds(user, local, notes, open_rows):
    local("notes", {"notes.csv": notes}, "confidential")
    files = {"rows.csv": open_rows, "LICENSE": b"The data is under CC BY-NC 4.0."}
    local("mine", files, "MIT", "--parent", "notes")
    local("trial", {"rows.csv": open_rows}, "confidential")
    recipe = user.home / "catalog" / "recipes" / "mine.toml"
    document = tomllib.loads(recipe.read_text())
    del document["parents"]
    recipe.write_text(tomli_w.dumps(document))
    assert [(k["dataset"], k["terms"]["id"], k["via"]) for k in user.json("show", "mine")["lineage"]] == [
        ("mine@1", "MIT", "own"),
        ("notes@1", "confidential", "parent"),
        ("mine@1", "CC-BY-NC-4.0", "recorded"),
        ("trial@1", "confidential", "content"),
    ]


def test_a_new_use_voids_no_acceptance(monkeypatch):
    mit = shipped_catalog().terms_for("MIT")
    monkeypatch.setattr(terms, "USES", (*terms.USES, "link"))
    assert mit.fingerprint == "c9845679d131e1158026f98af40ff6d9fb37abf17e7017060194f72c99407b42"
