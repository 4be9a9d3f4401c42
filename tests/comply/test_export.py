import csv
import io
import json
import shutil
import zipfile

import bagit
import pytest

from standins import datasets
from support import flip_byte, real_data

RESTRICTED = ["ehrnoteqa", "archehr-qa", "jama-clinical-challenge", "cmexam", "healthsearchqa", "medbullets"]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "outbox").mkdir()
    return tmp_path / "outbox" / "bag"


@pytest.fixture
def refused(user, out):
    def attempt(name):
        ran = user.run("export", name, out, status=3)
        assert list(out.parent.iterdir()) == []
        assert user.events("--action", "export")[-1]["outcome"] == "refused"
        return ran.err

    return attempt


@pytest.fixture
def fetched(user, server, open_rows):
    server.files["rows.csv"] = open_rows
    user.run("add", "open", server.url_of("rows.csv"), "--terms", "CC-BY-4.0")
    user.run("fetch", "open")
    return user.folder("open")


@pytest.mark.parametrize("name", RESTRICTED)
def test_restricted_datasets_are_refused_with_the_lawful_route(refused, name):
    assert f"datamgr lock {name}" in refused(name)


def test_a_held_and_accepted_dataset_is_still_refused(ehrnoteqa, refused):
    assert "forbidden" in refused("ehrnoteqa")


def test_an_open_label_does_not_free_a_child_of_restricted_data(user, local, open_rows, refused):
    user.accept("mimic-iv-note")
    local("labels", {"rows.csv": open_rows}, "MIT", "--parent", "mimic-iv-note")
    assert "inherited from mimic-iv-note" in refused("labels")


def test_restricted_bytes_added_again_under_an_open_licence(user, local, notes, refused):
    local("secret", {"notes.csv": notes}, "confidential")
    local("disguised", {"harmless.bin": notes}, "MIT")
    assert "the same bytes as secret" in refused("disguised")
    user.run("check", "disguised", "--use", "redistribute", status=3)


def test_a_large_datasets_kept_hashes_do_not_outlive_a_change(user, local, notes, open_rows, monkeypatch):
    monkeypatch.setattr("datamgr.terms.twins._MANY_FILES", 0)
    local("secret", {"notes.csv": notes}, "confidential")
    local("open", {"rows.csv": open_rows}, "MIT")

    def is_restricted():
        with user.workspace() as workspace:
            restricted = workspace.dataset("open").restricted
            assert workspace.store.files.hash_prefixes("open@1")
        return restricted

    assert not is_restricted()
    with user.workspace() as workspace:
        files = workspace.store.files
        files.put("open@1", [file._replace(path="LICENSE") for file in files.of("secret@1")])
        assert [is_restricted(), is_restricted()] == [True, True]  # worked out, and then as kept
        files.delete("open@1", "LICENSE")
    assert not is_restricted()


def test_restricted_bytes_are_known_after_their_dataset_is_removed(user, ehrnoteqa, local, refused):
    copy = next(user.folder("ehrnoteqa").rglob("EHRNoteQA.jsonl")).read_bytes()
    user.run("remove", "ehrnoteqa", "--yes")
    local("disguised", {"q.jsonl": copy}, "MIT")
    assert "ehrnoteqa" in refused("disguised")


def test_editing_a_recipe_does_not_free_what_was_recorded_under_it(user, local, notes, refused):
    local("secret", {"notes.csv": notes}, "confidential")
    recipe = user.home / "catalog" / "recipes" / "secret.toml"
    recipe.write_text(recipe.read_text().replace('"confidential"', '"MIT"'))
    assert "recorded when obtained" in refused("secret")


@pytest.mark.parametrize("disguise", ["copy", "symlink", "hardlink", "linked folder", "overwrite"])
def test_restricted_bytes_put_into_an_open_datasets_folder(local, notes, fetched, refused, disguise):
    secret = local("secret", {"notes.csv": notes}, "confidential") / "notes.csv"
    {
        "copy": lambda: shutil.copy(secret, fetched / "more.csv"),
        "symlink": lambda: (fetched / "more.csv").symlink_to(secret),
        "hardlink": lambda: (fetched / "more.csv").hardlink_to(secret),
        "linked folder": lambda: (fetched / "more").symlink_to(secret.parent),
        "overwrite": lambda: shutil.copy(secret, fetched / "rows.csv"),
    }[disguise]()
    said = refused("open")
    assert "secret" in said
    assert "`datamgr verify open` names such files" in said


def test_restricted_rows_reformatted_into_an_open_dataset(local, notes, refused):
    local("secret", {"notes.csv": notes}, "confidential")
    rows = [{"prompt": row["text"].upper()} for row in csv.DictReader(io.StringIO(notes.decode()))]
    local("laundered", {"prompts.jsonl": datasets.jsonl_bytes(rows[:2])}, "MIT")
    assert "rows of secret@1 were found in it" in refused("laundered")


