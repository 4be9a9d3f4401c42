"""The shipped catalog and the user's own, read into one."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import rtoml

from datamgr.catalog.pins import Pins
from datamgr.catalog.reading import Model, read_toml, validate
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.terms import Terms
from datamgr.errors import UsageError

_COMMIT = re.compile(r"^[a-z_.-]*(?=\d*[a-f])[0-9a-f]{7,}$")
_MISNAMED = {"licences": "licenses", "recipe": "recipes", "manifest": "manifests"}
# The names in the first release. Never add one: a user may already have a dataset called that.
_RESERVED = frozenset({
    "aci-bench", "archehr-qa", "cmb", "cmexam", "ehrnoteqa", "healthsearchqa", "jama-clinical-challenge",
    "k-qa", "liveqa", "medbullets", "medec", "medicationqa", "meqsum", "mimic-iv-note", "mimiciii",
    "mts-dialog", "pubmedqa",
})  # fmt: skip


@dataclass(frozen=True)
class Problem:
    """A file that could not be read. Only the dataset or terms that it is named after then fail."""

    file: Path
    message: str
    claimed: str = ""  # the id or name in broken terms or pins, which must then fail too

    def concerns(self, name: str) -> bool:
        """`name` may be NAME@VERSION."""
        bare, _, version = name.lower().partition("@")
        subject, _, its_version = self.file.stem.lower().partition("@")
        other_version = version and its_version and version != its_version
        return bare in (subject, self.claimed.lower() or subject) and not other_version


@dataclass
class Catalog:
    recipes: dict[str, Recipe] = field(default_factory=dict)  # by NAME@VERSION
    pins: dict[str, Pins] = field(default_factory=dict)
    terms: dict[str, Terms] = field(default_factory=dict)  # by lower-case id
    files: dict[str, Path] = field(default_factory=dict)  # each recipe's file
    problems: list[Problem] = field(default_factory=list)
    shipped: tuple[Recipe, ...] = ()  # whether or not a user's recipe replaces them
    read: Callable[[Path], dict[str, Any]] = read_toml
    shadowed: frozenset[str] = frozenset()  # shipped refs whose bare name means the user's own dataset

    def recipe(self, name: str) -> Recipe:
        """`name` may be NAME@VERSION. Without a version, the highest is taken."""
        if name in self.recipes and not self.problems:
            return self.recipes[name]
        bare = name.partition("@")[0]
        self.raise_problem(name)
        if found := matching(name, self.recipes):
            return self.recipes[([ref for ref in found if ref not in self.shadowed] or found)[-1]]
        if others := matching(bare, self.recipes):
            raise UsageError(f"There is no {name}. The catalog has {', '.join(others)}.")
        hint = suggest(bare, (recipe.name for recipe in self.recipes.values()))
        raise UsageError(f"There is no dataset called {bare!r}.{hint} {self._where_to_look()}")

    def terms_for(self, terms_id: str) -> Terms:
        self.raise_problem(terms_id, ("licenses",))
        if terms := self.terms.get(terms_id.lower()):
            return terms
        ids = [terms.id for terms in self.terms.values()]
        unread = f" {self._where_to_look()}" if self.problems else ""
        hint = suggest(terms_id, ids) or f" Choose from: {', '.join(ids)}."
        raise UsageError(f"There are no terms called {terms_id!r}.{hint}{unread}")

    def pins_for(self, recipe: Recipe) -> Pins:
        return self.pins.get(recipe.ref) or Pins(name=recipe.name, version=recipe.version)

    def with_recipes(self, recipes: Iterable[Recipe]) -> "Catalog":
        trial = replace(self, recipes=dict(self.recipes), pins=dict(self.pins))
        for recipe in recipes:
            trial._put(recipe)
        return trial

    def is_vacant(self, recipe: Recipe) -> bool:
        """Whether all that has this recipe's name and version is a shipped one that it would shadow."""
        others = [self.recipes[ref] for ref in matching(recipe.ref, self.recipes)]
        return all(one in self.shipped and shadowed_by(recipe, [one]) for one in others)

    def _put(self, recipe: Recipe) -> None:
        others = set(shadowed_by(recipe, self.shipped))
        if recipe.ref in others and self.recipes[recipe.ref] in self.shipped:
            self.pins.pop(recipe.ref, None)
        self.recipes[recipe.ref] = recipe
        if others:
            self.shadowed = frozenset(r for r in self.shadowed | others if self.recipes[r] in self.shipped)

    def raise_problem(self, subject: str, folders: tuple[str, ...] = ("recipes", "manifests")) -> None:
        for problem in self.problems:
            if problem.concerns(subject) and problem.file.parent.name in folders:
                raise UsageError(problem.message)

    def add_folders(self, recipes: Path, manifests: Path, licenses: Path) -> None:
        for _, terms in self._read_all(Terms, licenses):
            earlier = self.terms.get(terms.id.lower())
            self.terms[terms.id.lower()] = _tightened(earlier, terms) if earlier else terms
        for file, recipe in self._read_all(Recipe, recipes):
            if (other := self.files.get(recipe.ref)) and other.parent == recipes:
                self.problems.append(Problem(file, f"{file}: {recipe.ref} is already defined in {other}."))
            else:
                self._put(recipe)
                self.files[recipe.ref] = file
        for file, pins in self._read_all(Pins, manifests):
            ref = f"{pins.name}@{pins.version}"
            if ref not in self.recipes:
                hint = suggest(ref, self.recipes)
                self.problems.append(Problem(file, f"{file}: `name` and `version` match no recipe.{hint}"))
            elif unmatched := _unmatched_pin(pins, self.recipes[ref]):
                self.problems.append(Problem(file, f"{file}: {unmatched}", pins.name))
            else:
                self.pins[ref] = _extended(self.pins[ref], pins) if ref in self.pins else pins

    def _where_to_look(self) -> str:
        if self.problems:
            return f"`datamgr list` says why {self.problems[0].file} was not read."
        return "`datamgr list` shows the catalog."

    def _read_all(self, model: type[Model], folder: Path) -> Iterator[tuple[Path, Model]]:
        for file in sorted(folder.glob("[!.]*.[tT][oO][mM][lL]")):
            data = {}
            try:
                data = self.read(file)
                yield file, validate(model, data, file)
            except UsageError as error:
                claimed = "" if model is Recipe else str(data.get("id" if model is Terms else "name", ""))
                self.problems.append(Problem(file, str(error), claimed))


