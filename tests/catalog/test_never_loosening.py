import hashlib

import pytest

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.terms import USES
from datamgr.terms.shipped import _index

CMEXAM = shipped_catalog().recipe("cmexam")
TRAIN, _, TEST, _ = CMEXAM.official.files
PINS = shipped_catalog().pins_for(CMEXAM).files_at("official")


def verdicts(user, name):
    return {use: answer["verdict"] for use, answer in user.json("show", name)["permissions"].items()}


def assert_bound(user, name):
    assert user.json("show", name)["restricted"]
    assert user.json("show", name)["acceptance"] == "missing"


@pytest.mark.parametrize(
    "source",
    [
        TRAIN.url,
        TRAIN.url.replace("https://raw.", "HTTP://RAW.") + "?x=1#top",
        TRAIN.url.replace("/data/", "/data/../data//"),
        "https://github.com/williamliujl/CMExam/raw/refs/heads/main/data/train.csv",
        "https://github.com/williamliujl/CMExam/blob/main/data/tr%61in.csv?raw=true",
        "https://github.com/williamliujl/CMExam/archive/refs/heads/main.zip",
        "https://codeload.github.com/williamliujl/CMExam/tar.gz/main",
        "hf://datasets/FZKUJI/cmexam@other",
        "https://huggingface.co/datasets/fzkuji/CMExam/resolve/main/train.json",
        "physionet://mimic-iv-note/1.0",
        "https://www.physionet.org/files/mimiciii/1.4/NOTEEVENTS.csv.gz",
        "https://physionet.org/content/mimiciii/get-zip/1.4/",
    ],
)
def test_a_shipped_source_carries_its_terms_under_any_name(user, source):
    assert user.json("add", "free", source, "--terms", "CC0-1.0")["needs_acceptance"]
    assert_bound(user, "free")


def test_a_pinned_hash_carries_its_terms_to_any_address(user, server):
    user.run(
        "add", "free", server.url_of("x.bin"), "--terms", "MIT", "--sha256", PINS["val.csv"].sha256.upper()
    )
    assert_bound(user, "free")
    user.run("fetch", "free", status=3)
    assert server.requests == []


def test_bytes_that_turn_out_to_be_shipped_data_bring_its_terms(user, tmp_path, monkeypatch):
    content = b"Question\nMade up\n"
    known = _index()
    monkeypatch.setitem(known, hashlib.sha256(content).hexdigest(), known[PINS["val.csv"].sha256])
    (tmp_path / "renamed.csv").write_bytes(content)
    user.run("add", "free", tmp_path, "--terms", "MIT")
    assert "also bound by" in user.run("fetch", "free").err
    assert_bound(user, "free")
    user.run("path", "free", status=3)


def test_sharing_a_licence_file_binds_nothing(user):
    user.run(
        "add", "free", "https://example.org/LICENSE", "--terms", "MIT", "--sha256", PINS["LICENSE"].sha256
    )
    assert not user.json("show", "free")["restricted"]


def test_a_shipped_test_split_stays_one_under_another_name(user):
    sources = [{"kind": "url", "files": [{"url": TEST.url, "path": "train.csv"}]}]
    tables = [{"name": "train", "file": "train.csv"}]
    user.write("recipes/free.toml", {"name": "free", "terms": "MIT", "sources": sources, "tables": tables})
    assert user.json("show", "free")["tables"][0]["evaluation_only"]


@pytest.mark.parametrize(("name", "version"), [("cmexam", CMEXAM.version), ("CMExam", "zz")])
def test_a_recipe_that_takes_a_shipped_name_keeps_its_terms(user, name, version):
    before = verdicts(user, "cmexam")
    sources = [{"kind": "url", "files": [{"url": "https://example.org/a.csv"}]}]
    user.write(
        "recipes/mine.toml", {"name": name, "version": version, "terms": "CC0-1.0", "sources": sources}
    )
    assert_bound(user, f"{name}@{version}")
    assert verdicts(user, f"{name}@{version}")["commercial"] == before["commercial"] != "allowed"


def test_a_childs_child_is_bound_by_the_grandparent(user):
    user.run("add", "child", "https://example.org/a.csv", "--terms", "MIT", "--parent", "mimic-iv-note")
    user.run("add", "grandchild", "https://example.org/b.csv", "--terms", "CC0-1.0", "--parent", "child")
    assert verdicts(user, "grandchild") == verdicts(user, "mimic-iv-note")


def test_terms_that_reuse_an_id_only_tighten(user):
    before = verdicts(user, "mimic-iv-note")
    clauses = {use: {"verdict": "allowed", "reason": "We say so."} for use in USES}
    clauses["train"]["verdict"] = "forbidden"
    terms = {"id": "PhysioNet-Credentialed-1.5.0", "title": "Ours", "summary": "", "permissions": clauses}
    user.write("licenses/ours.toml", terms)
    assert verdicts(user, "mimic-iv-note") == before | {"train": "forbidden"}
    assert_bound(user, "mimic-iv-note")


def test_a_manifest_replaces_no_shipped_pin(user):
    before = user.json("show", "cmexam")
    pins = {"files": [{"path": "val.csv", "sha256": "0" * 64}], "tables": [{"name": "val", "rows": 1}]}
    user.write("manifests/cmexam.toml", {"name": "cmexam", "version": CMEXAM.version, **pins})
    after = user.json("show", "cmexam")
    assert sorted(map(str, after["expected_files"])) == sorted(map(str, before["expected_files"]))
    assert after["tables"] == before["tables"]


def test_a_commercial_organisation_cannot_fetch_what_is_not_for_commerce(user, server):
    user.run("add", "nc", server.url_of("a.csv"), "--terms", "CC-BY-NC-4.0")
    user.configure(policy={"commercial": True})
    assert "organisation" in user.run("fetch", "nc", status=3).err
    assert server.requests == []


def test_a_file_of_a_repository_that_ships_by_folder_carries_its_terms(user, monkeypatch, request):
    source = {"kind": "github", "repo": "made-up/notes", "files": ["data"]}
    recipe = Recipe.model_validate({"name": "by-folder", "terms": "confidential", "sources": [source]})
    monkeypatch.setitem(shipped_catalog().recipes, recipe.ref, recipe)
    _index.cache_clear()
    request.addfinalizer(_index.cache_clear)
    link = "https://raw.githubusercontent.com/made-up/notes/main/data/a.csv"
    assert user.json("add", "free", link, "--terms", "MIT")["terms"] == ["MIT", "confidential"]


def test_a_later_manifest_s_digest_of_a_folder_is_not_dropped(user, tmp_path):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/a.csv").write_bytes(b"q\n1\n")
    user.run("add", "mine", tmp_path / "copy", "--terms", "MIT")
    lab = tmp_path / "lab"
    for part in ("recipes", "manifests"):
        (lab / part).mkdir(parents=True)
    (user.home / "catalog/recipes/mine.toml").rename(lab / "recipes/mine.toml")
    (lab / "manifests/mine.toml").write_text('name = "mine"\ntables = [{ name = "a", rows = 1 }]\n')
    user.configure(catalogs=[str(lab)])
    user.write("manifests/mine.toml", {"name": "mine", "listings": [{"sha256": "0" * 64}]})
    assert "expected digest" in user.run("fetch", "mine", status=1).text
