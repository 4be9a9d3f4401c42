"""Several versions of one dataset, and recipes that change after the fetch."""

import shlex
import tomllib

import pytest

import datamgr

NEWER = {"train.csv": b"id,text\n9,newer\n"}


@pytest.fixture
def versions(publish):
    publish("cases@2")
    publish("cases@10", NEWER)


@pytest.fixture
def recipe(user):
    return user.home / "catalog/recipes/cases.toml"


def test_fetch_takes_the_highest_version_and_reading_the_highest_held(user, versions):
    user.run("fetch", "cases@2")
    assert user.folder("cases").name == "2"
    user.run("fetch", "CASES")
    assert (user.folder("cases").name, user.folder("cases@2").name) == ("10", "2")
    assert len(list(datamgr.load("cases@2", "train"))) == 3
    assert sorted(one["version"] for one in user.json("verify")["datasets"]) == ["10", "2"]
    assert "cases@2, cases@10" in user.run("show", "cases@3", status=2).err


def test_verifying_a_name_checks_every_version_that_is_held(user, versions):
    user.run("fetch", "cases@2", "cases@10")
    (user.folder("cases@2") / "test.csv").unlink()
    assert [finding["version"] for finding in user.json("verify", "cases", status=1)["findings"]] == ["2"]
    user.run("verify", "cases@10")


def test_the_command_that_is_advised_means_the_same_version(user, server, versions):
    assert "datamgr fetch cases@2" in user.run("path", "cases@2", status=1).err
    server.files["cases@2/test.csv"] = b"id\n0\n"
    advice = user.json("fetch", "cases@2", status=1)["datasets"][0]["advice"]
    user.run(*shlex.split(advice.partition("run: datamgr ")[2]))
    assert [(d["version"], d["flags"]) for d in user.json("list", "--held")["datasets"]] == [
        ("2", ["repinned"])
    ]


def test_a_broken_version_leaves_the_others_usable(user, versions):
    user.run("fetch", "cases@2")
    user.write("recipes/cases@10.toml", "name = ")
    user.run("path", "cases")
    user.run("fetch", "cases@2")
    assert "cases@10.toml" in user.run("fetch", "cases", status=2).err


def test_a_holding_outlives_its_recipe(user, held, recipe):
    recipe.unlink()
    assert len(list(datamgr.load("cases", "train"))) == 3
    (held / "test.csv").unlink()
    user.run("verify", "cases", status=1)
    user.run("fetch", "cases")
    user.run("verify")


def test_a_held_dataset_with_a_broken_recipe_is_still_listed_and_verified(user, held, recipe):
    recipe.write_text("name = ")
    assert "cases.toml" in user.run("fetch", "cases", status=2).err
    assert [one["name"] for one in user.json("list", "--held")["datasets"]] == ["cases"]
    user.run("verify")


def test_editing_or_deleting_a_recipe_does_not_free_its_data(user, publish, agreement, recipe):
    publish(terms="dua", pinned=False)
    user.accept("cases")
    user.run("fetch", "cases")
    recipe.write_text(recipe.read_text().replace('"dua"', '"CC0-1.0"'))
    user.run("fetch", "cases")
    user.run("path", "cases", "--use", "redistribute", status=3)
    (user.home / "catalog/licenses/dua.toml").unlink()
    recipe.unlink()
    user.run("path", "cases", "--use", "redistribute", status=3)


def test_tables_that_a_recipe_gains_are_counted_without_a_download(user, server, held, recipe):
    recipe.write_text(recipe.read_text() + '\n[[tables]]\nname = "raw"\nfile = "train.csv"\nheader = false\n')
    user.run("fetch", "cases")
    assert [(table["name"], table["rows"]) for table in user.json("show", "cases")["tables"]] == [("raw", 4)]
    assert server.requests == []


def test_a_file_that_leaves_the_recipe_is_kept_and_pointed_out(user, server, publish, recipe):
    publish(pinned=False)
    user.run("fetch", "cases")
    recipe.unlink()
    user.run("add", "cases", server.url_of("cases/train.csv"), "--terms", "MIT")
    assert "no longer lists, such as test.csv" in user.run("fetch", "cases").err
    assert (user.folder("cases") / "test.csv").exists()


def test_a_signed_address_that_went_with_its_recipe_is_asked_for(user, server, files, recipe):
    server.files.update(files)
    user.run("add", "cases", server.url_of("test.csv") + "?signature=abc", "--terms", "MIT")
    user.run("fetch", "cases")
    recipe.unlink()
    user.run("fetch", "cases")
    (user.folder("cases") / "test.csv").unlink()
    server.requests.clear()
    assert "needs a signed address" in user.run("fetch", "cases", status=2).err
    assert server.requests == []


def test_a_pin_that_changes_after_an_adoption_is_not_passed_over(user, publish, lay_out):
    publish(pinned=False)
    folder = lay_out()
    user.run("adopt", "cases", folder)
    user.write("manifests/cases.toml", {"name": "cases", "files": [{"path": "test.csv", "sha256": "a" * 64}]})
    for command in (["fetch", "cases"], ["adopt", "cases", folder]):
        assert "a" * 64 in user.run(*command, status=1).err
    user.run("adopt", "cases", folder, "--repin", "Ours is the corrected one")
    user.run("fetch", "cases")


def test_adding_a_name_again_says_that_the_pins_left_behind_apply(user, server, publish, recipe):
    publish()
    recipe.unlink()
    addresses = [server.url_of(f"cases/{split}.csv") for split in ("train", "test")]
    assert "held to the pins in" in user.run("add", "cases", *addresses, "--terms", "MIT").out


def test_an_edit_of_a_table_is_not_lost_to_a_fetch_that_fails(user, server, held, recipe):
    document = tomllib.loads(recipe.read_text())
    document["sources"][0]["files"].append({"url": server.url_of("late.txt")})
    document["tables"] = [{"name": "train", "file": "train.csv", "where": {"text": "beta"}}]
    user.write("recipes/cases.toml", document)
    assert user.run("fetch", "cases", status=None).status
    server.files["late.txt"] = b"It has come.\n"
    user.run("fetch", "cases")
    assert [row["text"] for row in datamgr.load("cases", "train")] == ["beta"]


def test_an_edit_of_a_table_is_not_lost_while_its_file_is_damaged(user, lay_out, tmp_path, recipe):
    lay_out()
    user.run("add", "cases", tmp_path / "copy", "--terms", "MIT")
    user.run("fetch", "cases")
    table = {"name": "train", "file": "train.csv", "where": {"text": "beta"}}
    user.write("recipes/cases.toml", tomllib.loads(recipe.read_text()) | {"tables": [table]})
    lay_out({"train.csv": b"id\n"})
    user.run("fetch", "cases", status=1)
    lay_out()
    user.run("fetch", "cases")
    assert [row["text"] for row in datamgr.load("cases", "train")] == ["beta"]


def test_a_count_that_is_pinned_later_is_compared_at_the_next_fetch(user, publish):
    publish(pinned=False)
    user.run("fetch", "cases")
    user.write("manifests/cases.toml", {"name": "cases", "tables": [{"name": "train", "rows": 99}]})
    assert "3 rows, where 99 were expected" in user.run("fetch", "cases").text
