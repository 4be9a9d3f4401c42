"""The shipped recipes, manifests and docs agree with each other."""

import runpy
from pathlib import Path

import pytest

from datamgr.builders.registry import get_builder
from datamgr.catalog.catalog import is_reserved, shipped_catalog
from datamgr.catalog.jama import CASES
from datamgr.catalog.origins.web import UrlSource
from datamgr.catalog.reading import read_toml
from datamgr.catalog.tables import find_path

CATALOG = shipped_catalog()
each_recipe = pytest.mark.parametrize("recipe", CATALOG.recipes.values(), ids=list(CATALOG.recipes))


def table_names(recipe):
    return [table.name for table in recipe.tables] + [CASES] * bool(recipe.journal)


def test_every_file_is_read_without_a_problem():
    assert CATALOG.problems == []
    assert set(CATALOG.pins) == set(CATALOG.recipes)


@each_recipe
def test_a_recipe_is_named_after_its_file_and_says_what_to_cite(recipe):
    assert CATALOG.files[recipe.ref].name in (f"{recipe.name}.toml", f"{recipe.ref}.toml")
    assert recipe.title and recipe.description and recipe.homepage and recipe.citations


@each_recipe
def test_pins_name_real_tables_and_sources_and_give_their_evidence(recipe):
    pins = CATALOG.pins_for(recipe)
    tables = [*recipe.all_tables, *(table for source in recipe.sources for table in source.tables)]
    assert {pin.name for pin in pins.tables} <= {table.name for table in tables}
    assert {pin.source for pin in pins.files} <= {source.id for source in recipe.sources}
    assert all("evidence" in pin.model_fields_set for pin in (*pins.files, *pins.tables))


def test_one_file_alone_is_downloaded_from_an_address_with_no_pin():
    unpinned = []
    for recipe in CATALOG.recipes.values():
        if isinstance(recipe.official, UrlSource):
            paths = {file.stored_as for file in recipe.official.files}
            pinned = set(CATALOG.pins_for(recipe).files_at("official"))
            assert pinned <= paths
            assert all(find_path(table.file, list(paths)) for table in recipe.tables)
            unpinned += paths - pinned - {file.stored_as for file in recipe.official.files if file.git_sha1}
    assert unpinned == ["MEDEC-Full-TrainingSet-with-ErrorType.csv"]


def test_github_addresses_name_a_commit_and_not_a_branch():
    sources = [recipe.official for recipe in CATALOG.recipes.values()]
    urls = [file.url for source in sources if isinstance(source, UrlSource) for file in source.files]
    revisions = {url.split("/")[5] for url in urls if "githubusercontent" in url}
    assert {len(revision) for revision in revisions} == {40}


@each_recipe
def test_builds_name_real_builders_and_inputs_that_come_before_them(recipe):
    available = table_names(recipe)
    for parent in recipe.parents:
        tables = CATALOG.recipe(parent.ref).tables
        available += [f"{parent.name}:{table.name}" for table in tables if table.file in parent.needs]
    for build in recipe.builds:
        builder = get_builder(build.builder)
        assert set(builder.needs) <= set(build.inputs) <= {*builder.needs, *builder.takes}
        assert set(build.settings) <= set(builder.settings)
        assert set(build.inputs.values()) <= set(available)
        available.append(build.name)


@each_recipe
def test_columns_named_for_scan_and_diff_are_among_those_expected(recipe):
    official = {table.name: table for table in recipe.tables}
    for source in recipe.sources:
        for table in recipe.tables_at(source):
            if table.columns:
                assert {*table.id_columns, *table.text_columns} <= set(table.columns)
        for table in (table for table in source.tables if table.name in official):
            assert set(table.fields) <= set(official[table.name].columns)
            assert set(table.fields.values()) <= set(table.columns)
            assert table.evaluation_only == official[table.name].evaluation_only


def test_a_citation_key_means_one_work_throughout():
    works = {}
    for recipe in CATALOG.recipes.values():
        for citation in recipe.citations:
            assert works.setdefault(citation.key, citation) == citation


def test_the_manuals_table_of_terms_is_that_of_the_catalog():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/make_catalog.py"))
    text = script["PAGE"].read_text(encoding="utf-8")
    assert [terms.id for terms in CATALOG.terms.values() if f"`{terms.id}`" not in text] == []
    assert script["page"]() == text, "run python docs/make_catalog.py"


def test_the_quick_parser_reads_each_file_as_the_standard_one_does():
    for folder in ("recipes", "manifests", "licenses"):
        for file in (Path(__file__).parents[2] / folder).glob("*.toml"):
            assert CATALOG.read(file) == read_toml(file)


@each_recipe
def test_a_physionet_project_asks_for_physionets_present_citation(recipe):
    cited = "10.1038/s44360-026-00096-z" in {work.doi for work in recipe.citations}
    assert cited == (recipe.official.kind == "physionet")


@each_recipe
def test_no_shipped_recipe_can_be_taken_for_one_that_add_wrote(recipe):
    assert recipe.version != "1"
    assert all(parent.version or is_reserved(parent.name) for parent in recipe.parents)
