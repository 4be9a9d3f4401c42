"""Whose terms bind a dataset: its own, its parents', and those of any shipped data that it is made of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from pydantic import Field

from datamgr.catalog.addresses import identity
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.names import giving_way, is_reserved
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import find_path
from datamgr.catalog.terms import Terms
from datamgr.errors import UsageError

MOST_GENERATIONS = 50
Via = Literal["own", "parent", "source", "content", "recorded"]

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


class Link(Result):
    """One set of terms that binds a dataset, and how it comes to."""

    dataset: str
    terms: Terms
    via: Via = "own"
    child: str | None = None  # the dataset that it is an ancestor of
    evaluation_only: bool = False
    # These two are the child's own names, except on a parent, whose tables the child does not have.
    evaluation_tables: list[str] = Field(default_factory=list)
    evaluation_files: list[str] = Field(default_factory=list)
    # A table or file that has test rows among its others = the table of `dataset` that is without them.
    partly_evaluation: dict[str, str] = Field(default_factory=dict)


class _Shipped(NamedTuple):
    recipe: Recipe
    path: str | None  # None where a whole project or repository is meant


def lineage_of(catalog: Catalog, recipe: Recipe) -> list[Link]:
    """The dataset's own link first, then each ancestor once."""
    links: dict[tuple[str, Via], Link] = {}

    def visit(current: Recipe, child: str | None, trail: tuple[str, ...]) -> None:
        via: Via = "parent" if child else "own"
        if current.ref in trail or len(trail) > MOST_GENERATIONS:
            raise UsageError(
                f"`parents` go round in a circle or past {MOST_GENERATIONS} generations, at {current.ref}."
            )
        if (current.ref, via) in links:
            return
        tables = [*current.all_tables, *(table for source in current.sources for table in source.tables)]
        marked = list(dict.fromkeys(table.name for table in tables if table.evaluation_only))
        links[current.ref, via] = Link(
            dataset=current.ref,
            terms=catalog.terms_for(current.terms),
            via=via,
            child=child,
            evaluation_only=current.evaluation_only,
            evaluation_tables=with_derived(current, marked),
            partly_evaluation=_partly_evaluation(current),
        )
        for link in _carried_by_recipe(catalog, current):
            links.setdefault((link.dataset, link.via), link)
        for parent in current.parents:
            visit(catalog.recipe(parent.ref), current.ref, (*trail, current.ref))

    try:
        visit(recipe, None, ())
    except UsageError as error:
        raise UsageError(
            f"{catalog.files.get(recipe.ref, recipe.ref)}: `terms` or `parents`: {error}"
        ) from None
    return list(links.values())


def carried_by_content(catalog: Catalog, recipe: Recipe, files: Iterable[tuple[str, str]]) -> list[Link]:
    """The shipped terms that these (path, SHA-256) pairs bring with them."""
    known = _shipped_index()
    found = [(path, shipped) for path, sha256 in files for shipped in known.get(sha256, ())]
    return list(_carried(catalog, recipe, found, "content"))


def _carried_by_recipe(catalog: Catalog, recipe: Recipe) -> Iterator[Link]:
    if shipped_catalog().recipes.get(recipe.ref) == recipe:
        return
    yield from _carried(catalog, recipe, _at_same_places(recipe), "source")
    pinned = [(pin.path, pin.sha256) for pin in catalog.pins_for(recipe).files]
    pinned += [("", sha256) for source in recipe.sources for sha256 in source.stated_hashes]
    yield from carried_by_content(catalog, recipe, pinned)


def _at_same_places(recipe: Recipe) -> Iterator[tuple[str | None, _Shipped]]:
    known, name_is_its_own = _shipped_index(), giving_way(recipe, shipped_catalog().recipes.values())
    urls = {path: url for source in recipe.sources for url, path in source.addresses()}
    for key, path in places(recipe):
        found = [] if name_is_its_own and key.startswith("name:") else known.get(key, [])
        if path and len(found) > 1:  # a repository may have one base name in its train and test folders
            found = [one for one in found if urls[path].endswith(f"/{one.path}")] or found
        # One file of a repository may be among those that a shipped recipe takes by folder or archive.
        wider = known.get(_WITHIN.sub(r"within:\1", key), []) if _WITHIN.match(key) else []
        yield from ((path, one) for one in (*found, *wider))


