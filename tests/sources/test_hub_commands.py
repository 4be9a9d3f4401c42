import pytest

from standins import datasets
from standins.hub import TOKEN
from support import flip_byte

FILES = {"data/train.csv": b"q\n1\n2\n", "test.csv": b"q\n3\n", "README.md": b"---\nlicense: mit\n---\n"}
MIRRORS = {
    "healthsearchqa": ("katielink/healthsearchqa", datasets.healthsearchqa_mirror, "third-party-mirror"),
    "cmexam": ("fzkuji/CMExam", datasets.cmexam_mirror, "third-party-mirror"),
    "cmb": ("FreedomIntelligence/CMB", datasets.cmb_mirror, "authors-mirror"),
}


@pytest.fixture
def repo(user, hub):
    user.run("add", "mine", "hf://datasets/org/set", "--terms", "MIT")
    return hub.publish("org/set", FILES, lfs=["data/train.csv"])


def publish_mirror(user, hub, name):
    repo, files, _ = MIRRORS[name]
    revision = user.workspace().dataset(name).source("huggingface").revision
    if user.workspace().dataset(name).lineage[0].terms.needs_acceptance:
        user.accept(name)
    return hub.publish(repo, files(), commit=None if revision == "main" else revision)


def test_a_repository_is_fetched_at_one_commit_which_is_recorded(user, hub, repo):
    hub.page_size = 1
    user.run("fetch", "mine")
    shown = user.json("show", "mine")
    assert (shown["revision"], shown["declared_licence"]) == (repo.commit, "mit")
    assert not shown["licence_conflict"]
    assert {file["path"]: file["evidence"] for file in shown["files"]} == dict.fromkeys(FILES, "published")
    assert sorted(table["rows"] for table in shown["tables"]) == [1, 2]
    assert user.json("verify")["ok"]


def test_a_repair_comes_from_the_recorded_commit_after_the_branch_has_moved(user, hub, repo):
    user.run("fetch", "mine")
    hub.publish("org/set", {**FILES, "test.csv": b"q\n4\n"})
    flip_byte(user.folder("mine") / "test.csv")
    user.run("fetch", "mine")
    assert (user.folder("mine") / "test.csv").read_bytes() == FILES["test.csv"]


@pytest.mark.parametrize("path", ["data/train.csv", "test.csv"])
def test_a_file_without_the_hub_s_hash_is_not_held(user, hub, repo, path):
    if path in repo.lfs:
        hub.cdn.corrupt(at=2, times=None)
    else:
        hub.before = lambda request: request.path.endswith(path) and setattr(request, "flip_byte", 2)
    assert path in user.run("fetch", "mine", status=1).err
    shown = user.json("show", "mine")
    assert not shown["held"]
    assert {file["path"] for file in shown["files"]} == set(FILES) - {path}


def test_gated_missing_and_rate_limited_are_told_apart(user, hub, repo):
    repo.gated = True
    messages = [user.run("fetch", "mine", status=4, env={"HF_TOKEN": TOKEN}).err]
    hub.repos.clear()
    messages.append(user.run("fetch", "mine", status=4).err)
    hub.rate_limited, hub.window = 9, 3000
    messages.append(user.run("fetch", "mine", status=5).err)
    causes = ["gated", "missing", "rate limit"]
    assert [[cause for cause in causes if cause in message] for message in messages] == [[c] for c in causes]


def test_a_rewrite_of_the_hub_takes_the_token_with_it(user, hub, repo):
    repo.private = True
    user.rewrite("https://huggingface.co", hub.url)
    user.run("fetch", "mine", env={"HF_ENDPOINT": None, "HF_TOKEN": TOKEN})
    for file in user.json("show", "mine")["files"]:
        assert file["url"].startswith(f"https://huggingface.co/datasets/org/set/resolve/{repo.commit}/")
        assert file["requested_url"].startswith(hub.url)


def test_a_failed_official_source_names_the_mirror_and_does_not_take_it(user, hub, server):
    publish_mirror(user, hub, "cmexam")
    user.rewrite("https://raw.githubusercontent.com", server.url)
    assert "datamgr fetch cmexam --source huggingface" in user.run("fetch", "cmexam", status=5).err
    assert hub.requests == []