def matching(name: str, refs: Iterable[str]) -> list[str]:
    """The refs that NAME or NAME@VERSION means, in any letter case, lowest version first."""
    wanted = name.lower()
    found = [ref for ref in refs if wanted in (ref.lower(), ref.partition("@")[0].lower())]
    return sorted(found, key=lambda ref: re.sub(r"\d+", lambda digits: digits[0].zfill(20), ref))


def unordered(refs: Sequence[str]) -> str | None:
    """A warning where the last of `matching`'s refs is not known to be the newest."""
    versions = [ref.partition("@")[2].lower() for ref in refs]
    if all(_precedes(version, versions[-1]) for version in versions[:-1]):
        return None
    return f"The newest of {', '.join(refs)} cannot be told. {refs[-1]} is taken; name the one that you mean."


def _precedes(earlier: str, later: str) -> bool:
    """Only a number settles it, as in 2.9 and 2.10, or 2 and 2.1. The digits of a commit hash are none."""
    if _COMMIT.search(earlier) or _COMMIT.search(later):
        return False
    pairs = zip(re.findall(r"\d+|\D+", earlier), re.findall(r"\d+|\D+", later), strict=False)
    if differing := next((pair for pair in pairs if pair[0] != pair[1]), None):
        return "".join(differing).isdigit()
    return bool(re.fullmatch(r"(\.\d+)+", later[len(earlier) :]))


