"""Finding one's way in a catalog of sixty datasets."""

import pytest

from datamgr.catalog.suites import read_suite, suite_files

MULTIMEDQA = ["medqa", "medmcqa", "pubmedqa", "mmlu-medical", "liveqa", "medicationqa", "healthsearchqa"]
REPIN = ("--repin", "A made-up stand-in")


def names(listed):
    return [dataset["name"] for dataset in listed["datasets"]]


def test_the_three_suites_have_as_many_members_as_their_benchmarks():
    suites = map(read_suite, suite_files())
    sizes = {suite.id: (len(set(suite.refs)), len(suite.lacks)) for suite in suites}
    assert sizes == {"multimedqa": (7, 0), "open-medical-llm": (4, 0), "medhelm-public": (12, 4)}


def test_list_gives_a_suite_and_names_the_members_without_a_recipe(user):
    assert names(user.json("list", "--suite", "MultiMedQA")) == MULTIMEDQA
    text = " ".join(user.run("list", "--suite", "medhelm-public").out.split())
    assert "0 of 16 members are held" in text and "Lacks EHRSQL (no recipe" in text


@pytest.mark.parametrize("command", ["list", "fetch"])
def test_a_mistyped_suite_is_named(user, command):
    assert "Did you mean 'multimedqa'?" in user.run(command, "--suite", "multimed", status=2).err


def test_fetch_needs_a_name_or_a_suite(user):
    assert "--suite" in user.run("fetch", status=2).err


def test_fetch_gets_the_members_that_it_can_and_says_which_it_lacks(user, world):
    for name in ("medqa", "medmcqa", "mmlu-medical"):
        world.serve(name)
    user.write("recipes/medqa.toml", {"name": "medqa", "terms": "MIT", "sources": [{"kind": "local"}]})
    suite = user.json("fetch", "--suite", "open-medical-llm", *REPIN, status=5)["suite"]
    assert suite["held"] == ["medqa@27b02f6", "medmcqa@c59ef14", "mmlu-medical@4450500"]
    assert ([lack["name"] for lack in suite["lacks"]], suite["complete"]) == (["pubmedqa"], False)
    assert user.json("list", "--suite", "open-medical-llm")["suite"] == suite


def test_a_part_of_a_member_does_not_count_as_held(user, world):
    world.serve("medhallu")
    user.run("fetch", "medhallu", "--include", "pqa_labeled", *REPIN)
    assert user.json("list", "--suite", "medhelm-public")["suite"]["held"] == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("USMLE taiwan", ["medqa"]),
        ("mimiciv demo", ["mimic-iv-demo"]),
        ("ext-bhc", ["labelled-notes-hospital-course"]),
        ("electrocardiogram", ["ptb-xl"]),
        ("[no such].*", []),
    ],
)
def test_search_takes_every_word_from_the_name_title_or_description(user, text, found):
    assert names(user.json("list", "--search", text)) == found
    assert ("Nothing matches" in user.run("list", "--search", text).out) == (not found)


def test_the_dataset_of_that_very_name_comes_first(user):
    found = names(user.json("list", "--search", "MedQA"))
    assert found[0] == "medqa" and "afrimed-qa" in found


def test_list_and_show_tell_a_measured_recipe_from_one_that_rests_on_reports(user):
    evidence = {dataset["name"]: dataset["evidence"] for dataset in user.json("list")["datasets"]}
    expected = {"pubmedqa": "measured", "medec": "partly measured", "slake": "partly measured"}
    expected |= {"medqa": "reported", "head-qa": "stated", "n2c2": "unknown"}
    assert evidence.items() >= expected.items()
    assert "reported by others, and not measured" in user.run("show", "medqa").out
    assert "measured" in user.run("list", "--search", "k-qa", env={"COLUMNS": "130"}).out.splitlines()[1]


def test_a_held_shipped_dataset_keeps_its_name_when_a_namesake_comes(user, world, server):
    world.serve("medqa")
    user.run("fetch", "medqa", *REPIN)
    server.files["ours.csv"] = b"id,text\n1,made up\n"
    user.run("add", "medqa", server.url_of("ours.csv"), "--terms", "MIT", status=2)
    user.run("add", "medqa@99", server.url_of("ours.csv"), "--terms", "MIT")
    user.run("fetch", "medqa@99")
    assert user.json("show", "medqa")["version"] == "27b02f6"


def test_chest_x_rays_are_found_by_their_everyday_name(user):
    found = names(user.json("list", "--search", "chest x-ray"))
    assert sorted(found) == ["chexpert", "mimic-cxr", "mimic-cxr-jpg"]