def _marked_exactly(link: Link, recipe: Recipe, original: Recipe, by_file: list[tuple[str, str]]) -> Link:
    """Only what is known to be a test split, since copies were in use before `original` shipped."""
    theirs = [table for source in original.sources for table in original.tables_at(source)]
    tested = [table for table in theirs if table.evaluation_only]
    whole = list(dict.fromkeys(table.file for table in tested if not (table.member or table.where)))
    files = [path for path, file in by_file if any(find_path(one, [file]) for one in whole)]
    files, tables, mixed = files if by_file else whole, [], {}
    for path, file in by_file:
        inside = [table for table in theirs if find_path(table.file, [file])]
        members = [table.member for table in inside if table.evaluation_only and table.member]
        ours = [table for table in recipe.tables if find_path(table.file, [path])]
        tables += [t.name for t in ours if t.member and any(_overlap(t.member, one) for one in members)]
        clean = [table.name for table in inside if not table.evaluation_only]
        if clean and len(clean) < len(inside) and not (ours and all(table.member for table in ours)):
            mixed[path] = clean[0]
    tables += [table.name for table in recipe.tables if any(_overlap(table.file, file) for file in files)]
    marks = {
        # One that marks its tables too is a part of its source, as six subjects are of MMLU.
        "evaluation_only": original.evaluation_only and not tested,
        "evaluation_tables": with_derived(recipe, tables),
        "evaluation_files": files,
        "partly_evaluation": mixed | link.partly_evaluation,
    }
    return link.model_copy(update=marks)


def _overlap(one: str, other: str) -> bool:
    return bool(find_path(one, [other]) or find_path(other, [one]))


def _carried(
    catalog: Catalog, recipe: Recipe, found: Iterable[tuple[str | None, _Shipped]], via: Via
) -> Iterator[Link]:
    by_dataset: defaultdict[str, list[tuple[str | None, _Shipped]]] = defaultdict(list)
    for path, shipped in found:
        if shipped.recipe != recipe:
            by_dataset[shipped.recipe.ref].append((path, shipped))
    for matches in by_dataset.values():
        original = matches[0][1].recipe
        by_file = [(path, shipped.path) for path, shipped in matches if path and shipped.path]
        tested = [t.file for s in original.sources for t in original.tables_at(s) if t.evaluation_only]
        files = [path for path, theirs in by_file if any(find_path(file, [theirs]) for file in tested)]
        tables = [table.name for table in recipe.tables if find_path(table.file, files)]
        mixed = _partly_evaluation(original)
        mixed_files = {table.file: mixed[table.name] for table in original.tables if table.name in mixed}
        link = Link(
            dataset=original.ref,
            terms=catalog.terms_for(original.terms),
            via=via,
            child=recipe.ref,
            # Where the files cannot be told apart, any of them may be the test split.
            evaluation_only=original.evaluation_only or (bool(tested) and not by_file),
            evaluation_tables=with_derived(recipe, tables),
            evaluation_files=files,
            partly_evaluation={
                path: mixed_files[theirs] for path, theirs in by_file if theirs in mixed_files
            },
        )
        yield link if is_reserved(original.name) else _marked_exactly(link, recipe, original, by_file)
        yield from lineage_of(shipped_catalog(), original)[1:]


def with_derived(recipe: Recipe, tables: list[str]) -> list[str]:
    derived = list(tables)
    for build in recipe.builds:
        if build.name not in derived and build.drawn_from & set(derived):
            derived.append(build.name)
    return derived


def _partly_evaluation(recipe: Recipe) -> dict[str, str]:
    """Whatever a build has to take the test rows out of."""
    tested = with_derived(recipe, [table.name for table in recipe.all_tables if table.evaluation_only])
    cleaning = [build for build in recipe.builds if build.left_out in tested]
    return {table: build.name for build in cleaning for table in build.drawn_from}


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
def _shipped_index() -> dict[str, list[_Shipped]]:
    """Shipped data by place and by SHA-256. Licence files are left out: many datasets share one."""
    catalog = shipped_catalog()
    index: defaultdict[str, list[_Shipped]] = defaultdict(list)
    for recipe in catalog.recipes.values():
        for key, path in places(recipe):
            index[key].append(_Shipped(recipe, path))
            if repository := re.match(r"github:([^/]+/[^/]+)", key):
                index[f"github-archive:{repository[1]}"].append(_Shipped(recipe, None))
            elif key.startswith("github-archive:"):
                index[key.replace("github-archive:", "within:")].append(_Shipped(recipe, None))
        licences = recipe.licence_files
        for pin in catalog.pins_for(recipe).files:
            if pin.path not in licences:
                index[pin.sha256].append(_Shipped(recipe, pin.path))
    return dict(index)