def test_a_shared_licence_file_and_an_empty_file_are_no_disguise(user, local, notes, open_rows, out):
    common = {"LICENSE": b"Permission is granted, free of charge, to any person.\n", ".keep": b""}
    local("secret", {"notes.csv": notes, **common}, "confidential")
    local("ours", {"rows.csv": open_rows, **common}, "MIT")
    user.run("export", "ours", out)
    bagit.Bag(str(out)).validate()


def test_a_permitted_export_is_a_valid_bag_with_its_papers(user, publish, out):
    rows = [
        {"ID": n, "section_header": "CC", "section_text": datasets.prose(n), "dialogue": "x"}
        for n in range(3)
    ]
    recipe = user.workspace().catalog.recipe("mts-dialog")
    files = {
        f.stored_as: datasets.LICENCE if f.licence else datasets.csv_bytes(rows)
        for f in recipe.official.files
    }
    publish("mts-dialog", files)
    user.run("fetch", "mts-dialog", "--repin", "made-up files")
    user.run("export", "mts-dialog", out, "--recipient", "Partner lab")

    bagit.Bag(str(out)).validate()
    assert {file.name: file.read_bytes() for file in (out / "data").iterdir()} == files
    assert datasets.LICENCE.decode() in (out / "LICENSE.txt").read_text()
    assert "Ben Abacha" in (out / "ATTRIBUTION.txt").read_text()
    assert "@inproceedings" in (out / "CITATION.bib").read_text()
    provenance = (out / "provenance.json").read_text()
    assert {repin["reason"] for repin in json.loads(provenance)["repins"]} == {"made-up files"}
    assert "127.0.0.1" not in provenance and str(user.home) not in provenance
    assert user.events()[-1]["detail"]["recipient"] == "Partner lab"


def test_the_real_mts_dialog_exports_and_real_medbullets_under_another_name_does_not(
    user, tmp_path, out, refused
):
    upstream = real_data("upstream")
    shutil.copy(next(upstream.rglob("medbullets_op4.csv")), folder := tmp_path / "mine.csv")
    user.run("add", "mine", folder, "--terms", "MIT")
    user.run("fetch", "mine")
    assert "the same bytes as medbullets" in refused("mine")

    user.run("adopt", "mts-dialog", upstream)
    user.run("export", "mts-dialog", out)
    bagit.Bag(str(out)).validate()


def test_a_zip_holds_the_same_bag(user, fetched, tmp_path):
    user.run("export", "open", tmp_path / "open.zip")
    zipfile.ZipFile(tmp_path / "open.zip").extractall(tmp_path / "unpacked")
    bagit.Bag(str(tmp_path / "unpacked" / "open")).validate()


@pytest.mark.parametrize(
    "spoil", [lambda f: flip_byte(f / "rows.csv", 30), lambda f: (f / "x").write_text("x")]
)
def test_only_a_verified_copy_is_exported(user, fetched, out, spoil):
    spoil(fetched)
    assert "Nothing was written" in user.run("export", "open", out, status=1).err
    assert list(out.parent.iterdir()) == []


def test_an_export_overwrites_nothing_and_stays_out_of_data_folders(user, fetched, out):
    out.write_text("mine")
    user.run("export", "open", out, status=2)
    assert out.read_text() == "mine"
    user.run("export", "open", fetched / "copy", status=2)


def test_no_derivatives_terms_leave_built_tables_out(user, server, open_rows, out):
    server.files["rows.csv"] = open_rows
    user.write(
        "recipes/nd.toml",
        {
            "name": "nd",
            "terms": "CC-BY-ND-4.0",
            "sources": [{"kind": "url", "files": [{"url": server.url_of("rows.csv")}]}],
            "builds": [
                {
                    "name": "j",
                    "builder": "join",
                    "inputs": {"left": "rows", "right": "rows"},
                    "settings": {"on": "id"},
                }
            ],
        },
    )
    assert user.json("fetch", "nd")["datasets"][0]["built"] == ["j"]
    assert "left out" in user.run("export", "nd", out).err
    assert [file.name for file in (out / "data").rglob("*")] == ["rows.csv"]


@pytest.mark.parametrize(("marker", "words"), [(".git", "git work tree"), ("Dropbox", "cloud-synced")])
def test_restricted_data_in_a_folder_that_travels_draws_a_warning(
    other, server, notes, tmp_path, marker, words
):
    (tmp_path / marker).mkdir()
    home = tmp_path / ("home" if marker == ".git" else "Dropbox/home")
    person = type(other)(home)
    server.files["notes.csv"] = notes
    person.run("add", "secret", server.url_of("notes.csv"), "--terms", "confidential")
    person.configure(storage={"approved_sync": [str(tmp_path / "Dropbox")]})
    assert words in person.run("fetch", "secret").err
    assert (home / "data" / ".gitignore").read_text() == "*\n"


def test_an_export_waits_until_the_restricted_data_can_be_looked_for(user, local, notes, fetched, out):
    flip_byte(local("secret", {"notes.csv": notes}, "confidential") / "notes.csv", 40)
    shutil.rmtree(user.home / "index")
    assert "datamgr verify secret" in user.run("export", "open", out, status=1).err
    assert not out.exists()