@pytest.mark.parametrize("name", MIRRORS)
def test_a_copy_from_a_mirror_says_so_everywhere(user, hub, name):
    publish_mirror(user, hub, name)
    fetched = user.run("fetch", name, "--source", "huggingface", "--repin", "Made-up files")
    assert user.json("show", name)["source_role"] == MIRRORS[name][2]
    assert "mirror" in fetched.out
    for command in (["show", name], ["log"], ["verify", name]):
        assert "mirror" in user.run(*command).out, command
    assert any(name in line and "mirror" in line for line in user.run("list").out.splitlines())


def test_the_dataset_s_terms_outrank_a_card_and_the_conflict_is_flagged(user, hub):
    publish_mirror(user, hub, "healthsearchqa").card["license"] = "mit"
    assert "conflicts" in user.run("fetch", "healthsearchqa", "--source", "huggingface").err
    shown = user.json("show", "healthsearchqa")
    assert (shown["declared_licence"], shown["licence_conflict"]) == ("mit", True)
    assert shown["permissions"]["redistribute"]["verdict"] == "unclear"


def test_an_export_repeats_that_the_card_declares_another_licence(user, hub, tmp_path):
    hub.publish("org/set", {"rows.csv": b"q\n1\n"}).card["license"] = "cc-by-nc-4.0"
    user.run("add", "mine", "hf://datasets/org/set", "--terms", "MIT")
    user.run("fetch", "mine")
    assert "'cc-by-nc-4.0', which conflicts" in user.run("export", "mine", tmp_path / "out").err


def test_a_xet_v2_file_is_not_held_to_its_oid_and_an_icon_blocks_nothing(user, hub, repo):
    hub.publish("org/set", FILES | {"data/Icon\r": b""}).xet_v2 = True
    assert "no SHA-256 for 1 file" in user.run("fetch", "mine").err
    assert {file["path"] for file in user.json("show", "mine")["files"]} == set(FILES)
    user.run("outdated", "mine")


def test_a_xet_v2_file_of_another_size_is_refused(user, hub, repo):
    repo.xet_v2 = True
    hub.cdn.files |= dict.fromkeys(hub.cdn.files, b"q\n1\n")
    user.run("fetch", "mine", status=1)


def edit_source(user, **keys):
    source = {"kind": "huggingface", "repo": "org/set", **keys}
    user.write("recipes/mine.toml", {"name": "mine", "terms": "MIT", "sources": [source]})


def test_files_added_to_a_recipe_still_come_after_a_fetch_that_failed(user, hub, repo):
    edit_source(user, files=["test.csv"])
    user.run("fetch", "mine")
    edit_source(user, files=["test.csv", "data/train.csv"])
    hub.rate_limited, hub.window = 9, 3000
    user.run("fetch", "mine", status=5)
    hub.rate_limited = 0
    user.run("fetch", "mine")
    assert (user.folder("mine") / "data/train.csv").exists()


def test_a_recipe_s_new_revision_does_not_pass_as_held_at_the_second_try(user, hub, repo):
    user.run("fetch", "mine")
    hub.publish("org/set", {**FILES, "test.csv": b"q\n4\n"}, branch="next")
    edit_source(user, revision="next")
    user.run("fetch", "mine", status=1)
    user.run("fetch", "mine", status=1)
    user.run("fetch", "mine", "--repin", "The next revision")
    assert (user.folder("mine") / "test.csv").read_bytes() == b"q\n4\n"


def test_a_repin_that_brings_nothing_leaves_the_commit_on_record(user, hub, repo):
    user.run("fetch", "mine")
    commit = repo.commit
    hub.publish("org/set", {**FILES, "data/train.csv": b"q\n4\n"})
    hub.cdn.files.clear()
    assert user.run("fetch", "mine", "--refresh", "--repin", "The next revision", status=None).status
    assert user.json("show", "mine")["revision"] == commit
