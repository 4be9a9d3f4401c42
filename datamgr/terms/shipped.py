"""Recognising shipped data in another recipe, by its address or its hash, and finding its test split."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from datamgr.catalog.addresses import identity
from datamgr.catalog.catalog import is_reserved, shadowed_by, shipped_catalog
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import find_path
from datamgr.catalog.terms import Link

_PLACES = (
    (re.compile(r"physionet\.org/(?:files|content|static/published-projects)/([^/]+).*"), r"physionet:\1"),
    (re.compile(r"(?:huggingface\.co|hf\.co)/datasets/([^/]+/[^/]+).*"), r"hub:\1"),
    # The same file of the same repository, at any commit or branch.
    (re.compile(r"raw\.githubusercontent\.com/([^/]+/[^/]+)/.*/([^/]+)"), r"github:\1/\2"),
    (re.compile(r"github\.com/([^/]+/[^/]+)/(?:archive|zipball|tarball)/.*"), r"github-archive:\1"),
    (re.compile(r"codeload\.github\.com/([^/]+/[^/]+)/.*"), r"github-archive:\1"),
    (re.compile(r"zenodo\.org/(?:api/)?records?/(\d+).*"), r"zenodo:\1"),
    (re.compile(r"jamanetwork\.com(/.*)?"), "journal"),
)
_WITHIN = re.compile(r"^github:([^/]+/[^/]+)/.*")


class Match(NamedTuple):
    """A path is None where a whole project or repository is meant."""

    original: Recipe  # the shipped one
    original_path: str | None
    path: str | None = None  # in the other recipe


def matches_by_hash(files: Iterable[tuple[str, str]]) -> list[Match]:
    """`files` are (path, SHA-256) pairs."""
    index = _index()
    return [match._replace(path=path) for path, sha256 in files for match in index.get(sha256, ())]


def matches_by_place(recipe: Recipe) -> Iterator[Match]:
    index, only_shares_name = _index(), shadowed_by(recipe, shipped_catalog().recipes.values())
    urls = {path: url for source in recipe.sources for url, path in source.addresses()}
    for key, path in places(recipe):
        if only_shares_name and key.startswith("name:"):
            continue
        found = index.get(key, [])
        if path and len(found) > 1:  # a repository may have one base name in its train and test folders
            found = [one for one in found if urls[path].endswith(f"/{one.original_path}")] or found
        if _WITHIN.match(key):  # a shipped recipe may take this file with its folder, or in an archive
            found = found + index.get(_WITHIN.sub(r"within:\1", key), [])
        yield from (match._replace(path=path) for match in found)


def with_test_split(link: Link, recipe: Recipe, matches: list[Match]) -> Link:
    """Mark the original's test split on `link`, by the names that `recipe` gives its files and tables."""
    original = matches[0].original
    pairs = [(one.path, one.original_path) for one in matches if one.path and one.original_path]
    mixed = original.partly_evaluation
    mixed_files = {table.file: mixed[table.name] for table in original.tables if table.name in mixed}
    partly = {path: mixed_files[theirs] for path, theirs in pairs if theirs in mixed_files}
    link = link.model_copy(update={"partly_evaluation": partly})
    mark = _mark_possible_split if is_reserved(original.name) else _mark_known_split
    return mark(link, recipe, original, pairs)


def _mark_possible_split(link: Link, recipe: Recipe, original: Recipe, pairs: list[tuple[str, str]]) -> Link:
    """Where the files cannot be told apart, any of them may be the test split."""
    tested = [t.file for s in original.sources for t in original.tables_at(s) if t.evaluation_only]
    files = [path for path, theirs in pairs if any(find_path(file, [theirs]) for file in tested)]
    tables = [table.name for table in recipe.tables if find_path(table.file, files)]
    marks = {
        "evaluation_only": original.evaluation_only or (bool(tested) and not pairs),
        "evaluation_tables": recipe.with_derived(tables),
        "evaluation_files": files,
    }
    return link.model_copy(update=marks)


def _mark_known_split(link: Link, recipe: Recipe, original: Recipe, pairs: list[tuple[str, str]]) -> Link:
    """Only what is known to be a test split, since copies were in use before `original` shipped."""
    theirs = [table for source in original.sources for table in original.tables_at(source)]
    tested = [table for table in theirs if table.evaluation_only]
    whole = list(dict.fromkeys(table.file for table in tested if not (table.member or table.where)))
    files = [path for path, file in pairs if any(find_path(one, [file]) for one in whole)]
    files, tables, mixed = files if pairs else whole, [], {}
    for path, file in pairs:
        inside = [table for table in theirs if find_path(table.file, [file])]
        members = [table.member for table in inside if table.evaluation_only and table.member]
        ours = [table for table in recipe.tables if find_path(table.file, [path])]
        tables += [t.name for t in ours if t.member and any(_overlap(t.member, one) for one in members)]
        clean = [table.name for table in inside if not table.evaluation_only]
        if clean and len(clean) < len(inside) and not (ours and all(table.member for table in ours)):
            mixed[path] = clean[0]
    tables += [table.name for table in recipe.tables if any(_overlap(table.file, file) for file in files)]
    marks = {
        # An original that also marks tables is only a part of its source, as six subjects are of MMLU.
        "evaluation_only": original.evaluation_only and not tested,
        "evaluation_tables": recipe.with_derived(tables),
        "evaluation_files": files,
        "partly_evaluation": mixed | link.partly_evaluation,
    }
    return link.model_copy(update=marks)


def _overlap(one: str, other: str) -> bool:
    return bool(find_path(one, [other]) or find_path(other, [one]))


def places(recipe: Recipe) -> Iterator[tuple[str, str | None]]:
    """A key for each place that the recipe draws on, with the file that it puts there, if just one."""
    yield f"name:{recipe.name.lower()}", None
    if recipe.journal:
        yield "journal", None
    for source in recipe.sources:
        if source.place:
            yield source.place, None
        yield from ((_place(url), path) for url, path in source.addresses())


@lru_cache(maxsize=2**16)  # a command works out a lineage several times
def _place(url: str) -> str:
    address = identity(url)
    for pattern, key in _PLACES:
        if match := pattern.fullmatch(address):
            return match.expand(key)
    return address


@cache
def _index() -> dict[str, list[Match]]:
    """Shipped data by place and by SHA-256. Licence files are left out: many datasets share one."""
    catalog = shipped_catalog()
    index: defaultdict[str, list[Match]] = defaultdict(list)
    for recipe in catalog.recipes.values():
        for key, path in places(recipe):
            index[key].append(Match(recipe, path))
            if repository := re.match(r"github:([^/]+/[^/]+)", key):
                index[f"github-archive:{repository[1]}"].append(Match(recipe, None))
            elif key.startswith("github-archive:"):
                index[key.replace("github-archive:", "within:")].append(Match(recipe, None))
        licences = recipe.licence_files
        for pin in catalog.pins_for(recipe).files:
            if pin.path not in licences:
                index[pin.sha256].append(Match(recipe, pin.path))
    return dict(index)
