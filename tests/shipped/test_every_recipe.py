"""Every source of every shipped recipe, through the command line, on made-up files in its real layout."""

import re

import pytest

import datamgr
from datamgr.catalog.catalog import shipped_catalog
from standins.layouts import LAYOUTS, ROWS, SUBJECTS

CATALOG = shipped_catalog()
REPIN = ("--repin", "A made-up stand-in")
# test_real_datasets.py fetches all of the real files of these, and tests/jama the journal.
ELSEWHERE = {"pubmedqa", "medbullets", "medicationqa", "liveqa", "mts-dialog", "aci-bench", "k-qa", "meqsum"}
ELSEWHERE |= {"jama-clinical-challenge"}
SOURCES = [(r.ref, s.id) for r in CATALOG.recipes.values() if r.name in LAYOUTS for s in r.sources]
SECOND_IS_RIGHT = ("medqa", "medmcqa", "mmlu-medical", "mmlu-pro", "medxpertqa", "head-qa", "afrimed-qa")


def take(user, *arguments):
    """Made-up bytes match no pin. Where the source lists another hash too, they must arrive twice."""
    ran = user.run(*arguments, *REPIN, "--json", status=None)
    if "arrive twice" in ran.text:
        ran = user.run(*arguments, *REPIN, "--json", status=None)
    assert ran.status == 0, ran.text
    return ran.json["datasets"][-1]


def rows(user, name):
    return {table["name"]: table["rows"] for table in user.json("show", name)["tables"]}


def test_no_recipe_is_left_out():
    assert {recipe.name for recipe in CATALOG.recipes.values()} == LAYOUTS.keys() | ELSEWHERE
    assert len(LAYOUTS.keys() | ELSEWHERE) >= 55


@pytest.mark.parametrize(("ref", "source_id"), SOURCES)
def test_it_arrives_with_every_table_counted_and_is_proved(user, world, tmp_path, ref, source_id):
    recipe = CATALOG.recipes[ref]
    source = next(one for one in recipe.sources if one.id == source_id)
    for parent in (parent for parent in recipe.parents if parent.needs):
        world.serve(parent.ref)
        user.accept(parent.ref)
    user.accept(ref)
    if source.by_hand:
        assert source.url in user.run("fetch", ref, status=None).text
        (copy := tmp_path / "copy").mkdir()
        for path, content in LAYOUTS[recipe.name]()[source_id].items():
            (copy / path).write_bytes(content)
        report = user.json("adopt", ref, copy)["datasets"][0]
    else:
        world.serve(ref, source_id)
        report = take(user, "fetch", ref, "--source", source_id, "--include", "*")

    assert report["held"]
    usual = r"were expected|was not built"  # made-up counts, and what a mirror does not have
    assert [
        text for text in report["warnings"] if text.startswith("table") and not re.search(usual, text)
    ] == []
    counted = rows(user, ref)
    assert all(counted.values())
    assert counted or recipe.name == "medmnist"
    assert counted.keys() >= {table.name for table in recipe.tables_at(source) if not table.optional}
    if source.role == "official" and recipe.name != "archehr-qa":
        assert counted.keys() >= {build.name for build in recipe.builds}
    for name in counted if recipe.name in SECOND_IS_RIGHT else ():
        if name.endswith("-mcq"):
            withheld = (recipe.name, name) == ("medmcqa", "test-mcq")
            for row in datamgr.load(ref, name):
                assert row["answer"] == ([] if withheld else ["B"]), name
                assert len(row["options"]) >= 4 and "Answer Choices" not in row["question"]
    assert user.json("verify")["ok"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mmlu-medical", {"test": ROWS * len(SUBJECTS), "anatomy": ROWS}),
        ("mmlu-pro", {"test": ROWS, "health": ROWS // 2}),
        ("afrimed-qa", {"all": ROWS, "test": ROWS // 2, "train": ROWS // 2}),
        ("slake", {"test": ROWS, "test-en": ROWS // 2}),
        ("head-qa", {"es-test": ROWS}),
        ("medquad", {"all": 4}),
        ("mediqa-2019", {"qa-test": ROWS}),
        ("medsafetybench", {"train": 18, "test": 18, "requests": 9 * ROWS}),
    ],
)
def test_a_table_is_just_the_rows_that_it_names(user, world, name, expected):
    world.serve(name)
    user.accept(name)
    take(user, "fetch", name)
    assert rows(user, name).items() >= expected.items()


def test_other_bytes_than_a_git_hash_names_are_refused(user, world):
    world.serve("afrimed-qa")
    assert "does not have the source's own hash" in user.run("fetch", "afrimed-qa", status=1).text


@pytest.mark.parametrize("name", ["medqa", "medmcqa", "mmlu-medical", "healthbench"])
def test_a_mirror_is_mapped_onto_the_official_tables(user, world, name):
    world.serve(name)
    for mirror in CATALOG.recipe(name).sources[1:]:
        world.serve(name, mirror.id)
        take(user, "fetch", name, "--source", mirror.id)
        take(user, "fetch", name, "--source", "official")
        user.run("diff", name, "--source", mirror.id)


def held_files(user, name):
    return {file["path"] for file in user.json("show", name)["files"] if file["role"] == "data"}


def test_a_huge_project_comes_as_its_tables_and_says_how_to_get_the_rest(user, world):
    files = world.serve("ptb-xl")
    report = take(user, "fetch", "ptb-xl")
    assert held_files(user, "ptb-xl") == {"ptbxl_database.csv", "scp_statements.csv"}
    assert any("--include '*'" in text for text in report["warnings"])
    user.run("fetch", "ptb-xl", "--include", "*")
    assert held_files(user, "ptb-xl") == set(files)

    (user.folder("ptb-xl") / "records/1.dat").unlink()
    report = user.json("fetch", "ptb-xl")["datasets"][0]
    assert (report["restored"], user.json("show", "ptb-xl")["include"]) == (["records/1.dat"], None)


@pytest.mark.parametrize("include", [(), ("--include", "*")])
def test_a_lock_of_a_huge_project_rebuilds_what_was_held(user, other, world, tmp_path, include):
    world.serve("ptb-xl")
    take(user, "fetch", "ptb-xl", *include)
    user.run("lock", "ptb-xl", "--output", tmp_path / "datamgr.lock")
    other.run("rebuild", "--lock", tmp_path / "datamgr.lock")
    assert held_files(other, "ptb-xl") == held_files(user, "ptb-xl")


def test_the_non_commercial_set_of_medmnist_comes_only_when_named(user, world):
    world.serve("medmnist")
    take(user, "fetch", "medmnist")
    held = held_files(user, "medmnist")
    assert len(held) == 17 and not any("derma" in path for path in held)


def test_the_open_demo_stays_open_beside_the_whole_that_shares_its_dictionaries(user, world):
    for name in ("mimic-iv-demo", "mimiciv@2.2"):
        world.serve(name)
    user.accept("mimiciv@2.2")
    user.run("fetch", "mimic-iv-demo", "mimiciv@2.2", "--include", "d_hcpcs.csv.gz")
    assert not user.json("show", "mimic-iv-demo")["restricted"]
    assert user.json("show", "mimiciv@2.2")["restricted"]
