"""The recipes that came after the first release, against their reference list. Skipped without REAL_DATA."""

import json
from urllib.parse import urlsplit

import pytest

import datamgr
from datamgr.catalog.catalog import is_reserved, shipped_catalog
from datamgr.catalog.tables import find_path
from standins.layouts import LAYOUTS
from support import real_data

CATALOG = shipped_catalog()
LATER = [recipe for recipe in CATALOG.recipes.values() if not is_reserved(recipe.name)]


@pytest.fixture
def reference():
    return {pin["url"]: pin for pin in json.loads(real_data("facts/pins-more.json").read_bytes())}


def address(source, path):
    if source.kind == "url":
        return next(file.url for file in source.files if file.stored_as == path)
    if source.kind == "huggingface":
        return f"https://huggingface.co/datasets/{source.repo}/resolve/{source.revision}/{path}"
    if source.kind == "zenodo":
        return source.url_of(source.record, path)
    return source.checksum_list.folder_url + path


def test_every_hash_is_the_references_and_few_of_those_are_left_out(reference):
    shipped = set()
    for recipe, source in ((one, source) for one in LATER for source in one.sources):
        for pin in CATALOG.pins_for(recipe).files_at(source.id).values():
            known = reference[url := address(source, pin.path)]
            assert (pin.sha256, pin.bytes, pin.evidence) == (
                known["sha256"],
                known.get("bytes"),
                known["evidence"],
            )
            assert known.get("role", "official") == source.role
            shipped.add(url)
        for file in source.named_files:
            assert file.git_sha1 in (None, reference[file.url].get("git_blob_sha1"))
        for path, md5 in getattr(source, "md5", {}).items():
            assert md5 == reference[address(source, path)]["md5"]
    left_out = {pin["dataset"] for url, pin in reference.items() if "sha256" in pin and url not in shipped}
    # Members of its archive; a licence beside a Drive folder; and a list of hashes, which may gain a line.
    assert left_out == {"medquad", "pathvqa", "ptb-xl"}


@pytest.mark.parametrize("recipe", [r for r in LATER if r.official.kind == "physionet"], ids=lambda r: r.ref)
def test_every_count_of_a_physionet_table_is_shipped(reference, recipe):
    folder, pins = recipe.official.checksum_list.folder_url, CATALOG.pins_for(recipe)
    for url, known in reference.items():
        if url.startswith(folder) and "rows" in known:
            [table] = [table for table in recipe.tables if find_path(table.file, [url.removeprefix(folder)])]
            assert pins.table(table.name).rows == known["rows"]


def real(url):
    return real_data("upstream") / urlsplit(url).netloc / urlsplit(url).path[1:]


@pytest.mark.parametrize(
    ("ref", "include", "counts"),
    [
        ("medcalc-bench@1.0", ["test_data.csv"], {"test": 1047}),
        ("cochrane-simplification", ["val.*", "test.*"], {"val": 411, "test": 480}),
    ],
)
def test_real_files_meet_their_pins_and_counts(user, world, ref, include, counts):
    recipe = CATALOG.recipe(ref)
    found = {file.stored_as: real(file.url) for file in recipe.official.files if real(file.url).exists()}
    world.serve(ref, files=LAYOUTS[recipe.name]()["official"] | found)
    [report] = user.json("fetch", ref, *(f"--include={pattern}" for pattern in include))["datasets"]
    assert {table["name"]: table["rows"] for table in report["tables"]} == counts
    assert report["warnings"] == []
    assert {file["evidence"] for file in user.json("show", ref)["files"]} == {"measured"}


def test_each_spelling_in_medquads_real_files_gives_its_pairs(user, world, reference):
    source = CATALOG.recipe("medquad").official
    samples = {url: pin for url, pin in reference.items() if pin["dataset"] == "medquad" and "rows" in pin}
    world.serve(
        "medquad", files={url.partition(f"{source.revision}/")[2]: real(url).read_bytes() for url in samples}
    )
    user.run("fetch", "medquad", status=1)
    user.run("fetch", "medquad", "--repin", "Four of its files")
    assert len(list(datamgr.load("medquad", "all"))) == sum(pin["rows"] for pin in samples.values()) == 21