@cache
def shipped_catalog() -> Catalog:
    # Every command reads these files. This parser is quicker, and theirs needs no friendly messages.
    catalog = Catalog(read=lambda file: rtoml.loads(file.read_text(encoding="utf-8")))
    names = ("recipes", "manifests", "licenses")
    catalog.add_folders(*(Path(import_module(f"datamgr.{name}").__path__[0]) for name in names))
    return catalog


def load_catalog(folders: Sequence[Path]) -> Catalog:
    shipped = shipped_catalog()
    catalog = Catalog(
        dict(shipped.recipes),
        dict(shipped.pins),
        dict(shipped.terms),
        dict(shipped.files),
        list(shipped.problems),
        tuple(shipped.recipes.values()),
    )
    for folder in {os.path.realpath(folder): folder for folder in folders}.values():
        catalog.add_folders(folder / "recipes", folder / "manifests", folder / "licenses")
        for wrong, right in _MISNAMED.items():
            if os.path.isdir(folder / wrong):
                message = f"{folder / wrong}: is not read. Name the folder `{right}`."
                catalog.problems.append(Problem(folder / wrong, message))
    return catalog


def _unmatched_pin(pins: Pins, recipe: Recipe) -> str | None:
    """A pin that names nothing would leave its file unchecked, with no warning."""
    paths = {source.id: {file.stored_as for file in source.named_files} for source in recipe.sources}
    for number, pin in enumerate(pins.files, 1):
        if pin.source not in paths:
            return f"`files[{number}].source` is no source of the recipe.{suggest(pin.source, paths)}"
        if (known := paths[pin.source]) and pin.path not in known:
            return f"`files[{number}].path` is no file of the recipe.{suggest(pin.path, sorted(known))}"
    if unknown := next((pin.source for pin in pins.listings if pin.source not in paths), None):
        return f"`listings` names {unknown!r}, which is no source of the recipe.{suggest(unknown, paths)}"
    tables = [t.name for t in recipe.all_tables] + [t.name for s in recipe.sources for t in s.tables]
    for number, table in enumerate(pins.tables if recipe.tables and not recipe.journal else (), 1):
        if table.name not in tables:
            return f"`tables[{number}].name` is no table of the recipe.{suggest(table.name, tables)}"
    for name, repeated in pins.repeats.items():
        if repeated in pins.repeats:
            return f"`repeats.{name}` names a table that repeats another. Name that other one."
        for one in (name, repeated):
            if recipe.tables and one not in tables:
                return f"`repeats` names {one!r}, which is no table of the recipe.{suggest(one, tables)}"
    return None


def _tightened(earlier: Terms, later: Terms) -> Terms:
    """Terms that reuse an id keep the stricter of each clause."""
    version = "+".join(dict.fromkeys([earlier.version, later.version]))
    duties = list(dict.fromkeys(earlier.duties + later.duties))
    return earlier.tightened_by(later).model_copy(update={"version": version, "duties": duties})


def _extended(earlier: Pins, later: Pins) -> Pins:
    """A later manifest adds pins and replaces none: that takes `--repin`, which leaves a record."""
    files = {(pin.source, pin.path): pin for pin in later.files + earlier.files}
    tables = {pin.name: pin for pin in later.tables + earlier.tables}
    changes: dict[str, object] = {"files": list(files.values()), "tables": list(tables.values())}
    changes |= {"listings": earlier.listings + later.listings, "repeats": later.repeats | earlier.repeats}
    return earlier.model_copy(update=changes)


def is_reserved(name: str) -> bool:
    """`name` may be NAME@VERSION."""
    return name.partition("@")[0].lower() in _RESERVED


def shadowed_by(recipe: Recipe, shipped: Iterable[Recipe]) -> list[str]:
    """The shipped refs that share only their name with this recipe. An edited copy keeps its description."""
    name = recipe.name.lower()
    namesakes = [] if is_reserved(name) else [one for one in shipped if one.name == name]
    is_copy = any(one.description == recipe.description for one in namesakes)
    return [] if is_copy else [one.ref for one in namesakes]
